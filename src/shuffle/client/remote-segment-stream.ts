import type { SegmentStream } from "../run-file.ts";

/** Fills `into` with the segment's bytes from `offset` on. */
export type FetchRange = (offset: number, into: Buffer) => Promise<void>;

/** A segment on another worker, fetched one range ahead of its reader, into buffers that take turns. */
export class RemoteSegmentStream implements SegmentStream {
  readonly #fetch: FetchRange;
  readonly #size: number;
  readonly #rangeBytes: number;
  readonly #ranges: Buffer[] = [];
  #spareBuffer: Buffer | undefined;
  /** What was read of the first range. */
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
    for (let filled = 0, copied; filled < into.length; filled += copied) {
      const range = this.#ranges[0]!;
      copied = range.copy(into, filled, this.#readOffset);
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
    if (isWanted) this.#fetchRange().catch(() => {}); // `prepare` reports it.
  }

  #fetchRange(): Promise<void> {
    const range = (this.#spareBuffer ?? Buffer.allocUnsafeSlow(this.#rangeBytes)).subarray(
      0,
      this.#size - this.#requestedBytes,
    );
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
