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

/**
 * Reads, decompresses and verifies a segment's blocks in turn, into a buffer of `segment.bufferBytes` that the caller
 * owns. Each read also takes the next block's header, so a block costs one system call.
 */
export class SegmentReader {
  readonly #segment: Segment;
  readonly #buffer: Buffer;
  readonly #stream: SegmentStream;
  #bytesRead = 0;
  /** The header of the next block. */
  readonly #header = Buffer.alloc(BLOCK_HEADER_BYTES);
  /** The CRC-32 of the records so far. */
  #checksum = 0;

  constructor(segment: Segment, buffer: Buffer) {
    this.#segment = segment;
    this.#buffer = buffer;
    this.#stream = openSegment(segment);
  }

  /** How much of the segment has been read, counted in stored bytes. */
  get bytesRead(): number {
    return this.#bytesRead;
  }

  /** Returns a promise if the next block has yet to arrive. `nextBlock` must then wait for that promise. */
  prepare(): Promise<void> | undefined {
    return this.#stream.prepare(
      Math.min(this.#buffer.length + BLOCK_HEADER_BYTES, this.#segment.bytes - this.#bytesRead),
    );
  }

  /**
   * Puts the next block's records at the start of the buffer. Returns their length in bytes, or 0 at the segment's end.
   */
  nextBlock(): number {
    const { file, bytes, checksum } = this.#segment;
    if (this.#bytesRead === bytes) {
      if (this.#checksum !== checksum) throw corruptRunError(file, "a checksum does not match");
      return 0;
    }
    const buffer = this.#buffer;
    const header = this.#header;
    if (this.#bytesRead === 0) this.#read(header.subarray(0, bytes));
    const lengthAndCodec = header.readUInt32LE(0);
    const expectedChecksum = header.readUInt32LE(4);
    // The codec bits lie above the length, and LZ4's is the lower of the two.
    const length = lengthAndCodec % CODEC_BITS.lz4;
    const codecBits = lengthAndCodec - length;
    const bytesLeft = bytes - this.#bytesRead;
    if (length === 0 || length > Math.min(bytesLeft, buffer.length - BLOCK_HEADER_BYTES)) {
      throw corruptRunError(file, "a block's length is wrong");
    }
    this.#read(buffer.subarray(0, Math.min(length + BLOCK_HEADER_BYTES, bytesLeft)));
    buffer.copy(header, 0, length);
    const recordBytes = codecBits === 0 ? length : this.#decompress(codecBits, length);
    this.#checksum = crc32(buffer.subarray(0, recordBytes), this.#checksum);
    if (this.#checksum !== expectedChecksum) throw corruptRunError(file, "a checksum does not match");
    return recordBytes;
  }

  close(): void {
    this.#stream.close();
  }

  #read(into: Buffer): void {
    this.#stream.read(into);
    this.#bytesRead += into.length;
  }

  /** Replaces the `length` stored bytes at the start of the buffer with their records. Returns the records' length. */
  #decompress(codecBits: number, length: number): number {
    const buffer = this.#buffer;
    const stored = buffer.subarray(0, length);
    const records =
      codecBits === CODEC_BITS.lz4 ? decompressChunk("lz4", stored, buffer.length) : inflate(stored, buffer.length);
    if (!records) throw corruptRunError(this.#segment.file, "a block cannot be decompressed");
    return records.copy(buffer);
  }
}

/** Returns null if the block is corrupt or too large, which the caller reports. */
function inflate(stored: Buffer, maxBytes: number): Buffer | null {
  try {
    return inflateRawSync(stored, { maxOutputLength: maxBytes, chunkSize: BLOCK_BYTES + 64 });
  } catch {
    return null;
  }
}

function openSegment(segment: Segment): SegmentStream {
  if (segment.openRemote) return segment.openRemote();
  return segment.inMemory ? openInMemory(segment.inMemory) : openLocal(segment);
}

function openInMemory(inMemory: Buffer): SegmentStream {
  let offset = 0;
  return {
    prepare: () => undefined,
    read(into) {
      offset += inMemory.copy(into, 0, offset);
    },
    close() {},
  };
}

function openLocal({ file, offset }: Segment): SegmentStream {
  const fd = openRunFile(file);
  return {
    prepare: () => undefined,
    read(into) {
      readExactly(file, fd, into, offset);
      offset += into.length;
    },
    close: () => closeSync(fd),
  };
}
