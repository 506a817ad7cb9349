// Byte strings, sixteen bytes at a time. All of these may read, and `copy` may write, up to 31 bytes too far.

import { ByteSlice } from "./memory";

/** Returns the end of the copy. */
// @inline
export function copy(to: usize, from: usize, length: u32): usize {
  v128.store(to, v128.load(from));
  for (let i: u32 = 16; i < length; i += 32) {
    v128.store(to + i, v128.load(from + i));
    v128.store(to + i, v128.load(from + i, 16), 16);
  }
  return to + length;
}

/** How many leading bytes are the same, up to `length`. */
// @inline
export function commonPrefixLength(a: usize, b: usize, length: u32): u32 {
  for (let i: u32 = 0; i < length; i += 16) {
    const differing = i8x16.bitmask(i8x16.eq(v128.load(a + i), v128.load(b + i))) ^ 0xffff;
    if (differing != 0) return min(i + <u32>ctz(differing), length);
  }
  return length;
}

// @inline
export function equal(a: usize, aLength: u32, b: usize, bLength: u32): bool {
  return aLength == bLength && commonPrefixLength(a, b, aLength) == aLength;
}

/** Unsigned byte order. */
// @inline
export function compare(a: usize, aLength: u32, b: usize, bLength: u32): i32 {
  const shorter = min(aLength, bLength);
  const same = commonPrefixLength(a, b, shorter);
  return same == shorter ? <i32>(aLength - bLength) : <i32>load<u8>(a + same) - <i32>load<u8>(b + same);
}

/** The first `needle` that lies wholly in [from, end), or `end`. */
// @inline
export function find(needle: ByteSlice, from: usize, end: usize): usize {
  const first = v128.load8_splat(needle.start);
  const length = needle.length;
  for (; from < end; from += 16) {
    for (let hits = i8x16.bitmask(i8x16.eq(v128.load(from), first)); hits != 0; hits &= hits - 1) {
      const at = from + ctz(hits);
      if (at + length > end) return end;
      if (length == 1 || commonPrefixLength(at, needle.start, length) == length) return at;
    }
  }
  return end;
}

/** The `nth` separator in [from, end), counting from 1, or `end`. */
// @inline
export function findNth(separator: ByteSlice, nth: u32, from: usize, end: usize): usize {
  let at = find(separator, from, end);
  while (--nth > 0 && at < end) at = find(separator, at + separator.length, end);
  return at;
}

export const PREFIX_BYTES: u32 = 7;

/**
 * A number that orders keys as their first seven bytes do. Its low byte is the key's length, capped at 8,
 * so equal prefixes mean equal keys unless `continues` says that there is more to compare.
 */
// @inline
export function keyPrefixOf(key: usize, length: u32): u64 {
  const bytes = i8x16.swizzle(v128.load(key), i8x16(7, 6, 5, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0));
  const kept = ~(u64.MAX_VALUE >> (min(length, PREFIX_BYTES) * 8));
  return ((<u64>i64x2.extract_lane(bytes, 0)) & kept) | min(length, PREFIX_BYTES + 1);
}

// @inline
export function isPrefixTruncated(prefix: u64): bool {
  return <u8>prefix == PREFIX_BYTES + 1;
}

// @inline
export function isDigit(byte: u32): bool {
  return byte - 0x30 < 10;
}
