// An `emit` works only while the call that it was given to lasts. A later one would be lost or out of order, so it
// fails the task. To be sure that none can follow, a task does not end while unawaited work still holds an `emit`.

import { createHook } from "node:async_hooks";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { HowdahError } from "../../model/errors.ts";
import { MAX_UNAWAITED_WORK_MS } from "../../model/limits.ts";
import { jobStackFramesOf } from "./load-bundle.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";

export type EmitFunction = (keyOrRecord: unknown, value?: unknown) => void;

/** Where what a job emits goes: the shuffle, or an output. */
export interface EmitSink {
  write(keyOrRecord: unknown, value: unknown, isPair: boolean): void;
  /** A copy of a key, a value or a record, which `write` treats as it would the original. */
  copy(emitted: unknown): unknown;
}

/** The `emit` of one async call, or of any number of synchronous ones. */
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
  /** Every `emit` refers to this object, so none is left once it has been garbage-collected. */
  #gcSentinel: { calls: EmitGuard } | null = { calls: this };
  #latestScope: EmitScope | undefined;
  #lateEmitError: HowdahError | undefined;
  #hasSucceeded = false;
  #hasStartedAsyncWork = false;
  /** Most jobs start no timer, request or promise, and then there is nothing to wait for. */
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

  /** Runs the task, and fails it if anything was or could yet be emitted too late. */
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

  /** The call starts closed. `name` is that of the job's function. */
  newScope(name: string, sink: EmitSink): EmitScope {
    const shared = this.#gcSentinel!;
    const call: EmitScope = {
      isOpen: false,
      emit(keyOrRecord, value) {
        if (call.isOpen) sink.write(keyOrRecord, value, arguments.length > 1);
        else shared.calls.#recordLateEmit(name);
      },
    };
    this.#latestScope = call;
    return call;
  }

  /** Calls a function of the job's with an `emit` of its own. */
  async run(name: string, sink: EmitSink, use: (emit: EmitFunction) => unknown): Promise<void> {
    const call = this.newScope(name, sink);
    call.isOpen = true;
    try {
      const result = use(call.emit);
      if (isThenable(result)) await result;
    } finally {
      call.isOpen = false;
    }
  }

  throwIfLateEmit(): void {
    if (this.#lateEmitError) throw this.#lateEmitError;
  }

  /** It does not throw into unawaited work, where the error would end the process with less to say. */
  #recordLateEmit(name: string): void {
    const message = `The job called emit after its ${name} had returned, so what it emitted would be lost.`;
    this.#lateEmitError ??= new HowdahError("BAD_JOB", message, {
      remedy: AWAIT_REMEDY,
      stack: jobStackFramesOf(new Error()).join("\n"),
    });
    if (this.#hasSucceeded) throw this.#lateEmitError;
  }

  async #waitForPendingEmits(): Promise<void> {
    const shared = new WeakRef(this.#gcSentinel!);
    this.#gcSentinel = null;
    this.#latestScope = undefined;
    const collectGarbage = await (garbageCollector ??= exposeGarbageCollector());
    const deadline = performance.now() + MAX_UNAWAITED_WORK_MS;
    let wasIdle = false;
    await nextTurn();
    for (let checks = 1; !this.#lateEmitError; checks++) {
      collectGarbage();
      if (!shared.deref()) return;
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
