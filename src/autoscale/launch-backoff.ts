import { backOffMs } from "./sizing.ts";

/** A pool's failed launches. */
export class Setbacks {
  total = 0;
  /** Why the last one failed, until a worker joins. */
  reason: string | null = null;
  retryAt = -Infinity;
  #rounds = 0;

  note(reason: string, now: number): void {
    this.total++;
    this.reason = reason;
    // Twenty workers that were launched together and fail together are one round.
    if (now >= this.retryAt) this.retryAt = now + backOffMs(++this.#rounds);
  }

  clear(): void {
    [this.reason, this.retryAt, this.#rounds] = [null, -Infinity, 0];
  }

  /** After a failure, one launch at a time tries whether the fault has passed. */
  mostLaunches(coming: number, now: number): number {
    if (this.reason === null) return Infinity;
    return Number(now >= this.retryAt && coming === 0);
  }
}
