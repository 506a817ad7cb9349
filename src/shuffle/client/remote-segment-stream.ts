import type { SegmentStream } from "../run-file.ts";

/** Fills `into` with the segment's bytes from `offset` on. */
export type FetchRange = (offset: number, into: Buffer) => Promise<void>;

/**
 * Reads a segment from another worker with double buffering: the next range is fetched while the current one is read.
 */
export class RemoteSegmentStream implements SegmentStream {
  readonly #fetch: FetchRange;
  readonly #size: number;
  readonly #rangeBytes: number;
  /** The ranges that have arrived and have not been read to their end, oldest first. */
  readonly #ranges: Buffer[] = [];
  /** The buffer of a range that has been read, for the next fetch to reuse. */
  #spareBuffer: Buffer | undefined;
  /** How much of the first range has been read. */
  #readOffset = 0;
  #bufferedBytes = 0;
  #requestedBytes = 0;
  #pendingFetch: Promise<void> | null = null;

  constructor(fetch: FetchRange, size: number, rangeBytes: number) {
    this.#fetch = fetch;
    this.#size = size;
    this.#rangeBytes = rangeBytes;
    this.#prefetch();
  }

  prepare(length: number): Promise<void> | undefined {
    if (this.#bufferedBytes >= length) return undefined;
    return (this.#pendingFetch ?? this.#fetchRange()).then(() => this.prepare(length));
  }

  read(into: Buffer): void {
    for (let filled = 0; filled < into.length;) {
      const range = this.#ranges[0]!;
      const copied = range.copy(into, filled, this.#readOffset);
      filled += copied;
      this.#readOffset += copied;
      if (this.#readOffset < range.length) continue;
      this.#spareBuffer = this.#ranges.shift();
      this.#readOffset = 0;
    }
    this.#bufferedBytes -= into.length;
    this.#prefetch();
  }

  close(): void {
    this.#ranges.length = 0;
  }

  #prefetch(): void {
    const isWanted = !this.#pendingFetch && this.#ranges.length <= 1 && this.#requestedBytes < this.#size;
    // A failed fetch stays in `#pendingFetch`, so the next `prepare` that needs its bytes rejects.
    if (isWanted) this.#fetchRange().catch(() => {});
  }

  #fetchRange(): Promise<void> {
    const buffer = this.#spareBuffer ?? Buffer.allocUnsafeSlow(this.#rangeBytes);
    const range = buffer.subarray(0, this.#size - this.#requestedBytes);
    this.#spareBuffer = undefined;
    this.#pendingFetch = this.#fetch(this.#requestedBytes, range).then(() => {
      this.#ranges.push(range);
      this.#bufferedBytes += range.length;
      this.#pendingFetch = null;
    });
    this.#requestedBytes += range.length;
    return this.#pendingFetch;
  }
}
