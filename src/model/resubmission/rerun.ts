// Builds the spec of a rerun, which does what a failed job left undone.
//
// A job has at most one rerun, so a job and its reruns form a chain. The chain's last job decides what is left to do.

import type { TaskWork } from "../attempts/task-work.ts";
import { hasErrorCode, howdahError, type ErrorCode } from "../errors.ts";
import { nonceTimestampMs, type JobId } from "../ids.ts";
import { countArrayTasks } from "../array-indexes.ts";
import { traitsOf } from "../job-kinds.ts";
import { MAX_SPEC_BYTES } from "../limits.ts";
import { assertDefined } from "../../util/assert.ts";
import { formatSize } from "../../util/units.ts";
import type {
  IndexRange,
  OutputDestination,
  JobSpec,
  OwnedOutput,
  PipelineSpec,
  PipelineStep,
  StepSpec,
} from "../spec.ts";
import {
  hasFailedDependency,
  isFinalState,
  type FailureGroup,
  type JobDetails,
  type JobState,
} from "../job-status.ts";

/**
 * Everything that is needed to run a job, or one of its tasks, again. It includes the job's environment, so only the
 * job's owner may see it.
 */
export interface RerunSpec {
  spec: JobSpec;
  /** The nonce that marks the job's files in its output. A local job that release 0.1 ran has none. */
  nonce?: string;
  /** Whether the output record names the job. Missing until the job has committed, and for a job of release 0.1. */
  isRecorded?: boolean;
  user: string;
  state: JobState;
  /** The indexes that did not succeed, for an array that has kept the results of the others. */
  unfinished: IndexRange[] | null;
  /** The work of some of the job's maps or commands, by task number. */
  works: Record<number, TaskWork>;
}

/** The failures that a task's own code or data may have caused. */
const REPLAYABLE_ERROR_CODES: ErrorCode[] = [
  "PROGRAM_FAILED",
  "FUNCTION_FAILED",
  "BAD_RECORD",
  "INPUT_UNREAD",
  "TIMED_OUT",
  "TIME_LIMIT",
  "OUT_OF_MEMORY",
  "RUNNER_DIED",
];

export const isReplayable = (
  job: Pick<JobDetails, "kind">,
  { kind, failure }: Pick<FailureGroup, "kind" | "failure">,
): boolean => traitsOf(job).supportsRerun && kind === "map" && REPLAYABLE_ERROR_CODES.includes(failure.code);

export const hasFailureCode = ({ failures }: JobDetails, code: ErrorCode): boolean =>
  failures.some(({ failure }) => failure.code === code);

/** The job before this one in its chain of reruns. A replacement counts as a rerun. */
export const predecessorJobOf = (spec: JobSpec): JobId | null => spec.rerunOf ?? spec.replaces ?? null;

export interface JobHistoryReader {
  get(job: JobId): Promise<JobDetails> | JobDetails;
  rerunSpec(job: JobId): Promise<RerunSpec>;
  outputOf(job: JobId): Promise<OwnedOutput | null> | OwnedOutput | null;
}

export interface RerunOptions {
  /** Adjusts the spec of each job that is to run. `step` is the job's name if it is a step of the pipeline. */
  revise(spec: JobSpec, step: string | null): Promise<JobSpec> | JobSpec;
  /** Replaces the jobs that the original job waited for. */
  after?: JobId[];
}

/** The job's newest rerun, or the job itself if it has none. */
export async function findLatestRerun(id: JobId, history: Pick<JobHistoryReader, "get">): Promise<JobDetails> {
  let job = await history.get(id);
  while (job.rerunAs) job = await history.get(job.rerunAs);
  return job;
}

/** The spec for the indexes or steps that neither a job nor its reruns have finished. The job must have ended. */
export async function buildRemainingSpec(
  id: JobId,
  history: JobHistoryReader,
  options: RerunOptions,
): Promise<JobSpec> {
  const job = await findLatestRerun(id, history);
  const subject = job.id === id ? id : `${id} was run again as ${job.id}, which`;
  if (job.state === "SUCCEEDED") throw nothingToRerunError(`${subject} succeeded.`);
  if (!isFinalState(job.state))
    throw howdahError("CONFLICT", `${subject} has not ended.`, "Wait for it, or kill it first.");
  return new RemainingSpecBuilder(history, options).build(job, null);
}

