import type { Failure } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { JobSpec } from "../../model/spec.ts";
import { hasFailedDependency, type JobStatus, type JobDetails } from "../../model/job-status.ts";
import type { JobRecord } from "../../tracker/job-record.ts";

export interface RunOptions {
  /** Run on this machine, even if a cluster is set. */
  local?: boolean;
  /** The same key gives the same job, never a second one. */
  key?: string;
  retryFailed?: boolean;
  /** For a local job: the folder for intermediate files, and how many tasks run at a time. */
  scratch?: string;
  slots?: number;
}

/** Whoever follows a job. */
export interface JobWatcher {
  /** The first line says where the job runs. */
  info(line: string): void;
  warn(text: string): void;
  stderr(bytes: Uint8Array): void;
  /** Borrows the bytes until it resolves. */
  stdout(bytes: Uint8Array): Promise<void>;
  /** Returns a function that stops showing it. */
  showProgress(spec: JobSpec, status: () => JobStatus): () => void;
  /** Once the job has an id. A local job has no address. */
  submitted?(job: Pick<JobDetails, "id" | "trackingUrl">): void;
  /** Of maps and reduces, as they fail. */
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
  /** Those of a pipeline's that this run followed. */
  steps: JobDetails[];
  /** Some of its stdout could not be had. */
  isStdoutIncomplete: boolean;
  /** Of a job that ran in this process, and of its steps. */
  records?: JobRecord[];
}

export function reportStepEnded(
  watcher: JobWatcher,
  name: string | null,
  { id, state, failures }: JobDetails,
): void {
  const outcome = hasFailedDependency({ failures })
    ? "did not start"
    : state === "KILLED"
      ? "was killed"
      : state.toLowerCase();
  if (name !== null) watcher.info(`Step ${name} (${id}) ${outcome}.`);
}

export function whenAborted(signal: AbortSignal, action: () => void): void {
  if (signal.aborted) action();
  else signal.addEventListener("abort", action);
}
