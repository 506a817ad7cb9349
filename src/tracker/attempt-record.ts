import type { AttemptState, CompletionStatus } from "../protocol/api.ts";
import type { LogStream } from "../protocol/messages.ts";
import type { PhaseTimes } from "../model/attempts/phases.ts";
import type { AttemptOutcome } from "../model/attempts/task-work.ts";
import type { ScheduledAttempt, ScheduledAttemptState } from "../scheduler/protocol.ts";

/** What the tracker stores about one attempt. */
export interface AttemptRecord extends ScheduledAttempt {
  /** The attempt's position among all of its job's launches, from 0. */
  number: number;
  state: ScheduledAttemptState;
  startedAt: number;
  finishedAt: number | null;
  /** A running attempt has an outcome only if it was stopped from outside, which fixes how it will count. */
  outcome: AttemptOutcome | null;
  logBytes: Record<LogStream, number>;
  /** The attempt's worker was lost, so the attempt may have printed more than `logBytes` says. */
  mayLackStdout?: boolean;
  /** The tracker has let the attempt run its own committer. No other attempt of the task may until this one has ended. */
  hasCommitGrant?: boolean;
  /** The times that the worker last reported for the attempt's set-up phases. */
  phases?: PhaseTimes;
}

/** Hadoop's statuses of task completion events. TIPFAILED means that the task itself has failed. */
const COMPLETION_STATUSES: Partial<Record<ScheduledAttemptState, CompletionStatus>> = {
  won: "SUCCEEDED",
  obsolete: "OBSOLETE",
  failed: "FAILED",
  abandoned: "TIPFAILED",
  killed: "KILLED",
  unfit: "KILLED",
};

/** Returns undefined for an attempt that has not ended. */
export const completionStatusOf = (state: ScheduledAttemptState): CompletionStatus | undefined =>
  COMPLETION_STATUSES[state];

/** The state that the API shows, which has fewer values than the scheduler's. */
export function attemptStateOf({ state }: Pick<AttemptRecord, "state">): AttemptState {
  const status = completionStatusOf(state) ?? "RUNNING";
  return status === "TIPFAILED" ? "FAILED" : status;
}

/** Whether an attempt is running and nobody has asked to stop it. */
export const isAttemptWanted = ({ state, outcome }: AttemptRecord): boolean =>
  state === "running" && outcome === null;
