import { closeSync } from "node:fs";
import { crc32, deflateRawSync } from "node:zlib";
import { KiB, MAX_CODEC_CHUNK_BYTES } from "../model/limits.ts";
import type { RunCodec } from "../model/spec.ts";
import { createFile, writeFully, type OpenFile } from "../storage/local-fs/file-operations.ts";
import { indexEntryPosition, RUN_FILE_HEADER, writeIndexEntry } from "./run-index.ts";
import { compressChunk } from "../formats/codecs/snappy-lz4.ts";
import { BLOCK_HEADER_BYTES, CODEC_BITS } from "./run-file.ts";

/** Blocks are gathered into large writes, which the page cache takes much faster. One file is written at a time. */
const writeBuffer = Buffer.allocUnsafeSlow(1024 * KiB);

export class RunWriter {
  /** Of each segment that has ended. */
  readonly segmentBytes: number[] = [];
  readonly #file: OpenFile;
  readonly #index: Buffer;
  #bufferedBytes = 0;
  #writtenBytes: number;
  #digestInput = "";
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

  writeBlock(records: Buffer): void {
    const segment = this.#segment;
    segment.checksum = crc32(records, segment.checksum);
    segment.largestBlock = Math.max(segment.largestBlock, records.length);
    const compressed = this.#compress(records);
    const stored = compressed.length < records.length ? compressed : records;
    if (this.#bufferedBytes + BLOCK_HEADER_BYTES + stored.length > writeBuffer.length) this.#flush();
    const length = stored.length + (stored === records ? 0 : CODEC_BITS[this.#codec!]);
    this.#bufferedBytes = writeBuffer.writeUInt32LE(
      segment.checksum,
      writeBuffer.writeUInt32LE(length, this.#bufferedBytes),
    );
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
    this.#digestInput += `${checksum} ${largestBlock},`;
    writeIndexEntry(this.#index.subarray(indexEntryPosition(this.segmentBytes.length)), {
      offset,
      bytes,
      largestBlock,
      checksum,
    });
    this.segmentBytes.push(bytes);
    this.#segment = { offset: this.bytes, largestBlock: 0, checksum: 0 };
  }

  /** Returns a digest of the records, which is the same whether they were compressed or not. */
  finish(): number {
    this.#flush();
    writeFully(this.#file, this.#index, 0);
    return crc32(this.#digestInput);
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
