// Decides which account of the operating system a job's tasks run under.

import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { HowdahError } from "../../model/errors.ts";
import type { OsAccount } from "../../protocol/messages.ts";
import type { JobGrant } from "../../model/attempts/task-work.ts";
import { findOsAccount, lookUpGroupIds, isRoot, NOBODY_ACCOUNT } from "../../system/accounts.ts";

export interface AccountPolicy {
  worker: string;
  directory: string;
  /** Whether anyone's tasks may run under the worker's own account. */
  sharedAccount: boolean;
}

/**
 * Returns the account for a user's tasks, or null for the worker's own account. Only the grant's `osUser` names an
 * account: a Howdah user's name is never taken for one.
 */
export async function resolveTaskAccount(
  user: string,
  grant: JobGrant,
  policy: AccountPolicy,
): Promise<OsAccount | null> {
  const noAccountError = (reason: string, remedy: string) =>
    new HowdahError("NO_ACCOUNT", `The worker ${policy.worker} cannot run tasks for ${user}: ${reason}.`, {
      remedy,
    });
  const { osUser } = grant;
  const setAccountHint = `An administrator can set one with \`howdah user set ${user} --os-user ACCOUNT\``;

  if (osUser === null || !isRoot()) {
    if (grant.isFirstAdministrator || policy.sharedAccount) return null;
    const sharedAccountHint =
      "start the worker with --shared-account if its users may read one another's files and its token";
    throw isRoot()
      ? noAccountError(
          "that user has no account of the operating system",
          `${setAccountHint}, or ${sharedAccountHint}.`,
        )
      : noAccountError(
          "it is not root, so it cannot change to another account",
          `Run the worker as root, or ${sharedAccountHint}.`,
        );
  }

  const account = await findOsAccount(osUser);
  if (!account)
    throw noAccountError(
      `its machine has no account named ${osUser}`,
      `Create it there. ${setAccountHint} instead.`,
    );
  if (
    account.uid < readMinUserUid() ||
    account.uid === NOBODY_ACCOUNT.uid ||
    (await lookUpGroupIds(account)).includes(0)
  ) {
    throw noAccountError(`${osUser} is a system account`, `Tasks need an ordinary one. ${setAccountHint}.`);
  }
  const blockingFolder = findUntraversableAncestor(policy.directory, account);
  if (blockingFolder) {
    throw noAccountError(
      `${osUser} may not pass through ${blockingFolder} to the worker's folder`,
      "Give the worker a --dir elsewhere.",
    );
  }
  return account;
}

/** The lowest uid of an ordinary user. Without a UID_MIN setting, that is 501 on macOS and 1000 elsewhere. */
function readMinUserUid(): number {
  const settings = existsSync("/etc/login.defs") ? readFileSync("/etc/login.defs", "utf8") : "";
  const stated = /^UID_MIN\s+([1-9]\d*)/m.exec(settings)?.[1];
  return Number(stated ?? (process.platform === "darwin" ? 501 : 1000));
}

/** Finds a folder that the account certainly cannot enter. The account is assumed to be in any group but root's. */
function findUntraversableAncestor(path: string, account: OsAccount): string | null {
  const { mode, uid, gid } = statSync(path);
  if (!(mode & 0o001) && uid !== account.uid && (gid === 0 || !(mode & 0o010))) return path;
  return path === "/" ? null : findUntraversableAncestor(dirname(path), account);
}
