// Lines of text as the input of a streaming map task. The kernels parse the lines, and their bytes are not decoded.

import type { InputSplit } from "../../model/attempts/task-work.ts";
import { LineReader, type LineFormat } from "../../records/line-reader.ts";
import type { RecordSink } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import { fixedWritableTypes, type MapInput, type MapInputContext } from "../interfaces/map-input.ts";
import type { SplitOpener } from "../splits/split-opener.ts";
import { withRawTextSplit } from "./text-split.ts";

export function openLineInput({ wasm, opener, spec }: MapInputContext): MapInput {
  const reader = new LineInputReader(wasm, opener, spec);
  return {
    types: fixedWritableTypes({ key: spec.key }),
    readInto: (split, sink) => reader.readInto(split, sink),
    recordsRead: () => reader.lineReader.lines,
    skippedLines: () => reader.lineReader.skippedLines,
  };
}

/** Reads the lines of splits, one split after another. */
export class LineInputReader {
  readonly lineReader: LineReader;
  readonly #opener: SplitOpener;
  readonly #delimiter: string | null;

  constructor(wasm: Wasm, opener: SplitOpener, format: LineFormat) {
    this.lineReader = new LineReader(wasm, format);
    this.#opener = opener;
    this.#delimiter = format.delimiter ?? null;
  }

  readInto(split: InputSplit, sink: RecordSink): Promise<void> {
    return withRawTextSplit(this.#opener, split, this.#delimiter, ({ source, position, bomBytes }) =>
      this.lineReader.readInto(source, sink, `the input ${split.file.path}`, position, bomBytes),
    );
  }
}
