import type { Codec } from "../../model/codecs.ts";
import { hasErrorCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { toBuffer, type ByteString } from "../../records/byte-strings.ts";
import type { Wasm } from "../../records/wasm.ts";
import { readBuffersUntilEnd, wholeFileSplit, type OpenInputFile } from "../streams/split-stream.ts";
import { corruptBufferError, oversizedBufferError } from "./errors.ts";
import { loadCodec } from "./load-codec.ts";
import { SplitDecompressor } from "./split-decompressor.ts";

const READ_BYTES = 128 * KiB;

/** Throws a `MalformedDataError` if the data is corrupt, or decompresses to more than `maxBytes`. */
export type DecompressBuffer = (compressed: ByteString, maxBytes: number) => ByteString | Promise<ByteString>;

/** Decompresses the buffers inside a SequenceFile, each of which has the format of a whole file of its codec. */
export class BufferDecompressor {
  readonly #splitDecompressor: SplitDecompressor;
  readonly #readBuffer: Buffer;

  constructor(wasm: Wasm) {
    this.#splitDecompressor = new SplitDecompressor(wasm);
    this.#readBuffer = wasm.view(wasm.kernels.allocate(READ_BYTES), READ_BYTES);
  }

  async forCodec(codec: Codec): Promise<DecompressBuffer> {
    const implementation = await loadCodec(codec);
    return (compressed, maxBytes) => {
      // Some of Hadoop's codecs compress an empty buffer to no bytes at all.
      if (compressed === "") return "";
      return (
        implementation.decompressBuffer?.(compressed, maxBytes) ??
        this.#decompressAsFile(codec, toBuffer(compressed), maxBytes)
      );
    };
  }

  async #decompressAsFile(codec: Codec, compressed: Buffer, maxBytes: number): Promise<ByteString> {
    const input: OpenInputFile = { path: "", read: async (into, position) => compressed.copy(into, 0, position) };
    const split = wholeFileSplit({ path: "", size: compressed.length, version: "" });
    const stream = await this.#splitDecompressor.open(codec, input, split);
    try {
      let plain: ByteString = "";
      for await (const bytes of readBuffersUntilEnd(stream, this.#readBuffer)) {
        plain += bytes.toString("latin1");
        if (plain.length > maxBytes) throw oversizedBufferError();
      }
      return plain;
    } catch (error) {
      throw hasErrorCode(error, "INPUT_CORRUPT", "UNSUPPORTED") ? corruptBufferError(codec) : error;
    } finally {
      await stream.close?.();
    }
  }
}
