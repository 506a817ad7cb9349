// The interface that each compression codec implements.

import type { Duplex } from "node:stream";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { ByteString } from "../../records/byte-strings.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { OpenInputFile, SplitStream } from "../streams/split-stream.ts";

/** Opens a compressed split as decompressed bytes. The split starts at 0 unless the codec is splittable. */
export type Decompressor = (input: OpenInputFile, split: InputSplit) => SplitStream;

/**
 * Compresses bytes into a complete file of the codec. Several such files, joined end to end, are a valid file too.
 * The result is a new buffer, which the caller may keep.
 */
export type BufferCompressor = (bytes: Buffer) => Buffer | Promise<Buffer>;

export interface CodecImplementation {
  /** Returns a decompressor that opens one split at a time, so it may reuse memory that it allocates in `wasm`. */
  createDecompressor(wasm: Wasm): Decompressor;
  /**
   * A synchronous shortcut for the many small buffers of a SequenceFile, which otherwise go through the decompressor.
   * Throws a `MalformedDataError` if the data is corrupt, or decompresses to more than `maxBytes`.
   */
  decompressBuffer?(compressed: ByteString, maxBytes: number): ByteString;
  /** `level` is undefined for the codec's default. */
  createCompressor(level: number | undefined): BufferCompressor | Promise<BufferCompressor>;
  /**
   * Compresses a whole file on another thread or in another process. A codec without it compresses buffer by buffer.
   */
  createCompressorStream?(level: number | undefined): Duplex;
  /** Throws if this machine lacks something that compression needs. */
  checkCanCompress?(): void;
  /** Reads the files of Howdah's installation that the compressor will need. */
  preloadCompressor?(): Promise<unknown>;
}
