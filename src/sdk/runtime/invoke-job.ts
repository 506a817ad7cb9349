// Calls a job's functions, both in a real task and in `testJob`. A call of a synchronous function allocates no
// promise.

import { BadRecord } from "../../values/bad-record.ts";
import { OrderedCallWindow } from "./ordered-call-window.ts";
import type { UntypedJobDefinition, UntypedInputSource, Context } from "../job.ts";
import type { Key } from "../../values/key.ts";
import { isThenable, type EmitScope, type EmitSink, type EmitGuard } from "./emit-guard.ts";

/** A group with more values than this is not buffered, so its `reduce` cannot run concurrently with another group's. */
const MAX_BUFFERED_VALUES = 1000;

export function rejectRecord(reason: string): never {
  throw new BadRecord(String(reason));
}

export interface MapInputBatch {
  records: unknown[];
  /** Whether any of the records may be a `BadRecord`. */
  hasBad: boolean;
  context: Context;
  /** Is called after each async call, because a batch may have many slow calls. */
  onAsyncCallDone?: () => void;
  /** Handles the error that the record at `index` caused. Throws unless the record is set aside as a bad record. */
  onError(error: unknown, index: number): Promise<void>;
}

export class MapRunner {
  readonly #emitGuard: EmitGuard;
  readonly #sink: EmitSink;
  readonly #window: OrderedCallWindow | null;
  /** The scope that synchronous calls share. It is replaced after each async call. */
  #scope: EmitScope;

  constructor({ concurrency = 1 }: UntypedJobDefinition, emitGuard: EmitGuard, sink: EmitSink) {
    this.#emitGuard = emitGuard;
    this.#sink = sink;
    this.#window = concurrency > 1 ? new OrderedCallWindow(concurrency, "map", emitGuard, sink) : null;
    this.#scope = emitGuard.newScope("map", sink);
  }

  async map(map: UntypedInputSource["map"], batch: MapInputBatch): Promise<void> {
    const { records, hasBad, context } = batch;
    let scope = this.#scope;
    for (let index = 0; index < records.length; index++) {
      const record = records[index];
      if (hasBad && record instanceof BadRecord) await batch.onError(record, index);
      else if (this.#window) await this.#startCall(this.#window, map, batch, index);
      else {
        try {
          scope.isOpen = true;
          const result = map(record, scope.emit, context);
          if (result === undefined || !isThenable(result)) {
            scope.isOpen = false;
            continue;
          }
          await result;
          scope = this.#nextScope();
          batch.onAsyncCallDone?.();
        } catch (error) {
          scope = this.#nextScope();
          await batch.onError(error, index);
        }
      }
    }
    this.#emitGuard.throwIfLateEmit();
  }

  async finish(): Promise<void> {
    await this.#window?.finish();
  }

  #nextScope(): EmitScope {
    this.#scope.isOpen = false;
    this.#scope = this.#emitGuard.newScope("map", this.#sink);
    return this.#scope;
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

/** A cursor over sorted pairs, group by group. */
export interface GroupCursor {
  /** Skips the rest of the current group, and returns the next group's first key. Undefined at the end. */
  nextGroup(): Key | undefined;
  hasValue(): boolean;
  nextValue(): unknown;
  /** The key of the value that `nextValue` would return. */
  currentKey(): Key;
}

export interface ReduceOptions {
  emitGuard: EmitGuard;
  sink: EmitSink;
  context: Context;
  /** Makes the error to throw when `reduce` fails on a key. */
  wrapError: (error: unknown, key: Key) => unknown;
  /** Is called between groups, and may return a promise to wait for. */
  betweenGroups: () => Promise<void> | undefined;
}

export async function reduceGroups(
  definition: UntypedJobDefinition,
  groups: GroupCursor,
  { emitGuard, sink, context, wrapError, betweenGroups }: ReduceOptions,
): Promise<void> {
  const { reduce = defaultReduce(definition, groups), concurrency = 1 } = definition;
  const window =
    concurrency > 1 && definition.reduce ? new OrderedCallWindow(concurrency, "reduce", emitGuard, sink) : null;
  let scope = emitGuard.newScope("reduce", sink);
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
        scope = emitGuard.newScope("reduce", sink);
      }
      const values = new GroupValues(buffered, groups);
      const current = scope;
      try {
        current.isOpen = true;
        const result = reduce(key, values, current.emit, context);
        if (result !== undefined && isThenable(result)) {
          await result;
          scope = emitGuard.newScope("reduce", sink);
        }
      } catch (error) {
        throw wrapError(error, key);
      } finally {
        current.isOpen = false;
      }
      values.close();
    }
    emitGuard.throwIfLateEmit();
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

/** The values of one group: first the buffered values, and then the rest from the cursor. */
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

/**
 * Runs `work` between the job's `setup` and `teardown`. If `work` and `teardown` both fail, the first error is
 * thrown.
 */
export async function runWithSetupAndTeardown(
  { setup, teardown }: UntypedJobDefinition,
  context: Context,
  guard: (name: string, call: () => unknown) => Promise<void>,
  work: () => Promise<void>,
): Promise<void> {
  await guard("setup", () => setup?.(context));
  const tearDown = () => guard("teardown", () => teardown?.(context));
  try {
    await work();
  } catch (error) {
    await tearDown().catch(() => {}); // An error in `teardown` must not hide the first error.
    throw error;
  }
  await tearDown();
}
