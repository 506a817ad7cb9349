// The plan, commit and abort of a Java job. The job's own OutputCommitter does the work. If that is one of Hadoop's file
// committers, the job also takes Howdah's claim on its output folder, which keeps a second job from writing there.

import type { InputSplit, TaskResult } from "../../../model/attempts/task-work.ts";
import { howdahError, type HowdahError } from "../../../model/errors.ts";
import { joinLocation } from "../../../model/files/locations.ts";
import { attemptSerialOf } from "../../../model/ids.ts";
import type { JavaSpec } from "../../../model/spec.ts";
import { claimRemovedError } from "../../../storage/commit/claim-errors.ts";
import type { OutputClaim } from "../../../storage/store.ts";
import { SUCCESS_MARKER } from "../../../storage/output-layout.ts";
import type { AttemptContext, WorkOf } from "../../attempt/context.ts";
import { outputClaimOf } from "../../attempt/job-output.ts";
import { checkSharedPaths } from "../../attempt/shared-paths.ts";
import { jobStores } from "../../job-stores.ts";
import { checkTaskCount, claimOutput } from "../../lifecycle/plan.ts";
import { runInJvm } from "./run-in-jvm.ts";

type Context = AttemptContext<JavaSpec>;

export async function planJavaJob(context: Context): Promise<TaskResult> {
  const { spec, cluster } = context;
  checkSharedPaths(context);
  const beforeSetUp = async (maps: number, hasFileCommitter: boolean) => {
    checkTaskCount(maps + spec.reduces, cluster?.grant.maxTasks ?? Infinity);
    if (claimOf(context, hasFileCommitter)) await claimOutput(context, []);
  };
  const { splits = [] } = await runInJvm(context, {
    side: null,
    work: { kind: "plan" },
    calls: () => ({ beforeSetUp }),
  });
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

export async function commitJavaJob(context: Context): Promise<TaskResult> {
  const isRepeated = attemptSerialOf(context.attempt) > 0;
  const beforeCommit = async (isUnsafeRepeat: boolean, hasFileCommitter: boolean) => {
    if (isUnsafeRepeat) throw unrepeatableCommitError();
    const claim = claimOf(context, hasFileCommitter);
    if (!claim || (await claim.isHeld())) return true;
    // Hadoop's committer removes the claim with the rest of _temporary, just before it writes the marker.
    if (isRepeated && (await isPublished(context))) return false;
    throw claimRemovedError(context.spec.output!.path);
  };
  await runInJvm(context, { side: null, work: { kind: "commit", isRepeated }, calls: () => ({ beforeCommit }) });
  return { isRecorded: false };
}

/** `winners` is set if a commit had begun. */
export async function abortJavaJob(context: Context, { winners }: WorkOf<"abort">): Promise<TaskResult> {
  if (winners && (await isPublished(context))) return { wasPublished: true, isRecorded: false };
  let heldClaim = null as OutputClaim | null;
  const beforeAbort = async (hasFileCommitter: boolean) => {
    const claim = claimOf(context, hasFileCommitter);
    if (!claim) return true;
    // Without the claim, whatever is under _temporary is another job's.
    heldClaim = (await claim.isHeld()) ? claim : null;
    return heldClaim !== null;
  };
  await runInJvm(context, { side: null, work: { kind: "abort" }, calls: () => ({ beforeAbort }) });
  if (heldClaim) {
    const { path } = context.spec.output!;
    await heldClaim.discard();
    await jobStores.at(path).removeIfEmpty(path);
  }
  return {};
}

/** A job has no claim if its output format accepted a folder that was there already, or has a committer of its own. */
function claimOf({ job, spec: { output, isOutputNew } }: Context, hasFileCommitter: boolean): OutputClaim | null {
  return output && isOutputNew && hasFileCommitter ? outputClaimOf(job, output) : null;
}

/** A marker proves that this job's commit is complete only in a folder that the job made. */
async function isPublished({ spec: { output, isOutputNew } }: Context): Promise<boolean> {
  if (!output || !isOutputNew) return false;
  return (await jobStores.at(output.path).stat(joinLocation(output.path, SUCCESS_MARKER))) !== null;
}

function unrepeatableCommitError(): HowdahError {
  return howdahError(
    "OUTPUT_DAMAGED",
    "The job's commit was interrupted or failed, and its OutputCommitter does not say that it can be repeated.",
    "Check what the committer has already done, and then run the job again.",
  );
}
