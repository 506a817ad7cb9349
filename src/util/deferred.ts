export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
  reject: (reason: unknown) => void;
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void;
  let reject!: (reason: unknown) => void;
  const promise = new Promise<T>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}

/** Stops waiting when the signal fires. The work itself goes on. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  signal.throwIfAborted();
  const aborted = deferred<never>();
  const stop = () => aborted.reject(signal.reason);
  signal.addEventListener("abort", stop);
  try {
    return await Promise.race([work, aborted.promise]);
  } finally {
    signal.removeEventListener("abort", stop);
  }
}

/** Runs work that has the same key one piece at a time, in the order in which it came. */
export class KeyedMutex {
  readonly #tails = new Map<string, Promise<unknown>>();

  runExclusive<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = this.#tails.get(key)?.then(work, work) ?? work();
    const forget = () => this.#tails.get(key) === result && this.#tails.delete(key);
    this.#tails.set(key, result);
    result.then(forget, forget);
    return result;
  }
}

/** Lets only so many pieces of work run at a time, in the order in which they came. */
export class Semaphore {
  readonly #waiters = new Set<Deferred<void>>();
  #permits: number;

  constructor(permits: number) {
    this.#permits = permits;
  }

  /** The signal ends only the waiting. */
  async withPermit<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    if (this.#permits > 0) this.#permits--;
    else await this.#waitForPermit(signal);
    try {
      return await work();
    } finally {
      const [next] = this.#waiters;
      if (next && this.#waiters.delete(next)) next.resolve();
      else this.#permits++;
    }
  }

  #waitForPermit(signal: AbortSignal | undefined): Promise<void> {
    const waiter = deferred();
    const cancelWait = () => this.#waiters.delete(waiter) && waiter.reject(signal!.reason);
    this.#waiters.add(waiter);
    signal?.addEventListener("abort", cancelWait);
    return waiter.promise.finally(() => signal?.removeEventListener("abort", cancelWait));
  }
}

/** Works on a few items at a time. After a failure it starts no more, and rejects once those under way have ended. */
export async function mapConcurrently<T, R>(
  items: Iterable<T>,
  concurrency: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const [queue, results] = [[...items].entries(), [] as R[]];
  let failure: { error: unknown } | undefined;
  const drainQueue = async () => {
    for (const [index, item] of queue) if (!failure) results[index] = await work(item);
  };
  await Promise.all(
    Array.from({ length: concurrency }, () => drainQueue().catch((error: unknown) => (failure ??= { error }))),
  );
  if (failure) throw failure.error;
  return results;
}
