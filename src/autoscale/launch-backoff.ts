import { launchBackoffMs } from "./sizing.ts";

/** A pool's failed launches. */
export class LaunchBackoff {
  failureCount = 0;
  /** Why the last one failed, until a worker joins. */
  reason: string | null = null;
  retryAt = -Infinity;
  #rounds = 0;

  recordFailure(reason: string, now: number): void {
    this.failureCount++;
    this.reason = reason;
    // Twenty workers that were launched together and fail together are one round.
    if (now >= this.retryAt) this.retryAt = now + launchBackoffMs(++this.#rounds);
  }

  reset(): void {
    [this.reason, this.retryAt, this.#rounds] = [null, -Infinity, 0];
  }

  /** After a failure, one launch at a time tries whether the fault has passed. */
  allowedLaunches(pending: number, now: number): number {
    if (this.reason === null) return Infinity;
    return Number(now >= this.retryAt && pending === 0);
  }
}
