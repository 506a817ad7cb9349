import { gunzipSync, inflateSync } from "node:zlib";
import { hasCode, systemCode } from "../../model/errors.ts";
import { KiB, MAX_SEQUENCE_BLOCK_BYTES } from "../../model/limits.ts";
import type { Codec } from "../../model/record-formats.ts";
import { Cursor, CutShort, Malformed, toBuffer, type Bytes } from "../../records/byte-strings.ts";
import { Oversized } from "../typed-bytes/stream-parser.ts";
import { Decompressor } from "./decompressor.ts";
import type { Wasm } from "../../records/wasm.ts";
import { BlockDecoder } from "./block-framing.ts";

const READ_BYTES = 128 * KiB;

const tooLarge = () => new Oversized("a decompressed record or block", MAX_SEQUENCE_BLOCK_BYTES);
const wrong = (codec: Codec) => new Malformed(`its ${codec} data is wrong`);

/** Decompresses the pieces of a SequenceFile, each of which is what a whole file of its codec would be. */
export class PieceDecoder {
  readonly #decompressor: Decompressor;
  readonly #space: Buffer;

  constructor(wasm: Wasm) {
    this.#decompressor = new Decompressor(wasm);
    this.#space = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  }

  decode(codec: Codec, piece: Bytes, maxBytes: number): Bytes | Promise<Bytes> {
    // Some of Hadoop's codecs make nothing of nothing.
    if (piece === "") return "";
    if (codec === "gzip" || codec === "deflate") return inflate(codec, piece, maxBytes);
    if (codec === "snappy" || codec === "lz4") return unframe(codec, piece, maxBytes);
    return this.#readAsFile(codec, toBuffer(piece), maxBytes);
  }

  async #readAsFile(codec: Codec, piece: Buffer, maxBytes: number): Promise<Bytes> {
    const file = { path: "", size: piece.length, version: "" };
    const input = { path: "", read: async (into: Uint8Array, position: number) => piece.copy(into, 0, position) };
    const bytes = await this.#decompressor.open(codec, input, { file, start: 0, length: file.size, aligned: true });
    try {
      let plain: Bytes = "";
      for (let length; (length = await bytes.read(this.#space)) > 0;) {
        plain += this.#space.toString("latin1", 0, length);
        if (plain.length > maxBytes) throw tooLarge();
      }
      return plain;
    } catch (error) {
      throw hasCode(error, "INPUT_CORRUPT", "UNSUPPORTED") ? wrong(codec) : error;
    } finally {
      await bytes.close?.();
    }
  }
}

function inflate(codec: "gzip" | "deflate", piece: Bytes, maxBytes: number): Bytes {
  const options = { info: true, maxOutputLength: Math.max(maxBytes, 1) };
  try {
    const result: unknown = (codec === "gzip" ? gunzipSync : inflateSync)(toBuffer(piece), options);
    const { buffer, engine } = result as { buffer: Buffer; engine: { bytesWritten: number } };
    // zlib ignores what follows its stream, where a wrong length would hide whole records.
    if (engine.bytesWritten === piece.length) return buffer.toString("latin1");
  } catch (error) {
    if (systemCode(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
    if (!systemCode(error)?.startsWith("Z_")) throw error;
  }
  throw wrong(codec);
}

function unframe(codec: "snappy" | "lz4", piece: Bytes, maxBytes: number): Bytes {
  const [decoder, cursor] = [new BlockDecoder(codec), new Cursor(piece)];
  let plain: Bytes = "";
  try {
    while (!cursor.isAtEnd || !decoder.isBetweenBlocks) {
      plain += decoder.next(cursor)?.toString("latin1") ?? "";
      if (plain.length > maxBytes) throw tooLarge();
    }
  } catch (error) {
    throw error instanceof CutShort ? wrong(codec) : error;
  }
  return plain;
}
