import { closeSync } from "node:fs";
import { crc32, inflateRawSync } from "node:zlib";
import { decompressChunk } from "../formats/codecs/snappy-lz4.ts";
import {
  BLOCK_BYTES,
  BLOCK_HEADER_BYTES,
  CODEC_BITS,
  corruptRunError,
  openRunFile,
  readExactly,
  type Segment,
  type SegmentStream,
} from "./run-file.ts";

/** Reads a segment's blocks in turn. Each read also fetches the next block's header. */
export class SegmentReader {
  readonly #segment: Segment;
  readonly #buffer: Buffer;
  readonly #stream: SegmentStream;
  #bytesRead = 0;
  readonly #header = Buffer.alloc(BLOCK_HEADER_BYTES);
  #checksum = 0;

  constructor(segment: Segment, buffer: Buffer) {
    this.#segment = segment;
    this.#buffer = buffer;
    this.#stream =
      segment.openRemote?.() ?? (segment.inMemory ? openInMemory(segment.inMemory) : openLocal(segment));
  }

  /** As they are stored. */
  get bytesRead(): number {
    return this.#bytesRead;
  }

  /** If this returns a promise, `nextBlock` must wait for it. */
  prepare(): Promise<void> | undefined {
    return this.#stream.prepare(
      Math.min(this.#buffer.length + BLOCK_HEADER_BYTES, this.#segment.bytes - this.#bytesRead),
    );
  }

  /** Puts the next block's records at the start of the buffer, checked. Returns their length, or 0 at the end. */
  nextBlock(): number {
    const { file, bytes, checksum } = this.#segment;
    if (this.#bytesRead === bytes) {
      if (this.#checksum !== checksum) throw corruptRunError(file, "a checksum does not match");
      return 0;
    }
    const [buffer, header] = [this.#buffer, this.#header];
    if (this.#bytesRead === 0) this.#read(header.subarray(0, bytes));
    const [word, expected] = [header.readUInt32LE(0), header.readUInt32LE(4)];
    const length = word % CODEC_BITS.lz4;
    const left = bytes - this.#bytesRead;
    if (length === 0 || length > Math.min(left, this.#buffer.length - BLOCK_HEADER_BYTES)) {
      throw corruptRunError(file, "a block's length is wrong");
    }
    this.#read(buffer.subarray(0, Math.min(length + BLOCK_HEADER_BYTES, left)));
    buffer.copy(header, 0, length);
    const recordBytes = word === length ? length : this.#decompress(word - length, length);
    this.#checksum = crc32(buffer.subarray(0, recordBytes), this.#checksum);
    if (this.#checksum !== expected) throw corruptRunError(file, "a checksum does not match");
    return recordBytes;
  }

  close(): void {
    this.#stream.close();
  }

  #read(into: Buffer): void {
    this.#stream.read(into);
    this.#bytesRead += into.length;
  }

  #decompress(codecBits: number, length: number): number {
    const [buffer, stored] = [this.#buffer, this.#buffer.subarray(0, length)];
    const records =
      codecBits === CODEC_BITS.lz4 ? decompressChunk("lz4", stored, buffer.length) : inflate(stored, buffer.length);
    if (!records) throw corruptRunError(this.#segment.file, "a block cannot be decompressed");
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

function openInMemory(inMemory: Buffer): SegmentStream {
  let offset = 0;
  return { prepare: () => undefined, read: (into) => (offset += inMemory.copy(into, 0, offset)), close() {} };
}

function openLocal({ file, offset }: Segment): SegmentStream {
  const fd = openRunFile(file);
  return {
    prepare: () => undefined,
    read: (into) => (offset += readExactly(file, fd, into, offset).length),
    close: () => closeSync(fd),
  };
}
