// The bzip2 codec. The kernels decompress it, and the system's bzip2 program compresses it.

import { createBzip2Stream, findBzip2Program } from "./bzip2-program.ts";
import { allocateBzip2Memory, Bzip2SplitStream } from "./bzip2-split-stream.ts";
import type { CodecImplementation } from "./codec.ts";

export const bzip2Codec: CodecImplementation = {
  createDecompressor(wasm) {
    const memory = allocateBzip2Memory(wasm);
    return (input, split) => new Bzip2SplitStream(memory, input, split);
  },
  createCompressor: () => async (bytes) => {
    const stream = createBzip2Stream();
    stream.end(bytes);
    return Buffer.concat(await stream.toArray());
  },
  createCompressorStream: createBzip2Stream,
  checkCanCompress() {
    findBzip2Program();
  },
};
