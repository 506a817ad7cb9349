// Where a job's files come from, and who may share a worker's copy of one.

import { createHash } from "node:crypto";
import { fileURLToPath } from "node:url";
import { HowdahError } from "../errors.ts";
import { isRemoteLocation } from "./locations.ts";
import type { ShippedFile } from "../spec.ts";

export const isUrlSource = (source: string): boolean => !source.startsWith("/");

/** Null for a source that is on the web. */
export function locationOfSource(source: string): string | null {
  if (!isUrlSource(source) || isRemoteLocation(source)) return source;
  return source.startsWith("file:") ? fileURLToPath(source) : null;
}

/** For messages and lists. A query may be a signature. */
export const sourceLabel = (source: string): string =>
  isUrlSource(source) && !isRemoteLocation(source) ? source.replace(/\?.*/s, "?…") : source;

export const knownSha256Of = (file: ShippedFile): string | null => file.staged?.sha256 ?? file.sha256 ?? null;

/** Prefixes end in a slash. A path that a server might resolve to somewhere outside one is never public. */
export function isPublicFile({ source, visibility }: ShippedFile, prefixes: string[]): boolean {
  if (!isUrlSource(source) || isRemoteLocation(source) || visibility === "job") return false;
  const { href, pathname } = new URL(source);
  return !/%(2f|5c|25)|\.\./i.test(pathname) && prefixes.some((prefix) => href.startsWith(prefix));
}

/** By this a tracker knows which workers have a file, in some version. It gives nothing of the file away. */
export function computeCacheHintKey(file: ShippedFile, user: string, publicPrefixes: string[]): string {
  const identity = isPublicFile(file, publicPrefixes)
    ? ["", file.source]
    : [user, knownSha256Of(file) ?? file.source];
  return createHash("sha256")
    .update(JSON.stringify([...identity, file.archive]))
    .digest("hex")
    .slice(0, 24);
}

export function checksumMismatchError(label: string, found: string, expected: string): HowdahError {
  return new HowdahError("CHECKSUM_MISMATCH", `${label} has the SHA-256 ${found}, and should have ${expected}.`, {
    remedy: "Check the hash, and whether the source has changed.",
  });
}

export function notShippableError(path: string): HowdahError {
  return new HowdahError("FILE_MISSING", `${path}, which the job ships, is neither a file nor a folder.`, {
    remedy: "Save it to a file first.",
  });
}
