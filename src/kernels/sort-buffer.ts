// A map's sort buffer, like Hadoop's MapOutputBuffer. It collects records, sorts them by partition (a counting sort)
// and then by key (radix-sort.ts), and writes them out one partition at a time. Both sorts are stable.
//
// The buffer owns one region. Each record has an entry (entries.ts), and room is kept for a sorted copy of the entries:
//
//     | records, growing up →      free      | sorted entries | ← entries, growing down |
//     start                 cursor                            entries               limit

import { copy, equal, keyPrefixOf } from "./bytes";
import { ENTRY_BYTES, entryAt, RECORD_HEADER_BYTES, StoredRecord } from "./entries";
import { allocate, create, maxRecordBytes } from "./memory";
import { Partitioner } from "./partitioner";
import { moveToBucket, sizesToAddresses, sortEntries } from "./radix-sort";
import { StopReason, KernelSink, SinkKind } from "./sink";
import { SortKeyEncoder } from "./sort-key";
import { putSorted } from "./sorted-output";

/** Room for a record's entry, for the entry's sorted copy, and for `copy` to run past the end of the record. */
const SPACE_AFTER_RECORD: usize = 2 * ENTRY_BYTES + 32;
const PREFETCH_BYTES: usize = 32 * ENTRY_BYTES;

@unmanaged
export class SortBuffer extends KernelSink {
  capacity: u32;
  /** The address of the newest entry. */
  entries: usize;
  partitioner: Partitioner;
  /** Overrides the partitioner when not negative. */
  fixedPartition: i32;
  /** Null if records are sorted by their own keys. */
  sortKeys: SortKeyEncoder | null;
  /** The total size of all the keys and values that the buffer has ever accepted. */
  payloadBytes: u64;

  /** A table that sorting fills: the address of each partition's first sorted entry, then the end of the last. */
  partitionBounds: usize;
  /** The selected partition's entries are [writeStart, writeEnd), and those before `writeNext` have been written. */
  writeStart: usize;
  writeNext: usize;
  writeEnd: usize;
  /** Never read. Storing the sum keeps the compiler from removing the loads in `prefetchRecords`. */
  prefetchSum: u32;

  @inline put(key: usize, keyLength: u32, value: usize, valueLength: u32): StopReason {
    const sortKeys = this.sortKeys;
    let sortKey = key;
    let sortKeyLength = keyLength;
    let storedValueLength = valueLength;
    if (sortKeys != null) {
      sortKey = sortKeys.buffer;
      sortKeyLength = sortKeys.encode(key, keyLength, value, valueLength);
      if (<i32>sortKeyLength < 0) return StopReason.TooLong;
      storedValueLength += 4 + keyLength;
    }

    const recordEnd = this.cursor + RECORD_HEADER_BYTES + sortKeyLength + storedValueLength;
    if (recordEnd + SPACE_AFTER_RECORD + (this.limit - this.entries) > this.entries) {
      if (this.cursor != this.start) return StopReason.SinkFull;
      // The record is larger than the whole buffer, so the buffer grows to hold this record alone.
      this.limit = recordEnd + SPACE_AFTER_RECORD;
      this.entries = this.limit;
    }

    const record = changetype<StoredRecord>(this.cursor);
    record.keyLength = sortKeyLength;
    record.valueLength = storedValueLength;
    let at = copy(record.key, sortKey, sortKeyLength);
    if (sortKeys != null) {
      store<u32>(at, keyLength);
      at = copy(at + 4, key, keyLength);
    }
    this.cursor = copy(at, value, valueLength);

    this.entries -= ENTRY_BYTES;
    const entry = entryAt(this.entries);
    entry.prefix = keyPrefixOf(sortKey, sortKeyLength);
    entry.record = record;
    entry.partition = this.fixedPartition < 0 ? this.partitioner.partitionOf(key, keyLength) : this.fixedPartition;
    this.records++;
    this.payloadBytes += keyLength + valueLength;
    return StopReason.Done;
  }
}

export function newSortBuffer(
  capacity: u32,
  partitioner: Partitioner,
  sortKeys: SortKeyEncoder | null,
): SortBuffer {
  const buffer = create<SortBuffer>();
  buffer.kind = SinkKind.SortBuffer;
  buffer.capacity = capacity & ~15;
  buffer.partitioner = partitioner;
  buffer.fixedPartition = -1;
  buffer.sortKeys = sortKeys;
  buffer.partitionBounds = allocate(4 * (partitioner.partitions + 1));
  buffer.start = allocate(max(capacity, maxRecordBytes()));
  clearSortBuffer(buffer);
  return buffer;
}

