import { unsupported } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { decodeZstd as decode, type ZstdFault } from "../../storage/zstd.ts";
import { fileChunks, type OpenInput } from "../input/chunks.ts";
import { corruptInput, cutInput, trailingBytes } from "./compression.ts";

export function decodeZstd(input: OpenInput): AsyncGenerator<Uint8Array> {
  return decode(fileChunks(input, 0, 128 * KiB), (fault, detail) => explain(input.path, fault, detail));
}

function explain(path: string, fault: ZstdFault, detail: string): Error {
  if (fault === "window")
    return unsupported(`the zstd window of over 128 MiB in ${path}`, "Recompress it without --long.");
  if (fault === "trailing") return trailingBytes(path, "zstd");
  return fault === "cut" ? cutInput(path, "zstd") : corruptInput(path, "zstd", detail);
}
