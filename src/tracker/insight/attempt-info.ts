import { toPublicFailure } from "../../model/errors.ts";
import type { AttemptInfo } from "../../protocol/api.ts";
import { attemptStateOf, type AttemptRecord } from "../attempt-record.ts";

/** Describes an attempt as the API shows it. The caller adds the `status` of an attempt that is running. */
export function toAttemptInfo(attempt: AttemptRecord): AttemptInfo {
  const { id, kind, index, worker, isSpeculative, startedAt, finishedAt, logBytes, outcome } = attempt;
  return {
    id,
    task: kind,
    index,
    worker,
    state: attemptStateOf(attempt),
    isSpeculative,
    startedAt: new Date(startedAt).toISOString(),
    finishedAt: finishedAt === null ? null : new Date(finishedAt).toISOString(),
    stdoutBytes: logBytes.stdout,
    stderrBytes: logBytes.stderr,
    ...(attempt.mayLackStdout && { mayLackStdout: true }),
    status: "",
    failure: outcome?.kind === "failed" ? toPublicFailure(outcome.failure) : null,
  };
}
