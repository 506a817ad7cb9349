// What `--retry-failed` does with the job that an idempotency key stands for.

import type { JobDetails } from "../job-status.ts";
import { hasErrorCode } from "../errors.ts";
import { isFailedOrKilled } from "./fingerprint.ts";
import type { JobId } from "../ids.ts";
import { hasFailureCode, findLatestRerun, type JobHistoryReader } from "./rerun.ts";
import type { JobSpec, PipelineStep } from "../spec.ts";

/**
 * Whether `--retry-failed` may replace a job. A job that was ended by a restore of the tracker may have done
 * its work, so only `job rerun` may repeat it.
 */
export async function canRetryFailedJob(job: JobDetails, history: JobHistoryReader): Promise<boolean> {
  if (!isFailedOrKilled(job.state)) return false;
  const steps = await findLatestStepReruns(job, history);
  return ![job, ...steps.values()].some((each) => hasFailureCode(each, "TRACKER_RESTORED"));
}

/**
 * Marks the spec as the replacement of a failed job, and each step as the replacement of the failed step with its
 * name.
 */
export async function toReplacementSpec<Spec extends JobSpec>(
  failed: JobDetails,
  spec: Spec,
  history: JobHistoryReader,
  { isUnchanged }: { isUnchanged: boolean },
): Promise<Spec> {
  if (spec.rerunOf) return spec;
  const replacement = { ...spec, replaces: failed.id };
  if (spec.kind !== "pipeline") {
    const partialOutputOf = await findPartialOutputJob(failed, spec, history);
    // Another job cannot complete the partial output, so the failed job must remain free to be rerun.
    return partialOutputOf && !isUnchanged ? spec : { ...replacement, partialOutputOf };
  }
  const earlierSteps = await findLatestStepReruns(failed, history);
  const steps: PipelineStep[] = [];
  for (const step of spec.steps) {
    const earlier = earlierSteps.get(step.name);
    if (step.spec && earlier?.user === failed.user && isFailedOrKilled(earlier.state))
      steps.push({ ...step, spec: await toReplacementSpec(earlier, step.spec, history, { isUnchanged }) });
    else steps.push(step);
  }
  return { ...replacement, steps };
}

/** The earlier run of an array whose files may still be in the output, and so may keep `spec` from starting. */
async function findPartialOutputJob(
  failed: JobDetails,
  spec: JobSpec,
  history: JobHistoryReader,
): Promise<JobId | undefined> {
  if (spec.kind !== "command" || !spec.indexes || !spec.output) return undefined;
  if (spec.output.path !== failed.output) return undefined;
  const rerunSpec = await history.rerunSpec(failed.id);
  return rerunSpec.unfinished ? failed.id : rerunSpec.spec.partialOutputOf;
}

/** The newest run of each step, by the step's name. A step that can no longer be seen is left out. */
async function findLatestStepReruns(
  { steps }: JobDetails,
  history: JobHistoryReader,
): Promise<Map<string, JobDetails>> {
  const latestByStep = new Map<string, JobDetails>();
  for (const { name, job } of steps) {
    try {
      latestByStep.set(name, await findLatestRerun(job, history));
    } catch (error) {
      if (!hasErrorCode(error, "NOT_FOUND", "ACCESS_DENIED")) throw error;
    }
  }
  return latestByStep;
}
