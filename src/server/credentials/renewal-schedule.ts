const MIN_INTERVAL_MS = 250;
const MAX_INTERVAL_MS = 6 * 3_600_000;
const INITIAL_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 60_000;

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
          this.#dueAtMs = Date.now() + Math.min(INITIAL_BACKOFF_MS * 2 ** this.#failures++, MAX_BACKOFF_MS);
          onFailure(error);
        },
      )
      .finally(() => (this.#isRunning = false));
  }
}
