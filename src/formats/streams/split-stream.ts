// The byte streams through which formats and codecs read an input file.

import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import type { RangeReader } from "../../storage/store.ts";

/** An input file that is open for reads at any position. */
export interface OpenInputFile extends Pick<RangeReader, "read"> {
  path: string;
}

/** A stream that begins at a split's start, and continues past the split's end for as long as it is read. */
export interface SplitStream extends ByteSource {
  /** Whether the bytes of the last read lay beyond the split. No read returns bytes from both sides of the end. */
  readonly isPastEnd: boolean;
  close?(): Promise<unknown>;
}

export const wholeFileSplit = (file: InputFile): InputSplit => ({
  file,
  start: 0,
  length: file.size,
  aligned: true,
});

/** Turns a generator of chunks into a stream. The generator may reuse a chunk's memory once it is resumed. */
export function streamFromChunks(chunks: AsyncGenerator<Uint8Array>): SplitStream {
  let pending: Uint8Array = new Uint8Array(0);
  return {
    isPastEnd: false,
    async read(into) {
      while (pending.length === 0) {
        const next = await chunks.next();
        if (next.done) return 0;
        pending = next.value;
      }
      const length = Math.min(pending.length, into.length);
      into.set(pending.subarray(0, length));
      pending = pending.subarray(length);
      return length;
    },
    close: () => chunks.return(undefined),
  };
}

/** Reads a file in order, from `position` to its end. */
export function byteSourceAt(input: OpenInputFile, position: number): ByteSource {
  return {
    async read(into) {
      const length = await input.read(into, position);
      position += length;
      return length;
    },
  };
}

/** Yields a file from `position` to its end. Each chunk is a new buffer, which the caller may keep. */
export async function* readFileChunks(
  input: OpenInputFile,
  position: number,
  chunkBytes: number,
): AsyncGenerator<Buffer> {
  for (;;) {
    const chunk = Buffer.allocUnsafe(chunkBytes);
    const length = await input.read(chunk, position);
    if (length === 0) return;
    position += length;
    yield chunk.subarray(0, length);
  }
}

/** Reads `source` into `buffer` again and again, and yields the filled part, which is valid until the next one. */
export async function* readBuffersUntilEnd(source: ByteSource, buffer: Buffer): AsyncGenerator<Buffer> {
  for (;;) {
    const length = await source.read(buffer);
    if (length === 0) return;
    yield buffer.subarray(0, length);
  }
}
