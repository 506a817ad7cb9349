import type { AttemptState, CompletionStatus } from "../protocol/api.ts";
import type { LogStream } from "../protocol/messages.ts";
import type { PhaseTimes } from "../model/attempts/phases.ts";
import type { AttemptOutcome } from "../model/attempts/task-work.ts";
import type { ScheduledAttempt, ScheduledAttemptState } from "../scheduler/protocol.ts";

export interface AttemptRecord extends ScheduledAttempt {
  /** Its place among the job's launches. */
  number: number;
  standing: ScheduledAttemptState;
  startedAt: number;
  finishedAt: number | null;
  /** An attempt that has one while it is still out was stopped by a person, who chose how it is to count. */
  outcome: AttemptOutcome | null;
  logBytes: Record<LogStream, number>;
  /** It was given up with its worker, and may have printed more than `logBytes` says. */
  mayLackStdout?: boolean;
  /** As its worker last told them. */
  phases?: PhaseTimes;
}

/** Where the tracker puts its decisions before it acts on them. What one event writes is stored whole or not at all. */
export interface Journal<Job> {
  jobChanged(job: Job): void;
  attemptChanged(attempt: AttemptRecord): void;
  attemptCompleted(attempt: AttemptRecord, eventNumber: number, status: CompletionStatus): void;
  /** Runs the action, never at once, when all that was written before it is durable. Actions keep their order. */
  whenDurable(action: () => void): void;
}

/** For a local job, which does not outlive its process. */
export const NO_JOURNAL: Journal<unknown> = {
  jobChanged() {},
  attemptChanged() {},
  attemptCompleted() {},
  whenDurable: (action) => queueMicrotask(action),
};

const COMPLETION_STATUSES: Partial<Record<ScheduledAttemptState, CompletionStatus>> = {
  won: "SUCCEEDED",
  obsolete: "OBSOLETE",
  failed: "FAILED",
  abandoned: "TIPFAILED",
  killed: "KILLED",
  unfit: "KILLED",
};

/** Undefined while the attempt is out. */
export const completionStatusOf = (standing: ScheduledAttemptState): CompletionStatus | undefined =>
  COMPLETION_STATUSES[standing];

export function attemptStateOf({ standing }: Pick<AttemptRecord, "standing">): AttemptState {
  const status = completionStatusOf(standing) ?? "RUNNING";
  return status === "TIPFAILED" ? "FAILED" : status;
}
