import type { JobId } from "./ids.ts";
import type { JobSpec, PipelineSpec, PipelineStep } from "./spec.ts";

/** Has each step that is still to run made a job, in order. Returns the pipeline as the job that waits for those. */
export async function launchSteps(
  pipeline: PipelineSpec,
  launch: (name: string, spec: JobSpec) => Promise<JobId> | JobId,
): Promise<PipelineSpec> {
  const launched = new Map<string, JobId>();
  const steps: PipelineStep[] = [];
  for (const { name, needs, spec, job } of pipeline.steps) {
    if (spec)
      launched.set(
        name,
        await launch(name, {
          ...spec,
          after: [...spec.after, ...needs.flatMap((need) => launched.get(need) ?? [])],
        }),
      );
    steps.push({ name, needs, job: launched.get(name) ?? job });
  }
  return { ...pipeline, steps, after: [...launched.values()] };
}
