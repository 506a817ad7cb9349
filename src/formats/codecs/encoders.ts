import { once } from "node:events";
import type { Duplex } from "node:stream";
import { createDeflate, createGzip, deflateSync, gzipSync } from "node:zlib";
import { KiB, MiB } from "../../model/limits.ts";
import type { Codec } from "../../model/record-formats.ts";
import type { ByteWriter } from "../../storage/store.ts";

const CHUNK_BYTES = 512 * KiB;
/** Pieces are compressed alone, and zstd gains little from looking further back than this. */
const PIECE_BYTES = 4 * MiB;
const ZSTD_LEVEL = 3;

/** Makes what a whole file of its codec would be. Such files, one after another, are one too. */
export type PieceEncoder = (bytes: Buffer) => Buffer | Promise<Buffer>;

let zstd: Promise<typeof import("@bokuweb/zstd-wasm")> | undefined;

/** It reads a file of Howdah's, so a runner calls it before it takes on the user's account. */
export function loadZstdEncoder(): NonNullable<typeof zstd> {
  return (zstd ??= import("@bokuweb/zstd-wasm").then(async (library) => (await library.init(), library)));
}

export async function pieceEncoder(codec: Codec, level: number | undefined): Promise<PieceEncoder> {
  switch (codec) {
    case "gzip":
      return (bytes) => gzipSync(bytes, { level });
    case "deflate":
      return (bytes) => deflateSync(bytes, { level });
    case "zstd": {
      const { compress } = await loadZstdEncoder();
      return (bytes) => Buffer.from(compress(bytes, level ?? ZSTD_LEVEL));
    }
    case "bzip2": {
      const { bzip2Stream } = await import("./bzip2-program.ts");
      return async (bytes) => Buffer.concat(await bzip2Stream().end(bytes).toArray());
    }
    default: {
      const { encodeBlocks } = await import("./block-framing.ts");
      return (bytes) => encodeBlocks(codec, bytes);
    }
  }
}

/** Returns what makes a file compress all that is written to it. */
export async function fileEncoder(
  codec: Codec,
  level: number | undefined,
): Promise<(file: ByteWriter) => ByteWriter> {
  if (codec === "gzip" || codec === "deflate")
    return (file) =>
      streaming(file, (codec === "gzip" ? createGzip : createDeflate)({ chunkSize: CHUNK_BYTES, level }));
  if (codec === "bzip2") {
    const { bzip2Stream } = await import("./bzip2-program.ts");
    return (file) => streaming(file, bzip2Stream());
  }
  const encode = await pieceEncoder(codec, level);
  return (file) => inPieces(file, encode);
}

/** The compressor works elsewhere, on a copy, while the next bytes are being made. */
function streaming(file: ByteWriter, compressor: Duplex): ByteWriter {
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

function inPieces(file: ByteWriter, encode: PieceEncoder): ByteWriter {
  const piece = Buffer.allocUnsafeSlow(PIECE_BYTES);
  let filled = 0;
  const flush = async () => {
    await file.write(await encode(piece.subarray(0, filled)));
    filled = 0;
  };
  return {
    async write(bytes) {
      for (let at = 0, length; at < bytes.length; at += length, filled += length) {
        if (filled === PIECE_BYTES) await flush();
        length = Math.min(bytes.length - at, PIECE_BYTES - filled);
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
