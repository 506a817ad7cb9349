// Numbers as Java reads and prints them. The parsers return null for text that Java refuses.

const PLUS = 0x2b;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
/** Up to this many digits, a double holds an integer exactly. */
const EXACT_DIGITS = 15;
const POWERS_OF_TEN = Array.from({ length: EXACT_DIGITS + 1 }, (_, exponent) => Number(`1e${exponent}`));

/** Reads short plain decimals without making a string. Anything else gives NaN. */
function parseShortDecimal(bytes: Buffer, start: number, end: number, allowsPoint: boolean): number {
  const negative = bytes[start] === MINUS;
  let digits = 0;
  let value = 0;
  let pointAfter = -1;
  for (let at = negative || bytes[start] === PLUS ? start + 1 : start; at < end; at++) {
    const digit = bytes[at]! - ZERO;
    if (digit >= 0 && digit <= 9 && ++digits <= EXACT_DIGITS) value = value * 10 + digit;
    else if (bytes[at] === POINT && allowsPoint && pointAfter < 0) pointAfter = digits;
    else return NaN;
  }
  if (digits === 0) return NaN;
  if (pointAfter >= 0) value /= POWERS_OF_TEN[digits - pointAfter]!; // Both are exact, so this rounds correctly.
  return negative ? -value : value;
}

/** Returns a bigint only if a number could not hold the value. */
export function parseLong(bytes: Buffer, start: number, end: number): number | bigint | null {
  const short = parseShortDecimal(bytes, start, end, false);
  if (!Number.isNaN(short)) return short;
  const [, sign, digits] = /^([+-]?)0*(\d{1,19})$/.exec(bytes.toString("latin1", start, end)) ?? [];
  if (digits === undefined) return null;
  const value = BigInt(sign + digits);
  return BigInt.asIntN(64, value) === value ? value : null;
}

export function parseDouble(bytes: Buffer, start: number, end: number): number | null {
  const short = parseShortDecimal(bytes, start, end, true);
  if (!Number.isNaN(short)) return short;
  const text = bytes.toString("latin1", start, end).trim();
  if (/^[+-]?(NaN|Infinity)$/.test(text)) return Number(text);
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?[df]?$/i.test(text) ? parseFloat(text) : null;
}

/** Java's `Float.toString`: the fewest significant digits, and at least two, that read back as the same float. */
export function formatFloat(value: number): string {
  if (value === 0 || !Number.isFinite(value)) return formatDouble(value);
  for (let digits = 2; ; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return formatDouble(rounded);
  }
}

/** `Double.toString`: 3.0, 0.001, 1.0E-4, 1.25E7. */
export function formatDouble(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (Object.is(value, -0)) return "-0.0";
  const size = Math.abs(value);
  const isPlain = size === 0 || (size >= 1e-3 && size < 1e7);
  const [digits, exponent] = isPlain ? [String(value)] : value.toExponential().split("e");
  return `${digits}${digits!.includes(".") ? "" : ".0"}${exponent ? `E${Number(exponent)}` : ""}`;
}
