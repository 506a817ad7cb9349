// A database that was restored from a backup may show a job as unfinished although the job went on after the backup.
// Running such a job again could repeat its side effects, so the tracker fails it instead.

import type { SubmittedJob } from "../model/attempts/task-work.ts";
import { howdahError, type Failure } from "../model/errors.ts";

import { traitsOf } from "../model/job-kinds.ts";
import { isAttemptWanted } from "./attempt-record.ts";
import type { JobRecord } from "./job-record.ts";

/**
 * Whether a restored job may finish after all. That holds for a command job whose remaining tasks are all running:
 * if their workers still have those attempts, then the tasks have not run since the backup.
 */
export function mayFinishAfterRestore(record: JobRecord): boolean {
  const attempts = [...record.attempts];
  return (
    traitsOf(record.job.spec).tasksHaveSideEffects &&
    record.status().maps.waiting === 0 &&
    attempts.length > 0 &&
    attempts.every((attempt) => attempt.kind === "map" && isAttemptWanted(attempt))
  );
}

export function restoredFailure({ id, spec }: SubmittedJob): Failure {
  const rerun = traitsOf(spec).supportsRerun ? `\`howdah job rerun ${id}\`` : "the command that submitted it again";
  return howdahError(
    "TRACKER_RESTORED",
    "The tracker was restored from a copy in which this job had not ended, so the job may have run since.",
    `Check whether it did its work. If not, run ${rerun}.`,
  ).failure;
}
