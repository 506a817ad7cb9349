// Numbers as people write them: with either decimal mark, and with thousands separators.

import { ValueError } from "../../values/value-error.ts";

export type DecimalMark = "." | ",";

/**
 * With "unknown", a number is read only if it has one reading. With undefined, the mark is taken to be a point,
 * but that is not trusted so far as to read 1,234.
 */
export type DecimalSetting = DecimalMark | "unknown" | undefined;

const PLAIN_NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
/** A number has one kind of separator. A mark after a lone 0, or before an exponent, is a decimal one. */
const WITH_MARK = {
  ".": /^[+-]?(\d*|(?!0\D)\d{1,3}([, '])\d{3}(\2\d{3}){0,102}(?!e))(\.\d*)?(e[+-]?\d+)?$/i,
  ",": /^[+-]?(\d*|(?!0\D)\d{1,3}([. '])\d{3}(\2\d{3}){0,102}(?!e))(,\d*)?(e[+-]?\d+)?$/i,
};
const ANY_MARK = /[.,\uff0c\uff0e]/;
const TWO_READINGS = /^[+-]?(?!0[.,])\d{1,3}[.,]\d{3}$/;
const NAME_THE_MARK = 'Say which is the decimal mark, as in csv({ decimal: "," }).';

/** Whether it could be a thousand or more, or a fraction of three digits. */
export const hasTwoReadings = (text: string): boolean => TWO_READINGS.test(text);

/** How far the full-width forms of East Asian text lie above ASCII. */
const FULL_WIDTH_OFFSET = 0xfee0;

/** With ASCII characters, and with a minus in front where accountants write (7.75) or 7.75-. */
function normalized(text: string): string {
  return text
    .replace(/[\uff08-\uff19]/g, (wide) => String.fromCharCode(wide.charCodeAt(0) - FULL_WIDTH_OFFSET))
    .replace("\u2212", "-")
    .replace(/[\xa0\u2009\u202f]/g, " ")
    .replaceAll("\u2019", "'")
    .replace(/^\(([^()]+)\)$|^([^-]+)-$/, "-$1$2");
}

const fitsMark = (text: string, mark: DecimalMark) => WITH_MARK[mark].test(text) && /^[+-]?[.,]?\d/.test(text);

/** The decimal mark that this number shows to be in use, if it can be read with only one. */
export function decimalMarkShownBy(written: string): DecimalMark | undefined {
  // Most cells are spared the patterns below.
  if (!ANY_MARK.test(written)) return undefined;
  const text = normalized(written);
  const fitsPoint = fitsMark(text, ".");
  if (fitsPoint === fitsMark(text, ",")) return undefined;
  return fitsPoint ? "." : ",";
}

/** The same, but only for a number that has the other mark between its thousands, such as 1.234,5 or 1.234.567. */
export function groupedMarkShownBy(written: string): DecimalMark | undefined {
  const mark = decimalMarkShownBy(written);
  return mark && normalized(written).includes(mark === "." ? "," : ".") ? mark : undefined;
}

/** The number with a decimal point and no separators. Throws a `ValueError`. */
export function toPlainNumber(written: string, setting: DecimalSetting): string {
  if ((setting === "." || setting === undefined) && PLAIN_NUMBER.test(written)) return written;
  const text = normalized(written);
  const isUndecided = setting === "unknown" || (setting === undefined && text.includes(","));
  if (isUndecided && hasTwoReadings(text))
    throw new ValueError(written, "could have a decimal mark or a thousands separator", NAME_THE_MARK);
  const mark = (setting === "unknown" ? decimalMarkShownBy(text) : setting) ?? ".";
  if (fitsMark(text, mark)) return text.replace(mark === "." ? /[, ']/g : /[. ']/g, "").replace(",", ".");
  if (decimalMarkShownBy(text) === undefined)
    throw new ValueError(written, "is not a number", 'To handle such text in `map`, make the column a "string".');
  throw new ValueError(written, `is not a number with the decimal mark "${mark}"`, NAME_THE_MARK);
}
