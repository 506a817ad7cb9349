// Encodes a `number`, `bigint` or `Decimal` as bytes that sort as the numbers do, and are the same for equal numbers.
//
//     number    = double [ FF  u16 exponent  digits  00 ]
//
// A `number` is the double alone, and stands for the digits that it prints as. Any other value is the next lower
// double, followed by the value's own digits. The bytes after FF are inverted if the value is negative.

import { MAX_NUMBER_DIGITS } from "../../model/limits.ts";
import { absBigInt, Decimal, tooManyDigitsError } from "../decimal.ts";
import type { Numeric } from "../numbers.ts";
import type { EncodeBuffer } from "./encode-buffer.ts";

const DOUBLE_BYTES = 8;
const MORE_DIGITS = 0xff;
const EXPONENT_BIAS = 0x8000;

const scratch = new DataView(new ArrayBuffer(DOUBLE_BYTES));

/**
 * Writes a big-endian double with its sign bit flipped, or with every bit flipped if it is negative. NaN sorts
 * last.
 */
export function writeSortableDouble({ view }: EncodeBuffer, double: number, at: number): number {
  // Every NaN gets the same bits, those of the standard quiet NaN. Adding zero turns -0 into 0.
  if (Number.isNaN(double)) scratch.setBigUint64(0, 0x7ff8n << 48n);
  else scratch.setFloat64(0, double + 0);
  const flip = scratch.getInt32(0) >> 31;
  view.setInt32(at, scratch.getInt32(0) ^ (flip | 0x80000000));
  view.setInt32(at + 4, scratch.getInt32(4) ^ flip);
  return at + DOUBLE_BYTES;
}

export function readSortableDouble(bytes: Buffer, at: number): number {
  const high = bytes.readInt32BE(at);
  const flip = ~high >> 31;
  scratch.setInt32(0, high ^ (flip | 0x80000000));
  scratch.setInt32(4, bytes.readInt32BE(at + 4) ^ flip);
  return scratch.getFloat64(0);
}

export function writeSortableExactNumber(buffer: EncodeBuffer, value: bigint | Decimal, at: number): number {
  const nearest = typeof value === "bigint" ? Number(value) : value.toNumber();
  if (typeof value === "bigint" && Number.isSafeInteger(nearest)) return writeSortableDouble(buffer, nearest, at);
  const decimal = typeof value === "bigint" ? new Decimal(value) : value;
  const order = Number.isFinite(nearest) ? decimal.compare(nearest) : -Math.sign(nearest);
  if (order === 0) return writeSortableDouble(buffer, nearest, at);

  const digits = String(absBigInt(decimal.unscaled));
  if (digits.length > MAX_NUMBER_DIGITS) throw tooManyDigitsError(digits);
  const { bytes, view } = buffer;
  const start = writeSortableDouble(buffer, order > 0 ? nearest : doubleBelow(nearest), at) + 1;
  bytes[start - 1] = MORE_DIGITS;
  view.setUint16(start, EXPONENT_BIAS + digits.length - decimal.scale);
  let significant = digits.length;
  while (digits[significant - 1] === "0") significant--;
  const end = buffer.writeText(`${digits.slice(0, significant)}\0`, start + 2);
  if (decimal.unscaled < 0n) invert(bytes.subarray(start, end));
  return end;
}

/** Returns where the number at `at` ends. `end` is the end of the whole key. */
export function findSortableNumberEnd(bytes: Buffer, at: number, end: number): number {
  const after = at + DOUBLE_BYTES;
  if (after === end || bytes[after] !== MORE_DIGITS) return after;
  return bytes.indexOf(isNegative(bytes, at) ? 0xff : 0, after + 3) + 1;
}

/**
 * Returns a `number` if a double was enough, and otherwise a `bigint` or a `Decimal`. `end` is the number's own
 * end.
 */
export function readSortableNumber(bytes: Buffer, at: number, end: number): Numeric {
  if (end === at + DOUBLE_BYTES) return readSortableDouble(bytes, at);
  const rest = Buffer.copyBytesFrom(bytes, at + DOUBLE_BYTES + 1, end - at - DOUBLE_BYTES - 2);
  const sign = isNegative(bytes, at) ? "-" : "";
  if (sign) invert(rest);
  const digits = rest.toString("latin1", 2);
  const exponent = rest.readUInt16BE(0) - EXPONENT_BIAS;
  if (exponent >= digits.length) return BigInt(sign + digits.padEnd(exponent, "0"));
  return new Decimal(BigInt(sign + digits), digits.length - exponent);
}

const isNegative = (bytes: Buffer, at: number) => bytes[at]! < 0x80;

function invert(bytes: Buffer): void {
  for (let at = 0; at < bytes.length; at++) bytes[at]! ^= 0xff;
}

function doubleBelow(double: number): number {
  if (double === 0) return -Number.MIN_VALUE;
  scratch.setFloat64(0, double);
  scratch.setBigUint64(0, scratch.getBigUint64(0) + (double > 0 ? -1n : 1n));
  return scratch.getFloat64(0);
}
