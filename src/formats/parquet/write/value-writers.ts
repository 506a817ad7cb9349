// Converts a value that has been conformed to its column's type to its PLAIN encoding.

import type { Decimal } from "../../../values/decimal.ts";
import { toJson } from "../../../values/json.ts";
import * as temporal from "../../../values/temporal.ts";
import { assertDefined } from "../../../util/assert.ts";
import type { ByteBuilder } from "../encodings/bytes.ts";
import { toFloat16 } from "../encodings/float16.ts";
import { writeInt96 } from "../encodings/int96.ts";
import type { LeafLayout } from "../column-layout.ts";
import { PHYSICAL_TYPE } from "../metadata.ts";
import { INFINITE_DAYS, INFINITE_TICKS, type ScalarTypeOfKind } from "../scalar-types.ts";

export interface PlainValueWriter {
  /** Returns a primitive that is equal only for equal values, so that a dictionary can find it in a `Map`. */
  toDictionaryKey(value: unknown): unknown;
  /** Writes a value, given the result of `toDictionaryKey`. */
  write(builder: ByteBuilder, key: unknown): void;
}

type Interval = Record<"months" | "days" | "milliseconds", number>;

/** A `Map` treats -0 and 0 as the same key, so -0 gets a key of its own. */
const NEGATIVE_ZERO_KEY = "-0";

const identity = (value: unknown) => value;

/** Returns a writer for values that serve as their own dictionary keys. */
const selfKeyedWriter = (write: (builder: ByteBuilder, value: never) => void): PlainValueWriter => ({
  toDictionaryKey: identity,
  write,
});

const writeText = (builder: ByteBuilder, text: string) => builder.lengthPrefixedText(text);
const writeInt32 = (builder: ByteBuilder, value: number) => builder.int32(value);

/** Turns a safe integer into a number, which is quicker than a bigint both to look up and to write. */
function narrowKey(integer: bigint): bigint | number {
  const number = Number(integer);
  return Number.isSafeInteger(number) ? number : integer;
}

/** Writes a signed or an unsigned integer. A `number` must be a safe integer. */
function writeInt64(builder: ByteBuilder, value: bigint | number): void {
  if (typeof value === "number") {
    builder.int32(value);
    builder.int32(Math.floor(value / 2 ** 32));
    return;
  }
  const start = builder.extend(8);
  builder.buffer.writeBigInt64LE(BigInt.asIntN(64, value), start);
}

function writeEncoded(builder: ByteBuilder, text: string, length: number, encoding: "hex" | "latin1"): void {
  const start = builder.extend(length);
  builder.buffer.write(text, start, length, encoding);
}

export function valueWriterFor(leaf: LeafLayout): PlainValueWriter {
  const { type } = leaf;
  switch (type.kind) {
    case "boolean":
    case "null":
      return selfKeyedWriter((builder, value: boolean) => builder.byte(Number(value)));
    case "string":
      return selfKeyedWriter(writeText);
    case "json":
      return { toDictionaryKey: toJson, write: writeText };
    case "bytes":
      return {
        toDictionaryKey: (bytes: Uint8Array) =>
          Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1"),
        write(builder, key: string) {
          if (leaf.width === undefined) builder.int32(key.length);
          writeEncoded(builder, key, key.length, "latin1");
        },
      };
    case "uuid": {
      const width = assertDefined(leaf.width, "a UUID has a fixed length");
      return selfKeyedWriter((builder, text: string) =>
        writeEncoded(builder, text.replaceAll("-", ""), width, "hex"),
      );
    }
    case "interval":
      return {
        toDictionaryKey: ({ months, days, milliseconds }: Interval) => [months, days, milliseconds].join(),
        write(builder, key: string) {
          for (const count of key.split(",")) builder.int32(Number(count));
        },
      };
    case "integer":
      return type.bits === 64 ? { toDictionaryKey: narrowKey, write: writeInt64 } : selfKeyedWriter(writeInt32);
    case "float":
      return floatWriterFor(type);
    case "decimal":
      return { toDictionaryKey: (decimal: Decimal) => narrowKey(decimal.unscaled), write: unscaledWriterFor(leaf) };
    case "date":
      return selfKeyedWriter((builder, text: string) => {
        const days = assertDefined(temporal.parseDate(text), "a conformed date is valid");
        builder.int32(Number.isFinite(days) ? days : Math.sign(days) * INFINITE_DAYS);
      });
    case "time": {
      const writeTicks = type.digits === 3 ? writeInt32 : writeInt64;
      const nanosPerTick = 10 ** (9 - type.digits);
      return selfKeyedWriter((builder, text: string) =>
        writeTicks(builder, assertDefined(temporal.parseTime(text), "a conformed time is valid") / nanosPerTick),
      );
    }
    case "timestamp":
      return timestampWriterFor(type);
  }
}

function floatWriterFor({ bits }: ScalarTypeOfKind<"float">): PlainValueWriter {
  return {
    toDictionaryKey: (value) => (Object.is(value, -0) ? NEGATIVE_ZERO_KEY : value),
    write(builder, key) {
      const value = Number(key);
      const start = builder.extend(bits / 8);
      if (bits === 64) builder.buffer.writeDoubleLE(value, start);
      else if (bits === 32) builder.buffer.writeFloatLE(value, start);
      else builder.buffer.writeUInt16LE(toFloat16(value), start);
    },
  };
}

function unscaledWriterFor({
  physicalType,
  width = 0,
}: LeafLayout): (builder: ByteBuilder, unscaled: bigint | number) => void {
  if (physicalType === PHYSICAL_TYPE.int32) return (builder, unscaled) => builder.int32(Number(unscaled));
  if (physicalType === PHYSICAL_TYPE.int64) return writeInt64;
  return (builder, unscaled) => {
    const twosComplement = BigInt.asUintN(8 * width, BigInt(unscaled)).toString(16);
    writeEncoded(builder, twosComplement.padStart(2 * width, "0"), width, "hex");
  };
}

function timestampWriterFor({ digits, int96 }: ScalarTypeOfKind<"timestamp">): PlainValueWriter {
  const nanosPerTick = 10 ** (9 - digits);
  const ticksPerDay = temporal.NANOS_PER_DAY / nanosPerTick;
  const safeDays = Number.MAX_SAFE_INTEGER / ticksPerDay - 1;
  return selfKeyedWriter((builder, text: string) => {
    const timestamp = assertDefined(temporal.parseTimestamp(text), "a conformed timestamp is valid");
    const { days, nanos } = timestamp;
    if (int96) writeInt96(builder, timestamp);
    else if (Math.abs(days) < safeDays) writeInt64(builder, days * ticksPerDay + nanos / nanosPerTick);
    else if (Number.isFinite(days)) writeInt64(builder, temporal.toEpochTicks(timestamp, digits));
    else writeInt64(builder, days > 0 ? INFINITE_TICKS : -INFINITE_TICKS);
  });
}
