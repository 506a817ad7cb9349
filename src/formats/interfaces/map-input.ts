// The interface between a streaming map task and the format of its input.

import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { WritableTypes } from "../../model/record-formats.ts";
import type { StreamingInputSpec } from "../../model/spec.ts";
import { inputWritableTypes } from "../../model/stage-writable-types.ts";
import { PairWriter, type Pair } from "../../records/pairs.ts";
import type { RecordSink } from "../../records/sources-and-sinks.ts";
import type { Wasm } from "../../records/wasm.ts";
import { assertDefined } from "../../util/assert.ts";
import type { SplitOpener } from "../splits/split-opener.ts";

export interface MapInputContext {
  wasm: Wasm;
  opener: SplitOpener;
  spec: StreamingInputSpec;
  /** The task's first split. Its file decides whatever the spec leaves open, such as the classes of keys and values. */
  firstSplit: InputSplit;
}

/** Reads the splits of one map task, one after another. */
export interface MapInput {
  types: WritableTypes;
  readInto: (split: InputSplit, sink: RecordSink) => Promise<void>;
  /** Returns the number of records that have been read so far. */
  recordsRead: () => number;
  /** Returns the number of lines that have been skipped so far for being too long. */
  skippedLines: () => number;
}

/** Reads a split, and passes its keys and values to `consume` in batches. */
export type PairSplitReader = (
  split: InputSplit,
  consume: (batches: AsyncIterable<Pair[]>) => Promise<void>,
) => Promise<void>;

/** Makes the input of a format that is parsed in JavaScript, as opposed to the lines that the kernels parse. */
export function createPairInput(wasm: Wasm, types: WritableTypes, readSplit: PairSplitReader): MapInput {
  const pairWriter = new PairWriter(wasm);
  return {
    types,
    readInto: (split, sink) =>
      readSplit(split, async (batches) => {
        for await (const pairs of batches) await pairWriter.write(pairs, sink, `the input ${split.file.path}`);
      }),
    recordsRead: () => pairWriter.pairsWritten,
    skippedLines: () => 0,
  };
}

/** Returns the classes of keys and values for a format whose files do not name their own. */
export function fixedWritableTypes(spec: Pick<StreamingInputSpec, "format" | "key">): WritableTypes {
  return assertDefined(inputWritableTypes(spec), "only a SequenceFile names the classes of its records");
}
