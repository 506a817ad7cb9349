const TICK_MS = 500;

/**
 * The scheduler's clock. The clock stands still while the tracker is stalled or asleep, so no task seems slow for
 * that.
 */
export class SchedulerClock {
  #elapsedMs = 0;
  #tickedAtMs = performance.now();

  readonly now = (): number => this.#elapsedMs + Math.min(performance.now() - this.#tickedAtMs, 2 * TICK_MS);

  /** Returns a function that stops the ticks. */
  start(onTick: () => void): () => void {
    const timer = setInterval(() => {
      this.#elapsedMs = this.now();
      this.#tickedAtMs = performance.now();
      onTick();
    }, TICK_MS);
    return () => clearInterval(timer);
  }
}
