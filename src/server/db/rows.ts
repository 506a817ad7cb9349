// Jobs and attempts as rows, and back.

import type { AttemptInfo } from "../../protocol/api.ts";
import type { Failure } from "../../model/errors.ts";
import { jobOf, serialOf } from "../../model/ids.ts";
import type { PhaseTimes } from "../../model/phases.ts";
import type { Outcome, WorkResult } from "../../model/work.ts";
import type { JobFacts, JobRecord } from "../../tracker/job-record.ts";
import { attemptStateOf, type AttemptRecord } from "../../tracker/journal.ts";
import type { AttemptRow, JobProgressRow } from "./tables.ts";

export type Findings = ReturnType<JobRecord["report"]>;
/** A job that has not ended also keeps the versions of its URLs there. */
export type StoredFindings = Findings & Pick<JobFacts, "sourceVersions">;

export const isoTime = <T extends number | null>(ms: T) =>
  (ms === null ? null : new Date(ms).toISOString()) as T extends number ? string : null;

export function progressRowOf(record: JobRecord, epoch: number): JobProgressRow {
  const sourceVersions = record.finishedAt === null ? record.facts.sourceVersions : undefined;
  return {
    state: record.state,
    priority: record.facts.priority,
    verdict: record.facts.verdict,
    started_at: record.startedAt,
    finished_at: record.finishedAt,
    last_epoch: epoch,
    status: JSON.stringify(record.status()),
    findings: JSON.stringify({ ...record.report(), sourceVersions } satisfies StoredFindings),
  };
}

export function factsIn({ priority, verdict, findings }: JobProgressRow, completionEvents: number): JobFacts {
  const { warnings, killedBy, failures, sourceVersions } = JSON.parse(findings) as StoredFindings;
  const cause = failures.find(({ attempts }) => attempts === 0)?.failure ?? null;
  return { priority, verdict, killedBy, cause, warnings, completionEvents, sourceVersions };
}

export function attemptRowOf(attempt: AttemptRecord): AttemptRow {
  const { id, number, kind, worker, standing, outcome, logBytes } = attempt;
  return {
    job: serialOf(attempt.job),
    number,
    id,
    kind,
    task: attempt.index,
    locality: attempt.locality,
    is_speculative: Number(attempt.isSpeculative),
    worker,
    standing,
    started_at: attempt.startedAt,
    finished_at: attempt.finishedAt,
    stdout_bytes: logBytes.stdout,
    stderr_bytes: logBytes.stderr,
    may_lack_stdout: attempt.mayLackStdout ? 1 : 0,
    outcome: outcome?.kind ?? null,
    failure: outcome?.kind === "failed" ? JSON.stringify(outcome.failure) : null,
    result: outcome?.kind === "succeeded" ? JSON.stringify(outcome.result) : null,
    phases: attempt.phases ? JSON.stringify(attempt.phases) : null,
  };
}

export function attemptIn(row: AttemptRow): AttemptRecord {
  const { id, number, kind, worker, standing } = row;
  return {
    id,
    job: jobOf(id),
    number,
    kind,
    index: row.task,
    locality: row.locality,
    isSpeculative: row.is_speculative === 1,
    worker,
    standing,
    startedAt: row.started_at,
    finishedAt: row.finished_at,
    outcome: outcomeIn(row),
    logBytes: { stdout: row.stdout_bytes, stderr: row.stderr_bytes },
    ...(row.may_lack_stdout === 1 && { mayLackStdout: true }),
    ...(row.phases !== null && { phases: JSON.parse(row.phases) as PhaseTimes }),
  };
}

export const attemptInfoOf = (attempt: AttemptRecord): AttemptInfo => attemptInfoIn(attemptRowOf(attempt));

export function attemptInfoIn(row: Omit<AttemptRow, "result" | "phases">): AttemptInfo {
  return {
    id: row.id,
    task: row.kind,
    index: row.task,
    worker: row.worker,
    state: attemptStateOf(row),
    isSpeculative: row.is_speculative === 1,
    startedAt: isoTime(row.started_at),
    finishedAt: isoTime(row.finished_at),
    stdoutBytes: row.stdout_bytes,
    stderrBytes: row.stderr_bytes,
    ...(row.may_lack_stdout === 1 && { mayLackStdout: true }),
    status: "",
    failure: row.failure === null ? null : (JSON.parse(row.failure) as Failure),
  };
}

function outcomeIn({ outcome: kind, failure, result }: AttemptRow): Outcome | null {
  if (kind === "succeeded") return { kind, result: JSON.parse(result!) as WorkResult };
  if (kind === "failed") return { kind, failure: JSON.parse(failure!) as Failure };
  return kind && { kind };
}
