// Translates Java's regular expressions to JavaScript's, and refuses the constructs that have no equivalent.

import { badOptionError, errorMessage } from "../../model/errors.ts";
import type { RegexSpec } from "../../model/record-formats.ts";
import { quoteExcerpt } from "../../util/text.ts";

/**
 * Cuts a pattern into tokens. In order, the alternatives are a `\Q…\E` quotation, a property such as `\p{Alpha}`, any
 * other escape, a count such as `{2,5}`, the start of a class, the intersection `&&`, and any one character.
 */
const TOKENS = /\\Q.*?(?:\\E|$)|\\[pP]\{\w+\}|\\.|\{\d+(?:,\d*)?\}|\[\^?\]?|&&|./gsu;
const SPACE = " \\t-\\r";
/** The character classes that Java defines in terms of ASCII. `\S` is everything but ASCII's white space. */
const ASCII_CLASSES: Record<string, string> = {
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
// In JavaScript, `[^]` matches any character. Unlike `^` and `$`, these two anchors do not depend on the flag `m`.
const AT_START = "(?<![^])";
const AT_END = "(?![^])";
const NOT_INSIDE_CRLF = "(?!(?<=\\r)\\n)";
/** Up to version 18, Java's `\b` takes a letter or digit of any script, with its accents, as part of a word. */
const LETTER_WITH_ACCENTS = "[\\p{L}\\p{Nd}]\\p{Mn}*";
const AFTER_WORD = `(?<=_|${LETTER_WITH_ACCENTS})`;
const BEFORE_WORD = `(?:(?=[\\p{L}\\p{Nd}_])|(?<=${LETTER_WITH_ACCENTS})(?=\\p{Mn}))`;
const WORD_BOUNDARY = `(?:${AFTER_WORD}(?!${BEFORE_WORD})|(?!${AFTER_WORD})${BEFORE_WORD})`;

/** What a pattern is matched against. Among the bytes of UTF-8, 0x85 is part of a character and ends no line. */
type MatchTarget = "text" | "bytes";

/** The tokens outside a class whose meaning depends on what a line or a word is. */
function contextualTokens(javaFlags: string, target: MatchTarget): Map<string, string> {
  const breaks = target === "text" ? "\\n\\r\\x85\\u2028\\u2029" : "\\n\\r";
  const beforeLastBreak = `(?=${NOT_INSIDE_CRLF}(?:\\r\\n|[${breaks}])?${AT_END})`;
  const isMultiline = javaFlags.includes("m");
  return new Map([
    ["\\A", AT_START],
    ["\\z", AT_END],
    ["\\Z", beforeLastBreak],
    ["\\b", WORD_BOUNDARY],
    ["\\B", `(?!${WORD_BOUNDARY})`],
    [".", javaFlags.includes("s") ? "." : `[^${breaks}]`],
    ["^", isMultiline ? `(?=(?<![^${breaks}])${NOT_INSIDE_CRLF}[^])` : AT_START],
    ["$", isMultiline ? `(?=${NOT_INSIDE_CRLF}(?![^${breaks}]))` : beforeLastBreak],
  ]);
}

/** Writes each ASCII space and punctuation character as `\xNN`, which is literal both inside and outside a class. */
const escapeLiteral = (text: string) =>
  text.replace(/[ -/:-@[-`{-~]/g, (symbol) => `\\x${symbol.charCodeAt(0).toString(16)}`);

/** `label` names the pattern in error messages. */
export function translateJavaPattern(java: string, label: string, target: MatchTarget = "text"): RegexSpec {
  const unsupportedPatternError = (reason: string, remedy: string) =>
    badOptionError(`${label} is ${quoteExcerpt(java)}, which Howdah cannot match: ${reason}.`, remedy);
  const [prefix = "", javaFlags = ""] = /^\(\?([imsu]+)\)/.exec(java) ?? [];
  if (javaFlags.includes("i") && !javaFlags.includes("u") && /[^ -~]/.test(java))
    throw unsupportedPatternError(
      "it has both the flag (?i) and a character that is not printable ASCII",
      "Use (?iu), which ignores the case of all letters. In Java, (?i) ignores the case of ASCII letters only.",
    );

  const contextual = contextualTokens(javaFlags, target);
  let source = "";
  let isInClass = false;
  let followsSet = false;
  for (const [token] of java.slice(prefix.length).matchAll(TOKENS)) {
    const isUntranslatableInClass = findNegatedAsciiClass(token) || token === "&&" || token.startsWith("[");
    if (token === "\\v")
      throw unsupportedPatternError("\\v is not supported", "List the line breaks in a class, such as [\\n\\r].");
    if (isInClass && isUntranslatableInClass)
      throw unsupportedPatternError(
        `${token} is not supported inside a character class`,
        "List the class's characters and ranges directly. For a literal [ or &, write \\[ or \\&.",
      );
    source += translateToken(token, { isInClass, followsSet }, contextual);
    if (token.startsWith("[")) isInClass = true;
    else if (token === "]") isInClass = false;
    followsSet = /^\\([wWdDsS]$|[pP]\{)/.test(token);
  }
  const flags = `u${["i", "m", "s"].filter((flag) => javaFlags.includes(flag)).join("")}`;
  try {
    new RegExp(source, flags).test("");
    return { source, flags };
  } catch (error) {
    // V8's message repeats the translated pattern, and ends with the reason.
    throw unsupportedPatternError(
      errorMessage(error).split(": ").at(-1)!.toLowerCase(),
      "Check its syntax, and write it without possessive quantifiers, atomic groups, and flags after its start.",
    );
  }
}

/** For a token such as `\P{Alpha}`, returns the characters that it excludes. */
const findNegatedAsciiClass = (token: string) =>
  token.startsWith("\\P") ? ASCII_CLASSES[token.replace("P", "p")] : undefined;

/** `followsSet` says whether the previous token was a set such as `\w`. */
function translateToken(
  token: string,
  { isInClass, followsSet }: { isInClass: boolean; followsSet: boolean },
  contextual: Map<string, string>,
): string {
  if (token.startsWith("\\Q")) return escapeLiteral(token.slice(2).replace(/\\E$/, ""));
  const included = ASCII_CLASSES[token];
  if (included) return isInClass ? included : `[${included}]`;
  const excluded = findNegatedAsciiClass(token);
  if (excluded) return `[^${excluded}]`;
  if (/^\\[^a-z\d]$/iu.test(token)) return escapeLiteral(token.slice(1));
  // In Java, a closing bracket at the start of a class stands for itself.
  if (token.startsWith("[")) return token.replace("]", "\\]");
  // In Java, a hyphen after a set stands for itself.
  if (isInClass) return followsSet && token === "-" ? escapeLiteral(token) : token;
  if (token === "]" || token === "}") return escapeLiteral(token);
  return contextual.get(token) ?? token;
}

/** The empty alternative makes the pattern match the empty string, and the match has an entry for every group. */
export const countCaptureGroups = ({ source, flags }: RegexSpec): number =>
  new RegExp(`|${source}`, flags).exec("")!.length - 1;
