// The job's own steps: plan before its tasks, and commit or abort after them.

import { resolve } from "node:path";
import { hasErrorCode, HowdahError, toFailure } from "../../model/errors.ts";
import { isRemoteLocation } from "../../model/files/locations.ts";
import { locationOfSource } from "../../model/files/shipped-files.ts";
import type { MapReduceSpec } from "../../model/spec.ts";
import { formatCount } from "../../util/text.ts";
import type { WinningAttempt, TaskWork, TaskResult } from "../../model/attempts/task-work.ts";
import { readBootIdentity } from "../../storage/commit/boot-identity.ts";
import { partialOutputExistsError } from "../../storage/commit/claim-errors.ts";
import { listInput } from "../../storage/listing/list-input.ts";
import { findSplitWarnings } from "../../formats/input/split-warnings.ts";
import { planSplits } from "../../formats/input/splits.ts";
import { jobStores } from "../job-stores.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { AttemptContext } from "../context.ts";
import { outputClaimOf } from "../map-reduce-task.ts";
import { locateSplits } from "./split-locality.ts";
import {
  checkNeededOutputs,
  listPipelineInputPaths,
  removeIntermediateData,
} from "../executors/pipeline/pipeline.ts";
import { checkClaimVisible, checkSharedPaths } from "./shared-paths.ts";

export interface PlannedInput {
  result: TaskResult;
  /** What the job reads, which its output may not replace. */
  paths: string[];
}

/** The claim comes last, so that a job which cannot start leaves nothing. */
export async function runPlanTask(
  context: AttemptContext,
  planInput?: () => Promise<PlannedInput>,
): Promise<TaskResult> {
  const { spec } = context;
  checkSharedPaths(context);
  await checkNeededOutputs(context);
  const items =
    spec.kind === "command"
      ? (spec.items ?? []).map((item) => (isRemoteLocation(item) ? item : resolve(spec.submitDirectory, item)))
      : [];
  const { result, paths } = (await planInput?.()) ?? { result: {}, paths: items };
  const reduces = result.layout?.reduces ?? (spec.kind === "mapreduce" ? spec.reduces : 0);
  checkTaskCount((result.plan?.length ?? 0) + reduces, context.cluster?.grant.maxTasks ?? Infinity);
  if (context.cluster && spec.stores)
    await locateSplits(result.plan?.flat() ?? [], () => context.reporter.reportProgress());
  const shipped = spec.files.flatMap(({ source }) => locationOfSource(source) ?? []);
  const protectedPaths = [...paths, ...shipped, ...(await listPipelineInputPaths(context))];
  // A cluster's job outlives a restart of the machine that planned it.
  const boot = context.cluster ? undefined : readBootIdentity();
  if (spec.kind === "pipeline" || !spec.output) return result;
  try {
    await outputClaimOf(context)?.acquire({ ...spec.output, protectedPaths, boot });
  } catch (error) {
    if (!spec.partialOutputOf || !hasErrorCode(error, "OUTPUT_EXISTS")) throw error;
    throw partialOutputExistsError(spec.output.path, spec.partialOutputOf);
  }
  return result;
}

export async function planStreamingJob(
  { spec, reporter }: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
): Promise<PlannedInput> {
  const onProgress = () => reporter.reportProgress();
  const onWarning = (text: string) => reporter.warn(text);
  const { patterns, recursive, listingRules: rules = "hadoop" } = spec.input;
  const { files, roots } = await listInput(
    patterns,
    { rules, recursive, output: spec.output?.path, onWarning },
    onProgress,
    jobStores,
  );
  const plan = await planSplits(files, spec.input, { wasm, stores: jobStores, onRead: onProgress });
  for (const warning of findSplitWarnings(files, spec.input, plan.length)) reporter.warn(warning);
  return {
    result: { plan },
    paths: [...roots, ...files.map(({ path }) => path)],
  };
}

export async function runCommitTask(
  context: AttemptContext,
  { winners, isWhole }: TaskWork & { kind: "commit" },
): Promise<TaskResult> {
  const { spec, reporter } = context;
  try {
    if (spec.kind === "pipeline") {
      for (const warning of await removeIntermediateData(spec)) reporter.warn(warning);
      return {};
    }
    if (hasNothingToCommit(winners, isWhole)) {
      await outputClaimOf(context)?.discard();
      return { isRecorded: false };
    }
    await outputClaimOf(context)?.publish(winners, {
      isWhole,
      successMarker: isWhole && spec.output!.successMarker,
    });
    return { isRecorded: true };
  } catch (error) {
    // Not looked at first, because a commit that is run again may rightly find the claim gone.
    if (hasErrorCode(error, "OUTPUT_DAMAGED")) checkClaimVisible(context);
    throw error;
  }
}

export async function runAbortTask(
  context: AttemptContext,
  { winners, isWhole }: TaskWork & { kind: "abort" },
): Promise<TaskResult> {
  const { spec } = context;
  if (spec.kind === "pipeline" || !spec.output) return {};
  try {
    const successMarker = isWhole && spec.output.successMarker;
    const commit = winners && !hasNothingToCommit(winners, isWhole) ? { winners, isWhole, successMarker } : null;
    return { wasPublished: await outputClaimOf(context)!.discard(commit), isRecorded: true };
  } catch (error) {
    const { code, message } = toFailure(error);
    throw new HowdahError(code, `The job's unfinished files are still in ${spec.output.path}. ${message}`, {
      remedy: "Remove them yourself before you run the job again.",
    });
  }
}

/** A failed array that wrote no file has nothing for a rerun to complete, so it leaves the output as it found it. */
function hasNothingToCommit(winners: WinningAttempt[], isWhole: boolean): boolean {
  return !isWhole && winners.every(({ files }) => files.length === 0);
}

function checkTaskCount(tasks: number, limit: number): void {
  if (tasks <= limit) return;
  const message = `The job's input makes ${formatCount(tasks)} tasks, and the cluster's limit is ${formatCount(limit)}.`;
  throw new HowdahError("TOO_MANY_TASKS", message, {
    remedy: "Use larger splits or fewer files, or ask an administrator to raise limits.tasksPerJob.",
  });
}
