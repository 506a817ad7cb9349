// Parsers for the values of options. Each takes the option's name, for its error message.

import { badOptionError, type HowdahError } from "../model/errors.ts";
import { RESOURCE_NAME_PATTERN, RESOURCE_NAME_DESCRIPTION } from "../model/name-patterns.ts";
import type { Resources } from "../model/spec.ts";
import { quoteExcerpt, formatCount } from "../util/text.ts";
import { DURATION_DESCRIPTION, parseDuration } from "../util/units.ts";

export const missingValueError = (option: string): HowdahError =>
  badOptionError(`The option ${option} has no value.`, "Check for a variable that is not set.");

/** `expected` completes the sentence "It must be …". */
export const badValueError = (option: string, text: string, expected: string): HowdahError =>
  badOptionError(`${option} is ${quoteExcerpt(text)}.`, `It must be ${expected}.`);

export function parseIntegerOption(
  option: string,
  text: string,
  min: number,
  max = Number.MAX_SAFE_INTEGER,
): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${formatCount(max)}`;
  throw badValueError(option, text, `a whole number ${range}`);
}

/** Returns milliseconds, and refuses zero. */
export function parseDurationOption(option: string, text: string): number {
  const ms = parseDuration(text);
  if (ms) return ms;
  throw badValueError(option, text, DURATION_DESCRIPTION);
}

export const parseDurationOrZeroOption = (option: string, text: string): number =>
  /^0[a-z]*$/.test(text) ? 0 : parseDurationOption(option, text);

export function checkOptionPattern(option: string, text: string, pattern: RegExp, expected: string): string {
  if (pattern.test(text)) return text;
  throw badValueError(option, text, expected);
}

/** Parses a comma list of `NAME=N`. */
export function parseResourceAmounts(option: string, list: string): Resources {
  const pairs = list.split(",").map((item) => {
    checkOptionPattern(option, item, /^[^=]+=\d{1,15}$/, "NAME=N, such as licences=2");
    const [name = "", amount] = item.split("=");
    checkOptionPattern(option, name, RESOURCE_NAME_PATTERN, RESOURCE_NAME_DESCRIPTION);
    return [name, Number(amount)] as const;
  });
  return Object.fromEntries(pairs);
}
