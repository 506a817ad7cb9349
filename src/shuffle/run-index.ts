// The index at the start of a run file. The engine writes and reads whole files, and a worker reads just this to
// serve one partition. docs/internals/stored-data.md describes both.

import { crc32 } from "node:zlib";

export const RUN_FILE_HEADER = Buffer.from("HWDR\x01\0\0\0", "latin1");
export const INDEX_ENTRY_BYTES = 28;
/** All of an entry but its own checksum. */
export const INDEX_ENTRY_BODY_BYTES = 24;

export interface RunIndexEntry {
  offset: number;
  bytes: number;
  largestBlock: number;
  checksum: number;
}

export const indexEntryPosition = (partition: number): number =>
  RUN_FILE_HEADER.length + partition * INDEX_ENTRY_BYTES;

export function writeIndexEntry(into: Buffer, { offset, bytes, largestBlock, checksum }: RunIndexEntry): void {
  into.writeUIntLE(offset, 0, 6);
  into.writeUIntLE(bytes, 8, 6);
  into.writeUInt32LE(largestBlock, 16);
  into.writeUInt32LE(checksum, 20);
  into.writeUInt32LE(crc32(into.subarray(0, INDEX_ENTRY_BODY_BYTES)), INDEX_ENTRY_BODY_BYTES);
}

/** Null if it is damaged. */
export function readIndexEntry(from: Buffer): RunIndexEntry | null {
  if (crc32(from.subarray(0, INDEX_ENTRY_BODY_BYTES)) !== from.readUInt32LE(INDEX_ENTRY_BODY_BYTES)) return null;
  return {
    offset: from.readUIntLE(0, 6),
    bytes: from.readUIntLE(8, 6),
    largestBlock: from.readUInt32LE(16),
    checksum: from.readUInt32LE(20),
  };
}
