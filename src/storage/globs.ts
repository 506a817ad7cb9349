// Hadoop's globs: * ? [abc] [^a-c] {one,two} and the backslash. Glob libraries also give meaning to
// parentheses, a leading ! and **, which here are ordinary parts of a name.

import { badOption } from "../model/errors.ts";
import { childOf, parentOf, pathIn, rootOf } from "../model/locations.ts";
import type { Entry, Store } from "./store.ts";

const MAX_ALTERNATIVES = 100_000;

/** By path, with what a listing has already said of it. */
type Matches = Map<string, Entry | undefined>;

export const escapeGlob = (path: string): string => path.replace(/[*?[\]{}\\]/g, "\\$&");
export const unescapeGlob = (pattern: string): string => pattern.replace(/\\(.)/gs, "$1");

/** The file that a pattern names, or the folder in which its wildcards start. */
export function fixedPartOf(pattern: string): string {
  const path = pathIn(pattern);
  const [fixed] = /^(?:\\.|[^*?[{\\])*/s.exec(path)!;
  return rootOf(pattern) + unescapeGlob(fixed === path ? path : fixed.slice(0, fixed.lastIndexOf("/") || 1));
}

/** Splits at the commas that are outside braces. */
export function splitAtCommas(text: string): string[] {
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

/** The paths that match an absolute pattern, in the order of their names. */
export async function expandGlob(store: Store, pattern: string): Promise<Entry[]> {
  const found: Matches = new Map();
  for (const alternative of expandBraces(pathIn(pattern))) {
    let matches: Matches = new Map([[`${rootOf(pattern)}/`, undefined]]);
    for (const segment of alternative.split("/").filter(Boolean)) matches = await descend(store, matches, segment);
    for (const match of matches) found.set(...match);
  }
  const entries: Entry[] = [];
  for (const path of [...found.keys()].toSorted()) {
    const entry = found.get(path) ?? (await store.stat(path));
    if (entry) entries.push(entry);
  }
  return entries;
}

export function expandBraces(pattern: string): string[] {
  const finished: string[] = [];
  for (const waiting = [pattern]; waiting.length > 0;) {
    const text = waiting.pop()!;
    const group = firstBraces(text);
    if (!group) finished.push(text);
    else waiting.push(...splitAtCommas(group.inside).map((choice) => group.before + choice + group.after));
    if (finished.length > MAX_ALTERNATIVES) {
      throw badOption(
        `The braces in ${pattern} make over ${MAX_ALTERNATIVES} alternatives.`,
        "Use * or [0-9] instead.",
      );
    }
  }
  return finished;
}

function firstBraces(text: string): { before: string; inside: string; after: string } | null {
  let depth = 0;
  let open = 0;
  for (const { 0: token, index } of text.matchAll(/\\.|[{}]/gs)) {
    if (token === "{" && depth++ === 0) open = index;
    if (token === "}" && depth > 0 && --depth === 0) {
      return { before: text.slice(0, open), inside: text.slice(open + 1, index), after: text.slice(index + 1) };
    }
  }
  return null;
}

async function descend(store: Store, folders: Matches, segment: string): Promise<Matches> {
  const [matcher, matches]: [RegExp | null, Matches] = [matcherFor(segment), new Map()];
  for (const [folder, known] of folders) {
    if (!matcher) matches.set(step(folder, unescapeGlob(segment)), undefined);
    else if ((known ?? (await store.stat(folder)))?.kind === "folder") {
      for (const { name, entry } of await store.list(folder))
        if (matcher.test(name)) matches.set(childOf(folder, name), entry);
    }
  }
  return matches;
}

const step = (folder: string, name: string) =>
  name === "." ? folder : name === ".." ? parentOf(folder) : childOf(folder, name);

const literal = (character: string) => `\\u{${character.codePointAt(0)!.toString(16)}}`;

/** Null when the segment has no wildcard. */
export function matcherFor(segment: string): RegExp | null {
  let source = "";
  let wild = false;
  for (const [token, negation, members] of segment.matchAll(/\[([!^]?)((?:\\.|[^\]])+)\]|\*+|\\.|./gsu)) {
    const isWildcard = members !== undefined || token === "?" || token.startsWith("*");
    wild ||= isWildcard;
    if (!isWildcard) source += literal(unescapeGlob(token));
    else if (members === undefined) source += token === "?" ? "." : ".*";
    else
      source += `[${negation ? "^" : ""}${members.replace(/\\.|[^-]/gsu, (member) => literal(unescapeGlob(member)))}]`;
  }
  try {
    return wild ? new RegExp(`^${source}$`, "su") : null;
  } catch {
    throw badOption(
      `The pattern ${segment} has a range that runs backwards.`,
      "Write it from low to high, as in [0-9].",
    );
  }
}
