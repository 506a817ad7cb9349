import { KiB } from "../model/limits.ts";
import type { LineKeyRule } from "../model/spec.ts";
import { lineTooLongError, runAndDrain, type ByteSource, type RecordSink } from "./sources-and-sinks.ts";
import { KEY_MODE, STOP_REASON, type WasmAddress, type Wasm } from "./wasm.ts";

/** The size of a read, small enough that the bytes are still in the processor's cache when they are parsed. */
const READ_BYTES = 128 * KiB;
const NO_SKIP_LIMIT = 2 ** 32 - 1;

export interface LineFormat {
  key: LineKeyRule;
  /** What ends a line. The default is LF, CR or CRLF. */
  delimiter?: string | null;
  /** Lines of this many bytes or more are left out. */
  skipLinesFromBytes?: number | null;
}

/** Parses streams of lines into records, one stream after another, with the parser in src/kernels/line-parser.ts. */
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
   * Writes a stream's records to `sink`. `origin` names the stream in errors. Keys that are offsets count from
   * `position`, the stream's start in its file, and include the `droppedBytes` that the caller took off its front.
   */
  async readInto(
    source: ByteSource,
    sink: RecordSink,
    origin: string,
    position = 0,
    droppedBytes = 0,
  ): Promise<void> {
    const { kernels } = this.#wasm;
    const parser = this.#parser;
    kernels.resetParser(parser);
    kernels.setParserPosition(parser, position, droppedBytes);
    for (let ended = false; !ended;) {
      const readAddress = kernels.prepareParserRead(parser);
      const length = await source.read(this.#wasm.view(readAddress, READ_BYTES));
      kernels.commitParserRead(parser, length);
      ended = length === 0;
      const stopReason = await runAndDrain(() => kernels.parseLines(parser, sink.address, ended), sink);
      if (stopReason === STOP_REASON.tooLong) throw lineTooLongError(this.#wasm, origin);
    }
  }
}
