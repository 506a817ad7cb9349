// A pipeline's steps, and how they become jobs.

import { randomBytes } from "node:crypto";
import { assertDefined } from "../util/assert.ts";
import type { JobId } from "./ids.ts";
import { isRemoteLocation, storeRootOf } from "./files/locations.ts";
import type { JobSpec, OwnedOutput, PipelineSpec, PipelineStep } from "./spec.ts";
import type { SubmittedJob } from "./attempts/task-work.ts";

/** A pipeline's steps that have not been submitted yet. For any other job, the job itself, with a null name. */
export function listRunnableSpecs(spec: JobSpec): { name: string | null; spec: JobSpec }[] {
  return spec.kind === "pipeline"
    ? spec.steps.flatMap(({ name, spec: stepSpec }) => (stepSpec ? { name, spec: stepSpec } : []))
    : [{ name: null, spec }];
}

/** Applies `transform` to the job, and then in turn to each step that has not been submitted yet. */
export async function mapJobAndSteps(
  original: JobSpec,
  transform: <Spec extends JobSpec>(spec: Spec) => Promise<Spec> | Spec,
): Promise<JobSpec> {
  const spec = await transform(original);
  if (spec.kind !== "pipeline") return spec;
  const steps: PipelineStep[] = [];
  for (const step of spec.steps) steps.push(step.spec ? { ...step, spec: await transform(step.spec) } : step);
  return { ...spec, steps };
}

/**
 * An id such as `20270131T093000Z-5f0c1a7be2d4`. It starts with the time, so that a listing shows the folders in
 * order.
 */
export function newIntermediateId(): string {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  return `${time}-${randomBytes(6).toString("hex")}`;
}

/** Each submission of a pipeline's spec needs its own intermediate folder. A rerun keeps the original job's folder. */
export function withNewIntermediateId(spec: JobSpec): JobSpec {
  if (spec.kind !== "pipeline" || spec.rerunOf) return spec;
  return replaceIntermediateId(spec, `/${newIntermediateId()}`);
}

/** Gives the same spec for every run of a pipeline, so that two runs can be compared. */
export const withoutIntermediateId = (spec: PipelineSpec): PipelineSpec => replaceIntermediateId(spec, "");

/**
 * Steps name the folder in paths, globs, commands and Hadoop's properties. No character of the id is ever escaped in
 * any of them, so a plain replacement in the JSON finds every use.
 */
function replaceIntermediateId(spec: PipelineSpec, segment: string): PipelineSpec {
  if (!spec.intermediateId) return spec;
  const text = JSON.stringify(spec).replaceAll(`/${spec.intermediateId}`, segment);
  return { ...(JSON.parse(text) as PipelineSpec), intermediateId: segment.slice(1) };
}

/** The folder of a job's result, and the jobs whose files it must consist of. */
export function ownedOutputOf({
  spec,
  nonce,
}: Pick<SubmittedJob, "spec"> & { nonce?: string }): OwnedOutput | null {
  if (spec.kind === "pipeline") {
    if (spec.result === null) return null;
    const recorded = spec.steps.find(({ output }) => output?.path === spec.result)?.output;
    return recorded ?? { path: spec.result, jobs: [], successMarker: true };
  }
  if (!spec.output) return null;
  const { path, earlierJobs = [], successMarker } = spec.output;
  // The job completes files that release 0.1 wrote, which no record lists.
  if (spec.output.earlierJobs?.length === 0) return { path, jobs: [], successMarker };
  return { path, jobs: nonce ? [...earlierJobs, nonce] : earlierJobs, successMarker };
}

/**
 * Makes a job of each step that has not been submitted yet, and then a job of the pipeline, which waits for them. Any
 * other spec gives one job. `step` is null for the last job.
 */
export function expandIntoJobs(
  spec: JobSpec,
  newJob: (spec: JobSpec) => SubmittedJob,
): { step: string | null; job: SubmittedJob }[] {
  if (spec.kind !== "pipeline") return [{ step: null, job: newJob(spec) }];
  const jobs: { step: string | null; job: SubmittedJob }[] = [];
  const steps = new Map<string, PipelineStep>();
  const awaited = new Set<JobId>(spec.after);
  for (const step of spec.steps) {
    const { name, needs, spec: stepSpec } = step;
    steps.set(name, step);
    if (!stepSpec) continue;
    const needed = [...new Set(needs)].map((need) =>
      assertDefined(steps.get(need), "a step follows the steps it needs"),
    );
    const neededJobs = needed.map((need) => assertDefined(need.job, "an earlier step has a job"));
    const job = newJob({
      ...stepSpec,
      after: [...new Set([...stepSpec.after, ...neededJobs.filter((id) => awaited.has(id))])],
      neededOutputs: needed.flatMap(({ output }) =>
        output && hasStoreAccess(stepSpec, output.path) ? output : [],
      ),
    });
    jobs.push({ step: name, job });
    awaited.add(job.id);
    steps.set(name, { name, needs, job: job.id, output: ownedOutputOf(job) });
  }
  const pipeline = { ...spec, steps: [...steps.values()], after: [...awaited] };
  // A result that an earlier run wrote must still be there, or this run would claim another job's output as its own.
  const neededOutputs = spec.steps.flatMap(({ output }) => (output?.path === spec.result ? output : []));
  return [...jobs, { step: null, job: newJob({ ...pipeline, neededOutputs }) }];
}

/** A command that writes no output gets no credentials, so its runner cannot check an output in an object store. */
const hasStoreAccess = ({ stores = {} }: JobSpec, location: string) =>
  !isRemoteLocation(location) || storeRootOf(location) in stores;
