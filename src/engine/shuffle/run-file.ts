// A run file holds sorted records, one segment for each partition. Spills, merges and map outputs all use it.
// docs/formats.md describes it:
//
//     header    "HWDR", u32 version
//     index     for each partition: u64 offset, u64 bytes, u32 largest block, u32 last checksum, u32 CRC of those
//     segments  blocks, each: u32 length, u32 CRC of the segment's blocks so far, records
//
// With the top bit of its length set, a block is deflated, and with the next, LZ4.
// Checksums are always of the records themselves.

import { closeSync, openSync, readSync } from "node:fs";
import { crc32, deflateRawSync, inflateRawSync } from "node:zlib";
import { HowdahError, systemCode } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import { KiB, MAX_CHUNK_BYTES } from "../../model/limits.ts";
import type { RunCodec } from "../../model/spec.ts";
import type { RemoteOutputs } from "../../model/work.ts";
import { createFile, writeFully, type OpenFile } from "../../storage/local-files.ts";
import {
  ENTRY_BYTES,
  entryPosition,
  readEntry,
  RUN_HEADER,
  writeEntry,
  type IndexEntry,
} from "../../storage/run-index.ts";
import { compressChunk, decompressChunk } from "../codecs/chunk-codecs.ts";

export const BLOCK_BYTES = 64 * KiB;

const BLOCK_HEADER_BYTES = 8;
const CODEC_BITS: Record<RunCodec, number> = { deflate: 2 ** 31, lz4: 2 ** 30 };
const HEAVIEST_PARTITIONS = 16;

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
  /** For one that is not in its file, but on another worker. */
  openRemote?: () => SegmentBytes;
}

/** A segment's bytes, in order. */
export interface SegmentBytes {
  /** Returns a promise only if the next `length` bytes cannot be read yet. */
  prepare(length: number): Promise<void> | undefined;
  read(into: Buffer): void;
  close(): void;
}

/** Blocks are gathered into large writes, which the page cache takes much faster. One file is written at a time. */
const staging = Buffer.allocUnsafeSlow(1024 * KiB);

export class RunWriter {
  readonly #file: OpenFile;
  readonly #index: Buffer;
  #staged = 0;
  #written: number;
  #partition = 0;
  #digest = 0;
  readonly #codec: RunCodec | null;
  #segment: { offset: number; largestBlock: number; checksum: number };

  constructor(path: string, partitions: number, codec: RunCodec | null = null) {
    this.#codec = codec;
    this.#file = createFile(path);
    this.#index = Buffer.concat([RUN_HEADER], entryPosition(partitions));
    this.#written = this.#index.length;
    this.#segment = { offset: this.bytes, largestBlock: 0, checksum: 0 };
  }

  get bytes(): number {
    return this.#written + this.#staged;
  }

