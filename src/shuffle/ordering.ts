// Sets a job's order and partitioning up in the kernels.

import { WHOLE_KEY, type KeyRanges, type MapReduceSpec } from "../model/spec.ts";
import { HASHING, NULL, type Address, type Wasm } from "../records/wasm.ts";

export type ShuffleSpec = Pick<
  MapReduceSpec,
  "reduces" | "partitioning" | "ordering" | "reducer" | "sortBufferBytes" | "mergeFactor"
>;

/** Whether records are stored behind a sort key, instead of being sorted by their own. */
export function hasSortKeys(spec: ShuffleSpec): boolean {
  return spec.ordering !== null || spec.reducer.kind === "aggregate";
}

export function newSortKeys(wasm: Wasm, spec: ShuffleSpec): Address {
  if (!hasSortKeys(spec)) return NULL;
  const ranges = newKeyRanges(wasm, spec.ordering ?? { separator: "\t", ranges: [WHOLE_KEY] });
  return wasm.kernels.newSortKeys(ranges, spec.reducer.kind === "aggregate");
}

export function newPartitioner(wasm: Wasm, { partitioning, reduces }: ShuffleSpec): Address {
  const ranges = partitioning.kind === "ranges" ? newKeyRanges(wasm, partitioning) : NULL;
  const partitioner = wasm.kernels.newPartitioner(reduces, HASHING[partitioning.kind], ranges);
  if (partitioning.kind === "slice")
    wasm.kernels.setHashedSlice(partitioner, partitioning.firstByte, partitioning.lastByte);
  return partitioner;
}

function newKeyRanges(wasm: Wasm, { separator, ranges }: KeyRanges): Address {
  const bytes = wasm.text(separator);
  return ranges.reduceRight(
    (next, { startField, startByte, endField, endByte, numeric, reverse }) =>
      wasm.kernels.newKeyRange(next, bytes, startField, startByte, endField, endByte, numeric, reverse),
    NULL,
  );
}
