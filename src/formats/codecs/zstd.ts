import { unsupportedError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { decodeZstd as decode, type ZstdErrorKind } from "./zstd-wasm-decoder.ts";
import { readFileChunks, type OpenInputFile } from "../streams/split-stream.ts";
import { corruptInputError, truncatedInputError, trailingBytesError } from "./codec-detection.ts";

export function decodeZstdInput(input: OpenInputFile): AsyncGenerator<Uint8Array> {
  return decode(readFileChunks(input, 0, 128 * KiB), (fault, detail) => toInputError(input.path, fault, detail));
}

function toInputError(path: string, fault: ZstdErrorKind, detail: string): Error {
  if (fault === "window")
    return unsupportedError(`the zstd window of over 128 MiB in ${path}`, "Recompress it without --long.");
  if (fault === "trailing") return trailingBytesError(path, "zstd");
  return fault === "cut" ? truncatedInputError(path, "zstd") : corruptInputError(path, "zstd", detail);
}
