// Snappy and LZ4, one chunk at a time. They work in a memory of their own, so that they can be called from anywhere.

import { MAX_CHUNK_BYTES } from "../../model/limits.ts";
import { Wasm, type Address } from "../../records/wasm.ts";

export type ChunkCodec = "snappy" | "lz4";

/** Data that does not compress grows by less than this. */
export const MAX_STORED_CHUNK_BYTES = 1.25 * MAX_CHUNK_BYTES;

let space: { wasm: Wasm; table: Address; plain: Address; stored: Address } | undefined;

function allocateSpace(): NonNullable<typeof space> {
  const wasm = new Wasm(0, 0);
  const [table, plain, stored] = [wasm.kernels.matchTableBytes(), MAX_CHUNK_BYTES, MAX_STORED_CHUNK_BYTES].map(
    (bytes) => wasm.kernels.allocate(bytes),
  );
  return { wasm, table: table!, plain: plain!, stored: stored! };
}

/** The result is valid until the next call of either function. */
export function compressChunk(codec: ChunkCodec, bytes: Uint8Array): Buffer {
  const { wasm, table, plain, stored } = (space ??= allocateSpace());
  wasm.view(plain, MAX_CHUNK_BYTES).set(bytes);
  wasm.view(table, wasm.kernels.matchTableBytes()).fill(0);
  const kernel = codec === "snappy" ? "compressSnappy" : "compressLz4";
  return wasm.view(stored, wasm.kernels[kernel](table, plain, bytes.length, stored));
}

/** Null if the chunk is wrong, or holds more than `maxBytes`. The result is valid as long as `compressChunk`'s. */
export function decompressChunk(codec: ChunkCodec, bytes: Uint8Array, maxBytes: number): Buffer | null {
  if (bytes.length > MAX_STORED_CHUNK_BYTES) return null;
  const { wasm, plain, stored } = (space ??= allocateSpace());
  wasm.view(stored, bytes.length).set(bytes);
  const kernel = codec === "snappy" ? "decompressSnappy" : "decompressLz4";
  const length = wasm.kernels[kernel](stored, bytes.length, plain, Math.min(maxBytes, MAX_CHUNK_BYTES));
  return length < 0 ? null : wasm.view(plain, length);
}
