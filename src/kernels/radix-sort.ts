// A stable most-significant-digit (MSD) radix sort of entries (entries.ts), with insertion sort for small ranges.
//
// A range is split on the highest bits in which its prefixes differ, so bits that all keys share cost nothing. When a
// range's prefixes are all equal, they are reloaded from the first byte at which its keys differ, which keeps URLs and
// heavy duplicates fast. Ranges wait on an explicit stack, because recursion could go as deep as the keys are long.

import { commonPrefixLength, compare, isPrefixTruncated, PREFIX_BYTES, keyPrefixOf } from "./bytes";
import { ENTRY_BYTES, entryAt, StoredRecord } from "./entries";
import { allocate, allocationMark, releaseTo } from "./memory";

const SMALL_RANGE_BYTES: usize = 24 * ENTRY_BYTES;
const MAX_DIGIT_BITS: u32 = 11;
/** A static table with a u32 for each value of a digit: first the bucket's size, and then its next free address. */
const BUCKETS = memory.data((1 << MAX_DIGIT_BITS) * 4, 16);

/** Entries whose keys agree in their first `depth` bytes, and whose prefixes start there. */
@unmanaged
class EntryRange {
  start: usize;
  end: usize;
  depth: u32;
}

let stackTop: usize = 0;

/** Sorts the entries in [start, end). `scratch` is the address of as many bytes, which the sort overwrites. */
export function sortEntries(start: usize, end: usize, scratch: usize): void {
  const mark = allocationMark();
  // Ranges on the stack never overlap and are never small, which bounds their number.
  const stack = allocate(((end - start) / SMALL_RANGE_BYTES + 1) * offsetof<EntryRange>());
  stackTop = stack;
  sortOrPushRange(start, end, 0);
  while (stackTop > stack) {
    stackTop -= offsetof<EntryRange>();
    const range = changetype<EntryRange>(stackTop);
    sortRange(range.start, range.end, range.depth, scratch);
  }
  releaseTo(mark);
}

function sortOrPushRange(start: usize, end: usize, depth: u32): void {
  if (end - start <= SMALL_RANGE_BYTES) {
    insertionSort(start, end, depth);
    return;
  }
  const range = changetype<EntryRange>(stackTop);
  range.start = start;
  range.end = end;
  range.depth = depth;
  stackTop += offsetof<EntryRange>();
}

function sortRange(start: usize, end: usize, depth: u32, scratch: usize): void {
  const first = entryAt(start).prefix;
  let differing: u64 = 0;
  for (let at = start; at < end; at += ENTRY_BYTES) differing |= entryAt(at).prefix ^ first;
  if (differing != 0) distribute(start, end, depth, scratch, 64 - <u32>clz(differing));
  else if (isPrefixTruncated(first)) reloadPrefixes(start, end, depth + PREFIX_BYTES);
}

/** Makes one pass of counting sort, on the digit whose top bit is the highest bit in which the prefixes differ. */
function distribute(start: usize, end: usize, depth: u32, scratch: usize, differingBits: u32): void {
  const count = <u32>((end - start) / ENTRY_BYTES);
  const digitBits = min(min(32 - clz(count), MAX_DIGIT_BITS), differingBits);
  const shift = <u64>(differingBits - digitBits);
  const mask = ((<u32>1) << digitBits) - 1;
  const bucketsEnd = BUCKETS + (4 << digitBits);

  memory.fill(BUCKETS, 0, bucketsEnd - BUCKETS);
  for (let at = start; at < end; at += ENTRY_BYTES) {
    const bucket = BUCKETS + 4 * ((<u32>(entryAt(at).prefix >> shift)) & mask);
    store<usize>(bucket, load<usize>(bucket) + ENTRY_BYTES);
  }
  sizesToAddresses(BUCKETS, bucketsEnd, scratch);
  for (let at = start; at < end; at += ENTRY_BYTES) {
    moveToBucket(at, BUCKETS + 4 * ((<u32>(entryAt(at).prefix >> shift)) & mask));
  }
  memory.copy(start, scratch, end - start);

  for (let bucket = BUCKETS, bucketStart = start; bucket < bucketsEnd; bucket += 4) {
    const bucketEnd = start + (load<usize>(bucket) - scratch);
    if (bucketEnd - bucketStart > ENTRY_BYTES) sortOrPushRange(bucketStart, bucketEnd, depth);
    bucketStart = bucketEnd;
  }
}

/** Turns a table of bucket sizes into the address of each bucket, laid end to end from `address`. */
export function sizesToAddresses(table: usize, tableEnd: usize, address: usize): void {
  for (; table < tableEnd; table += 4) {
    const size = load<usize>(table);
    store<usize>(table, address);
    address += size;
  }
}

/** Appends an entry to a bucket. `bucket` is the table slot that holds the bucket's next free address. */
// @inline
export function moveToBucket(entry: usize, bucket: usize): void {
  const to = load<usize>(bucket);
  v128.store(to, v128.load(entry));
  store<usize>(bucket, to + ENTRY_BYTES);
}

/** Replaces the equal prefixes of a range with new ones, taken from the first byte at which the keys differ. */
function reloadPrefixes(start: usize, end: usize, depth: u32): void {
  const first = entryAt(start).record;
  let shared = first.keyLength - depth;
  for (let at = start + ENTRY_BYTES; at < end && shared > 0; at += ENTRY_BYTES) {
    const record = entryAt(at).record;
    shared = commonPrefixLength(first.key + depth, record.key + depth, min(shared, record.keyLength - depth));
  }
  depth += shared;
  for (let at = start; at < end; at += ENTRY_BYTES) {
    const record = entryAt(at).record;
    entryAt(at).prefix = keyPrefixOf(record.key + depth, record.keyLength - depth);
  }
  sortOrPushRange(start, end, depth);
}

function insertionSort(start: usize, end: usize, depth: u32): void {
  for (let next = start + ENTRY_BYTES; next < end; next += ENTRY_BYTES) {
    const moving = v128.load(next);
    const prefix = entryAt(next).prefix;
    const record = entryAt(next).record;
    let at = next;
    for (; at > start; at -= ENTRY_BYTES) {
      const before = entryAt(at - ENTRY_BYTES);
      if (before.prefix < prefix) break;
      if (before.prefix == prefix && !(isPrefixTruncated(prefix) && isAfter(before.record, record, depth))) break;
      v128.store(at, v128.load(at - ENTRY_BYTES));
    }
    v128.store(at, moving);
  }
}

function isAfter(a: StoredRecord, b: StoredRecord, depth: u32): bool {
  return compare(a.key + depth, a.keyLength - depth, b.key + depth, b.keyLength - depth) > 0;
}
