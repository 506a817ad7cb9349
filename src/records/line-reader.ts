import { KiB } from "../model/limits.ts";
import type { LineKeyRule } from "../model/spec.ts";
import { lineTooLong, runAndDrain, type ByteSource, type RecordSink } from "./sources-and-sinks.ts";
import { KEY_MODE, STOP_REASON, type WasmAddress, type Wasm } from "./wasm.ts";

/** Small enough that the bytes are still in the processor's cache when they are parsed. */
const READ_BYTES = 128 * KiB;
const NO_SKIP_LIMIT = 2 ** 32 - 1;

export interface LineFormat {
  key: LineKeyRule;
  delimiter?: string | null;
  skipLinesFromBytes?: number | null;
}

/** Turns streams of bytes into records, one stream after another. */
export class LineReader {
  readonly #wasm: Wasm;
  readonly #parser: WasmAddress;

  constructor(wasm: Wasm, { key, delimiter, skipLinesFromBytes }: LineFormat) {
    const { separator, count } = key.kind === "fields" ? key : { separator: "", count: 0 };
    this.#wasm = wasm;
    this.#parser = wasm.kernels.newLineParser(
      READ_BYTES,
      wasm.allocateText(delimiter ?? ""),
      KEY_MODE[key.kind],
      wasm.allocateText(separator),
      count,
      skipLinesFromBytes ?? NO_SKIP_LIMIT,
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
  async readInto(source: ByteSource, sink: RecordSink, origin: string, position = 0, dropped = 0): Promise<void> {
    const { kernels } = this.#wasm;
    const parser = this.#parser;
    kernels.resetParser(parser);
    kernels.setParserPosition(parser, position, dropped);
    for (let ended = false; !ended;) {
      const length = await source.read(this.#wasm.view(kernels.prepareParserRead(parser), READ_BYTES));
      kernels.commitParserRead(parser, length);
      ended = length === 0;
      const stopReason = await runAndDrain(() => kernels.parseLines(parser, sink.address, ended), sink);
      if (stopReason === STOP_REASON.tooLong) throw lineTooLong(this.#wasm, origin);
    }
  }
}
