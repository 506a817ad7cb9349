// The tokens in admin.env and worker.env. Whoever owns the tracker's folder can always get back in with them.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { parsePinnedToken, formatPinnedToken } from "../../net/tls-trust.ts";
import { readEnvFile, writeEnvFile } from "../../system/env-file.ts";
import { TRACKER_ACTOR } from "./audit.ts";
import { FIRST_ADMINISTRATOR } from "./user-store.ts";
import type { Parts } from "../parts.ts";
import { upsert } from "../db/upsert.ts";

export type BootstrapTokens = Record<"admin" | "worker", string>;

const envFilePath = (root: string, role: keyof BootstrapTokens) => join(root, `${role}.env`);
/** Keeps a new token until the tracker is ready, so that starts which fail do not each leave one behind. */
const pendingTokenPath = (root: string, role: keyof BootstrapTokens) => join(root, "keys", `${role}.draft`);

/**
 * Those that the files hold, or new ones where a file is missing or its token has ended. Trackers that share a database
 * keep them there too, sealed, so that all of them write the same files.
 */
export async function loadOrIssueBootstrapTokens(
  root: string,
  { directory, store, vault }: Parts,
  isShared: boolean,
): Promise<BootstrapTokens> {
  const issue = async (role: keyof BootstrapTokens, user: string | null) => {
    const { token } = await (user !== null && !directory.hasUser(user)
      ? directory.addUser(TRACKER_ACTOR, { name: user, isAdministrator: true, groups: [], osUser: null }, null)
      : directory.issueToken(TRACKER_ACTOR, user, null));
    writeEnvFile(pendingTokenPath(root, role), { url: "unknown", token });
    return token;
  };
  const tokenFor = async (role: keyof BootstrapTokens, user: string | null) => {
    const name = `the token of ${role}.env`;
    const row = await store.db.selectFrom("secrets").select("sealed").where("name", "=", name).executeTakeFirst();
    const stored = row && vault.decrypt(row.sealed, name);
    const inFiles = [envFilePath(root, role), pendingTokenPath(root, role)].map(
      (path) => tryReadEnvFile(path)?.token,
    );
    const token =
      [stored, ...inFiles].find((each) => each && directory.isValidToken(each)) ?? (await issue(role, user));
    if (isShared && token !== stored)
      await store.tryWrite({ writes: [upsert("secrets", "name", { name, sealed: vault.encrypt(token, name) })] });
    return formatPinnedToken(parsePinnedToken(token).secret, directory.pin);
  };
  return { admin: await tokenFor("admin", FIRST_ADMINISTRATOR), worker: await tokenFor("worker", null) };
}

/** Scripts wait for admin.env, so it comes last. A file that is right is left alone, since the disk may be full. */
export function writeBootstrapTokens(root: string, url: string, tokens: BootstrapTokens): void {
  for (const role of ["worker", "admin"] as const) {
    const kept = tryReadEnvFile(envFilePath(root, role));
    if (kept?.url !== url || kept.token !== tokens[role])
      writeEnvFile(envFilePath(root, role), { url, token: tokens[role] });
    rmSync(pendingTokenPath(root, role), { force: true });
  }
}

function tryReadEnvFile(path: string) {
  try {
    return readEnvFile(path);
  } catch {
    return null;
  }
}
