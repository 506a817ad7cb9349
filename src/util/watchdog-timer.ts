const MAX_TICK_MS = 1000;

/**
 * Calls back after a stretch of silence. It counts its own ticks and never reads a clock, so time in which this
 * process was asleep, stopped or stalled counts as one tick, however long it was.
 */
export class WatchdogTimer {
  readonly #timer: NodeJS.Timeout;
  #ticks = 0;

  constructor(timeoutMs: number, onTimeout: () => void) {
    const tickMs = Math.min(Math.max(timeoutMs / 10, 25), MAX_TICK_MS);
    // The extra tick is because a reset may come just before a tick. The extra 100 ms is because a task's runner, which
    // is one thing that this class watches, batches its reports for that long.
    const timeoutTicks = Math.ceil((timeoutMs + 100) / tickMs) + 1;
    this.#timer = setInterval(() => {
      this.#ticks++;
      if (this.#ticks === timeoutTicks) onTimeout();
    }, tickMs);
  }

  reset(): void {
    this.#ticks = 0;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
