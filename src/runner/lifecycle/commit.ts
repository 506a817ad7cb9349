// The commit and abort tasks of a job whose attempts write under a claim on its output folder.

import type { TaskResult, WinningAttempt } from "../../model/attempts/task-work.ts";
import { hasErrorCode, HowdahError, toFailure } from "../../model/errors.ts";
import { taskIdOfAttempt } from "../../model/ids.ts";
import { assert } from "../../util/assert.ts";
import type { AttemptContext, WorkOf } from "../attempt/context.ts";
import { outputClaimOf, type SpecWithOutput } from "../attempt/job-output.ts";
import { checkClaimVisible } from "../attempt/shared-paths.ts";

/** Publishes the files of the winning attempts. */
export async function commitOutput(
  context: AttemptContext<SpecWithOutput>,
  { winners, isWhole }: WorkOf<"commit">,
): Promise<TaskResult> {
  const { job, spec } = context;
  const winningTasks = new Set(winners.map(({ attempt }) => taskIdOfAttempt(attempt)));
  assert(winningTasks.size === winners.length, "only one attempt of each task commits");
  const isEmpty = hasNothingToCommit(winners, isWhole);
  if (!spec.output) return { isRecorded: !isEmpty };
  try {
    const claim = outputClaimOf(job, spec.output);
    if (isEmpty) await claim.discard();
    else await claim.publish(winners, { isWhole, successMarker: isWhole && spec.output.successMarker });
    return { isRecorded: !isEmpty };
  } catch (error) {
    // The claim is not checked beforehand, because a commit that runs again may rightly find it gone.
    if (hasErrorCode(error, "OUTPUT_DAMAGED")) checkClaimVisible(context, spec.output.path);
    throw error;
  }
}

/** Removes a job's unpublished files. If a commit had begun, the result says whether that commit was complete. */
export async function abortOutput(
  { job, spec }: AttemptContext<SpecWithOutput>,
  { winners, isWhole }: WorkOf<"abort">,
): Promise<TaskResult> {
  if (!spec.output) return {};
  try {
    const successMarker = isWhole && spec.output.successMarker;
    const commit = winners && !hasNothingToCommit(winners, isWhole) ? { winners, isWhole, successMarker } : null;
    return { wasPublished: await outputClaimOf(job, spec.output).discard(commit), isRecorded: true };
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
