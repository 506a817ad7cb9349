// Hadoop's classes of keys and values. Inside a job each travels as a payload, chosen so that text costs nothing and
// the kernels can sort it: text and bytes as they are, integers as decimals, and floats as bits that sort as bytes.

import { unsupported } from "../../model/errors.ts";
import { shortNameOf, WRITABLE, type Writable } from "../../model/record-formats.ts";
import { excerpt } from "../../util/text.ts";
import { formatDouble, formatFloat } from "../../runner/executors/streaming/stages/java-numbers.ts";
import {
  Cursor,
  fromUnicode,
  int32,
  int64,
  Malformed,
  readWhole,
  repairUtf8,
  sized,
  toBuffer,
  toUnicode,
  vInt,
  vSized,
  type Bytes,
} from "../../records/byte-strings.ts";
import { checkDepth, CODE, countAt, joinShown, showTyped, takeTyped, typed, typedString } from "./typed-bytes.ts";

export type Conversion = (payload: Bytes) => Bytes;

export interface Meaning {
  /** Takes one that is serialized, and gives its payload. */
  read: (cursor: Cursor, depth: number) => Bytes;
  serialize: Conversion;
  /** Java's `toString`. */
  show: Conversion;
  toTyped: Conversion;
}

export const same: Conversion = (payload) => payload;

const integerOf = (decimal: Bytes) => (decimal.length < 16 ? Number(decimal) : BigInt(decimal));

function integer(
  read: (cursor: Cursor) => number | bigint,
  serialize: (value: number | bigint) => Bytes,
  toTyped: Conversion,
): Meaning {
  return {
    read: (cursor) => String(read(cursor)),
    serialize: (payload) => serialize(integerOf(payload)),
    show: same,
    toTyped,
  };
}

const lowBytes = (count: number) => (value: number | bigint) => int64(value).slice(8 - count);
const typedInteger = (code: number, count: number) => (payload: Bytes) =>
  typed(code, lowBytes(count)(integerOf(payload)));

/** Flips the sign, and all else too if `isNegative`. */
function flip(bits: Bytes, isNegative: boolean): Bytes {
  let flipped = "";
  for (let at = 0; at < bits.length; at++)
    flipped += String.fromCharCode(bits.charCodeAt(at) ^ (isNegative ? 0xff : at === 0 ? 0x80 : 0));
  return flipped;
}

function float(bytes: number, code: number, show: (bits: Buffer) => string): Meaning {
  const serialize = (payload: Bytes) => flip(payload, payload < "\x80");
  return {
    read(cursor) {
      const bits = cursor.take(bytes);
      return flip(bits, bits >= "\x80");
    },
    serialize,
    show: (payload) => show(toBuffer(serialize(payload))),
    toTyped: (payload) => typed(code, serialize(payload)),
  };
}

/** What has no code of its own in typed bytes goes with its class's name. */
const typedWritable = (writable: Writable, serialized: Bytes) =>
  typed(CODE.writable, sized(sized(fromUnicode(writable)) + serialized));

function spacedHex(bytes: Bytes): Bytes {
  const hex = toBuffer(bytes).toString("hex");
  const spaced = Buffer.alloc(Math.max(3 * bytes.length - 1, 0), " ");
  for (let index = 0; index < bytes.length; index++) {
    spaced[3 * index] = hex.charCodeAt(2 * index);
    spaced[3 * index + 1] = hex.charCodeAt(2 * index + 1);
  }
  return spaced.toString("latin1");
}

/** The classes that a map's entries name by a fixed id. A map lists any others at its start. */
const CLASS_IDS = new Map<number, Writable>([
  [-127, "org.apache.hadoop.io.ArrayWritable"],
  [-126, WRITABLE.boolean],
  [-125, WRITABLE.bytes],
  [-124, WRITABLE.float],
  [-123, WRITABLE.int],
  [-122, WRITABLE.long],
  [-121, WRITABLE.map],
  [-120, "org.apache.hadoop.io.MD5Hash"],
  [-119, WRITABLE.null],
  [-118, "org.apache.hadoop.io.ObjectWritable"],
  [-117, WRITABLE.sortedMap],
  [-116, WRITABLE.text],
  [-115, "org.apache.hadoop.io.TwoDArrayWritable"],
  [-114, WRITABLE.vInt],
  [-113, WRITABLE.vLong],
]);

