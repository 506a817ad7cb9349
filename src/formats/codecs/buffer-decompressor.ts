import { gunzipSync, inflateSync } from "node:zlib";
import { hasErrorCode, systemErrorCode } from "../../model/errors.ts";
import { KiB, MAX_SEQUENCE_BLOCK_BYTES } from "../../model/limits.ts";
import type { Codec } from "../../model/record-formats.ts";
import {
  ByteCursor,
  TruncatedDataError,
  MalformedDataError,
  toBuffer,
  type ByteString,
  OversizedItemError,
} from "../../records/byte-strings.ts";
import { SplitDecompressor } from "./split-decompressor.ts";
import type { Wasm } from "../../records/wasm.ts";
import { HadoopBlockDecoder } from "./hadoop-block-framing.ts";

const READ_BYTES = 128 * KiB;

const tooLargeError = () => new OversizedItemError("a decompressed record or block", MAX_SEQUENCE_BLOCK_BYTES);
const corruptDataError = (codec: Codec) => new MalformedDataError(`its ${codec} data is wrong`);

/** Decompresses the pieces of a SequenceFile, each of which is what a whole file of its codec would be. */
export class BufferDecompressor {
  readonly #decompressor: SplitDecompressor;
  readonly #readBuffer: Buffer;

  constructor(wasm: Wasm) {
    this.#decompressor = new SplitDecompressor(wasm);
    this.#readBuffer = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  }

  decompress(codec: Codec, compressed: ByteString, maxBytes: number): ByteString | Promise<ByteString> {
    // Some of Hadoop's codecs make nothing of nothing.
    if (compressed === "") return "";
    if (codec === "gzip" || codec === "deflate") return inflate(codec, compressed, maxBytes);
    if (codec === "snappy" || codec === "lz4") return decompressHadoopBlocks(codec, compressed, maxBytes);
    return this.#decompressAsFile(codec, toBuffer(compressed), maxBytes);
  }

  async #decompressAsFile(codec: Codec, compressed: Buffer, maxBytes: number): Promise<ByteString> {
    const file = { path: "", size: compressed.length, version: "" };
    const input = {
      path: "",
      read: async (into: Uint8Array, position: number) => compressed.copy(into, 0, position),
    };
    const bytes = await this.#decompressor.open(codec, input, { file, start: 0, length: file.size, aligned: true });
    try {
      let plain: ByteString = "";
      for (let length; (length = await bytes.read(this.#readBuffer)) > 0;) {
        plain += this.#readBuffer.toString("latin1", 0, length);
        if (plain.length > maxBytes) throw tooLargeError();
      }
      return plain;
    } catch (error) {
      throw hasErrorCode(error, "INPUT_CORRUPT", "UNSUPPORTED") ? corruptDataError(codec) : error;
    } finally {
      await bytes.close?.();
    }
  }
}

function inflate(codec: "gzip" | "deflate", compressed: ByteString, maxBytes: number): ByteString {
  const options = { info: true, maxOutputLength: Math.max(maxBytes, 1) };
  try {
    const result: unknown = (codec === "gzip" ? gunzipSync : inflateSync)(toBuffer(compressed), options);
    const { buffer, engine } = result as { buffer: Buffer; engine: { bytesWritten: number } };
    // zlib ignores what follows its stream, where a wrong length would hide whole records.
    if (engine.bytesWritten === compressed.length) return buffer.toString("latin1");
  } catch (error) {
    if (systemErrorCode(error) === "ERR_BUFFER_TOO_LARGE") throw tooLargeError();
    if (!systemErrorCode(error)?.startsWith("Z_")) throw error;
  }
  throw corruptDataError(codec);
}

function decompressHadoopBlocks(codec: "snappy" | "lz4", compressed: ByteString, maxBytes: number): ByteString {
  const [decoder, cursor] = [new HadoopBlockDecoder(codec), new ByteCursor(compressed)];
  let plain: ByteString = "";
  try {
    while (!cursor.isAtEnd || !decoder.isBetweenBlocks) {
      plain += decoder.next(cursor)?.toString("latin1") ?? "";
      if (plain.length > maxBytes) throw tooLargeError();
    }
  } catch (error) {
    throw error instanceof TruncatedDataError ? corruptDataError(codec) : error;
  }
  return plain;
}
