import { closeSync, readSync } from "node:fs";
import { INDEX_ENTRY_BYTES, indexEntryPosition, readIndexEntry } from "../../run-index.ts";
import { createTaskFileOpener } from "../../../system/task-files.ts";
import type { PackResult, PackRequest } from "./protocol.ts";

const entryBytes = Buffer.alloc(INDEX_ENTRY_BYTES);

/** For each map, its index entry for the partition and then that segment, for as long as there is room. */
export function pack({ folder, maps, partition, upToBytes, skipBytes, into }: PackRequest): PackResult {
  const open = createTaskFileOpener(folder);
  const packed = { bytes: 0, mapsDone: 0, skipBytes, isCutShort: false };

  /** Returns whether the map's output is there. */
  const packFrom = ({ fd, size }: { fd: number; size: number }): boolean => {
    const isRead =
      readSync(fd, entryBytes, 0, INDEX_ENTRY_BYTES, indexEntryPosition(partition)) === INDEX_ENTRY_BYTES;
    const entry = isRead && readIndexEntry(entryBytes);
    if (!entry || entry.offset + entry.bytes > size) return false;
    if (packed.skipBytes === 0) packed.bytes += packed.skipBytes = entryBytes.copy(into, packed.bytes);
    const sent = packed.skipBytes - INDEX_ENTRY_BYTES;
    const left = entry.bytes > upToBytes ? 0 : entry.bytes - sent;
    const length = Math.min(left, into.length - packed.bytes);
    if (readSync(fd, into, packed.bytes, length, entry.offset + sent) < length) throw fileShrankError();
    packed.bytes += length;
    packed.skipBytes = length < left ? packed.skipBytes + length : 0;
    if (length === left) packed.mapsDone++;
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
    // An entry that fails its checksum tells the reduce that this map must run again.
    into.fill(0, packed.bytes, (packed.bytes += INDEX_ENTRY_BYTES));
    return { ...packed, isCutShort: true };
  }
  return packed;
}

const fileShrankError = () => new Error("the file shrank while it was being sent");
