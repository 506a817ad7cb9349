// Finds the keys that skew a map's output. Only oversized partitions are read again, so an even output costs nothing.

import { MAX_HOT_KEY_CHARACTERS, type HotKey } from "../model/attempts/task-work.ts";
import { BlockCursor } from "../records/block-cursor.ts";
import { findSegment, type Segment } from "./run-file.ts";
import { largestPartitions, type SortedRun } from "./run-folder.ts";
import { SegmentReader } from "./segment-reader.ts";

/** A partition is inspected if it is more than this many times the mean size. */
const SKEW_THRESHOLD = 1.3;
const MAX_INSPECTED_PARTITIONS = 3;
/** The share of its partition that a key must have to count as hot. */
const MIN_HOT_KEY_SHARE = 0.1;

/** Turns a stored key into text. The value is passed too, because a record with a sort key keeps its real key there. */
export type KeyFormatter = (key: Buffer, value: Buffer) => string;

/** Decodes only as much of a key as can be shown. A character takes at most four bytes. */
export const formatPlainKey: KeyFormatter = (key) => key.toString(undefined, 0, 4 * MAX_HOT_KEY_CHARACTERS);

/** Formats the real key of a record with a sort key. Such a record's stored value is `u32 key length, key, value`. */
export const formatWrappedKey: KeyFormatter = (_sortKey, value) =>
  formatPlainKey(value.subarray(4, 4 + value.readUInt32LE(0)), value);

export function findHotKeys(run: SortedRun, formatKey: KeyFormatter): HotKey[] | undefined {
  const partitions = run.segmentBytes.length;
  if (partitions < 2) return undefined;
  const found = largestPartitions(run)
    .slice(0, MAX_INSPECTED_PARTITIONS)
    .filter(([, bytes]) => bytes > (SKEW_THRESHOLD * run.bytes) / partitions)
    .flatMap(([partition]) =>
      findLargestGroups(findSegment(run, partition), formatKey).map((key) => ({ ...key, partition })),
    );
  return found.length > 0 ? found : undefined;
}

/**
 * Scans a segment for groups of equal keys that take up a large share of it. The sizes in the result are scaled to the
 * segment's size on disk, since the segment may be compressed.
 */
function findLargestGroups(segment: Segment, formatKey: KeyFormatter): Omit<HotKey, "partition">[] {
  const buffer = Buffer.allocUnsafe(segment.bufferBytes);
  const reader = new SegmentReader(segment, buffer);
  const cursor = new BlockCursor();
  let candidates: Omit<HotKey, "partition">[] = [];
  /** The uncompressed size of the blocks before the current one. */
  let scannedBytes = 0;
  /** The current group: its offset in the uncompressed segment, its size, and where its first record is in `buffer`. */
  const group = { start: 0, records: 0, keyStart: 0, keyEnd: 0, valueEnd: 0 };
  /** A copy of the current group's first record, if the group began in an earlier block. */
  let carried: [key: Buffer, value: Buffer] | null = null;

  const firstRecord = (): [key: Buffer, value: Buffer] =>
    carried ?? [buffer.subarray(group.keyStart, group.keyEnd), buffer.subarray(group.keyEnd, group.valueEnd)];
  const endGroup = (end: number) => {
    const bytes = end - group.start;
    if (group.records > 1 && bytes >= MIN_HOT_KEY_SHARE * Math.max(end, segment.bytes)) {
      candidates = candidates.filter((candidate) => candidate.bytes >= MIN_HOT_KEY_SHARE * end);
      const key = formatKey(...firstRecord()).slice(0, MAX_HOT_KEY_CHARACTERS);
      candidates.push({ key, records: group.records, bytes });
    }
    group.start = end;
    group.records = 0;
    carried = null;
  };
  const scanBlock = (block: Buffer) => {
    cursor.reset(block);
    while (cursor.hasNext()) {
      const recordStart = cursor.valueEnd;
      const repeatsKey = cursor.advance();
      if (!repeatsKey) {
        // A block's first record always has a key, even if it continues the previous block's group.
        const continuesGroup =
          recordStart === 0 && carried?.[0].equals(block.subarray(cursor.keyStart, cursor.keyEnd));
        if (!continuesGroup) endGroup(scannedBytes + recordStart);
        group.keyStart = cursor.keyStart;
        group.keyEnd = cursor.keyEnd;
        group.valueEnd = cursor.valueEnd;
      }
      group.records++;
    }
    const [key, value] = firstRecord();
    carried ??= [Buffer.from(key), Buffer.from(value)];
    scannedBytes += block.length;
  };

  try {
    for (let length = reader.nextBlock(); length > 0; length = reader.nextBlock())
      scanBlock(buffer.subarray(0, length));
    endGroup(scannedBytes);
  } finally {
    reader.close();
  }
  return candidates
    .filter(({ bytes }) => bytes >= MIN_HOT_KEY_SHARE * scannedBytes)
    .map((candidate) => ({ ...candidate, bytes: Math.round((candidate.bytes * segment.bytes) / scannedBytes) }));
}
