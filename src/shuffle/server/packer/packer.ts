import { Worker } from "node:worker_threads";
import { deferred, type Deferred } from "../../../util/deferred.ts";
import { assertDefined } from "../../../util/assert.ts";
import { packageFilePath } from "../../../system/package-files.ts";
import type { PackerReply, PackResult, PackRequest } from "./protocol.ts";

const IDLE_TIMEOUT_MS = 5000;

interface PackerThread {
  worker: Worker;
  /** The requests that have no reply yet, oldest first. The thread replies in order. */
  waiting: Deferred<PackResult>[];
  idleTimer: NodeJS.Timeout;
}

/**
 * Sends requests to the packer thread (main.ts). The thread starts on demand, and ends when idle to free its memory.
 */
export class SegmentPacker {
  #thread: PackerThread | undefined;

  pack(request: PackRequest): Promise<PackResult> {
    this.#thread ??= this.#start();
    const { worker, waiting } = this.#thread;
    const reply = deferred<PackResult>();
    worker.postMessage(request);
    waiting.push(reply);
    return reply.promise;
  }

  close(): void {
    clearTimeout(this.#thread?.idleTimer);
    void this.#thread?.worker.terminate();
    this.#thread = undefined;
  }

  #start(): PackerThread {
    const worker = new Worker(packageFilePath("bin/packer.js"), {
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
    });
    const waiting: PackerThread["waiting"] = [];
    const closeIfIdle = () => {
      if (waiting.length === 0) this.close();
    };
    const idleTimer = setTimeout(closeIfIdle, IDLE_TIMEOUT_MS).unref();
    let exitError: unknown = new Error("the thread that reads map output has ended");
    worker.on("message", (message: PackerReply) => {
      if (this.#thread?.worker === worker) idleTimer.refresh();
      const reply = assertDefined(waiting.shift(), "the packer thread replies once to each request");
      if ("packed" in message) reply.resolve(message.packed);
      else reply.reject(message.error);
    });
    worker.on("error", (error) => {
      exitError = error;
    });
    worker.on("exit", () => {
      if (this.#thread?.worker === worker) this.close();
      for (const reply of waiting.splice(0)) reply.reject(exitError);
    });
    // A last request may start a thread after `close`, and that thread must not keep the process alive.
    worker.unref();
    return { worker, waiting, idleTimer };
  }
}
