// Sort keys, also known as normalized keys. A job's comparator is turned into plain byte order once for each record, so
// that the sort and the merge only compare bytes. A sort key is the encodings of the key's ranges, one after another.
// No encoding is a prefix of another, so encodings can be concatenated, and inverting one's bits reverses its order:
//
//     missing     00
//     text        01  its bytes, with 00 as 01 01 and 01 as 01 02  00
//     negative    01  its magnitude, inverted
//     zero, word  02  "0", or the word's first byte, as a signed number
//     positive    03  its magnitude: the count of whole digits, those digits, the fraction's digits, 00

import { commonPrefixLength, copy, isDigit } from "./bytes";
import { KeyRangeNode } from "./key-ranges";
import { allocate, create, maxSortKeyBytes } from "./memory";

const TAB: u32 = 0x09;
const MINUS: u32 = 0x2d;
const POINT: u32 = 0x2e;
const ZERO: u32 = 0x30;
/** The most bytes that an encoding adds around its content. */
const MAX_FRAMING_BYTES: usize = 8;

@unmanaged
export class SortKeyEncoder {
  ranges: KeyRangeNode;
  /** Whether to append the value for aggregators that count distinct values. See `distinctValueLength`. */
  ordersDistinctValues: bool;
  /** Holds the latest sort key, until the next call of `encode`. */
  buffer: usize;

  /** Writes a record's sort key into `buffer`. Returns its length, or -1 when it would be too long. */
  encode(key: usize, keyLength: u32, value: usize, valueLength: u32): i32 {
    const keyEnd = key + keyLength;
    const limit = this.buffer + maxSortKeyBytes();
    let at = this.buffer;
    for (let range: KeyRangeNode | null = this.ranges; range != null; range = range.next) {
      const start = range.startIn(key, keyEnd);
      const end = max(start, range.endIn(key, keyEnd));
      if ((end - start) * 2 + MAX_FRAMING_BYTES > limit - at) return -1;
      const encoding = at;
      if (start == keyEnd) store<u8>(at++, 0);
      else at = range.numeric ? encodeNumber(at, start, end) : encodeText(at, start, end);
      if (range.reverse) invert(encoding, at);
    }
    if (this.ordersDistinctValues) {
      const length = distinctValueLength(key, keyLength, value, valueLength);
      if (<usize>length > limit - at) return -1;
      at = copy(at, value, length);
    }
    return <i32>(at - this.buffer);
  }
}

export function newSortKeyEncoder(ranges: KeyRangeNode, ordersDistinctValues: bool): SortKeyEncoder {
  const encoder = create<SortKeyEncoder>();
  encoder.ranges = ranges;
  encoder.ordersDistinctValues = ordersDistinctValues;
  encoder.buffer = allocate(maxSortKeyBytes());
  return encoder;
}

/** Writes the encoding of the text in [from, end) at `at`, and returns the encoding's end. */
// @inline
function encodeText(at: usize, from: usize, end: usize): usize {
  store<u8>(at++, 1);
  while (from < end) {
    const bytes = v128.load(from);
    v128.store(at, bytes);
    const left = end - from;
    // `plain` counts the leading bytes that need no escape.
    const plain = min(<usize>ctz(i8x16.bitmask(i8x16.lt_u(bytes, i8x16.splat(2))) | 0x10000), left);
    at += plain;
    from += plain;
    if (plain < 16 && plain < left) {
      store<u8>(at++, 1);
      store<u8>(at++, load<u8>(from++) + 1);
    }
  }
  store<u8>(at, 0);
  return at + 1;
}

/** Writes the encoding of the decimal number at the start of [start, end) at `at`, and returns the encoding's end. */
function encodeNumber(at: usize, start: usize, end: usize): usize {
  const first = <u32>load<u8>(start);
  let whole = first == MINUS && start < end ? start + 1 : start;
  while (whole < end && load<u8>(whole) == ZERO) whole++;
  const wholeEnd = skipDigits(whole, end);
  const fraction = wholeEnd < end && load<u8>(wholeEnd) == POINT ? wholeEnd + 1 : wholeEnd;
  let fractionEnd = skipDigits(fraction, end);
  while (fractionEnd > fraction && load<u8>(fractionEnd - 1) == ZERO) fractionEnd--;

  if (whole == wholeEnd && fraction == fractionEnd) {
    store<u8>(at, 2);
    store<u8>(at + 1, (first == MINUS || first == POINT ? ZERO : first) ^ 0x80);
    return at + 2;
  }

  store<u8>(at++, first == MINUS ? 1 : 3);
  const magnitude = at;
  const digits = <u32>(wholeEnd - whole);
  // The count of digits is one byte, or ff followed by a big-endian u32.
  store<u8>(at++, min(digits, 0xff));
  if (digits >= 0xff) {
    store<u32>(at, bswap(digits));
    at += 4;
  }
  at = copy(copy(at, whole, digits), fraction, <u32>(fractionEnd - fraction));
  store<u8>(at++, 0);
  if (first == MINUS) invert(magnitude, at);
  return at;
}

function skipDigits(from: usize, end: usize): usize {
  while (from < end && isDigit(load<u8>(from))) from++;
  return from;
}

function invert(from: usize, end: usize): void {
  for (; from < end; from += 16) v128.store(from, v128.not(v128.load(from)));
}

// "UniqValueCount:" and "ValueHistogram:" in ASCII: the key prefixes that name two of Hadoop's aggregators.
const UNIQUE_COUNT_PREFIX = memory.data<u8>([85, 110, 105, 113, 86, 97, 108, 117, 101, 67, 111, 117, 110, 116, 58]);
const HISTOGRAM_PREFIX = memory.data<u8>([86, 97, 108, 117, 101, 72, 105, 115, 116, 111, 103, 114, 97, 109, 58]);
const AGGREGATOR_NAME_BYTES: u32 = 15;

/**
 * Returns how many of a value's bytes to append to the sort key, which is 0 unless the key names an aggregator that
 * counts distinct values. Sorting then puts equal values side by side, so that counting them takes no memory.
 * A histogram's value may end in a tab and a count, which are left out.
 */
export function distinctValueLength(key: usize, keyLength: u32, value: usize, valueLength: u32): u32 {
  if (keyLength < AGGREGATOR_NAME_BYTES) return 0;
  if (commonPrefixLength(key, UNIQUE_COUNT_PREFIX, AGGREGATOR_NAME_BYTES) == AGGREGATOR_NAME_BYTES)
    return valueLength;
  if (commonPrefixLength(key, HISTOGRAM_PREFIX, AGGREGATOR_NAME_BYTES) != AGGREGATOR_NAME_BYTES) return 0;
  for (let length = valueLength; length > 0; length--) {
    if (load<u8>(value + length - 1) == TAB) return length - 1;
  }
  return valueLength;
}
