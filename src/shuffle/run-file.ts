// A run file holds sorted records, one segment for each partition. Spills, merges and map outputs all use it.
// docs/internals/stored-data.md describes it:
//
//     header    "HWDR", u32 version
//     index     for each partition: u64 offset, u64 bytes, u32 largest block, u32 last checksum, u32 CRC of those
//     segments  blocks, each: u32 length, u32 CRC of the segment's blocks so far, records
//
// With the top bit of its length set, a block is deflated, and with the next, LZ4.
// Checksums are always of the records themselves.

import { closeSync, openSync, readSync } from "node:fs";
import { HowdahError, systemErrorCode } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import { KiB } from "../model/limits.ts";
import type { RunCodec } from "../model/spec.ts";
import {
  INDEX_ENTRY_BYTES,
  indexEntryPosition,
  readIndexEntry,
  RUN_FILE_HEADER,
  type RunIndexEntry,
} from "./run-index.ts";

export const BLOCK_BYTES = 64 * KiB;
export const BLOCK_HEADER_BYTES = 8;
export const CODEC_BITS: Record<RunCodec, number> = { deflate: 2 ** 31, lz4: 2 ** 30 };

export interface RunFile {
  path: string;
  /** The map that made it, if it is a map's output. */
  map?: AttemptId;
}

export interface Segment {
  file: RunFile;
  offset: number;
  bytes: number;
  /** What a reader's buffer must hold. */
  bufferBytes: number;
  checksum: number;
  /** For one that was read ahead, whole. */
  inMemory: Buffer | undefined;
  /** For one that is not in its file, but on another worker. */
  openRemote?: () => SegmentStream;
}

/** A segment's bytes, in order. */
export interface SegmentStream {
  /** Returns a promise only if the next `length` bytes cannot be read yet. */
  prepare(length: number): Promise<void> | undefined;
  read(into: Buffer): void;
  close(): void;
}

/** Room in memory for segments, which then cost no open file and no merge ahead. */
export class SegmentArena {
  readonly #memory: Buffer;
  #usedBytes = 0;

  constructor(memory: Buffer) {
    this.#memory = memory;
  }

  take(bytes: number): Buffer | undefined {
    return this.#usedBytes + bytes > this.#memory.length
      ? undefined
      : this.#memory.subarray(this.#usedBytes, (this.#usedBytes += bytes));
  }
}

const [header, entryBytes] = [Buffer.alloc(RUN_FILE_HEADER.length), Buffer.alloc(INDEX_ENTRY_BYTES)];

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
  for (let done = 0, length; done < into.length; done += length) {
    length = readSync(fd, into, done, into.length - done, position + done);
    if (length === 0) throw corruptRunError(file, "it is cut short");
  }
  return into;
}

export function corruptRunError({ path, map }: RunFile, detail: string): HowdahError {
  return new HowdahError("SCRATCH_CORRUPT", `The intermediate file ${path} is damaged: ${detail}.`, {
    remedy: "Check that disk, and that nothing cleans it while jobs run. --scratch DIR chooses another.",
    damagedMap: map,
  });
}
