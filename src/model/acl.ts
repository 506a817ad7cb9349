import type { UserInfo } from "../protocol/api.ts";
import type { Acl } from "./spec.ts";

/** Administrators pass every list. */
export function isAllowedByAcl(user: UserInfo, acl: Acl): boolean {
  const matchesUser = (entry: string) =>
    entry === "*" ||
    entry === user.name ||
    (entry.startsWith("group:") && user.groups.includes(entry.slice("group:".length)));
  return user.isAdministrator || acl.some(matchesUser);
}
