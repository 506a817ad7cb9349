// An `emit` function works only during the call that it was passed to. A record that was emitted later would be lost
// or out of order, so a late emit fails the task. To be sure that no late emit can follow, a task does not end while
// unawaited work still holds an `emit`.

import { createHook } from "node:async_hooks";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { HowdahError } from "../../model/errors.ts";
import { MAX_UNAWAITED_WORK_MS } from "../../model/limits.ts";
import { jobStackFramesOf } from "./load-bundle.ts";
import { assertDefined } from "../../util/assert.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";

export type EmitFunction = (keyOrRecord: unknown, value?: unknown) => void;

/** The destination of a job's records: the shuffle, or an output. */
export interface EmitSink {
  write(keyOrRecord: unknown, value: unknown, isPair: boolean): void;
  /** Copies a key, a value or a record, so that `write` can be given it later with the same result. */
  copy(emitted: unknown): unknown;
}

/** The `emit` function of one async call, or of any number of synchronous calls. */
export interface EmitScope {
  readonly emit: EmitFunction;
  /** Whether the job's function is running, or is being awaited. */
  isOpen: boolean;
}

const CHECK_BACKOFF: BackoffPolicy = { initialMs: 20, maxMs: 500 };
const AWAIT_REMEDY =
  "Await all that the function starts. forEach(async …) waits for nothing: use for…of with await, or Promise.all.";

/** Gives out the `emit` functions of one task. */
export class EmitGuard {
  readonly #idleResources: string[];
  /** Every `emit` refers to this object, so no `emit` is left once this object has been garbage-collected. */
  #gcSentinel: { guard: EmitGuard } | null = { guard: this };
  #latestScope: EmitScope | undefined;
  #lateEmitError: HowdahError | undefined;
  #hasSucceeded = false;
  #hasStartedAsyncWork = false;
  /** Notices the job's first timer, request or promise. Most jobs start none, and then there is nothing to wait for. */
  readonly #hook = createHook({
    init: () => {
      if (!this.#latestScope?.isOpen) return;
      this.#hasStartedAsyncWork = true;
      this.#hook.disable();
    },
  });

  /** `idleResources` are the entries of `process.getActiveResourcesInfo()` that are not the job's. */
  constructor(idleResources: string[]) {
    this.#idleResources = idleResources;
  }

  /** Runs the task, and fails it if a record was emitted too late or still could be. */
  async watch(task: () => Promise<void>): Promise<void> {
    this.#hook.enable();
    try {
      await task();
    } catch (error) {
      throw this.#lateEmitError ?? error;
    } finally {
      this.#hook.disable();
    }
    if (this.#hasStartedAsyncWork) await this.#waitForPendingEmits();
    this.throwIfLateEmit();
    this.#hasSucceeded = true;
  }

  /** Makes a scope that starts closed. `name` is the name of the job's function, for error messages. */
  newScope(name: string, sink: EmitSink): EmitScope {
    const sentinel = assertDefined(this.#gcSentinel, "no call starts after the task's last call has ended");
    const scope: EmitScope = {
      isOpen: false,
      emit(keyOrRecord, value) {
        if (scope.isOpen) sink.write(keyOrRecord, value, arguments.length > 1);
        else sentinel.guard.#recordLateEmit(name);
      },
    };
    this.#latestScope = scope;
    return scope;
  }

  /** Calls one of the job's functions with a new `emit`. */
  async run(name: string, sink: EmitSink, use: (emit: EmitFunction) => unknown): Promise<void> {
    const scope = this.newScope(name, sink);
    scope.isOpen = true;
    try {
      const result = use(scope.emit);
      if (isThenable(result)) await result;
    } finally {
      scope.isOpen = false;
    }
  }

  throwIfLateEmit(): void {
    if (this.#lateEmitError) throw this.#lateEmitError;
  }

  /**
   * Saves the error for `watch` to throw, because throwing into unawaited work would end the process with a less
   * useful message. Once the task has succeeded, throwing here is the only way to report the error.
   */
  #recordLateEmit(name: string): void {
    const message = `The job called emit after its ${name} had returned, so what it emitted would be lost.`;
    this.#lateEmitError ??= new HowdahError("BAD_JOB", message, {
      remedy: AWAIT_REMEDY,
      stack: jobStackFramesOf(new Error()).join("\n"),
    });
    if (this.#hasSucceeded) throw this.#lateEmitError;
  }

  async #waitForPendingEmits(): Promise<void> {
    const sentinel = new WeakRef(this.#gcSentinel!);
    this.#gcSentinel = null;
    this.#latestScope = undefined;
    garbageCollector ??= exposeGarbageCollector();
    const collectGarbage = await garbageCollector;
    const deadline = performance.now() + MAX_UNAWAITED_WORK_MS;
    let wasIdle = false;
    await nextTurn();
    for (let checks = 1; !this.#lateEmitError; checks++) {
      collectGarbage();
      if (!sentinel.deref()) return;
      // A job may keep an `emit` in a variable. That is harmless once nothing is left that could call it.
      const isIdle = !hasExtraResources(process.getActiveResourcesInfo(), this.#idleResources);
      if (isIdle && wasIdle) return;
      wasIdle = isIdle;
      if (performance.now() > deadline) throw unawaitedWorkError();
      await sleep(backoffDelayMs(CHECK_BACKOFF, checks));
    }
  }
}

export const isThenable = (result: unknown): result is PromiseLike<unknown> =>
  typeof (result as PromiseLike<unknown> | null | undefined)?.then === "function";

function hasExtraResources(resources: string[], baseline: string[]): boolean {
  const countIn = (list: string[], kind: string) => list.filter((each) => each === kind).length;
  return [...new Set(resources)].some((kind) => countIn(resources, kind) > countIn(baseline, kind));
}

function unawaitedWorkError(): HowdahError {
  const message = `Work that the job did not await could still emit, ${MAX_UNAWAITED_WORK_MS / 1000} s after the task's last call.`;
  return new HowdahError("BAD_JOB", message, {
    remedy: `${AWAIT_REMEDY} Stop timers and close connections in teardown.`,
  });
}

let garbageCollector: Promise<() => void> | undefined;

async function exposeGarbageCollector(): Promise<() => void> {
  const [v8, vm] = await Promise.all([import("node:v8"), import("node:vm")]);
  v8.setFlagsFromString("--expose-gc");
  return vm.runInNewContext("gc") as () => void;
}
