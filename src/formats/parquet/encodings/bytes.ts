import { TruncatedDataError, MalformedDataError } from "../../../records/byte-strings.ts";

const MAX_VARINT_BYTES = 10;
const INITIAL_CAPACITY = 64;
/** UTF-8 takes at most this many bytes for one UTF-16 code unit. */
const MAX_BYTES_PER_CODE_UNIT = 3;
/** Up to this length, a loop copies ASCII faster than a call into Node does. */
const SHORT_TEXT_LENGTH = 32;

/** Reads a buffer from front to back, and throws `TruncatedDataError` at its end. */
export class ByteReader {
  readonly bytes: Buffer;
  at = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  /** Moves forward, and returns where the skipped bytes start. */
  skip(length: number): number {
    const start = this.at;
    if (length < 0) throw new MalformedDataError("a length is negative");
    if (start + length > this.bytes.length) throw new TruncatedDataError(start + length);
    this.at += length;
    return start;
  }

  /** Returns a view of the next bytes, not a copy. */
  take(length: number): Buffer {
    const start = this.skip(length);
    return this.bytes.subarray(start, this.at);
  }

  rest(): Buffer {
    return this.take(this.bytes.length - this.at);
  }

  byte(): number {
    return this.bytes[this.skip(1)]!;
  }

  int32(): number {
    return this.bytes.readInt32LE(this.skip(4));
  }

  /** Reads an unsigned LEB128 number. The result is exact up to 2 ** 53, which is enough for counts and offsets. */
  varint(): number {
    let value = 0;
    let scale = 1;
    for (let index = 0; index < MAX_VARINT_BYTES; index++) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
      scale *= 0x80;
    }
    throw new MalformedDataError("a number has too many bytes");
  }

  zigzag(): number {
    const value = this.varint();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  zigzag64(): bigint {
    const start = this.at;
    this.varint();
    let value = 0n;
    for (let at = this.at - 1; at >= start; at--) value = (value << 7n) | BigInt(this.bytes[at]! & 0x7f);
    return BigInt.asIntN(64, (value >> 1n) ^ -(value & 1n));
  }
}

/** A buffer that grows as it is written to. */
export class ByteBuilder {
  /** The buffer is replaced when it grows, so call `extend` before reading this field. */
  buffer = Buffer.allocUnsafe(INITIAL_CAPACITY);
  length = 0;

  /** A view of the bytes so far, which is valid until the next write. */
  get bytes(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  /** Adds bytes for the caller to fill, and returns where they start. */
  extend(length: number): number {
    const start = this.length;
    if (start + length > this.buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(2 * this.buffer.length, start + length));
      this.buffer.copy(larger, 0, 0, start);
      this.buffer = larger;
    }
    this.length += length;
    return start;
  }

  append(bytes: Uint8Array): void {
    const start = this.extend(bytes.length);
    this.buffer.set(bytes, start);
  }

  byte(value: number): void {
    const start = this.extend(1);
    this.buffer[start] = value;
  }

  /** Writes the low 32 bits of a signed or an unsigned integer. */
  int32(value: number): void {
    const start = this.extend(4);
    this.buffer.writeInt32LE(value | 0, start);
  }

  varint(value: number): void {
    let rest = value;
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.byte(0x80 | (rest % 0x80));
    this.byte(rest);
  }

  zigzag(value: number): void {
    this.varint(value < 0 ? -2 * value - 1 : 2 * value);
  }

  /** Writes text as UTF-8, after its length in four bytes. */
  lengthPrefixedText(text: string): void {
    const isShort = text.length <= SHORT_TEXT_LENGTH;
    const maxBytes = isShort ? MAX_BYTES_PER_CODE_UNIT * text.length : Buffer.byteLength(text);
    const start = this.extend(4 + maxBytes) + 4;
    const isCopied = isShort && copyAscii(text, this.buffer, start);
    const length = isCopied ? text.length : this.buffer.write(text, start);
    this.buffer.writeInt32LE(length, start - 4);
    this.length = start + length;
  }
}

/** Returns false as soon as the text turns out not to be ASCII. */
function copyAscii(text: string, target: Buffer, start: number): boolean {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code >= 0x80) return false;
    target[start + index] = code;
  }
  return true;
}
