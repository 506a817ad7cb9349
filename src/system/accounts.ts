// Accounts of the operating system.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Account } from "../protocol/messages.ts";
import { toolEnvironment } from "./tools.ts";

const LOOKUP_TIMEOUT_MS = 30_000;

export const NOBODY: Account = { name: "", uid: 65_534, gid: 65_534, home: "/", shell: "/bin/false" };

export const isRoot = (): boolean => process.getuid!() === 0;

/** Asks the system's own directory, which may be LDAP. Null if there is no such account. */
export async function findAccount(name: string): Promise<Account | null> {
  const [program, ...args] = process.platform === "darwin" ? ["id", "-P"] : ["getent", "passwd"];
  const env = toolEnvironment();
  const entry = await promisify(execFile)(program, [...args, "--", name], { env, timeout: LOOKUP_TIMEOUT_MS }).then(
    ({ stdout }) => stdout,
    (error: { code?: unknown }) => (typeof error.code === "number" ? "" : Promise.reject(error)),
  );
  const fields = entry.trimEnd().split(":");
  if (fields[0] !== name) return null; // A name of digits is answered as a number.
  return { name, uid: Number(fields[2]), gid: Number(fields[3]), home: fields.at(-2)!, shell: fields.at(-1)! };
}

export async function groupsOf({ name }: Account): Promise<number[]> {
  const options = { env: toolEnvironment(), timeout: LOOKUP_TIMEOUT_MS };
  return (await promisify(execFile)("id", ["-G", "--", name], options)).stdout.trim().split(" ").map(Number);
}

/** For good. `spawn` can change the user too, but it drops the account's groups and needs Node to be readable by it. */
export function becomeAccount({ name, uid, gid }: Account): void {
  if (uid === NOBODY.uid) process.setgroups!([]);
  else (process as unknown as { initgroups(user: string, group: number): void }).initgroups(name, gid);
  process.setgid!(gid);
  process.setuid!(uid);
}
