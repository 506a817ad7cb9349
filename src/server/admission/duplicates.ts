// A submission whose key or request id belongs to an earlier job.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { DuplicateReply, SubmitRequest } from "../../protocol/schemas/api.ts";
import type { JobDetails } from "../../model/job-status.ts";
import { hasErrorCode } from "../../model/errors.ts";
import {
  diffEnvironments,
  checkFingerprintsMatch,
  diffFingerprints,
  fingerprintJob,
  collectInheritedEnvironment,
} from "../../model/resubmission/fingerprint.ts";
import { jobSerialOf } from "../../model/ids.ts";
import { MAX_SPEC_BYTES } from "../../model/limits.ts";
import { hasFailureCode, buildRemainingSpec, type JobHistoryReader } from "../../model/resubmission/rerun.ts";
import { toReplacementSpec } from "../../model/resubmission/retry-failed.ts";
import type { JobSpec, PipelineSpec, PipelineStep, StepSpec } from "../../model/spec.ts";
import { mapJobAndSteps, ownedOutputOf, listRunnableSpecs } from "../../model/pipeline-steps.ts";
import { traitsOf } from "../../model/job-kinds.ts";
import type { Caller } from "../auth/audit.ts";
import { jobHistoryFor } from "../jobs/history.ts";
import type { Parts } from "../parts.ts";
import { findJob } from "../db/job-queries.ts";
import type { JobRow } from "../db/tables.ts";
import { resolveDependenciesToLatestReruns } from "./dependencies.ts";

type Needs = Pick<Parts, "store" | "views" | "staging" | "board">;

/** Stored steps are larger than the request that made them. A pipeline that names earlier jobs may have any size. */
const MAX_LOADED_SPEC_BYTES = 2 * MAX_SPEC_BYTES;

/**
 * Answers with `latest`, the newest run of the earlier job. Throws if the request is for another job than the earlier
 * one. `request` is null if it is known to be a copy.
 */
export async function buildDuplicateReply(
  parts: Needs,
  caller: Caller,
  earlier: JobRow,
  latest: JobRow,
  request: SubmitRequest | null,
): Promise<DuplicateReply> {
  const job = parts.views.summaryOf(latest);
  const submitted = await loadSpecWithSteps(parts, earlier);
  if (request) {
    const key = request.key ?? request.requestId!;
    const history = jobHistoryFor(parts, caller);
    if (!(await isSameJob(submitted, request.spec, history)))
      checkFingerprintsMatch(
        key,
        parts.views.idOf(earlier),
        fingerprintJob(submitted),
        fingerprintJob(request.spec),
      );
  }
  const spec = latest.serial === earlier.serial ? submitted : await loadSpecWithSteps(parts, latest);
  if (latest.finished_at === null) await recoverJobIfNotLoaded(parts, latest, spec);
  const output = ownedOutputOf({ spec, nonce: latest.nonce });
  return {
    outcome: "duplicate",
    job,
    isResent: !request || earlier.request_id === request.requestId,
    changedVariables: request ? findChangedVariables(request.spec, spec) : [],
    output: output && { ...output, landmarks: listRunnableSpecs(spec)[0]?.spec.landmarks ?? [] },
  };
}

/** A script that repeats a needed job's key is given that job's rerun, so any two runs of one job are the same need. */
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

/** The job that `--retry-failed` submits. `latest` is the newest run of `holder`, which has the key. */
export async function buildRetrySpec(
  parts: Needs,
  caller: Caller,
  keyOwner: JobRow,
  latest: JobDetails,
  { spec, isOutputMissing }: SubmitRequest,
): Promise<JobSpec> {
  const history = jobHistoryFor(parts, caller);
  const isUnchanged = await isSameJob(await loadSpecWithSteps(parts, keyOwner), spec, history);
  const resumed = isUnchanged
    ? await buildResumedPipeline(latest, await resolveDependenciesToLatestReruns(spec, history), history)
    : null;
  if (!resumed) return toReplacementSpec(latest, spec, history, { isUnchanged });
  return isOutputMissing ? withAllResultIndexes(resumed, spec) : resumed;
}

/** The step that would complete the pipeline's output gets all of its indexes back, as `given` has them. */
function withAllResultIndexes(resumed: JobSpec, given: JobSpec): JobSpec {
  if (resumed.kind !== "pipeline") return resumed;
  const steps = resumed.steps.map((step) => {
    const { spec } = step;
    if (spec?.kind !== "command" || spec.output?.path !== resumed.result || !spec.output.completes) return step;
    const whole = listRunnableSpecs(given).find(({ name }) => name === step.name)?.spec;
    if (whole?.kind !== "command") return step;
    // The workers may see an output that the client cannot, and the error must then name the rerun.
    return {
      ...step,
      spec: { ...spec, indexes: whole.indexes, output: whole.output, partialOutputOf: spec.rerunOf },
    };
  });
  return { ...resumed, steps };
}

/** An unchanged pipeline goes on from the steps that succeeded, as a rerun does. Null if it must start anew. */
async function buildResumedPipeline(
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
    // The user has given the whole command again, so it may replace what other jobs have written since.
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

/** Going on from such a run would fail in the same way every time. */
async function hasLostOutput(pipeline: JobDetails, history: JobHistoryReader): Promise<boolean> {
  for (const id of [pipeline.id, ...pipeline.steps.map(({ job }) => job)])
    if (hasFailureCode(await history.get(id), "OUTPUT_DAMAGED")) return true;
  return false;
}

/** A step whose job has left history has no spec, and its environment is then not known. */
function findChangedVariables(later: JobSpec, earlier: JobSpec): string[] {
  const [before, now] = [earlier, later].map((spec) =>
    listRunnableSpecs(spec).some((part) => traitsOf(part.spec).inheritsEnvironment),
  );
  return before && now
    ? diffEnvironments(collectInheritedEnvironment(earlier), collectInheritedEnvironment(later))
    : [];
}

/** Each step of a pipeline gets its spec, if its job is still in history and has the pipeline's owner. */
async function loadSpecWithSteps({ store, views }: Needs, row: JobRow): Promise<JobSpec> {
  const spec = await views.readSpec(row);
  if (spec.kind !== "pipeline") return spec;
  const steps: PipelineStep[] = [];
  let bytes = 0;
  for (const step of spec.steps) {
    const stepRow = await findJob(store.db, jobSerialOf(step.job!));
    const isRead =
      stepRow?.user_name === row.user_name && stepRow.kind !== "pipeline" && bytes < MAX_LOADED_SPEC_BYTES;
    const own = isRead ? ((await views.readSpec(stepRow)) as StepSpec) : undefined;
    steps.push({ ...step, spec: own });
    bytes += JSON.stringify(own ?? null).length;
    await nextTurn();
  }
  return { ...spec, steps } satisfies PipelineSpec;
}

/** A commit that reported an error may have happened all the same. A pipeline's steps were then stored with it. */
async function recoverJobIfNotLoaded({ board, views }: Needs, row: JobRow, spec: JobSpec): Promise<void> {
  const id = views.idOf(row);
  if (board.get(id)) return;
  const steps = spec.kind === "pipeline" ? spec.steps.map(({ job }) => job!) : [];
  for (const job of [...steps, id]) if (!board.get(job)) await board.recover(jobSerialOf(job));
}
