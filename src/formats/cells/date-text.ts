// Dates and times as people write them, turned into ISO 8601 text. The column's type then checks the result.

import { parseDate } from "../../values/temporal.ts";
import { ValueError } from "../../values/value-error.ts";

export type DateOrder = "dmy" | "mdy" | "ymd";

/** With undefined, a date such as 13/01/2024 is read in its only possible order. With "unknown", it is refused. */
export type DateOrderSetting = DateOrder | "unknown" | undefined;

const MONTHS = "january february march april may june july august september october november december".split(" ");
/** No date with a time and a zone is longer than this, so the patterns below never run on longer text. */
const MAX_DATE_TEXT_LENGTH = 80;

const ISO_DATE = /^\d{4}-\d\d-\d\d$/;
const ISO_TIMESTAMP = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)?$/;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +/i;
/** Matches 2024/2/29 and 2024-Feb-29. A year with a sign has six to nine digits. */
const YEAR_FIRST = /^(\d{4}|[+-]\d{6,9})([-/.])(\d\d?|[a-z]{3,9})\2(\d\d?)$/i;
const COMPACT_DATE = /^(\d{4})(\d\d)(\d\d)$/;
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)$/;
/** Matches 29 Feb 2024, 29th February, 2024 and 29-Feb-24. */
const DAY_THEN_MONTH_NAME = /^(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?,?[-/ ]?(\d{4}|\d\d)$/i;
/** Matches Feb 29, 2024 and February 29th 2024. */
const MONTH_NAME_THEN_DAY = /^([a-z]{3,9})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(\d{4}|\d\d)$/i;
/** Captures the hours, minutes, seconds, fraction, and the "a" or "p" of a time such as 13:45:00.5 or 1:45 PM. */
const TIME = /^(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)? ?(?:([ap])\.?m\.?)?$/i;
/** Captures a date, a time, and perhaps a zone: its name, and the sign, hours and minutes of its offset. */
const DATE_AND_TIME =
  /^(.+?)(?:T|,? +(?:at )?)(\d\d?(?::[\d:.,]+(?: ?[ap]\.?m\.?)?| ?[ap]\.?m\.?)) ?(Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?$/i;

const DATE_ORDER_REMEDY = 'Say which comes first, as in csv({ dateOrder: "dmy" }) or "mdy".';

const twoDigits = (number: string | number) => String(number).padStart(2, "0");

/** Drops a leading weekday, and normalises white space, because some locales put a no-break space before AM and PM. */
const normalizeDateText = (text: string) =>
  text.length > MAX_DATE_TEXT_LENGTH ? "" : text.replace(/\s+/g, " ").replace(WEEKDAY, "");

/** Returns the order of day and month in a date or a timestamp, if only one order is possible. */
export function detectDateOrder(original: string): DateOrder | undefined {
  const text = normalizeDateText(original);
  const match = YEAR_LAST.exec(DATE_AND_TIME.exec(text)?.[1] ?? text);
  return match?.[4]?.length === 4 ? unambiguousDateOrder(Number(match[1]), Number(match[3])) : undefined;
}

function unambiguousDateOrder(first: number, second: number): DateOrder | undefined {
  const firstMustBeDay = first > 12;
  const secondMustBeDay = second > 12;
  if (firstMustBeDay === secondMustBeDay || Math.max(first, second) > 31) return undefined;
  return firstMustBeDay ? "dmy" : "mdy";
}

/** The date may have a time of midnight, because spreadsheets and pandas write dates that way. */
export function toIsoDate(original: string, order: DateOrderSetting): string {
  if (ISO_DATE.test(original)) return original;
  const timestamp = rewriteAsIsoTimestamp(original, order);
  if (timestamp.endsWith("infinity")) return timestamp;
  const [date = "", time = ""] = timestamp.split("T");
  if (time === "00:00:00" || time === "00:00:00Z") return date;
  throw new ValueError(original, "has a time, which a date would lose", 'Use "timestamp" or "timestamptz".');
}

export function toIsoTime(original: string): string {
  const time = rewriteAsIsoTime(normalizeDateText(original));
  if (time === undefined) throw new ValueError(original, "is not a time", "Write it as 13:45:00 or 1:45 PM.");
  return time;
}

/** A date without a time means midnight. */
export function toIsoTimestamp(original: string, order: DateOrderSetting): string {
  return ISO_TIMESTAMP.test(original) ? original : rewriteAsIsoTimestamp(original, order);
}

function rewriteAsIsoTimestamp(original: string, order: DateOrderSetting): string {
  const text = normalizeDateText(original);
  if (/^-?infinity$/i.test(text)) return text.toLowerCase();
  const [, dateText = text, timeText = "00:00", utc, sign, hours = "", minutes = "00"] =
    DATE_AND_TIME.exec(text) ?? [];
  const date = rewriteAsIsoDate(dateText, order, original);
  if (parseDate(date) === undefined) throw new ValueError(original, "is not a day of the calendar");
  const time = rewriteAsIsoTime(timeText);
  if (time === undefined) throw new ValueError(original, "does not have a valid time");
  if (sign) return `${date}T${time}${sign}${twoDigits(hours)}:${minutes}`;
  return `${date}T${time}${utc ? "Z" : ""}`;
}

function rewriteAsIsoDate(text: string, order: DateOrderSetting, original: string): string {
  const notADate = () => new ValueError(original, "is not a date", "Write it as 2024-02-29 or 29 Feb 2024.");
  const iso = (year: string, month: string, day: string) => {
    const monthNumber = Number(month) || MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1;
    if (monthNumber === 0) throw notADate();
    if (year.length === 2) throw twoDigitYearError(original);
    return `${year}-${twoDigits(monthNumber)}-${twoDigits(day)}`;
  };
  const yearFirst = YEAR_FIRST.exec(text);
  if (yearFirst) return iso(yearFirst[1]!, yearFirst[3]!, yearFirst[4]!);
  const compact = COMPACT_DATE.exec(text);
  if (compact) return iso(compact[1]!, compact[2]!, compact[3]!);
  const dayAndName = DAY_THEN_MONTH_NAME.exec(text);
  if (dayAndName) return iso(dayAndName[3]!, dayAndName[2]!, dayAndName[1]!);
  const nameAndDay = MONTH_NAME_THEN_DAY.exec(text);
  if (nameAndDay) return iso(nameAndDay[3]!, nameAndDay[1]!, nameAndDay[2]!);
  const yearLast = YEAR_LAST.exec(text);
  if (!yearLast) throw notADate();
  const [, first = "", , second = "", year = ""] = yearLast;
  if (year.length === 2) throw twoDigitYearError(original);
  const isDayFirst = startsWithDay(Number(first), Number(second), order, original);
  return isDayFirst ? iso(year, second, first) : iso(year, first, second);
}

function twoDigitYearError(original: string): ValueError {
  const remedy = 'Export the file with whole years, or make the column a "string" and choose the century in `map`.';
  return new ValueError(original, "has a year of two digits, whose century is not guessed", remedy);
}

function startsWithDay(first: number, second: number, order: DateOrderSetting, original: string): boolean {
  const detected = unambiguousDateOrder(first, second);
  if (order === "ymd" || (detected && order && order !== "unknown" && detected !== order))
    throw new ValueError(original, `is not a date in the order "${order}"`, DATE_ORDER_REMEDY);
  if (order === "dmy" || order === "mdy") return order === "dmy";
  if (detected && order === "unknown")
    throw new ValueError(
      original,
      "is in a file whose first rows do not show one order of day and month",
      DATE_ORDER_REMEDY,
    );
  if (!detected && first !== second && Math.max(first, second) <= 12)
    throw new ValueError(original, "is ambiguous: its day and month could be swapped", DATE_ORDER_REMEDY);
  return detected === "dmy";
}

function rewriteAsIsoTime(text: string): string | undefined {
  const [, hourText, minutes, seconds = "00", fraction = "", meridiem] = TIME.exec(text) ?? [];
  if (hourText === undefined || (minutes ?? meridiem) === undefined) return undefined;
  let hours = Number(hourText);
  if (meridiem && hours > 12) return undefined;
  if (meridiem) hours = (hours % 12) + (meridiem.toLowerCase() === "p" ? 12 : 0);
  const digits = fraction.replace(/0+$/, "");
  return `${twoDigits(hours)}:${minutes ?? "00"}:${seconds}${digits && `.${digits}`}`;
}
