// An `emit` works only while the call that it was given to lasts. A later one would be lost or out of order, so it
// fails the task. To be sure that none can follow, a task does not end while unawaited work still holds an `emit`.

import { createHook } from "node:async_hooks";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { HowdahError } from "../model/errors.ts";
import { MAX_UNAWAITED_WORK_MS } from "../model/limits.ts";
import { framesOf } from "./loading.ts";

export type Emitter = (keyOrRecord: unknown, value?: unknown) => void;

/** Where what a job emits goes: the shuffle, or an output. */
export interface Sink {
  write(keyOrRecord: unknown, value: unknown, isPair: boolean): void;
  /** A copy of a key, a value or a record, which `write` treats as it would the original. */
  copy(emitted: unknown): unknown;
}

/** The `emit` of one async call, or of any number of synchronous ones. */
export interface Call {
  readonly emit: Emitter;
  /** Whether the job's function is running, or is being awaited. */
  isOpen: boolean;
}

const FIRST_WAIT_MS = 20;
const LONGEST_WAIT_MS = 500;
const REMEDY =
  "Await all that the function starts. forEach(async …) waits for nothing: use for…of with await, or Promise.all.";

/** Gives out the `emit` functions of one task. */
export class TaskCalls {
  readonly #idleResources: string[];
  /** Every `emit` refers to this object, so none is left once it has been garbage-collected. */
  #shared: { calls: TaskCalls } | null = { calls: this };
  #latest: Call | undefined;
  #lateEmit: HowdahError | undefined;
  #hasSucceeded = false;
  #hasStartedAsyncWork = false;
  /** Most jobs start no timer, request or promise, and then there is nothing to wait for. */
  readonly #hook = createHook({
    init: () => {
      if (!this.#latest?.isOpen) return;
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
      throw this.#lateEmit ?? error;
    } finally {
      this.#hook.disable();
    }
    if (this.#hasStartedAsyncWork) await this.#awaitLastEmit();
    this.throwIfLate();
    this.#hasSucceeded = true;
  }

  /** The call starts closed. `name` is that of the job's function. */
  newCall(name: string, sink: Sink): Call {
    const shared = this.#shared!;
    const call: Call = {
      isOpen: false,
      emit(keyOrRecord, value) {
        if (call.isOpen) sink.write(keyOrRecord, value, arguments.length > 1);
        else shared.calls.#noteLateEmit(name);
      },
    };
    this.#latest = call;
    return call;
  }

  /** Calls a function of the job's with an `emit` of its own. */
  async run(name: string, sink: Sink, use: (emit: Emitter) => unknown): Promise<void> {
    const call = this.newCall(name, sink);
    call.isOpen = true;
    try {
      const result = use(call.emit);
      if (isThenable(result)) await result;
    } finally {
      call.isOpen = false;
    }
  }

  throwIfLate(): void {
    if (this.#lateEmit) throw this.#lateEmit;
  }

  /** It does not throw into unawaited work, where the error would end the process with less to say. */
  #noteLateEmit(name: string): void {
    const message = `The job called emit after its ${name} had returned, so what it emitted would be lost.`;
    this.#lateEmit ??= new HowdahError("BAD_JOB", message, {
      remedy: REMEDY,
      stack: framesOf(new Error()).join("\n"),
    });
    if (this.#hasSucceeded) throw this.#lateEmit;
  }

  async #awaitLastEmit(): Promise<void> {
    const shared = new WeakRef(this.#shared!);
    this.#shared = null;
    this.#latest = undefined;
    const collectGarbage = await (garbageCollector ??= exposeGarbageCollector());
    const deadline = performance.now() + MAX_UNAWAITED_WORK_MS;
    let wasIdle = false;
    await nextTurn();
    for (let waitMs = FIRST_WAIT_MS; !this.#lateEmit; waitMs = Math.min(2 * waitMs, LONGEST_WAIT_MS)) {
      collectGarbage();
      if (!shared.deref()) return;
      // A job may keep an `emit` in a variable. That is harmless once nothing is left that could call it.
      const isIdle = !hasMoreOfSomeKind(process.getActiveResourcesInfo(), this.#idleResources);
      if (isIdle && wasIdle) return;
      wasIdle = isIdle;
      if (performance.now() > deadline) throw stillRunning();
      await sleep(waitMs);
    }
  }
}

export const isThenable = (result: unknown): result is PromiseLike<unknown> =>
  typeof (result as PromiseLike<unknown> | null | undefined)?.then === "function";

function hasMoreOfSomeKind(resources: string[], than: string[]): boolean {
  const countIn = (list: string[], kind: string) => list.filter((each) => each === kind).length;
  return [...new Set(resources)].some((kind) => countIn(resources, kind) > countIn(than, kind));
}

function stillRunning(): HowdahError {
  const message = `Work that the job did not await could still emit, ${MAX_UNAWAITED_WORK_MS / 1000} s after the task's last call.`;
  return new HowdahError("BAD_JOB", message, {
    remedy: `${REMEDY} Stop timers and close connections in teardown.`,
  });
}

let garbageCollector: Promise<() => void> | undefined;

async function exposeGarbageCollector(): Promise<() => void> {
  const [v8, vm] = await Promise.all([import("node:v8"), import("node:vm")]);
  v8.setFlagsFromString("--expose-gc");
  return vm.runInNewContext("gc") as () => void;
}
