import type { RangeReader } from "../../storage/store.ts";
import type { ByteSource } from "../../records/streams.ts";

/** A planned file, open, with a report of how far it has been read. */
export interface OpenInput extends Pick<RangeReader, "read"> {
  path: string;
}

/** A stream that starts at a split's start, and runs on past its end for as long as it is read. */
export interface SplitBytes extends ByteSource {
  /** Whether the last read lay beyond the split. No read lies on both sides. */
  readonly pastEnd: boolean;
  close?(): Promise<unknown>;
}

/** Reads whatever a generator yields. A chunk may be reused once the generator is resumed. */
export function readChunks(chunks: AsyncGenerator<Uint8Array>): SplitBytes {
  let held: Uint8Array = new Uint8Array(0);
  return {
    pastEnd: false,
    async read(into) {
      while (held.length === 0) {
        const next = await chunks.next();
        if (next.done) return 0;
        held = next.value;
      }
      const length = Math.min(held.length, into.length);
      into.set(held.subarray(0, length));
      held = held.subarray(length);
      return length;
    },
    close: () => chunks.return(undefined),
  };
}

export async function* fileChunks(input: OpenInput, position: number, chunkBytes: number): AsyncGenerator<Buffer> {
  for (;;) {
    const chunk = Buffer.allocUnsafe(chunkBytes);
    const length = await input.read(chunk, position);
    if (length === 0) return;
    position += length;
    yield chunk.subarray(0, length);
  }
}
