const TICK_MS = 500;

/** The scheduler's clock. Time in which the tracker was stalled or asleep does not pass on it, so it slows no task. */
export class Pacemaker {
  #countedMs = 0;
  #tickedAtMs = performance.now();

  readonly now = (): number => this.#countedMs + Math.min(performance.now() - this.#tickedAtMs, 2 * TICK_MS);

  /** Returns a function that stops it. */
  start(onTick: () => void): () => void {
    const timer = setInterval(() => {
      [this.#countedMs, this.#tickedAtMs] = [this.now(), performance.now()];
      onTick();
    }, TICK_MS);
    return () => clearInterval(timer);
  }
}
