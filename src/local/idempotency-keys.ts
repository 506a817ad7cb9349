// A key is a series of links to runs' records. Each is made exclusively, so two runs can never both take the key or both
// replace its job.

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import type { Essence, VariableDigests } from "../model/fingerprint.ts";
import { systemCode } from "../model/errors.ts";
import { readRun, type RunRecord } from "./run-record.ts";

export interface RunKey {
  text: string;
  essence: Essence;
  variables: VariableDigests;
  retryFailed: boolean;
}

export interface KeyState {
  /** The run that has the key, if any. */
  holder: RunRecord | null;
  /** The link that would take the key. It cannot be made once another run has taken the key. */
  nextLink: string;
}

export function lookUpKey(folder: string, text: string): KeyState {
  const prefix = `key-${createHash("sha256").update(text).digest("hex")}.`;
  const names = fs.existsSync(folder) ? fs.readdirSync(folder) : [];
  const last = Math.max(
    0,
    ...names.flatMap((name) => (name.startsWith(prefix) ? Number(name.slice(prefix.length)) : [])),
  );
  return { holder: readRun(join(folder, prefix + last)), nextLink: join(folder, prefix + (last + 1)) };
}

export function linkExclusively(target: string, path: string): boolean {
  try {
    fs.symlinkSync(target, path);
    return true;
  } catch (error) {
    if (systemCode(error) === "EEXIST") return false;
    throw error;
  }
}
