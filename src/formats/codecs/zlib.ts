// The gzip and deflate codecs. Hadoop's "deflate" is the zlib format of RFC 1950, not raw DEFLATE.

import { Readable } from "node:stream";
import {
  createDeflate,
  createGunzip,
  createGzip,
  createInflate,
  deflateSync,
  gunzipSync,
  gzipSync,
  inflateSync,
} from "node:zlib";
import { errorMessage, systemErrorCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { toBuffer, type ByteString } from "../../records/byte-strings.ts";
import { readFileChunks, streamFromChunks, type OpenInputFile } from "../streams/split-stream.ts";
import type { CodecImplementation } from "./codec.ts";
import {
  corruptBufferError,
  corruptInputError,
  oversizedBufferError,
  trailingBytesError,
  truncatedInputError,
} from "./errors.ts";

const CHUNK_BYTES = 128 * KiB;
const COMPRESSOR_CHUNK_BYTES = 512 * KiB;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

type ZlibCodec = "gzip" | "deflate";

export const gzipCodec: CodecImplementation = {
  createDecompressor: () => (input) => streamFromChunks(inflateFile(input, "gzip")),
  decompressBuffer: (compressed, maxBytes) => inflateBuffer("gzip", compressed, maxBytes),
  createCompressor: (level) => (bytes) => gzipSync(bytes, { level }),
  createCompressorStream: (level) => createGzip({ chunkSize: COMPRESSOR_CHUNK_BYTES, level }),
};

export const deflateCodec: CodecImplementation = {
  createDecompressor: () => (input) => streamFromChunks(inflateFile(input, "deflate")),
  decompressBuffer: (compressed, maxBytes) => inflateBuffer("deflate", compressed, maxBytes),
  createCompressor: (level) => (bytes) => deflateSync(bytes, { level }),
  createCompressorStream: (level) => createDeflate({ chunkSize: COMPRESSOR_CHUNK_BYTES, level }),
};

const isZlibError = (error: unknown) => systemErrorCode(error)?.startsWith("Z_") ?? false;

function inflateBuffer(codec: ZlibCodec, compressed: ByteString, maxBytes: number): ByteString {
  const inflate = codec === "gzip" ? gunzipSync : inflateSync;
  const options = { info: true, maxOutputLength: Math.max(maxBytes, 1) };
  try {
    const result: unknown = inflate(toBuffer(compressed), options);
    const { buffer, engine } = result as { buffer: Buffer; engine: { bytesWritten: number } };
    // zlib ignores bytes that follow its stream, where a corrupt length could hide whole records.
    if (engine.bytesWritten === compressed.length) return buffer.toString("latin1");
  } catch (error) {
    if (systemErrorCode(error) === "ERR_BUFFER_TOO_LARGE") throw oversizedBufferError();
    if (!isZlibError(error)) throw error;
  }
  throw corruptBufferError(codec);
}

/** Inflates every stream in a file. zlib silently stops after one, so the rest must be zeros or another stream. */
async function* inflateFile(input: OpenInputFile, codec: ZlibCodec): AsyncGenerator<Uint8Array> {
  let position = 0;
  do {
    if (position > 0 && !(await startsStream(input, position, codec))) throw trailingBytesError(input.path, codec);
    try {
      const consumedBytes = yield* inflateChunks(readFileChunks(input, position, CHUNK_BYTES), codec);
      position += consumedBytes;
    } catch (error) {
      throw await toInputError(error, input, position, codec);
    }
  } while (!(await isPadding(input, position)));
}

/** Returns the number of compressed bytes that zlib consumed. zlib continues from one gzip member to the next. */
async function* inflateChunks(chunks: AsyncIterable<Buffer>, codec: ZlibCodec): AsyncGenerator<Uint8Array, number> {
  const inflater = (codec === "gzip" ? createGunzip : createInflate)({ chunkSize: CHUNK_BYTES });
  const compressed = Readable.from(chunks, { objectMode: false });
  compressed.on("error", (error) => inflater.destroy(error));
  compressed.pipe(inflater);
  try {
    yield* inflater;
  } finally {
    compressed.destroy();
  }
  return inflater.bytesWritten;
}

/** Turns a zlib error into a truncated, trailing or corrupt input error. The failed stream started at `position`. */
async function toInputError(
  error: unknown,
  input: OpenInputFile,
  position: number,
  codec: ZlibCodec,
): Promise<unknown> {
  if (!isZlibError(error)) return error;
  const isTruncated = systemErrorCode(error) === "Z_BUF_ERROR";
  if (codec === "gzip" && (await startsStream(input, position, codec))) {
    // The first member's header is right, so a wrong header can only come after a whole member.
    const isTrailing = isTruncated
      ? await endsWithOneExtraByte(input, position)
      : errorMessage(error) === "incorrect header check";
    if (isTrailing) return trailingBytesError(input.path, codec);
  }
  return isTruncated
    ? truncatedInputError(input.path, codec)
    : corruptInputError(input.path, codec, errorMessage(error));
}

/** Whether the two bytes at `position`, or as many as there are, can start a stream (RFC 1952 and RFC 1950). */
async function startsStream(input: OpenInputFile, position: number, codec: ZlibCodec): Promise<boolean> {
  const space = Buffer.alloc(2);
  const header = space.subarray(0, await input.read(space, position));
  if (codec === "gzip") return header.equals(GZIP_MAGIC.subarray(0, header.length));
  // A zlib header has the method 8 and a window of at most 32 KiB, and its two bytes are a multiple of 31.
  const isDeflateMethod = (space.readUInt8(0) & 0x8f) === 0x08;
  return isDeflateMethod && (header.length < 2 || header.readUInt16BE(0) % 31 === 0);
}

/**
 * Whether a gzip file is whole apart from one appended byte, such as a line break. zlib needs two bytes to reject a
 * header, so it takes that byte for a member that was cut short. Only inflating again without the byte tells which.
 */
async function endsWithOneExtraByte(input: OpenInputFile, position: number): Promise<boolean> {
  let last: Buffer = Buffer.alloc(0);
  async function* allButLastByte() {
    for await (const chunk of readFileChunks(input, position, CHUNK_BYTES)) {
      yield Buffer.concat([last, chunk.subarray(0, -1)]);
      last = chunk.subarray(-1);
    }
  }
  try {
    const inflated = inflateChunks(allButLastByte(), "gzip");
    // Only the outcome matters, so the output is discarded.
    let next = await inflated.next();
    while (!next.done) next = await inflated.next();
  } catch (error) {
    if (isZlibError(error)) return false;
    throw error;
  }
  return last[0] !== GZIP_MAGIC[0];
}

/** Whether the file has only zero bytes from `position` on. */
async function isPadding(input: OpenInputFile, position: number): Promise<boolean> {
  for await (const chunk of readFileChunks(input, position, 4 * KiB))
    if (chunk.some((byte) => byte !== 0)) return false;
  return true;
}
