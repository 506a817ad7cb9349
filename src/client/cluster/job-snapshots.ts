// Fetches what an HTML report shows of a cluster's job.

import { createAttemptIdFormatter } from "../../model/ids.ts";
import type { AttemptInfo } from "../../protocol/api.ts";
import type { JobDetails } from "../../model/job-status.ts";
import type { TimelineRow } from "../../protocol/monitoring.ts";
import { MAX_REPORTED_FAILURES, type JobSnapshot } from "../../protocol/report.ts";
import type { JobSetting, PartitionStats, TimelinePage } from "../../protocol/schemas/monitoring.ts";
import { encodePathSegment, type TrackerConnection } from "./connection.ts";

/** Resolves to the job's snapshot, followed by those of a pipeline's steps. */
export async function fetchJobSnapshots(connection: TrackerConnection, job: string): Promise<JobSnapshot[]> {
  const snapshot = await fetchSnapshot(connection, job);
  const snapshots = [snapshot];
  for (const step of snapshot.details.steps) snapshots.push(await fetchSnapshot(connection, step.job));
  return snapshots;
}

async function fetchSnapshot(connection: TrackerConnection, job: string): Promise<JobSnapshot> {
  const get = <T>(route: string, query = {}) =>
    connection.json<T>({ path: `/jobs/${encodePathSegment(job)}${route}`, query });
  const details = await get<JobDetails>("");

  const timeline: TimelineRow[] = [];
  let indexes: TimelinePage["indexes"];
  let page: TimelinePage | undefined;
  do {
    page = await get<TimelinePage>("/timeline", page?.next);
    indexes ??= page.indexes;
    // A later page may repeat an attempt that has changed, so each row is stored under its attempt's number.
    for (const row of page.rows) timeline[row[0]] = row;
  } while (page.hasMore);

  const failedRows = timeline.filter(([, , , , , state]) => state === "FAILED").slice(0, MAX_REPORTED_FAILURES);
  const failedAttempts = [];
  for (const [, task, index, serial] of failedRows) {
    const attempt = createAttemptIdFormatter(details.id, task)(index, serial);
    failedAttempts.push(await connection.json<AttemptInfo>({ path: `/attempts/${attempt}` }));
  }
  return {
    details,
    timeline,
    indexes,
    failedAttempts,
    partitions: await get<PartitionStats>("/partitions"),
    settings: await get<JobSetting[]>("/settings"),
  };
}
