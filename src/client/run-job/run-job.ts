import type { JobDetails } from "../../model/job-status.ts";
import { badOptionError, howdahError, unsupportedError } from "../../model/errors.ts";
import type { JobSpec } from "../../model/spec.ts";
import { listRunnableSpecs } from "../../model/pipeline-steps.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { findConfiguredTracker } from "../login.ts";
import type { RunJobContext, RunJobResult, RunOptions } from "./context.ts";
import { runLocally } from "../../local/run-locally.ts";

export interface RunJobOptions extends RunOptions {
  /** Kills the job. */
  signal?: AbortSignal;
  /** By default both go to this process's own. The bytes are borrowed until the call has settled. */
  onStdout?: (bytes: Uint8Array) => void | Promise<void>;
  onStderr?: (bytes: Uint8Array) => void;
  onWarning?: (text: string) => void;
}

/** Runs a job to its end, as the command would: on the cluster that is set, or else on this machine. A job that fails is no error. */
export async function runJob(spec: JobSpec, options: RunJobOptions = {}): Promise<JobDetails> {
  const { onStdout, onStderr = (bytes) => void process.stderr.write(bytes), onWarning = () => {} } = options;
  const stdout = async (bytes: Uint8Array) =>
    onStdout ? onStdout(bytes) : new Promise<void>((resolve) => process.stdout.write(bytes, () => resolve()));
  const watcher = { info() {}, warn: onWarning, stderr: onStderr, stdout, showProgress: () => () => {} };
  const { job, isStdoutIncomplete } = (await runOnBackend(chooseTracker(spec, options), {
    spec,
    options,
    watcher,
    interrupted: options.signal ?? new AbortController().signal,
  }))!;
  if (isStdoutIncomplete)
    throw howdahError(
      "LOG_GONE",
      `Some of the stdout of ${job.id} could not be had.`,
      "Run it again, or have it write to an output folder.",
    );
  return job;
}

const defaultTracker = ({ local }: RunOptions) => (local ? null : findConfiguredTracker());

/** Null for this machine. */
export function chooseTracker(
  spec: JobSpec,
  { key, retryFailed, local, detach }: RunJobContext["options"],
  findTracker = defaultTracker,
): TrackerAccess | null {
  if (key === "") throw badOptionError("The option --key has no value.", "Check for a variable that is not set.");
  if (retryFailed && key === undefined)
    throw badOptionError("--retry-failed needs --key.", "The key says which job to replace.");
  const tracker = findTracker({ local });
  const hasDependencies = listRunnableSpecs(spec).some((part) => part.spec.after.length > 0);
  if (tracker || !(detach || hasDependencies)) return tracker;
  throw unsupportedError(
    `${detach ? "--detach" : "--after"} for a local job`,
    "Leave it out, or start a cluster on this machine with `howdah up --dir DIR`.",
  );
}

/** Resolves to null if there is no end to tell of, because the job was only checked or was left to run. */
export async function runOnBackend(
  tracker: TrackerAccess | null,
  context: RunJobContext,
): Promise<RunJobResult | null> {
  return tracker ? (await import("./run-on-cluster.ts")).runOnCluster(context, tracker) : runLocally(context);
}
