// Compression of Parquet pages. Parquet numbers its codecs, and stores Snappy and LZ4 without Hadoop's framing.

import { brotliDecompressSync, unzipSync } from "node:zlib";
import { errorMessage } from "../../model/errors.ts";
import { MAX_PARQUET_PAGE_BYTES } from "../../model/limits.ts";
import { ByteCursor, MalformedDataError } from "../../records/byte-strings.ts";
import { createSynchronousCompressor } from "../codecs/compressors.ts";
import { HadoopBlockDecoder } from "../codecs/hadoop-block-framing.ts";
import { ChunkKernels, type ChunkCodec } from "../codecs/snappy-lz4.ts";
import type { ParquetCodec } from "../descriptor/format.ts";
import { UnsupportedFeatureError } from "./errors.ts";
import { PARQUET_CODEC } from "./metadata.ts";

/** Returns a new buffer, which the caller may keep. */
export type PageCompressor = (bytes: Buffer) => Uint8Array;

let kernels: ChunkKernels | undefined;

/** Pages get Snappy and LZ4 kernels of their own, because a page may be larger than one of Hadoop's chunks. */
function pageKernels(): ChunkKernels {
  kernels ??= new ChunkKernels(MAX_PARQUET_PAGE_BYTES);
  return kernels;
}

export async function loadPageCompressor(codec: ParquetCodec): Promise<PageCompressor> {
  switch (codec) {
    case "none":
      return (bytes) => Buffer.from(bytes);
    case "snappy":
      return (bytes) => Buffer.from(pageKernels().compress("snappy", bytes));
    case "gzip":
    case "zstd":
      return createSynchronousCompressor(codec);
  }
}

export function checkParquetCodec(codec: number): void {
  if (codec === PARQUET_CODEC.lzo) throw new UnsupportedFeatureError("LZO compression");
  if (codec < PARQUET_CODEC.none || codec > PARQUET_CODEC.lz4Raw)
    throw new UnsupportedFeatureError(`Parquet's codec ${codec}`);
}

/** The caller has checked that neither `bytes` nor `plainLength` is over the limit of a page. */
export async function decompressPage(codec: number, bytes: Buffer, plainLength: number): Promise<Buffer> {
  if (codec === PARQUET_CODEC.none) return bytes;
  // Some writers store no bytes at all for an empty page, which is not valid in every codec.
  if (plainLength === 0) return Buffer.alloc(0);
  const plain = await decompressUpTo(codec, bytes, plainLength);
  if (plain?.length !== plainLength) throw new MalformedDataError("a page does not decompress to its stated size");
  return plain;
}

/** Returns undefined or throws if the data is corrupt, or decompresses to more than `maxLength`. */
async function decompressUpTo(codec: number, bytes: Buffer, maxLength: number): Promise<Buffer | undefined> {
  switch (codec) {
    case PARQUET_CODEC.snappy:
      return decompressUnframed("snappy", bytes, maxLength);
    case PARQUET_CODEC.lz4Raw:
      return decompressUnframed("lz4", bytes, maxLength);
    case PARQUET_CODEC.lz4:
      // For this codec number, Java writes Hadoop's framing, and old versions of Arrow wrote an unframed chunk.
      return decompressHadoopLz4(bytes, maxLength) ?? decompressUnframed("lz4", bytes, maxLength);
    case PARQUET_CODEC.zstd:
      return decompressZstd(bytes, maxLength);
    default: {
      const decompress = codec === PARQUET_CODEC.gzip ? unzipSync : brotliDecompressSync;
      try {
        return decompress(bytes, { maxOutputLength: maxLength });
      } catch (error) {
        throw new MalformedDataError(`a page does not decompress (${errorMessage(error)})`);
      }
    }
  }
}

function decompressUnframed(codec: ChunkCodec, bytes: Buffer, maxLength: number): Buffer | undefined {
  const plain = pageKernels().decompress(codec, bytes, maxLength);
  return plain ? Buffer.from(plain) : undefined;
}

/** Returns undefined unless the page starts with blocks in Hadoop's framing that give exactly `plainLength` bytes. */
function decompressHadoopLz4(bytes: Buffer, plainLength: number): Buffer | undefined {
  const decoder = new HadoopBlockDecoder("lz4", pageKernels());
  const cursor = new ByteCursor(bytes.toString("latin1"));
  const plain = Buffer.allocUnsafe(plainLength);
  let length = 0;
  try {
    while (length < plainLength || !decoder.isBetweenBlocks) {
      const chunk = decoder.next(cursor);
      if (!chunk) continue;
      if (length + chunk.length > plainLength) return undefined;
      plain.set(chunk, length);
      length += chunk.length;
    }
  } catch (error) {
    if (error instanceof MalformedDataError) return undefined;
    throw error;
  }
  return plain;
}

async function decompressZstd(bytes: Buffer, maxLength: number): Promise<Buffer | undefined> {
  const { decodeZstd } = await import("../codecs/zstd-wasm-decoder.ts");
  const chunks = decodeZstd([bytes], (kind, detail) =>
    kind === "window"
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
