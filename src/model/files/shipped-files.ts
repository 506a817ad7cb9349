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

/** The source as messages and lists show it. A URL's query is left out, because it may be a signature. */
export const sourceLabel = (source: string): string =>
  isUrlSource(source) && !isRemoteLocation(source) ? source.replace(/\?.*/s, "?…") : source;

export const knownSha256Of = (file: ShippedFile): string | null => file.staged?.sha256 ?? file.sha256 ?? null;

/** Each prefix ends in a slash. A URL that a server might resolve to a path outside its prefix is never public. */
export function isPublicFile({ source, visibility }: ShippedFile, prefixes: string[]): boolean {
  if (!isUrlSource(source) || isRemoteLocation(source) || visibility === "job") return false;
  const { href, pathname } = new URL(source);
  return !/%(2f|5c|25)|\.\./i.test(pathname) && prefixes.some((prefix) => href.startsWith(prefix));
}

/**
 * The key by which the tracker knows which workers have some version of a file. The key reveals nothing about the
 * file.
 */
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
