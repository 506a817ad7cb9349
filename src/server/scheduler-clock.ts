const TICK_MS = 500;

/**
 * The scheduler's clock. A stall or a sleep of the tracker advances it by two ticks at most, so that tasks do not seem
 * slow because of it.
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
