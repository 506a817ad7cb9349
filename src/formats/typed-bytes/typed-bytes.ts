// Typed bytes: a code, then what that code calls for. Numbers and lengths are big-endian.

import { MAX_LINE_BYTES } from "../../model/limits.ts";
import { formatDouble, formatFloat } from "../../runner/executors/streaming/stages/java-numbers.ts";
import {
  Cursor,
  Malformed,
  repairUtf8,
  sized,
  toBuffer,
  toUnicode,
  type Bytes,
} from "../../records/byte-strings.ts";
import { Oversized } from "./stream-parser.ts";

export const CODE = {
  bytes: 0,
  byte: 1,
  boolean: 2,
  int: 3,
  long: 4,
  float: 5,
  double: 6,
  string: 7,
  vector: 8,
  list: 9,
  map: 10,
  writable: 50,
} as const;
const LAST_OWN_CODE = 200;
const LIST_END = 255;
const FIXED_BYTES = [null, 1, 1, 4, 8, 4, 8];
const MAX_DEPTH = 500;

export const typed = (code: number, rest: Bytes): Bytes => String.fromCharCode(code) + rest;

export const typedString = (text: Bytes): Bytes => typed(CODE.string, sized(repairUtf8(text)));

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new Malformed(`values are nested over the limit of ${MAX_DEPTH} deep`);
}

export function countAt(cursor: Cursor): number {
  const count = cursor.int32();
  if (count < 0) throw new Malformed("a count is negative");
  return count;
}

/** Moves past the code that follows, if it ends a list. */
function endsList(cursor: Cursor): boolean {
  if (cursor.byte() === LIST_END) return true;
  cursor.at--;
  return false;
}

function skipValue(cursor: Cursor, depth: number): void {
  const code = cursor.byte();
  if (code === CODE.bytes || code === CODE.string || (code >= CODE.writable && code <= LAST_OWN_CODE)) {
    cursor.skip(cursor.int32());
  } else if (code <= CODE.double) {
    cursor.skip(FIXED_BYTES[code]!);
  } else if (code <= CODE.map) {
    checkDepth(depth);
    if (code === CODE.list) while (!endsList(cursor)) skipValue(cursor, depth + 1);
    else
      for (let left = countAt(cursor) * (code === CODE.map ? 2 : 1); left > 0; left--) skipValue(cursor, depth + 1);
  } else {
    throw new Malformed(`${code} is no type's code`);
  }
}

/** One whole value, checked, with its code. */
export function takeTyped(cursor: Cursor): Bytes {
  const start = cursor.at;
  skipValue(cursor, 1);
  return cursor.since(start);
}

/** What Java prints for a value that `takeTyped` gave. */
export const showTyped = (value: Bytes): Bytes => show(new Cursor(value));

function show(cursor: Cursor): Bytes {
  const code = cursor.byte();
  switch (code) {
    case CODE.byte:
      return String(cursor.int8());
    case CODE.boolean:
      return String(cursor.byte() !== 0);
    case CODE.int:
      return String(cursor.int32());
    case CODE.long:
      return String(cursor.int64());
    case CODE.float:
      return formatFloat(toBuffer(cursor.take(4)).readFloatBE());
    case CODE.double:
      return formatDouble(toBuffer(cursor.take(8)).readDoubleBE());
    case CODE.string:
      return repairUtf8(cursor.sized());
    case CODE.vector:
    case CODE.list: {
      let left = code === CODE.vector ? cursor.int32() : 0;
      return `[${joinShown(() => ((code === CODE.list ? endsList(cursor) : left-- === 0) ? null : show(cursor)))}]`;
    }
    case CODE.map:
      return showMap(cursor);
    default:
      return toBuffer(cursor.sized()).toString("hex");
  }
}

/** Joins what `next` gives until that is null. Many small items are far larger as text, so their size is watched. */
export function joinShown(next: () => Bytes | null): Bytes {
  const items: Bytes[] = [];
  for (let item, bytes = 0; (item = next()) !== null; items.push(item)) {
    if ((bytes += item.length + 2) > MAX_LINE_BYTES) throw new Oversized("a value, as text,", MAX_LINE_BYTES);
  }
  return items.join(", ");
}

/** Java reads a map into a tree: its keys come out in their own order, and the last of equal ones wins. */
function showMap(cursor: Cursor): Bytes {
  const entries = new Map<Bytes, { order: bigint | number | string; shown: Bytes }>();
  let bytes = 0;
  for (let left = cursor.int32(); left > 0; left--) {
    const start = cursor.at;
    const key = show(cursor);
    const stored = cursor.since(start);
    const shown = `${key}=${show(cursor)}`;
    entries.set(stored, { order: orderOf(stored.charCodeAt(0), key), shown });
    if ((bytes += shown.length + 2) > MAX_LINE_BYTES) throw new Oversized("a value, as text,", MAX_LINE_BYTES);
  }
  const sorted = [...entries.values()].toSorted((a, b) => Number(a.order > b.order) - Number(a.order < b.order));
  return `{${sorted.map(({ shown }) => shown).join(", ")}}`;
}

function orderOf(code: number, shown: Bytes): bigint | number | string {
  if (code === CODE.long) return BigInt(shown);
  return code !== CODE.boolean && code >= CODE.byte && code <= CODE.double ? Number(shown) : toUnicode(shown);
}
