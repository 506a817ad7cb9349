import type { UserInfo } from "../../protocol/api.ts";
import type { AuditEntry } from "../db/tracker-database.ts";

/**
 * Who is behind an action. A worker and an unauthenticated client have no user, and the tracker has no address
 * either.
 */
export interface Actor {
  user: UserInfo | null;
  address: string;
}

/** An actor who is an authenticated user. */
export interface Caller extends Actor {
  user: UserInfo;
}

export const TRACKER_ACTOR: Actor = { user: null, address: "" };

/**
 * Builds an audit record. Each argument gets a column of its own, so a user's text cannot forge another field or a
 * second record.
 */
export function auditEntry(
  { user, address }: Actor,
  action: string,
  target: string,
  detail = "",
  result = "OK",
): AuditEntry {
  return { user_name: user?.name ?? null, address, action, target, result, detail };
}
