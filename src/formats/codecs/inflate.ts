import { Readable } from "node:stream";
import { createGunzip, createInflate } from "node:zlib";
import { errorMessage, systemErrorCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { readFileChunks, type OpenInputFile } from "../streams/split-stream.ts";
import { corruptInputError, truncatedInputError, trailingBytesError } from "./codec-detection.ts";

const CHUNK_BYTES = 128 * KiB;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

type ZlibCodec = "gzip" | "deflate";

/** zlib stops without a word at bytes that follow a stream. Unless they are padding, they must be another stream. */
export async function* inflateFile(input: OpenInputFile, codec: ZlibCodec): AsyncGenerator<Uint8Array> {
  let position = 0;
  do {
    if (position > 0 && !(await startsStream(input, position, codec))) throw trailingBytesError(input.path, codec);
    try {
      position += yield* inflateChunks(readFileChunks(input, position, CHUNK_BYTES), codec);
    } catch (error) {
      throw await toInputError(error, input, position, codec);
    }
  } while (!(await isPadding(input, position)));
}

/** Returns how many bytes zlib took. For gzip, it goes on by itself from one member to the next. */
async function* inflateChunks(chunks: AsyncIterable<Buffer>, codec: ZlibCodec): AsyncGenerator<Uint8Array, number> {
  const inflater = (codec === "gzip" ? createGunzip : createInflate)({ chunkSize: CHUNK_BYTES });
  const compressed = Readable.from(chunks, { objectMode: false });
  compressed.on("error", (error) => inflater.destroy(error)).pipe(inflater);
  try {
    yield* inflater;
  } finally {
    compressed.destroy();
  }
  return inflater.bytesWritten;
}

/** `position` is where the failed stream started. */
async function toInputError(
  error: unknown,
  input: OpenInputFile,
  position: number,
  codec: ZlibCodec,
): Promise<unknown> {
  if (!systemErrorCode(error)?.startsWith("Z_")) return error;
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
  const isDeflateMethod = (space.readUInt8(0) & 0x8f) === 0x08;
  return isDeflateMethod && (header.length < 2 || header.readUInt16BE(0) % 31 === 0);
}

/**
 * zlib needs two bytes to reject a header, so it takes one appended byte, such as a line break, for a member that was
 * cut short. Only inflating the data again without that byte tells the two apart.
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
    while (!(await inflated.next()).done);
  } catch (error) {
    if (systemErrorCode(error)?.startsWith("Z_")) return false;
    throw error;
  }
  return last[0] !== GZIP_MAGIC[0];
}

async function isPadding(input: OpenInputFile, position: number): Promise<boolean> {
  for await (const chunk of readFileChunks(input, position, 4 * KiB))
    if (chunk.some((byte) => byte !== 0)) return false;
  return true;
}
