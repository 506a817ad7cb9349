// What is kept of one local run. docs/internals/stored-data.md has the layout.

import * as fs from "node:fs";
import { hostname } from "node:os";
import type { RerunSpec } from "../model/resubmission/rerun.ts";
import type { JobFingerprint, EnvironmentDigests } from "../model/resubmission/fingerprint.ts";
import { Redactor, redactIdempotencyKey, redactedJobName } from "../model/secrets/redactor.ts";
import { outputPathOf, type OwnedOutput } from "../model/spec.ts";
import { isFinalState, type JobDetails } from "../model/job-status.ts";
import { toStoredSpec, isFromLaterRelease, upgradeStoredSpec, type StoredSpec } from "../model/stored-spec.ts";
import { probePipeLock } from "../system/folder-lock.ts";
import type { JobRecord } from "../tracker/job-record.ts";
import { decryptRecord, encryptRecord } from "./record-encryption.ts";
import { replaceFile } from "../storage/local-fs/file-operations.ts";

/** Whether a run on another host still lives cannot be known, so its plain record is not waited for longer than this. */
const MAX_UPGRADE_DELAY_MS = 86_400_000;

/** Every field but `job`, `lock` and `pid` is stored encrypted. */
export interface LocalJobRecord {
  job: JobDetails;
  /** The run lives while this pipe is held. */
  lock: string;
  pid: number;
  essence: JobFingerprint | null;
  /** Only a run with a key has them. Release 0.1 kept neither these nor `output`. */
  variables?: EnvironmentDigests;
  output?: OwnedOutput | null;
  /** Null once it has succeeded with no failure. */
  recipe: RerunSpec | null;
  /** Set if the encrypted fields cannot be read, because their key is gone. They are then null or missing. */
  isKeyLost?: true;
}

type PlainFields = Pick<LocalJobRecord, "job" | "lock" | "pid">;
type StoredPrivateFields = Omit<LocalJobRecord, keyof PlainFields | "recipe"> & {
  recipe: (Omit<RerunSpec, "spec"> & { spec: StoredSpec }) | null;
};
type StoredJobRecord =
  ({ version: 1 } & PlainFields & StoredPrivateFields) | ({ version: 2; encrypted: string } & PlainFields);

/** A local job's cluster number is the time at which it was submitted. */
export const submittedMsOf = (id: string): number => Number(id.split("_")[1]);

/** Replaces the record whole. */
export function writeLocalRecord(path: string, localRecord: LocalJobRecord, { flush }: { flush: boolean }): void {
  const { job, lock, pid, ...privateFields } = localRecord;
  const { recipe } = privateFields;
  const storedFields: StoredPrivateFields = {
    ...privateFields,
    recipe: recipe && { ...recipe, spec: toStoredSpec(recipe.spec) },
  };
  const encrypted = encryptRecord(JSON.stringify(storedFields), job.id);
  const stored: StoredJobRecord = { version: 2, job, lock, pid, encrypted };
  replaceFile(path, JSON.stringify(stored), { mode: 0o600, flush });
}

/** One whose process has died is given as killed. */
export function readLocalRecord(path: string): LocalJobRecord | null {
  const localRecord = decodeRecord(path);
  if (!localRecord || isFinalState(localRecord.job.state) || mayBeRunning(localRecord)) return localRecord;
  const latest = decodeRecord(path); // It may have ended since the first look.
  if (latest && isFinalState(latest.job.state)) return latest;
  return {
    ...localRecord,
    job: { ...localRecord.job, state: "KILLED", warnings: ["The process that ran this job was killed."] },
  };
}

/** Rewrites a record of version 1, which is plain text, as version 2. Returns false if its run may still write it. */
export function upgradeLocalRecord(path: string): boolean {
  const first = readRecordFile(path);
  if (first?.version !== 1) return true;
  const { atime, mtime } = fs.statSync(path);
  const isRecent = Date.now() - mtime.getTime() < MAX_UPGRADE_DELAY_MS;
  if (!isFinalState(first.job.state) && mayBeRunning(first) && isRecent) return false;
  const localRecord = decodeRecord(path); // It may have ended since the first look.
  if (!localRecord || localRecord.isKeyLost) return true;
  writeLocalRecord(path, localRecord, { flush: true });
  fs.utimesSync(path, atime, mtime); // A record expires by this time.
  return true;
}

const mayBeRunning = ({ job, lock }: PlainFields) =>
  job.submitHost !== hostname() || probePipeLock(lock) === "held";

/** Null for one that is missing, has only just been begun, or is a later release's. */
function decodeRecord(path: string): LocalJobRecord | null {
  const stored = readRecordFile(path);
  if (stored?.version === 1) {
    const { version: _version, job, ...rest } = stored;
    const recipe = upgradeRerunSpec(stored.recipe);
    const redacted = new Redactor(recipe?.spec ?? {}).redactStoredJob(job);
    return { ...rest, recipe, job: { ...redacted, key: job.key && redactIdempotencyKey(job.key) } };
  }
  if (stored?.version !== 2) return null;
  const { job, lock, pid, encrypted } = stored;
  const text = decryptRecord(encrypted, job.id);
  if (text === null) return { job, lock, pid, essence: null, recipe: null, isKeyLost: true };
  const fields = JSON.parse(text) as StoredPrivateFields;
  if (fields.recipe && isFromLaterRelease(fields.recipe.spec)) return null;
  return { ...fields, recipe: upgradeRerunSpec(fields.recipe), job, lock, pid };
}

const upgradeRerunSpec = (stored: StoredPrivateFields["recipe"]): RerunSpec | null =>
  stored && { ...stored, spec: upgradeStoredSpec(stored.spec) };

function readRecordFile(path: string): StoredJobRecord | null {
  try {
    return JSON.parse(fs.readFileSync(path, "utf8")) as StoredJobRecord;
  } catch {
    return null;
  }
}

export function toLocalJobDetails(record: JobRecord, key: string | null): JobDetails {
  const { job, startedAt, finishedAt } = record;
  const { kind, queue, priority, acls } = job.spec;
  const submittedAt = new Date(submittedMsOf(job.id)).toISOString();
  return {
    ...record.status(),
    ...record.details(),
    state: isFinalState(record.state) ? record.state : "RUNNING",
    name: redactedJobName(job.spec),
    kind,
    user: job.user,
    queue,
    priority,
    key: key && redactIdempotencyKey(key),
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
