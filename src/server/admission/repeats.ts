// A submission whose key or request id belongs to an earlier job.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { DuplicateReply, JobDetails, SubmitRequest } from "../../protocol/api.ts";
import { hasCode } from "../../model/errors.ts";
import {
  changedVariables,
  checkSameJob,
  differingParts,
  essenceOf,
  inheritedVariablesOf,
} from "../../model/fingerprint.ts";
import { serialOf } from "../../model/ids.ts";
import { MAX_SPEC_BYTES } from "../../model/limits.ts";
import { hasFailure, remainderOf, type History } from "../../model/rerun.ts";
import { asReplacementOf } from "../../model/retry.ts";
import type { JobSpec, PipelineSpec, PipelineStep, StepSpec } from "../../model/spec.ts";
import { mapParts, ownedOutputOf, partsOf } from "../../model/steps.ts";
import type { Caller } from "../auth/audit.ts";
import { historyFor } from "../jobs/history.ts";
import type { Parts } from "../parts.ts";
import { findJob } from "../db/queries.ts";
import type { JobRow } from "../db/tables.ts";
import { withLatestNeeds } from "./needed-jobs.ts";

type Needs = Pick<Parts, "store" | "views" | "staging" | "board">;

/** Stored steps are larger than the request that made them. A pipeline that names earlier jobs may have any size. */
const MAX_READ_BYTES = 2 * MAX_SPEC_BYTES;

/**
 * Answers with `latest`, the newest run of the earlier job. Throws if the request is for another job than the earlier
 * one. `request` is null if it is known to be a copy.
 */
export async function duplicateOf(
  parts: Needs,
  caller: Caller,
  earlier: JobRow,
  latest: JobRow,
  request: SubmitRequest | null,
): Promise<DuplicateReply> {
  const job = parts.views.summaryOf(latest);
  const submitted = await specWithSteps(parts, earlier);
  if (request) {
    const key = request.key ?? request.requestId!;
    const history = historyFor(parts, caller);
    if (!(await isSameJob(submitted, request.spec, history)))
      checkSameJob(key, parts.views.idOf(earlier), essenceOf(submitted), essenceOf(request.spec));
  }
  const spec = latest.serial === earlier.serial ? submitted : await specWithSteps(parts, latest);
  if (latest.finished_at === null) await recoverIfUnknown(parts, latest, spec);
  const output = ownedOutputOf({ spec, nonce: latest.nonce });
  return {
    outcome: "duplicate",
    job,
    isResent: !request || earlier.request_id === request.requestId,
    changedVariables: request ? variablesChangedBy(request.spec, spec) : [],
    output: output && { ...output, landmarks: partsOf(spec)[0]?.spec.landmarks ?? [] },
  };
}

/** A script that repeats a needed job's key is given that job's rerun, so any two runs of one job are the same need. */
async function isSameJob(earlier: JobSpec, later: JobSpec, history: History): Promise<boolean> {
  const areEqual = (a: JobSpec, b: JobSpec) => differingParts(essenceOf(a), essenceOf(b)).length === 0;
  const withoutNames = async (spec: JobSpec) =>
    mapParts(await withLatestNeeds(spec, history), (part) => ({ ...part, namedAfter: undefined }));
  if (areEqual(earlier, later)) return true;
  try {
    return areEqual(await withoutNames(earlier), await withoutNames(later));
  } catch (error) {
    if (hasCode(error, "NOT_FOUND", "ACCESS_DENIED")) return false;
    throw error;
  }
}

/** The job that `--retry-failed` submits. `latest` is the newest run of `holder`, which has the key. */
export async function retryOf(
  parts: Needs,
  caller: Caller,
  holder: JobRow,
  latest: JobDetails,
  { spec, isOutputMissing }: SubmitRequest,
): Promise<JobSpec> {
  const history = historyFor(parts, caller);
  const isUnchanged = await isSameJob(await specWithSteps(parts, holder), spec, history);
  const resumed = isUnchanged ? await resumedFrom(latest, await withLatestNeeds(spec, history), history) : null;
  if (!resumed) return asReplacementOf(latest, spec, history, { isUnchanged });
  return isOutputMissing ? withWholeResult(resumed, spec) : resumed;
}

