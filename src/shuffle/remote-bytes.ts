import type { SegmentBytes } from "./run-file.ts";

/** Fills `into` with the segment's bytes from `offset` on. */
export type FetchRange = (offset: number, into: Buffer) => Promise<void>;

/** A segment on another worker, fetched one range ahead of its reader, into buffers that take turns. */
export class RemoteBytes implements SegmentBytes {
  readonly #fetch: FetchRange;
  readonly #size: number;
  readonly #rangeBytes: number;
  readonly #ranges: Buffer[] = [];
  #spare: Buffer | undefined;
  /** What was read of the first range. */
  #skip = 0;
  #held = 0;
  #requested = 0;
  #fetching: Promise<void> | null = null;

  constructor(fetch: FetchRange, size: number, rangeBytes: number) {
    this.#fetch = fetch;
    this.#size = size;
    this.#rangeBytes = rangeBytes;
    this.#fetchAhead();
  }

  prepare(length: number): Promise<void> | undefined {
    if (this.#held >= length) return undefined;
    return (this.#fetching ?? this.#fetchRange()).then(() => this.prepare(length));
  }

  read(into: Buffer): void {
    for (let filled = 0, copied; filled < into.length; filled += copied) {
      const range = this.#ranges[0]!;
      copied = range.copy(into, filled, this.#skip);
      this.#skip += copied;
      if (this.#skip < range.length) continue;
      this.#spare = this.#ranges.shift();
      this.#skip = 0;
    }
    this.#held -= into.length;
    this.#fetchAhead();
  }

  close(): void {
    this.#ranges.length = 0;
  }

  #fetchAhead(): void {
    const isWanted = !this.#fetching && this.#ranges.length <= 1 && this.#requested < this.#size;
    if (isWanted) this.#fetchRange().catch(() => {}); // `prepare` reports it.
  }

  #fetchRange(): Promise<void> {
    const range = (this.#spare ?? Buffer.allocUnsafeSlow(this.#rangeBytes)).subarray(
      0,
      this.#size - this.#requested,
    );
    this.#spare = undefined;
    this.#fetching = this.#fetch(this.#requested, range).then(() => {
      this.#ranges.push(range);
      this.#held += range.length;
      this.#fetching = null;
    });
    this.#requested += range.length;
    return this.#fetching;
  }
}
