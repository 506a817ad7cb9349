// Chooses between a cluster and this machine. This folder is the lowest that knows both backends.

import type { Backend } from "../client/backend/backend.ts";
import type { RunJobContext, RunOptions } from "../client/backend/context.ts";
import { findConfiguredTracker } from "../client/login.ts";
import { LocalBackend } from "../local/backend/local-backend.ts";
import { badOptionError, unsupportedError } from "../model/errors.ts";
import { listRunnableSpecs } from "../model/pipeline-steps.ts";
import type { JobSpec } from "../model/spec.ts";
import type { TrackerAccess } from "../system/env-file.ts";

export interface OpenBackendOptions {
  onWarning: (text: string) => void;
  /** How long a call keeps trying a tracker that does not answer. */
  patienceMs?: number;
}

/** Returns the tracker that the environment or the login names, or null for this machine. */
export const findDefaultTracker = ({ local }: Pick<RunOptions, "local">): TrackerAccess | null =>
  local ? null : findConfiguredTracker();

/** Returns the tracker to submit a job to, or null for this machine. Throws if the options cannot work there. */
export function chooseTracker(
  spec: JobSpec,
  { key, retryFailed, local, detach }: RunJobContext["options"],
  findTracker = findDefaultTracker,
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

/** Opens the tracker's backend, or the local one for null. The HTTP client is loaded only for a tracker. */
export async function openBackend(
  tracker: TrackerAccess | null,
  { onWarning, patienceMs }: OpenBackendOptions,
): Promise<Backend> {
  if (!tracker) return new LocalBackend(onWarning);
  const { ClusterBackend } = await import("../client/cluster/cluster-backend.ts");
  return new ClusterBackend(tracker, { patienceMs, onDelay: (reason) => onWarning(`${reason} Trying again.`) });
}
