import { hashSecret } from "../../net/secrets.ts";

const DEDUPLICATION_WINDOW_MS = 3_600_000;
const MAX_ENTRIES = 20_000;

/** Audits a rejected join only now and then. An outdated worker retries every second, and would fill the audit log. */
export class RefusalDeduplicator {
  readonly #seen = new Set<string>();
  #sinceMs = performance.now();

  /** Returns true about once an hour for the same worker process and the same reason. */
  recordIfNew(session: string, reason: string): boolean {
    if (performance.now() - this.#sinceMs > DEDUPLICATION_WINDOW_MS || this.#seen.size >= MAX_ENTRIES) {
      this.#seen.clear();
      this.#sinceMs = performance.now();
    }
    const key = hashSecret(`${session} ${reason}`);
    if (this.#seen.has(key)) return false;
    this.#seen.add(key);
    return true;
  }
}
