/** Exponential backoff: the delay doubles with each failure, from `initialMs` up to `maxMs`. */
export interface BackoffPolicy {
  initialMs: number;
  maxMs: number;
  /** The range of a random factor for each delay, so that clients that failed together do not retry together. */
  jitter?: readonly [min: number, max: number];
}

/** Returns the delay that follows a number of consecutive failures. The first failure is number 1. */
export function backoffDelayMs({ initialMs, maxMs, jitter }: BackoffPolicy, failures: number): number {
  const delayMs = Math.min(initialMs * 2 ** (failures - 1), maxMs);
  if (!jitter) return delayMs;
  const [min, max] = jitter;
  return delayMs * (min + Math.random() * (max - min));
}
