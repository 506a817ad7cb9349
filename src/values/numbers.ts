// Converts numbers between text, files and a job. Where no column type is declared, a value is a `number` if that
// keeps its digits, and otherwise a `bigint` or a `Decimal`.

import { MAX_NUMBER_DIGITS } from "../model/limits.ts";
import { Decimal, isPrintedDouble, tooManyDigitsError } from "./decimal.ts";

export type Numeric = number | bigint | Decimal;

/** Any decimal number with this many significant digits comes back from a double unchanged. */
export const SAFE_DIGITS = 15;
const MAX_SAFE = BigInt(Number.MAX_SAFE_INTEGER);
const SAFE_DIGITS_BOUND = 10n ** BigInt(SAFE_DIGITS);
/** The largest power of ten that a double holds exactly. */
const MAX_EXACT_POWER = 22;

export const isNumeric = (value: unknown): value is Numeric =>
  typeof value === "number" || typeof value === "bigint" || value instanceof Decimal;

/** Returns a `number` if the integer is safe as one. */
export const narrowInteger = (integer: bigint): number | bigint =>
  integer <= MAX_SAFE && integer >= -MAX_SAFE ? Number(integer) : integer;

/**
 * Returns `unscaled / 10 ** scale` as a `number` if that keeps its digits, and otherwise as a `bigint` or a
 * `Decimal`.
 */
export function narrowDecimal(unscaled: bigint, scale: number): Numeric {
  if (scale === 0) return narrowInteger(unscaled);
  // Both operands are exact, so the quotient is the nearest double.
  if (scale <= MAX_EXACT_POWER && unscaled < SAFE_DIGITS_BOUND && unscaled > -SAFE_DIGITS_BOUND)
    return Number(unscaled) / Number(`1e${scale}`);
  const decimal = new Decimal(unscaled, scale);
  const nearest = decimal.toNumber();
  return Math.abs(nearest) <= Number.MAX_SAFE_INTEGER && decimal.compare(nearest) === 0 ? nearest : decimal;
}

/** `text` is digits with an optional sign, point and exponent. Throws a `RangeError` if it has too many digits. */
export function parseNumber(text: string): Numeric {
  const nearest = Number(text);
  const hasExponent = text.includes("e") || text.includes("E");
  if (!hasExponent && text.length <= SAFE_DIGITS) return nearest;
  if (!hasExponent && !text.includes(".")) {
    if (text.length > MAX_NUMBER_DIGITS) throw tooManyDigitsError(text);
    return Number.isSafeInteger(nearest) ? nearest : BigInt(text);
  }
  if (String(nearest) === text) return nearest;
  const decimal = new Decimal(text);
  // Programs print a double beyond the safe integers with an exponent, and an exact number without.
  const isLarge = Math.abs(nearest) > Number.MAX_SAFE_INTEGER;
  const isDouble = isLarge ? hasExponent && isPrintedDouble(decimal, nearest) : decimal.compare(nearest) === 0;
  if (isDouble) return nearest;
  return decimal.scale === 0 ? decimal.unscaled : decimal;
}

/**
 * Returns text that `parseNumber` reads back. A large double gets an exponent, so that it is not read as a
 * `bigint`.
 */
export function formatNumber(value: Numeric): string {
  if (typeof value !== "number") return value.toString();
  if (Object.is(value, -0)) return "-0.0";
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
}
