// Accounts of the operating system.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { OsAccount } from "../protocol/messages.ts";
import { systemToolEnvironment } from "./tool-environment.ts";

const LOOKUP_TIMEOUT_MS = 30_000;

export const NOBODY_ACCOUNT: OsAccount = { name: "", uid: 65_534, gid: 65_534, home: "/", shell: "/bin/false" };

export const isRoot = (): boolean => process.getuid!() === 0;

/** Asks the system's name service, which may use LDAP. Null if there is no such account. */
export async function findOsAccount(name: string): Promise<OsAccount | null> {
  const [program, ...args] = process.platform === "darwin" ? ["id", "-P"] : ["getent", "passwd"];
  const env = systemToolEnvironment();
  const entry = await promisify(execFile)(program, [...args, "--", name], { env, timeout: LOOKUP_TIMEOUT_MS }).then(
    ({ stdout }) => stdout,
    // A numeric code is the tool's exit status, which is not 0 for an unknown name.
    (error: { code?: unknown }) => (typeof error.code === "number" ? "" : Promise.reject(error)),
  );
  const fields = entry.trimEnd().split(":");
  if (fields[0] !== name) return null; // The tool takes a name of digits for a uid, and finds another name.
  return { name, uid: Number(fields[2]), gid: Number(fields[3]), home: fields.at(-2)!, shell: fields.at(-1)! };
}

export async function lookUpGroupIds({ name }: OsAccount): Promise<number[]> {
  const options = { env: systemToolEnvironment(), timeout: LOOKUP_TIMEOUT_MS };
  const { stdout } = await promisify(execFile)("id", ["-G", "--", name], options);
  return stdout.trim().split(" ").map(Number);
}

/**
 * Changes this process's account permanently. `spawn` can change the user too, but it drops the account's groups, and
 * needs the account to be able to read Node's executable.
 */
export function switchToAccount({ name, uid, gid }: OsAccount): void {
  if (uid === NOBODY_ACCOUNT.uid) process.setgroups!([]);
  else (process as unknown as { initgroups(user: string, group: number): void }).initgroups(name, gid);
  process.setgid!(gid);
  process.setuid!(uid);
}
