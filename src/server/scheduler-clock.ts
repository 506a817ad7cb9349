const TICK_MS = 500;

/** The scheduler's clock. Time in which the tracker was stalled or asleep does not pass on it, so it slows no task. */
export class SchedulerClock {
  #elapsedMs = 0;
  #tickedAtMs = performance.now();

  readonly now = (): number => this.#elapsedMs + Math.min(performance.now() - this.#tickedAtMs, 2 * TICK_MS);

  /** Returns a function that stops it. */
  start(onTick: () => void): () => void {
    const timer = setInterval(() => {
      [this.#elapsedMs, this.#tickedAtMs] = [this.now(), performance.now()];
      onTick();
    }, TICK_MS);
    return () => clearInterval(timer);
  }
}
