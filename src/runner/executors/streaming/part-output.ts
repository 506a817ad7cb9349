import { writePartFile } from "../../../formats/output/streaming-part.ts";
import type { WritableTypes } from "../../../model/record-formats.ts";
import type { MapReduceSpec } from "../../../model/spec.ts";
import type { RecordSource } from "../../../records/sources-and-sinks.ts";
import type { Wasm } from "../../../records/wasm.ts";
import type { PendingOutput } from "../../../storage/store.ts";
import { assert } from "../../../util/assert.ts";
import type { AttemptContext } from "../../attempt/context.ts";

/** Writes records as the part file of the task `index`, and returns their number. */
export function writeTaskPart(
  { job, spec, reporter }: AttemptContext<MapReduceSpec>,
  wasm: Wasm,
  { pending, index, types }: { pending: PendingOutput | null; index: number; types: WritableTypes },
  records: RecordSource,
): Promise<number> {
  assert(pending, "a streaming job has an output folder");
  return writePartFile(
    wasm,
    { output: spec.output, jobNonce: job.nonce, reporter, pending, index, types },
    records,
  );
}
