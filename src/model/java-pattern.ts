// Java's regular expressions are nearly JavaScript's. This rewrites what differs, and refuses what it cannot.

import { badOption, messageOf } from "./errors.ts";
import type { Pattern } from "./record-formats.ts";
import { excerpt } from "./wording.ts";

const TOKENS = /\\Q.*?(?:\\E|$)|\\[pP]\{\w+\}|\\.|\{\d+(?:,\d*)?\}|\[\^?\]?|&&|./gsu;
const SPACE = " \\t-\\r";
/** In Java these know only ASCII. */
const SETS: Record<string, string> = {
  "\\s": SPACE,
  "\\S": "\\x00-\\x08\\x0e-\\x1f!-\\u{10ffff}",
  "\\p{Space}": SPACE,
  "\\p{Blank}": " \\t",
  "\\p{Lower}": "a-z",
  "\\p{Upper}": "A-Z",
  "\\p{Alpha}": "a-zA-Z",
  "\\p{Digit}": "0-9",
  "\\p{XDigit}": "0-9a-fA-F",
  "\\p{Alnum}": "a-zA-Z0-9",
  "\\p{Punct}": "!-\\/:-@\\[-`\\{-~",
  "\\p{Graph}": "!-~",
  "\\p{Print}": " -~",
  "\\p{Cntrl}": "\\x00-\\x1f\\x7f",
};
const BEFORE_LAST_BREAK = "(?=(?:\\r\\n?|\\n)?(?![^]))";
const ANCHORS: Record<string, string> = { "\\A": "(?<![^])", "\\z": "(?![^])", "\\Z": BEFORE_LAST_BREAK };

const literal = (text: string) =>
  text.replace(/[ -/:-@[-`{-~]/g, (mark) => `\\x${mark.charCodeAt(0).toString(16)}`);

/** `what` names the pattern in errors. */
export function translateJavaPattern(java: string, what: string): Pattern {
  const refuse = (reason: string) =>
    badOption(
      `${what} is ${excerpt(java)}, which Howdah cannot match: ${reason}.`,
      "Write it without possessive quantifiers, atomic groups, classes inside classes, and flags after its start.",
    );
  const [prefix = "", javaFlags = ""] = /^\(\?([imsu]+)\)/.exec(java) ?? [];
  if (javaFlags.includes("i") && !javaFlags.includes("u") && /[^ -~]/.test(java))
    throw refuse("(?i) is to ignore the case of ASCII letters only, where (?iu) would do so for all");

  let [source, isInClass, followsSet] = ["", false, false];
  for (const [token] of java.slice(prefix.length).matchAll(TOKENS)) {
    const negated = token.startsWith("\\P") ? SETS[token.replace("P", "p")] : undefined;
    if (token === "\\v" || (isInClass && (negated || token === "&&" || token.startsWith("["))))
      throw refuse(`${token} has another meaning here`);
    if (token.startsWith("\\Q")) source += literal(token.slice(2).replace(/\\E$/, ""));
    else if (Object.hasOwn(SETS, token)) source += isInClass ? SETS[token] : `[${SETS[token]}]`;
    else if (negated) source += `[^${negated}]`;
    else if (/^\\[^a-z\d]$/iu.test(token)) source += literal(token.slice(1));
    else if (token.startsWith("[")) [source, isInClass] = [source + token.replace("]", "\\]"), true];
    // In Java, a hyphen after a set such as \w stands for itself.
    else if (isInClass && followsSet && token === "-") source += literal(token);
    else if (isInClass) [source, isInClass] = [source + token, token !== "]"];
    else if (token === "]" || token === "}") source += literal(token);
    else if (token === "$" && !javaFlags.includes("m")) source += BEFORE_LAST_BREAK;
    else source += ANCHORS[token] ?? token;
    followsSet = /^\\([wWdDsS]$|[pP]\{)/.test(token);
  }
  const flags = `u${["i", "m", "s"].filter((flag) => javaFlags.includes(flag)).join("")}`;
  try {
    new RegExp(source, flags).test("");
    return { source, flags };
  } catch (error) {
    throw refuse(messageOf(error).split(": ").at(-1)!.toLowerCase());
  }
}

export const groupsIn = ({ source, flags }: Pattern): number =>
  new RegExp(`|${source}`, flags).exec("")!.length - 1;
