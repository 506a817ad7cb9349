// Under whose account a job's tasks run.

import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { HowdahError } from "../../model/errors.ts";
import type { Account } from "../../protocol/messages.ts";
import type { Grant } from "../../model/work.ts";
import { findAccount, groupsOf, isRoot, NOBODY } from "../../system/accounts.ts";

export interface AccountPolicy {
  worker: string;
  directory: string;
  /** Whether anyone's tasks may run under the worker's own account. */
  sharedAccount: boolean;
}

/** Null for the worker's own account. A Howdah user's name alone never leads to an account. */
export async function accountFor(user: string, grant: Grant, policy: AccountPolicy): Promise<Account | null> {
  const refuse = (reason: string, remedy: string) =>
    new HowdahError("NO_ACCOUNT", `The worker ${policy.worker} cannot run tasks for ${user}: ${reason}.`, {
      remedy,
    });
  const { osUser } = grant;
  const mend = `An administrator can set one with \`howdah user set ${user} --os-user ACCOUNT\``;

  if (osUser === null || !isRoot()) {
    if (grant.isFirstAdministrator || policy.sharedAccount) return null;
    const share = "start the worker with --shared-account if its users may read one another's files and its token";
    throw isRoot()
      ? refuse("that user has no account of the operating system", `${mend}, or ${share}.`)
      : refuse("it is not root, so it cannot change to another account", `Run the worker as root, or ${share}.`);
  }

  const account = await findAccount(osUser);
  if (!account) throw refuse(`its machine has no account named ${osUser}`, `Create it there. ${mend} instead.`);
  if (account.uid < lowestOrdinaryUid() || account.uid === NOBODY.uid || (await groupsOf(account)).includes(0)) {
    throw refuse(`${osUser} is a system account`, `Tasks need an ordinary one. ${mend}.`);
  }
  const barrier = closedFolderAbove(policy.directory, account);
  if (barrier) {
    throw refuse(
      `${osUser} may not pass through ${barrier} to the worker's folder`,
      "Give the worker a --dir elsewhere.",
    );
  }
  return account;
}

function lowestOrdinaryUid(): number {
  const settings = existsSync("/etc/login.defs") ? readFileSync("/etc/login.defs", "utf8") : "";
  const stated = /^UID_MIN\s+([1-9]\d*)/m.exec(settings)?.[1];
  return Number(stated ?? (process.platform === "darwin" ? 501 : 1000));
}

function closedFolderAbove(path: string, account: Account): string | null {
  const { mode, uid, gid } = statSync(path);
  if (!(mode & 0o001) && uid !== account.uid && (gid === 0 || !(mode & 0o010))) return path;
  return path === "/" ? null : closedFolderAbove(dirname(path), account);
}
