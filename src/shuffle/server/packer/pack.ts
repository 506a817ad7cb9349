import { closeSync, readSync } from "node:fs";
import { INDEX_ENTRY_BYTES, indexEntryPosition, readIndexEntry } from "../../run-index.ts";
import { createTaskFileOpener } from "../../../system/task-files.ts";
import type { PackResult, PackRequest } from "./protocol.ts";

const entryBytes = Buffer.alloc(INDEX_ENTRY_BYTES);

/** Copies each map's index entry for the partition, and then its segment, to `into` until that buffer is full. */
export function pack({ folder, maps, partition, upToBytes, skipBytes, into }: PackRequest): PackResult {
  const open = createTaskFileOpener(folder);
  const packed = { bytes: 0, mapsDone: 0, skipBytes, isCutShort: false };

  /** Packs as much of the current map as fits. Returns false if the map's output is damaged. */
  const packFrom = ({ fd, size }: { fd: number; size: number }): boolean => {
    const isRead =
      readSync(fd, entryBytes, 0, INDEX_ENTRY_BYTES, indexEntryPosition(partition)) === INDEX_ENTRY_BYTES;
    const entry = isRead && readIndexEntry(entryBytes);
    if (!entry || entry.offset + entry.bytes > size) return false;
    if (packed.skipBytes === 0) {
      entryBytes.copy(into, packed.bytes);
      packed.bytes += INDEX_ENTRY_BYTES;
      packed.skipBytes = INDEX_ENTRY_BYTES;
    }
    const sentBytes = packed.skipBytes - INDEX_ENTRY_BYTES;
    const bytesLeft = entry.bytes > upToBytes ? 0 : entry.bytes - sentBytes;
    const length = Math.min(bytesLeft, into.length - packed.bytes);
    const bytesRead = readSync(fd, into, packed.bytes, length, entry.offset + sentBytes);
    if (bytesRead < length) throw fileShrankError();
    packed.bytes += length;
    if (length < bytesLeft) {
      packed.skipBytes += length;
    } else {
      packed.skipBytes = 0;
      packed.mapsDone++;
    }
    return true;
  };

  while (packed.mapsDone < maps.length && packed.bytes + INDEX_ENTRY_BYTES <= into.length) {
    const file = open(maps[packed.mapsDone]!);
    try {
      if (file && packFrom(file)) continue;
    } finally {
      if (file) closeSync(file.fd);
    }
    if (packed.skipBytes > 0) throw fileShrankError();
    // An entry of zeros fails its checksum, which tells the reduce that this map must run again.
    into.fill(0, packed.bytes, packed.bytes + INDEX_ENTRY_BYTES);
    packed.bytes += INDEX_ENTRY_BYTES;
    return { ...packed, isCutShort: true };
  }
  return packed;
}

const fileShrankError = () => new Error("the file shrank while it was being sent");
