// Snappy and LZ4, one chunk at a time. They work in a memory of their own, so that they can be called from anywhere.

import { MAX_CODEC_CHUNK_BYTES } from "../../model/limits.ts";
import { Wasm, type WasmAddress } from "../../records/wasm.ts";

export type ChunkCodec = "snappy" | "lz4";

/** Data that does not compress grows by less than this. */
export const MAX_COMPRESSED_CHUNK_BYTES = 1.25 * MAX_CODEC_CHUNK_BYTES;

let memory: { wasm: Wasm; table: WasmAddress; plain: WasmAddress; stored: WasmAddress } | undefined;

function allocateMemory(): NonNullable<typeof memory> {
  const wasm = new Wasm(0, 0);
  const [table, plain, stored] = [
    wasm.kernels.matchTableBytes(),
    MAX_CODEC_CHUNK_BYTES,
    MAX_COMPRESSED_CHUNK_BYTES,
  ].map((bytes) => wasm.kernels.allocate(bytes));
  return { wasm, table: table!, plain: plain!, stored: stored! };
}

/** The result is valid until the next call of either function. */
export function compressChunk(codec: ChunkCodec, bytes: Uint8Array): Buffer {
  const { wasm, table, plain, stored } = (memory ??= allocateMemory());
  wasm.view(plain, MAX_CODEC_CHUNK_BYTES).set(bytes);
  wasm.view(table, wasm.kernels.matchTableBytes()).fill(0);
  const kernel = codec === "snappy" ? "compressSnappy" : "compressLz4";
  return wasm.view(stored, wasm.kernels[kernel](table, plain, bytes.length, stored));
}

/** Null if the chunk is wrong, or holds more than `maxBytes`. The result is valid as long as `compressChunk`'s. */
export function decompressChunk(codec: ChunkCodec, bytes: Uint8Array, maxBytes: number): Buffer | null {
  if (bytes.length > MAX_COMPRESSED_CHUNK_BYTES) return null;
  const { wasm, plain, stored } = (memory ??= allocateMemory());
  wasm.view(stored, bytes.length).set(bytes);
  const kernel = codec === "snappy" ? "decompressSnappy" : "decompressLz4";
  const length = wasm.kernels[kernel](stored, bytes.length, plain, Math.min(maxBytes, MAX_CODEC_CHUNK_BYTES));
  return length < 0 ? null : wasm.view(plain, length);
}
