import type { JobSpec } from "../model/spec.ts";

export { launchSteps } from "../model/steps.ts";

/** The steps that are still to run, or the job itself with no name. */
export function partsOf(spec: JobSpec): { name: string | null; spec: JobSpec }[] {
  return spec.kind === "pipeline"
    ? spec.steps.flatMap(({ name, spec: own }) => (own ? { name, spec: own } : []))
    : [{ name: null, spec }];
}
