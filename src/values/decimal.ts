import { MAX_NUMBER_DIGITS } from "../model/limits.ts";
import { quoteExcerpt, formatCount } from "../util/text.ts";

/** Captures the sign, the whole digits, the fraction and the exponent. The lookahead requires at least one digit. */
const DECIMAL_TEXT = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/;
/** A job's bundle has its own copy of the class, so `instanceof` tests for this symbol. */
const BRAND = Symbol.for("howdah.Decimal");

/** Formats such as C's `%.17g` print a double with at least 17 digits. `toPrecision` takes no more than 100. */
const FULL_PRECISION_DIGITS = { least: 17, most: 100 };
/** A value with at most this many decimals counts as exact, such as money, even if it equals a double's printout. */
const MAX_AMOUNT_DECIMALS = 6;

type Operand = Decimal | bigint | number | string;

export const powerOfTen = (exponent: number): bigint => 10n ** BigInt(exponent);

/** An exact decimal number, such as a price. A Decimal is immutable, so each operation returns a new one. */
export class Decimal {
  /** The digits without the decimal point: 1999n for 19.99. */
  readonly unscaled: bigint;
  /** The number of digits that follow the decimal point. */
  readonly scale: number;

  /** A number counts as the digits that it prints as, so `new Decimal(0.1)` is one tenth. */
  constructor(value: Decimal | bigint | number | string);
  constructor(unscaled: bigint, scale: number);
  constructor(value: Operand, scale = 0) {
    const parts = typeof value === "bigint" ? { unscaled: value, scale } : parseDecimal(String(value));
    checkScale(parts.scale);
    this.unscaled = parts.unscaled;
    this.scale = parts.scale;
  }

  plus(other: Decimal | bigint | number | string): Decimal {
    const addend = toDecimal(other);
    const scale = Math.max(this.scale, addend.scale);
    return new Decimal(this.round(scale).unscaled + addend.round(scale).unscaled, scale);
  }

  minus(other: Decimal | bigint | number | string): Decimal {
    const { unscaled, scale } = toDecimal(other);
    return this.plus(new Decimal(-unscaled, scale));
  }

  times(other: Decimal | bigint | number | string): Decimal {
    const { unscaled, scale } = toDecimal(other);
    return new Decimal(this.unscaled * unscaled, this.scale + scale);
  }

  /** Returns the quotient, rounded as by `round(scale)`. */
  dividedBy(other: Decimal | bigint | number | string, scale: number): Decimal {
    const divisor = toDecimal(other);
    checkScale(scale);
    const numerator = this.unscaled * powerOfTen(scale + divisor.scale);
    return new Decimal(divideRoundingHalfUp(numerator, divisor.unscaled * powerOfTen(this.scale)), scale);
  }

  /** Returns the value with exactly `scale` digits after the point. A half is rounded away from zero. */
  round(scale: number): Decimal {
    if (scale === this.scale) return this;
    checkScale(scale);
    if (scale > this.scale) return new Decimal(this.unscaled * powerOfTen(scale - this.scale), scale);
    return new Decimal(divideRoundingHalfUp(this.unscaled, powerOfTen(this.scale - scale)), scale);
  }

  /** Returns -1, 0 or 1, as for `Array.prototype.sort`. 1.5 and 1.50 are equal. */
  compare(other: Decimal | bigint | number | string): number {
    const { unscaled } = this.minus(other);
    return Number(unscaled > 0n) - Number(unscaled < 0n);
  }

  /** Returns every digit, with no exponent. */
  toString(): string {
    const sign = this.unscaled < 0n ? "-" : "";
    const digits = String(absBigInt(this.unscaled)).padStart(this.scale + 1, "0");
    if (this.scale === 0) return sign + digits;
    return `${sign}${digits.slice(0, -this.scale)}.${digits.slice(-this.scale)}`;
  }

  /** Returns the nearest `number`, which may have fewer digits. */
  toNumber(): number {
    return Number(this.toString());
  }

