// The interface between the commands and the place where jobs run. `ClusterBackend` implements it with requests to a
// tracker, and `LocalBackend` with a tracker inside this process and the user's local history.

import type { JobState, JobDetails, JobSummary } from "../../model/job-status.ts";
import type { JobHistoryReader, RerunSpec } from "../../model/resubmission/rerun.ts";
import type { IndexRange, JobSpec, ShippedFile } from "../../model/spec.ts";
import type { JobFilter, JobIdReservation, Reason } from "../../protocol/api.ts";
import type { JobSnapshot } from "../../protocol/report.ts";
import type { AttemptSource } from "./attempt-source.ts";

export interface SubmitOptions {
  /** The idempotency key. The same key gives the same job, for as long as that job is in history. */
  key?: string;
  /** Replaces the key's job if that job failed or was killed. */
  retryFailed?: boolean;
  /**
   * The id that the job is to have, from `reserveJobId`. Submitting one reservation twice gives one job.
   * @internal
   */
  reservation?: JobIdReservation;
  /** Stops the staging and the retries. A request that is under way still gets its answer. */
  signal?: AbortSignal;
  onWarning?: (text: string) => void;
}

export interface BackendSubmitOptions extends SubmitOptions {
  /** The folder for a local job's intermediate files. */
  scratch?: string;
  /** How many tasks of a local job run at a time. */
  slots?: number;
  /** Whether a local job shares those slots with the backend's other jobs that set this, instead of having its own. */
  sharesSlots?: boolean;
  /** Receives the stderr of a job that runs in this process. */
  onStderr: (bytes: Uint8Array) => void;
}

export interface WaitOptions {
  /** Called at least twice a second. */
  onProgress?: (job: JobDetails) => void;
  /** Stops the waiting, and not the job. */
  signal?: AbortSignal;
}

/** A job that a backend has accepted, or has found by its idempotency key. */
export interface AcceptedJob {
  job: JobSummary;
  /** Whether the job was there already, under the same idempotency key. */
  isDuplicate: boolean;
  /** The job's id and where it runs, as it is announced to the user. */
  description: string;
  /**
   * A job in this process sends its stderr and its warnings straight to the callbacks of the submit options, and its
   * attempt source has all of its stdout only once. A job in another local process belongs to that process's terminal,
   * so a client only waits for it.
   */
  runsIn: "cluster" | "thisProcess" | "anotherProcess";
  /** Frees what the backend holds for the job. A job in this process is killed first, if it is still running. */
  release(): Promise<void>;
}

/** A place that runs jobs and keeps their history. A method rejects with `NOT_FOUND` if it is given an unknown job. */
export interface Backend extends JobHistoryReader {
  /** Whether the backend can hold a job back until the jobs in its `after` have succeeded. */
  readonly supportsDependencies: boolean;
  /** What a dry run tells the user about a job that would be accepted. */
  readonly dryRunMessage: string;

  reserveJobId(): Promise<JobIdReservation>;
  /** Gives up a reservation that will not be used. A tracker stores nothing for one, and so has no such method. */
  releaseJobId?(reservation: JobIdReservation): void;
  /** Resolves once the job is stored. */
  submit(spec: JobSpec, options: BackendSubmitOptions): Promise<AcceptedJob>;
  /** Rejects as `submit` would, and submits nothing. Resolves to the idempotency key's job, if there is one. */
  check(spec: JobSpec, options: SubmitOptions): Promise<JobSummary | null>;

  /** Lists the newest jobs first. */
  list(filter: JobFilter): Promise<JobSummary[]>;
  get(job: string): Promise<JobDetails>;
  /** Resolves when the job has ended, however it ended. */
  wait(job: string, options?: WaitOptions): Promise<JobDetails>;
  /** Resolves to the job's state, after waiting up to `waitMs` for the job to end. */
  kill(job: string, options?: { waitMs?: number }): Promise<JobState>;
  /** Explains why the job waits or is slow. */
  why(job: string): Promise<Reason[]>;
  /** Resolves to an array's indexes, and to null for any other job. */
  indexes(job: string): Promise<IndexRange[] | null>;
  /** Resolves to what an HTML report shows of the job, and then of a pipeline's steps. */
  snapshots(job: string): Promise<JobSnapshot[]>;

  /** Gives the job's attempts, their completion events and their logs. */
  attemptsOf(job: string): AttemptSource;
  /** Deletes the logs of a job that has ended. Resolves to their size in bytes. */
  deleteLogs(job: string): Promise<number>;

  /** Resolves to what a rerun needs. With `map`, the result also has the work of that map task, for a replay. */
  rerunSpec(job: string, map?: number): Promise<RerunSpec>;
  /**
   * Resolves to a shipped file whose source is a copy of the file as the job had it, or to null if no copy was kept.
   * The backend may download the copy into `folder`.
   */
  restoreShippedFile(job: string, file: ShippedFile, folder: string): Promise<ShippedFile | null>;
}
