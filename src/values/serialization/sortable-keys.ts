// Encodes keys as bytes that sort as the keys do, so that the shuffle's byte sort serves TypeScript jobs too.
// docs/internals/stored-data.md has the layout.

import type { Key } from "../key.ts";
import { Decimal } from "../decimal.ts";
import { checkValueDepth, ValueError } from "../value-error.ts";
import type { EncodeBuffer } from "./encode-buffer.ts";
import {
  findSortableNumberEnd,
  readSortableDouble,
  readSortableNumber,
  writeSortableDouble,
  writeSortableExactNumber,
} from "./sortable-numbers.ts";

/** The tags are in the order in which keys of different kinds sort. */
const END_TAG = 0;
const NUMBER_TAG = 1;
export const STRING_KEY_TAG = 2;
const TUPLE_TAG = 3;
const DATE_TAG = 4;
const BYTES_TAG = 5;
const FALSE_TAG = 6;
const TRUE_TAG = 7;
const NULL_TAG = 8;

/** The size of a tag and a double. */
const DOUBLE_PART_BYTES = 9;

export class KeyEncoder {
  /**
   * Whether the last key's bytes do not give it back as it was. Equal numbers are one key, so the bytes of 5n are
   * those of 5, and those of 1.50 are those of 1.5. Such a key is also stored in its value.
   */
  isLossy = false;
  readonly #buffer: EncodeBuffer;

  constructor(buffer: EncodeBuffer) {
    this.#buffer = buffer;
  }

  /** Writes the key at the start of the buffer, and returns its length. */
  encode(key: unknown): number {
    this.isLossy = false;
    // A whole key needs no terminator, since its length is known.
    if (typeof key === "string") {
      this.#buffer.bytes[0] = STRING_KEY_TAG;
      return this.#buffer.writeText(key, 1);
    }
    const end = this.#writePart(key, 0, 0);
    return Array.isArray(key) ? end - 1 : end;
  }

  #writePart(part: unknown, at: number, depth: number): number {
    const buffer = this.#buffer;
    const { bytes } = buffer;
    buffer.checkCapacity(at);
    if (typeof part === "string") {
      bytes[at] = STRING_KEY_TAG;
      return this.#terminate(buffer.writeText(escape(part), at + 1));
    }
    if (typeof part === "number") {
      bytes[at] = NUMBER_TAG;
      this.isLossy ||= Object.is(part, -0);
      return writeSortableDouble(buffer, part, at + 1);
    }
    if (Array.isArray(part)) {
      checkValueDepth(part, depth);
      bytes[at++] = TUPLE_TAG;
      for (const inner of part as unknown[]) at = this.#writePart(inner, at, depth + 1);
      return this.#terminate(at);
    }
    if (typeof part === "bigint" || part instanceof Decimal) {
      bytes[at] = NUMBER_TAG;
      const end = writeSortableExactNumber(buffer, part, at + 1);
      const hasOwnDigits = end > at + DOUBLE_PART_BYTES;
      this.isLossy ||= !hasOwnDigits || typeof part !== "bigint";
      return end;
    }
    if (part instanceof Date) {
      bytes[at] = DATE_TAG;
      return writeSortableDouble(buffer, part.getTime(), at + 1);
    }
    if (part instanceof Uint8Array) {
      const escaped = escape(Buffer.from(part.buffer, part.byteOffset, part.length).toString("latin1"));
      buffer.checkCapacity(at + escaped.length);
      bytes[at] = BYTES_TAG;
      return this.#terminate(at + 1 + bytes.write(escaped, at + 1, "latin1"));
    }
    if (part === null) {
      bytes[at] = NULL_TAG;
      return at + 1;
    }
    if (typeof part === "boolean") {
      bytes[at] = part ? TRUE_TAG : FALSE_TAG;
      return at + 1;
    }
    const remedy =
      "A key must be a string, a number, a bigint, a Decimal, a boolean, null, a Date, bytes or a tuple.";
    throw new ValueError(part, "cannot be a key or a part of one", remedy);
  }

  #terminate(at: number): number {
    this.#buffer.bytes[at] = END_TAG;
    return at + 1;
  }
}

/** The byte 00 ends a part, so inside a part 00 becomes 01 01, and 01 becomes 01 02. The order is unchanged. */
function escape(text: string): string {
  if (!text.includes("\0") && !text.includes("\x01")) return text;
  return text.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01");
}

function unescape(text: string): string {
  return text.includes("\x01") ? text.replaceAll("\x01\x01", "\0").replaceAll("\x01\x02", "\x01") : text;
}

export function decodeKey(bytes: Buffer, start: number, end: number): Key {
  if (bytes[start] === STRING_KEY_TAG) return bytes.toString(undefined, start + 1, end);
  return bytes[start] === TUPLE_TAG ? readParts(bytes, start + 1, end) : readPart(bytes, start, end);
}

/** Returns where the first `parts` parts of a tuple end. Any other key counts as one part. */
export function findGroupingPrefixEnd(
  bytes: Buffer,
  start: number,
  end: number,
  parts: number | undefined,
): number {
  if (parts === undefined || bytes[start] !== TUPLE_TAG) return end;
  let at = start + 1;
  for (let part = 0; part < parts && at < end; part++) at = findPartEnd(bytes, at, end);
  return at;
}

function readParts(bytes: Buffer, start: number, end: number): Key[] {
  const parts = [];
  for (let at = start; at < end;) {
    const next = findPartEnd(bytes, at, end);
    parts.push(readPart(bytes, at, next));
    at = next;
  }
  return parts;
}

function readPart(bytes: Buffer, at: number, end: number): Key {
  switch (bytes[at]) {
    case NUMBER_TAG:
      return readSortableNumber(bytes, at + 1, end);
    case STRING_KEY_TAG:
      return unescape(bytes.toString(undefined, at + 1, end - 1));
    case TUPLE_TAG:
      return readParts(bytes, at + 1, end - 1);
    case DATE_TAG:
      return new Date(readSortableDouble(bytes, at + 1));
    case BYTES_TAG:
      return Buffer.from(unescape(bytes.toString("latin1", at + 1, end - 1)), "latin1");
    default:
      return bytes[at] === NULL_TAG ? null : bytes[at] === TRUE_TAG;
  }
}

function findPartEnd(bytes: Buffer, start: number, end: number): number {
  let at = start + 1;
  switch (bytes[start]) {
    case NUMBER_TAG:
      return findSortableNumberEnd(bytes, at, end);
    case STRING_KEY_TAG:
    case BYTES_TAG:
      while (bytes[at] !== END_TAG) at++;
      return at + 1;
    case TUPLE_TAG:
      while (bytes[at] !== END_TAG) at = findPartEnd(bytes, at, end);
      return at + 1;
    case DATE_TAG:
      return start + DOUBLE_PART_BYTES;
    default:
      return at;
  }
}
