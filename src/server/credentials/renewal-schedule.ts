import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";

const MIN_INTERVAL_MS = 250;
const MAX_INTERVAL_MS = 6 * 3_600_000;
const RETRY_BACKOFF: BackoffPolicy = { initialMs: 1000, maxMs: 60_000 };

/** Decides when a credential is next renewed: after half of its remaining life, or with backoff after a failure. */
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

  /** Starts `work` if it is due and is not running. A `work` that succeeds must schedule its next run itself. */
  runIfDue(work: () => Promise<void>, onFailure: (error: unknown) => void): void {
    if (this.#isRunning || this.#dueAtMs === null || this.#dueAtMs > Date.now()) return;
    void this.#run(work, onFailure);
  }

  async #run(work: () => Promise<void>, onFailure: (error: unknown) => void): Promise<void> {
    this.#isRunning = true;
    try {
      await work();
      this.#failures = 0;
    } catch (error) {
      this.#failures++;
      this.#dueAtMs = Date.now() + backoffDelayMs(RETRY_BACKOFF, this.#failures);
      onFailure(error);
    } finally {
      this.#isRunning = false;
    }
  }
}
