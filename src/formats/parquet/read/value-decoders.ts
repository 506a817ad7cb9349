// The encodings of a page's values. A page is decoded a slice at a time, since a few bytes can stand for many values.

import { MAX_PARQUET_PAGE_BYTES, MiB } from "../../../model/limits.ts";
import { ByteReader } from "../encodings/bytes.ts";
import { DeltaDecoder } from "../encodings/delta.ts";
import { UnsupportedFeatureError } from "../errors.ts";
import { TruncatedDataError, MalformedDataError } from "../../../records/byte-strings.ts";
import type { LeafLayout } from "../column-layout.ts";
import { ENCODING, PHYSICAL_TYPE } from "../metadata.ts";
import { readBits, RleDecoder } from "../encodings/rle.ts";
import { hasMutableValues, valueReaderFor, type PlainValueReader } from "./value-readers.ts";

export interface PageValueDecoder {
  /** About how much memory a decoded value takes. */
  bytesPerValue: number;
  /** Appends the next values. */
  read(into: unknown[], count: number): void;
}

export interface DecodedDictionary {
  /**
   * The values. If values are mutable, these are their stored bytes, from which `readEntry` makes a value for each
   * row.
   */
  entries: unknown[];
  readEntry: PlainValueReader | undefined;
  bytesPerValue: number;
}

export const pageTooLargeError = (): UnsupportedFeatureError =>
  new UnsupportedFeatureError(`a Parquet page over the limit of ${MAX_PARQUET_PAGE_BYTES / MiB} MiB`);

export function readDictionary(leaf: LeafLayout, bytes: Buffer, count: number): DecodedDictionary {
  const entries: unknown[] = [];
  const readValue = valueReaderFor(leaf);
  if (!hasMutableValues(leaf)) {
    createPlainDecoder(leaf, bytes, count, readValue).read(entries, count);
    return { entries, readEntry: undefined, bytesPerValue: 0 };
  }
  createPlainDecoder(leaf, bytes, count, (_bytes, start, end) => bytes.subarray(start, end)).read(entries, count);
  const longest = (entries as Buffer[]).reduce((most, entry) => Math.max(most, entry.length), 0);
  return { entries, readEntry: readValue, bytesPerValue: longest };
}

/** `maxCount` is the number of entries in the page, including nulls. */
export function createPageValueDecoder(
  leaf: LeafLayout,
  encoding: number,
  bytes: Buffer,
  maxCount: number,
  dictionary: DecodedDictionary | undefined,
): PageValueDecoder {
  const { physicalType, width } = leaf;
  const readValue = valueReaderFor(leaf);
  const isInteger = physicalType === PHYSICAL_TYPE.int32 || physicalType === PHYSICAL_TYPE.int64;
  const isBytes = physicalType === PHYSICAL_TYPE.byteArray || physicalType === PHYSICAL_TYPE.fixedLengthByteArray;
  // A page of nulls may leave out even the header of its values.
  if (encoding === ENCODING.plain || bytes.length === 0)
    return createPlainDecoder(leaf, bytes, maxCount, readValue);
  if (encoding === ENCODING.plainDictionary || encoding === ENCODING.rleDictionary) {
    if (!dictionary) throw new MalformedDataError("a page needs a dictionary, and there is none");
    return createDictionaryDecoder(bytes, dictionary);
  }
  if (encoding === ENCODING.rle && physicalType === PHYSICAL_TYPE.boolean) return createRleBooleanDecoder(bytes);
  if (encoding === ENCODING.deltaBinaryPacked && isInteger && width !== undefined)
    return createDeltaBinaryPackedDecoder(bytes, width, readValue);
  if (encoding === ENCODING.deltaLengthByteArray && width === undefined)
    return createDeltaLengthByteArrayDecoder(bytes, maxCount, readValue);
  if (encoding === ENCODING.deltaByteArray && isBytes)
    return createDeltaByteArrayDecoder(bytes, maxCount, width, readValue);
  if (encoding === ENCODING.byteStreamSplit && width !== undefined && physicalType !== PHYSICAL_TYPE.boolean)
    return createPlainDecoder(leaf, joinByteStreams(bytes, width), maxCount, readValue);
  throw new UnsupportedFeatureError(`Parquet's encoding ${encoding}`);
}

function createPlainDecoder(
  leaf: LeafLayout,
  bytes: Buffer,
  maxCount: number,
  readValue: PlainValueReader,
): PageValueDecoder {
  if (leaf.physicalType === PHYSICAL_TYPE.boolean) return createPlainBooleanDecoder(bytes);
  const { width } = leaf;
  const reader = new ByteReader(bytes);
  return {
    bytesPerValue: bytes.length / Math.max(maxCount, 1),
    read(into, count) {
      for (let index = 0; index < count; index++) {
        const start = reader.skip(width ?? reader.int32());
        into.push(readValue(bytes, start, reader.at));
      }
    },
  };
}

function createPlainBooleanDecoder(bytes: Buffer): PageValueDecoder {
  let bitOffset = 0;
  return {
    bytesPerValue: 0,
    read(into, count) {
      const end = bitOffset + count;
      if (end > 8 * bytes.length) throw new TruncatedDataError(Math.ceil(end / 8));
      for (; bitOffset < end; bitOffset++) into.push(readBits(bytes, bitOffset, 1) === 1);
    },
  };
}

