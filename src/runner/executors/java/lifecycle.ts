// The plan, commit and abort of a Java job, which call the job's own OutputCommitter.

import type { BridgeCalls } from "../../../jvm/bridge.ts";
import type { InputSplit, TaskResult, WinningAttempt } from "../../../model/attempts/task-work.ts";
import { howdahError, type HowdahError } from "../../../model/errors.ts";

import type { JavaSpec } from "../../../model/spec.ts";
import { claimRemovedError, fileDamagedError } from "../../../storage/commit/claim-errors.ts";
import type { AttemptContext, WorkOf } from "../../attempt/context.ts";
import { checkSharedPaths } from "../../attempt/shared-paths.ts";
import { checkTaskCount, claimOutput } from "../../lifecycle/plan.ts";
import { ClaimedOutputFolder, dropReplacedFiles } from "./output-folder.ts";
import { publishObjects } from "./publish-objects.ts";
import { runInJvm, type JavaTask } from "./run-in-jvm.ts";
import type { JvmTaskResult } from "./task-jvm.ts";

type Context = AttemptContext<JavaSpec>;

export async function planJavaJob(context: Context): Promise<TaskResult> {
  const { spec, cluster } = context;
  checkSharedPaths(context);
  const beforeSetUp = async (maps: number, hasFileCommitter: boolean) => {
    checkTaskCount(maps + spec.reduces, cluster?.grant.maxTasks ?? Infinity);
    if (ClaimedOutputFolder.of(context, hasFileCommitter)) await claimOutput(context, []);
  };
  const { splits = [] } = await runLifecycleTask(context, { kind: "plan" }, { beforeSetUp });
  // A split is opaque to Howdah. `start` locates it in job.split, and `length` is the size of its input.
  const plan = splits.map(({ offset, bytes, hosts }): InputSplit[] => [
    {
      file: { path: "job.split", size: 0, version: "" },
      start: offset,
      length: Math.max(bytes, 0),
      aligned: true,
      hosts,
    },
  ]);
  return { plan };
}

export async function commitJavaJob(context: Context, work: WorkOf<"commit">): Promise<TaskResult> {
  checkSharedPaths(context);
  await runCommit(context, work, work.isRepeated ?? false);
  return { isRecorded: false };
}

async function runCommit(
  context: Context,
  work: Pick<WorkOf<"commit">, "winners" | "staleCommits">,
  isRepeated: boolean,
): Promise<void> {
  const winners = dropReplacedFiles(work.winners, (name) =>
    context.reporter.warn(`Several tasks wrote a file named ${name}. As in Hadoop, only one of them is kept.`),
  );
  // The adapter does nothing if this resolves to null.
  const beforeCommit = async (isUnsafeRepeat: boolean, hasFileCommitter: boolean) => {
    if (isUnsafeRepeat) throw unrepeatableCommitError();
    const folder = ClaimedOutputFolder.of(context, hasFileCommitter);
    // Hadoop's committer removes the claim with the rest of _temporary, just before it writes the marker.
    if (folder && isRepeated && !(await folder.claim.isHeld())) {
      if (await isPublished(folder, winners)) return null;
      if (!(await folder.hasAllFiles(winners))) throw claimRemovedError(folder.path);
    } else {
      await folder?.checkClaimHeld();
    }
    await context.reporter.waitForCommitGrant();
    const unpublished = await publishObjects(context, winners, isRepeated);
    return {
      winners: unpublished.map(({ attempt, files }) => ({ attempt, files: files.map((file) => ({ ...file })) })),
      staleCommits: work.staleCommits ?? [],
    };
  };
  const reportLostFile = (path: string, size: number) => {
    throw fileDamagedError(path, size);
  };
  await runLifecycleTask(context, { kind: "commit", isRepeated }, { beforeCommit, reportLostFile });
}

/** `work.winners` is set if a commit had begun. */
export async function abortJavaJob(context: Context, work: WorkOf<"abort">): Promise<TaskResult> {
  const winners = work.winners && dropReplacedFiles(work.winners);
  if (winners && (await finishCommitIfFilesAreInPlace(context, winners)))
    return { wasPublished: true, isRecorded: false };
  let heldFolder = null as ClaimedOutputFolder | null;
  const state = work.isKilled ? "KILLED" : "FAILED";
  // The adapter does nothing if this resolves to null.
  const beforeAbort = async (hasFileCommitter: boolean) => {
    const folder = ClaimedOutputFolder.of(context, hasFileCommitter);
    if (!folder) return state;
    // Without the claim, whatever is under _temporary is another job's.
    if (!(await folder.claim.isHeld())) return null;
    heldFolder = folder;
    await folder.removeFiles(winners ?? []);
    return state;
  };
  await runLifecycleTask(context, { kind: "abort" }, { beforeAbort });
  await heldFolder?.claim.discard();
  await heldFolder?.removeIfEmpty();
  return {};
}

/** A commit that has given up the claim can no longer be undone. Resolves to whether the commit is complete. */
async function finishCommitIfFilesAreInPlace(context: Context, winners: WinningAttempt[]): Promise<boolean> {
  const folder = ClaimedOutputFolder.of(context, true);
  if (!folder || (await folder.claim.isHeld())) return false;
  if (await isPublished(folder, winners)) return true;
  if (!(await folder.hasAllFiles(winners))) return false;
  await runCommit(context, { winners }, true);
  return true;
}

/** The marker is all there is to go by if the tasks committed their own files, and so listed none. */
async function isPublished(folder: ClaimedOutputFolder, winners: WinningAttempt[]): Promise<boolean> {
  return (await folder.hasSuccessMarker()) && (winners.length === 0 || folder.hasAllFiles(winners));
}

function runLifecycleTask(context: Context, work: JavaTask["work"], calls: BridgeCalls): Promise<JvmTaskResult> {
  const reportProgress = () => context.reporter.reportProgress();
  return runInJvm(context, { side: null, work, calls: () => ({ ...calls, reportProgress }) });
}

function unrepeatableCommitError(): HowdahError {
  return howdahError(
    "OUTPUT_DAMAGED",
    "The job's commit was interrupted or failed, and its OutputCommitter does not say that it can be repeated.",
    "Check what the committer has already done, and then run the job again.",
  );
}
