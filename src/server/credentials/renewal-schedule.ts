import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";

const MIN_INTERVAL_MS = 250;
const MAX_INTERVAL_MS = 6 * 3_600_000;
const RETRY_BACKOFF: BackoffPolicy = { initialMs: 1000, maxMs: 60_000 };

/** When something that expires is next seen to: after half the time that it has left, or after a failure in a while. */
export class RenewalSchedule {
  #dueAtMs: number | null = 0;
  #isRunning = false;
  #failures = 0;

  scheduleBeforeExpiry(expiresAtMs: number): void {
    this.#dueAtMs =
      Date.now() + Math.min(Math.max((expiresAtMs - Date.now()) / 2, MIN_INTERVAL_MS), MAX_INTERVAL_MS);
  }

  scheduleAt(atMs: number | null): void {
    this.#dueAtMs = atMs;
  }

  /** `work` says when it is due again. */
  runIfDue(work: () => Promise<void>, onFailure: (error: unknown) => void): void {
    if (this.#isRunning || this.#dueAtMs === null || this.#dueAtMs > Date.now()) return;
    this.#isRunning = true;
    void work()
      .then(
        () => (this.#failures = 0),
        (error: unknown) => {
          this.#failures++;
          this.#dueAtMs = Date.now() + backoffDelayMs(RETRY_BACKOFF, this.#failures);
          onFailure(error);
        },
      )
      .finally(() => (this.#isRunning = false));
  }
}
