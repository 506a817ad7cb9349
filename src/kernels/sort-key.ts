// Every order is turned into plain byte order, once for each record, so that sorting and merging know only one.
// A sort key is the encodings of the key's ranges, one after another. None is a prefix of another, which is what
// lets them be joined, and be reversed by inverting their bits:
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
const MAX_FRAMING_BYTES: usize = 8;

@unmanaged
export class SortKeyEncoder {
  ranges: KeyRangeNode;
  /** Whether the aggregators that count distinct values get those values in order. */
  ordersDistinctValues: bool;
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
  const keys = create<SortKeyEncoder>();
  keys.ranges = ranges;
  keys.ordersDistinctValues = ordersDistinctValues;
  keys.buffer = allocate(maxSortKeyBytes());
  return keys;
}

// @inline
function encodeText(at: usize, from: usize, end: usize): usize {
  store<u8>(at++, 1);
  while (from < end) {
    const bytes = v128.load(from);
    v128.store(at, bytes);
    const left = end - from;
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

// "UniqValueCount:" and "ValueHistogram:"
const UNIQUE_COUNT_PREFIX = memory.data<u8>([85, 110, 105, 113, 86, 97, 108, 117, 101, 67, 111, 117, 110, 116, 58]);
const HISTOGRAM_PREFIX = memory.data<u8>([86, 97, 108, 117, 101, 72, 105, 115, 116, 111, 103, 114, 97, 109, 58]);
const AGGREGATOR_NAME_BYTES: u32 = 15;

/**
 * How much of a value ends its sort key. With equal values side by side, counting the distinct ones takes no memory.
 * A histogram's value may end in a tab and a count, which is no part of what is counted.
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
