// The phases that an attempt goes through before its own work, and a timer for them.

/**
 * In order, though any may take no time. In `wait`, an attempt waits for resources, and a reduce also for the last
 * map.
 */
export const SETUP_PHASES = ["download", "wait", "shuffle"] as const;
export type SetupPhase = (typeof SETUP_PHASES)[number];
export type AttemptPhase = SetupPhase | "work";

export type PhaseTimes = [downloadMs: number, waitMs: number, shuffleMs: number];

export class PhaseTimer {
  readonly #spentMs: Record<AttemptPhase, number> = { download: 0, wait: 0, shuffle: 0, work: 0 };
  #phase: AttemptPhase = "wait";
  #phaseStartMs = performance.now();

  enter(phase: AttemptPhase): void {
    const now = performance.now();
    this.#spentMs[this.#phase] += now - this.#phaseStartMs;
    this.#phase = phase;
    this.#phaseStartMs = now;
  }

  /** The times so far. Undefined while all of them are 0, as they are for most short tasks. */
  read(): PhaseTimes | undefined {
    this.enter(this.#phase);
    const times = SETUP_PHASES.map((phase) => Math.floor(this.#spentMs[phase])) as PhaseTimes;
    return times.some((ms) => ms > 0) ? times : undefined;
  }
}
