import type { Acl } from "./spec.ts";

/** The facts about a user that an ACL is checked against. */
interface AclSubject {
  name: string;
  groups: string[];
  isAdministrator: boolean;
}

/** Administrators pass every ACL. */
export function isAllowedByAcl(user: AclSubject, acl: Acl): boolean {
  const matchesUser = (entry: string) =>
    entry === "*" ||
    entry === user.name ||
    (entry.startsWith("group:") && user.groups.includes(entry.slice("group:".length)));
  return user.isAdministrator || acl.some(matchesUser);
}
