// Dates, times and timestamps are ISO 8601 text in a job, since a `Date` has neither nanoseconds nor local times.
// Days count from 1970-01-01, in the proleptic Gregorian calendar.

import type { TimeDigits } from "../model/columns/data-type.ts";

export const NANOS_PER_DAY = 86_400e9;
const MS_PER_DAY = 86_400_000;
/** The calendar repeats every 400 years. A date beyond the range of `Date` is computed in a nearer cycle. */
const GREGORIAN_CYCLE = { years: 400, days: 146_097 };

// The digits of a date and of a time are read by position, which is several times faster than capturing them.
const DATE = /^(?:\d{4}|[+-]\d{6,9})-\d\d-\d\d$/;
const TIME = /^\d\d:[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?$/;
/** Captures the date, the time, and either Z or the sign, hours and minutes of an offset. */
const TIMESTAMP = /^([+-]?[\d-]+)[T ]([\d:.]+)(?:(Z)|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?$/;
/** Matches the usual form, such as 2024-02-29T13:45:00.250Z, with seconds and with no offset. */
const PLAIN_TIMESTAMP = /^\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,9})?Z?$/;
const FRACTION_START = "HH:MM:SS.".length;
/** The infinite dates, as PostgreSQL and DuckDB spell them. */
const INFINITIES = new Map([
  ["infinity", Infinity],
  ["-infinity", -Infinity],
]);

export interface Timestamp {
  /** The days since 1970-01-01, which may be `Infinity` or `-Infinity`. */
  days: number;
  /** The nanoseconds since midnight. */
  nanos: number;
  /** Whether the timestamp is an instant in UTC, as opposed to a local time. */
  zoned: boolean;
}

const padded = (number: number, width: number) => String(number).padStart(width, "0");

const TWO_DIGITS = Array.from({ length: 100 }, (_, number) => padded(number, 2));
const THREE_DIGITS = Array.from({ length: 1000 }, (_, number) => padded(number, 3));
const ZERO_CODE = "0".charCodeAt(0);

/** Formatted dates are cached, because a file usually has few different days, each many times. */
const MAX_CACHED_DATES = 20_000;
const textByDays = new Map<number, string>();

function parseDigits(text: string, start: number, end: number): number {
  let number = 0;
  for (let at = start; at < end; at++) number = 10 * number + text.charCodeAt(at) - ZERO_CODE;
  return number;
}

export function formatDate(days: number): string {
  const cached = textByDays.get(days);
  if (cached !== undefined) return cached;
  if (!Number.isFinite(days)) return days > 0 ? "infinity" : "-infinity";
  const cycles = Math.floor(days / GREGORIAN_CYCLE.days);
  const date = new Date((days - cycles * GREGORIAN_CYCLE.days) * MS_PER_DAY);
  const year = date.getUTCFullYear() + cycles * GREGORIAN_CYCLE.years;
  const text = `${formatYear(year)}-${TWO_DIGITS[date.getUTCMonth() + 1]}-${TWO_DIGITS[date.getUTCDate()]}`;
  if (textByDays.size === MAX_CACHED_DATES) textByDays.clear();
  textByDays.set(days, text);
  return text;
}

/** As in `Date.prototype.toISOString`, a year outside 0 to 9999 has a sign and at least six digits. */
function formatYear(year: number): string {
  if (year >= 0 && year <= 9999) return padded(year, 4);
  return (year < 0 ? "-" : "+") + padded(Math.abs(year), 6);
}

/** Returns undefined if there is no such day, as for February 30. The month counts from 1. */
export function toEpochDays(year: number, month: number, day: number): number | undefined {
  const cycles = Math.floor((year - 2000) / GREGORIAN_CYCLE.years);
  const nearYear = year - cycles * GREGORIAN_CYCLE.years;
  const ms = Date.UTC(nearYear, month - 1, day);
  if (month < 1 || month > 12 || day < 1 || (day > 28 && ms >= Date.UTC(nearYear, month, 1))) return undefined;
  return ms / MS_PER_DAY + cycles * GREGORIAN_CYCLE.days;
}

/** Returns the days since 1970, or undefined if the text is not a date. */
export function parseDate(text: string): number | undefined {
  if (!DATE.test(text)) return INFINITIES.get(text);
  const yearEnd = text.length - "-MM-DD".length;
  const year = yearEnd === 4 ? parseDigits(text, 0, 4) : Number(text.slice(0, yearEnd));
  return toEpochDays(
    year,
    parseDigits(text, yearEnd + 1, yearEnd + 3),
    parseDigits(text, yearEnd + 4, yearEnd + 6),
  );
}

