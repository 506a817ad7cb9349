// The key that encrypts the private part of a user's local job records.

import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { howdahError, systemErrorCode, type HowdahError } from "../model/errors.ts";
import { generateSecret } from "../net/secrets.ts";
import { flushToDisk } from "../storage/local-fs/file-operations.ts";
import { xdgFolder } from "../system/user.ts";
import { Vault } from "../system/vault.ts";

/**
 * The key is kept apart from the records, so that a copy of either folder alone gives nothing away. The second place
 * is for a user whose configuration is read-only, as it is in many containers.
 */
const recordKeyPaths = (): [preferred: string, other: string] => [
  join(xdgFolder("config"), "records.key"),
  join(xdgFolder("state"), "records.key"),
];

/** Makes the key if there is none yet. */
export function encryptRecord(text: string, job: string): string {
  const [preferred, other] = recordKeyPaths();
  let path = [preferred, other].find((each) => fs.existsSync(each));
  try {
    path ??= createKey(preferred);
  } catch {
    path = createKey(other);
  }
  return vaultAt(path).encrypt(text, job);
}

/** Null if the key that encrypted it is gone. */
export function decryptRecord(encrypted: string, job: string): string | null {
  for (const path of recordKeyPaths()) {
    try {
      return vaultAt(path).decrypt(encrypted, job);
    } catch {
      continue;
    }
  }
  return null;
}

export function recordKeyLostError(job: string): HowdahError {
  return howdahError(
    "NOT_FOUND",
    `The command and environment of ${job} are encrypted, and ${recordKeyPaths()[0]} is missing or is another key.`,
    "Restore that file, or submit the job anew. If it had a --key, give it another.",
  );
}

const vaultAt = (path: string) => new Vault(fs.readFileSync(path, "utf8"));

/** The link makes the key appear whole, and lets only one of several first runs choose it. */
function createKey(path: string): string {
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const temporaryPath = `${path}.${generateSecret().slice(0, 12)}.new`;
  try {
    fs.writeFileSync(temporaryPath, generateSecret(), { flag: "wx", mode: 0o600, flush: true });
    fs.linkSync(temporaryPath, path);
    flushToDisk(dirname(path));
  } catch (error) {
    if (systemErrorCode(error) !== "EEXIST") throw error;
  } finally {
    fs.rmSync(temporaryPath, { force: true });
  }
  return path;
}