  toJSON(): string {
    return this.toString();
  }

  /**
   * @internal
   * Operators must never round a Decimal silently. `+` could also mean concatenation, so it accepts only a Decimal that
   * was a double printed with surplus digits.
   */
  [Symbol.toPrimitive](hint: string): string | number {
    if (hint === "string") return this.toString();
    const nearest = this.toNumber();
    const isExact = hint === "number" && Number.isFinite(nearest) && this.compare(nearest) === 0;
    if (isExact || isFullPrecisionDouble(this, nearest)) return nearest;
    const problem = hint === "number" ? "has more digits than a number keeps" : "+ and == do not take";
    throw new TypeError(
      `${this.toString()} is a Decimal, which ${problem}. Use its plus, times or compare, String(value) for its digits, or value.toNumber() to round it`,
    );
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return `Decimal(${this.toString()})`;
  }

  /** @internal */
  get [BRAND](): true {
    return true;
  }

  /** @internal */
  static [Symbol.hasInstance](value: unknown): value is Decimal {
    return typeof value === "object" && value !== null && BRAND in value;
  }
}

/** Whether the decimal is the double as it prints, or with surplus digits, as 0.10000000000000001 is 0.1. */
export function isPrintedDouble(decimal: Decimal, double: number): boolean {
  if (!Number.isFinite(double)) return false;
  if (decimal.compare(double) === 0) return true;
  const digits = String(absBigInt(decimal.unscaled)).slice(0, FULL_PRECISION_DIGITS.most);
  const significant = Math.max(digits.replace(/0+$/, "").length, FULL_PRECISION_DIGITS.least);
  return decimal.compare(double.toPrecision(significant)) === 0;
}

/** Whether the decimal is only `double` printed with surplus digits, so that using the double loses nothing. */
export function isFullPrecisionDouble(decimal: Decimal, double: number): boolean {
  return decimal.scale > MAX_AMOUNT_DECIMALS && decimal.compare(double) !== 0 && isPrintedDouble(decimal, double);
}

export const isDecimalText = (text: string): boolean => DECIMAL_TEXT.test(text);

const toDecimal = (operand: Operand) => (operand instanceof Decimal ? operand : new Decimal(operand));

export const absBigInt = (integer: bigint): bigint => (integer < 0n ? -integer : integer);

function parseDecimal(text: string): { unscaled: bigint; scale: number } {
  const match = DECIMAL_TEXT.exec(text);
  if (!match) throw new RangeError(`${quoteExcerpt(text)} is not a decimal number`);
  const [, sign = "", whole = "", fraction = "", exponent = "0"] = match;
  if (whole.length + fraction.length + Math.abs(Number(exponent)) > MAX_NUMBER_DIGITS)
    throw tooManyDigitsError(text);
  const unscaled = BigInt(sign + whole + fraction);
  const scale = fraction.length - Number(exponent);
  return scale >= 0 ? { unscaled, scale } : { unscaled: unscaled * powerOfTen(-scale), scale: 0 };
}

export function tooManyDigitsError(text: string): RangeError {
  return new RangeError(
    `${quoteExcerpt(text)} has more than the limit of ${formatCount(MAX_NUMBER_DIGITS)} digits`,
  );
}

function checkScale(scale: number): void {
  if (Number.isInteger(scale) && scale >= 0 && scale <= MAX_NUMBER_DIGITS) return;
  throw new RangeError(
    `A Decimal's scale is a whole number from 0 to ${formatCount(MAX_NUMBER_DIGITS)}, and this is ${scale}`,
  );
}

function divideRoundingHalfUp(numerator: bigint, denominator: bigint): bigint {
  const magnitude = (2n * absBigInt(numerator) + absBigInt(denominator)) / (2n * absBigInt(denominator));
  const isNumeratorNegative = numerator < 0n;
  const isDenominatorNegative = denominator < 0n;
  return isNumeratorNegative === isDenominatorNegative ? magnitude : -magnitude;
}
