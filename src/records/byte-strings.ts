// Binary records are handled as strings with one byte in each character. V8 slices and joins strings far faster than
// Buffers, and a string is immutable, so nobody has to track who owns it. Integers are big-endian, as in Java.

import { MiB } from "../model/limits.ts";

/** Bytes as a Latin-1 string, which has one character for each byte. */
export type ByteString = string;

export const toBuffer = (bytes: ByteString): Buffer => Buffer.from(bytes, "latin1");

const isAscii = (text: string) => !/[\x80-\uffff]/.test(text);

/** Encodes text as UTF-8. */
export const fromUnicode = (text: string): ByteString =>
  isAscii(text) ? text : Buffer.from(text).toString("latin1");

/** Decodes UTF-8. As in Java, a malformed sequence becomes U+FFFD. */
export const toUnicode = (bytes: ByteString): string => (isAscii(bytes) ? bytes : toBuffer(bytes).toString());

export const repairUtf8 = (bytes: ByteString): ByteString =>
  isAscii(bytes) ? bytes : fromUnicode(toUnicode(bytes));

export const int32 = (value: number): ByteString =>
  String.fromCharCode(value >>> 24, (value >>> 16) & 0xff, (value >>> 8) & 0xff, value & 0xff);

export function int64(value: number | bigint): ByteString {
  if (typeof value === "number") return int32(Math.floor(value / 2 ** 32)) + int32(value);
  return int32(Number(value >> 32n)) + int32(Number(value & 0xffffffffn));
}

export const int32At = (bytes: ByteString, at: number): number =>
  (bytes.charCodeAt(at) << 24) |
  (bytes.charCodeAt(at + 1) << 16) |
  (bytes.charCodeAt(at + 2) << 8) |
  bytes.charCodeAt(at + 3);

export const withInt32Length = (bytes: ByteString): ByteString => int32(bytes.length) + bytes;

/** Returns `-1 - value`, which is how a vInt stores a negative number. */
const onesComplement = (value: number | bigint) => (typeof value === "number" ? -1 - value : ~value);

/**
 * Encodes Hadoop's variable-length integer. A value from -112 to 127 is one byte. Any other is a byte that gives the
 * sign and the length, and then the magnitude without its leading zero bytes.
 */
export function vInt(value: number | bigint): ByteString {
  if (value >= -112 && value <= 127) return String.fromCharCode(Number(value) & 0xff);
  const whole = int64(value >= 0 ? value : onesComplement(value));
  let zeros = 0;
  while (whole.charCodeAt(zeros) === 0) zeros++;
  return String.fromCharCode((value < 0 ? 0x80 : 0x88) + zeros) + whole.slice(zeros);
}

export const withVIntLength = (bytes: ByteString): ByteString => vInt(bytes.length) + bytes;

/** Bytes do not fit their format. The caller that knows where they came from turns this into a `HowdahError`. */
export class MalformedDataError extends Error {
  /** The byte offset of the bad record in its stream. */
  position: number | undefined;
}

/** The bytes end too soon. */
export class TruncatedDataError extends MalformedDataError {
  /** The least number of bytes with which the read could succeed. */
  readonly neededBytes: number;

  constructor(neededBytes: number) {
    super("it ends in the middle of a value");
    this.neededBytes = neededBytes;
  }
}

/** A record or block is larger than its limit. A corrupt length usually shows up as this error. */
export class OversizedItemError extends MalformedDataError {
  constructor(what: string, maxBytes: number) {
    super(`${what} is over the limit of ${maxBytes / MiB} MiB`);
  }
}

/** Reads a `ByteString` from the front, like Java's DataInput. Throws `TruncatedDataError` at its end. */
export class ByteCursor {
  readonly bytes: ByteString;
  at = 0;

  constructor(bytes: ByteString) {
    this.bytes = bytes;
  }

  get isAtEnd(): boolean {
    return this.at === this.bytes.length;
  }

  /** Moves past `length` bytes, and returns the offset of the first of them. */
  skip(length: number): number {
    if (length < 0) throw new MalformedDataError("a length is negative");
    if (this.at + length > this.bytes.length) throw new TruncatedDataError(this.at + length);
    const start = this.at;
    this.at += length;
    return start;
  }

  take(length: number): ByteString {
    const start = this.skip(length);
    return this.bytes.slice(start, this.at);
  }

  /** Returns the bytes from the earlier offset `start` up to the cursor. */
  bytesSince(start: number): ByteString {
    return this.bytes.slice(start, this.at);
  }

  byte(): number {
    return this.bytes.charCodeAt(this.skip(1));
  }

  int8(): number {
    return (this.byte() << 24) >> 24;
  }

  int16(): number {
    return (this.int8() << 8) | this.byte();
  }

  int32(): number {
    return int32At(this.bytes, this.skip(4));
  }

  /** Returns a bigint only for a value that is too large to be safe as a number. */
  int64(): number | bigint {
    const high = this.int32();
    const low = this.int32() >>> 0;
    return Math.abs(high) < 2 ** 20 ? high * 2 ** 32 + low : (BigInt(high) << 32n) + BigInt(low);
  }

  /** Reads what the function `vInt` writes. */
  vLong(): number | bigint {
    const first = this.int8();
    if (first >= -112) return first;
    const magnitudeBytes = this.take(8 - (first & 7));
    const magnitude = new ByteCursor(magnitudeBytes.padStart(8, "\0")).int64();
    return first >= -120 ? magnitude : onesComplement(magnitude);
  }

  vInt(): number {
    const value = Number(this.vLong());
    if (value !== (value | 0)) throw new MalformedDataError("a number of 32 bits has more than that");
    return value;
  }

  takeWithInt32Length(): ByteString {
    return this.take(this.int32());
  }

  takeWithVIntLength(): ByteString {
    return this.take(this.vInt());
  }
}

/** Calls `read`, and throws unless it consumes exactly `bytes`. `what` names the bytes in that error. */
export function readWhole<T>(bytes: ByteString, what: string, read: (cursor: ByteCursor) => T): T {
  const cursor = new ByteCursor(bytes);
  try {
    const result = read(cursor);
    if (cursor.isAtEnd) return result;
  } catch (error) {
    if (!(error instanceof TruncatedDataError)) throw error;
  }
  throw new MalformedDataError(`${what} has the wrong length`);
}
