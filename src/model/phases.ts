// What an attempt goes through before its own work, in this order. Any of them may take no time.

/** It waits for room on its worker, and a reduce also for the last map. */
export const PRELUDES = ["download", "wait", "shuffle"] as const;
export type Prelude = (typeof PRELUDES)[number];
export type Phase = Prelude | "work";

export type PhaseTimes = [downloadMs: number, waitMs: number, shuffleMs: number];

export class PhaseClock {
  readonly #spent: Record<Phase, number> = { download: 0, wait: 0, shuffle: 0, work: 0 };
  #phase: Phase = "wait";
  #sinceMs = performance.now();

  enter(phase: Phase): void {
    const now = performance.now();
    this.#spent[this.#phase] += now - this.#sinceMs;
    [this.#phase, this.#sinceMs] = [phase, now];
  }

  /** So far. Undefined while there is nothing to tell, as for most short tasks. */
  read(): PhaseTimes | undefined {
    this.enter(this.#phase);
    const times = PRELUDES.map((phase) => Math.floor(this.#spent[phase])) as PhaseTimes;
    return times.some((ms) => ms > 0) ? times : undefined;
  }
}
