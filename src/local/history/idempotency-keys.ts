// The local history stores an idempotency key as a numbered series of links to job records, of which the last
// counts. Only one process can create each link, so two submissions can never both take the key or both replace its
// job.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import type { JobFingerprint, EnvironmentDigests } from "../../model/resubmission/fingerprint.ts";
import { systemErrorCode } from "../../model/errors.ts";
import { readLocalRecord, type LocalJobRecord } from "./local-job-record.ts";
import { listFileNames } from "./retention.ts";

export interface LocalIdempotencyKey {
  text: string;
  fingerprint: JobFingerprint;
  variables: EnvironmentDigests;
  retryFailed: boolean;
}

export interface IdempotencyKeyLookup {
  /** The job that has the key, if any. */
  holder: LocalJobRecord | null;
  /** The link that would take the key. Creating it fails once another job has taken the key. */
  nextLink: string;
}

export function lookUpKey(folder: string, text: string): IdempotencyKeyLookup {
  const prefix = `key-${createHash("sha256").update(text).digest("hex")}.`;
  const linkNumbers = listFileNames(folder)
    .filter((name) => name.startsWith(prefix))
    .map((name) => Number(name.slice(prefix.length)));
  const last = Math.max(0, ...linkNumbers);
  return { holder: readLocalRecord(join(folder, prefix + last)), nextLink: join(folder, prefix + (last + 1)) };
}

/** Returns false if something exists at the path already. */
export function tryCreateSymlink(target: string, path: string): boolean {
  try {
    fs.symlinkSync(target, path);
    return true;
  } catch (error) {
    if (systemErrorCode(error) === "EEXIST") return false;
    throw error;
  }
}
