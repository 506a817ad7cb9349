// Collects records, sorts them by partition and key, and pours them out again. One region holds it all:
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

/** An entry, its sorted copy, and room for `copy` to run past the end of the record. */
const SPACE_AFTER_RECORD: usize = 2 * ENTRY_BYTES + 32;
const READ_AHEAD_BYTES: usize = 32 * ENTRY_BYTES;

@unmanaged
export class SortBuffer extends KernelSink {
  capacity: u32;
  entries: usize;
  partitioner: Partitioner;
  /** Overrides the partitioner when not negative. */
  fixedPartition: i32;
  sortKeys: SortKeyEncoder | null;
  payloadBytes: u64;

  /** After sorting: the address at which each partition's entries start, then the end of the last. */
  bounds: usize;
  writeStart: usize;
  writeNext: usize;
  writeEnd: usize;
  readAhead: u32;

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
      this.entries = this.limit = recordEnd + SPACE_AFTER_RECORD; // Larger than the buffer: it goes in alone.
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

    const entry = entryAt((this.entries -= ENTRY_BYTES));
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
  buffer.bounds = allocate(4 * (partitioner.partitions + 1));
  buffer.start = allocate(max(capacity, maxRecordBytes()));
  clearSortBuffer(buffer);
  return buffer;
}

export function clearSortBuffer(buffer: SortBuffer): void {
  buffer.cursor = buffer.start;
  buffer.entries = buffer.limit = buffer.start + buffer.capacity;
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

export function sortRecords(buffer: SortBuffer): void {
  const entries = buffer.entries;
  const sorted = entries - (buffer.limit - entries);
  // Filling a bucket moves its address to its end, which is where the next partition starts.
  const buckets = buffer.bounds + 4;
  const bucketsEnd = buckets + 4 * buffer.partitioner.partitions;
  store<usize>(buffer.bounds, sorted);
  memory.fill(buckets, 0, bucketsEnd - buckets);
  for (let at = entries; at < buffer.limit; at += ENTRY_BYTES) {
    const bucket = buckets + 4 * entryAt(at).partition;
    store<usize>(bucket, load<usize>(bucket) + ENTRY_BYTES);
  }
  sizesToAddresses(buckets, bucketsEnd, sorted);
  // From the top down, which is the order of arrival.
  for (let at = buffer.limit - ENTRY_BYTES; at >= entries; at -= ENTRY_BYTES) {
    moveToBucket(at, buckets + 4 * entryAt(at).partition);
  }
  for (let bound = buffer.bounds; bound < bucketsEnd - 4; bound += 4) {
    sortEntries(load<usize>(bound), load<usize>(bound, 4), entries);
  }
}

/** Chooses what `writeSorted` pours, and returns the number of records in it. */
export function selectPartition(buffer: SortBuffer, partition: u32): u32 {
  buffer.writeStart = buffer.writeNext = load<usize>(buffer.bounds + 4 * partition);
  buffer.writeEnd = load<usize>(buffer.bounds + 4 * partition, 4);
  return <u32>((buffer.writeEnd - buffer.writeStart) / ENTRY_BYTES);
}

export function writeSorted(buffer: SortBuffer, sink: KernelSink): StopReason {
  const start = buffer.writeStart;
  const end = buffer.writeEnd;
  const wrapped = buffer.sortKeys != null;
  for (let at = buffer.writeNext; at < end; at += ENTRY_BYTES) {
    if (at % READ_AHEAD_BYTES == 0) buffer.readAhead = prefetchRecords(at, min(at + READ_AHEAD_BYTES, end));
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

/** WebAssembly has no prefetch. Loads that depend on nothing overlap their cache misses just as well. */
function prefetchRecords(start: usize, end: usize): u32 {
  let sum: u32 = 0;
  for (let at = start; at < end; at += ENTRY_BYTES) {
    const record = changetype<usize>(entryAt(at).record);
    sum += load<u32>(record) + load<u32>(record, 56) + load<u32>(record, 108);
  }
  return sum;
}
