// Dates and times as people write them, turned into ISO 8601 text. The column's type then checks the result.

import { parseDate } from "../../values/temporal.ts";
import { ValueError } from "../../values/value-error.ts";

export type DateOrder = "dmy" | "mdy" | "ymd";

/** With undefined, a date such as 13/01/2024 shows its own order. With "unknown", it is refused too. */
export type DateOrderSetting = DateOrder | "unknown" | undefined;

const MONTHS = "january february march april may june july august september october november december".split(" ");
/** No date with a time and a zone is longer, and the patterns below are spared longer text. */
const MAX_LENGTH = 80;

const ISO_DATE = /^\d{4}-\d\d-\d\d$/;
const ISO_TIMESTAMP = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)?$/;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +/i;
const YEAR_FIRST = /^(\d{4}|[+-]\d{6,9})([-/.])(\d\d?|[a-z]{3,9})\2(\d\d?)$/i;
const COMPACT = /^(\d{4})(\d\d)(\d\d)$/;
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)$/;
const DAY_AND_NAME = /^(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?,?[-/ ]?(\d{4}|\d\d)$/i;
const NAME_AND_DAY = /^([a-z]{3,9})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(\d{4}|\d\d)$/i;
const TIME = /^(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)? ?(?:([ap])\.?m\.?)?$/i;
/** A date, then a time, then perhaps a zone. */
const DATE_AND_TIME =
  /^(.+?)(?:T|,? +(?:at )?)(\d\d?(?::[\d:.,]+(?: ?[ap]\.?m\.?)?| ?[ap]\.?m\.?)) ?(Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?$/i;

const NAME_THE_ORDER = 'Say which comes first, as in csv({ dateOrder: "dmy" }) or "mdy".';

const twoDigits = (number: string | number) => String(number).padStart(2, "0");

/** Locales put a no-break space before AM and PM. */
const tidied = (text: string) => (text.length > MAX_LENGTH ? "" : text.replace(/\s+/g, " ").replace(WEEKDAY, ""));

/** The order that this date or timestamp shows to be in use, if it can be read in only one. */
export function dateOrderShownBy(written: string): DateOrder | undefined {
  const text = tidied(written);
  const match = YEAR_LAST.exec(DATE_AND_TIME.exec(text)?.[1] ?? text);
  return match?.[4]?.length === 4 ? onlyOrderOf(Number(match[1]), Number(match[3])) : undefined;
}

function onlyOrderOf(first: number, second: number): DateOrder | undefined {
  if (first > 12 === second > 12 || Math.max(first, second) > 31) return undefined;
  return first > 12 ? "dmy" : "mdy";
}

/** A time is allowed if it is midnight, as spreadsheets and pandas write dates. */
export function toIsoDate(written: string, order: DateOrderSetting): string {
  if (ISO_DATE.test(written)) return written;
  const timestamp = rewrittenTimestamp(written, order);
  if (timestamp.endsWith("infinity")) return timestamp;
  const [date = "", time = ""] = timestamp.split("T");
  if (time === "00:00:00" || time === "00:00:00Z") return date;
  throw new ValueError(written, "has a time, which a date would lose", 'Use "timestamp" or "timestamptz".');
}

export function toIsoTime(written: string): string {
  const time = timeOf(tidied(written));
  if (time === undefined) throw new ValueError(written, "is not a time", "Write it as 13:45:00 or 1:45 PM.");
  return time;
}

/** A date alone is its midnight. */
export function toIsoTimestamp(written: string, order: DateOrderSetting): string {
  return ISO_TIMESTAMP.test(written) ? written : rewrittenTimestamp(written, order);
}

function rewrittenTimestamp(written: string, order: DateOrderSetting): string {
  const text = tidied(written);
  if (/^-?infinity$/i.test(text)) return text.toLowerCase();
  const [, dateText = text, timeText = "00:00", utc, sign, hours = "", minutes = "00"] =
    DATE_AND_TIME.exec(text) ?? [];
  const date = dateOf(dateText, order, written);
  if (parseDate(date) === undefined) throw new ValueError(written, "is not a day of the calendar");
  const time = timeOf(timeText);
  if (time === undefined) throw new ValueError(written, "does not have a valid time");
  if (sign) return `${date}T${time}${sign}${twoDigits(hours)}:${minutes}`;
  return `${date}T${time}${utc ? "Z" : ""}`;
}

function dateOf(text: string, order: DateOrderSetting, written: string): string {
  const notADate = () => new ValueError(written, "is not a date", "Write it as 2024-02-29 or 29 Feb 2024.");
  const iso = (year: string, month: string, day: string) => {
    const monthNumber = Number(month) || MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1;
    if (monthNumber === 0) throw notADate();
    if (year.length === 2) throw twoDigitYear(written);
    return `${year}-${twoDigits(monthNumber)}-${twoDigits(day)}`;
  };
  const yearFirst = YEAR_FIRST.exec(text);
  if (yearFirst) return iso(yearFirst[1]!, yearFirst[3]!, yearFirst[4]!);
  const compact = COMPACT.exec(text);
  if (compact) return iso(compact[1]!, compact[2]!, compact[3]!);
  const dayAndName = DAY_AND_NAME.exec(text);
  if (dayAndName) return iso(dayAndName[3]!, dayAndName[2]!, dayAndName[1]!);
  const nameAndDay = NAME_AND_DAY.exec(text);
  if (nameAndDay) return iso(nameAndDay[3]!, nameAndDay[1]!, nameAndDay[2]!);
  const yearLast = YEAR_LAST.exec(text);
  if (!yearLast) throw notADate();
  const [, first = "", , second = "", year = ""] = yearLast;
  if (year.length === 2) throw twoDigitYear(written);
  const isDayFirst = startsWithDay(Number(first), Number(second), order, written);
  return isDayFirst ? iso(year, second, first) : iso(year, first, second);
}

function twoDigitYear(written: string): ValueError {
  const remedy = 'Export the file with whole years, or make the column a "string" and choose the century in `map`.';
  return new ValueError(written, "has a year of two digits, whose century is not guessed", remedy);
}

function startsWithDay(first: number, second: number, order: DateOrderSetting, written: string): boolean {
  const shown = onlyOrderOf(first, second);
  if (order === "ymd" || (shown && order && order !== "unknown" && shown !== order))
    throw new ValueError(written, `is not a date in the order "${order}"`, NAME_THE_ORDER);
  if (order === "dmy" || order === "mdy") return order === "dmy";
  if (shown && order === "unknown")
    throw new ValueError(
      written,
      "is in a file whose first rows do not show one order of day and month",
      NAME_THE_ORDER,
    );
  if (!shown && first !== second && Math.max(first, second) <= 12)
    throw new ValueError(written, "is ambiguous: its day and month could be swapped", NAME_THE_ORDER);
  return shown === "dmy";
}

function timeOf(text: string): string | undefined {
  const [, hourText, minutes, seconds = "00", fraction = "", half] = TIME.exec(text) ?? [];
  if (hourText === undefined || (minutes ?? half) === undefined) return undefined;
  let hours = Number(hourText);
  if (half && hours > 12) return undefined;
  if (half) hours = (hours % 12) + (half.toLowerCase() === "p" ? 12 : 0);
  const digits = fraction.replace(/0+$/, "");
  return `${twoDigits(hours)}:${minutes ?? "00"}:${seconds}${digits && `.${digits}`}`;
}
