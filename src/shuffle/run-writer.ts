import { closeSync } from "node:fs";
import { crc32, deflateRawSync } from "node:zlib";
import { KiB, MAX_CODEC_CHUNK_BYTES } from "../model/limits.ts";
import type { RunCodec } from "../model/spec.ts";
import { createFile, writeFully, type OpenFile } from "../storage/local-fs/file-operations.ts";
import {
  indexEntryPosition,
  RUN_FILE_HEADER,
  writeIndexEntry,
  digestOfRun,
  type RunIndexEntry,
} from "./run-index.ts";
import { compressChunk } from "../formats/codecs/snappy-lz4.ts";
import { BLOCK_HEADER_BYTES, CODEC_BITS } from "./run-file.ts";

/**
 * Blocks are gathered here into large writes, which the page cache takes much faster. All writers share this buffer, so
 * a process may write only one run file at a time.
 */
const writeBuffer = Buffer.allocUnsafeSlow(1024 * KiB);

/**
 * Writes one run file (run-file.ts): the segments in the order of their partitions, and then the index in front of
 * them.
 */
export class RunWriter {
  /** The stored size of each segment that has ended. */
  readonly segmentBytes: number[] = [];
  readonly #file: OpenFile;
  readonly #index: Buffer;
  #bufferedBytes = 0;
  #writtenBytes: number;
  readonly #entries: RunIndexEntry[] = [];
  readonly #codec: RunCodec | null;
  #segment: { offset: number; largestBlock: number; checksum: number };

  constructor(path: string, partitions: number, codec: RunCodec | null = null) {
    this.#codec = codec;
    this.#file = createFile(path);
    this.#index = Buffer.concat([RUN_FILE_HEADER], indexEntryPosition(partitions));
    this.#writtenBytes = this.#index.length;
    this.#segment = { offset: this.bytes, largestBlock: 0, checksum: 0 };
  }

  get bytes(): number {
    return this.#writtenBytes + this.#bufferedBytes;
  }

  /** Appends a block to the current segment. The block is stored uncompressed if compression does not shrink it. */
  writeBlock(records: Buffer): void {
    const segment = this.#segment;
    segment.checksum = crc32(records, segment.checksum);
    segment.largestBlock = Math.max(segment.largestBlock, records.length);
    const compressed = this.#compress(records);
    const stored = compressed.length < records.length ? compressed : records;
    if (this.#bufferedBytes + BLOCK_HEADER_BYTES + stored.length > writeBuffer.length) this.#flush();
    const codecBit = this.#codec && stored !== records ? CODEC_BITS[this.#codec] : 0;
    writeBuffer.writeUInt32LE(stored.length + codecBit, this.#bufferedBytes);
    writeBuffer.writeUInt32LE(segment.checksum, this.#bufferedBytes + 4);
    this.#bufferedBytes += BLOCK_HEADER_BYTES;
    if (this.#bufferedBytes + stored.length <= writeBuffer.length) {
      this.#bufferedBytes += stored.copy(writeBuffer, this.#bufferedBytes);
    } else {
      this.#flush();
      this.#write(stored);
    }
  }

  endSegment(): void {
    const { offset, largestBlock, checksum } = this.#segment;
    const bytes = this.bytes - offset;
    const entry = { offset, bytes, largestBlock, checksum };
    writeIndexEntry(this.#index.subarray(indexEntryPosition(this.#entries.length)), entry);
    this.#entries.push(entry);
    this.segmentBytes.push(bytes);
    this.#segment = { offset: this.bytes, largestBlock: 0, checksum: 0 };
  }

  /** Writes the index. Returns a digest of the records, which is the same whether they were compressed or not. */
  finish(): number {
    this.#flush();
    writeFully(this.#file, this.#index, 0);
    return digestOfRun(this.#entries);
  }

  close(): void {
    closeSync(this.#file.fd);
  }

  #compress(records: Buffer): Buffer {
    if (this.#codec === "deflate") return deflateRawSync(records, { level: 1 });
    return this.#codec === "lz4" && records.length <= MAX_CODEC_CHUNK_BYTES
      ? compressChunk("lz4", records)
      : records;
  }

  #flush(): void {
    this.#write(writeBuffer.subarray(0, this.#bufferedBytes));
    this.#bufferedBytes = 0;
  }

  #write(bytes: Buffer): void {
    writeFully(this.#file, bytes, this.#writtenBytes);
    this.#writtenBytes += bytes.length;
  }
}
