import pLimit, { type LimitFunction } from "p-limit";
import pMap, { pMapSkip } from "p-map";

/** Limits how many pieces of work run at once. Work that has to wait starts in the order in which it arrived. */
export class Semaphore {
  readonly #limit: LimitFunction;

  constructor(permits: number) {
    this.#limit = pLimit(permits);
  }

  /** The signal cancels the wait for a permit. It does not stop work that has started. */
  withPermit<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (!signal) return this.#limit(work);
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const cancelWait = () => reject(signal.reason);
      signal.addEventListener("abort", cancelWait, { once: true });
      const startUnlessCancelled = () => {
        signal.removeEventListener("abort", cancelWait);
        signal.throwIfAborted();
        return work();
      };
      this.#limit(startUnlessCancelled).then(resolve, reject);
    });
  }
}

/** One mutex for each key. A key takes no memory while no work holds it or waits for it. */
export class KeyedMutex {
  readonly #lastWorkByKey = new Map<string, Promise<unknown>>();

  runExclusive<T>(key: string, work: () => Promise<T>): Promise<T> {
    const previous = this.#lastWorkByKey.get(key);
    const result = previous ? previous.then(work, work) : work();
    this.#lastWorkByKey.set(key, result);
    const forgetIfLast = () => {
      if (this.#lastWorkByKey.get(key) === result) this.#lastWorkByKey.delete(key);
    };
    result.then(forgetIfLast, forgetIfLast);
    return result;
  }
}

/**
 * Maps a few items at a time, and keeps their order. After a failure, no more items start. Unlike a plain `pMap`, the
 * result rejects only when the running items have ended, so that the caller's clean-up cannot race with them.
 */
export async function mapConcurrently<T, R>(
  items: Iterable<T>,
  concurrency: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const errors: unknown[] = [];
  const workUnlessFailed = async (item: T) => {
    if (errors.length > 0) return pMapSkip;
    try {
      return await work(item);
    } catch (error) {
      errors.push(error);
      return pMapSkip;
    }
  };
  const results = await pMap([...items], workUnlessFailed, { concurrency });
  if (errors.length > 0) throw errors[0];
  return results;
}
