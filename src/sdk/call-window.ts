import { deferred } from "../util/deferred.ts";
import type { Emitter, Sink, TaskCalls } from "./task-calls.ts";

/** One slow call lets the others get this many times the limit ahead. */
const LOOK_AHEAD = 8;

interface PendingCall {
  /** What it has emitted. Null once it is the oldest, and writes directly. */
  held: Parameters<Sink["write"]>[] | null;
  isDone: boolean;
  onError: ErrorHandler;
}

/** Throws the error to fail the task with, or returns if the call's record is set aside. */
type ErrorHandler = (error: unknown) => Promise<void> | void;

/** Lets several async calls be under way, and passes on what they emit as if they had run one after another. */
export class CallWindow {
  readonly #limit: number;
  readonly #name: string;
  readonly #calls: TaskCalls;
  readonly #sink: Sink;
  readonly #pending: PendingCall[] = [];
  #running = 0;
  #change = deferred();
  #failure: { error: unknown } | undefined;

  /** `name` is that of the job's function. */
  constructor(limit: number, name: string, calls: TaskCalls, sink: Sink) {
    this.#limit = limit;
    this.#name = name;
    this.#calls = calls;
    this.#sink = sink;
  }

  /** Resolves once there is room for another call, and rejects if any has failed. */
  async start(run: (emit: Emitter) => unknown, onError: ErrorHandler): Promise<void> {
    const call: PendingCall = { held: this.#pending.length > 0 ? [] : null, isDone: false, onError };
    this.#pending.push(call);
    this.#running++;
    void this.#calls
      .run(this.#name, this.#sinkFor(call), run)
      .catch(onError)
      .then(() => this.#end(call))
      .catch((error: unknown) => (this.#failure ??= { error }))
      .finally(() => this.#change.resolve());
    await this.#until(() => this.#running < this.#limit && this.#pending.length < LOOK_AHEAD * this.#limit);
  }

  finish(): Promise<void> {
    return this.#until(() => this.#pending.length === 0);
  }

  #sinkFor(call: PendingCall): Sink {
    const sink = this.#sink;
    return {
      copy: (emitted) => sink.copy(emitted),
      write(keyOrRecord, value, isPair) {
        if (call.held) call.held.push([sink.copy(keyOrRecord), sink.copy(value), isPair]);
        else sink.write(keyOrRecord, value, isPair);
      },
    };
  }

  #end(call: PendingCall): Promise<void> | void {
    call.isDone = true;
    this.#running--;
    while (!this.#failure && this.#pending[0]?.isDone) {
      this.#pending.shift();
      const next = this.#pending.at(0);
      if (!next) return;
      try {
        for (const emitted of next.held ?? []) this.#sink.write(...emitted);
      } catch (error) {
        // Until the handler has thrown, this entry keeps later calls from writing and the window from finishing.
        this.#pending.unshift({ ...next, isDone: false });
        return next.onError(error);
      }
      next.held = null;
    }
  }

  async #until(isSo: () => boolean): Promise<void> {
    while (!this.#failure && !isSo()) {
      this.#change = deferred();
      await this.#change.promise;
    }
    if (this.#failure) throw this.#failure.error;
  }
}
