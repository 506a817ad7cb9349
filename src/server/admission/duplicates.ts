import { setImmediate as nextTurn } from "node:timers/promises";
import { hasErrorCode, howdahError } from "../../model/errors.ts";
import { jobSerialOf } from "../../model/ids.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { MAX_SPEC_BYTES } from "../../model/limits.ts";
import { mapJobAndSteps, ownedOutputOf, listRunnableSpecs } from "../../model/pipeline-steps.ts";
import {
  diffEnvironments,
  checkFingerprintsMatch,
  diffFingerprints,
  fingerprintJob,
  collectInheritedEnvironment,
} from "../../model/resubmission/fingerprint.ts";
import type { JobHistoryReader } from "../../model/resubmission/rerun.ts";
import { toReplacementSpec } from "../../model/resubmission/retry-failed.ts";
import type { JobSpec, PipelineSpec, PipelineStep, StepSpec } from "../../model/spec.ts";
import type { DuplicateReply, SubmitRequest } from "../../protocol/schemas/api.ts";
import { assertDefined } from "../../util/assert.ts";
import type { Caller } from "../auth/audit.ts";
import { findJob } from "../db/job-queries.ts";
import type { JobRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { JobHistory } from "../jobs/history.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { JobQueryService } from "../jobs/query-service.ts";
import { resolveDependenciesToLatestReruns } from "./dependencies.ts";
import { buildResumedPipeline, withAllResultIndexes } from "./resume-pipeline.ts";

interface DuplicateResolverDependencies {
  database: TrackerDatabase;
  jobQueries: JobQueryService;
  jobHistory: JobHistory;
  liveJobs: LiveJobRegistry;
}

/** Bounds the step specs that are loaded for one pipeline, which may name earlier jobs of any size as its steps. */
const MAX_LOADED_SPEC_BYTES = 2 * MAX_SPEC_BYTES;

/** Handles a submission whose idempotency key or request id belongs to an earlier job. */
export class DuplicateResolver {
  readonly #deps: DuplicateResolverDependencies;

  constructor(deps: DuplicateResolverDependencies) {
    this.#deps = deps;
  }

  /**
   * Builds a reply with `latest`, the newest run of the earlier job. Throws if the request describes a different job.
   * `request` is null if it is known to repeat the earlier one.
   */
  async buildReply(
    caller: Caller,
    earlier: JobRow,
    latest: JobRow,
    request: SubmitRequest | null,
  ): Promise<DuplicateReply> {
    const { jobQueries, jobHistory } = this.#deps;
    const job = jobQueries.summaryOf(latest);
    const submitted = await this.#loadSpecWithSteps(earlier);
    if (request && !(await isSameJob(submitted, request.spec, jobHistory.readerFor(caller)))) {
      if (request.reservation)
        throw howdahError(
          "CONFLICT",
          `The id ${job.id} has been used for another job.`,
          "Reserve an id for each job.",
        );
      const key = assertDefined(request.key ?? request.requestId, "a duplicate has a key or a request id");
      checkFingerprintsMatch(
        key,
        jobQueries.idOf(earlier),
        fingerprintJob(submitted),
        fingerprintJob(request.spec),
      );
    }
    const spec = latest.serial === earlier.serial ? submitted : await this.#loadSpecWithSteps(latest);
    if (latest.finished_at === null) await this.#recoverIfNotLive(latest, spec);
    const output = ownedOutputOf({ spec, nonce: latest.nonce });
    return {
      outcome: "duplicate",
      job,
      isResent: !request || earlier.request_id === request.requestId,
      changedVariables: request ? findChangedVariables(request.spec, spec) : [],
      output: output && { ...output, landmarks: listRunnableSpecs(spec)[0]?.spec.landmarks ?? [] },
    };
  }

  /**
   * Builds the job that `--retry-failed` submits. `latest` is the newest run of `keyOwner`, the job that has the
   * key.
   */
  async buildRetrySpec(
    caller: Caller,
    keyOwner: JobRow,
    latest: JobDetails,
    { spec, isOutputMissing }: SubmitRequest,
  ): Promise<JobSpec> {
    const history = this.#deps.jobHistory.readerFor(caller);
    const isUnchanged = await isSameJob(await this.#loadSpecWithSteps(keyOwner), spec, history);
    const resumed = isUnchanged
      ? await buildResumedPipeline(latest, await resolveDependenciesToLatestReruns(spec, history), history)
      : null;
    if (!resumed) return toReplacementSpec(latest, spec, history, { isUnchanged });
    return isOutputMissing ? withAllResultIndexes(resumed, spec) : resumed;
  }

  /** Each step of a pipeline gets its spec, if its job is still in history and has the pipeline's owner. */
  async #loadSpecWithSteps(row: JobRow): Promise<JobSpec> {
    const { database, jobQueries } = this.#deps;
    const spec = await jobQueries.readSpec(row);
    if (spec.kind !== "pipeline") return spec;
    const steps: PipelineStep[] = [];
    let loadedBytes = 0;
    for (const step of spec.steps) {
      const stepRow = await findJob(database.db, jobSerialOf(jobIdOfStep(step)));
      const shouldLoad =
        stepRow?.user_name === row.user_name && stepRow.kind !== "pipeline" && loadedBytes < MAX_LOADED_SPEC_BYTES;
      const stepSpec = shouldLoad ? ((await jobQueries.readSpec(stepRow)) as StepSpec) : undefined;
      steps.push({ ...step, spec: stepSpec });
      loadedBytes += JSON.stringify(stepSpec ?? null).length;
      await nextTurn();
    }
    return { ...spec, steps } satisfies PipelineSpec;
  }

  /**
   * A commit that reported an error may have happened all the same, and left a job and its steps stored but not
   * live.
   */
  async #recoverIfNotLive(row: JobRow, spec: JobSpec): Promise<void> {
    const { liveJobs, jobQueries } = this.#deps;
    const id = jobQueries.idOf(row);
    if (liveJobs.get(id)) return;
    const steps = spec.kind === "pipeline" ? spec.steps.map(jobIdOfStep) : [];
    for (const job of [...steps, id]) if (!liveJobs.get(job)) await liveJobs.recover(jobSerialOf(job));
  }
}

const jobIdOfStep = ({ job }: PipelineStep) => assertDefined(job, "each step of a stored pipeline has a job");

/** Two runs of one job count as the same dependency, because a script that repeats a job's key is given its rerun. */
async function isSameJob(earlier: JobSpec, later: JobSpec, history: JobHistoryReader): Promise<boolean> {
  const areEqual = (a: JobSpec, b: JobSpec) => diffFingerprints(fingerprintJob(a), fingerprintJob(b)).length === 0;
  const withoutNames = async (spec: JobSpec) =>
    mapJobAndSteps(await resolveDependenciesToLatestReruns(spec, history), (part) => ({
      ...part,
      namedAfter: undefined,
    }));
  if (areEqual(earlier, later)) return true;
  try {
    return areEqual(await withoutNames(earlier), await withoutNames(later));
  } catch (error) {
    if (hasErrorCode(error, "NOT_FOUND", "ACCESS_DENIED")) return false;
    throw error;
  }
}

/** A step whose job has left history has no spec, and its environment is then not known. */
function findChangedVariables(later: JobSpec, earlier: JobSpec): string[] {
  const inheritsEnvironment = (spec: JobSpec) =>
    listRunnableSpecs(spec).some((part) => traitsOf(part.spec).inheritsEnvironment);
  if (!inheritsEnvironment(earlier) || !inheritsEnvironment(later)) return [];
  return diffEnvironments(collectInheritedEnvironment(earlier), collectInheritedEnvironment(later));
}
