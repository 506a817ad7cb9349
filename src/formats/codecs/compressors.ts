import { once } from "node:events";
import type { Duplex } from "node:stream";
import { createDeflate, createGzip, deflateSync, gzipSync } from "node:zlib";
import { KiB, MiB } from "../../model/limits.ts";
import type { Codec } from "../../model/record-formats.ts";
import type { ByteWriter } from "../../storage/store.ts";

const CHUNK_BYTES = 512 * KiB;
/** Pieces are compressed alone, and zstd gains little from looking further back than this. */
const COMPRESSION_BUFFER_BYTES = 4 * MiB;
const ZSTD_LEVEL = 3;

/** Makes what a whole file of its codec would be. Such files, one after another, are one too. */
export type BufferCompressor = (bytes: Buffer) => Buffer | Promise<Buffer>;

let zstdLibrary: Promise<typeof import("@bokuweb/zstd-wasm")> | undefined;

/** It reads a file of Howdah's, so a runner calls it before it takes on the user's account. */
export function loadZstdCompressor(): NonNullable<typeof zstdLibrary> {
  return (zstdLibrary ??= import("@bokuweb/zstd-wasm").then(async (library) => (await library.init(), library)));
}

export async function createBufferCompressor(codec: Codec, level: number | undefined): Promise<BufferCompressor> {
  switch (codec) {
    case "gzip":
      return (bytes) => gzipSync(bytes, { level });
    case "deflate":
      return (bytes) => deflateSync(bytes, { level });
    case "zstd": {
      const { compress } = await loadZstdCompressor();
      return (bytes) => Buffer.from(compress(bytes, level ?? ZSTD_LEVEL));
    }
    case "bzip2": {
      const { createBzip2Stream: bzip2Stream } = await import("./bzip2-compressor.ts");
      return async (bytes) => Buffer.concat(await bzip2Stream().end(bytes).toArray());
    }
    default: {
      const { encodeHadoopBlocks: encodeBlocks } = await import("./hadoop-block-framing.ts");
      return (bytes) => encodeBlocks(codec, bytes);
    }
  }
}

/** Returns what makes a file compress all that is written to it. */
export async function createFileCompressor(
  codec: Codec,
  level: number | undefined,
): Promise<(file: ByteWriter) => ByteWriter> {
  if (codec === "gzip" || codec === "deflate")
    return (file) =>
      compressThroughStream(
        file,
        (codec === "gzip" ? createGzip : createDeflate)({ chunkSize: CHUNK_BYTES, level }),
      );
  if (codec === "bzip2") {
    const { createBzip2Stream: bzip2Stream } = await import("./bzip2-compressor.ts");
    return (file) => compressThroughStream(file, bzip2Stream());
  }
  const encode = await createBufferCompressor(codec, level);
  return (file) => compressInBuffers(file, encode);
}

/** The compressor works elsewhere, on a copy, while the next bytes are being made. */
function compressThroughStream(file: ByteWriter, compressor: Duplex): ByteWriter {
  const written = (async () => {
    for await (const chunk of compressor) await file.write(chunk as Buffer);
  })();
  const settled = written.catch(() => {}); // The next write or the finish reports it.
  return {
    async write(bytes) {
      if (compressor.destroyed) await written;
      if (compressor.writableNeedDrain) await once(compressor, "drain").catch(() => written);
      compressor.write(Buffer.from(bytes));
    },
    async finish() {
      compressor.end();
      await written;
      await file.finish();
    },
    async close() {
      compressor.destroy();
      await settled;
      await file.close();
    },
  };
}

function compressInBuffers(file: ByteWriter, encode: BufferCompressor): ByteWriter {
  const piece = Buffer.allocUnsafeSlow(COMPRESSION_BUFFER_BYTES);
  let filled = 0;
  const flush = async () => {
    await file.write(await encode(piece.subarray(0, filled)));
    filled = 0;
  };
  return {
    async write(bytes) {
      for (let at = 0, length; at < bytes.length; at += length, filled += length) {
        if (filled === COMPRESSION_BUFFER_BYTES) await flush();
        length = Math.min(bytes.length - at, COMPRESSION_BUFFER_BYTES - filled);
        piece.set(bytes.subarray(at, at + length), filled);
      }
    },
    async finish() {
      await flush();
      await file.finish();
    },
    close: () => file.close(),
  };
}
