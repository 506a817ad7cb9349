// The input and the result of running one job with a client attached.

import type { Failure } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { JobStatus, JobDetails } from "../../model/job-status.ts";
import type { JobSpec } from "../../model/spec.ts";
import type { JobSnapshot } from "../../protocol/report.ts";

export interface RunOptions {
  /** Runs the job on this machine, even if a cluster is set. */
  local?: boolean;
  /** The idempotency key. The same key gives the same job, never a second one. */
  key?: string;
  /** Replaces the key's job if that job failed or was killed. */
  retryFailed?: boolean;
  /** The folder for a local job's intermediate files. */
  scratch?: string;
  /** How many tasks of a local job run at a time. */
  slots?: number;
}

/** Receives a job's messages, output and progress while a client follows the job. */
export interface JobWatcher {
  /** The first line says where the job runs. */
  info(line: string): void;
  warn(text: string): void;
  stderr(bytes: Uint8Array): void;
  /** Borrows the bytes until the promise settles. */
  stdout(bytes: Uint8Array): Promise<void>;
  /** Starts to show a job's progress, and returns a function that stops showing it. */
  showProgress(spec: JobSpec, status: () => JobStatus): () => void;
  /** Called once the job has an id. A local job's `trackingUrl` is empty. */
  submitted?(job: Pick<JobDetails, "id" | "trackingUrl">): void;
  /** Called for each attempt at a map or a reduce that fails. */
  attemptFailed?(attempt: AttemptId, failure: Failure): void;
}

export interface RunJobContext {
  spec: JobSpec;
  options: RunOptions & { detach?: boolean; dryRun?: boolean; report?: string };
  watcher: JobWatcher;
  /** Fires when the job is to be killed. */
  interrupted: AbortSignal;
}

export interface RunJobResult {
  job: JobDetails;
  /** The steps of a pipeline that the client followed. */
  steps: JobDetails[];
  /** Whether some of the job's stdout was lost or repeated. */
  isStdoutIncomplete: boolean;
  /** Resolves to what an HTML report shows of the job and its steps. */
  loadSnapshots(): Promise<JobSnapshot[]>;
}
