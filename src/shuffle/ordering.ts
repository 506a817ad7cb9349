// Creates the kernels' partitioner and sort key encoder from a streaming job's spec.

import { WHOLE_KEY_RANGE, type KeyFieldSelection, type MapReduceSpec } from "../model/spec.ts";
import { HASH_MODE, NULL_ADDRESS, type WasmAddress, type Wasm } from "../records/wasm.ts";

export type ShuffleSpec = Pick<
  MapReduceSpec,
  "reduces" | "partitioning" | "ordering" | "reducer" | "sortBufferBytes" | "mergeFactor"
>;

/**
 * Whether records are sorted by an encoded sort key (src/kernels/sort-key.ts), instead of by the bytes of their keys.
 */
export function hasSortKeys(spec: ShuffleSpec): boolean {
  return spec.ordering !== null || spec.reducer.kind === "aggregate";
}

export function newSortKeyEncoder(wasm: Wasm, spec: ShuffleSpec): WasmAddress {
  if (!hasSortKeys(spec)) return NULL_ADDRESS;
  const ranges = newKeyRanges(wasm, spec.ordering ?? { separator: "\t", ranges: [WHOLE_KEY_RANGE] });
  return wasm.kernels.newSortKeyEncoder(ranges, spec.reducer.kind === "aggregate");
}

export function newPartitioner(wasm: Wasm, { partitioning, reduces }: ShuffleSpec): WasmAddress {
  const ranges = partitioning.kind === "ranges" ? newKeyRanges(wasm, partitioning) : NULL_ADDRESS;
  const partitioner = wasm.kernels.newPartitioner(reduces, HASH_MODE[partitioning.kind], ranges);
  if (partitioning.kind === "slice")
    wasm.kernels.setHashedSlice(partitioner, partitioning.firstByte, partitioning.lastByte);
  return partitioner;
}

/** Builds the kernels' linked list of key ranges from its tail, and returns its head. */
function newKeyRanges(wasm: Wasm, { separator, ranges }: KeyFieldSelection): WasmAddress {
  const separatorSlice = wasm.allocateText(separator);
  return ranges.reduceRight(
    (next, { startField, startByte, endField, endByte, numeric, reverse }) =>
      wasm.kernels.newKeyRange(next, separatorSlice, startField, startByte, endField, endByte, numeric, reverse),
    NULL_ADDRESS,
  );
}
