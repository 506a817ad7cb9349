// An INT96 timestamp is eight bytes of nanoseconds since midnight, and four of the Julian day. Spark converts it
// through 64 bits of microseconds and lets them overflow, so its latest timestamps are right only if read that way.

import { NANOS_PER_DAY, toEpochTicks, fromEpochTicks, type Timestamp } from "../../../values/temporal.ts";
import type { ByteBuilder } from "./bytes.ts";

const JULIAN_DAY_OF_1970 = 2_440_588;
const MICROS_PER_DAY = 86_400_000_000n;
/** Within this many days of 1970, nothing overflows. */
const SAFE_DAYS = 100_000_000;

export function readInt96(bytes: Buffer, start: number): Timestamp {
  const nanos = bytes.readInt32LE(start + 4) * 2 ** 32 + bytes.readUInt32LE(start);
  const days = bytes.readInt32LE(start + 8) - JULIAN_DAY_OF_1970;
  if (nanos >= 0 && nanos < NANOS_PER_DAY && Math.abs(days) < SAFE_DAYS) return { days, nanos, zoned: true };
  const exactNanos = bytes.readBigInt64LE(start);
  const micros = BigInt.asIntN(64, BigInt(days) * MICROS_PER_DAY + exactNanos / 1000n);
  return fromEpochTicks(micros * 1000n + (exactNanos % 1000n), 9, true);
}

export function writeInt96(builder: ByteBuilder, timestamp: Timestamp): void {
  let julianDay = timestamp.days + JULIAN_DAY_OF_1970;
  let nanos = BigInt(timestamp.nanos);
  if (timestamp.days >= SAFE_DAYS) {
    const ticks = toEpochTicks({ ...timestamp, days: julianDay }, 9);
    const micros = BigInt.asIntN(64, ticks / 1000n);
    julianDay = Number(micros / MICROS_PER_DAY);
    nanos = (micros % MICROS_PER_DAY) * 1000n + (ticks % 1000n);
  }
  const start = builder.extend(8);
  builder.buffer.writeBigInt64LE(nanos, start);
  builder.int32(julianDay);
}
