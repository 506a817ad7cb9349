import { howdahError, hasErrorCode } from "../../model/errors.ts";
import { readLogSlice, describeNetworkError } from "../../net/peer-client.ts";
import type { AttemptInfo, LogSlice } from "../../protocol/api.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { WorkerRegistry } from "../workers/registry.ts";

const LOG_STALL_MS = 5000;

/** Reads an attempt's log from the worker that ran the attempt. */
export class WorkerLogReader {
  readonly #workers: WorkerRegistry;

  constructor(workers: WorkerRegistry) {
    this.#workers = workers;
  }

  /** Rejects with UNAVAILABLE if another try may succeed, and otherwise with LOG_GONE. */
  async read(
    { id, worker: name, state }: Pick<AttemptInfo, "id" | "worker" | "state">,
    stream: LogStream,
    offset: number,
    length: number,
  ): Promise<LogSlice> {
    const worker = this.#workers.get(name);
    const logGoneError = (why: string) =>
      howdahError(
        "LOG_GONE",
        `The ${stream} of ${id} is gone: the tracker does not have it, and the worker ${name} ${why}.`,
        "The tracker keeps a finished attempt's logs for the time that keep.logs sets, unless they are deleted or over the quota.",
      );
    const notRejoinedError = () =>
      howdahError(
        "LOG_GONE",
        `The ${stream} of ${id} cannot be read until the worker ${name} has rejoined. ${worker?.refusalReason ?? "It is not connected."}`,
        "The worker's own log says why it has not. After an upgrade, restart it with the new release.",
      );
    const peer = this.#workers.peerOf(name);
    if (!worker || !peer) {
      if (state === "RUNNING")
        throw howdahError(
          "UNAVAILABLE",
          `The worker ${name}, which has the log, is lost, and is being waited for.`,
          "Try again in a while.",
        );
      throw worker?.refusalReason ? notRejoinedError() : logGoneError("has left the cluster");
    }
    worker.usedAtMs = performance.now();
    try {
      const response = await peer.send({
        path: `/v1/logs/${id}/${stream}`,
        query: { offset, length },
        stallMs: LOG_STALL_MS,
      });
      return await readLogSlice(response);
    } catch (error) {
      // A worker of another release, which cannot connect, also answers NOT_FOUND to a request that it does not know.
      if (hasErrorCode(error, "NOT_FOUND"))
        throw worker.channel ? logGoneError("no longer has it") : notRejoinedError();
      throw howdahError(
        "UNAVAILABLE",
        `The worker ${name}, which has the log, does not answer: ${describeNetworkError(error)}`,
        "Try again in a while.",
      );
    }
  }
}
