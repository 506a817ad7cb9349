// Hadoop's globs: * ? [abc] [^a-c] {one,two} and the backslash. Glob libraries also give meaning to
// parentheses and a leading !, which here are ordinary parts of a name. ** is special only where a caller asks.

import { badOptionError } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import {
  joinLocation,
  locationBasename,
  parentLocation,
  pathInStore,
  storeRootOf,
} from "../../model/files/locations.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";
import type { StoreLister, ListedChild, StoreEntry } from "../store.ts";
import { isHiddenName } from "../output-layout.ts";

const MAX_ALTERNATIVES = 100_000;
/** A limit on all the strings that expanding braces creates, including intermediate ones and their overhead. */
const MAX_EXPANSION_BYTES = 256 * MiB;
const STRING_OVERHEAD_BYTES = 32;

/**
 * The paths that match so far. An entry is null if a listing gave only the name, and undefined if no listing had it.
 */
type GlobMatches = Map<string, StoreEntry | null | undefined>;

/** Yields each of the folders, and each folder that `**` matches below them, with its children. */
export type FolderWalk = (folders: string[]) => AsyncIterable<[folder: string, children: ListedChild[]]>;

interface NameMatcher {
  test(name: string): boolean;
}

/** A star, or a test of one character. */
type GlobElement = "*" | ((codePoint: number) => boolean);

export const escapeGlob = (path: string): string => path.replace(/[*?[\]{}\\]/g, "\\$&");
export const unescapeGlob = (pattern: string): string => pattern.replace(/\\(.)/gs, "$1");

/** Whether `**` is a whole name in the pattern, or in one of the alternatives of its braces. */
export function hasGlobstar(pattern: string): boolean {
  return /[/{,]\*\*([/},]|$)/.test(pattern);
}

