// Running a job, or one of its tasks, again.
//
// A job has at most one rerun, so a job and its reruns form a chain. What is left to do is decided by the chain's last job.

import type { JobDetails, Recipe } from "../protocol/api.ts";
import { hasCode, refusal, type ErrorCode } from "./errors.ts";
import { submittedMsIn, type JobId } from "./ids.ts";
import { countTasks } from "./indexes.ts";
import { MAX_SPEC_BYTES } from "./limits.ts";
import { formatSize } from "../util/units.ts";
import type { Destination, JobSpec, OwnedOutput, PipelineSpec, PipelineStep, StepSpec } from "./spec.ts";
import { didNotStart, isFinal, type FailureGroup } from "./status.ts";

/** Those that the task's own code or data may be the cause of. */
const REPLAYABLE: ErrorCode[] = [
  "PROGRAM_FAILED",
  "FUNCTION_FAILED",
  "BAD_RECORD",
  "INPUT_UNREAD",
  "TIMED_OUT",
  "TIME_LIMIT",
  "OUT_OF_MEMORY",
  "RUNNER_DIED",
];

export const isReplayable = ({ kind, failure }: Pick<FailureGroup, "kind" | "failure">): boolean =>
  kind === "map" && REPLAYABLE.includes(failure.code);

export const hasFailure = ({ failures }: JobDetails, code: ErrorCode): boolean =>
  failures.some(({ failure }) => failure.code === code);

/** The job before this one in its chain of reruns. A replacement counts as a rerun. */
export const earlierRunOf = (spec: JobSpec): JobId | null => spec.rerunOf ?? spec.replaces ?? null;

export interface History {
  get(job: JobId): Promise<JobDetails> | JobDetails;
  recipe(job: JobId): Promise<Recipe>;
  outputOf(job: JobId): Promise<OwnedOutput | null> | OwnedOutput | null;
}

export interface RerunOptions {
  /** Each job that is to run passes through this, with its name if it is a step of the pipeline. */
  revise(spec: JobSpec, step: string | null): Promise<JobSpec> | JobSpec;
  /** Takes the place of the jobs that the first run waited for. */
  after?: JobId[];
}

/** The job's newest rerun, or the job itself if it has none. */
export async function latestRunOf(id: JobId, history: Pick<History, "get">): Promise<JobDetails> {
  let job = await history.get(id);
  while (job.rerunAs) job = await history.get(job.rerunAs);
  return job;
}

/** What is left to do of a job that has ended: the indexes or steps that neither it nor its reruns have finished. */
export async function remainderOf(id: JobId, history: History, options: RerunOptions): Promise<JobSpec> {
  const job = await latestRunOf(id, history);
  const subject = job.id === id ? id : `${id} was run again as ${job.id}, which`;
  if (job.state === "SUCCEEDED") throw nothingLeft(`${subject} succeeded.`);
  if (!isFinal(job.state)) throw refusal("CONFLICT", `${subject} has not ended.`, "Wait for it, or kill it first.");
  return new Remainder(history, options).of(job, null);
}

export const alreadyRerun = (job: JobId, rerun: JobId) =>
  refusal("CONFLICT", `${job} has just been run again, as ${rerun}.`, `\`howdah job wait ${rerun}\` waits for it.`);

const nothingLeft = (message: string) => refusal("CONFLICT", message, "There is nothing of it to run again.");

class Remainder {
  readonly #history: History;
  readonly #options: RerunOptions;
  /** The newest runs of the pipeline's steps so far. Their `needs` order them, so no step lists one in `after`. */
  readonly #steps = new Set<JobId>();
  readonly #latestRuns = new Map<JobId, JobDetails>();
  #specBytes = 0;

  constructor(history: History, options: RerunOptions) {
    this.#history = history;
    this.#options = options;
  }

  async of(job: JobDetails, step: string | null): Promise<JobSpec> {
    const recipe = await this.#recipeOf(job);
    this.#specBytes += JSON.stringify(recipe.spec).length;
    if (this.#specBytes > MAX_SPEC_BYTES)
      throw refusal(
        "SPEC_TOO_LARGE",
        `The steps that are left to run take more than the limit of ${formatSize(MAX_SPEC_BYTES)} for a submission.`,
        "Rerun some of the steps by their own ids first.",
      );
    if (step !== null && recipe.spec.kind === "pipeline")
      throw refusal(
        "CONFLICT",
        `The step ${step} is itself a pipeline.`,
        `Run \`howdah job rerun ${job.id}\` first.`,
      );
    const { replaces: _replaced, namedAfter: _named, partialOutputOf, ...earlier } = withFirstSubmission(recipe);
    const rerun = { ...earlier, rerunOf: job.id, partialOutputOf: recipe.unfinished ? undefined : partialOutputOf };
    const spec = await this.#options.revise(rerun, step);
    if (spec.kind === "pipeline") return this.#ofPipeline(spec);
    return withoutFinishedIndexes(await this.#withNeeds(job, spec), recipe);
  }

  /** A replacement that an earlier run's files kept from starting has left the same work undone as that run. */
  async #recipeOf(job: JobDetails): Promise<Recipe> {
    const recipe = await this.#history.recipe(job.id);
    const { partialOutputOf } = recipe.spec;
    const wasRefused = hasFailure(job, "OUTPUT_EXISTS") || hasFailure(job, "OUTPUT_PROTECTED");
    if (!partialOutputOf || !wasRefused) return recipe;
    try {
      return await this.#history.recipe(partialOutputOf);
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) return recipe;
      throw error;
    }
  }

