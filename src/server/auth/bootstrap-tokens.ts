// The tokens in admin.env and worker.env. Whoever owns the tracker's folder can always get back in with them.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { parsePinnedToken, formatPinnedToken } from "../../net/tls-trust.ts";
import { readEnvFile, writeEnvFile } from "../../system/env-file.ts";
import type { Vault } from "../../system/vault.ts";
import { findEncryptedSecret, saveEncryptedSecret } from "../db/secret-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import { TRACKER_ACTOR } from "./audit.ts";
import { FIRST_ADMINISTRATOR, type UserStore } from "./user-store.ts";

export type BootstrapTokens = Record<"admin" | "worker", string>;

interface BootstrapTokenDependencies {
  users: UserStore;
  database: TrackerDatabase;
  vault: Vault;
}

const envFilePath = (root: string, role: keyof BootstrapTokens) => join(root, `${role}.env`);
/**
 * The file that keeps a new token until the tracker is ready, so that a failed start reuses the token and does not
 * issue another.
 */
const pendingTokenPath = (root: string, role: keyof BootstrapTokens) => join(root, "keys", `${role}.draft`);

/**
 * Resolves to the tokens that the files hold, or to new ones where a file is missing or its token is no longer valid.
 * Trackers that share a database also keep the tokens there, encrypted, so that all of them write the same files.
 */
export async function loadOrIssueBootstrapTokens(
  root: string,
  { users, database, vault }: BootstrapTokenDependencies,
  isShared: boolean,
): Promise<BootstrapTokens> {
  const issue = async (role: keyof BootstrapTokens, user: string | null) => {
    const { token } = await (user !== null && !users.hasUser(user)
      ? users.addUser(TRACKER_ACTOR, { name: user, isAdministrator: true, groups: [], osUser: null }, null)
      : users.issueToken(TRACKER_ACTOR, user, null));
    writeEnvFile(pendingTokenPath(root, role), { url: "unknown", token });
    return token;
  };
  const tokenFor = async (role: keyof BootstrapTokens, user: string | null) => {
    const name = `the token of ${role}.env`;
    const ciphertext = await findEncryptedSecret(database.db, name);
    const stored = ciphertext && vault.decrypt(ciphertext, name);
    const inFiles = [envFilePath(root, role), pendingTokenPath(root, role)].map(
      (path) => tryReadEnvFile(path)?.token,
    );
    const token =
      [stored, ...inFiles].find((each) => each && users.isValidToken(each)) ?? (await issue(role, user));
    if (isShared && token !== stored)
      await database.tryWrite({ writes: [saveEncryptedSecret(name, vault.encrypt(token, name))] });
    return formatPinnedToken(parsePinnedToken(token).secret, users.pin);
  };
  return { admin: await tokenFor("admin", FIRST_ADMINISTRATOR), worker: await tokenFor("worker", null) };
}

/**
 * Writes worker.env and then admin.env, which scripts wait for. A file that is up to date is left alone, since the disk
 * may be full.
 */
export function writeBootstrapTokens(root: string, url: string, tokens: BootstrapTokens): void {
  for (const role of ["worker", "admin"] as const) {
    const kept = tryReadEnvFile(envFilePath(root, role));
    if (kept?.url !== url || kept.token !== tokens[role])
      writeEnvFile(envFilePath(root, role), { url, token: tokens[role] });
    rmSync(pendingTokenPath(root, role), { force: true });
  }
}

/** Returns null for a missing or damaged file, which the tracker then writes again. */
function tryReadEnvFile(path: string) {
  try {
    return readEnvFile(path);
  } catch {
    return null;
  }
}
