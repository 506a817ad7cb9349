// Decides whether an input is a path or a glob, and finds what it matches.

import { hasErrorCode, systemErrorCode } from "../../model/errors.ts";
import { joinLocation, pathInStore, storeRootOf } from "../../model/files/locations.ts";
import { escapeGlob, expandGlob, globBaseOf, unescapeGlob, type FolderWalk } from "./globs.ts";
import type { StoreLister, StoreEntry } from "../store.ts";

export interface PatternMatches {
  entries: StoreEntry[];
  /** The wildcard-free start of the pattern. */
  base: string;
  /** Names that a wildcard matched, and that lead to nothing. */
  unreachable: string[];
}

const GLOB_CHARACTER = /[*?[\]{}\\]/;

/**
 * A path that exists is that path, whatever characters it holds. Anything else is a glob. If the glob matches nothing,
 * its leading folders that exist are taken as they are written, as in `run[1]/*.txt`.
 */
export async function matchInputPattern(
  store: StoreLister,
  pattern: string,
  walk?: FolderWalk,
): Promise<PatternMatches> {
  const expand = async (glob: string) => {
    const unreachable: string[] = [];
    const entries = await expandGlob(store, glob, walk, (path) => unreachable.push(path));
    return { entries, base: globBaseOf(glob), unreachable };
  };
  const { path, rest } = await splitLiteralPrefix(store, pattern);
  const literal = rest.length === 0 ? await tryStat(store, path) : null;
  if (literal) return { entries: [literal], base: path, unreachable: [] };
  const matches = await expand(pattern);
  const belowPrefix = joinLocation(storeRootOf(path) + escapeGlob(pathInStore(path)), ...rest);
  return matches.entries.length > 0 || rest.length === 0 || belowPrefix === pattern ? matches : expand(belowPrefix);
}

/** Resolves to null for a loop of links, as `stat` does for any other broken link. */
export async function statUnlessBroken(store: StoreLister, path: string): Promise<StoreEntry | null> {
  try {
    return await store.stat(path);
  } catch (error) {
    if (systemErrorCode(error) === "ELOOP") return null;
    throw error;
  }
}

/** Splits a pattern before its first name that holds glob characters and is not the name of anything. */
async function splitLiteralPrefix(store: StoreLister, pattern: string): Promise<{ path: string; rest: string[] }> {
  const segments = pathInStore(pattern).split("/").filter(Boolean);
  let path = `${storeRootOf(pattern)}/`;
  for (const [index, segment] of segments.entries()) {
    const child = GLOB_CHARACTER.test(segment)
      ? await findChild(store, path, segment)
      : joinLocation(path, segment);
    if (child === null) return { path, rest: segments.slice(index) };
    path = child;
  }
  return { path, rest: [] };
}

/**
 * Returns the child that `segment` names, as written or unescaped, or null. A backslash may be part of a name, or an
 * escape, as in the working folder that is put before a relative pattern.
 */
async function findChild(store: StoreLister, folder: string, segment: string): Promise<string | null> {
  for (const name of new Set([segment, unescapeGlob(segment)])) {
    if (await tryStat(store, joinLocation(folder, name))) return joinLocation(folder, name);
  }
  return null;
}

/**
 * Like `stat`, but any error other than an unavailable store gives null, because a glob may not be a valid name in the
 * store. Expanding the glob meets any real error again.
 */
async function tryStat(store: StoreLister, path: string): Promise<StoreEntry | null> {
  try {
    return await store.stat(path);
  } catch (error) {
    if (hasErrorCode(error, "STORE_UNAVAILABLE")) throw error;
    return null;
  }
}
