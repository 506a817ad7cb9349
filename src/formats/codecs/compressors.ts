// Compression of output with any codec.

import { once } from "node:events";
import type { Duplex } from "node:stream";
import type { Codec } from "../../model/codecs.ts";
import { MiB } from "../../model/limits.ts";
import type { ByteWriter } from "../../storage/store.ts";
import { assert } from "../../util/assert.ts";
import type { TextCodec } from "../descriptor/format.ts";
import type { BufferCompressor } from "./codec.ts";
import { loadCodec } from "./load-codec.ts";

/** Each buffer is compressed by itself, and zstd gains little from looking further back than this. */
const COMPRESSION_BUFFER_BYTES = 4 * MiB;

/**
 * Loads the files that a codec's compressor needs. A runner does so before it switches to the job's account, which may
 * not be able to read Howdah's own files.
 */
export async function preloadCompressor(codec: Codec): Promise<void> {
  const implementation = await loadCodec(codec);
  await implementation.preloadCompressor?.();
}

/** Throws if this machine cannot compress with the codec. */
export async function checkCanCompress(codec: Codec): Promise<void> {
  const implementation = await loadCodec(codec);
  implementation.checkCanCompress?.();
}

export async function createBufferCompressor(codec: Codec, level?: number): Promise<BufferCompressor> {
  const implementation = await loadCodec(codec);
  return implementation.createCompressor(level);
}

/** Returns a compressor for the output of a TypeScript job, whose `emit` cannot wait. */
export async function createSynchronousCompressor(codec: TextCodec): Promise<(bytes: Buffer) => Buffer> {
  const compress = await createBufferCompressor(codec);
  return (bytes) => {
    const compressed = compress(bytes);
    assert(!(compressed instanceof Promise), "the codecs of TypeScript jobs compress synchronously");
    return compressed;
  };
}

/** Returns a function that wraps a file, so that everything written to the file is compressed. */
export async function createFileCompressor(
  codec: Codec,
  level?: number,
): Promise<(file: ByteWriter) => ByteWriter> {
  const implementation = await loadCodec(codec);
  const createStream = implementation.createCompressorStream?.bind(implementation);
  if (createStream) return (file) => compressThroughStream(file, createStream(level));
  const compress = await implementation.createCompressor(level);
  return (file) => compressInBuffers(file, compress);
}

/** The stream compresses a copy of each write in parallel, while the task produces the next bytes. */
function compressThroughStream(file: ByteWriter, compressor: Duplex): ByteWriter {
  const copyToFile = async () => {
    for await (const chunk of compressor) await file.write(chunk as Buffer);
  };
  const written = copyToFile();
  // The next `write` or `finish` reports a failure.
  const settled = written.catch(() => {});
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

function compressInBuffers(file: ByteWriter, compress: BufferCompressor): ByteWriter {
  const buffer = Buffer.allocUnsafeSlow(COMPRESSION_BUFFER_BYTES);
  let filled = 0;
  const flush = async () => {
    await file.write(await compress(buffer.subarray(0, filled)));
    filled = 0;
  };
  return {
    async write(bytes) {
      let copied = 0;
      while (copied < bytes.length) {
        if (filled === COMPRESSION_BUFFER_BYTES) await flush();
        const length = Math.min(bytes.length - copied, COMPRESSION_BUFFER_BYTES - filled);
        buffer.set(bytes.subarray(copied, copied + length), filled);
        copied += length;
        filled += length;
      }
    },
    async finish() {
      await flush();
      await file.finish();
    },
    close: () => file.close(),
  };
}
