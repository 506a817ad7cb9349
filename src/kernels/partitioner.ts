// Hadoop's partitioners, bit for bit: they decide which part file a key lands in.

import { KeyRangeNode } from "./key-ranges";
import { allocate, create, maxLineBytes } from "./memory";
import { isAscii, javaStringHash, repairUtf8 } from "./utf8";

const MINUS: u8 = 0x2d;

/** How a key is hashed. `HASH_MODE` in src/records/wasm.ts has the same numbers. */
const enum HashMode {
  /** HashPartitioner, for Text and BytesWritable keys. */
  Bytes,
  /** KeyFieldBasedPartitioner, with `-k` options. */
  Ranges,
  /** Java's `String.hashCode` of the key. */
  JavaString,
  /** The low 32 bits of an integer key, which is stored as decimal text. */
  Integer,
  /** The low 32 bits of a floating-point key, which is stored as bits that sort as bytes. */
  Float,
  /** BinaryPartitioner, which hashes the key's bytes from `firstByte` to `lastByte`. */
  Slice,
}

@unmanaged
export class Partitioner {
  partitions: u32;
  hashMode: HashMode;
  ranges: KeyRangeNode | null;
  /** A buffer for a copy of the key with its malformed UTF-8 replaced. Only `HashMode.Ranges` has one. */
  repairedKey: usize;
  firstByte: i32;
  lastByte: i32;

  @inline partitionOf(key: usize, length: u32): u32 {
    if (this.partitions == 1) return 0;
    const hash = this.hashMode == HashMode.Bytes ? hashBytes(1, key, length) : this.hash(key, length);
    return (hash & 0x7fffffff) % this.partitions;
  }

  private hash(key: usize, length: u32): u32 {
    let keyEnd = key + length;
    if (this.hashMode == HashMode.JavaString) return javaStringHash(key, keyEnd);
    let hash: u32 = 0;
    if (this.hashMode == HashMode.Integer) {
      const isNegative = length > 0 && load<u8>(key) == MINUS;
      for (key += <usize>isNegative; key < keyEnd; key++) hash = 10 * hash + load<u8>(key) - 0x30;
      return isNegative ? 0 - hash : hash;
    }
    // A negative number's bits were inverted to make it sort, so they are inverted back.
    if (this.hashMode == HashMode.Float)
      return bswap(load<u32>(keyEnd - 4)) ^ (load<u8>(key) < 0x80 ? u32.MAX_VALUE : 0);
    if (this.hashMode == HashMode.Slice) {
      if (length == 0) return 1;
      const first = wrapAround(this.firstByte, length);
      return hashBytes(1, key + first, max(wrapAround(this.lastByte, length) - first + 1, 0));
    }
    if (!isAscii(key, keyEnd)) {
      keyEnd = repairUtf8(this.repairedKey, key, keyEnd);
      key = this.repairedKey;
    }
    let range = this.ranges;
    while (range != null) {
      const start = range.startIn(key, keyEnd);
      hash = hashBytes(hash, start, <u32>(max(start, range.endIn(key, keyEnd)) - start));
      range = range.next;
    }
    return hash;
  }
}

export function newPartitioner(partitions: u32, hashMode: HashMode, ranges: KeyRangeNode | null): Partitioner {
  const partitioner = create<Partitioner>();
  partitioner.partitions = partitions;
  partitioner.hashMode = hashMode;
  partitioner.ranges = ranges;
  // Each malformed byte may become the three bytes of U+FFFD.
  if (hashMode == HashMode.Ranges) partitioner.repairedKey = allocate(3 * maxLineBytes + 4096);
  return partitioner;
}

/** Sets the range for `HashMode.Slice`. Both ends are included, and a negative index counts from the key's end. */
export function setHashedSlice(partitioner: Partitioner, firstByte: i32, lastByte: i32): void {
  partitioner.firstByte = firstByte;
  partitioner.lastByte = lastByte;
}

function wrapAround(index: i32, length: i32): i32 {
  return ((index % length) + length) % length;
}

/** 31 to the powers 0 to 16, in 32 bits. */
const POWERS_OF_31 = memory.data(17 * 4, 4);
for (let exponent = 0; exponent <= 16; exponent++) store<u32>(POWERS_OF_31 + 4 * exponent, 31 ** exponent);

/**
 * Hadoop's `hashBytes`: `hash = 31 * hash + byte` over signed bytes. The hash is a polynomial, so SIMD can sum sixteen
 * of its terms at once. Leading zeros add nothing to it, so the first `length % 16` bytes are padded with zeros in
 * front to make a whole vector.
 */
// @inline
function hashBytes(hash: u32, from: usize, length: u32): u32 {
  const odd = length & 15;
  const toEnd = i8x16.add(
    i8x16(-16, -15, -14, -13, -12, -11, -10, -9, -8, -7, -6, -5, -4, -3, -2, -1),
    i8x16.splat(<i8>odd),
  );
  let sums = hashTerms(i8x16.swizzle(v128.load(from), toEnd));
  sums = i32x4.add(sums, i32x4(hash * load<u32>(POWERS_OF_31 + 4 * odd), 0, 0, 0));
  for (let i = odd; i < length; i += 16) {
    sums = i32x4.add(i32x4.mul(sums, v128.load32_splat(POWERS_OF_31, 4 * 16)), hashTerms(v128.load(from + i)));
  }
  return (
    i32x4.extract_lane(sums, 0) +
    i32x4.extract_lane(sums, 1) +
    i32x4.extract_lane(sums, 2) +
    i32x4.extract_lane(sums, 3)
  );
}

/** Returns four numbers whose sum is the hash of sixteen bytes. */
// @inline
function hashTerms(bytes: v128): v128 {
  const pair = i16x8(31, 1, 31, 1, 31, 1, 31, 1);
  const first = i32x4.dot_i16x8_s(i16x8.extend_low_i8x16_s(bytes), pair);
  const second = i32x4.dot_i16x8_s(i16x8.extend_high_i8x16_s(bytes), pair);
  const pairs = i32x4.add(i32x4.mul(first, v128.load32_splat(POWERS_OF_31, 4 * 8)), second);
  return i32x4.mul(pairs, i32x4(31 ** 6, 31 ** 4, 31 ** 2, 1));
}