/** Reads the start of a map. `next` then reads a key or a value. */
function openMap(cursor: Cursor, depth: number) {
  checkDepth(depth);
  const listed = new Map<number, Writable>();
  for (let left = cursor.int8(); left > 0; left--)
    listed.set(cursor.int8(), toUnicode(cursor.take(cursor.int16())));
  const next = (as: "show" | "toTyped" | null) => {
    const id = cursor.int8();
    const writable = listed.get(id) ?? CLASS_IDS.get(id);
    if (writable === undefined) throw new Malformed("an entry of a map has no class");
    const meaning = MEANINGS.get(writable);
    if (!meaning) throw unknownClass(writable);
    const payload = meaning.read(cursor, depth + 1);
    return as ? meaning[as](payload) : "";
  };
  return { entries: countAt(cursor), next };
}

const MAP: Meaning = {
  read(cursor, depth) {
    const start = cursor.at;
    const { entries, next } = openMap(cursor, depth);
    for (let left = 2 * entries; left > 0; left--) next(null);
    return cursor.since(start);
  },
  serialize: same,
  show(payload) {
    const { entries, next } = openMap(new Cursor(payload), 1);
    let left = entries;
    return `{${joinShown(() => (left-- === 0 ? null : `${next("show")}=${next("show")}`))}}`;
  },
  toTyped(payload) {
    const { entries, next } = openMap(new Cursor(payload), 1);
    return typed(CODE.map, int32(entries) + Array.from({ length: 2 * entries }, () => next("toTyped")).join(""));
  },
};

const MEANINGS: Map<Writable, Meaning> = new Map(
  Object.entries<Meaning>({
    [WRITABLE.text]: {
      read: (cursor) => cursor.vSized(),
      serialize: vSized,
      show: repairUtf8,
      toTyped: typedString,
    },
    [WRITABLE.bytes]: {
      read: (cursor) => cursor.sized(),
      serialize: sized,
      show: spacedHex,
      toTyped: (payload) => typed(CODE.bytes, sized(payload)),
    },
    [WRITABLE.typed]: {
      read: (cursor) => readWhole(cursor.sized(), "a value of typed bytes", takeTyped),
      serialize: sized,
      show: showTyped,
      toTyped: same,
    },
    [WRITABLE.null]: {
      read: () => "",
      serialize: () => "",
      show: () => "(null)",
      toTyped: () => typedWritable(WRITABLE.null, ""),
    },
    [WRITABLE.boolean]: {
      read: (cursor) => String(cursor.byte() !== 0),
      serialize: (payload) => (payload === "true" ? "\x01" : "\0"),
      show: same,
      toTyped: (payload) => typed(CODE.boolean, payload === "true" ? "\x01" : "\0"),
    },
    [WRITABLE.byte]: integer((cursor) => cursor.int8(), lowBytes(1), typedInteger(CODE.byte, 1)),
    [WRITABLE.short]: integer(
      (cursor) => cursor.int16(),
      lowBytes(2),
      (payload) => typedWritable(WRITABLE.short, lowBytes(2)(Number(payload))),
    ),
    [WRITABLE.int]: integer((cursor) => cursor.int32(), lowBytes(4), typedInteger(CODE.int, 4)),
    [WRITABLE.long]: integer((cursor) => cursor.int64(), int64, typedInteger(CODE.long, 8)),
    [WRITABLE.vInt]: integer((cursor) => cursor.vInt(), vInt, typedInteger(CODE.int, 4)),
    [WRITABLE.vLong]: integer((cursor) => cursor.vLong(), vInt, typedInteger(CODE.long, 8)),
    [WRITABLE.float]: float(4, CODE.float, (bits) => formatFloat(bits.readFloatBE())),
    [WRITABLE.double]: float(8, CODE.double, (bits) => formatDouble(bits.readDoubleBE())),
    [WRITABLE.map]: MAP,
    [WRITABLE.sortedMap]: MAP,
  }),
);

/** An object of any other class can be passed on whole, but not looked into. */
export function meaningOf(writable: Writable): Meaning {
  return (
    MEANINGS.get(writable) ?? {
      read: (cursor) => cursor.take(cursor.bytes.length - cursor.at),
      serialize: same,
      show() {
        throw unknownClass(writable);
      },
      toTyped: (payload) => typedWritable(writable, payload),
    }
  );
}

function unknownClass(writable: Writable): Error {
  return unsupported(
    `reading the Java class ${excerpt(writable)}`,
    "Use -inputformat SequenceFileAsBinaryInputFormat with -io rawbytes, and decode the bytes in the mapper. " +
      `Built in are: ${[...MEANINGS.keys()].map(shortNameOf).join(", ")}.`,
  );
}