/** The fraction has 0, 3, 6 or 9 digits: the fewest that keep it exact, and at least `leastDigits`. */
export function formatTime(nanos: number, leastDigits: TimeDigits | 0 = 0): string {
  const seconds = Math.floor(nanos / 1e9);
  const fraction = nanos - seconds * 1e9;
  const hours = Math.floor(seconds / 3600);
  let text = `${TWO_DIGITS[hours]}:${TWO_DIGITS[Math.floor(seconds / 60) % 60]}:${TWO_DIGITS[seconds % 60]}`;
  const digits = Math.max(fractionDigitsOf(fraction), leastDigits);
  if (digits >= 3) text += `.${THREE_DIGITS[Math.floor(fraction / 1e6)]}`;
  if (digits >= 6) text += THREE_DIGITS[Math.floor(fraction / 1e3) % 1000];
  if (digits === 9) text += THREE_DIGITS[fraction % 1000];
  return text;
}

export function fractionDigitsOf(nanos: number): TimeDigits | 0 {
  // The remainder of a small integer is far quicker to take than that of a double.
  const fraction = (nanos - Math.floor(nanos / 1e9) * 1e9) | 0;
  if (fraction === 0) return 0;
  if (fraction % 1e6 === 0) return 3;
  return fraction % 1e3 === 0 ? 6 : 9;
}

/** Returns the nanoseconds since midnight, or undefined if the text is not a time. `24:00:00` is allowed, as in SQL. */
export function parseTime(text: string): number | undefined {
  if (!TIME.test(text)) return undefined;
  const nanos = parseNanosOfDay(text, 0, text.length);
  return nanos <= NANOS_PER_DAY ? nanos : undefined;
}

function parseNanosOfDay(text: string, start: number, end: number): number {
  const minutes = parseDigits(text, start, start + 2) * 60 + parseDigits(text, start + 3, start + 5);
  const seconds = minutes * 60 + parseDigits(text, start + 6, Math.min(start + 8, end));
  let fraction = parseDigits(text, start + FRACTION_START, end);
  for (let length = end - start; length < FRACTION_START + 9; length++) fraction *= 10;
  return seconds * 1e9 + fraction;
}

/** An instant has at least three digits of fraction, as from `Date.prototype.toISOString`. */
export function formatTimestamp({ days, nanos, zoned }: Timestamp, leastZonedDigits: TimeDigits = 3): string {
  if (!Number.isFinite(days)) return formatDate(days);
  const time = zoned ? `${formatTime(nanos, leastZonedDigits)}Z` : formatTime(nanos);
  return `${formatDate(days)}T${time}`;
}

/** A timestamp with an offset becomes the same instant in UTC. An infinity has no zone. */
export function parseTimestamp(text: string): Timestamp | undefined {
  // Most timestamps have a year of four digits and no offset, and need no captures.
  if (PLAIN_TIMESTAMP.test(text)) {
    const zoned = text.endsWith("Z");
    const days = toEpochDays(parseDigits(text, 0, 4), parseDigits(text, 5, 7), parseDigits(text, 8, 10));
    const nanos = parseNanosOfDay(text, "YYYY-MM-DDT".length, text.length - Number(zoned));
    return days === undefined ? undefined : { days, nanos, zoned };
  }
  const match = TIMESTAMP.exec(text);
  if (!match) {
    const infinity = INFINITIES.get(text);
    return infinity === undefined ? undefined : { days: infinity, nanos: 0, zoned: false };
  }
  const [, date = "", time = "", utc, sign, hours, minutes] = match;
  const days = parseDate(date);
  const localNanos = parseTime(time);
  if (days === undefined || localNanos === undefined) return undefined;
  const offsetMinutes = sign === undefined ? 0 : Number(hours) * 60 + Number(minutes ?? 0);
  const nanos = localNanos + (sign === "-" ? offsetMinutes : -offsetMinutes) * 60e9;
  const carry = Math.floor(nanos / NANOS_PER_DAY);
  return { days: days + carry, nanos: nanos - carry * NANOS_PER_DAY, zoned: (utc ?? sign) !== undefined };
}

/** Returns the milliseconds, microseconds or nanoseconds since 1970. The timestamp must be finite and fit `digits`. */
export function toEpochTicks({ days, nanos }: Timestamp, digits: TimeDigits): bigint {
  const nanosPerTick = 10 ** (9 - digits);
  return BigInt(days) * BigInt(NANOS_PER_DAY / nanosPerTick) + BigInt(nanos / nanosPerTick);
}

export function fromEpochTicks(ticks: bigint, digits: TimeDigits, zoned: boolean): Timestamp {
  const nanosPerTick = 10 ** (9 - digits);
  const ticksPerDay = BigInt(NANOS_PER_DAY / nanosPerTick);
  const rest = ((ticks % ticksPerDay) + ticksPerDay) % ticksPerDay;
  return { days: Number((ticks - rest) / ticksPerDay), nanos: Number(rest) * nanosPerTick, zoned };
}
