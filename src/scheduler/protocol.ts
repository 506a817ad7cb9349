// The scheduler's whole interface: events in, effects out. The scheduler sees no specs or paths, and is told the time.

import type { AttemptId, JobId, TaskKind } from "../model/ids.ts";
import type { Priority, Resources, TaskRetryPolicy } from "../model/spec.ts";
import type { FinalJobState } from "../model/job-status.ts";

/** The kinds of task that use a worker's resources. The tasks of a command job count as maps. */
export type TaskSide = "map" | "reduce";

export interface TaskRequirements extends TaskRetryPolicy {
  resources: Resources;
  /** Whether a slow task may get a speculative attempt. */
  isSpeculative: boolean;
  maxRunning: number;
}

/** What the scheduler needs to know of a job, whatever the job's kind. */
export interface JobRequirements {
  user: string;
  queue: string;
  /** Whether the job starts with a plan task, and so ends with a commit or an abort. */
  hasLifecycleTasks: boolean;
  /** Null when the plan task counts the maps. The plan may then change the number of reduces too. */
  maps: number | null;
  reduces: number;
  tasks: Record<TaskSide, TaskRequirements>;
  /** The fraction of the maps that must have ended before a reduce starts. */
  slowStart: number;
  maxFailuresPerWorker: number;
  /** Whether the other tasks still run once the job is sure to fail. */
  finishAfterFailure: boolean;
  /** Whether a task may be killed to make room, and run again later. */
  isPreemptible: boolean;
  /** The cache keys of the job's shipped files. Workers that already have those files are preferred. */
  files: string[];
}

export interface QueuePolicy {
  weight: number;
  /** A queue below its minimum is served before any queue that is not. */
  minimum: Resources;
  maximum: Resources;
  runningJobs: number;
  runningJobsPerUser: number;
  /** How long the queue may stay below its minimum before it preempts other queues' tasks. */
  preemptAfterMs: number;
}

export interface SchedulerPolicy {
  /** A queue that is not listed has a weight of 1 and no limits. */
  queues: Map<string, QueuePolicy>;
  /** How long a job waits for a host that has its input. It waits as long again for a worker in the same rack. */
  localityDelayMs: number;
  /**
   * The cluster-wide blocklist: a worker whose attempts failed in `afterJobs` successful jobs gets no task for `forMs`.
   */
  setAside: { afterJobs: number; forMs: number };
}

/** How close a map runs to its input. */
export type Locality = "host" | "rack" | "elsewhere";

export interface ScheduledAttempt {
  id: AttemptId;
  job: JobId;
  kind: TaskKind;
  index: number;
  worker: string;
  /** Null unless the attempt is a map whose input has known hosts. */
  locality: Locality | null;
  isSpeculative: boolean;
}

export type AttemptRef = Pick<ScheduledAttempt, "id" | "job" | "kind" | "index">;

/**
 * What an attempt means for its task. An attempt that is "running" or "killing" is still on its worker. A task is
 * "charged" when a failure counts towards its limit of attempts.
 */
export type ScheduledAttemptState =
  /** The attempt has been launched and has not ended. */
  | "running"
  /** A kill has been requested. Whatever the attempt reports no longer counts. */
  | "killing"
  /** The attempt succeeded, and its result is the task's. */
  | "won"
  /** The attempt succeeded, but its result was lost or outdated. The task runs again and is not charged. */
  | "obsolete"
  /** The attempt failed, which used up one of the task's attempts. */
  | "failed"
  /** The attempt failed, and the task may not be tried again. */
  | "abandoned"
  /** The attempt was killed. The task is not charged. */
  | "killed"
  /** The worker cannot run this job, and gets no more of its tasks. The task is not charged. */
  | "unfit";

export interface PlannedMap {
  bytes: number;
  /** The hosts that have the map's input on their own disks. */
  hosts: readonly string[];
}

export interface ScheduledAttemptResult {
  /** From a plan task: the job's maps. */
  plan?: readonly PlannedMap[];
  /** From a plan task: the number of reduces. */
  reduces?: number;
  /** From a map: a checksum of its output. */
  digest?: number;
  /** From an abort: the commit turned out to be complete. */
  wasPublished?: boolean;
}

export type ScheduledAttemptOutcome =
  /** `stale` lists the tasks of the same kind, perhaps including this one, whose results are now out of date. */
  | ({ kind: "succeeded"; stale?: readonly number[] } & ScheduledAttemptResult)
  /** A fatal failure ends the job, whatever share of failures the job tolerates. */
  | { kind: "failed"; retry: boolean; fatal?: boolean }
  /** A reduce could not read this map's output. The map is charged with the failure. */
  | { kind: "damagedInput"; map: AttemptId }
  /** The worker cannot run this job at all. */
  | { kind: "unfit" }
  | { kind: "killed" };

export type RecoveredAttempt = ScheduledAttemptResult & {
  attempt: ScheduledAttempt;
  state: ScheduledAttemptState;
  ranMs: number;
};

/** What an earlier scheduler's effects said about a job, which is enough to resume the job after a restart. */
export interface RecoveredJob {
  /** In order of launch. */
  attempts: RecoveredAttempt[];
  stoppingAs: FinalJobState | null;
}

/**
 * An `open` worker takes any task. A `lowDisk` worker takes only commits, aborts, and the tasks of jobs whose map
 * output it holds. An `away` worker is disconnected, but is expected back.
 */
export type WorkerStatus = "open" | "away" | "draining" | "lowDisk" | "lost";

export interface SchedulerWorkerInfo {
  name: string;
  host: string;
  rack: string | null;
  capacity: Resources;
  /** A lost worker's map outputs are gone. The scheduler forgets the worker once its last attempt has ended. */
  status: WorkerStatus;
}

export type SchedulerEvent =
  | { kind: "configured"; policy: SchedulerPolicy }
  /** Sent twice a second on a cluster, for the decisions that depend on time alone. */
  | { kind: "tick" }
  | { kind: "workerChanged"; worker: SchedulerWorkerInfo }
  /** A size of 0 bytes means that the worker no longer has the file. */
  | { kind: "fileCached"; worker: string; file: string; bytes: number }
  /** A held job launches nothing until a `jobReleased` event. */
  | {
      kind: "jobSubmitted";
      job: JobId;
      requirements: JobRequirements;
      priority: Priority;
      recovered?: RecoveredJob;
      isHeld?: boolean;
    }
  | { kind: "jobReleased"; job: JobId }
  | { kind: "priorityChanged"; job: JobId; priority: Priority }
  | { kind: "progressed"; attempt: AttemptRef; fraction: number }
  | { kind: "attemptEnded"; attempt: AttemptRef; outcome: ScheduledAttemptOutcome }
  /** Kills or fails a job. If its commit turns out to be complete, the job succeeds all the same. */
  | { kind: "stopRequested"; job: JobId; state: "FAILED" | "KILLED" };

export type SchedulerEffect =
  /** An attempt changed state. For "running" the caller must launch it, and for "killing" the caller must kill it. */
  | { kind: "attempt"; attempt: ScheduledAttempt; state: ScheduledAttemptState }
  | { kind: "warning"; job: JobId; text: string }
  | { kind: "jobStopping" | "jobEnded"; job: JobId; state: FinalJobState };
