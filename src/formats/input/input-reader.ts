import { KiB } from "../../model/limits.ts";
import type { InputSpec } from "../../model/spec.ts";
import type { Split } from "../../model/work.ts";

import { LineReader } from "../../records/line-reader.ts";
import type { ByteSource, RecordSink } from "../../records/streams.ts";
import type { Address, Wasm } from "../../records/wasm.ts";
import { inspectStart } from "../text/encoding.ts";
import { refuseBinaryFormat, SIGNATURE_BYTES } from "./signatures.ts";
import { SplitOpener } from "./split-opener.ts";
import { WholeRecords } from "./whole-records.ts";

/** The first reads may have a long line to skip, which the split before this one owns. */
const FIRST_READ_BYTES = 16 * KiB;

type Reading = Pick<InputSpec, "key" | "delimiter" | "skipLinesFromBytes" | "format">;

/** Reads the records of splits, one split after another. */
export class InputReader {
  readonly lines: LineReader;
  readonly opener: SplitOpener;
  readonly #wasm: Wasm;
  readonly #delimiter: string | null;

  readonly #start: Address;

  constructor(wasm: Wasm, reading: Reading, onRead: () => void) {
    this.lines = new LineReader(wasm, reading);
    this.#wasm = wasm;
    // After an end mark, wherever that is, no record is open.
    this.#delimiter = reading.format?.kind === "marked" ? reading.format.end : reading.delimiter;
    this.opener = new SplitOpener(wasm, onRead);
    this.#start = wasm.kernels.allocate(FIRST_READ_BYTES);
  }

  pour(split: Split, sink: RecordSink): Promise<void> {
    return this.withWholeRecords(split, (source, position, dropped) =>
      this.lines.pour(source, sink, `the input ${split.file.path}`, position, dropped),
    );
  }

  /** The source starts at `position` in the file, but for a byte order mark, whose length is `dropped`. */
  withWholeRecords(
    split: Split,
    work: (source: ByteSource, position: number, dropped: number) => Promise<void>,
  ): Promise<void> {
    return this.opener.withBytes(split, async (bytes) => {
      const records = new WholeRecords(bytes, this.#delimiter, split.start === 0 || split.aligned);
      const start = await readStart(records, this.#wasm.view(this.#start, FIRST_READ_BYTES));
      if (split.start === 0) refuseBinaryFormat(split.file.path, start);
      const dropped = split.start === 0 ? inspectStart(split.file.path, start) : 0;
      await work(prepend(start.subarray(dropped), records), split.start + records.skippedBytes, dropped);
    });
  }
}

async function readStart(source: ByteSource, into: Buffer): Promise<Buffer> {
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
