// A run file holds sorted records, one segment for each partition. Spills, merges and map outputs all use it.
// docs/internals/stored-data.md describes it:
//
//     header    "HWDR", u32 version
//     index     for each partition: u64 offset, u64 bytes, u32 largest block, u32 last checksum, u32 CRC of those
//     segments  blocks, each: u32 length, u32 CRC of the segment's blocks so far, records
//
// The top bit of a block's length marks it as deflated, and the next bit as compressed with LZ4. Checksums are always
// of the uncompressed records.

import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { HowdahError, systemErrorCode } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import { KiB } from "../model/limits.ts";
import type { RunCodec } from "../model/spec.ts";
import {
  digestOfRun,
  INDEX_ENTRY_BYTES,
  indexEntryPosition,
  readIndexEntry,
  RUN_FILE_HEADER,
  type RunIndexEntry,
} from "./run-index.ts";

export const BLOCK_BYTES = 64 * KiB;
export const BLOCK_HEADER_BYTES = 8;
/** The bit that each codec sets in a block's length. */
export const CODEC_BITS: Record<RunCodec, number> = { deflate: 2 ** 31, lz4: 2 ** 30 };

export interface RunFile {
  path: string;
  /** For a map's output: the attempt that wrote it, which must run again if the file is damaged. */
  map?: AttemptId;
}

/** One partition's records in a run file, and where to read them. */
export interface Segment {
  file: RunFile;
  offset: number;
  bytes: number;
  /** The size of buffer that a reader needs: the largest block, and the header of the next. */
  bufferBytes: number;
  /** The CRC-32 of all of the segment's records. */
  checksum: number;
  /** The segment's bytes, if all of them have been read into a `SegmentArena`. */
  inMemory: Buffer | undefined;
  /** Set if the segment is still on another worker, and is to be read from there. */
  openRemote?: () => SegmentStream;
}

/** Reads a segment's stored bytes in order. */
export interface SegmentStream {
  /** Returns a promise only if the next `length` bytes cannot be read yet. */
  prepare(length: number): Promise<void> | undefined;
  /** Fills all of `into`. */
  read(into: Buffer): void;
  close(): void;
}

/** A bump allocator for small segments. A segment in memory needs no open file, and so causes no extra merge pass. */
export class SegmentArena {
  readonly #memory: Buffer;
  #usedBytes = 0;

  constructor(memory: Buffer) {
    this.#memory = memory;
  }

  /** Returns undefined if there is not enough room left. */
  take(bytes: number): Buffer | undefined {
    const start = this.#usedBytes;
    if (start + bytes > this.#memory.length) return undefined;
    this.#usedBytes += bytes;
    return this.#memory.subarray(start, this.#usedBytes);
  }
}

const header = Buffer.alloc(RUN_FILE_HEADER.length);
const entryBytes = Buffer.alloc(INDEX_ENTRY_BYTES);

/** Looks up a partition in a run file's index. A small segment is also read into `arena`, if that has room. */
export function findSegment(file: RunFile, partition: number, arena?: SegmentArena): Segment {
  const fd = openRunFile(file);
  try {
    const entry = readIndexEntry(readExactly(file, fd, entryBytes, indexEntryPosition(partition)));
    if (!entry || !readExactly(file, fd, header, 0).equals(RUN_FILE_HEADER))
      throw corruptRunError(file, "its index is wrong");
    const segment = toSegment(file, entry);
    const memory = entry.bytes <= BLOCK_BYTES && arena?.take(entry.bytes);
    if (memory) segment.inMemory = readExactly(file, fd, memory, entry.offset);
    return segment;
  } finally {
    closeSync(fd);
  }
}

/** Reads the sizes and the digest of a run file that another process wrote. */
export function summarizeRunFile(
  path: string,
  partitions: number,
): { bytes: number; digest: number; segmentBytes: number[] } {
  const file = { path };
  const fd = openRunFile(file);
  try {
    const index = readExactly(file, fd, Buffer.allocUnsafe(indexEntryPosition(partitions)), 0);
    const entries = Array.from({ length: partitions }, (_, partition) => {
      const entry = readIndexEntry(index.subarray(indexEntryPosition(partition)));
      if (!entry) throw corruptRunError(file, "its index is wrong");
      return entry;
    });
    return {
      bytes: fstatSync(fd).size,
      digest: digestOfRun(entries),
      segmentBytes: entries.map(({ bytes }) => bytes),
    };
  } finally {
    closeSync(fd);
  }
}

export function toSegment(file: RunFile, { offset, bytes, largestBlock, checksum }: RunIndexEntry): Segment {
  return { file, offset, bytes, bufferBytes: largestBlock + BLOCK_HEADER_BYTES, checksum, inMemory: undefined };
}

export function openRunFile(file: RunFile): number {
  try {
    return openSync(file.path, "r");
  } catch (error) {
    throw systemErrorCode(error) === "ENOENT" ? corruptRunError(file, "it is gone") : error;
  }
}

export function readExactly(file: RunFile, fd: number, into: Buffer, position: number): Buffer {
  for (let done = 0; done < into.length;) {
    const length = readSync(fd, into, done, into.length - done, position + done);
    if (length === 0) throw corruptRunError(file, "it is cut short");
    done += length;
  }
  return into;
}

export function corruptRunError({ path, map }: RunFile, detail: string): HowdahError {
  return new HowdahError("SCRATCH_CORRUPT", `The intermediate file ${path} is damaged: ${detail}.`, {
    remedy: "Check that disk, and that nothing cleans it while jobs run. --scratch DIR chooses another.",
    damagedMap: map,
  });
}