function createRleBooleanDecoder(bytes: Buffer): PageValueDecoder {
  const reader = new ByteReader(bytes);
  const decoder = new RleDecoder(reader.take(reader.int32()), 1);
  return {
    bytesPerValue: 0,
    read(into, count) {
      const bits = new Int32Array(count);
      decoder.read(bits);
      for (let index = 0; index < count; index++) into.push(bits[index] !== 0);
    },
  };
}

function createDictionaryDecoder(
  bytes: Buffer,
  { entries, readEntry, bytesPerValue }: DecodedDictionary,
): PageValueDecoder {
  const decoder = new RleDecoder(bytes.subarray(1), bytes[0]!);
  return {
    bytesPerValue,
    read(into, count) {
      const indexes = new Int32Array(count);
      decoder.read(indexes);
      for (let at = 0; at < count; at++) {
        const index = indexes[at]!;
        if (index < 0 || index >= entries.length)
          throw new MalformedDataError("a page points outside its dictionary");
        const entry = entries[index];
        into.push(readEntry ? readEntry(entry as Buffer, 0, (entry as Buffer).length) : entry);
      }
    },
  };
}

function createDeltaBinaryPackedDecoder(
  bytes: Buffer,
  width: number,
  readValue: PlainValueReader,
): PageValueDecoder {
  const decoder = new DeltaDecoder(new ByteReader(bytes));
  const plain = Buffer.alloc(8);
  return {
    bytesPerValue: width,
    read(into, count) {
      for (let index = 0; index < count; index++) {
        decoder.next();
        plain.writeInt32LE(decoder.low, 0);
        plain.writeInt32LE(decoder.high, 4);
        into.push(readValue(plain, 0, width));
      }
    },
  };
}

/** All the lengths are decoded at once, because the values' bytes start only after the last length. */
function readLengths(reader: ByteReader, maxCount: number): Int32Array {
  const decoder = new DeltaDecoder(reader);
  if (decoder.count > maxCount) throw new MalformedDataError("a page has more lengths than values");
  if (Int32Array.BYTES_PER_ELEMENT * decoder.count > MAX_PARQUET_PAGE_BYTES) throw pageTooLargeError();
  const lengths = new Int32Array(decoder.count);
  for (let index = 0; index < lengths.length; index++) {
    decoder.next();
    if (decoder.low < 0) throw new MalformedDataError("a length is negative");
    lengths[index] = decoder.low;
  }
  return lengths;
}

function createDeltaLengthByteArrayDecoder(
  bytes: Buffer,
  maxCount: number,
  readValue: PlainValueReader,
): PageValueDecoder {
  const reader = new ByteReader(bytes);
  const lengths = readLengths(reader, maxCount);
  let next = 0;
  return {
    bytesPerValue: bytes.length / Math.max(maxCount, 1),
    read(into, count) {
      if (next + count > lengths.length) throw new MalformedDataError("a page has too few values");
      for (const end = next + count; next < end; next++) {
        const start = reader.skip(lengths[next]!);
        into.push(readValue(bytes, start, reader.at));
      }
    },
  };
}

/** DELTA_BYTE_ARRAY: each value is a prefix of the one before, and a suffix of its own. */
function createDeltaByteArrayDecoder(
  bytes: Buffer,
  maxCount: number,
  width: number | undefined,
  readValue: PlainValueReader,
): PageValueDecoder {
  const reader = new ByteReader(bytes);
  const prefixes = readLengths(reader, maxCount);
  const suffixes = readLengths(reader, maxCount);
  if (prefixes.length !== suffixes.length)
    throw new MalformedDataError("a page's prefixes and suffixes differ in number");
  const longest = prefixes.reduce((most, prefix, index) => Math.max(most, prefix + suffixes[index]!), 0);
  if (longest > bytes.length) throw new MalformedDataError("a value is longer than its page");
  const value = Buffer.allocUnsafe(longest);
  let length = 0;
  let next = 0;
  return {
    bytesPerValue: longest,
    read(into, count) {
      if (next + count > prefixes.length) throw new MalformedDataError("a page has too few values");
      for (const end = next + count; next < end; next++) {
        const prefix = prefixes[next]!;
        if (prefix > length) throw new MalformedDataError("a prefix is longer than the value before it");
        const start = reader.skip(suffixes[next]!);
        length = prefix + bytes.copy(value, prefix, start, reader.at);
        if (length !== (width ?? length)) throw new MalformedDataError("a value does not have its column's length");
        into.push(readValue(value, 0, length));
      }
    },
  };
}

/** BYTE_STREAM_SPLIT stores the first bytes of all values, then their second bytes, and so on. */
function joinByteStreams(bytes: Buffer, width: number): Buffer {
  if (bytes.length % width !== 0) throw new MalformedDataError("a page's byte streams differ in length");
  const count = bytes.length / width;
  const plain = Buffer.allocUnsafe(bytes.length);
  for (let stream = 0; stream < width; stream++)
    for (let index = 0; index < count; index++) plain[index * width + stream] = bytes[stream * count + index]!;
  return plain;
}
