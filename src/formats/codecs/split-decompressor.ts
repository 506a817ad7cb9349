import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { Codec } from "../../model/codecs.ts";
import type { Wasm } from "../../records/wasm.ts";
import type { OpenInputFile, SplitStream } from "../streams/split-stream.ts";
import type { Decompressor } from "./codec.ts";
import { loadCodec } from "./load-codec.ts";

/** Opens compressed splits, one after another, and keeps each codec's decompressor for the next split. */
export class SplitDecompressor {
  readonly #wasm: Wasm;
  readonly #decompressors = new Map<Codec, Decompressor>();

  constructor(wasm: Wasm) {
    this.#wasm = wasm;
  }

  async open(codec: Codec, input: OpenInputFile, split: InputSplit): Promise<SplitStream> {
    const decompressor = this.#decompressors.get(codec) ?? (await loadCodec(codec)).createDecompressor(this.#wasm);
    this.#decompressors.set(codec, decompressor);
    return decompressor(input, split);
  }
}
