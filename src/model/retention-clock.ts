// Decides what is old enough to delete, without trusting the system clock.
//
// The system clock's offset is its reading minus the time that has really passed. Expiry uses the lowest offset that
// was seen during the retention period. So a jump ahead deletes nothing early. A jump back, during which new records
// get old dates, does not either. Time that passed unobserved looks like a jump ahead, and does not count.

import { assertDefined } from "../util/assert.ts";

/** Offsets that differ by less than this are merged. */
const TOLERANCE_MS = 1000;
const MAX_OFFSETS = 16;

export interface RetentionClockState {
  elapsedMs: number;
  /** Both numbers rise along the list. */
  offsets: [offsetMs: number, lastSeenAtElapsedMs: number][];
}

/** The state for records that have had no retention clock so far. `dateMs` is the date of the newest record. */
export const initialRetentionState = (dateMs: number): RetentionClockState => ({
  elapsedMs: 0,
  offsets: [[dateMs, 0]],
});

export class RetentionClock {
  readonly #offsets: RetentionClockState["offsets"];
  readonly #originMs: number;

  constructor({ elapsedMs, offsets }: RetentionClockState) {
    this.#offsets = structuredClone(offsets);
    this.#originMs = performance.now() - elapsedMs;
  }

  /** The system clock's reading. A record that is dated with it is kept for its whole period. */
  readonly now = (): number => {
    const dateMs = Date.now();
    const elapsedMs = this.#elapsedMs;
    const offsets = this.#offsets;
    let offsetMs = dateMs - elapsedMs;
    const mergedFromMs = offsetMs - TOLERANCE_MS;
    while (offsets.length > 0 && offsets.at(-1)![0] >= mergedFromMs) {
      const [mergedOffsetMs] = offsets.pop()!;
      offsetMs = Math.min(offsetMs, mergedOffsetMs);
    }
    offsets.push([offsetMs, elapsedMs]);
    if (offsets.length > MAX_OFFSETS) this.#mergeClosestOffsets();
    return dateMs;
  };

  /** Records that are dated before the result have been kept for at least `keepMs`. */
  cutoffMs(keepMs: number): number {
    this.now();
    const startMs = this.#offsets.at(-1)![1] - keepMs;
    const lowest = this.#offsets.find(([, lastSeenAtMs]) => lastSeenAtMs >= startMs);
    const [offsetMs] = assertDefined(lowest, "the newest offset was seen during the retention period");
    return startMs + offsetMs;
  }

  state(): RetentionClockState {
    this.now();
    return { elapsedMs: this.#offsets.at(-1)![1], offsets: structuredClone(this.#offsets) };
  }

  get #elapsedMs(): number {
    return Math.floor(performance.now() - this.#originMs);
  }

  /** Merges the two closest offsets into one. The lower offset takes the later time, which can only delay an expiry. */
  #mergeClosestOffsets(): void {
    const offsets = this.#offsets;
    const gaps = offsets.slice(1).map(([offsetMs], index) => offsetMs - offsets[index]![0]);
    const lower = gaps.indexOf(Math.min(...gaps));
    offsets.splice(lower, 2, [offsets[lower]![0], offsets[lower + 1]![1]]);
  }
}
