// When two submissions with one key are the same job.

import { createHash } from "node:crypto";
import { refusal } from "./errors.ts";
import type { JobId } from "./ids.ts";
import { hashOf, labelOf } from "./sources.ts";
import type { JobSpec } from "./spec.ts";
import type { JobState } from "./status.ts";
import { excerpt } from "./wording.ts";

/** A digest of each part of a job. */
export type Essence = Record<string, string>;

/**
 * It leaves out what changes by itself from one shell, day or checkout to the next: a command's inherited environment,
 * where its files came from, their credentials, and what the submitter saw.
 */
export function essenceOf(spec: JobSpec): Essence {
  const {
    landmarks: _seen,
    stores: _credentials,
    showStderr: _shown,
    taskVariables: _ours,
    submitDirectory,
    environment,
    files,
    ...rest
  } = spec;
  const runsInPlace = spec.kind === "command" && !spec.sandbox;
  const parts = {
    ...rest,
    folder: runsInPlace ? submitDirectory : null,
    environment: spec.kind === "command" ? null : environment,
    files: files.map((file) => ({
      name: file.name,
      archive: file.archive,
      content: hashOf(file) ?? labelOf(file.source),
    })),
  };
  return Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, digestOf(part)]));
}

/** A part that only one of them has came with a later release, and does not tell them apart. */
export function checkSameJob(key: string, earlierJob: JobId, earlier: Essence, later: Essence): void {
  const differing = Object.keys(later).filter((name) => name in earlier && earlier[name] !== later[name]);
  if (differing.length === 0) return;
  throw refusal(
    "KEY_CONFLICT",
    `The key ${excerpt(key)} belongs to ${earlierJob}, which differs from this job in: ${differing.join(", ")}.`,
    "Give this job another key. If that one failed or was killed, --retry-failed replaces it.",
  );
}

export const isReplaceable = (state: JobState): boolean => state === "FAILED" || state === "KILLED";

function digestOf(part: unknown): string {
  const inOrder = (_name: string, value: unknown) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return createHash("sha256").update(JSON.stringify(part, inOrder)).digest("base64url");
}
