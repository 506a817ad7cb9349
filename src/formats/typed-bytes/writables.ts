// Hadoop's Writable classes. Inside a job, each key or value travels as a payload, in a form that costs nothing for
// text and that the kernels can sort: text and bytes unchanged, integers as decimal text, and floats as bits that
// sort as bytes.

import { unsupportedError } from "../../model/errors.ts";
import { simpleClassName, WRITABLE, type WritableClass } from "../../model/record-formats.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { formatDouble, formatFloat } from "../../util/java-numbers.ts";
import {
  ByteCursor,
  fromUnicode,
  int32,
  int64,
  MalformedDataError,
  readWhole,
  repairUtf8,
  withInt32Length,
  toBuffer,
  toUnicode,
  vInt,
  withVIntLength,
  type ByteString,
} from "../../records/byte-strings.ts";
import {
  checkNestingDepth,
  TYPE_CODE,
  readCount,
  joinFormatted,
  formatTypedValue,
  readTypedValue,
  withTypeCode,
  encodeTypedString,
} from "./typed-bytes.ts";

export type PayloadConversion = (payload: ByteString) => ByteString;

export interface WritableSerializer {
  /** Reads a serialized object, and returns its payload. */
  read: (cursor: ByteCursor, depth: number) => ByteString;
  /** Returns the bytes that Java's `write` produces. */
  serialize: PayloadConversion;
  /** Returns the text that Java's `toString` produces. */
  show: PayloadConversion;
  /** Returns the value as typed bytes. */
  toTyped: PayloadConversion;
}

export const identityConversion: PayloadConversion = (payload) => payload;

/** A number holds any integer of up to 15 digits exactly. */
const parseInteger = (decimal: ByteString) => (decimal.length < 16 ? Number(decimal) : BigInt(decimal));

function integerSerializer(
  read: (cursor: ByteCursor) => number | bigint,
  serialize: (value: number | bigint) => ByteString,
  toTyped: PayloadConversion,
): WritableSerializer {
  return {
    read: (cursor) => String(read(cursor)),
    serialize: (payload) => serialize(parseInteger(payload)),
    show: identityConversion,
    toTyped,
  };
}

const lowBytes = (count: number) => (value: number | bigint) => int64(value).slice(8 - count);
const typedInteger = (code: number, count: number) => (payload: ByteString) =>
  withTypeCode(code, lowBytes(count)(parseInteger(payload)));

/** Converts between a float's bits and bits that sort as bytes: flips the sign bit, or every bit if `isNegative`. */
function flipSortableBits(bits: ByteString, isNegative: boolean): ByteString {
  let flipped = String.fromCharCode(bits.charCodeAt(0) ^ (isNegative ? 0xff : 0x80));
  const mask = isNegative ? 0xff : 0;
  for (let at = 1; at < bits.length; at++) flipped += String.fromCharCode(bits.charCodeAt(at) ^ mask);
  return flipped;
}

function floatSerializer(bytes: number, code: number, show: (bits: Buffer) => string): WritableSerializer {
  const serialize = (payload: ByteString) => flipSortableBits(payload, payload < "\x80");
  return {
    read(cursor) {
      const bits = cursor.take(bytes);
      return flipSortableBits(bits, bits >= "\x80");
    },
    serialize,
    show: (payload) => show(toBuffer(serialize(payload))),
    toTyped: (payload) => withTypeCode(code, serialize(payload)),
  };
}

/** A class with no type code of its own is encoded as its name and its serialized bytes. */
const encodeTypedWritable = (writable: WritableClass, serialized: ByteString) =>
  withTypeCode(TYPE_CODE.writable, withInt32Length(withInt32Length(fromUnicode(writable)) + serialized));

function toSpacedHex(bytes: ByteString): ByteString {
  const hex = toBuffer(bytes).toString("hex");
  const spaced = Buffer.alloc(Math.max(3 * bytes.length - 1, 0), " ");
  for (let index = 0; index < bytes.length; index++) {
    spaced[3 * index] = hex.charCodeAt(2 * index);
    spaced[3 * index + 1] = hex.charCodeAt(2 * index + 1);
  }
  return spaced.toString("latin1");
}

