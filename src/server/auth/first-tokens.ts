// The tokens in admin.env and worker.env. Whoever owns the tracker's folder can always get back in with them.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { splitToken, withPin } from "../../net/trust.ts";
import { readEnvFile, writeEnvFile } from "../../system/env-file.ts";
import { THE_TRACKER } from "./audit.ts";
import { FIRST_ADMINISTRATOR } from "./directory.ts";
import type { Parts } from "../parts.ts";
import { upsert } from "../db/upsert.ts";

export type FirstTokens = Record<"admin" | "worker", string>;

const fileOf = (root: string, role: keyof FirstTokens) => join(root, `${role}.env`);
/** Keeps a new token until the tracker is ready, so that starts which fail do not each leave one behind. */
const draftOf = (root: string, role: keyof FirstTokens) => join(root, "keys", `${role}.draft`);

/**
 * Those that the files hold, or new ones where a file is missing or its token has ended. Trackers that share a database
 * keep them there too, sealed, so that all of them write the same files.
 */
export async function firstTokens(
  root: string,
  { directory, store, vault }: Parts,
  isShared: boolean,
): Promise<FirstTokens> {
  const issue = async (role: keyof FirstTokens, user: string | null) => {
    const { token } = await (user !== null && !directory.has(user)
      ? directory.addUser(THE_TRACKER, { name: user, isAdministrator: true, groups: [], osUser: null }, null)
      : directory.issueToken(THE_TRACKER, user, null));
    writeEnvFile(draftOf(root, role), { url: "unknown", token });
    return token;
  };
  const tokenFor = async (role: keyof FirstTokens, user: string | null) => {
    const name = `the token of ${role}.env`;
    const row = await store.db.selectFrom("secrets").select("sealed").where("name", "=", name).executeTakeFirst();
    const stored = row && vault.open(row.sealed, name);
    const inFiles = [fileOf(root, role), draftOf(root, role)].map((path) => accessIn(path)?.token);
    const token = [stored, ...inFiles].find((each) => each && directory.accepts(each)) ?? (await issue(role, user));
    if (isShared && token !== stored)
      await store.offer({ writes: [upsert("secrets", "name", { name, sealed: vault.seal(token, name) })] });
    return withPin(splitToken(token).secret, directory.pin);
  };
  return { admin: await tokenFor("admin", FIRST_ADMINISTRATOR), worker: await tokenFor("worker", null) };
}

/** Scripts wait for admin.env, so it comes last. A file that is right is left alone, since the disk may be full. */
export function writeFirstTokens(root: string, url: string, tokens: FirstTokens): void {
  for (const role of ["worker", "admin"] as const) {
    const kept = accessIn(fileOf(root, role));
    if (kept?.url !== url || kept.token !== tokens[role])
      writeEnvFile(fileOf(root, role), { url, token: tokens[role] });
    rmSync(draftOf(root, role), { force: true });
  }
}

function accessIn(path: string) {
  try {
    return readEnvFile(path);
  } catch {
    return null;
  }
}
