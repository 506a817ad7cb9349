// Keys as bytes that sort as the keys do, so that the engine's one sort serves. docs/internals/stored-data.md has the layout.

import type { Key } from "../../sdk/job.ts";
import { Decimal } from "../decimal.ts";
import { checkDepth, ValueError } from "../value-error.ts";
import type { ByteSpace } from "./byte-space.ts";
import { endOfNumber, readDouble, readNumber, writeDouble, writeExactNumber } from "./sortable-numbers.ts";

/** The tags are in the order in which keys of different kinds sort. */
const END = 0;
const NUMBER = 1;
export const STRING = 2;
const TUPLE = 3;
const DATE = 4;
const BYTES = 5;
const FALSE = 6;
const TRUE = 7;
const NULL = 8;

/** A tag and a double. */
const DOUBLE_PART_BYTES = 9;

export class KeyEncoder {
  /**
   * Whether the last key's bytes do not give it back as it was. Equal numbers are one key, so the bytes of 5n are
   * those of 5, and those of 1.50 are those of 1.5. Such a key travels in its value too.
   */
  isLossy = false;
  readonly #space: ByteSpace;

  constructor(space: ByteSpace) {
    this.#space = space;
  }

  /** Writes the key at the start of the space, and returns its length. */
  encode(key: unknown): number {
    this.isLossy = false;
    // A whole key needs no terminator, since its length is known.
    if (typeof key === "string") {
      this.#space.bytes[0] = STRING;
      return this.#space.writeText(key, 1);
    }
    const end = this.#writePart(key, 0, 0);
    return Array.isArray(key) ? end - 1 : end;
  }

  #writePart(part: unknown, at: number, depth: number): number {
    const space = this.#space;
    const { bytes } = space;
    space.checkRoom(at);
    if (typeof part === "string") {
      bytes[at] = STRING;
      return this.#terminate(space.writeText(escape(part), at + 1));
    }
    if (typeof part === "number") {
      bytes[at] = NUMBER;
      this.isLossy ||= Object.is(part, -0);
      return writeDouble(space, part, at + 1);
    }
    if (Array.isArray(part)) {
      checkDepth(part, depth);
      bytes[at++] = TUPLE;
      for (const inner of part as unknown[]) at = this.#writePart(inner, at, depth + 1);
      return this.#terminate(at);
    }
    if (typeof part === "bigint" || part instanceof Decimal) {
      bytes[at] = NUMBER;
      const end = writeExactNumber(space, part, at + 1);
      const hasOwnDigits = end > at + DOUBLE_PART_BYTES;
      this.isLossy ||= !hasOwnDigits || typeof part !== "bigint";
      return end;
    }
    if (part instanceof Date) {
      bytes[at] = DATE;
      return writeDouble(space, part.getTime(), at + 1);
    }
    if (part instanceof Uint8Array) {
      const escaped = escape(Buffer.from(part.buffer, part.byteOffset, part.length).toString("latin1"));
      space.checkRoom(at + escaped.length);
      bytes[at] = BYTES;
      return this.#terminate(at + 1 + bytes.write(escaped, at + 1, "latin1"));
    }
    if (part !== null && typeof part !== "boolean") {
      const remedy =
        "A key must be a string, a number, a bigint, a Decimal, a boolean, null, a Date, bytes or a tuple.";
      throw new ValueError(part, "cannot be a key or a part of one", remedy);
    }
    bytes[at] = part === null ? NULL : part ? TRUE : FALSE;
    return at + 1;
  }

  #terminate(at: number): number {
    this.#space.bytes[at] = END;
    return at + 1;
  }
}

/** A zero ends a part, so each zero and each one inside it becomes two bytes. */
function escape(text: string): string {
  if (!text.includes("\0") && !text.includes("\x01")) return text;
  return text.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01");
}

function unescape(text: string): string {
  return text.includes("\x01") ? text.replaceAll("\x01\x01", "\0").replaceAll("\x01\x02", "\x01") : text;
}

export function decodeKey(bytes: Buffer, start: number, end: number): Key {
  if (bytes[start] === STRING) return bytes.toString(undefined, start + 1, end);
  return bytes[start] === TUPLE ? readParts(bytes, start + 1, end) : readPart(bytes, start, end);
}

/** Where the first parts of a tuple end. Any other key is one part. */
export function endOfGroup(bytes: Buffer, start: number, end: number, parts: number | undefined): number {
  if (parts === undefined || bytes[start] !== TUPLE) return end;
  let at = start + 1;
  while (parts-- > 0 && at < end) at = endOfPart(bytes, at, end);
  return at;
}

function readParts(bytes: Buffer, start: number, end: number): Key[] {
  const parts = [];
  for (let at = start; at < end;) {
    const next = endOfPart(bytes, at, end);
    parts.push(readPart(bytes, at, next));
    at = next;
  }
  return parts;
}

function readPart(bytes: Buffer, at: number, end: number): Key {
  switch (bytes[at]) {
    case NUMBER:
      return readNumber(bytes, at + 1, end);
    case STRING:
      return unescape(bytes.toString(undefined, at + 1, end - 1));
    case TUPLE:
      return readParts(bytes, at + 1, end - 1);
    case DATE:
      return new Date(readDouble(bytes, at + 1));
    case BYTES:
      return Buffer.from(unescape(bytes.toString("latin1", at + 1, end - 1)), "latin1");
    default:
      return bytes[at] === NULL ? null : bytes[at] === TRUE;
  }
}

function endOfPart(bytes: Buffer, start: number, end: number): number {
  let at = start + 1;
  switch (bytes[start]) {
    case NUMBER:
      return endOfNumber(bytes, at, end);
    case STRING:
    case BYTES:
      while (bytes[at] !== END) at++;
      return at + 1;
    case TUPLE:
      while (bytes[at] !== END) at = endOfPart(bytes, at, end);
      return at + 1;
    case DATE:
      return start + DOUBLE_PART_BYTES;
    default:
      return at;
  }
}
