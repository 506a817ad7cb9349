import type { TaskWork } from "../../model/attempts/task-work.ts";
import { jobIdOfAttempt } from "../../model/ids.ts";
import type { RerunSpec } from "../../model/resubmission/rerun.ts";
import { isDataJob } from "../../model/job-kinds.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import type { StoredAttempts } from "./stored-attempts.ts";

/** Rebuilds the work of one map or command of a stored job, for a replay. Resolves to null if the task never ran. */
export async function rebuildMapWork(
  { spec, user, nonce = "" }: RerunSpec,
  stored: StoredAttempts,
  index: number,
): Promise<TaskWork | null> {
  const attempt = (await stored.list()).find((each) => each.task === "map" && each.index === index);
  if (!attempt) return null;
  const record = new JobRecord({ id: jobIdOfAttempt(attempt.id), nonce, user, spec });
  if (isDataJob(spec)) {
    const planResult = stored.readPlanResult();
    if (!planResult) return null;
    record.acceptPlan(planResult);
  }
  return record.buildWork({ kind: "map", index });
}
