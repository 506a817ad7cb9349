// What is kept of one local run. docs/formats.md has the layout.

import * as fs from "node:fs";
import { hostname } from "node:os";
import type { JobDetails, Recipe } from "../model/api.ts";
import type { Essence } from "../model/essence.ts";
import { outputPathOf } from "../model/spec.ts";
import { isFinal } from "../model/status.ts";
import { stateOfPipe } from "../system/folder-lock.ts";
import type { JobRecord } from "../tracker/job-record.ts";

export interface RunRecord {
  version: 1;
  job: JobDetails;
  /** The run lives while this pipe is held. */
  lock: string;
  pid: number;
  essence: Essence | null;
  /** Null once it has succeeded with no failure. */
  recipe: Recipe | null;
}

/** A local job's cluster number is the time at which it was submitted. */
export const submittedMsOf = (id: string): number => Number(id.split("_")[1]);

/** One whose process has died is given as killed. */
export function readRun(path: string): RunRecord | null {
  const run = parseRun(path);
  if (!run || isFinal(run.job.state) || run.job.submitHost !== hostname() || stateOfPipe(run.lock) === "held")
    return run;
  const latest = parseRun(path); // It may have ended since the first look.
  if (latest && isFinal(latest.job.state)) return latest;
  return { ...run, job: { ...run.job, state: "KILLED", warnings: ["The process that ran this job was killed."] } };
}

/** Null for one that is missing, has only just been begun, or is a later release's. */
function parseRun(path: string): RunRecord | null {
  try {
    const run = JSON.parse(fs.readFileSync(path, "utf8")) as RunRecord;
    return run.version === 1 ? run : null;
  } catch {
    return null;
  }
}

export function detailsOf(record: JobRecord, key: string | null): JobDetails {
  const { job, startedAt, finishedAt } = record;
  const { name, kind, queue, priority, acls } = job.spec;
  const submittedAt = new Date(submittedMsOf(job.id)).toISOString();
  return {
    ...record.status(),
    ...record.report(),
    state: isFinal(record.state) ? record.state : "RUNNING",
    name,
    kind,
    user: job.user,
    queue,
    priority,
    key,
    submitHost: hostname(),
    submitAddress: "",
    submittedAt,
    startedAt: new Date(startedAt ?? submittedAt).toISOString(),
    finishedAt: finishedAt === null ? null : new Date(finishedAt).toISOString(),
    restarts: 0,
    trackingUrl: "",
    output: outputPathOf(job.spec),
    acls,
  };
}
