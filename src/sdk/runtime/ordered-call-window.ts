import { deferred } from "../../util/deferred.ts";
import type { EmitFunction, EmitSink, EmitGuard } from "./emit-guard.ts";

/** While one call is slow, later calls may get ahead of it by this many times the concurrency limit. */
const LOOK_AHEAD_FACTOR = 8;

interface PendingCall {
  /** The records that the call has emitted. Null once the call is the oldest, and writes directly to the sink. */
  bufferedEmits: Parameters<EmitSink["write"]>[] | null;
  isDone: boolean;
  onError: ErrorHandler;
}

/** Throws the error to fail the task with, or returns if the call's record is set aside. */
type ErrorHandler = (error: unknown) => Promise<void> | void;

/** Lets several async calls be under way, and passes on what they emit as if they had run one after another. */
export class OrderedCallWindow {
  readonly #concurrency: number;
  readonly #name: string;
  readonly #emitGuard: EmitGuard;
  readonly #sink: EmitSink;
  readonly #pending: PendingCall[] = [];
  #running = 0;
  #stateChanged = deferred();
  #failure: { error: unknown } | undefined;

  /** `name` is the name of the job's function, for error messages. */
  constructor(limit: number, name: string, emitGuard: EmitGuard, sink: EmitSink) {
    this.#concurrency = limit;
    this.#name = name;
    this.#emitGuard = emitGuard;
    this.#sink = sink;
  }

  /** Starts a call. Resolves once there is room for another call, and rejects if any call has failed. */
  async start(run: (emit: EmitFunction) => unknown, onError: ErrorHandler): Promise<void> {
    const call: PendingCall = { bufferedEmits: this.#pending.length > 0 ? [] : null, isDone: false, onError };
    this.#pending.push(call);
    this.#running++;
    void this.#emitGuard
      .run(this.#name, this.#sinkFor(call), run)
      .catch(onError)
      .then(() => this.#finishCall(call))
      .catch((error: unknown) => {
        this.#failure ??= { error };
      })
      .finally(() => this.#stateChanged.resolve());
    await this.#waitUntil(
      () => this.#running < this.#concurrency && this.#pending.length < LOOK_AHEAD_FACTOR * this.#concurrency,
    );
  }

  finish(): Promise<void> {
    return this.#waitUntil(() => this.#pending.length === 0);
  }

  #sinkFor(call: PendingCall): EmitSink {
    const sink = this.#sink;
    return {
      copy: (emitted) => sink.copy(emitted),
      write(keyOrRecord, value, isPair) {
        if (call.bufferedEmits) call.bufferedEmits.push([sink.copy(keyOrRecord), sink.copy(value), isPair]);
        else sink.write(keyOrRecord, value, isPair);
      },
    };
  }

  #finishCall(call: PendingCall): Promise<void> | void {
    call.isDone = true;
    this.#running--;
    while (!this.#failure && this.#pending[0]?.isDone) {
      this.#pending.shift();
      const next = this.#pending.at(0);
      if (!next) return;
      try {
        for (const emitted of next.bufferedEmits ?? []) this.#sink.write(...emitted);
      } catch (error) {
        // Until the handler has thrown, this entry keeps later calls from writing and the window from finishing.
        this.#pending.unshift({ ...next, isDone: false });
        return next.onError(error);
      }
      next.bufferedEmits = null;
    }
  }

  async #waitUntil(condition: () => boolean): Promise<void> {
    while (!this.#failure && !condition()) {
      this.#stateChanged = deferred();
      await this.#stateChanged.promise;
    }
    if (this.#failure) throw this.#failure.error;
  }
}
