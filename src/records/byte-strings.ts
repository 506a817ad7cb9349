// Binary records are handled as strings with one byte in each character: V8 cuts and joins those far faster than
// Buffers, and they need no owner.

import { MiB } from "../model/limits.ts";

export type ByteString = string;

export const toBuffer = (bytes: ByteString): Buffer => Buffer.from(bytes, "latin1");

const isAscii = (text: string) => !/[\x80-\uffff]/.test(text);

export const fromUnicode = (text: string): ByteString =>
  isAscii(text) ? text : Buffer.from(text).toString("latin1");

/** As in Java, what is not UTF-8 becomes U+FFFD. */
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

/** Hadoop's variable-length integer: one byte from -112 to 127, or else one that gives the sign and the length. */
export function vInt(value: number | bigint): ByteString {
  if (value >= -112 && value <= 127) return String.fromCharCode(Number(value) & 0xff);
  const whole = int64(value >= 0 ? value : typeof value === "number" ? -1 - value : ~value);
  let zeros = 0;
  while (whole.charCodeAt(zeros) === 0) zeros++;
  return String.fromCharCode((value < 0 ? 0x80 : 0x88) + zeros) + whole.slice(zeros);
}

export const withVIntLength = (bytes: ByteString): ByteString => vInt(bytes.length) + bytes;

/** Bytes that do not fit their format. Whoever knows where they came from makes a HowdahError of it. */
export class MalformedDataError extends Error {
  /** Of the record, in its stream. */
  position: number | undefined;
}

/** The bytes end too soon. */
export class TruncatedDataError extends MalformedDataError {
  /** How many there would have to be, at least. */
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

export class ByteCursor {
  readonly bytes: ByteString;
  at = 0;

  constructor(bytes: ByteString) {
    this.bytes = bytes;
  }

  get isAtEnd(): boolean {
    return this.at === this.bytes.length;
  }

  /** Returns where it was. */
  skip(length: number): number {
    if (length < 0) throw new MalformedDataError("a length is negative");
    if (this.at + length > this.bytes.length) throw new TruncatedDataError(this.at + length);
    return (this.at += length) - length;
  }

  take(length: number): ByteString {
    return this.bytes.slice(this.skip(length), this.at);
  }

  /** From where it once was to where it is. */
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

  /** A bigint only when a number could not hold it. */
  int64(): number | bigint {
    const [high, low] = [this.int32(), this.int32() >>> 0];
    return Math.abs(high) < 2 ** 20 ? high * 2 ** 32 + low : (BigInt(high) << 32n) + BigInt(low);
  }

  vLong(): number | bigint {
    const first = this.int8();
    if (first >= -112) return first;
    const size = new ByteCursor(this.take(8 - (first & 7)).padStart(8, "\0")).int64();
    return first >= -120 ? size : typeof size === "number" ? -1 - size : ~size;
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

/** For bytes that must hold just what `read` takes. `what` names them. */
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
