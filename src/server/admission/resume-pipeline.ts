// With `--retry-failed`, an unchanged pipeline resumes after the steps that succeeded.

import { hasErrorCode } from "../../model/errors.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { listRunnableSpecs } from "../../model/pipeline-steps.ts";
import { buildRemainingSpec, hasFailureCode, type JobHistoryReader } from "../../model/resubmission/rerun.ts";
import type { JobSpec, StepSpec } from "../../model/spec.ts";

/**
 * Makes the array step that writes the pipeline's result run all of its indexes, as in the submitted spec `given`, and
 * not only those that failed. This is for a client that found the earlier, partial output missing.
 */
export function withAllResultIndexes(resumed: JobSpec, given: JobSpec): JobSpec {
  if (resumed.kind !== "pipeline") return resumed;
  const steps = resumed.steps.map((step) => {
    const { spec } = step;
    if (spec?.kind !== "command" || spec.output?.path !== resumed.result || !spec.output.completes) return step;
    const whole = listRunnableSpecs(given).find(({ name }) => name === step.name)?.spec;
    if (whole?.kind !== "command") return step;
    // If the workers do find the output, `partialOutputOf` lets their error name the job that left it.
    return {
      ...step,
      spec: { ...spec, indexes: whole.indexes, output: whole.output, partialOutputOf: spec.rerunOf },
    };
  });
  return { ...resumed, steps };
}

/**
 * Builds a spec that resumes after the steps that succeeded, as a rerun does. Resolves to null if the pipeline must
 * start from its beginning.
 */
export async function buildResumedPipeline(
  failed: JobDetails,
  spec: JobSpec,
  history: JobHistoryReader,
): Promise<JobSpec | null> {
  if (spec.kind !== "pipeline" || failed.kind !== "pipeline" || spec.rerunOf) return null;
  const given = new Map(listRunnableSpecs(spec).map((part) => [part.name, part.spec]));
  if (given.size < spec.steps.length) return null;

  const revise = (part: JobSpec, step: string | null): JobSpec => {
    const { stores, environment, landmarks, files } = given.get(step) ?? spec;
    // An environment that is not inherited is the same as before, but for the name of the intermediate folder.
    const revised = {
      ...part,
      stores,
      landmarks,
      files,
      ...(traitsOf(part).inheritsEnvironment && { environment }),
    };
    if (revised.kind === "pipeline" || !revised.output) return revised;
    // Unlike a rerun, a new submission may overwrite what other jobs have written since the first run.
    return { ...revised, output: { ...revised.output, firstSubmittedMs: undefined } } as StepSpec;
  };
  try {
    if (await hasLostOutput(failed, history)) return null;
    const after = [...new Set([...given.values()].flatMap((step) => step.after))];
    return await buildRemainingSpec(failed.id, history, { revise, after });
  } catch (error) {
    if (hasErrorCode(error, "CONFLICT", "NOT_FOUND", "ACCESS_DENIED")) return null;
    throw error;
  }
}

/** Whether the pipeline or a step failed on damaged output. Resuming that pipeline would fail in the same way. */
async function hasLostOutput(pipeline: JobDetails, history: JobHistoryReader): Promise<boolean> {
  for (const id of [pipeline.id, ...pipeline.steps.map(({ job }) => job)])
    if (hasFailureCode(await history.get(id), "OUTPUT_DAMAGED")) return true;
  return false;
}
