// Calls a job's functions, in a task and in a unit test alike. Those that are not async cost no promise.

import { CallWindow } from "./call-window.ts";
import type { AnyDefinition, AnySource, Context, Key } from "./job.ts";
import { isThenable, type Call, type Sink, type TaskCalls } from "./task-calls.ts";

/** A group with more values than this is not held in memory, and so shares its time with no other. */
const MAX_HELD_VALUES = 1000;

/** A record that could not be read, or that `map` rejected. */
export class BadRecord extends Error {
  /** As it stands in its file, where that is known. */
  readonly text: string | undefined;
  readonly remedy: string | undefined;

  constructor(reason: string, text?: string, remedy?: string) {
    super(reason);
    this.text = text;
    this.remedy = remedy;
  }
}

export function reject(reason: string): never {
  throw new BadRecord(String(reason));
}

export interface Batch {
  records: unknown[];
  /** Whether any of them may be a `BadRecord`. */
  hasBad: boolean;
  context: Context;
  /** After each async call, of which a batch may have many slow ones. */
  onWaited?: () => void;
  /** Hears what the record at an index gave rise to. It returns only if that record is set aside. */
  onError(error: unknown, index: number): Promise<void>;
}

export class MapCaller {
  readonly #calls: TaskCalls;
  readonly #sink: Sink;
  readonly #window: CallWindow | null;
  /** Synchronous calls share it. It is replaced after each async one. */
  #call: Call;

  constructor({ concurrency = 1 }: AnyDefinition, calls: TaskCalls, sink: Sink) {
    this.#calls = calls;
    this.#sink = sink;
    this.#window = concurrency > 1 ? new CallWindow(concurrency, "map", calls, sink) : null;
    this.#call = calls.newCall("map", sink);
  }

  async map(map: AnySource["map"], batch: Batch): Promise<void> {
    const { records, hasBad, context } = batch;
    let call = this.#call;
    for (let index = 0; index < records.length; index++) {
      const record = records[index];
      if (hasBad && record instanceof BadRecord) await batch.onError(record, index);
      else if (this.#window) await this.#startCall(this.#window, map, batch, index);
      else {
        try {
          call.isOpen = true;
          const result = map(record, call.emit, context);
          if (result === undefined || !isThenable(result)) {
            call.isOpen = false;
            continue;
          }
          await result;
          call = this.#nextCall();
          batch.onWaited?.();
        } catch (error) {
          call = this.#nextCall();
          await batch.onError(error, index);
        }
      }
    }
    this.#calls.throwIfLate();
  }

  async finish(): Promise<void> {
    await this.#window?.finish();
  }

  #nextCall(): Call {
    this.#call.isOpen = false;
    this.#call = this.#calls.newCall("map", this.#sink);
    return this.#call;
  }

  #startCall(window: CallWindow, map: AnySource["map"], batch: Batch, index: number): Promise<void> {
    return window.start(
      async (emit) => {
        await map(batch.records[index], emit, batch.context);
        batch.onWaited?.();
      },
      (error) => batch.onError(error, index),
    );
  }
}

/** Sorted pairs, group by group. */
export interface Groups {
  /** Skips what is left of the last group. Undefined at the end. */
  nextGroup(): Key | undefined;
  hasValue(): boolean;
  nextValue(): unknown;
  /** That of the next value. */
  currentKey(): Key;
}

export interface Reducing {
  calls: TaskCalls;
  sink: Sink;
  context: Context;
  /** Makes the error to throw from one that a key gave rise to. */
  explain: (error: unknown, key: Key) => unknown;
  /** Is called between groups, and may return a promise to wait for. */
  pause: () => Promise<void> | undefined;
}

export async function reduceAll(
  definition: AnyDefinition,
  groups: Groups,
  { calls, sink, context, explain, pause }: Reducing,
): Promise<void> {
  const { reduce = defaultReduce(definition, groups), concurrency = 1 } = definition;
  const window = concurrency > 1 && definition.reduce ? new CallWindow(concurrency, "reduce", calls, sink) : null;
  let call = calls.newCall("reduce", sink);
  for (;;) {
    const key = groups.nextGroup();
    if (key === undefined) break;
    const held: unknown[] = [];
    while (window && held.length < MAX_HELD_VALUES && groups.hasValue()) held.push(groups.nextValue());
    if (window && !groups.hasValue()) {
      await window.start(
        (emit) => reduce(key, new Values(held, null), emit, context),
        (error) => Promise.reject(explain(error, key)),
      );
    } else {
      if (window) {
        await window.finish();
        call = calls.newCall("reduce", sink);
      }
      const values = new Values(held, groups);
      const current = call;
      try {
        current.isOpen = true;
        const result = reduce(key, values, current.emit, context);
        if (result !== undefined && isThenable(result)) {
          await result;
          call = calls.newCall("reduce", sink);
        }
      } catch (error) {
        throw explain(error, key);
      } finally {
        current.isOpen = false;
      }
      values.close();
    }
    calls.throwIfLate();
    const waiting = pause();
    if (waiting) await waiting;
  }
  await window?.finish();
}

/** Folds each group if there is a combiner, and otherwise passes every pair on. */
function defaultReduce({ combine }: AnyDefinition, groups: Groups): NonNullable<AnyDefinition["reduce"]> {
  return (key, _values, emit) => {
    if (!combine) while (groups.hasValue()) emit(groups.currentKey(), groups.nextValue());
    else {
      let value = groups.nextValue();
      while (groups.hasValue()) value = combine(value, groups.nextValue());
      emit(key, value);
    }
  };
}

/** Those that are held, and then the rest of the group. */
class Values implements IterableIterator<unknown> {
  readonly #held: unknown[];
  readonly #rest: Groups | null;
  #taken = 0;
  #isSpent = false;

  constructor(held: unknown[], rest: Groups | null) {
    this.#held = held;
    this.#rest = rest;
  }

  [Symbol.iterator](): this {
    if (this.#isSpent)
      throw new Error(
        "A key's values can be gone through only once, and only during its call of reduce. Keep them with [...values]",
      );
    return this;
  }

  next(): IteratorResult<unknown> {
    if (this.#taken < this.#held.length) return { done: false, value: this.#held[this.#taken++] };
    if (!this.#isSpent && this.#rest?.hasValue()) return { done: false, value: this.#rest.nextValue() };
    this.#isSpent = true;
    return { done: true, value: undefined };
  }

  close(): void {
    this.#isSpent = true;
  }
}

/** Runs `work` between the job's set-up and its tear-down. If both fail, the first failure is the one to tell of. */
export async function withinTask(
  { setup, teardown }: AnyDefinition,
  context: Context,
  guard: (name: string, call: () => unknown) => Promise<void>,
  work: () => Promise<void>,
): Promise<void> {
  await guard("setup", () => setup?.(context));
  const tearDown = () => guard("teardown", () => teardown?.(context));
  await work().catch((error: unknown) => tearDown().finally(() => Promise.reject(error)));
  await tearDown();
}
