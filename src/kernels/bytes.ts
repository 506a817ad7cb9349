// Operations on strings of bytes, with 16-byte SIMD vectors. These functions may read, and `copy` may write, up to 31
// bytes past the end of a string. The padding after each allocation allows for that.

import { ByteSlice } from "./memory";

/** Copies forwards, and returns the end of the copy. */
// @inline
export function copy(to: usize, from: usize, length: u32): usize {
  v128.store(to, v128.load(from));
  for (let i: u32 = 16; i < length; i += 32) {
    v128.store(to + i, v128.load(from + i));
    v128.store(to + i, v128.load(from + i, 16), 16);
  }
  return to + length;
}

/** Returns how many leading bytes of `a` and `b` are the same, up to `length`. */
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

/** Compares in unsigned byte order, like `memcmp`. A string sorts before a longer one that starts with it. */
// @inline
export function compare(a: usize, aLength: u32, b: usize, bLength: u32): i32 {
  const shorter = min(aLength, bLength);
  const same = commonPrefixLength(a, b, shorter);
  return same == shorter ? <i32>(aLength - bLength) : <i32>load<u8>(a + same) - <i32>load<u8>(b + same);
}

/** Returns the address of the first `needle` that lies wholly in [from, end), or `end`. */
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

/** Returns the address of the `nth` separator in [from, end), counting from 1, or `end`. */
// @inline
export function findNth(separator: ByteSlice, nth: u32, from: usize, end: usize): usize {
  let at = find(separator, from, end);
  while (--nth > 0 && at < end) at = find(separator, at + separator.length, end);
  return at;
}

export const PREFIX_BYTES: u32 = 7;

/**
 * Packs a key's first seven bytes into a number that sorts as they do, so that most comparisons need not read the key.
 * The low byte is the key's length, capped at 8. Equal prefixes thus mean equal keys, unless `isPrefixTruncated`.
 */
// @inline
export function keyPrefixOf(key: usize, length: u32): u64 {
  const bytes = i8x16.swizzle(v128.load(key), i8x16(7, 6, 5, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0));
  const kept = ~(u64.MAX_VALUE >> (min(length, PREFIX_BYTES) * 8));
  return ((<u64>i64x2.extract_lane(bytes, 0)) & kept) | min(length, PREFIX_BYTES + 1);
}

/** Whether the key has more bytes than its prefix holds. */
// @inline
export function isPrefixTruncated(prefix: u64): bool {
  return <u8>prefix == PREFIX_BYTES + 1;
}

// @inline
export function isDigit(byte: u32): bool {
  return byte - 0x30 < 10;
}
