import type { JobId } from "../../model/ids.ts";
import type { JobSummary, JobDetails, JobState } from "../../model/job-status.ts";
import type { Resources } from "../../model/spec.ts";
import type { UserInfo, JobFilter, WorkerInfo } from "../../protocol/api.ts";

/** A map or reduce that is running. YARN would call it a container. */
export interface PlacedTask {
  worker: string;
  resources: Resources;
}

export interface JobCount {
  all: number;
  /** How many of the jobs have started. */
  started: number;
}

/**
 * Everything that the ResourceManager's routes read from a tracker. The methods that take a user check the job's
 * ACL.
 */
export interface YarnClusterSource {
  /** The tracker's term, which serves as YARN's cluster id because it is the middle part of new job ids. */
  term: number;
  hasQueue(name: string): boolean;
  listJobs(user: UserInfo, filter: JobFilter & { limit: number }): Promise<JobSummary[]>;
  getJobSummary(user: UserInfo, id: JobId): Promise<JobSummary>;
  getJobDetails(user: UserInfo, id: JobId): Promise<JobDetails>;
  /** Counts the jobs in history by their stored state. */
  countStoredJobs(): Promise<Map<JobState, JobCount>>;
  countUnfinishedJobs(): JobCount;
  countWaitingTasks(): number;
  listRunningTasks(): PlacedTask[];
  /** Returns null for a job that has ended. */
  listRunningTasksOf(id: JobId): PlacedTask[] | null;
  /** `silentMs` is the time since a worker's last heartbeat, and is undefined if the worker is not connected. */
  listWorkers(): (WorkerInfo & { silentMs: number | undefined })[];
}
