const SUPPRESSION_WINDOW_MS = 60_000;
const MAX_DISTINCT_WARNINGS = 1000;

interface WarningLog {
  warn(fields: object, message: string): void;
}

/** Logs a warning the first time, and after that once a minute, with how often it came. */
export class ThrottledLog {
  readonly #log: WarningLog;
  readonly #recent = new Map<string, { fields: object; message: string; count: number }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(log: WarningLog) {
    this.#log = log;
  }

  warn(fields: object, message: string): void {
    const key = JSON.stringify([message, fields]);
    const seen = this.#recent.get(key);
    if (seen) {
      seen.count++;
      return;
    }
    if (this.#recent.size >= MAX_DISTINCT_WARNINGS) this.flush();
    this.#recent.set(key, { fields, message, count: 0 });
    this.#log.warn({ ...fields, count: 1 }, message);
    this.#timer ??= setTimeout(() => this.flush(), SUPPRESSION_WINDOW_MS).unref();
  }

  flush(): void {
    clearTimeout(this.#timer);
    for (const [key, seen] of this.#recent) {
      if (seen.count === 0) this.#recent.delete(key);
      else this.#log.warn({ ...seen.fields, count: seen.count }, `${seen.message}, again`);
      seen.count = 0;
    }
    this.#timer = this.#recent.size > 0 ? setTimeout(() => this.flush(), SUPPRESSION_WINDOW_MS).unref() : undefined;
  }
}
