import type { Codec } from "../../model/record-formats.ts";
import type { Split } from "../../model/work.ts";
import type { Wasm } from "../../records/wasm.ts";
import { allocateBzip2Space, Bzip2Bytes, type Bzip2Space } from "./bzip2.ts";
import { readChunks, type OpenInput, type SplitBytes } from "../input/chunks.ts";

/** Opens compressed splits, one after another. Only bzip2 can start anywhere but at the start of its file. */
export class Decompressor {
  readonly #wasm: Wasm;
  #bzip2: Bzip2Space | undefined;

  constructor(wasm: Wasm) {
    this.#wasm = wasm;
  }

  async open(codec: Codec, input: OpenInput, split: Split): Promise<SplitBytes> {
    switch (codec) {
      case "bzip2":
        return new Bzip2Bytes((this.#bzip2 ??= allocateBzip2Space(this.#wasm)), input, split);
      case "zstd":
        return readChunks((await import("./zstd.ts")).decodeZstd(input));
      case "snappy":
      case "lz4":
        return readChunks((await import("./block-framing.ts")).decodeBlocks(input, codec));
      default:
        return readChunks((await import("./inflate.ts")).inflate(input, codec));
    }
  }
}