/** The file that a pattern names, or the folder in which its wildcards start. */
export function globBaseOf(pattern: string): string {
  const path = pathInStore(pattern);
  const [fixed] = /^(?:\\.|[^*?[{\\])*/s.exec(path)!;
  return storeRootOf(pattern) + unescapeGlob(fixed === path ? path : fixed.slice(0, fixed.lastIndexOf("/") || 1));
}

/** Splits at the commas that are outside braces. */
export function splitAtTopLevelCommas(text: string): string[] {
  const parts = [""];
  let depth = 0;
  for (const [token] of text.matchAll(/\\.|./gs)) {
    if (token === "{") depth++;
    else if (token === "}" && depth > 0) depth--;
    if (token === "," && depth === 0) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return parts;
}

/**
 * The paths that match an absolute pattern, in the order of their names. Without `walk`, `**` means `*`.
 * `onUnreachable` is called for a name that is listed but cannot be opened, such as a broken link.
 */
export async function expandGlob(
  store: StoreLister,
  pattern: string,
  walk?: FolderWalk,
  onUnreachable?: (path: string) => void,
): Promise<StoreEntry[]> {
  const found: GlobMatches = new Map();
  for (const alternative of expandBraces(pathInStore(pattern))) {
    let matches: GlobMatches = new Map([[`${storeRootOf(pattern)}/`, undefined]]);
    const segments = alternative.split("/").filter(Boolean);
    const globstarAt = walk && segments.includes("**") ? segments.indexOf("**") : segments.length;
    for (const segment of segments.slice(0, globstarAt)) matches = await matchSegment(store, matches, segment);
    if (walk) matches = await matchFromGlobstar(store, matches, segments.slice(globstarAt), walk);
    for (const match of matches) found.set(...match);
  }
  const entries: StoreEntry[] = [];
  for (const path of [...found.keys()].toSorted()) {
    const entry = found.get(path) ?? (await store.stat(path));
    if (entry) entries.push(entry);
    else if (found.get(path) === null || path.includes("\ufffd")) onUnreachable?.(path);
  }
  return entries;
}

export function expandBraces(pattern: string): string[] {
  const limitError = (what: string) =>
    badOptionError(
      `The braces in ${quoteExcerpt(pattern)} make over the limit of ${what}.`,
      "Use * or [0-9] instead.",
    );
  let spentBytes = 0;
  const appendProduct = (starts: string[], ends: string[], into: string[] = []) => {
    if (into.length + starts.length * ends.length > MAX_ALTERNATIVES)
      throw limitError(`${formatCount(MAX_ALTERNATIVES)} alternatives`);
    for (const start of starts) {
      for (const end of ends) {
        spentBytes += start.length + end.length + STRING_OVERHEAD_BYTES;
        if (spentBytes > MAX_EXPANSION_BYTES) throw limitError(`${MAX_EXPANSION_BYTES / MiB} MiB of text`);
        into.push(start + end);
      }
    }
    return into;
  };
  // The open groups, innermost last, each with the expansions of the text before it and of its choices so far.
  const openGroups: { before: string[]; choices: string[] }[] = [];
  let expansions = [""];
  let textStart = 0;
  for (const at of findBraceDelimiters(pattern)) {
    const text = [pattern.slice(textStart, at)];
    if (pattern[at] === "{") openGroups.push({ before: appendProduct(expansions, text), choices: [] });
    else appendProduct(expansions, text, openGroups.at(-1)!.choices);
    const closed = pattern[at] === "}" ? openGroups.pop() : undefined;
    expansions = closed ? appendProduct(closed.before, closed.choices) : [""];
    textStart = at + 1;
  }
  return appendProduct(expansions, [pattern.slice(textStart)]);
}

/** Returns the positions of the groups' braces and commas. A brace that is never closed starts plain text. */
function findBraceDelimiters(pattern: string): number[] {
  const delimiters: number[] = [];
  let depth = 0;
  let closedCount = 0;
  for (const { 0: token, index } of pattern.matchAll(/\\.|[{,}]/gs)) {
    if (token === "{") depth++;
    if (depth > 0 && token.length === 1) delimiters.push(index);
    if (token === "}" && depth > 0) depth--;
    if (depth === 0) closedCount = delimiters.length;
  }
  return delimiters.slice(0, closedCount);
}

async function matchSegment(store: StoreLister, folders: GlobMatches, segment: string): Promise<GlobMatches> {
  const matcher = compileGlobSegment(segment);
  const matches: GlobMatches = new Map();
  for (const [folder, known] of folders) {
    if (!matcher) matches.set(resolveSegment(folder, unescapeGlob(segment)), undefined);
    else if ((known ?? (await store.stat(folder)))?.kind === "folder") {
      for (const { name, entry } of await store.list(folder))
        if (matcher.test(name)) matches.set(joinLocation(folder, name), entry ?? null);
    }
  }
  return matches;
}

/** Matches the segments from a pattern's first `**` on. A trailing `**` matches the folder before it. */
async function matchFromGlobstar(
  store: StoreLister,
  start: GlobMatches,
  segments: string[],
  walk: FolderWalk,
): Promise<GlobMatches> {
  let matches = start;
  for (const [index, segment] of segments.entries()) {
    if (segment === "**") continue;
    const followsGlobstar = segments[index - 1] === "**";
    matches = followsGlobstar
      ? await matchAtAnyDepth(await filterFolders(store, matches), segment, walk)
      : await matchSegment(store, matches, segment);
    // Otherwise the first * of **/*/* would enter the hidden folders that ** passed over.
    if (index < segments.length - 1 && !isHiddenName(segment))
      matches = new Map([...matches].filter(([path]) => !isHiddenName(locationBasename(path))));
  }
  if (segments.at(-1) !== "**") return matches;
  return new Map((await filterFolders(store, matches)).map((path) => [path, matches.get(path)]));
}

async function matchAtAnyDepth(folders: string[], segment: string, walk: FolderWalk): Promise<GlobMatches> {
  const matcher = compileGlobSegment(segment) ?? { test: (name) => name === unescapeGlob(segment) };
  const matches: GlobMatches = new Map();
  for await (const [folder, children] of walk(folders)) {
    for (const { name, entry } of children)
      if (matcher.test(name)) matches.set(joinLocation(folder, name), entry ?? null);
  }
  return matches;
}

async function filterFolders(store: StoreLister, matches: GlobMatches): Promise<string[]> {
  const folders: string[] = [];
  for (const [path, known] of matches)
    if ((known ?? (await store.stat(path)))?.kind === "folder") folders.push(path);
  return folders;
}

function resolveSegment(folder: string, name: string): string {
  if (name === ".") return folder;
  return name === ".." ? parentLocation(folder) : joinLocation(folder, name);
}

const codePointOf = (token: string) => unescapeGlob(token).codePointAt(0)!;

/** Returns null if the segment has no wildcard. */
export function compileGlobSegment(segment: string): NameMatcher | null {
  if (!/[*?[]/.test(segment)) return null;
  const tokens = segment.match(/\\.|./gsu) ?? ([] as string[]);
  const lastBracket = tokens.lastIndexOf("]");
  const elements: GlobElement[] = [];
  let hasWildcard = false;
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at]!;
    const codePoint = codePointOf(token);
    const end = token === "[" && at < lastBracket ? tokens.indexOf("]", at) : at;
    const isClass = end > at + 1;
    hasWildcard ||= isClass || token === "*" || token === "?";
    if (isClass) elements.push(parseCharacterClass(tokens.slice(at + 1, end), segment));
    else elements.push(token === "*" ? token : (given) => token === "?" || given === codePoint);
    if (isClass) at = end;
  }
  return hasWildcard ? { test: (name) => matchesElements(elements, name) } : null;
}

function parseCharacterClass(tokens: string[], segment: string): GlobElement {
  const isNegated = tokens.length > 1 && (tokens[0] === "!" || tokens[0] === "^");
  const ranges: [low: number, high: number][] = [];
  for (let at = isNegated ? 1 : 0; at < tokens.length; at++) {
    const low = codePointOf(tokens[at]!);
    if (tokens[at + 1] === "-" && at + 2 < tokens.length) at += 2;
    ranges.push([low, codePointOf(tokens[at]!)]);
  }
  if (ranges.every(([low, high]) => low <= high))
    return (codePoint) => ranges.some(([low, high]) => codePoint >= low && codePoint <= high) !== isNegated;
  throw badOptionError(
    `The pattern ${segment} has a range that runs backwards.`,
    "Write it from low to high, as in [0-9].",
  );
}

/**
 * Matches a name against a glob. After a mismatch, only the latest star is tried again. A regular expression would
 * try them all, which takes exponential time.
 */
function matchesElements(elements: GlobElement[], name: string): boolean {
  const codePoints = Array.from(name, (character) => character.codePointAt(0)!);
  let next = 0;
  let afterStar = -1;
  let starEnd = 0;
  for (let at = 0; at < codePoints.length;) {
    const element = elements[next];
    if (element === "*") {
      next++;
      afterStar = next;
      starEnd = at;
    } else if (element?.(codePoints[at]!)) {
      next++;
      at++;
    } else if (afterStar >= 0) {
      // Backtrack, with the latest star matching one more character.
      starEnd++;
      next = afterStar;
      at = starEnd;
    } else {
      return false;
    }
  }
  while (elements[next] === "*") next++;
  return next === elements.length;
}