/** The step that would complete the pipeline's output gets all of its indexes back, as `given` has them. */
function withWholeResult(resumed: JobSpec, given: JobSpec): JobSpec {
  if (resumed.kind !== "pipeline") return resumed;
  const steps = resumed.steps.map((step) => {
    const { spec } = step;
    if (spec?.kind !== "command" || spec.output?.path !== resumed.result || !spec.output.completes) return step;
    const whole = partsOf(given).find(({ name }) => name === step.name)?.spec;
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
async function resumedFrom(failed: JobDetails, spec: JobSpec, history: History): Promise<JobSpec | null> {
  if (spec.kind !== "pipeline" || failed.kind !== "pipeline" || spec.rerunOf) return null;
  const given = new Map(partsOf(spec).map((part) => [part.name, part.spec]));
  if (given.size < spec.steps.length) return null;

  const revise = (part: JobSpec, step: string | null): JobSpec => {
    const { stores, environment, landmarks, files } = given.get(step) ?? spec;
    // Other kinds of job have the same environment as before, but for the name of the intermediate folder.
    const revised = { ...part, stores, landmarks, files, ...(part.kind === "command" && { environment }) };
    if (revised.kind === "pipeline" || !revised.output) return revised;
    // The user has given the whole command again, so it may replace what other jobs have written since.
    return { ...revised, output: { ...revised.output, firstSubmittedMs: undefined } } as StepSpec;
  };
  try {
    if (await hasLostOutput(failed, history)) return null;
    const after = [...new Set([...given.values()].flatMap((step) => step.after))];
    return await remainderOf(failed.id, history, { revise, after });
  } catch (error) {
    if (hasCode(error, "CONFLICT", "NOT_FOUND", "ACCESS_DENIED")) return null;
    throw error;
  }
}

/** Going on from such a run would fail in the same way every time. */
async function hasLostOutput(pipeline: JobDetails, history: History): Promise<boolean> {
  for (const id of [pipeline.id, ...pipeline.steps.map(({ job }) => job)])
    if (hasFailure(await history.get(id), "OUTPUT_DAMAGED")) return true;
  return false;
}

/** A step whose job has left history has no spec, and its environment is then not known. */
function variablesChangedBy(later: JobSpec, earlier: JobSpec): string[] {
  const [before, now] = [earlier, later].map((spec) => partsOf(spec).some((part) => part.spec.kind === "command"));
  return before && now ? changedVariables(inheritedVariablesOf(earlier), inheritedVariablesOf(later)) : [];
}

/** Each step of a pipeline gets its spec, if its job is still in history and has the pipeline's owner. */
async function specWithSteps({ store, views }: Needs, row: JobRow): Promise<JobSpec> {
  const spec = await views.specOf(row);
  if (spec.kind !== "pipeline") return spec;
  const steps: PipelineStep[] = [];
  let bytes = 0;
  for (const step of spec.steps) {
    const stepRow = await findJob(store.db, serialOf(step.job!));
    const isRead = stepRow?.user_name === row.user_name && stepRow.kind !== "pipeline" && bytes < MAX_READ_BYTES;
    const own = isRead ? ((await views.specOf(stepRow)) as StepSpec) : undefined;
    steps.push({ ...step, spec: own });
    bytes += JSON.stringify(own ?? null).length;
    await nextTurn();
  }
  return { ...spec, steps } satisfies PipelineSpec;
}

/** A commit that reported an error may have happened all the same. A pipeline's steps were then stored with it. */
async function recoverIfUnknown({ board, views }: Needs, row: JobRow, spec: JobSpec): Promise<void> {
  const id = views.idOf(row);
  if (board.get(id)) return;
  const steps = spec.kind === "pipeline" ? spec.steps.map(({ job }) => job!) : [];
  for (const job of [...steps, id]) if (!board.get(job)) await board.recover(serialOf(job));
}
