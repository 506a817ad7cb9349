import { launchBackoffMs } from "./sizing.ts";

/** Delays a pool's launches after failures, with exponential backoff. */
export class LaunchBackoff {
  failureCount = 0;
  /** Why the last launch failed. It is cleared when a worker joins. */
  reason: string | null = null;
  retryAt = -Infinity;
  /** How many times the delay has been set since the last reset. The delay doubles with each round. */
  #rounds = 0;

  recordFailure(reason: string, now: number): void {
    this.failureCount++;
    this.reason = reason;
    // Workers that were launched together and fail together lengthen the delay only once.
    if (now < this.retryAt) return;
    this.#rounds++;
    this.retryAt = now + launchBackoffMs(this.#rounds);
  }

  reset(): void {
    this.reason = null;
    this.retryAt = -Infinity;
    this.#rounds = 0;
  }

  /** After a failure, only one launch at a time is allowed, to test whether the fault has passed. */
  allowedLaunches(pending: number, now: number): number {
    if (this.reason === null) return Infinity;
    return now >= this.retryAt && pending === 0 ? 1 : 0;
  }
}
