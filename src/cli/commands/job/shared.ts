// What the `howdah job` commands that also work on local jobs share.

import { COMMAND_RETRY_TIMEOUT_MS } from "../../connect.ts";
import type { OptionSpec } from "../../parser/options.ts";
import type { Backend } from "../../../client/backend/backend.ts";
import type { JobId } from "../../../model/ids.ts";
import { findDefaultTracker, openBackend } from "../../../run-job/choose-backend.ts";
import type { Terminal } from "../../../terminal/terminal.ts";

export const LOCAL_OPTION = {
  description: "Works on the jobs that ran on this machine, even if a cluster is set.",
} as const satisfies OptionSpec;

/** A pipeline's tasks are in its steps, which are jobs of their own. Any other job has no steps. */
export async function listStepsAndJob(backend: Backend, job: JobId): Promise<JobId[]> {
  const { steps } = await backend.get(job);
  return [...steps.map((step) => step.job), job];
}

/** Opens the cluster that is set, or this user's local jobs if there is none or `--local` is given. */
export function selectBackend(
  flags: { local?: boolean },
  terminal: Terminal,
  patienceMs = COMMAND_RETRY_TIMEOUT_MS,
): Promise<Backend> {
  return openBackend(findDefaultTracker(flags), { onWarning: terminal.warn, patienceMs });
}
