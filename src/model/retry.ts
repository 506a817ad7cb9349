// What `--retry-failed` does with the job that an idempotency key stands for.

import type { JobDetails } from "../protocol/api.ts";
import { hasCode } from "./errors.ts";
import { isReplaceable } from "./fingerprint.ts";
import type { JobId } from "./ids.ts";
import { hasFailure, latestRunOf, type History } from "./rerun.ts";
import type { JobSpec, PipelineStep } from "./spec.ts";

/** A job that a restore of the tracker ended may have done its work, so only its owner's `job rerun` repeats it. */
export async function mayRetry(job: JobDetails, history: History): Promise<boolean> {
  if (!isReplaceable(job.state)) return false;
  const steps = await latestRunsOfSteps(job, history);
  return ![job, ...steps.values()].some((each) => hasFailure(each, "TRACKER_RESTORED"));
}

/** Makes the spec the successor of a failed job, and each of its steps that of the failed step of the same name. */
export async function asReplacementOf<Spec extends JobSpec>(
  failed: JobDetails,
  spec: Spec,
  history: History,
  { isUnchanged }: { isUnchanged: boolean },
): Promise<Spec> {
  if (spec.rerunOf) return spec;
  const replacement = { ...spec, replaces: failed.id };
  if (spec.kind !== "pipeline") {
    const partialOutputOf = await partialWriterOf(failed, spec, history);
    // Another job cannot complete the partial output, so the failed job must remain free to be rerun.
    return partialOutputOf && !isUnchanged ? spec : { ...replacement, partialOutputOf };
  }
  const earlierSteps = await latestRunsOfSteps(failed, history);
  const steps: PipelineStep[] = [];
  for (const step of spec.steps) {
    const earlier = earlierSteps.get(step.name);
    if (step.spec && earlier?.user === failed.user && isReplaceable(earlier.state))
      steps.push({ ...step, spec: await asReplacementOf(earlier, step.spec, history, { isUnchanged }) });
    else steps.push(step);
  }
  return { ...replacement, steps };
}

/** The run of an array whose files may still be in the output, where they may keep `spec` from starting. */
async function partialWriterOf(failed: JobDetails, spec: JobSpec, history: History): Promise<JobId | undefined> {
  if (spec.kind !== "command" || !spec.indexes || !spec.output) return undefined;
  if (spec.output.path !== failed.output) return undefined;
  const recipe = await history.recipe(failed.id);
  return recipe.unfinished ? failed.id : recipe.spec.partialOutputOf;
}

/** By the steps' names. A step that can no longer be seen is left out. */
async function latestRunsOfSteps({ steps }: JobDetails, history: History): Promise<Map<string, JobDetails>> {
  const runs = new Map<string, JobDetails>();
  for (const { name, job } of steps) {
    try {
      runs.set(name, await latestRunOf(job, history));
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND", "ACCESS_DENIED")) throw error;
    }
  }
  return runs;
}
