import type { JobWatcher, RunJobContext, RunJobResult, RunOptions } from "../client/backend/context.ts";
import { submitAndFollow } from "../client/backend/submit-and-follow.ts";
import { howdahError } from "../model/errors.ts";
import type { JobSpec } from "../model/spec.ts";
import type { JobDetails } from "../model/job-status.ts";
import type { TrackerAccess } from "../system/env-file.ts";
import { assertDefined } from "../util/assert.ts";
import { chooseTracker, openBackend } from "./choose-backend.ts";

export interface RunJobOptions extends RunOptions {
  /** Kills the job. */
  signal?: AbortSignal;
  /** Receives the job's stdout instead of this process's stdout. The bytes are borrowed until the call has settled. */
  onStdout?: (bytes: Uint8Array) => void | Promise<void>;
  /** Receives the job's stderr instead of this process's stderr. */
  onStderr?: (bytes: Uint8Array) => void;
  onWarning?: (text: string) => void;
}

/**
 * Runs a job to its end, as the `howdah` command would: on the cluster that is set, or else on this machine. The
 * promise also resolves if the job fails, so check the result's `state`.
 */
export async function runJob(spec: JobSpec, options: RunJobOptions = {}): Promise<JobDetails> {
  const { onStdout = writeToStdout, onStderr = writeToStderr, onWarning = () => {} } = options;
  const watcher: JobWatcher = {
    info() {},
    warn: onWarning,
    stderr: onStderr,
    stdout: async (bytes) => onStdout(bytes),
    showProgress: () => () => {},
  };
  const interrupted = options.signal ?? new AbortController().signal;
  const result = await runOnBackend(chooseTracker(spec, options), { spec, options, watcher, interrupted });
  const { job, isStdoutIncomplete } = assertDefined(result, "runJob neither detaches nor does a dry run");
  if (isStdoutIncomplete)
    throw howdahError(
      "LOG_GONE",
      `Some of the stdout of ${job.id} could not be had.`,
      "Run it again, or have it write to an output folder.",
    );
  return job;
}

/**
 * Runs a job on the tracker's cluster, or on this machine for null. Resolves to null if there is no end to report,
 * because the job was only checked or was detached.
 */
export async function runOnBackend(
  tracker: TrackerAccess | null,
  context: RunJobContext,
): Promise<RunJobResult | null> {
  const backend = await openBackend(tracker, { onWarning: (text) => context.watcher.warn(text) });
  return submitAndFollow(backend, context);
}

function writeToStdout(bytes: Uint8Array): Promise<void> {
  return new Promise((resolve) => process.stdout.write(bytes, () => resolve()));
}

function writeToStderr(bytes: Uint8Array): void {
  process.stderr.write(bytes);
}
