import type { Codec } from "../../model/record-formats.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { Wasm } from "../../records/wasm.ts";
import { allocateBzip2Memory, Bzip2SplitStream, type Bzip2Memory } from "./bzip2-split-stream.ts";
import { streamFromChunks, type OpenInputFile, type SplitStream } from "../streams/split-stream.ts";

/** Opens compressed splits, one after another. Only bzip2 can start anywhere but at the start of its file. */
export class SplitDecompressor {
  readonly #wasm: Wasm;
  #bzip2Memory: Bzip2Memory | undefined;

  constructor(wasm: Wasm) {
    this.#wasm = wasm;
  }

  async open(codec: Codec, input: OpenInputFile, split: InputSplit): Promise<SplitStream> {
    switch (codec) {
      case "bzip2":
        return new Bzip2SplitStream((this.#bzip2Memory ??= allocateBzip2Memory(this.#wasm)), input, split);
      case "zstd":
        return streamFromChunks((await import("./zstd.ts")).decodeZstdInput(input));
      case "snappy":
      case "lz4":
        return streamFromChunks((await import("./hadoop-block-framing.ts")).decodeHadoopBlocks(input, codec));
      default:
        return streamFromChunks((await import("./inflate.ts")).inflateFile(input, codec));
    }
  }
}
