// The key that encrypts the private part of a user's local job records.

import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { refusal, systemCode, type HowdahError } from "../model/errors.ts";
import { newSecret } from "../net/secrets.ts";
import { flushToDisk } from "../storage/local-files.ts";
import { userFolder } from "../system/user.ts";
import { Vault } from "../server/auth/vault.ts";

/**
 * The key is kept apart from the records, so that a copy of either folder alone gives nothing away. The second place
 * is for a user whose configuration is read-only, as it is in many containers.
 */
const recordKeyPaths = (): [preferred: string, other: string] => [
  join(userFolder("config"), "records.key"),
  join(userFolder("state"), "records.key"),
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
  return vaultAt(path).seal(text, job);
}

/** Null if the key that encrypted it is gone. */
export function decryptRecord(encrypted: string, job: string): string | null {
  for (const path of recordKeyPaths()) {
    try {
      return vaultAt(path).open(encrypted, job);
    } catch {
      continue;
    }
  }
  return null;
}

export function recordKeyLost(job: string): HowdahError {
  return refusal(
    "NOT_FOUND",
    `The command and environment of ${job} are encrypted, and ${recordKeyPaths()[0]} is missing or is another key.`,
    "Restore that file, or submit the job anew. If it had a --key, give it another.",
  );
}

const vaultAt = (path: string) => new Vault(fs.readFileSync(path, "utf8"));

/** The link makes the key appear whole, and lets only one of several first runs choose it. */
function createKey(path: string): string {
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${newSecret().slice(0, 12)}.new`;
  try {
    fs.writeFileSync(draft, newSecret(), { flag: "wx", mode: 0o600, flush: true });
    fs.linkSync(draft, path);
    flushToDisk(dirname(path));
  } catch (error) {
    if (systemCode(error) !== "EEXIST") throw error;
  } finally {
    fs.rmSync(draft, { force: true });
  }
  return path;
}
