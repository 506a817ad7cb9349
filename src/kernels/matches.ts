// The LZ77 matching that Snappy and LZ4 share. A match is a string of bytes that also occurred in the last 64 KiB.
// The search is greedy, and its hash table remembers one earlier position for each hash of four bytes.

import { commonPrefixLength, copy } from "./bytes";

export const MIN_MATCH_BYTES: u32 = 4;
const MAX_DISTANCE: usize = 0xffff;
const TABLE_BITS = 14;
/** LZ4 forbids a match to start in a block's last twelve bytes, or to reach into its last five. */
const MATCH_START_MARGIN_BYTES: usize = 12;
const MATCH_END_MARGIN_BYTES: usize = 5;

/** The distance and length of the match that `findMatch` found last. A function can return only one value. */
export let matchDistance: u32 = 0;
export let matchLength: u32 = 0;

/** The size of the hash table, which holds the u32 offset at which each hash was last seen. */
export function matchTableBytes(): u32 {
  return 4 << TABLE_BITS;
}

/** Returns the start of the first match at or after `from`, or `end`. The table must be zeroed for each block. */
export function findMatch(table: usize, start: usize, from: usize, end: usize): usize {
  // The stride grows while nothing is found, so that data which does not compress passes quickly.
  for (let at = from, misses: usize = 0; at + MATCH_START_MARGIN_BYTES <= end; at += 1 + (misses++ >> 5)) {
    const word = load<u32>(at);
    // The multiplier is that of Fibonacci hashing: a prime near 2 ** 32 divided by the golden ratio.
    const slot = table + 4 * ((word * 0x9e3779b1) >>> (32 - TABLE_BITS));
    let earlier = start + load<u32>(slot);
    store<u32>(slot, at - start);
    if (at - earlier - 1 >= MAX_DISTANCE || load<u32>(earlier) != word) continue;
    // Extend the match backwards, over bytes that the stride skipped.
    for (; at > from && earlier > start && load<u8>(at - 1) == load<u8>(earlier - 1); at--) earlier--;
    matchDistance = <u32>(at - earlier);
    matchLength = commonPrefixLength(at, earlier, <u32>(end - MATCH_END_MARGIN_BYTES - at));
    return at;
  }
  return end;
}

/** Appends a match at `to`, and returns its end. If `distance` is less than `length`, the copied bytes repeat. */
// @inline
export function copyMatch(to: usize, distance: u32, length: u32): usize {
  if (distance >= 16) return copy(to, to - distance, length);
  for (const end = to + length; to < end; to++) store<u8>(to, load<u8>(to - distance));
  return to;
}
