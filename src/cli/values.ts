// The values of options.

import { badOption } from "../model/errors.ts";
import { RESOURCE, RESOURCE_FORM } from "../model/names.ts";
import { DURATION_FORM, parseDuration } from "../util/units.ts";
import type { Resources } from "../model/spec.ts";
import { excerpt, formatCount } from "../util/text.ts";

export function wholeNumber(option: string, text: string, min: number, max = Number.MAX_SAFE_INTEGER): number {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${formatCount(max)}`;
  throw badOption(`${option} is ${excerpt(text)}.`, `It must be a whole number ${range}.`);
}

export function durationMs(option: string, text: string): number {
  const ms = parseDuration(text);
  if (ms) return ms;
  throw badOption(`${option} is ${excerpt(text)}.`, `It must be ${DURATION_FORM}.`);
}

export const durationOrZeroMs = (option: string, text: string): number =>
  /^0[a-z]*$/.test(text) ? 0 : durationMs(option, text);

export function matching(option: string, text: string, pattern: RegExp, form: string): string {
  if (pattern.test(text)) return text;
  throw badOption(`${option} is ${excerpt(text)}.`, `It must be ${form}.`);
}

/** `NAME=N`, in comma lists. */
export function namedAmounts(option: string, lists: string[]): Resources {
  const pairs = lists
    .flatMap((list) => list.split(","))
    .map((item) => matching(option, item, /^[^=]+=\d{1,15}$/, "NAME=N, such as licences=2").split("="));
  return Object.fromEntries(
    pairs.map(([name, amount]) => [matching(option, name!, RESOURCE, RESOURCE_FORM), Number(amount)]),
  );
}
