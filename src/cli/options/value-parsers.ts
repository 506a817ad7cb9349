// The values of options.

import { badOptionError } from "../../model/errors.ts";
import { RESOURCE_NAME_PATTERN, RESOURCE_NAME_DESCRIPTION } from "../../model/name-patterns.ts";
import { DURATION_DESCRIPTION, parseDuration } from "../../util/units.ts";
import type { Resources } from "../../model/spec.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";

export function parseIntegerOption(
  option: string,
  text: string,
  min: number,
  max = Number.MAX_SAFE_INTEGER,
): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${formatCount(max)}`;
  throw badOptionError(`${option} is ${quoteExcerpt(text)}.`, `It must be a whole number ${range}.`);
}

export function parseDurationOption(option: string, text: string): number {
  const ms = parseDuration(text);
  if (ms) return ms;
  throw badOptionError(`${option} is ${quoteExcerpt(text)}.`, `It must be ${DURATION_DESCRIPTION}.`);
}

export const parseDurationOrZeroOption = (option: string, text: string): number =>
  /^0[a-z]*$/.test(text) ? 0 : parseDurationOption(option, text);

export function checkOptionPattern(option: string, text: string, pattern: RegExp, expected: string): string {
  if (pattern.test(text)) return text;
  throw badOptionError(`${option} is ${quoteExcerpt(text)}.`, `It must be ${expected}.`);
}

/** `NAME=N`, in comma lists. */
export function parseResourceAmounts(option: string, lists: string[]): Resources {
  const pairs = lists
    .flatMap((list) => list.split(","))
    .map((item) => checkOptionPattern(option, item, /^[^=]+=\d{1,15}$/, "NAME=N, such as licences=2").split("="));
  return Object.fromEntries(
    pairs.map(([name, amount]) => [
      checkOptionPattern(option, name!, RESOURCE_NAME_PATTERN, RESOURCE_NAME_DESCRIPTION),
      Number(amount),
    ]),
  );
}
