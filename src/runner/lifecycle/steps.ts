// The job's own steps: plan before its tasks, and commit or abort after them.

import { resolve } from "node:path";
import { hasCode, HowdahError, toFailure } from "../../model/errors.ts";
import { isRemote } from "../../model/locations.ts";
import { locationOfSource } from "../../model/sources.ts";
import type { MapReduceSpec } from "../../model/spec.ts";
import { formatCount } from "../../util/text.ts";
import type { Winner, Work, WorkResult } from "../../model/work.ts";
import { currentBoot } from "../../storage/boot.ts";
import { partialOutputExists } from "../../storage/claim-errors.ts";
import { listInput } from "../../storage/list-input.ts";
import { splitWarnings } from "../../formats/input/split-warnings.ts";
import { planSplits } from "../../formats/input/splits.ts";
import { jobStores } from "../job-stores.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { AttemptContext } from "../context.ts";
import { claimOf } from "../data-task.ts";
import { locateSplits } from "./locality.ts";
import { checkNeededOutputs, pipelineInputPaths, removeIntermediate } from "../executors/pipeline/pipeline.ts";
import { checkClaimInSight, checkLandmarks } from "./shared-paths.ts";

export interface Planned {
  result: WorkResult;
  /** What the job reads, which its output may not replace. */
  paths: string[];
}

/** The claim comes last, so that a job which cannot start leaves nothing. */
export async function runPlan(context: AttemptContext, planInput?: () => Promise<Planned>): Promise<WorkResult> {
  const { spec } = context;
  checkLandmarks(context);
  await checkNeededOutputs(context);
  const items =
    spec.kind === "command"
      ? (spec.items ?? []).map((item) => (isRemote(item) ? item : resolve(spec.submitDirectory, item)))
      : [];
  const { result, paths } = (await planInput?.()) ?? { result: {}, paths: items };
  const reduces = result.layout?.reduces ?? (spec.kind === "mapreduce" ? spec.reduces : 0);
  checkTaskCount((result.plan?.length ?? 0) + reduces, context.cluster?.grant.maxTasks ?? Infinity);
  if (context.cluster && spec.stores) await locateSplits(result.plan?.flat() ?? [], () => context.reporter.touch());
  const shipped = spec.files.flatMap(({ source }) => locationOfSource(source) ?? []);
  const keep = [...paths, ...shipped, ...(await pipelineInputPaths(context))];
  // A cluster's job outlives a restart of the machine that planned it.
  const boot = context.cluster ? undefined : currentBoot();
  if (spec.kind === "pipeline" || !spec.output) return result;
  try {
    await claimOf(context)?.acquire({ ...spec.output, keep, boot });
  } catch (error) {
    if (!spec.partialOutputOf || !hasCode(error, "OUTPUT_EXISTS")) throw error;
    throw partialOutputExists(spec.output.path, spec.partialOutputOf);
  }
  return result;
}

export async function planStreaming(
  { spec, reporter }: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
): Promise<Planned> {
  const touch = () => reporter.touch();
  const onWarning = (text: string) => reporter.warn(text);
  const { patterns, recursive, listingRules: rules = "hadoop" } = spec.input;
  const { files, roots } = await listInput(
    patterns,
    { rules, recursive, output: spec.output?.path, onWarning },
    touch,
    jobStores,
  );
  const plan = await planSplits(files, spec.input, wasm, touch);
  for (const warning of splitWarnings(files, spec.input, plan.length)) reporter.warn(warning);
  return {
    result: { plan },
    paths: [...roots, ...files.map(({ path }) => path)],
  };
}

export async function runCommit(
  context: AttemptContext,
  { winners, isWhole }: Work & { kind: "commit" },
): Promise<WorkResult> {
  const { spec, reporter } = context;
  try {
    if (spec.kind === "pipeline") {
      for (const warning of await removeIntermediate(spec)) reporter.warn(warning);
      return {};
    }
    if (leavesNothing(winners, isWhole)) {
      await claimOf(context)?.discard();
      return { isRecorded: false };
    }
    await claimOf(context)?.publish(winners, { isWhole, successMarker: isWhole && spec.output!.successMarker });
    return { isRecorded: true };
  } catch (error) {
    // Not looked at first, because a commit that is run again may rightly find the claim gone.
    if (hasCode(error, "OUTPUT_DAMAGED")) checkClaimInSight(context);
    throw error;
  }
}

export async function runAbort(
  context: AttemptContext,
  { winners, isWhole }: Work & { kind: "abort" },
): Promise<WorkResult> {
  const { spec } = context;
  if (spec.kind === "pipeline" || !spec.output) return {};
  try {
    const successMarker = isWhole && spec.output.successMarker;
    const commit = winners && !leavesNothing(winners, isWhole) ? { winners, isWhole, successMarker } : null;
    return { wasPublished: await claimOf(context)!.discard(commit), isRecorded: true };
  } catch (error) {
    const { code, message } = toFailure(error);
    throw new HowdahError(code, `The job's unfinished files are still in ${spec.output.path}. ${message}`, {
      remedy: "Remove them yourself before you run the job again.",
    });
  }
}

/** A failed array that wrote no file has nothing for a rerun to complete, so it leaves the output as it found it. */
function leavesNothing(winners: Winner[], isWhole: boolean): boolean {
  return !isWhole && winners.every(({ files }) => files.length === 0);
}

function checkTaskCount(tasks: number, limit: number): void {
  if (tasks <= limit) return;
  const message = `The job's input makes ${formatCount(tasks)} tasks, and the cluster's limit is ${formatCount(limit)}.`;
  throw new HowdahError("TOO_MANY_TASKS", message, {
    remedy: "Use larger splits or fewer files, or ask an administrator to raise limits.tasksPerJob.",
  });
}
