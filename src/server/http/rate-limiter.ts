/** Bounds the memory. At this many buckets, all are forgotten, and every caller starts with a full one. */
const MAX_CALLERS = 10_000;

interface TokenBucket {
  requests: number;
  filledAtMs: number;
  refusedAtMs: number;
}

/** A token bucket for each caller. */
export class RateLimiter {
  readonly #buckets = new Map<string, TokenBucket>();

  /**
   * Counts a request against the caller's limit. Over the limit, the first request in each second is `refused` and the
   * others are `refusedAgain`, so that a flood of requests need not flood the audit log.
   */
  consume(caller: string, perSecond: number, burst = perSecond): "allowed" | "refused" | "refusedAgain" {
    const now = performance.now();
    if (this.#buckets.size >= MAX_CALLERS) this.#buckets.clear();
    const bucket = this.#buckets.get(caller) ?? { requests: burst, filledAtMs: now, refusedAtMs: -Infinity };
    this.#buckets.set(caller, bucket);
    bucket.requests = Math.min(bucket.requests + ((now - bucket.filledAtMs) * perSecond) / 1000, burst);
    bucket.filledAtMs = now;
    if (bucket.requests >= 1) {
      bucket.requests--;
      return "allowed";
    }
    if (now - bucket.refusedAtMs < 1000) return "refusedAgain";
    bucket.refusedAtMs = now;
    return "refused";
  }
}
