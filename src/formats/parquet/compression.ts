// The codecs of pages.

import { brotliDecompressSync, gzipSync, unzipSync } from "node:zlib";
import { errorMessage } from "../../model/errors.ts";
import { MAX_PARQUET_PAGE_BYTES } from "../../model/limits.ts";
import { Wasm, type WasmAddress } from "../../records/wasm.ts";
import { MalformedDataError, UnsupportedFeatureError } from "./errors.ts";
import { PARQUET_CODEC } from "./metadata.ts";

export type ParquetCodecName = "snappy" | "gzip" | "zstd" | "none";
/** The result is the caller's to keep. */
export type PageCompressor = (bytes: Buffer) => Uint8Array;

const ZSTD_LEVEL = 3;
/** Data that does not compress grows by less than this. */
const MAX_COMPRESSED_BYTES = 1.25 * MAX_PARQUET_PAGE_BYTES;
const HADOOP_FRAME_HEADER_BYTES = 8;

/** The Snappy and LZ4 kernels get a memory of their own, since a page may be larger than Hadoop's chunks. */
interface KernelMemory {
  wasm: Wasm;
  matchTable: WasmAddress;
  plain: WasmAddress;
  compressed: WasmAddress;
}

let kernelMemory: KernelMemory | undefined;

function loadKernelMemory(): KernelMemory {
  if (kernelMemory) return kernelMemory;
  const wasm = new Wasm(2 * MAX_PARQUET_PAGE_BYTES, 0);
  kernelMemory = {
    wasm,
    matchTable: wasm.kernels.allocate(wasm.kernels.matchTableBytes()),
    plain: wasm.kernels.allocate(MAX_PARQUET_PAGE_BYTES),
    compressed: wasm.kernels.allocate(MAX_COMPRESSED_BYTES),
  };
  return kernelMemory;
}

export async function loadPageCompressor(name: ParquetCodecName): Promise<PageCompressor> {
  switch (name) {
    case "none":
      return (bytes) => Buffer.from(bytes);
    case "gzip":
      return (bytes) => gzipSync(bytes);
    case "zstd": {
      const { loadZstdCompressor: loadZstdEncoder } = await import("../codecs/compressors.ts");
      const { compress } = await loadZstdEncoder();
      return (bytes) => compress(bytes, ZSTD_LEVEL);
    }
    case "snappy": {
      const { wasm, matchTable, plain, compressed } = loadKernelMemory();
      return (bytes) => {
        wasm.view(plain, bytes.length).set(bytes);
        wasm.view(matchTable, wasm.kernels.matchTableBytes()).fill(0);
        const length = wasm.kernels.compressSnappy(matchTable, plain, bytes.length, compressed);
        return Buffer.from(wasm.view(compressed, length));
      };
    }
  }
}

export function checkParquetCodec(codec: number): void {
  if (codec === PARQUET_CODEC.lzo) throw new UnsupportedFeatureError("LZO compression");
  if (codec < PARQUET_CODEC.none || codec > PARQUET_CODEC.lz4Raw)
    throw new UnsupportedFeatureError(`Parquet's codec ${codec}`);
}

/** Neither `bytes` nor `plainLength` is over the limit of a page. */
export async function decompressPage(codec: number, bytes: Buffer, plainLength: number): Promise<Buffer> {
  if (codec === PARQUET_CODEC.none) return bytes;
  // Some writers store nothing at all for no data, which is not valid in every codec.
  if (plainLength === 0) return Buffer.alloc(0);
  const plain = await decompressUpTo(codec, bytes, plainLength);
  if (plain?.length !== plainLength) throw new MalformedDataError("a page does not decompress to its stated size");
  return plain;
}

async function decompressUpTo(codec: number, bytes: Buffer, maxLength: number): Promise<Buffer | undefined> {
  switch (codec) {
    case PARQUET_CODEC.snappy:
      return runKernel("decompressSnappy", bytes, maxLength);
    case PARQUET_CODEC.lz4Raw:
      return runKernel("decompressLz4", bytes, maxLength);
    case PARQUET_CODEC.lz4:
      // Under this number, Java writes Hadoop's frames, and Arrow once wrote a bare block.
      return decompressHadoopLz4(bytes, maxLength) ?? runKernel("decompressLz4", bytes, maxLength);
    case PARQUET_CODEC.zstd:
      return decompressZstd(bytes, maxLength);
    default:
      try {
        return (codec === PARQUET_CODEC.gzip ? unzipSync : brotliDecompressSync)(bytes, {
          maxOutputLength: maxLength,
        });
      } catch (error) {
        throw new MalformedDataError(`a page does not decompress (${errorMessage(error)})`);
      }
  }
}

function runKernel(
  kernel: "decompressSnappy" | "decompressLz4",
  bytes: Buffer,
  maxLength: number,
): Buffer | undefined {
  const { wasm, plain, compressed } = loadKernelMemory();
  wasm.view(compressed, bytes.length).set(bytes);
  const length = wasm.kernels[kernel](compressed, bytes.length, plain, maxLength);
  return length < 0 ? undefined : Buffer.from(wasm.view(plain, length));
}

/** A frame is its plain length, and then blocks, each after its own length, until they have given that much. */
function decompressHadoopLz4(bytes: Buffer, plainLength: number): Buffer | undefined {
  const blocks: Buffer[] = [];
  let at = 0;
  for (let left = plainLength; left > 0;) {
    if (at + HADOOP_FRAME_HEADER_BYTES > bytes.length) return undefined;
    let leftInFrame = bytes.readUInt32BE(at);
    if (leftInFrame > left) return undefined;
    left -= leftInFrame;
    at += 4;
    while (leftInFrame > 0) {
      if (at + 4 > bytes.length) return undefined;
      const end = at + 4 + bytes.readUInt32BE(at);
      const block = runKernel("decompressLz4", bytes.subarray(at + 4, end), leftInFrame);
      if (!block || end > bytes.length) return undefined;
      blocks.push(block);
      leftInFrame -= block.length;
      at = end;
    }
  }
  return Buffer.concat(blocks);
}

async function decompressZstd(bytes: Buffer, maxLength: number): Promise<Buffer | undefined> {
  const { decodeZstd } = await import("../codecs/zstd-wasm-decoder.ts");
  const chunks = decodeZstd([bytes], (fault, detail) =>
    fault === "window"
      ? new UnsupportedFeatureError("a zstd window over 128 MiB")
      : new MalformedDataError(`a page does not decompress (${detail})`),
  );
  const plain = Buffer.allocUnsafe(maxLength);
  let length = 0;
  for await (const chunk of chunks) {
    if (length + chunk.length > maxLength) return undefined;
    plain.set(chunk, length);
    length += chunk.length;
  }
  return plain.subarray(0, length);
}
