const SHORTEST_GAP_MS = 250;
const LONGEST_GAP_MS = 6 * 3_600_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;

/** When something that expires is next seen to: after half the time that it has left, or after a failure in a while. */
export class Renewal {
  #atMs: number | null = 0;
  #isBusy = false;
  #failures = 0;

  plan(expiresAtMs: number): void {
    this.#atMs = Date.now() + Math.min(Math.max((expiresAtMs - Date.now()) / 2, SHORTEST_GAP_MS), LONGEST_GAP_MS);
  }

  at(atMs: number | null): void {
    this.#atMs = atMs;
  }

  /** `work` says when it is due again. */
  runIfDue(work: () => Promise<void>, onFailure: (error: unknown) => void): void {
    if (this.#isBusy || this.#atMs === null || this.#atMs > Date.now()) return;
    this.#isBusy = true;
    void work()
      .then(
        () => (this.#failures = 0),
        (error: unknown) => {
          this.#atMs = Date.now() + Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LONGEST_RETRY_MS);
          onFailure(error);
        },
      )
      .finally(() => (this.#isBusy = false));
  }
}
