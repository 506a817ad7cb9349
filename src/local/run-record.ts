// What is kept of one local run. docs/internals/stored-data.md has the layout.

import * as fs from "node:fs";
import { hostname } from "node:os";
import type { JobDetails, Recipe } from "../protocol/api.ts";
import type { Essence, VariableDigests } from "../model/fingerprint.ts";
import { Redactor, shownKeyOf, shownNameOf } from "../model/secrets/redactor.ts";
import { outputPathOf, type OwnedOutput } from "../model/spec.ts";
import { isFinal } from "../model/status.ts";
import { stateOfPipe } from "../system/folder-lock.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import { decryptRecord, encryptRecord } from "./record-key.ts";

/** Whether a run on another host still lives cannot be known, so its plain record is not waited for longer than this. */
const LONGEST_UPGRADE_DELAY_MS = 86_400_000;

/** Every field but `job`, `lock` and `pid` is stored encrypted. */
export interface RunRecord {
  job: JobDetails;
  /** The run lives while this pipe is held. */
  lock: string;
  pid: number;
  essence: Essence | null;
  /** Only a run with a key has them. Release 0.1 kept neither these nor `output`. */
  variables?: VariableDigests;
  output?: OwnedOutput | null;
  /** Null once it has succeeded with no failure. */
  recipe: Recipe | null;
  /** Set if the encrypted fields cannot be read, because their key is gone. They are then null or missing. */
  isKeyLost?: true;
}

type PlainFields = Pick<RunRecord, "job" | "lock" | "pid">;
type StoredRun = ({ version: 1 } & RunRecord) | ({ version: 2; encrypted: string } & PlainFields);

/** A local job's cluster number is the time at which it was submitted. */
export const submittedMsOf = (id: string): number => Number(id.split("_")[1]);

/** Replaces the record whole. */
export function writeRun(path: string, run: RunRecord, { flush }: { flush: boolean }): void {
  const { job, lock, pid, ...privateFields } = run;
  const encrypted = encryptRecord(JSON.stringify(privateFields), job.id);
  const stored: StoredRun = { version: 2, job, lock, pid, encrypted };
  const draft = `${path}.${process.pid}.new`;
  fs.writeFileSync(draft, JSON.stringify(stored), { mode: 0o600, flush });
  fs.renameSync(draft, path);
}

/** One whose process has died is given as killed. */
export function readRun(path: string): RunRecord | null {
  const run = parseRun(path);
  if (!run || isFinal(run.job.state) || mayBeRunning(run)) return run;
  const latest = parseRun(path); // It may have ended since the first look.
  if (latest && isFinal(latest.job.state)) return latest;
  return { ...run, job: { ...run.job, state: "KILLED", warnings: ["The process that ran this job was killed."] } };
}

/** Rewrites a record of version 1, which is plain text, as version 2. Returns false if its run may still write it. */
export function upgradeRun(path: string): boolean {
  const first = readStored(path);
  if (first?.version !== 1) return true;
  const { atime, mtime } = fs.statSync(path);
  const isRecent = Date.now() - mtime.getTime() < LONGEST_UPGRADE_DELAY_MS;
  if (!isFinal(first.job.state) && mayBeRunning(first) && isRecent) return false;
  const run = parseRun(path); // It may have ended since the first look.
  if (!run || run.isKeyLost) return true;
  writeRun(path, run, { flush: true });
  fs.utimesSync(path, atime, mtime); // A record expires by this time.
  return true;
}

const mayBeRunning = ({ job, lock }: PlainFields) => job.submitHost !== hostname() || stateOfPipe(lock) === "held";

/** Null for one that is missing, has only just been begun, or is a later release's. */
function parseRun(path: string): RunRecord | null {
  const stored = readStored(path);
  if (stored?.version === 1) {
    const { version: _version, job, ...rest } = stored;
    const redacted = new Redactor(stored.recipe?.spec ?? {}).storedJob(job);
    return { ...rest, job: { ...redacted, key: job.key && shownKeyOf(job.key) } };
  }
  if (stored?.version !== 2) return null;
  const { job, lock, pid, encrypted } = stored;
  const text = decryptRecord(encrypted, job.id);
  if (text === null) return { job, lock, pid, essence: null, recipe: null, isKeyLost: true };
  return { ...(JSON.parse(text) as Omit<RunRecord, keyof PlainFields>), job, lock, pid };
}

function readStored(path: string): StoredRun | null {
  try {
    return JSON.parse(fs.readFileSync(path, "utf8")) as StoredRun;
  } catch {
    return null;
  }
}

export function detailsOf(record: JobRecord, key: string | null): JobDetails {
  const { job, startedAt, finishedAt } = record;
  const { kind, queue, priority, acls } = job.spec;
  const submittedAt = new Date(submittedMsOf(job.id)).toISOString();
  return {
    ...record.status(),
    ...record.report(),
    state: isFinal(record.state) ? record.state : "RUNNING",
    name: shownNameOf(job.spec),
    kind,
    user: job.user,
    queue,
    priority,
    key: key && shownKeyOf(key),
    submitHost: hostname(),
    submitAddress: "",
    submittedAt,
    startedAt: new Date(startedAt ?? submittedAt).toISOString(),
    finishedAt: finishedAt === null ? null : new Date(finishedAt).toISOString(),
    restarts: 0,
    trackingUrl: "",
    output: outputPathOf(job.spec),
    acls,
    rerunAs: null,
  };
}
