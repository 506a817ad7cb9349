// Which keys make a map's output lopsided. It costs a second reading of the heavy partitions, and nothing without one.

import { MAX_HOT_KEY_CHARACTERS, type HotKey } from "../model/attempts/task-work.ts";
import { findSegment, type Segment } from "./run-file.ts";
import { largestPartitions, type SortedRun } from "./run-folder.ts";
import { SegmentReader } from "./segment-reader.ts";

/** How many times the mean a partition must have to be looked into. */
const SKEW_THRESHOLD = 1.3;
const MAX_INSPECTED_PARTITIONS = 3;
/** Of its partition. */
const MIN_HOT_KEY_SHARE = 0.1;

/** Makes text of a record's key. Its value follows it, for the records that keep their real key there. */
export type KeyFormatter = (key: Buffer, value: Buffer) => string;

export const formatPlainKey: KeyFormatter = (key) => key.toString(undefined, 0, 4 * MAX_HOT_KEY_CHARACTERS);

/** Behind a sort key, a value is `u32 key length, key, value`. */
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

/** Blocks are laid out as `kernels/blocks.ts` says. Sizes are in proportion to the segment's, which may be compressed. */
function findLargestGroups(segment: Segment, formatKey: KeyFormatter): Omit<HotKey, "partition">[] {
  const block = Buffer.allocUnsafe(segment.bufferBytes);
  const reader = new SegmentReader(segment, block);
  let groups: Omit<HotKey, "partition">[] = [];
  let [at, allBytes, groupStart, records] = [0, 0, 0, 0];
  let [keyAt, valueAt, valueEnd] = [0, 0, 0];
  /** The first record of a group that began in an earlier block. */
  let carried: [key: Buffer, value: Buffer] | null = null;

  const readVarint = () => {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) value |= ((byte = block[at++]!) & 0x7f) << shift;
    return value;
  };
  const first = (): [Buffer, Buffer] =>
    carried ?? [block.subarray(keyAt, valueAt), block.subarray(valueAt, valueEnd)];
  const endGroup = (end: number) => {
    const bytes = end - groupStart;
    if (records > 1 && bytes >= MIN_HOT_KEY_SHARE * Math.max(end, segment.bytes)) {
      groups = groups.filter((group) => group.bytes >= MIN_HOT_KEY_SHARE * end);
      groups.push({ key: formatKey(...first()).slice(0, MAX_HOT_KEY_CHARACTERS), records, bytes });
    }
    groupStart = end;
    records = 0;
    carried = null;
  };

  try {
    for (let length; (length = reader.nextBlock()) > 0; allBytes += length) {
      for (at = 0; at < length; records++) {
        const start = at;
        const header = readVarint();
        if ((header & 1) === 0) {
          const keyBytes = readVarint();
          if (start > 0 || !carried?.[0].equals(block.subarray(at, at + keyBytes))) endGroup(allBytes + start);
          keyAt = at;
          valueAt = at += keyBytes;
          valueEnd = at + (header >> 1);
        }
        at += header >> 1;
      }
      const [key, value] = first();
      carried ??= [Buffer.from(key), Buffer.from(value)];
    }
    endGroup(allBytes);
  } finally {
    reader.close();
  }
  return groups
    .filter(({ bytes }) => bytes >= MIN_HOT_KEY_SHARE * allBytes)
    .map((group) => ({ ...group, bytes: Math.round((group.bytes * segment.bytes) / allBytes) }));
}
