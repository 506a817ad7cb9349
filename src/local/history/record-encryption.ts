// The key that encrypts a user's local logs, and the private part of the user's local job records.

import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { howdahError, systemErrorCode, type HowdahError } from "../../model/errors.ts";
import { generateSecret } from "../../net/secrets.ts";
import { flushToDisk } from "../../storage/local-fs/file-operations.ts";
import { xdgFolder } from "../../system/user.ts";
import { Vault } from "../../system/vault.ts";

/**
 * The key is kept apart from the records, so that a copy of either folder alone gives nothing away. The second place
 * is for a user whose configuration is read-only, as it is in many containers.
 */
const recordKeyPaths = (): [preferred: string, fallback: string] => [
  join(xdgFolder("config"), "records.key"),
  join(xdgFolder("state"), "records.key"),
];

/** Returns the vault to encrypt with, and creates its key if there is none yet. */
export function openRecordVault(): Vault {
  const [preferred, fallback] = recordKeyPaths();
  const existing = [preferred, fallback].find((path) => fs.existsSync(path));
  if (existing) return vaultAt(existing);
  try {
    return vaultAt(createKey(preferred));
  } catch {
    return vaultAt(createKey(fallback));
  }
}

/**
 * Decrypts with whichever of the user's keys fits. Its methods return null if the key is gone or the data is
 * damaged.
 */
export class RecordDecrypter {
  /** Each key is read when it is first needed. */
  readonly #vaults = new Map<string, Vault>();

  decrypt(ciphertext: string, associatedData: string): string | null {
    return this.#tryEachKey((vault) => vault.decrypt(ciphertext, associatedData));
  }

  decryptBytes(ciphertext: Uint8Array, associatedData: string): Buffer | null {
    return this.#tryEachKey((vault) => vault.decryptBytes(ciphertext, associatedData));
  }

  #tryEachKey<T>(decrypt: (vault: Vault) => T): T | null {
    for (const path of recordKeyPaths()) {
      try {
        const vault = this.#vaults.get(path) ?? vaultAt(path);
        this.#vaults.set(path, vault);
        return decrypt(vault);
      } catch {
        continue; // The key is missing, or is not the one that encrypted the data.
      }
    }
    return null;
  }
}

export function recordKeyLostError(job: string): HowdahError {
  return howdahError(
    "NOT_FOUND",
    `The command and environment of ${job} are encrypted, and ${recordKeyPaths()[0]} is missing or is another key.`,
    "Restore that file, or submit the job anew. If it had a --key, give it another.",
  );
}

const vaultAt = (path: string) => new Vault(fs.readFileSync(path, "utf8"));

/**
 * Creates a key file. A hard link makes the file appear whole, and lets only one of several concurrent jobs create
 * it.
 */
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
