// The record that the local history keeps of one job. docs/internals/stored-data.md has the layout.

import * as fs from "node:fs";
import { hostname } from "node:os";
import type { RerunSpec } from "../../model/resubmission/rerun.ts";
import type { JobFingerprint, EnvironmentDigests } from "../../model/resubmission/fingerprint.ts";
import { Redactor, redactIdempotencyKey, redactedJobName } from "../../model/secrets/redactor.ts";
import { outputPathOf, type OwnedOutput } from "../../model/spec.ts";
import { isFinalState, type JobDetails } from "../../model/job-status.ts";
import { toStoredSpec, isFromLaterRelease, upgradeStoredSpec, type StoredSpec } from "../../model/stored-spec.ts";
import { probePipeLock } from "../../system/folder-lock.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import { openRecordVault, RecordDecrypter } from "./record-encryption.ts";
import { replaceFile } from "../../storage/local-fs/file-operations.ts";

/**
 * Nobody can tell whether a job on another host is still running, so its plain record is upgraded after this long
 * anyway.
 */
const MAX_UPGRADE_DELAY_MS = 86_400_000;

/** Every field but `job`, `lock` and `pid` is stored encrypted. */
export interface LocalJobRecord {
  job: JobDetails;
  /** The path of a pipe lock, which is held for as long as the job's process lives. */
  lock: string;
  pid: number;
  /** The fingerprint of a job that has an idempotency key. */
  essence: JobFingerprint | null;
  /**
   * The digests of the environment of a job that has an idempotency key. Release 0.1 kept neither these nor
   * `output`.
   */
  variables?: EnvironmentDigests;
  output?: OwnedOutput | null;
  /** What a rerun or a replay needs. Release 0.1 did not keep this for a job that succeeded with no failure. */
  recipe: RerunSpec | null;
  /** Whether the job's process runs other jobs too, so that a signal would kill more than this job. */
  sharesProcess?: boolean;
  /** Set if the encrypted fields cannot be read, because their key is gone. They are then null or missing. */
  isKeyLost?: true;
}

type PlainFields = Pick<LocalJobRecord, "job" | "lock" | "pid">;
type StoredPrivateFields = Omit<LocalJobRecord, keyof PlainFields | "recipe"> & {
  recipe: (Omit<RerunSpec, "spec"> & { spec: StoredSpec }) | null;
};
type StoredJobRecord =
  ({ version: 1 } & PlainFields & StoredPrivateFields) | ({ version: 2; encrypted: string } & PlainFields);

/** The middle part of a local job's id is the time at which the job was submitted. */
export const submittedMsOf = (id: string): number => Number(id.split("_")[1]);

/** Replaces the record atomically. */
export function writeLocalRecord(path: string, localRecord: LocalJobRecord, { flush }: { flush: boolean }): void {
  const { job, lock, pid, ...privateFields } = localRecord;
  const { recipe } = privateFields;
  const storedFields: StoredPrivateFields = {
    ...privateFields,
    recipe: recipe && { ...recipe, spec: toStoredSpec(recipe.spec) },
  };
  const encrypted = openRecordVault().encrypt(JSON.stringify(storedFields), job.id);
  const stored: StoredJobRecord = { version: 2, job, lock, pid, encrypted };
  replaceFile(path, JSON.stringify(stored), { mode: 0o600, flush });
}

/** Reads a record. A job whose process died before the job ended is reported as killed. */
export function readLocalRecord(path: string): LocalJobRecord | null {
  const localRecord = decodeRecord(path);
  if (!localRecord || isFinalState(localRecord.job.state) || mayBeRunning(localRecord)) return localRecord;
  const latest = decodeRecord(path); // The job may have ended since the first read.
  if (latest && isFinalState(latest.job.state)) return latest;
  return {
    ...localRecord,
    job: { ...localRecord.job, state: "KILLED", warnings: ["The process that ran this job was killed."] },
  };
}

export function isRecordOfRunningJob(path: string): boolean {
  const localRecord = readLocalRecord(path);
  return localRecord !== null && !isFinalState(localRecord.job.state);
}

/** Rewrites a record of version 1, which is plain text, as version 2. Returns false if its job may still write it. */
export function upgradeLocalRecord(path: string): boolean {
  const first = readRecordFile(path);
  if (first?.version !== 1) return true;
  const { atime, mtime } = fs.statSync(path);
  const isRecent = Date.now() - mtime.getTime() < MAX_UPGRADE_DELAY_MS;
  if (!isFinalState(first.job.state) && mayBeRunning(first) && isRecent) return false;
  const localRecord = decodeRecord(path); // The job may have ended since the first read.
  if (!localRecord || localRecord.isKeyLost) return true;
  writeLocalRecord(path, localRecord, { flush: true });
  fs.utimesSync(path, atime, mtime); // A record expires by this time.
  return true;
}

const mayBeRunning = ({ job, lock }: PlainFields) =>
  job.submitHost !== hostname() || probePipeLock(lock) === "held";

/** Returns null for a record that is missing, is still empty, or was written by a later release. */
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
  const text = new RecordDecrypter().decrypt(encrypted, job.id);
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
