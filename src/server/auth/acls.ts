import { isAllowedByAcl } from "../../model/acl.ts";
import { howdahError, type HowdahError } from "../../model/errors.ts";
import type { ResolvedSubmitOptions } from "../../model/spec.ts";
import type { UserInfo } from "../../protocol/api.ts";
import type { TrackerSettings } from "../config/schema.ts";

export interface JobOwnership {
  user: string;
  queue: string;
  acls: ResolvedSubmitOptions["acls"];
}

export function isQueueAdministrator(user: UserInfo, queue: string, settings: TrackerSettings): boolean {
  return isAllowedByAcl(user, settings.queues.get(queue)?.administer ?? []);
}

/** The job's owner and its queue's administrators have every right. As in Hadoop, `modify` does not imply `view`. */
export function hasJobRight(
  user: UserInfo,
  right: keyof ResolvedSubmitOptions["acls"],
  job: JobOwnership,
  settings: TrackerSettings,
): boolean {
  return (
    user.name === job.user ||
    isQueueAdministrator(user, job.queue, settings) ||
    isAllowedByAcl(user, job.acls[right])
  );
}

/** `action` completes the sentence "The user may not …". */
export function accessDeniedError(user: UserInfo, action: string, remedy = "Ask an administrator."): HowdahError {
  return howdahError("ACCESS_DENIED", `The user ${user.name} may not ${action}.`, remedy);
}
