// What the command needs of a tracker for the web page: links that sign in, and what goes into a report.

import type { AttemptInfo } from "../../protocol/api.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { createAttemptIdFormatter } from "../../model/ids.ts";
import type { TimelineRow } from "../../protocol/monitoring.ts";
import type { PartitionStats, JobSetting, SignInLink, TimelinePage } from "../../protocol/schemas/monitoring.ts";
import { MAX_REPORTED_FAILURES, type JobSnapshot } from "../../protocol/report.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { TrackerConnection, encodePathSegment, type RetryOptions } from "./connection.ts";

/** It opens `path` of the page, at the address by which this machine reaches the tracker. */
export async function requestSignInLink(
  access: TrackerAccess,
  path: string,
  options: RetryOptions = {},
): Promise<SignInLink> {
  const connection = new TrackerConnection(access, options);
  try {
    const { url, expiresAt } = await connection.json<SignInLink>({ method: "POST", path: "/sessions/links" });
    const [link, known] = [new URL(url), access.url.split(",")];
    // Any of several trackers serves the page, but only the one that answered is known to be up.
    return { url: new URL(path + link.hash, known.length > 1 ? link : known[0]).href, expiresAt };
  } finally {
    connection.close();
  }
}

/** The job first, and then a pipeline's steps. */
export async function fetchJobSnapshots(access: TrackerAccess, job: string): Promise<JobSnapshot[]> {
  const connection = new TrackerConnection(access, {});
  try {
    const snapshots = [await fetchSnapshot(connection, job)];
    for (const step of snapshots[0]!.details.steps) snapshots.push(await fetchSnapshot(connection, step.job));
    return snapshots;
  } finally {
    connection.close();
  }
}

async function fetchSnapshot(connection: TrackerConnection, job: string): Promise<JobSnapshot> {
  const get = <T>(part: string, query = {}) =>
    connection.json<T>({ path: `/jobs/${encodePathSegment(job)}${part}`, query });
  const details = await get<JobDetails>("");
  const timeline: TimelineRow[] = [];
  let indexes: TimelinePage["indexes"];
  for (let page: TimelinePage | undefined; !page || page.hasMore;) {
    page = await get<TimelinePage>("/timeline", page?.next);
    indexes ??= page.indexes;
    for (const row of page.rows) timeline[row[0]] = row;
  }
  const failedAttempts = [];
  for (const [, task, index, serial] of timeline
    .filter((row) => row[5] === "FAILED")
    .slice(0, MAX_REPORTED_FAILURES))
    failedAttempts.push(
      await connection.json<AttemptInfo>({
        path: `/attempts/${createAttemptIdFormatter(details.id, task)(index, serial)}`,
      }),
    );
  return {
    details,
    timeline,
    indexes,
    failedAttempts,
    partitions: await get<PartitionStats>("/partitions"),
    settings: await get<JobSetting[]>("/settings"),
  };
}
