// A job's page as one HTML file, which needs no tracker and no network.

import { access, constants, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { JobDetails } from "../protocol/api.ts";
import { badOption, withPath } from "../model/errors.ts";
import { MAX_REPORTED_FAILURES, type JobSnapshot } from "../protocol/insight.ts";
import type { TrackerAccess } from "../system/env-file.ts";
import { partitionsOf } from "../server/insight/partitions.ts";
import { settingsOf } from "../server/insight/settings.ts";
import { indexesOf, timelineRowOf } from "../server/insight/timeline.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import { attemptStateOf } from "../tracker/journal.ts";
import { pageDocument } from "../server/http/page/document.ts";
import { attemptInfoOf } from "../server/db/rows.ts";
import type { RunEnd } from "./running/context.ts";

/** So that nobody learns only after a long job that its report has nowhere to go. */
export async function checkReportPath(path: string): Promise<void> {
  if (path === "") throw badOption("The report has no file name.", "Check for a variable that is not set.");
  const existing = await stat(path).catch(() => null);
  if (existing?.isDirectory() || path.endsWith("/"))
    throw badOption(
      `The report cannot be written to ${path}, which is a folder.`,
      "Name a file, such as report.html.",
    );
  const folder = dirname(path);
  if (!(await stat(folder).catch(() => null))?.isDirectory())
    throw badOption(
      `The report cannot be written to ${path}: there is no folder ${folder}.`,
      "Make that folder, or choose another place.",
    );
  await access(existing ? path : folder, constants.W_OK).catch(() => {
    throw badOption(`The report cannot be written to ${path}: permission is denied.`, "Choose another place.");
  });
}

export async function reportOnCluster(path: string, tracker: TrackerAccess, job: string): Promise<void> {
  await write(path, await (await import("./cluster/page.ts")).fetchSnapshots(tracker, job));
}

export function reportOnLocalRun(path: string, { job, steps, records = [] }: RunEnd): Promise<void> {
  return write(
    path,
    [job, ...steps].map((details) =>
      snapshotOf(
        details,
        records.find((record) => record.job.id === details.id),
      ),
    ),
  );
}

/** A job that its key found had run in another process, which kept no attempts. */
function snapshotOf(details: JobDetails, record: JobRecord | undefined): JobSnapshot {
  const attempts = record?.launched ?? [];
  return {
    details,
    timeline: attempts.map(timelineRowOf),
    indexes: record && indexesOf(record.job.spec),
    partitions: record ? partitionsOf(record) : { bytes: [], records: [], hotKeys: [] },
    settings: record ? settingsOf(record.job.spec, true) : [],
    failedAttempts: attempts
      .filter((attempt) => attemptStateOf(attempt) === "FAILED")
      .slice(0, MAX_REPORTED_FAILURES)
      .map(attemptInfoOf),
  };
}

async function write(path: string, snapshots: JobSnapshot[]): Promise<void> {
  const { html } = await pageDocument({
    report: { version: 1, writtenAtMs: Date.now(), job: snapshots[0]!.details.id, snapshots },
  });
  const existing = await stat(path).catch(() => null);
  // A pipe or a device is written to, and not replaced. An earlier report is kept until the new one is whole.
  if (existing && !existing.isFile()) return writeFile(path, html);
  const target = existing ? await realpath(path) : path;
  const draft = `${target}.${process.pid}.new`;
  try {
    await writeFile(draft, html, { flag: "wx", mode: existing?.mode });
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true });
    throw withPath(error, path);
  }
}
