// How Hadoop frames Snappy and LZ4, which is not how their own tools do. Numbers are big-endian, and nothing is
// checksummed:
//
//     block   i32 plain length, then chunks until they have given that much
//     chunk   i32 length, one Snappy or LZ4 block

import { unsupported } from "../../model/errors.ts";
import { KiB, MAX_CHUNK_BYTES, MiB } from "../../model/limits.ts";
import { formatCount } from "../../util/text.ts";
import { CutShort, int32, Malformed, toBuffer, type Cursor } from "../../records/byte-strings.ts";
import { parseStream, READ_BYTES } from "../typed-bytes/stream-parser.ts";
import { fileChunks, readChunks, type OpenInput } from "../input/chunks.ts";
import { corruptInput, cutInput, trailingBytes } from "./compression.ts";
import { compressChunk, decompressChunk, MAX_STORED_CHUNK_BYTES, type ChunkCodec } from "./chunk-codecs.ts";

/** Hadoop reads no chunk that is larger than its buffer, of 256 KiB by default, in either form. */
const BLOCK_BYTES = 128 * KiB;
/** How the files of the codecs' own tools start. */
const OWN_FRAMINGS = {
  snappy: ["\xff\x06\0\0sNaPpY", "\x82SNAPPY\0"],
  lz4: ["\x04\x22\x4d\x18", "\x02\x21\x4c\x18"],
};

export function encodeBlocks(codec: ChunkCodec, bytes: Uint8Array): Buffer {
  const blocks = bytes.length === 0 ? [toBuffer(int32(0))] : [];
  for (let start = 0; start < bytes.length; start += BLOCK_BYTES) {
    const plain = bytes.subarray(start, start + BLOCK_BYTES);
    const chunk = compressChunk(codec, plain);
    blocks.push(toBuffer(int32(plain.length) + int32(chunk.length)), Buffer.from(chunk));
  }
  return Buffer.concat(blocks);
}

export class BlockDecoder {
  readonly #codec: ChunkCodec;
  #leftInBlock = 0;

  constructor(codec: ChunkCodec) {
    this.#codec = codec;
  }

  get isBetweenBlocks(): boolean {
    return this.#leftInBlock === 0;
  }

  /** Takes a block's length, which gives null, or a chunk. Its bytes are borrowed from `decompressChunk`. */
  next(cursor: Cursor): Buffer | null {
    if (this.isBetweenBlocks) {
      this.#leftInBlock = cursor.int32();
      if (this.#leftInBlock < 0) throw new Malformed("a length is negative");
      return null;
    }
    const plain = decompressChunk(this.#codec, toBuffer(cursor.sized()), this.#leftInBlock);
    if (!plain) {
      const orLarge =
        this.#leftInBlock > MAX_CHUNK_BYTES ? `, or over the limit of ${MAX_CHUNK_BYTES / MiB} MiB` : "";
      throw new Malformed(`a chunk is wrong${orLarge}`);
    }
    this.#leftInBlock -= plain.length;
    return plain;
  }
}

export async function* decodeBlocks(input: OpenInput, codec: ChunkCodec): AsyncGenerator<Uint8Array> {
  const decoder = new BlockDecoder(codec);
  // The framing has no end mark. Appended text shows as a block that is longer than any chunk, and has no good chunk.
  let mayBeAppended = false;
  const chunks = parseStream<Buffer>(readChunks(fileChunks(input, 0, READ_BYTES)), Buffer.allocUnsafe(READ_BYTES), {
    what: "a chunk",
    maxBytes: MAX_STORED_CHUNK_BYTES,
    parse(window, found) {
      if (window.position === 0 && OWN_FRAMINGS[codec].some((start) => window.bytes.startsWith(start)))
        throw ownFraming(input.path, codec);
      if (decoder.isBetweenBlocks && window.position > 0)
        mayBeAppended = window.bytes.charCodeAt(window.at) * 2 ** 24 > MAX_CHUNK_BYTES;
      const plain = decoder.next(window);
      if (!plain) return;
      mayBeAppended = false;
      found.push(Buffer.from(plain));
    },
  });
  try {
    for await (const found of chunks) yield* found;
  } catch (error) {
    if (error instanceof Malformed && mayBeAppended) throw trailingBytes(input.path, codec);
    if (error instanceof CutShort) throw cutInput(input.path, codec);
    if (!(error instanceof Malformed)) throw error;
    throw corruptInput(input.path, codec, `at byte ${formatCount(error.position!)}, ${error.message}`);
  }
  if (!decoder.isBetweenBlocks) throw (mayBeAppended ? trailingBytes : cutInput)(input.path, codec);
}

function ownFraming(path: string, codec: ChunkCodec): Error {
  return unsupported(
    `the framing of ${path}, which is that of ${codec}'s own tools and not Hadoop's`,
    "Hadoop cannot read it either. Decompress it with the tool that made it, or recompress it with zstd.",
  );
}
