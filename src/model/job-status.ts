// A job as its users see it.

import type { CounterList } from "./counters.ts";
import type { Failure } from "./errors.ts";
import type { AttemptId, JobId, TaskKind } from "./ids.ts";

export type FinalJobState = "SUCCEEDED" | "FAILED" | "KILLED";
export type JobState = "PREP" | "RUNNING" | FinalJobState;

export const JOB_STATES = ["PREP", "RUNNING", "SUCCEEDED", "FAILED", "KILLED"] as const satisfies JobState[];

export const isFinalState = (state: JobState): state is FinalJobState => state !== "PREP" && state !== "RUNNING";

export interface PhaseStatus {
  tasks: number;
  waiting: number;
  running: number;
  /** Those that succeeded, and those that failed for good. */
  finished: number;
  failed: number;
  /** From 0 to 1, with tasks weighed by their input. */
  fraction: number;
  /** All that the phase reads. */
  bytes: number;
}

export interface JobStatus {
  id: JobId;
  state: JobState;
  maps: PhaseStatus;
  reduces: PhaseStatus;
  failedAttempts: number;
  scratchBytes: number;
  /** The latest status line from any task. */
  taskStatus: string;
}

/** Attempts that failed alike, told by one of them. */
export interface FailureGroup {
  failure: Failure;
  kind: TaskKind;
  /** Which task that was, and on what input. */
  where: string;
  /** Null where no one attempt is the cause. */
  attempt: AttemptId | null;
  attempts: number;
  /** Tasks that ran out of attempts this way. */
  abandonedTasks: number;
}

/** A job that it waited for did not succeed, so the cause is that job's. */
export const hasFailedDependency = ({ failures }: { failures: FailureGroup[] }): boolean =>
  failures[0]?.failure.code === "DEPENDENCY_FAILED";

export interface JobResult {
  id: JobId;
  state: FinalJobState;
  counters: CounterList;
  failures: FailureGroup[];
  /** Of an array, as `--array` takes them. */
  failedIndexes: string;
}

export type JobEvent =
  /** Its first task has been launched. */
  | { kind: "started" }
  | { kind: "attemptStarted"; attempt: AttemptId; task: TaskKind; index: number }
  /** It succeeded, or was given up. */
  | { kind: "taskEnded"; attempt: AttemptId; task: TaskKind; index: number }
  | { kind: "attemptFailed"; attempt: AttemptId; failure: Failure }
  | { kind: "warning"; text: string }
  | { kind: "stderr"; bytes: string }
  | { kind: "ended"; result: JobResult };