export const alreadyRerunError = (job: JobId, rerun: JobId) =>
  howdahError(
    "CONFLICT",
    `${job} has just been run again, as ${rerun}.`,
    `\`howdah job wait ${rerun}\` waits for it.`,
  );

const nothingToRerunError = (message: string) =>
  howdahError("CONFLICT", message, "There is nothing of it to run again.");

class RemainingSpecBuilder {
  readonly #history: JobHistoryReader;
  readonly #options: RerunOptions;
  /**
   * The newest runs of the steps that have been visited. Steps are ordered by `needs`, so none lists these in
   * `after`.
   */
  readonly #stepJobIds = new Set<JobId>();
  readonly #latestReruns = new Map<JobId, JobDetails>();
  #specBytes = 0;

  constructor(history: JobHistoryReader, options: RerunOptions) {
    this.#history = history;
    this.#options = options;
  }

  async build(job: JobDetails, step: string | null): Promise<JobSpec> {
    if (!traitsOf(job).supportsRerun)
      throw howdahError(
        "CONFLICT",
        `${job.id} cannot be run again by itself. Its driver computed its splits, and may have work to do before and after it.`,
        "Run the command that submitted it again.",
      );
    const rerunSpec = await this.#loadRerunSpec(job);
    this.#specBytes += JSON.stringify(rerunSpec.spec).length;
    if (this.#specBytes > MAX_SPEC_BYTES)
      throw howdahError(
        "SPEC_TOO_LARGE",
        `The steps that are left to run take more than the limit of ${formatSize(MAX_SPEC_BYTES)} for a submission.`,
        "Rerun some of the steps by their own ids first.",
      );
    if (step !== null && rerunSpec.spec.kind === "pipeline")
      throw howdahError(
        "CONFLICT",
        `The step ${step} is itself a pipeline.`,
        `Run \`howdah job rerun ${job.id}\` first.`,
      );
    const {
      replaces: _replaced,
      namedAfter: _named,
      partialOutputOf,
      ...earlier
    } = withFirstSubmissionTime(rerunSpec);
    const rerun = {
      ...earlier,
      rerunOf: job.id,
      partialOutputOf: rerunSpec.unfinished ? undefined : partialOutputOf,
    };
    const spec = await this.#options.revise(rerun, step);
    if (spec.kind === "pipeline") return this.#buildPipeline(spec);
    return withoutFinishedIndexes(await this.#withDependencies(job, spec), rerunSpec);
  }

  /** A replacement that was refused because of an earlier job's files has left the same work undone as that job. */
  async #loadRerunSpec(job: JobDetails): Promise<RerunSpec> {
    const rerunSpec = await this.#history.rerunSpec(job.id);
    const { partialOutputOf } = rerunSpec.spec;
    const wasRefused = hasFailureCode(job, "OUTPUT_EXISTS") || hasFailureCode(job, "OUTPUT_PROTECTED");
    if (!partialOutputOf || !wasRefused) return rerunSpec;
    try {
      return await this.#history.rerunSpec(partialOutputOf);
    } catch (error) {
      if (hasErrorCode(error, "NOT_FOUND")) return rerunSpec;
      throw error;
    }
  }

  async #buildPipeline(pipeline: PipelineSpec): Promise<PipelineSpec> {
    const steps: PipelineStep[] = [];
    const unfinishedJobs: JobId[] = [];
    for (const step of pipeline.steps) {
      const { name, needs } = step;
      const job = await this.#findLatestRerun(assertDefined(step.job, "each step of a stored pipeline has a job"));
      this.#stepJobIds.add(job.id);
      if (job.state === "FAILED" || job.state === "KILLED") {
        steps.push({ name, needs, spec: (await this.build(job, name)) as StepSpec });
        continue;
      }
      if (job.state !== "SUCCEEDED") unfinishedJobs.push(job.id);
      if (job.id === step.job) steps.push(step);
      else steps.push({ name, needs, job: job.id, output: await this.#history.outputOf(job.id) });
    }
    return { ...pipeline, steps, after: unfinishedJobs };
  }

  /** The rerun waits for the newest run of each job that the first run needed, and expects that run's output. */
  async #withDependencies(job: JobDetails, spec: StepSpec): Promise<StepSpec> {
    const after = new Set(this.#options.after);
    let { neededOutputs } = spec;
    for (const id of spec.after) {
      const dependency = await this.#findDependency(job, id);
      if (!dependency || this.#stepJobIds.has(dependency.id)) continue;
      if (dependency.id !== id && neededOutputs) {
        const output = await this.#history.outputOf(dependency.id);
        neededOutputs = neededOutputs.map((earlier) => (earlier.path === output?.path ? output : earlier));
      }
      if (dependency.state === "SUCCEEDED" || this.#options.after) continue;
      if (isFinalState(dependency.state)) throw dependencyFailedError(job.id, id, dependency);
      after.add(dependency.id);
    }
    return { ...spec, after: [...after], ...(neededOutputs && { neededOutputs }) };
  }

  /** The newest run of a needed job. Null if that job can no longer be seen and the rerun can start without it. */
  async #findDependency(job: JobDetails, id: JobId): Promise<JobDetails | null> {
    try {
      return await this.#findLatestRerun(id);
    } catch (error) {
      if (!hasErrorCode(error, "NOT_FOUND", "ACCESS_DENIED")) throw error;
      const mayHaveWaited = hasFailedDependency(job) || (job.state === "KILLED" && job.startedAt === null);
      if (!mayHaveWaited || this.#options.after) return null;
      throw howdahError(
        "CONFLICT",
        `${job.id} needs ${id}, which is not known to have succeeded. ${error.message}`,
        `Submit the job anew, or name another job to wait for: \`howdah job rerun ${job.id} --after JOB\`.`,
      );
    }
  }

  async #findLatestRerun(id: JobId): Promise<JobDetails> {
    const job = this.#latestReruns.get(id) ?? (await findLatestRerun(id, this.#history));
    this.#latestReruns.set(id, job);
    return job;
  }
}

function dependencyFailedError(job: JobId, dependency: JobId, latest: JobDetails) {
  const subject = latest.id === dependency ? "which" : `whose rerun ${latest.id}`;
  return howdahError(
    "CONFLICT",
    `${job} needs ${dependency}, ${subject} ${latest.state === "FAILED" ? "failed" : "was killed"}.`,
    `Run \`howdah job rerun ${dependency}\` first, or name another job to wait for with \`howdah job rerun --after\`.`,
  );
}

function withFirstSubmissionTime({ spec, nonce }: RerunSpec): JobSpec {
  if (spec.kind === "pipeline" || !spec.output?.overwrite) return spec;
  const firstSubmittedMs = spec.output.firstSubmittedMs ?? nonceTimestampMs(nonce);
  return { ...spec, output: { ...spec.output, firstSubmittedMs } } as StepSpec;
}

function withoutFinishedIndexes(spec: StepSpec, rerunSpec: RerunSpec): StepSpec {
  const { unfinished } = rerunSpec;
  if (spec.kind !== "command" || !unfinished) return spec;
  if (unfinished.length === 0) throw nothingToRerunError(`Every index of ${spec.rerunOf} had succeeded.`);
  const noneSucceeded = countArrayTasks(unfinished) === countArrayTasks(spec.indexes);
  return {
    ...spec,
    indexes: unfinished,
    output: spec.output && outputToComplete(spec.output, rerunSpec, noneSucceeded),
  };
}

function outputToComplete(
  output: OutputDestination,
  { nonce, isRecorded }: RerunSpec,
  noneSucceeded: boolean,
): OutputDestination {
  if (isRecorded === false) return output;
  const completing = { ...output, overwrite: false, completes: true };
  if (isRecorded && nonce) return { ...completing, earlierJobs: [...(output.earlierJobs ?? []), nonce] };
  // Release 0.1 ran the job, and kept no record of its files.
  return noneSucceeded && !output.completes ? completing : { ...completing, earlierJobs: [] };
}
