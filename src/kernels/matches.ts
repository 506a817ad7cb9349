// What Snappy and LZ4 share: finding bytes that occurred in the last 64 KiB, and copying them again.

import { commonPrefixLength, copy } from "./bytes";

export const MIN_MATCH_BYTES: u32 = 4;
const MAX_DISTANCE: usize = 0xffff;
const TABLE_BITS = 14;
/** LZ4 wants no match to start in a block's last twelve bytes, or to reach into its last five. */
const MATCH_START_MARGIN_BYTES: usize = 12;
const MATCH_END_MARGIN_BYTES: usize = 5;

/** Of the match that `findMatch` last found. */
export let matchDistance: u32 = 0;
export let matchLength: u32 = 0;

/** For each hash of four bytes, the offset at which it was last seen. */
export function matchTableBytes(): u32 {
  return 4 << TABLE_BITS;
}

/** Returns where the next match from `from` on starts, or `end`. The table must be zeroed for each block. */
export function findMatch(table: usize, start: usize, from: usize, end: usize): usize {
  // The stride grows while nothing is found, so that data which does not compress passes quickly.
  for (let at = from, misses: usize = 0; at + MATCH_START_MARGIN_BYTES <= end; at += 1 + (misses++ >> 5)) {
    const word = load<u32>(at);
    const slot = table + 4 * ((word * 0x9e3779b1) >>> (32 - TABLE_BITS));
    let earlier = start + load<u32>(slot);
    store<u32>(slot, at - start);
    if (at - earlier - 1 >= MAX_DISTANCE || load<u32>(earlier) != word) continue;
    for (; at > from && earlier > start && load<u8>(at - 1) == load<u8>(earlier - 1); at--) earlier--;
    matchDistance = <u32>(at - earlier);
    matchLength = commonPrefixLength(at, earlier, <u32>(end - MATCH_END_MARGIN_BYTES - at));
    return at;
  }
  return end;
}

/** A match may overlap its own copy, which repeats it. Returns the end of the copy. */
// @inline
export function copyMatch(to: usize, distance: u32, length: u32): usize {
  if (distance >= 16) return copy(to, to - distance, length);
  for (const end = to + length; to < end; to++) store<u8>(to, load<u8>(to - distance));
  return to;
}
