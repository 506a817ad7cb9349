import type { UserInfo } from "../../protocol/api.ts";
import type { AuditEntry } from "../db/tracker-database.ts";

/** Who is behind a request. The tracker itself has no user and no address. */
export interface Actor {
  user: UserInfo | null;
  address: string;
}

export interface Caller extends Actor {
  user: UserInfo;
}

export const TRACKER_ACTOR: Actor = { user: null, address: "" };

/** Each part has a column of its own, so no text in one can pose as another, or as a second record. */
export function auditEntry(
  { user, address }: Actor,
  action: string,
  target: string,
  detail = "",
  result = "OK",
): AuditEntry {
  return { user_name: user?.name ?? null, address, action, target, result, detail };
}
