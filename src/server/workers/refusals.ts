import { hashOfSecret } from "../../net/secrets.ts";

const REMEMBER_MS = 3_600_000;
const MAX_REMEMBERED = 20_000;

/** Keeps workers that an upgrade has left behind from filling the audit log, at a record a second each. */
export class RecentRefusals {
  readonly #seen = new Set<string>();
  #sinceMs = performance.now();

  /** True about once an hour for the same worker's process and the same reason. */
  isNews(session: string, reason: string): boolean {
    if (performance.now() - this.#sinceMs > REMEMBER_MS || this.#seen.size >= MAX_REMEMBERED) {
      this.#seen.clear();
      this.#sinceMs = performance.now();
    }
    const key = hashOfSecret(`${session} ${reason}`);
    if (this.#seen.has(key)) return false;
    this.#seen.add(key);
    return true;
  }
}
