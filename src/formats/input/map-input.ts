import { inputWritableTypes } from "../../model/stage-writable-types.ts";
import type { WritableTypes } from "../../model/record-formats.ts";
import type { StreamingInputSpec } from "../../model/spec.ts";
import type { InputSplit } from "../../model/attempts/task-work.ts";
import type { RecordSink } from "../../records/sources-and-sinks.ts";
import type { LineInputReader } from "./line-input-reader.ts";
import type { Wasm } from "../../records/wasm.ts";

/** How one map reads its splits. */
export interface MapInput {
  types: WritableTypes;
  readInto: (split: InputSplit, sink: RecordSink) => Promise<void>;
  /** So far. */
  recordsRead: () => number;
}

/** `first` is the first split of the map. Its file settles what only a file can. */
export async function openMapInput(
  wasm: Wasm,
  spec: StreamingInputSpec,
  reader: LineInputReader,
  firstSplit: InputSplit,
): Promise<MapInput> {
  const nonLineInput =
    spec.format &&
    (await import("./hadoop-input-formats.ts")).openInputFormat(wasm, spec.format, reader, firstSplit);
  return (
    (await nonLineInput) ?? {
      types: inputWritableTypes({ key: spec.key })!,
      readInto: (split, sink) => reader.readInto(split, sink),
      recordsRead: () => reader.lines.lines,
    }
  );
}
