// The Snappy block format. The host owns all buffers. A block is its uncompressed length as a varint, and then
// elements. Each element starts with a tag byte, whose low two bits give its kind:
//
//     0  literals: length - 1 in the tag's other six bits, or from 60 to 63 there, in the next one to four bytes
//     1  copy: 3 bits of length - 4, then 3 high bits of the distance, whose low byte follows
//     2  copy: 6 bits of length - 1, and a u16 distance follows
//     3  copy: 6 bits of length - 1, and a u32 distance follows

import { writeVarint } from "./blocks";
import { copy } from "./bytes";
import { copyMatch, findMatch, matchDistance, matchLength, MIN_MATCH_BYTES } from "./matches";

const MAX_TAGGED_LITERALS: u32 = 60;
const MAX_COPY_BYTES: u32 = 64;

function writeLiterals(to: usize, from: usize, count: u32): usize {
  if (count == 0) return to;
  const lengthBytes = count <= MAX_TAGGED_LITERALS ? 0 : 4 - (clz(count - 1) >> 3);
  store<u8>(to, (min(count, MAX_TAGGED_LITERALS) - 1 + lengthBytes) << 2);
  store<u32>(to + 1, count - 1);
  return copy(to + 1 + lengthBytes, from, count);
}

function writeCopies(to: usize, distance: u32, length: u32): usize {
  while (length > 0) {
    const count = min(length, MAX_COPY_BYTES);
    const isShort = count - MIN_MATCH_BYTES < 8 && distance < 2048;
    store<u8>(to, isShort ? 1 | ((count - MIN_MATCH_BYTES) << 2) | ((distance >> 8) << 5) : 2 | ((count - 1) << 2));
    store<u16>(to + 1, distance);
    to += isShort ? 2 : 3;
    length -= count;
  }
  return to;
}

/** Returns the length of the compressed block. `table` is the hash table for `findMatch`. */
export function compressSnappy(table: usize, input: usize, length: u32, output: usize): u32 {
  const end = input + length;
  let from = input;
  let to = writeVarint(output, length);
  while (true) {
    const match = findMatch(table, input, from, end);
    to = writeLiterals(to, from, <u32>(match - from));
    if (match == end) return <u32>(to - output);
    to = writeCopies(to, matchDistance, matchLength);
    from = match + matchLength;
  }
}

/** Reads a little-endian number of one to four bytes. */
// @inline
function readLittleEndian(from: usize, bytes: u32): u32 {
  return load<u32>(from) & (u32.MAX_VALUE >> (32 - 8 * bytes));
}

/** Returns the length of the output, or -1 if the block is corrupt or holds more than `capacity`. */
export function decompressSnappy(input: usize, length: u32, output: usize, capacity: u32): i32 {
  const end = input + length;
  let from = input;
  let plainLength: u64 = 0;
  for (let shift: u64 = 0, hasMore = true; hasMore; shift += 7) {
    if (from == end || shift > 28) return -1;
    plainLength |= (<u64>(load<u8>(from) & 0x7f)) << shift;
    hasMore = load<u8>(from++) >= 0x80;
  }
  if (plainLength > <u64>capacity) return -1;

  const limit = output + <usize>plainLength;
  let to = output;
  while (from < end) {
    const tag = <u32>load<u8>(from++);
    const kind = tag & 3;
    let count = (tag >> 2) + 1;
    if (kind == 0) {
      if (count > MAX_TAGGED_LITERALS) {
        const lengthBytes = count - MAX_TAGGED_LITERALS;
        if (lengthBytes > <u32>(end - from)) return -1;
        count = readLittleEndian(from, lengthBytes) + 1;
        from += lengthBytes;
      }
      if (count == 0 || count > <u32>(end - from) || count > <u32>(limit - to)) return -1;
      to = copy(to, from, count);
      from += count;
    } else {
      const distanceBytes: u32 = 1 << (kind - 1);
      if (distanceBytes > <u32>(end - from)) return -1;
      let distance = readLittleEndian(from, distanceBytes);
      from += distanceBytes;
      if (kind == 1) {
        count = ((tag >> 2) & 7) + MIN_MATCH_BYTES;
        distance |= (tag >> 5) << 8;
      }
      if (distance == 0 || distance > <u32>(to - output) || count > <u32>(limit - to)) return -1;
      to = copyMatch(to, distance, count);
    }
  }
  return to == limit ? <i32>plainLength : -1;
}
