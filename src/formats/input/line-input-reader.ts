import { KiB } from "../../model/limits.ts";
import type { StreamingInputSpec } from "../../model/spec.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";

import { LineReader } from "../../records/line-reader.ts";
import type { ByteSource, RecordSink } from "../../records/sources-and-sinks.ts";
import type { WasmAddress, Wasm } from "../../records/wasm.ts";
import { checkByteOrderMark } from "../text/encoding.ts";
import { rejectBinaryFormat, SIGNATURE_BYTES } from "../splits/magic-numbers.ts";
import type { ReadContext } from "../splits/read-context.ts";
import { SplitOpener } from "../splits/split-opener.ts";
import { RecordAlignedSource } from "../streams/record-aligned-source.ts";

/** The first reads may have a long line to skip, which the split before this one owns. */
const FIRST_READ_BYTES = 16 * KiB;

type LineInputSpec = Pick<StreamingInputSpec, "key" | "delimiter" | "skipLinesFromBytes" | "format">;

/** Reads the records of splits, one split after another. */
export class LineInputReader {
  readonly lines: LineReader;
  readonly opener: SplitOpener;
  readonly #wasm: Wasm;
  readonly #delimiter: string | null;

  readonly #firstReadAddress: WasmAddress;

  constructor(context: ReadContext, inputSpec: LineInputSpec) {
    const { wasm } = context;
    this.lines = new LineReader(wasm, inputSpec);
    this.#wasm = wasm;
    // After an end mark, wherever that is, no record is open.
    this.#delimiter = inputSpec.format?.kind === "marked" ? inputSpec.format.end : inputSpec.delimiter;
    this.opener = new SplitOpener(context);
    this.#firstReadAddress = wasm.kernels.allocate(FIRST_READ_BYTES);
  }

  readInto(split: InputSplit, sink: RecordSink): Promise<void> {
    return this.withRecordAlignedSource(split, (source, position, bomBytes) =>
      this.lines.readInto(source, sink, `the input ${split.file.path}`, position, bomBytes),
    );
  }

  /** The source starts at `position` in the file, but for a byte order mark, whose length is `dropped`. */
  withRecordAlignedSource(
    split: InputSplit,
    work: (source: ByteSource, position: number, bomBytes: number) => Promise<void>,
  ): Promise<void> {
    return this.opener.withStream(split, async (bytes) => {
      const records = new RecordAlignedSource(bytes, this.#delimiter, split.start === 0 || split.aligned);
      const start = await readFirstBytes(records, this.#wasm.view(this.#firstReadAddress, FIRST_READ_BYTES));
      if (split.start === 0) rejectBinaryFormat(split.file.path, start);
      const bomBytes = split.start === 0 ? checkByteOrderMark(split.file.path, start) : 0;
      await work(prepend(start.subarray(bomBytes), records), split.start + records.skippedBytes, bomBytes);
    });
  }
}

async function readFirstBytes(source: ByteSource, into: Buffer): Promise<Buffer> {
  let filled = 0;
  for (let length = 1; length > 0 && filled < SIGNATURE_BYTES; filled += length) {
    length = await source.read(into.subarray(filled));
  }
  return into.subarray(0, filled);
}

function prepend(first: Buffer, rest: ByteSource): ByteSource {
  return {
    async read(into) {
      const held = first.copy(into);
      first = first.subarray(held);
      return held + (await rest.read(into.subarray(held)));
    },
  };
}
