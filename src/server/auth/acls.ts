import { passes } from "../../model/acl.ts";
import type { UserInfo } from "../../protocol/api.ts";
import { refusal, type HowdahError } from "../../model/errors.ts";
import type { Terms } from "../../model/spec.ts";
import type { Settings } from "../config/schema.ts";

export interface Owned {
  user: string;
  queue: string;
  acls: Terms["acls"];
}

export function administers(user: UserInfo, queue: string, settings: Settings): boolean {
  return passes(user, settings.queues.get(queue)?.administer ?? []);
}

/** As in Hadoop, the right to modify a job does not bring the right to view it. */
export function may(user: UserInfo, right: keyof Terms["acls"], job: Owned, settings: Settings): boolean {
  return user.name === job.user || administers(user, job.queue, settings) || passes(user, job.acls[right]);
}

export function denied(user: UserInfo, what: string, remedy = "Ask an administrator."): HowdahError {
  return refusal("ACCESS_DENIED", `The user ${user.name} may not ${what}.`, remedy);
}
