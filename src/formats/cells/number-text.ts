// Numbers as people write them: with either decimal mark, and with thousands separators.

import { ValueError } from "../../values/value-error.ts";

export type DecimalMark = "." | ",";

/**
 * With "unknown", a number is read only if it has one reading. With undefined, the mark is taken to be a point,
 * but that is not trusted so far as to read 1,234.
 */
export type DecimalMarkSetting = DecimalMark | "unknown" | undefined;

const PLAIN_NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
/** A number has one kind of separator. A mark after a lone 0, or before an exponent, is a decimal one. */
const NUMBER_PATTERN_BY_MARK = {
  ".": /^[+-]?(\d*|(?!0\D)\d{1,3}([, '])\d{3}(\2\d{3}){0,102}(?!e))(\.\d*)?(e[+-]?\d+)?$/i,
  ",": /^[+-]?(\d*|(?!0\D)\d{1,3}([. '])\d{3}(\2\d{3}){0,102}(?!e))(,\d*)?(e[+-]?\d+)?$/i,
};
const ANY_MARK = /[.,\uff0c\uff0e]/;
const AMBIGUOUS_NUMBER = /^[+-]?(?!0[.,])\d{1,3}[.,]\d{3}$/;
const DECIMAL_MARK_REMEDY = 'Say which is the decimal mark, as in csv({ decimal: "," }).';

/** Whether it could be a thousand or more, or a fraction of three digits. */
export const isAmbiguousNumber = (text: string): boolean => AMBIGUOUS_NUMBER.test(text);

/** How far the full-width forms of East Asian text lie above ASCII. */
const FULL_WIDTH_OFFSET = 0xfee0;

/** With ASCII characters, and with a minus in front where accountants write (7.75) or 7.75-. */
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

/** The decimal mark that this number shows to be in use, if it can be read with only one. */
export function detectDecimalMark(original: string): DecimalMark | undefined {
  // Most cells are spared the patterns below.
  if (!ANY_MARK.test(original)) return undefined;
  const text = normalizeNumberText(original);
  const fitsPoint = fitsMark(text, ".");
  if (fitsPoint === fitsMark(text, ",")) return undefined;
  return fitsPoint ? "." : ",";
}

/** The same, but only for a number that has the other mark between its thousands, such as 1.234,5 or 1.234.567. */
export function detectDecimalMarkFromGrouping(original: string): DecimalMark | undefined {
  const mark = detectDecimalMark(original);
  return mark && normalizeNumberText(original).includes(mark === "." ? "," : ".") ? mark : undefined;
}

/** The number with a decimal point and no separators. Throws a `ValueError`. */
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
