// Numbers as people write them: with either decimal mark, and with thousands separators.

import { ValueError } from "../../values/value-error.ts";

export type DecimalMark = "." | ",";

/**
 * With "unknown", a number is read only if it has one possible reading. With undefined, the mark is assumed to be a
 * point, but an ambiguous number with a comma, such as 1,234, is still refused.
 */
export type DecimalMarkSetting = DecimalMark | "unknown" | undefined;

const PLAIN_NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
/**
 * Matches a number with the given decimal mark, such as 1,234.5 or 1.234,5. A number has one kind of thousands
 * separator, and at most 104 groups, which covers the largest double. A mark after a lone 0, or before an exponent, is
 * the decimal mark.
 */
const NUMBER_PATTERN_BY_MARK = {
  ".": /^[+-]?(\d*|(?!0\D)\d{1,3}([, '])\d{3}(\2\d{3}){0,102}(?!e))(\.\d*)?(e[+-]?\d+)?$/i,
  ",": /^[+-]?(\d*|(?!0\D)\d{1,3}([. '])\d{3}(\2\d{3}){0,102}(?!e))(,\d*)?(e[+-]?\d+)?$/i,
};
const ANY_MARK = /[.,\uff0c\uff0e]/;
const AMBIGUOUS_NUMBER = /^[+-]?(?!0[.,])\d{1,3}[.,]\d{3}$/;
const DECIMAL_MARK_REMEDY = 'Say which is the decimal mark, as in csv({ decimal: "," }).';

/** Whether a number such as 1.234 could have either a thousands separator or three decimals. */
export const isAmbiguousNumber = (text: string): boolean => AMBIGUOUS_NUMBER.test(text);

/** How far the full-width forms of East Asian text lie above ASCII. */
const FULL_WIDTH_OFFSET = 0xfee0;

/** Rewrites a number in ASCII characters, with a leading minus where accountants write (7.75) or 7.75-. */
function normalizeNumberText(text: string): string {
  return text
    .replace(/[\uff08-\uff19]/g, (wide) => String.fromCharCode(wide.charCodeAt(0) - FULL_WIDTH_OFFSET))
    .replace("\u2212", "-")
    .replace(/[\xa0\u2009\u202f]/g, " ")
    .replaceAll("\u2019", "'")
    .replace(/^\(([^()]+)\)$|^([^-]+)-$/, "-$1$2");
}

const fitsMark = (text: string, mark: DecimalMark) =>
  NUMBER_PATTERN_BY_MARK[mark].test(text) && /^[+-]?[.,]?\d/.test(text);

/** Returns a number's decimal mark, if only one mark is possible. */
export function detectDecimalMark(original: string): DecimalMark | undefined {
  // Most cells have no mark, and need not go through the slower patterns.
  if (!ANY_MARK.test(original)) return undefined;
  const text = normalizeNumberText(original);
  const fitsPoint = fitsMark(text, ".");
  if (fitsPoint === fitsMark(text, ",")) return undefined;
  return fitsPoint ? "." : ",";
}

/** Like `detectDecimalMark`, but only for a number with the other mark between its thousands, such as 1.234,5. */
export function detectDecimalMarkFromGrouping(original: string): DecimalMark | undefined {
  const mark = detectDecimalMark(original);
  return mark && normalizeNumberText(original).includes(mark === "." ? "," : ".") ? mark : undefined;
}

/**
 * Rewrites a number with a decimal point and no separators. Throws a `ValueError` if it is ambiguous or not a
 * number.
 */
export function toPlainNumber(original: string, setting: DecimalMarkSetting): string {
  if ((setting === "." || setting === undefined) && PLAIN_NUMBER.test(original)) return original;
  const text = normalizeNumberText(original);
  const isUndecided = setting === "unknown" || (setting === undefined && text.includes(","));
  if (isUndecided && isAmbiguousNumber(text))
    throw new ValueError(original, "could have a decimal mark or a thousands separator", DECIMAL_MARK_REMEDY);
  const mark = (setting === "unknown" ? detectDecimalMark(text) : setting) ?? ".";
  if (fitsMark(text, mark)) return text.replace(mark === "." ? /[, ']/g : /[. ']/g, "").replace(",", ".");
  if (detectDecimalMark(text) === undefined)
    throw new ValueError(original, "is not a number", 'To handle such text in `map`, make the column a "string".');
  throw new ValueError(original, `is not a number with the decimal mark "${mark}"`, DECIMAL_MARK_REMEDY);
}