  async #ofPipeline(pipeline: PipelineSpec): Promise<PipelineSpec> {
    const steps: PipelineStep[] = [];
    const unended: JobId[] = [];
    for (const step of pipeline.steps) {
      const { name, needs } = step;
      const job = await this.#latestRunOf(step.job!);
      this.#steps.add(job.id);
      if (job.state === "FAILED" || job.state === "KILLED") {
        steps.push({ name, needs, spec: (await this.of(job, name)) as StepSpec });
        continue;
      }
      if (job.state !== "SUCCEEDED") unended.push(job.id);
      if (job.id === step.job) steps.push(step);
      else steps.push({ name, needs, job: job.id, output: await this.#history.outputOf(job.id) });
    }
    return { ...pipeline, steps, after: unended };
  }

  /** The rerun waits for the newest run of each job that the first run needed, and expects that run's output. */
  async #withNeeds(job: JobDetails, spec: StepSpec): Promise<StepSpec> {
    const after = new Set(this.#options.after);
    let { neededOutputs } = spec;
    for (const id of spec.after) {
      const need = await this.#findNeed(job, id);
      if (!need || this.#steps.has(need.id)) continue;
      if (need.id !== id && neededOutputs) {
        const output = await this.#history.outputOf(need.id);
        neededOutputs = neededOutputs.map((earlier) => (earlier.path === output?.path ? output : earlier));
      }
      if (need.state === "SUCCEEDED" || this.#options.after) continue;
      if (isFinal(need.state)) throw needFailed(job.id, id, need);
      after.add(need.id);
    }
    return { ...spec, after: [...after], ...(neededOutputs && { neededOutputs }) };
  }

  /** Null for a needed job that can no longer be seen, if that does not matter. */
  async #findNeed(job: JobDetails, id: JobId): Promise<JobDetails | null> {
    try {
      return await this.#latestRunOf(id);
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND", "ACCESS_DENIED")) throw error;
      const mayHaveWaited = didNotStart(job) || (job.state === "KILLED" && job.startedAt === null);
      if (!mayHaveWaited || this.#options.after) return null;
      throw refusal(
        "CONFLICT",
        `${job.id} needs ${id}, which is not known to have succeeded. ${error.message}`,
        `Submit the job anew, or name another job to wait for: \`howdah job rerun ${job.id} --after JOB\`.`,
      );
    }
  }

  async #latestRunOf(id: JobId): Promise<JobDetails> {
    const job = this.#latestRuns.get(id) ?? (await latestRunOf(id, this.#history));
    this.#latestRuns.set(id, job);
    return job;
  }
}

function needFailed(job: JobId, need: JobId, latest: JobDetails) {
  const subject = latest.id === need ? "which" : `whose rerun ${latest.id}`;
  return refusal(
    "CONFLICT",
    `${job} needs ${need}, ${subject} ${latest.state === "FAILED" ? "failed" : "was killed"}.`,
    `Run \`howdah job rerun ${need}\` first, or name another job to wait for with \`howdah job rerun --after\`.`,
  );
}

function withFirstSubmission({ spec, nonce }: Recipe): JobSpec {
  if (spec.kind === "pipeline" || !spec.output?.overwrite) return spec;
  const firstSubmittedMs = spec.output.firstSubmittedMs ?? submittedMsIn(nonce);
  return { ...spec, output: { ...spec.output, firstSubmittedMs } } as StepSpec;
}

function withoutFinishedIndexes(spec: StepSpec, recipe: Recipe): StepSpec {
  const { unfinished } = recipe;
  if (spec.kind !== "command" || !unfinished) return spec;
  if (unfinished.length === 0) throw nothingLeft(`Every index of ${spec.rerunOf} had succeeded.`);
  const noneSucceeded = countTasks(unfinished) === countTasks(spec.indexes);
  return {
    ...spec,
    indexes: unfinished,
    output: spec.output && outputToComplete(spec.output, recipe, noneSucceeded),
  };
}

function outputToComplete(output: Destination, { nonce, isRecorded }: Recipe, noneSucceeded: boolean): Destination {
  if (isRecorded === false) return output;
  const completing = { ...output, overwrite: false, completes: true };
  if (isRecorded && nonce) return { ...completing, earlierJobs: [...(output.earlierJobs ?? []), nonce] };
  // The first release ran the job, and kept no record of its files.
  return noneSucceeded && !output.completes ? completing : { ...completing, earlierJobs: [] };
}
