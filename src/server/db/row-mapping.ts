// Converts the records of jobs and attempts to rows, and back.

import type { AttemptInfo } from "../../protocol/api.ts";
import { toPublicFailure, type InternalFailure } from "../../model/errors.ts";
import { jobIdOfAttempt, jobSerialOf } from "../../model/ids.ts";
import type { PhaseTimes } from "../../model/attempts/phases.ts";
import type { AttemptOutcome, TaskResult } from "../../model/attempts/task-work.ts";
import type { PersistedJobState, JobRecord } from "../../tracker/job-record.ts";
import { attemptStateOf, type AttemptRecord } from "../../tracker/attempt-record.ts";
import { assertDefined } from "../../util/assert.ts";
import type { AttemptRow, JobProgressRow } from "./tables.ts";

export type JobDiagnostics = ReturnType<JobRecord["details"]>;
/** The column `findings`. Until a job ends, the column also holds the versions of the URLs that the job ships. */
export type StoredJobDiagnostics = JobDiagnostics & Pick<PersistedJobState, "sourceVersions">;

export const epochMsToIso = <T extends number | null>(ms: T) =>
  (ms === null ? null : new Date(ms).toISOString()) as T extends number ? string : null;

export function toJobProgressRow(record: JobRecord, epoch: number): JobProgressRow {
  const sourceVersions = record.finishedAt === null ? record.persisted.sourceVersions : undefined;
  return {
    state: record.state,
    priority: record.persisted.priority,
    verdict: record.persisted.stoppingAs,
    started_at: record.startedAt,
    finished_at: record.finishedAt,
    last_epoch: epoch,
    status: JSON.stringify(record.status()),
    findings: JSON.stringify({ ...record.details(), sourceVersions } satisfies StoredJobDiagnostics),
  };
}

export function persistedStateFromRow(
  { priority, verdict, findings }: JobProgressRow,
  completionEvents: number,
): PersistedJobState {
  const { warnings, killedBy, failures, sourceVersions } = JSON.parse(findings) as StoredJobDiagnostics;
  // A failure that no attempt had is the reason for which the tracker itself stopped the job.
  const cause = failures.find(({ attempts }) => attempts === 0)?.failure ?? null;
  return { priority, stoppingAs: verdict, killedBy, cause, warnings, completionEvents, sourceVersions };
}

/** The column `standing` stores the state `killing` as `doomed`, as release 0.1 did. */
export const attemptStateFromRow = ({ standing }: Pick<AttemptRow, "standing">): AttemptRecord["state"] =>
  standing === "doomed" ? "killing" : standing;

export function toAttemptRow(attempt: AttemptRecord): AttemptRow {
  const { id, number, kind, worker, state, outcome, logBytes } = attempt;
  return {
    job: jobSerialOf(attempt.job),
    number,
    id,
    kind,
    task: attempt.index,
    locality: attempt.locality,
    is_speculative: Number(attempt.isSpeculative),
    worker,
    standing: state === "killing" ? "doomed" : state,
    started_at: attempt.startedAt,
    finished_at: attempt.finishedAt,
    stdout_bytes: logBytes.stdout,
    stderr_bytes: logBytes.stderr,
    may_lack_stdout: attempt.mayLackStdout ? 1 : 0,
    has_commit_grant: attempt.hasCommitGrant ? 1 : 0,
    outcome: outcome?.kind ?? null,
    failure: outcome?.kind === "failed" ? JSON.stringify(outcome.failure) : null,
    result: outcome?.kind === "succeeded" ? JSON.stringify(outcome.result) : null,
    phases: attempt.phases ? JSON.stringify(attempt.phases) : null,
  };
}

export function attemptFromRow(row: AttemptRow): AttemptRecord {
  const { id, number, kind, worker } = row;
  return {
    id,
    job: jobIdOfAttempt(id),
    number,
    kind,
    index: row.task,
    locality: row.locality,
    isSpeculative: row.is_speculative === 1,
    worker,
    state: attemptStateFromRow(row),
    startedAt: row.started_at,
    finishedAt: row.finished_at,
    outcome: outcomeFromRow(row),
    logBytes: { stdout: row.stdout_bytes, stderr: row.stderr_bytes },
    ...(row.may_lack_stdout === 1 && { mayLackStdout: true }),
    ...(row.has_commit_grant === 1 && { hasCommitGrant: true }),
    ...(row.phases !== null && { phases: JSON.parse(row.phases) as PhaseTimes }),
  };
}

export function attemptInfoFromRow(row: Omit<AttemptRow, "result" | "phases" | "has_commit_grant">): AttemptInfo {
  return {
    id: row.id,
    task: row.kind,
    index: row.task,
    worker: row.worker,
    state: attemptStateOf({ state: attemptStateFromRow(row) }),
    isSpeculative: row.is_speculative === 1,
    startedAt: epochMsToIso(row.started_at),
    finishedAt: epochMsToIso(row.finished_at),
    stdoutBytes: row.stdout_bytes,
    stderrBytes: row.stderr_bytes,
    ...(row.may_lack_stdout === 1 && { mayLackStdout: true }),
    status: "",
    failure: row.failure === null ? null : toPublicFailure(JSON.parse(row.failure) as InternalFailure),
  };
}

function outcomeFromRow({ outcome: kind, failure, result }: AttemptRow): AttemptOutcome | null {
  if (kind === "succeeded")
    return { kind, result: JSON.parse(assertDefined(result, "a success has a result")) as TaskResult };
  if (kind === "failed")
    return {
      kind,
      failure: JSON.parse(assertDefined(failure, "a failed attempt has a failure")) as InternalFailure,
    };
  return kind && { kind };
}
