// The Zstandard codec. Its compressor and its decoder are separate WebAssembly builds of the reference library.

import { unsupportedError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { readFileChunks, streamFromChunks, type OpenInputFile } from "../streams/split-stream.ts";
import type { CodecImplementation } from "./codec.ts";
import { corruptInputError, truncatedInputError, trailingBytesError } from "./errors.ts";
import type { ZstdErrorKind } from "./zstd-wasm-decoder.ts";

const READ_BYTES = 128 * KiB;
const DEFAULT_LEVEL = 3;

export const zstdCodec: CodecImplementation = {
  createDecompressor: () => (input) => streamFromChunks(decodeZstdInput(input)),
  async createCompressor(level = DEFAULT_LEVEL) {
    const { compress } = await loadCompressorLibrary();
    return (bytes) => {
      const compressed = compress(bytes, level);
      return Buffer.from(compressed.buffer, compressed.byteOffset, compressed.length);
    };
  },
  preloadCompressor: loadCompressorLibrary,
};

type CompressorLibrary = typeof import("@bokuweb/zstd-wasm");

let compressorLibrary: Promise<CompressorLibrary> | undefined;

/** The library reads `zstd.wasm`, which the build puts beside the bundle. */
function loadCompressorLibrary(): Promise<CompressorLibrary> {
  compressorLibrary ??= import("@bokuweb/zstd-wasm").then(async (library) => {
    await library.init();
    return library;
  });
  return compressorLibrary;
}

export async function* decodeZstdInput(input: OpenInputFile): AsyncGenerator<Uint8Array> {
  const { decodeZstd } = await import("./zstd-wasm-decoder.ts");
  yield* decodeZstd(readFileChunks(input, 0, READ_BYTES), (kind, detail) => toInputError(input.path, kind, detail));
}

function toInputError(path: string, kind: ZstdErrorKind, detail: string): Error {
  switch (kind) {
    case "window":
      return unsupportedError(`the zstd window of over 128 MiB in ${path}`, "Recompress it without --long.");
    case "trailing":
      return trailingBytesError(path, "zstd");
    case "truncated":
      return truncatedInputError(path, "zstd");
    case "corrupt":
      return corruptInputError(path, "zstd", detail);
  }
}
