// The scheduler's whole interface: events in, effects out. It sees no specs or paths, and is told the time.

import type { AttemptId, JobId, TaskKind } from "../model/ids.ts";
import type { Priority, Resources, TaskRetryPolicy } from "../model/spec.ts";
import type { FinalJobState } from "../model/job-status.ts";

export type TaskSide = "map" | "reduce";

export interface TaskRequirements extends TaskRetryPolicy {
  resources: Resources;
  isSpeculative: boolean;
  maxRunning: number;
}

export interface JobRequirements {
  user: string;
  queue: string;
  /** Whether it starts with a plan step, and so ends with a commit or an abort. */
  hasLifecycleTasks: boolean;
  /** Null when the plan must count them. It may also change the number of reduces. */
  maps: number | null;
  reduces: number;
  tasks: Record<TaskSide, TaskRequirements>;
  /** The share of its maps that must have ended before a reduce starts. */
  slowStart: number;
  maxFailuresPerWorker: number;
  /** Whether the other tasks still run once the job is sure to fail. */
  finishAfterFailure: boolean;
  /** Whether a task may be killed to make room, and run again later. */
  isPreemptible: boolean;
  /** What its tasks need in a worker's cache. */
  files: string[];
}

export interface QueuePolicy {
  weight: number;
  /** Below this, it is served before any queue that is not. */
  minimum: Resources;
  maximum: Resources;
  runningJobs: number;
  runningJobsPerUser: number;
  /** How long it may be kept below its minimum before it takes room from others. */
  preemptAfterMs: number;
}

export interface SchedulerPolicy {
  /** One that is not here has a weight of 1 and no limits. */
  queues: Map<string, QueuePolicy>;
  /** How long a job waits for its input's host before it takes the rack, and as long again before it takes any worker. */
  localityDelayMs: number;
  /** A worker that fails this many jobs which succeed elsewhere gets no work for a while. */
  setAside: { afterJobs: number; forMs: number };
}

export type Locality = "host" | "rack" | "elsewhere";

export interface ScheduledAttempt {
  id: AttemptId;
  job: JobId;
  kind: TaskKind;
  index: number;
  worker: string;
  /** Null unless its input has hosts. */
  locality: Locality | null;
  isSpeculative: boolean;
}

export type AttemptRef = Pick<ScheduledAttempt, "id" | "job" | "kind" | "index">;

/** What an attempt means for its task. */
export type ScheduledAttemptState =
  /** Launched. */
  | "running"
  /** Told to stop. Whatever it reports no longer counts. */
  | "doomed"
  | "won"
  /** It had won, and its task must run again through no fault of its own. */
  | "obsolete"
  /** It used up one of its task's attempts. */
  | "failed"
  /** It used up the last. */
  | "abandoned"
  /** It cost its task nothing. */
  | "killed"
  /** Nor did this, and its worker gets no more of the job. */
  | "unfit";

export interface PlannedMap {
  bytes: number;
  /** Those that have its input on their own disks. */
  hosts: readonly string[];
}

export interface ScheduledAttemptResult {
  plan?: readonly PlannedMap[];
  reduces?: number;
  /** Of a map's output. */
  digest?: number;
  /** From an abort that found the commit complete. */
  wasPublished?: boolean;
}

export type ScheduledAttemptOutcome =
  /** `stale` lists the tasks of its kind, itself perhaps among them, whose results it shows to be out of date. */
  | ({ kind: "succeeded"; stale?: readonly number[] } & ScheduledAttemptResult)
  /** A fatal failure ends the job, whatever share of failures it tolerates. */
  | { kind: "failed"; retry: boolean; fatal?: boolean }
  /** A reduce could not read this map's output. The map is charged with the failure. */
  | { kind: "damagedInput"; map: AttemptId }
  | { kind: "unfit" }
  | { kind: "killed" };

export type RecoveredAttempt = ScheduledAttemptResult & {
  attempt: ScheduledAttempt;
  standing: ScheduledAttemptState;
  ranMs: number;
};

/** All that earlier effects said about a job, which is enough to go on from. Attempts are in order of launch. */
export interface RecoveredJob {
  attempts: RecoveredAttempt[];
  stoppingAs: FinalJobState | null;
}

/** In all but the first, a worker keeps its attempts and gets no new job. */
export type WorkerStatus = "open" | "away" | "draining" | "lowDisk" | "lost";

export interface SchedulerWorkerInfo {
  name: string;
  host: string;
  rack: string | null;
  capacity: Resources;
  /** Once it is lost its map outputs are gone, and it is forgotten when its last attempt has been ended. */
  status: WorkerStatus;
}

export type SchedulerEvent =
  | { kind: "configured"; policy: SchedulerPolicy }
  /** About once a second, for what depends on time alone. */
  | { kind: "tick" }
  | { kind: "workerChanged"; worker: SchedulerWorkerInfo }
  /** With 0 bytes, the worker no longer has it. */
  | { kind: "fileCached"; worker: string; file: string; bytes: number }
  /** One that is held does nothing until it is released. */
  | {
      kind: "jobSubmitted";
      job: JobId;
      shape: JobRequirements;
      priority: Priority;
      recovered?: RecoveredJob;
      isHeld?: boolean;
    }
  | { kind: "jobReleased"; job: JobId }
  | { kind: "priorityChanged"; job: JobId; priority: Priority }
  | { kind: "progressed"; attempt: AttemptRef; fraction: number }
  | { kind: "attemptEnded"; attempt: AttemptRef; outcome: ScheduledAttemptOutcome }
  /** Ends a job from outside. If its commit turns out to be complete, it succeeds all the same. */
  | { kind: "stopRequested"; job: JobId; state: "FAILED" | "KILLED" };

export type SchedulerEffect =
  /** To be running is to be launched, and to be doomed is to be killed. */
  | { kind: "attempt"; attempt: ScheduledAttempt; standing: ScheduledAttemptState }
  | { kind: "warning"; job: JobId; text: string }
  | { kind: "jobStopping" | "jobEnded"; job: JobId; state: FinalJobState };
