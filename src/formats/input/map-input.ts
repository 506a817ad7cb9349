import { typesOfInput } from "../../model/stage-types.ts";
import type { RecordTypes } from "../../model/record-formats.ts";
import type { InputSpec } from "../../model/spec.ts";
import type { Split } from "../../model/work.ts";
import type { RecordSink } from "../../records/streams.ts";
import type { InputReader } from "./input-reader.ts";
import type { Wasm } from "../../records/wasm.ts";

/** How one map reads its splits. */
export interface MapInput {
  types: RecordTypes;
  pour: (split: Split, sink: RecordSink) => Promise<void>;
  /** So far. */
  records: () => number;
}

/** `first` is the first split of the map. Its file settles what only a file can. */
export async function openMapInput(
  wasm: Wasm,
  spec: InputSpec,
  reader: InputReader,
  first: Split,
): Promise<MapInput> {
  const other =
    spec.format && (await import("./streaming-formats.ts")).openFormat(wasm, spec.format, reader, first);
  return (
    (await other) ?? {
      types: typesOfInput({ key: spec.key })!,
      pour: (split, sink) => reader.pour(split, sink),
      records: () => reader.lines.lines,
    }
  );
}
