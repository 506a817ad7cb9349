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
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const turn = this.#last.get(key)?.then(work, work) ?? work();
    const forget = () => this.#last.get(key) === turn && this.#last.delete(key);
    this.#last.set(key, turn);
    turn.then(forget, forget);
    return turn;
  }
}

/** Lets only so many pieces of work run at a time, in the order in which they came. */
export class Gate {
  readonly #waiting = new Set<Deferred<void>>();
  #places: number;

  constructor(places: number) {
    this.#places = places;
  }

  /** The signal ends only the waiting. */
  async pass<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    if (this.#places > 0) this.#places--;
    else await this.#wait(signal);
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next && this.#waiting.delete(next)) next.resolve();
      else this.#places++;
    }
  }

  #wait(signal: AbortSignal | undefined): Promise<void> {
    const turn = deferred();
    const leave = () => this.#waiting.delete(turn) && turn.reject(signal!.reason);
    this.#waiting.add(turn);
    signal?.addEventListener("abort", leave);
    return turn.promise.finally(() => signal?.removeEventListener("abort", leave));
  }
}

/** Works on a few items at a time. After a failure it starts no more, and rejects once those under way have ended. */
export async function mapAtOnce<T, R>(
  items: Iterable<T>,
  atOnce: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const [queue, results] = [[...items].entries(), [] as R[]];
  let failure: { error: unknown } | undefined;
  const takeSome = async () => {
    for (const [index, item] of queue) if (!failure) results[index] = await work(item);
  };
  await Promise.all(
    Array.from({ length: atOnce }, () => takeSome().catch((error: unknown) => (failure ??= { error }))),
  );
  if (failure) throw failure.error;
  return results;
}
