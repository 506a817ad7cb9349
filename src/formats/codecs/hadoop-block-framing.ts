// The Snappy and LZ4 codecs in Hadoop's framing, which differs from that of the codecs' own tools. Numbers are
// big-endian, and nothing is checksummed:
//
//     block   i32 plain length, then chunks until they have given that much
//     chunk   i32 length, one Snappy or LZ4 block

import { unsupportedError } from "../../model/errors.ts";
import { KiB, MAX_CODEC_CHUNK_BYTES, MiB } from "../../model/limits.ts";
import { formatCount } from "../../util/text.ts";
import {
  ByteCursor,
  TruncatedDataError,
  int32,
  MalformedDataError,
  toBuffer,
  type ByteString,
} from "../../records/byte-strings.ts";
import { parseStream, positionOf, STREAM_READ_BYTES } from "../streams/stream-parser.ts";
import { readFileChunks, streamFromChunks, type OpenInputFile } from "../streams/split-stream.ts";
import type { CodecImplementation } from "./codec.ts";
import {
  corruptBufferError,
  corruptInputError,
  oversizedBufferError,
  trailingBytesError,
  truncatedInputError,
} from "./errors.ts";
import {
  compressChunk,
  defaultChunkKernels,
  MAX_COMPRESSED_CHUNK_BYTES,
  type ChunkCodec,
  type ChunkKernels,
} from "./snappy-lz4.ts";

/** Hadoop cannot read a chunk that is larger than its buffer (256 KiB by default), either compressed or plain. */
const BLOCK_BYTES = 128 * KiB;
/** The magic bytes of the files that the codecs' own tools write. */
const NATIVE_FRAMING_MAGICS = {
  snappy: ["\xff\x06\0\0sNaPpY", "\x82SNAPPY\0"],
  lz4: ["\x04\x22\x4d\x18", "\x02\x21\x4c\x18"],
};

export const snappyCodec = createFramedCodec("snappy");
export const lz4Codec = createFramedCodec("lz4");

function createFramedCodec(codec: ChunkCodec): CodecImplementation {
  return {
    createDecompressor: () => (input) => streamFromChunks(decodeHadoopBlocks(input, codec)),
    decompressBuffer: (compressed, maxBytes) => decompressBuffer(codec, compressed, maxBytes),
    createCompressor: () => (bytes) => encodeHadoopBlocks(codec, bytes),
  };
}

export function encodeHadoopBlocks(codec: ChunkCodec, bytes: Uint8Array): Buffer {
  const blocks = bytes.length === 0 ? [toBuffer(int32(0))] : [];
  for (let start = 0; start < bytes.length; start += BLOCK_BYTES) {
    const plain = bytes.subarray(start, start + BLOCK_BYTES);
    const chunk = compressChunk(codec, plain);
    blocks.push(toBuffer(int32(plain.length) + int32(chunk.length)), Buffer.from(chunk));
  }
  return Buffer.concat(blocks);
}

/** Decodes the framing one field at a time, so that a caller can feed it from a buffer or from a stream. */
export class HadoopBlockDecoder {
  readonly #codec: ChunkCodec;
  readonly #kernels: ChunkKernels;
  #bytesLeftInBlock = 0;

  constructor(codec: ChunkCodec, kernels = defaultChunkKernels()) {
    this.#codec = codec;
    this.#kernels = kernels;
  }

  get isBetweenBlocks(): boolean {
    return this.#bytesLeftInBlock === 0;
  }

  /** Reads a block's length and returns null, or reads a chunk and returns its bytes, valid until the next call. */
  next(cursor: ByteCursor): Buffer | null {
    if (this.isBetweenBlocks) {
      this.#bytesLeftInBlock = cursor.int32();
      if (this.#bytesLeftInBlock < 0) throw new MalformedDataError("a length is negative");
      return null;
    }
    const chunk = toBuffer(cursor.takeWithInt32Length());
    const plain = this.#kernels.decompress(this.#codec, chunk, this.#bytesLeftInBlock);
    if (!plain) {
      const orLarge =
        this.#bytesLeftInBlock > MAX_CODEC_CHUNK_BYTES
          ? `, or over the limit of ${MAX_CODEC_CHUNK_BYTES / MiB} MiB`
          : "";
      throw new MalformedDataError(`a chunk is wrong${orLarge}`);
    }
    this.#bytesLeftInBlock -= plain.length;
    return plain;
  }
}

function decompressBuffer(codec: ChunkCodec, compressed: ByteString, maxBytes: number): ByteString {
  const decoder = new HadoopBlockDecoder(codec);
  const cursor = new ByteCursor(compressed);
  let plain: ByteString = "";
  try {
    while (!cursor.isAtEnd || !decoder.isBetweenBlocks) {
      const chunk = decoder.next(cursor);
      if (chunk) plain += chunk.toString("latin1");
      if (plain.length > maxBytes) throw oversizedBufferError();
    }
  } catch (error) {
    throw error instanceof TruncatedDataError ? corruptBufferError(codec) : error;
  }
  return plain;
}

export async function* decodeHadoopBlocks(input: OpenInputFile, codec: ChunkCodec): AsyncGenerator<Uint8Array> {
  const decoder = new HadoopBlockDecoder(codec);
  // The framing has no end marker. Appended text reads as a block with a huge length and no valid chunk.
  let mayBeAppended = false;
  const chunks = parseStream<Buffer>(
    streamFromChunks(readFileChunks(input, 0, STREAM_READ_BYTES)),
    Buffer.allocUnsafe(STREAM_READ_BYTES),
    {
      what: "a chunk",
      maxBytes: MAX_COMPRESSED_CHUNK_BYTES,
      parse(window, found) {
        if (window.position === 0 && NATIVE_FRAMING_MAGICS[codec].some((start) => window.bytes.startsWith(start)))
          throw nativeFramingError(input.path, codec);
        if (decoder.isBetweenBlocks && window.position > 0)
          mayBeAppended = window.bytes.charCodeAt(window.at) * 2 ** 24 > MAX_CODEC_CHUNK_BYTES;
        const plain = decoder.next(window);
        if (!plain) return;
        mayBeAppended = false;
        found.push(Buffer.from(plain));
      },
    },
  );
  try {
    for await (const found of chunks) yield* found;
  } catch (error) {
    if (error instanceof MalformedDataError && mayBeAppended) throw trailingBytesError(input.path, codec);
    if (error instanceof TruncatedDataError) throw truncatedInputError(input.path, codec);
    if (!(error instanceof MalformedDataError)) throw error;
    throw corruptInputError(input.path, codec, `at byte ${formatCount(positionOf(error))}, ${error.message}`);
  }
  if (decoder.isBetweenBlocks) return;
  throw mayBeAppended ? trailingBytesError(input.path, codec) : truncatedInputError(input.path, codec);
}

function nativeFramingError(path: string, codec: ChunkCodec): Error {
  return unsupportedError(
    `the framing of ${path}, which is that of ${codec}'s own tools and not Hadoop's`,
    "Hadoop cannot read it either. Decompress it with the tool that made it, or recompress it with zstd.",
  );
}
