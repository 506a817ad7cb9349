// Calls a job's functions, in a task and in a unit test alike. Those that are not async cost no promise.

import { BadRecord } from "../../values/bad-record.ts";
import { OrderedCallWindow } from "./ordered-call-window.ts";
import type { UntypedJobDefinition, UntypedInputSource, Context } from "../job.ts";
import type { Key } from "../../values/key.ts";
import { isThenable, type EmitScope, type EmitSink, type EmitGuard } from "./emit-guard.ts";

/** A group with more values than this is not held in memory, and so shares its time with no other. */
const MAX_BUFFERED_VALUES = 1000;

export function rejectRecord(reason: string): never {
  throw new BadRecord(String(reason));
}

export interface MapInputBatch {
  records: unknown[];
  /** Whether any of them may be a `BadRecord`. */
  hasBad: boolean;
  context: Context;
  /** After each async call, of which a batch may have many slow ones. */
  onAsyncCallDone?: () => void;
  /** Hears what the record at an index gave rise to. It returns only if that record is set aside. */
  onError(error: unknown, index: number): Promise<void>;
}

export class MapRunner {
  readonly #calls: EmitGuard;
  readonly #sink: EmitSink;
  readonly #window: OrderedCallWindow | null;
  /** Synchronous calls share it. It is replaced after each async one. */
  #call: EmitScope;

  constructor({ concurrency = 1 }: UntypedJobDefinition, calls: EmitGuard, sink: EmitSink) {
    this.#calls = calls;
    this.#sink = sink;
    this.#window = concurrency > 1 ? new OrderedCallWindow(concurrency, "map", calls, sink) : null;
    this.#call = calls.newScope("map", sink);
  }

  async map(map: UntypedInputSource["map"], batch: MapInputBatch): Promise<void> {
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
          batch.onAsyncCallDone?.();
        } catch (error) {
          call = this.#nextCall();
          await batch.onError(error, index);
        }
      }
    }
    this.#calls.throwIfLateEmit();
  }

  async finish(): Promise<void> {
    await this.#window?.finish();
  }

  #nextCall(): EmitScope {
    this.#call.isOpen = false;
    this.#call = this.#calls.newScope("map", this.#sink);
    return this.#call;
  }

  #startCall(
    window: OrderedCallWindow,
    map: UntypedInputSource["map"],
    batch: MapInputBatch,
    index: number,
  ): Promise<void> {
    return window.start(
      async (emit) => {
        await map(batch.records[index], emit, batch.context);
        batch.onAsyncCallDone?.();
      },
      (error) => batch.onError(error, index),
    );
  }
}

/** Sorted pairs, group by group. */
export interface GroupCursor {
  /** Skips what is left of the last group. Undefined at the end. */
  nextGroup(): Key | undefined;
  hasValue(): boolean;
  nextValue(): unknown;
  /** That of the next value. */
  currentKey(): Key;
}

export interface ReduceOptions {
  calls: EmitGuard;
  sink: EmitSink;
  context: Context;
  /** Makes the error to throw from one that a key gave rise to. */
  wrapError: (error: unknown, key: Key) => unknown;
  /** Is called between groups, and may return a promise to wait for. */
  betweenGroups: () => Promise<void> | undefined;
}

export async function reduceGroups(
  definition: UntypedJobDefinition,
  groups: GroupCursor,
  { calls, sink, context, wrapError, betweenGroups }: ReduceOptions,
): Promise<void> {
  const { reduce = defaultReduce(definition, groups), concurrency = 1 } = definition;
  const window =
    concurrency > 1 && definition.reduce ? new OrderedCallWindow(concurrency, "reduce", calls, sink) : null;
  let call = calls.newScope("reduce", sink);
  for (;;) {
    const key = groups.nextGroup();
    if (key === undefined) break;
    const buffered: unknown[] = [];
    while (window && buffered.length < MAX_BUFFERED_VALUES && groups.hasValue()) buffered.push(groups.nextValue());
    if (window && !groups.hasValue()) {
      await window.start(
        (emit) => reduce(key, new GroupValues(buffered, null), emit, context),
        (error) => Promise.reject(wrapError(error, key)),
      );
    } else {
      if (window) {
        await window.finish();
        call = calls.newScope("reduce", sink);
      }
      const values = new GroupValues(buffered, groups);
      const current = call;
      try {
        current.isOpen = true;
        const result = reduce(key, values, current.emit, context);
        if (result !== undefined && isThenable(result)) {
          await result;
          call = calls.newScope("reduce", sink);
        }
      } catch (error) {
        throw wrapError(error, key);
      } finally {
        current.isOpen = false;
      }
      values.close();
    }
    calls.throwIfLateEmit();
    const waiting = betweenGroups();
    if (waiting) await waiting;
  }
  await window?.finish();
}

/** Folds each group if there is a combiner, and otherwise passes every pair on. */
function defaultReduce(
  { combine }: UntypedJobDefinition,
  groups: GroupCursor,
): NonNullable<UntypedJobDefinition["reduce"]> {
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
class GroupValues implements IterableIterator<unknown> {
  readonly #buffered: unknown[];
  readonly #rest: GroupCursor | null;
  #nextIndex = 0;
  #isConsumed = false;

  constructor(buffered: unknown[], rest: GroupCursor | null) {
    this.#buffered = buffered;
    this.#rest = rest;
  }

  [Symbol.iterator](): this {
    if (this.#isConsumed)
      throw new Error(
        "A key's values can be gone through only once, and only during its call of reduce. Keep them with [...values]",
      );
    return this;
  }

  next(): IteratorResult<unknown> {
    if (this.#nextIndex < this.#buffered.length) return { done: false, value: this.#buffered[this.#nextIndex++] };
    if (!this.#isConsumed && this.#rest?.hasValue()) return { done: false, value: this.#rest.nextValue() };
    this.#isConsumed = true;
    return { done: true, value: undefined };
  }

  close(): void {
    this.#isConsumed = true;
  }
}

/** Runs `work` between the job's set-up and its tear-down. If both fail, the first failure is the one to tell of. */
export async function runWithSetupAndTeardown(
  { setup, teardown }: UntypedJobDefinition,
  context: Context,
  guard: (name: string, call: () => unknown) => Promise<void>,
  work: () => Promise<void>,
): Promise<void> {
  await guard("setup", () => setup?.(context));
  const tearDown = () => guard("teardown", () => teardown?.(context));
  await work().catch((error: unknown) => tearDown().finally(() => Promise.reject(error)));
  await tearDown();
}
