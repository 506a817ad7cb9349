// Converts the PLAIN encoding of one value to the value that a job sees.

import { isUtf8 } from "node:buffer";
import { Decimal } from "../../../values/decimal.ts";
import { parseJson } from "../../../values/json.ts";
import { narrowDecimal, narrowInteger, SAFE_DIGITS } from "../../../values/numbers.ts";
import * as temporal from "../../../values/temporal.ts";
import { ValueError, prependErrorPath } from "../../../values/value-error.ts";
import { errorMessage } from "../../../model/errors.ts";
import { MAX_NUMBER_DIGITS } from "../../../model/limits.ts";
import { formatCount } from "../../../util/text.ts";
import { fromFloat16 } from "../encodings/float16.ts";
import { readInt96 } from "../encodings/int96.ts";
import type { LeafLayout } from "../column-layout.ts";
import { PHYSICAL_TYPE } from "../metadata.ts";
import { INFINITE_DAYS, INFINITE_TICKS, type ScalarTypeOfKind } from "../scalar-types.ts";

/** Returns a `ValueError` in place of an invalid value, because that makes only its own row a bad record. */
export type PlainValueReader<T = unknown> = (bytes: Buffer, start: number, end: number) => T;

/** A 64-bit integer is safe as a number if its high half is smaller than this. */
const SAFE_HIGH_HALF = 2 ** 21 - 1;
const MAX_DECIMAL_BYTES = Math.ceil((MAX_NUMBER_DIGITS * Math.log2(10) + 1) / 8);

/** Whether a job could modify the column's values, in which case two rows must not share one object. */
export const hasMutableValues = ({ type }: LeafLayout): boolean =>
  ["bytes", "json", "interval"].includes(type.kind);

function badValueError(leaf: LeafLayout, value: unknown, problem: string, remedy?: string): unknown {
  return prependErrorPath(new ValueError(value, problem, remedy), leaf.path);
}

export function valueReaderFor(leaf: LeafLayout): PlainValueReader {
  const { type } = leaf;
  switch (type.kind) {
    case "boolean":
      return (bytes, start) => bytes[start] !== 0;
    case "null":
      return (bytes, start, end) =>
        badValueError(leaf, bytes.subarray(start, end), "is in a column for nulls alone");
    case "string":
      return leaf.declaredType?.kind === "bytes" ? copyBytes : textReaderFor(leaf);
    case "json":
      return jsonReaderFor(leaf);
    case "bytes":
      return copyBytes;
    case "uuid":
      return (bytes, start, end) =>
        bytes.toString("hex", start, end).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    case "interval":
      return (bytes, start) => ({
        months: bytes.readUInt32LE(start),
        days: bytes.readUInt32LE(start + 4),
        milliseconds: bytes.readUInt32LE(start + 8),
      });
    case "integer":
      if (type.bits === 64) return type.signed ? readInt64 : readUint64;
      return type.signed ? readInt32 : (bytes, start) => bytes.readUInt32LE(start);
    case "float":
      return floatReaderFor(type.bits);
    case "decimal":
      return decimalReaderFor(leaf, type);
    case "date":
      return readDate;
    case "time":
      return timeReaderFor(leaf, type);
    case "timestamp":
      return timestampReaderFor(leaf, type);
  }
}

export function floatReaderFor(bits: 16 | 32 | 64): (bytes: Buffer, start: number) => number {
  if (bits === 16) return (bytes, start) => fromFloat16(bytes.readUInt16LE(start));
  return bits === 32 ? (bytes, start) => bytes.readFloatLE(start) : (bytes, start) => bytes.readDoubleLE(start);
}

function copyBytes(bytes: Buffer, start: number, end: number): Buffer {
  return Buffer.from(bytes.subarray(start, end));
}

function readInt32(bytes: Buffer, start: number): number {
  return bytes.readInt32LE(start);
}

function readInt64(bytes: Buffer, start: number): number | bigint {
  const high = bytes.readInt32LE(start + 4);
  if (Math.abs(high) >= SAFE_HIGH_HALF) return narrowInteger(bytes.readBigInt64LE(start));
  return high * 2 ** 32 + bytes.readUInt32LE(start);
}

function readUint64(bytes: Buffer, start: number): number | bigint {
  return bytes.readInt32LE(start + 4) < 0 ? bytes.readBigUInt64LE(start) : readInt64(bytes, start);
}

/** Reads a big-endian two's complement integer of any length. */
function readBigEndian(bytes: Buffer, start: number, end: number): number | bigint {
  if (end === start) return 0;
  // Bytes that only repeat the sign are left out, so that most values fit the six bytes that `readIntBE` can read.
  const signByte = bytes[start]! < 0x80 ? 0 : 0xff;
  let from = start;
  while (end - from > 6 && bytes[from] === signByte && (bytes[from + 1]! ^ signByte) < 0x80) from++;
  if (end - from <= 6) return bytes.readIntBE(from, end - from);
  return BigInt.asIntN(8 * (end - from), BigInt(`0x${bytes.toString("hex", from, end)}`));
}

