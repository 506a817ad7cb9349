// Hadoop's typed bytes. Each value is a type code, followed by that type's data. Numbers and lengths are big-endian.

import { MAX_LINE_BYTES } from "../../model/limits.ts";
import { formatDouble, formatFloat } from "../../util/java-numbers.ts";
import {
  ByteCursor,
  MalformedDataError,
  repairUtf8,
  withInt32Length,
  toBuffer,
  toUnicode,
  type ByteString,
  OversizedItemError,
} from "../../records/byte-strings.ts";

export const TYPE_CODE = {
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
const LAST_APPLICATION_TYPE_CODE = 200;
const LIST_END = 255;
/** The size of each fixed-size type, indexed by its code. */
const FIXED_BYTES = [null, 1, 1, 4, 8, 4, 8];
const MAX_DEPTH = 500;

export const withTypeCode = (code: number, rest: ByteString): ByteString => String.fromCharCode(code) + rest;

export const encodeTypedString = (text: ByteString): ByteString =>
  withTypeCode(TYPE_CODE.string, withInt32Length(repairUtf8(text)));

export function checkNestingDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new MalformedDataError(`values are nested over the limit of ${MAX_DEPTH} deep`);
}

export function readCount(cursor: ByteCursor): number {
  const count = cursor.int32();
  if (count < 0) throw new MalformedDataError("a count is negative");
  return count;
}

/** Skips the next byte if it ends a list, and returns whether it did. */
function skipListEnd(cursor: ByteCursor): boolean {
  if (cursor.byte() === LIST_END) return true;
  cursor.at--;
  return false;
}

function skipValue(cursor: ByteCursor, depth: number): void {
  const code = cursor.byte();
  if (
    code === TYPE_CODE.bytes ||
    code === TYPE_CODE.string ||
    (code >= TYPE_CODE.writable && code <= LAST_APPLICATION_TYPE_CODE)
  ) {
    cursor.skip(cursor.int32());
  } else if (code <= TYPE_CODE.double) {
    cursor.skip(FIXED_BYTES[code]!);
  } else if (code <= TYPE_CODE.map) {
    checkNestingDepth(depth);
    if (code === TYPE_CODE.list) {
      while (!skipListEnd(cursor)) skipValue(cursor, depth + 1);
    } else {
      const valueCount = readCount(cursor) * (code === TYPE_CODE.map ? 2 : 1);
      for (let left = valueCount; left > 0; left--) skipValue(cursor, depth + 1);
    }
  } else {
    throw new MalformedDataError(`${code} is no type's code`);
  }
}

/** Reads and checks one whole value. Returns its bytes, including its type code. */
export function readTypedValue(cursor: ByteCursor): ByteString {
  const start = cursor.at;
  skipValue(cursor, 1);
  return cursor.bytesSince(start);
}

/** Returns the text that Java prints for a value from `readTypedValue`. */
export const formatTypedValue = (value: ByteString): ByteString => formatValue(new ByteCursor(value));

function formatValue(cursor: ByteCursor): ByteString {
  const code = cursor.byte();
  switch (code) {
    case TYPE_CODE.byte:
      return String(cursor.int8());
    case TYPE_CODE.boolean:
      return String(cursor.byte() !== 0);
    case TYPE_CODE.int:
      return String(cursor.int32());
    case TYPE_CODE.long:
      return String(cursor.int64());
    case TYPE_CODE.float:
      return formatFloat(toBuffer(cursor.take(4)).readFloatBE());
    case TYPE_CODE.double:
      return formatDouble(toBuffer(cursor.take(8)).readDoubleBE());
    case TYPE_CODE.string:
      return repairUtf8(cursor.takeWithInt32Length());
    case TYPE_CODE.vector:
      return `[${joinFormatted(cursor.int32(), () => formatValue(cursor))}]`;
    case TYPE_CODE.list:
      return `[${joinFormatted(Infinity, () => (skipListEnd(cursor) ? null : formatValue(cursor)))}]`;
    case TYPE_CODE.map:
      return formatMap(cursor);
    default:
      return toBuffer(cursor.takeWithInt32Length()).toString("hex");
  }
}

const SEPARATOR = ", ";

/** Many small items are far larger as text than as bytes, so the text has a limit of its own. */
function checkTextSize(bytes: number): void {
  if (bytes > MAX_LINE_BYTES) throw new OversizedItemError("a value, as text,", MAX_LINE_BYTES);
}

/** Joins the items that `next` returns, until there are `maxCount` of them or it returns null. */
export function joinFormatted(maxCount: number, next: () => ByteString | null): ByteString {
  const items: ByteString[] = [];
  let bytes = 0;
  while (items.length < maxCount) {
    const item = next();
    if (item === null) break;
    bytes += item.length + SEPARATOR.length;
    checkTextSize(bytes);
    items.push(item);
  }
  return items.join(SEPARATOR);
}

/** Java reads a map into a `TreeMap`, so keys are printed in their natural order, and the last of equal keys wins. */
function formatMap(cursor: ByteCursor): ByteString {
  const entries = new Map<ByteString, { order: bigint | number | string; shown: ByteString }>();
  let bytes = 0;
  for (let left = cursor.int32(); left > 0; left--) {
    const start = cursor.at;
    const key = formatValue(cursor);
    const stored = cursor.bytesSince(start);
    const shown = `${key}=${formatValue(cursor)}`;
    entries.set(stored, { order: mapSortKeyOf(stored.charCodeAt(0), key), shown });
    bytes += shown.length + SEPARATOR.length;
    checkTextSize(bytes);
  }
  const sorted = [...entries.values()].toSorted((a, b) => Number(a.order > b.order) - Number(a.order < b.order));
  return `{${sorted.map(({ shown }) => shown).join(SEPARATOR)}}`;
}

function mapSortKeyOf(code: number, shown: ByteString): bigint | number | string {
  if (code === TYPE_CODE.long) return BigInt(shown);
  return code !== TYPE_CODE.boolean && code >= TYPE_CODE.byte && code <= TYPE_CODE.double
    ? Number(shown)
    : toUnicode(shown);
}
