// Snappy and LZ4 without any framing, one chunk at a time.

import { MAX_CODEC_CHUNK_BYTES } from "../../model/limits.ts";
import { Wasm, type WasmAddress } from "../../records/wasm.ts";

export type ChunkCodec = "snappy" | "lz4";

/** Data that does not compress grows by less than this factor. */
const MAX_EXPANSION = 1.25;

export const MAX_COMPRESSED_CHUNK_BYTES = MAX_EXPANSION * MAX_CODEC_CHUNK_BYTES;

/**
 * The Snappy and LZ4 kernels, in a WebAssembly memory of their own, so that a call is safe inside any allocation scope
 * of a task. Each result is a view of that memory, which is valid until the next call.
 */
export class ChunkKernels {
  readonly #wasm: Wasm;
  readonly #maxPlainBytes: number;
  readonly #matchTable: WasmAddress;
  readonly #plain: WasmAddress;
  readonly #compressed: WasmAddress;

  constructor(maxPlainBytes: number) {
    // A `Wasm` reserves room for two buffers of the default chunk size without being asked.
    this.#wasm = new Wasm(maxPlainBytes > MAX_CODEC_CHUNK_BYTES ? 2 * maxPlainBytes : 0, 0);
    const { kernels } = this.#wasm;
    this.#maxPlainBytes = maxPlainBytes;
    this.#matchTable = kernels.allocate(kernels.matchTableBytes());
    this.#plain = kernels.allocate(maxPlainBytes);
    this.#compressed = kernels.allocate(MAX_EXPANSION * maxPlainBytes);
  }

  compress(codec: ChunkCodec, bytes: Uint8Array): Buffer {
    const wasm = this.#wasm;
    wasm.view(this.#plain, this.#maxPlainBytes).set(bytes);
    wasm.view(this.#matchTable, wasm.kernels.matchTableBytes()).fill(0);
    const kernel = codec === "snappy" ? "compressSnappy" : "compressLz4";
    const length = wasm.kernels[kernel](this.#matchTable, this.#plain, bytes.length, this.#compressed);
    return wasm.view(this.#compressed, length);
  }

  /** Returns null if the chunk is corrupt, or decompresses to more than `maxBytes`. */
  decompress(codec: ChunkCodec, bytes: Uint8Array, maxBytes: number): Buffer | null {
    if (bytes.length > MAX_EXPANSION * this.#maxPlainBytes) return null;
    const wasm = this.#wasm;
    wasm.view(this.#compressed, bytes.length).set(bytes);
    const kernel = codec === "snappy" ? "decompressSnappy" : "decompressLz4";
    const length = wasm.kernels[kernel](
      this.#compressed,
      bytes.length,
      this.#plain,
      Math.min(maxBytes, this.#maxPlainBytes),
    );
    return length < 0 ? null : wasm.view(this.#plain, length);
  }
}

let defaultKernels: ChunkKernels | undefined;

/** The kernels for chunks of up to `MAX_CODEC_CHUNK_BYTES`, which Hadoop's framing and the shuffle share. */
export function defaultChunkKernels(): ChunkKernels {
  defaultKernels ??= new ChunkKernels(MAX_CODEC_CHUNK_BYTES);
  return defaultKernels;
}

/** The result is valid until the next call of `compressChunk` or `decompressChunk`. */
export function compressChunk(codec: ChunkCodec, bytes: Uint8Array): Buffer {
  return defaultChunkKernels().compress(codec, bytes);
}

/**
 * Returns null if the chunk is corrupt, or decompresses to more than `maxBytes`. The result is valid until the next
 * call of `compressChunk` or `decompressChunk`.
 */
export function decompressChunk(codec: ChunkCodec, bytes: Uint8Array, maxBytes: number): Buffer | null {
  return defaultChunkKernels().decompress(codec, bytes, maxBytes);
}