function textReaderFor(leaf: LeafLayout): PlainValueReader {
  return (bytes, start, end) => {
    const text = bytes.toString("utf8", start, end);
    if (!text.includes("\ufffd") || isUtf8(bytes.subarray(start, end))) return text;
    return badValueError(leaf, text, "is not UTF-8", 'To read it as it is, give it the type "bytes" in `columns`.');
  };
}

function jsonReaderFor(leaf: LeafLayout): PlainValueReader {
  const readText = textReaderFor(leaf);
  return (bytes, start, end) => {
    const text = readText(bytes, start, end);
    try {
      return typeof text === "string" ? parseJson(text) : text;
    } catch (error) {
      return badValueError(leaf, text, `is not JSON (${errorMessage(error)})`);
    }
  };
}

function decimalReaderFor(leaf: LeafLayout, { scale }: ScalarTypeOfKind<"decimal">): PlainValueReader {
  const { physicalType, declaredType } = leaf;
  const readInteger = physicalType === PHYSICAL_TYPE.int32 ? readInt32 : readInt64;
  const isInteger = physicalType === PHYSICAL_TYPE.int32 || physicalType === PHYSICAL_TYPE.int64;
  const readUnscaled: PlainValueReader<number | bigint> = isInteger ? readInteger : readBigEndian;
  // A declared decimal or string keeps trailing zeros, as in 19.90.
  const keepsScale = declaredType?.kind === "decimal" || declaredType?.kind === "string";
  const divisor = Number(`1e${scale}`);
  const safeBound = scale <= SAFE_DIGITS ? 10 ** SAFE_DIGITS : 0;
  return (bytes, start, end) => {
    if (end - start > MAX_DECIMAL_BYTES)
      return badValueError(leaf, bytes.subarray(start, end), `has over ${formatCount(MAX_NUMBER_DIGITS)} digits`);
    const unscaled = readUnscaled(bytes, start, end);
    if (keepsScale) return new Decimal(BigInt(unscaled), scale);
    // For a small value, a division gives the same result as `narrowDecimal`, without the cost of a bigint.
    if (typeof unscaled === "number" && Math.abs(unscaled) < safeBound) return unscaled / divisor;
    return narrowDecimal(BigInt(unscaled), scale);
  };
}

function readDate(bytes: Buffer, start: number): string {
  const days = bytes.readInt32LE(start);
  return temporal.formatDate(Math.abs(days) === INFINITE_DAYS ? days * Infinity : days);
}

function timeReaderFor(leaf: LeafLayout, { digits }: ScalarTypeOfKind<"time">): PlainValueReader {
  const readTicks = digits === 3 ? readInt32 : readInt64;
  const nanosPerTick = 10 ** (9 - digits);
  return (bytes, start) => {
    const ticks = readTicks(bytes, start);
    const nanos = Number(ticks) * nanosPerTick;
    if (nanos < 0 || nanos > temporal.NANOS_PER_DAY) return badValueError(leaf, ticks, "is not a time of day");
    return temporal.formatTime(nanos);
  };
}

function timestampReaderFor(
  { declaredType }: LeafLayout,
  { digits, zoned, int96 }: ScalarTypeOfKind<"timestamp">,
): PlainValueReader {
  const shownDigits = declaredType?.kind === "timestamp" ? declaredType.digits : undefined;
  if (int96) return (bytes, start) => temporal.formatTimestamp(readInt96(bytes, start), shownDigits);
  const nanosPerTick = 10 ** (9 - digits);
  const ticksPerDay = temporal.NANOS_PER_DAY / nanosPerTick;
  return (bytes, start) => {
    const ticks = readInt64(bytes, start);
    if (typeof ticks === "number" && ticks >= 0) {
      const rest = ticks % ticksPerDay;
      const days = (ticks - rest) / ticksPerDay;
      return temporal.formatTimestamp({ days, nanos: rest * nanosPerTick, zoned }, shownDigits);
    }
    // In a column of nanoseconds, the extreme values are ordinary times, which pandas has as Timestamp.max and
    // Timestamp.min.
    if (digits < 9 && ticks === INFINITE_TICKS) return temporal.formatDate(Infinity);
    if (digits < 9 && ticks === -INFINITE_TICKS) return temporal.formatDate(-Infinity);
    return temporal.formatTimestamp(temporal.fromEpochTicks(BigInt(ticks), digits, zoned), shownDigits);
  };
}
