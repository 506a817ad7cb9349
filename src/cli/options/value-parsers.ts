// Parsers to put in the `parse` field of an option.

import { parseSizeOption } from "../../client/specs/common-options.ts";
import { checkOptionPattern, parseIntegerOption } from "../../terminal/option-values.ts";
import type { ValueParser } from "../parser/options.ts";

export const integer =
  (min: number, max?: number): ValueParser<number> =>
  (option, text) =>
    parseIntegerOption(option, text, min, max);

/** `expected` completes the sentence "It must be …". */
export const matching =
  (pattern: RegExp, expected: string): ValueParser<string> =>
  (option, text) =>
    checkOptionPattern(option, text, pattern, expected);

/** Gives bytes. */
export const size: ValueParser<number> = (option, text) => parseSizeOption(text, option);

export const folder = matching(/./, "a folder");

export const port = integer(0, 65_535);
