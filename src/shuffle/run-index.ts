// The index at the start of a run file, whose layout run-file.ts gives. This file stands alone because a worker needs
// nothing else to serve a partition.

import { crc32 } from "node:zlib";

export const RUN_FILE_HEADER = Buffer.from("HWDR\x01\0\0\0", "latin1");
export const INDEX_ENTRY_BYTES = 28;
/** The size of an entry without its own checksum. */
export const INDEX_ENTRY_BODY_BYTES = 24;

/** Describes one partition's segment. */
export interface RunIndexEntry {
  offset: number;
  bytes: number;
  /** The uncompressed size of the segment's largest block, in bytes. */
  largestBlock: number;
  /** The CRC-32 of all of the segment's records. */
  checksum: number;
}

export const indexEntryPosition = (partition: number): number =>
  RUN_FILE_HEADER.length + partition * INDEX_ENTRY_BYTES;

/** `into` must be zeroed, because only the low six bytes of each u64 are written. */
export function writeIndexEntry(into: Buffer, { offset, bytes, largestBlock, checksum }: RunIndexEntry): void {
  into.writeUIntLE(offset, 0, 6);
  into.writeUIntLE(bytes, 8, 6);
  into.writeUInt32LE(largestBlock, 16);
  into.writeUInt32LE(checksum, 20);
  into.writeUInt32LE(crc32(into.subarray(0, INDEX_ENTRY_BODY_BYTES)), INDEX_ENTRY_BODY_BYTES);
}

/** A digest of a run file's records, which is the same whether they were compressed or not. */
export const digestOfRun = (entries: RunIndexEntry[]): number =>
  crc32(entries.map(({ checksum, largestBlock }) => `${checksum} ${largestBlock},`).join(""));

/** Returns null if the entry fails its checksum. */
export function readIndexEntry(from: Buffer): RunIndexEntry | null {
  if (crc32(from.subarray(0, INDEX_ENTRY_BODY_BYTES)) !== from.readUInt32LE(INDEX_ENTRY_BODY_BYTES)) return null;
  return {
    offset: from.readUIntLE(0, 6),
    bytes: from.readUIntLE(8, 6),
    largestBlock: from.readUInt32LE(16),
    checksum: from.readUInt32LE(20),
  };
}
