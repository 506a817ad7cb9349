import type { InputFile, InputSplit } from "../../model/attempts/task-work.ts";
import type { RangeReader } from "../../storage/store.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";

/** A planned file, open, with a report of how far it has been read. */
export interface OpenInputFile extends Pick<RangeReader, "read"> {
  path: string;
}

/** A stream that starts at a split's start, and runs on past its end for as long as it is read. */
export interface SplitStream extends ByteSource {
  /** Whether the last read lay beyond the split. No read lies on both sides. */
  readonly isPastEnd: boolean;
  close?(): Promise<unknown>;
}

export const wholeFileSplit = (file: InputFile): InputSplit => ({
  file,
  start: 0,
  length: file.size,
  aligned: true,
});

/** Reads whatever a generator yields. A chunk may be reused once the generator is resumed. */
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
