import { KiB } from "../model/limits.ts";
import type { KeyRule } from "../model/spec.ts";
import { lineTooLong, pump, type ByteSource, type RecordSink } from "./streams.ts";
import { KEYING, PAUSE, type Address, type Wasm } from "./wasm.ts";

/** Small enough that the bytes are still in the processor's cache when they are parsed. */
const READ_BYTES = 128 * KiB;
const NEVER = 2 ** 32 - 1;

export interface LineFormat {
  key: KeyRule;
  delimiter?: string | null;
  skipLinesFromBytes?: number | null;
}

/** Turns streams of bytes into records, one stream after another. */
export class LineReader {
  readonly #wasm: Wasm;
  readonly #parser: Address;

  constructor(wasm: Wasm, { key, delimiter, skipLinesFromBytes }: LineFormat) {
    const { separator, count } = key.kind === "fields" ? key : { separator: "", count: 0 };
    this.#wasm = wasm;
    this.#parser = wasm.kernels.newLineParser(
      READ_BYTES,
      wasm.text(delimiter ?? ""),
      KEYING[key.kind],
      wasm.text(separator),
      count,
      skipLinesFromBytes ?? NEVER,
    );
  }

  get lines(): number {
    return this.#wasm.kernels.parsedLines(this.#parser);
  }

  get skippedLines(): number {
    return this.#wasm.kernels.skippedLines(this.#parser);
  }

  /**
   * `origin` names the stream in errors. For offset keys, the stream starts at `position` in its file, and
   * `dropped` bytes were taken off its front.
   */
  async pour(source: ByteSource, sink: RecordSink, origin: string, position = 0, dropped = 0): Promise<void> {
    const { kernels } = this.#wasm;
    const parser = this.#parser;
    kernels.resetParser(parser);
    kernels.setParserPosition(parser, position, dropped);
    for (let ended = false; !ended;) {
      const length = await source.read(this.#wasm.view(kernels.parserSpace(parser), READ_BYTES));
      kernels.parserAdd(parser, length);
      ended = length === 0;
      const pause = await pump(() => kernels.parseLines(parser, sink.address, ended), sink);
      if (pause === PAUSE.tooLong) throw lineTooLong(this.#wasm, origin);
    }
  }
}