export function clearSortBuffer(buffer: SortBuffer): void {
  buffer.cursor = buffer.start;
  buffer.limit = buffer.start + buffer.capacity;
  buffer.entries = buffer.limit;
}

export function setFixedPartition(buffer: SortBuffer, partition: i32): void {
  buffer.fixedPartition = partition;
}

export function bufferedRecords(buffer: SortBuffer): u32 {
  return <u32>((buffer.limit - buffer.entries) / ENTRY_BYTES);
}

export function payloadBytes(buffer: SortBuffer): f64 {
  return <f64>buffer.payloadBytes;
}

/** Sorts the buffered records. No record may be added until `clearSortBuffer` has been called. */
export function sortRecords(buffer: SortBuffer): void {
  const entries = buffer.entries;
  const sorted = entries - (buffer.limit - entries);
  // Filling a bucket moves its address to its end, which is where the next partition starts.
  const buckets = buffer.partitionBounds + 4;
  const bucketsEnd = buckets + 4 * buffer.partitioner.partitions;
  store<usize>(buffer.partitionBounds, sorted);
  memory.fill(buckets, 0, bucketsEnd - buckets);
  for (let at = entries; at < buffer.limit; at += ENTRY_BYTES) {
    const bucket = buckets + 4 * entryAt(at).partition;
    store<usize>(bucket, load<usize>(bucket) + ENTRY_BYTES);
  }
  sizesToAddresses(buckets, bucketsEnd, sorted);
  // Entries grow downwards, so going from the top down keeps the order of arrival.
  for (let at = buffer.limit - ENTRY_BYTES; at >= entries; at -= ENTRY_BYTES) {
    moveToBucket(at, buckets + 4 * entryAt(at).partition);
  }
  // The unsorted entries are not needed any more, so their space is the radix sort's scratch space.
  for (let bound = buffer.partitionBounds; bound < bucketsEnd - 4; bound += 4) {
    sortEntries(load<usize>(bound), load<usize>(bound, 4), entries);
  }
}

/** Chooses the partition that `writeSorted` writes, and returns its number of records. */
export function selectPartition(buffer: SortBuffer, partition: u32): u32 {
  buffer.writeNext = load<usize>(buffer.partitionBounds + 4 * partition);
  buffer.writeStart = buffer.writeNext;
  buffer.writeEnd = load<usize>(buffer.partitionBounds + 4 * partition, 4);
  return <u32>((buffer.writeEnd - buffer.writeStart) / ENTRY_BYTES);
}

/** Writes the selected partition to a sink. After `SinkFull`, the next call continues where this one stopped. */
export function writeSorted(buffer: SortBuffer, sink: KernelSink): StopReason {
  const start = buffer.writeStart;
  const end = buffer.writeEnd;
  const wrapped = buffer.sortKeys != null;
  for (let at = buffer.writeNext; at < end; at += ENTRY_BYTES) {
    if (at % PREFETCH_BYTES == 0) buffer.prefetchSum = prefetchRecords(at, min(at + PREFETCH_BYTES, end));
    const record = entryAt(at).record;
    const key = record.key;
    const keyLength = record.keyLength;
    let repeated = false;
    if (at > start) {
      const previous = entryAt(at - ENTRY_BYTES).record;
      repeated = equal(previous.key, previous.keyLength, key, keyLength);
    }
    if (!putSorted(sink, key, keyLength, key + keyLength, record.valueLength, repeated, wrapped)) {
      buffer.writeNext = at;
      return StopReason.SinkFull;
    }
  }
  return StopReason.Done;
}

/**
 * Pulls the first cache lines of some entries' records into the CPU's cache. WebAssembly has no prefetch instruction,
 * but independent loads overlap their cache misses just as well.
 */
function prefetchRecords(start: usize, end: usize): u32 {
  let sum: u32 = 0;
  for (let at = start; at < end; at += ENTRY_BYTES) {
    const record = changetype<usize>(entryAt(at).record);
    // The loads are less than a 64-byte cache line apart, so they touch each line of the record's first 112 bytes.
    sum += load<u32>(record) + load<u32>(record, 56) + load<u32>(record, 108);
  }
  return sum;
}
