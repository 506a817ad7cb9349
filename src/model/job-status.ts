// A job as its users see it.

import type { CounterList } from "./counters.ts";
import type { Failure } from "./errors.ts";
import type { AttemptId, JobId, TaskKind } from "./ids.ts";
import type { JobSpec, Priority, ResolvedSubmitOptions } from "./spec.ts";

export type FinalJobState = "SUCCEEDED" | "FAILED" | "KILLED";
export type JobState = "PREP" | "RUNNING" | FinalJobState;

export const JOB_STATES = ["PREP", "RUNNING", "SUCCEEDED", "FAILED", "KILLED"] as const satisfies JobState[];

export const isFinalState = (state: JobState): state is FinalJobState => state !== "PREP" && state !== "RUNNING";

export interface PhaseStatus {
  tasks: number;
  waiting: number;
  running: number;
  /** The tasks that succeeded or failed for good. */
  finished: number;
  failed: number;
  /** Progress from 0 to 1, with each task weighted by the size of its input. */
  fraction: number;
  /** The size of all the input of the phase. */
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

/** Attempts that failed in the same way. The details are those of one representative attempt. */
export interface FailureGroup {
  failure: Failure;
  kind: TaskKind;
  /** Describes the representative attempt's task and its input. */
  where: string;
  /** Null if no single attempt is the cause. */
  attempt: AttemptId | null;
  attempts: number;
  /** The number of tasks that ran out of attempts with this failure. */
  abandonedTasks: number;
}

/** Whether the job failed because a job that it waited for did not succeed. */
export const hasFailedDependency = ({ failures }: { failures: FailureGroup[] }): boolean =>
  failures[0]?.failure.code === "DEPENDENCY_FAILED";

/** A job as lists show it. Times are ISO 8601, in UTC. */
export interface JobSummary extends JobStatus {
  name: string;
  kind: JobSpec["kind"];
  user: string;
  queue: string;
  priority: Priority;
  /** The idempotency key that the job was submitted with. */
  key: string | null;
  /** The name that the submitting machine gave for itself. */
  submitHost: string;
  /** The address from which the tracker received the job. */
  submitAddress: string;
  submittedAt: string;
  /** When the job's first task was launched. */
  startedAt: string | null;
  finishedAt: string | null;
  /** The number of times that the tracker restarted while the job was unfinished. */
  restarts: number;
  trackingUrl: string;
}

export interface JobDetails extends JobSummary {
  output: string | null;
  acls: ResolvedSubmitOptions["acls"];
  counters: CounterList;
  /** For a job that failed, the cause comes first. */
  failures: FailureGroup[];
  /** The failed indexes of an array, in the form that `--array` takes. */
  failedIndexes: string;
  /** The jobs that this job waits for. A pipeline's steps are among them. */
  after: JobId[];
  steps: { name: string; job: JobId; needs: string[] }[];
  /** The folder in which a pipeline's steps leave data for one another. */
  intermediate: string | null;
  /** The job that this one runs again. */
  rerunOf: JobId | null;
  /** The job that runs this one again. */
  rerunAs: JobId | null;
  warnings: string[];
  killedBy: string | null;
}

export interface JobResult {
  id: JobId;
  state: FinalJobState;
  counters: CounterList;
  failures: FailureGroup[];
  /** The failed indexes of an array, in the form that `--array` takes. */
  failedIndexes: string;
}

export type JobEvent =
  /** The job's first task has been launched. */
  | { kind: "started" }
  | { kind: "attemptStarted"; attempt: AttemptId; task: TaskKind; index: number }
  /** A task succeeded or was given up. */
  | { kind: "taskEnded"; attempt: AttemptId; task: TaskKind; index: number }
  | { kind: "attemptFailed"; attempt: AttemptId; failure: Failure }
  | { kind: "warning"; text: string }
  | { kind: "stderr"; bytes: string }
  | { kind: "ended"; result: JobResult };