  writeBlock(records: Buffer): void {
    const segment = this.#segment;
    segment.checksum = crc32(records, segment.checksum);
    segment.largestBlock = Math.max(segment.largestBlock, records.length);
    const compressed = this.#compress(records);
    const stored = compressed.length < records.length ? compressed : records;
    if (this.#staged + BLOCK_HEADER_BYTES + stored.length > staging.length) this.#flush();
    const length = stored.length + (stored === records ? 0 : CODEC_BITS[this.#codec!]);
    this.#staged = staging.writeUInt32LE(segment.checksum, staging.writeUInt32LE(length, this.#staged));
    if (this.#staged + stored.length <= staging.length) {
      this.#staged += stored.copy(staging, this.#staged);
    } else {
      this.#flush();
      this.#write(stored);
    }
  }

  endSegment(): void {
    const bytes = this.bytes - this.#segment.offset;
    this.#digest = crc32(`${this.#segment.checksum} ${this.#segment.largestBlock},`, this.#digest);
    writeEntry(this.#index.subarray(entryPosition(this.#partition++)), { ...this.#segment, bytes });
    this.#segment = { offset: this.bytes, largestBlock: 0, checksum: 0 };
  }

  /** Returns a digest of the records, which is the same whether they were compressed or not. */
  finish(): number {
    this.#flush();
    writeFully(this.#file, this.#index, 0);
    return this.#digest;
  }

  close(): void {
    closeSync(this.#file.fd);
  }

  #compress(records: Buffer): Buffer {
    if (this.#codec === "deflate") return deflateRawSync(records, { level: 1 });
    return this.#codec === "lz4" && records.length <= MAX_CHUNK_BYTES ? compressChunk("lz4", records) : records;
  }

  #flush(): void {
    this.#write(staging.subarray(0, this.#staged));
    this.#staged = 0;
  }

  #write(bytes: Buffer): void {
    writeFully(this.#file, bytes, this.#written);
    this.#written += bytes.length;
  }
}

export function findSegment(file: RunFile, partition: number): Segment {
  const fd = open(file);
  try {
    const header = readExactly(file, fd, Buffer.allocUnsafe(RUN_HEADER.length), 0);
    const entry = readEntry(readExactly(file, fd, Buffer.allocUnsafe(ENTRY_BYTES), entryPosition(partition)));
    if (!header.equals(RUN_HEADER) || !entry) throw damaged(file, "its index is wrong");
    return segmentOf(file, entry);
  } finally {
    closeSync(fd);
  }
}

/** In a saved answer from another worker, which has only the entries of segments that are larger than `upToBytes`. */
export function findFetchedSegments(
  path: string,
  { worker, maps }: RemoteOutputs,
  upToBytes: number,
  openRemote: (map: AttemptId, entry: IndexEntry) => SegmentBytes,
): Segment[] {
  const fd = open({ path });
  let position = 0;
  try {
    return maps.map((map) => {
      const file = { path, map };
      const entry = readEntry(readExactly(file, fd, Buffer.allocUnsafe(ENTRY_BYTES), position));
      const original = { path: `${map} on the worker ${worker}`, map };
      if (!entry) throw damaged(original, "it is gone, or its index is wrong");
      const offset = (position += ENTRY_BYTES);
      if (entry.bytes > upToBytes)
        return { ...segmentOf(original, entry), openRemote: () => openRemote(map, entry) };
      position += entry.bytes;
      return segmentOf(file, { ...entry, offset });
    });
  } finally {
    closeSync(fd);
  }
}

/** The few partitions of a run that have most in them. */
export function heaviestPartitions(file: RunFile, partitions: number): [partition: number, bytes: number][] {
  const fd = open(file);
  try {
    const index = readExactly(file, fd, Buffer.allocUnsafe(entryPosition(partitions)), 0);
    const sizes = Array.from({ length: partitions }, (_, partition): [number, number] => [
      partition,
      readEntry(index.subarray(entryPosition(partition)))?.bytes ?? 0,
    ]);
    return sizes.toSorted(([, a], [, b]) => b - a).slice(0, HEAVIEST_PARTITIONS);
  } finally {
    closeSync(fd);
  }
}

function segmentOf(file: RunFile, { offset, bytes, largestBlock, checksum }: IndexEntry): Segment {
  return { file, offset, bytes, bufferBytes: largestBlock + BLOCK_HEADER_BYTES, checksum };
}

/** Reads a segment's blocks in turn. Each read also fetches the next block's header. */
export class SegmentReader {
  readonly #segment: Segment;
  readonly #buffer: Buffer;
  readonly #bytes: SegmentBytes;
  #bytesRead = 0;
  readonly #header = Buffer.alloc(BLOCK_HEADER_BYTES);
  #checksum = 0;

  constructor(segment: Segment, buffer: Buffer) {
    this.#segment = segment;
    this.#buffer = buffer;
    this.#bytes = segment.openRemote?.() ?? openLocal(segment);
  }

  /** As they are stored. */
  get bytesRead(): number {
    return this.#bytesRead;
  }

  /** If this returns a promise, `nextBlock` must wait for it. */
  prepare(): Promise<void> | undefined {
    return this.#bytes.prepare(
      Math.min(this.#buffer.length + BLOCK_HEADER_BYTES, this.#segment.bytes - this.#bytesRead),
    );
  }

  /** Puts the next block's records at the start of the buffer, checked. Returns their length, or 0 at the end. */
  nextBlock(): number {
    const { file, bytes, checksum } = this.#segment;
    if (this.#bytesRead === bytes) {
      if (this.#checksum !== checksum) throw damaged(file, "a checksum does not match");
      return 0;
    }
    const [buffer, header] = [this.#buffer, this.#header];
    if (this.#bytesRead === 0) this.#read(header.subarray(0, bytes));
    const [word, expected] = [header.readUInt32LE(0), header.readUInt32LE(4)];
    const length = word % CODEC_BITS.lz4;
    const left = bytes - this.#bytesRead;
    if (length === 0 || length > Math.min(left, this.#buffer.length - BLOCK_HEADER_BYTES)) {
      throw damaged(file, "a block's length is wrong");
    }
    this.#read(buffer.subarray(0, Math.min(length + BLOCK_HEADER_BYTES, left)));
    buffer.copy(header, 0, length);
    const recordBytes = word === length ? length : this.#decompress(word - length, length);
    this.#checksum = crc32(buffer.subarray(0, recordBytes), this.#checksum);
    if (this.#checksum !== expected) throw damaged(file, "a checksum does not match");
    return recordBytes;
  }

  close(): void {
    this.#bytes.close();
  }

  #read(into: Buffer): void {
    this.#bytes.read(into);
    this.#bytesRead += into.length;
  }

  #decompress(codecBits: number, length: number): number {
    const [buffer, stored] = [this.#buffer, this.#buffer.subarray(0, length)];
    const records =
      codecBits === CODEC_BITS.lz4 ? decompressChunk("lz4", stored, buffer.length) : inflate(stored, buffer.length);
    if (!records) throw damaged(this.#segment.file, "a block cannot be decompressed");
    return records.copy(buffer);
  }
}

function inflate(stored: Buffer, maxBytes: number): Buffer | null {
  try {
    return inflateRawSync(stored, { maxOutputLength: maxBytes, chunkSize: BLOCK_BYTES + 64 });
  } catch {
    return null;
  }
}

function openLocal({ file, offset }: Segment): SegmentBytes {
  const fd = open(file);
  return {
    prepare: () => undefined,
    read: (into) => (offset += readExactly(file, fd, into, offset).length),
    close: () => closeSync(fd),
  };
}

function open(file: RunFile): number {
  try {
    return openSync(file.path, "r");
  } catch (error) {
    throw systemCode(error) === "ENOENT" ? damaged(file, "it is gone") : error;
  }
}

function readExactly(file: RunFile, fd: number, into: Buffer, position: number): Buffer {
  for (let done = 0, length; done < into.length; done += length) {
    length = readSync(fd, into, done, into.length - done, position + done);
    if (length === 0) throw damaged(file, "it is cut short");
  }
  return into;
}

function damaged({ path, map }: RunFile, detail: string): HowdahError {
  return new HowdahError("SCRATCH_CORRUPT", `The intermediate file ${path} is damaged: ${detail}.`, {
    remedy: "Check that disk, and that nothing cleans it while jobs run. --scratch DIR chooses another.",
    damagedMap: map,
  });
}
