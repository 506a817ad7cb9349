// The LZ4 block format. The host owns all buffers. A block is a series of sequences, each of which is some literal
// bytes and then a match (matches.ts). The last sequence has no match.
//
//     token (4 bits of literal length, 4 of match length - 4)  more length  literals  u16 distance  more length
//
// A length of 15 continues in further bytes, which are added to it, up to and including the first that is not 255.

import { copy } from "./bytes";
import { copyMatch, findMatch, matchDistance, matchLength, MIN_MATCH_BYTES } from "./matches";

const EXTENDED_LENGTH: u32 = 15;

function writeExtendedLength(at: usize, length: u32): usize {
  if (length < EXTENDED_LENGTH) return at;
  for (length -= EXTENDED_LENGTH; length >= 255; length -= 255) store<u8>(at++, 255);
  store<u8>(at, length);
  return at + 1;
}

/** Returns the length of the compressed block. `table` is the hash table for `findMatch`. */
export function compressLz4(table: usize, input: usize, length: u32, output: usize): u32 {
  const end = input + length;
  let from = input;
  let to = output;
  while (true) {
    const match = findMatch(table, input, from, end);
    const literals = <u32>(match - from);
    const extra = match == end ? 0 : matchLength - MIN_MATCH_BYTES;
    store<u8>(to, (min(literals, EXTENDED_LENGTH) << 4) | min(extra, EXTENDED_LENGTH));
    to = copy(writeExtendedLength(to + 1, literals), from, literals);
    if (match == end) return <u32>(to - output);
    store<u16>(to, matchDistance);
    to = writeExtendedLength(to + 2, extra);
    from = match + matchLength;
  }
}

/** Returns the length of the output, or -1 if the block is corrupt or holds more than `capacity`. */
export function decompressLz4(input: usize, length: u32, output: usize, capacity: u32): i32 {
  const end = input + length;
  const limit = output + capacity;
  let from = input;
  let to = output;
  while (from < end) {
    const token = <u32>load<u8>(from++);
    let count = token >> 4;
    for (let hasMore = count == EXTENDED_LENGTH; hasMore; hasMore = load<u8>(from++) == 255) {
      if (from == end || count > capacity) return -1;
      count += load<u8>(from);
    }
    if (count > <u32>(end - from) || count > <u32>(limit - to)) return -1;
    to = copy(to, from, count);
    from += count;
    if (from == end) return <i32>(to - output);

    if (end - from < 2) return -1;
    const distance = <u32>load<u16>(from);
    from += 2;
    count = token & 15;
    for (let hasMore = count == EXTENDED_LENGTH; hasMore; hasMore = load<u8>(from++) == 255) {
      if (from == end || count > capacity) return -1;
      count += load<u8>(from);
    }
    count += MIN_MATCH_BYTES;
    if (distance == 0 || distance > <u32>(to - output) || count > <u32>(limit - to)) return -1;
    to = copyMatch(to, distance, count);
  }
  return -1;
}