/** The classes that the entries of a MapWritable name by a fixed id. A map lists any other classes at its start. */
const CLASS_IDS = new Map<number, WritableClass>([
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

/** Reads the start of a MapWritable. Each call of `next` then reads one key or value, and converts it as asked. */
function openMap(cursor: ByteCursor, depth: number) {
  checkNestingDepth(depth);
  const listed = new Map<number, WritableClass>();
  for (let left = cursor.int8(); left > 0; left--) {
    const id = cursor.int8();
    const nameBytes = cursor.int16();
    listed.set(id, toUnicode(cursor.take(nameBytes)));
  }
  const next = (as: "show" | "toTyped" | null) => {
    const id = cursor.int8();
    const writable = listed.get(id) ?? CLASS_IDS.get(id);
    if (writable === undefined) throw new MalformedDataError("an entry of a map has no class");
    const serializer = SERIALIZERS.get(writable);
    if (!serializer) throw unknownClassError(writable);
    const payload = serializer.read(cursor, depth + 1);
    return as ? serializer[as](payload) : "";
  };
  return { entries: readCount(cursor), next };
}

const MAP_SERIALIZER: WritableSerializer = {
  read(cursor, depth) {
    const start = cursor.at;
    const { entries, next } = openMap(cursor, depth);
    for (let left = 2 * entries; left > 0; left--) next(null);
    return cursor.bytesSince(start);
  },
  serialize: identityConversion,
  show(payload) {
    const { entries, next } = openMap(new ByteCursor(payload), 1);
    const showEntry = () => `${next("show")}=${next("show")}`;
    return `{${joinFormatted(entries, showEntry)}}`;
  },
  toTyped(payload) {
    const { entries, next } = openMap(new ByteCursor(payload), 1);
    return withTypeCode(
      TYPE_CODE.map,
      int32(entries) + Array.from({ length: 2 * entries }, () => next("toTyped")).join(""),
    );
  },
};

const SERIALIZERS: Map<WritableClass, WritableSerializer> = new Map(
  Object.entries<WritableSerializer>({
    [WRITABLE.text]: {
      read: (cursor) => cursor.takeWithVIntLength(),
      serialize: withVIntLength,
      show: repairUtf8,
      toTyped: encodeTypedString,
    },
    [WRITABLE.bytes]: {
      read: (cursor) => cursor.takeWithInt32Length(),
      serialize: withInt32Length,
      show: toSpacedHex,
      toTyped: (payload) => withTypeCode(TYPE_CODE.bytes, withInt32Length(payload)),
    },
    [WRITABLE.typed]: {
      read: (cursor) => readWhole(cursor.takeWithInt32Length(), "a value of typed bytes", readTypedValue),
      serialize: withInt32Length,
      show: formatTypedValue,
      toTyped: identityConversion,
    },
    [WRITABLE.null]: {
      read: () => "",
      serialize: () => "",
      show: () => "(null)",
      toTyped: () => encodeTypedWritable(WRITABLE.null, ""),
    },
    [WRITABLE.boolean]: {
      read: (cursor) => String(cursor.byte() !== 0),
      serialize: (payload) => (payload === "true" ? "\x01" : "\0"),
      show: identityConversion,
      toTyped: (payload) => withTypeCode(TYPE_CODE.boolean, payload === "true" ? "\x01" : "\0"),
    },
    [WRITABLE.byte]: integerSerializer((cursor) => cursor.int8(), lowBytes(1), typedInteger(TYPE_CODE.byte, 1)),
    [WRITABLE.short]: integerSerializer(
      (cursor) => cursor.int16(),
      lowBytes(2),
      (payload) => encodeTypedWritable(WRITABLE.short, lowBytes(2)(Number(payload))),
    ),
    [WRITABLE.int]: integerSerializer((cursor) => cursor.int32(), lowBytes(4), typedInteger(TYPE_CODE.int, 4)),
    [WRITABLE.long]: integerSerializer((cursor) => cursor.int64(), int64, typedInteger(TYPE_CODE.long, 8)),
    [WRITABLE.vInt]: integerSerializer((cursor) => cursor.vInt(), vInt, typedInteger(TYPE_CODE.int, 4)),
    [WRITABLE.vLong]: integerSerializer((cursor) => cursor.vLong(), vInt, typedInteger(TYPE_CODE.long, 8)),
    [WRITABLE.float]: floatSerializer(4, TYPE_CODE.float, (bits) => formatFloat(bits.readFloatBE())),
    [WRITABLE.double]: floatSerializer(8, TYPE_CODE.double, (bits) => formatDouble(bits.readDoubleBE())),
    [WRITABLE.map]: MAP_SERIALIZER,
    [WRITABLE.sortedMap]: MAP_SERIALIZER,
  }),
);

/** An object of an unknown class can be passed on as opaque bytes, but cannot be shown as text. */
export function getWritableSerializer(writable: WritableClass): WritableSerializer {
  return (
    SERIALIZERS.get(writable) ?? {
      read: (cursor) => cursor.take(cursor.bytes.length - cursor.at),
      serialize: identityConversion,
      show() {
        throw unknownClassError(writable);
      },
      toTyped: (payload) => encodeTypedWritable(writable, payload),
    }
  );
}

function unknownClassError(writable: WritableClass): Error {
  return unsupportedError(
    `reading the Java class ${quoteExcerpt(writable)}`,
    "Use -inputformat SequenceFileAsBinaryInputFormat with -io rawbytes, and decode the bytes in the mapper. " +
      `Built in are: ${[...SERIALIZERS.keys()].map(simpleClassName).join(", ")}.`,
  );
}
