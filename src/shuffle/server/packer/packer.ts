import { Worker } from "node:worker_threads";
import { deferred, type Deferred } from "../../../util/deferred.ts";
import { packageFilePath } from "../../../system/package-files.ts";
import type { PackerReply, PackResult, PackRequest } from "./protocol.ts";

const IDLE_TIMEOUT_MS = 5000;

interface PackerThread {
  worker: Worker;
  /** It answers in order. */
  waiting: Deferred<PackResult>[];
  idleTimer: NodeJS.Timeout;
}

/** The worker's side of the thread, which starts when it is needed, and gives its memory back when it is not. */
export class SegmentPacker {
  #thread: PackerThread | undefined;

  pack(request: PackRequest): Promise<PackResult> {
    const [{ worker, waiting }, reply] = [(this.#thread ??= this.#start()), deferred<PackResult>()];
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
    const idleTimer = setTimeout(() => waiting.length === 0 && this.close(), IDLE_TIMEOUT_MS).unref();
    let exitError: unknown = new Error("the thread that reads map output has ended");
    worker.on("message", (message: PackerReply) => {
      if (this.#thread?.worker === worker) idleTimer.refresh();
      const reply = waiting.shift()!;
      if ("packed" in message) reply.resolve(message.packed);
      else reply.reject(message.error);
    });
    worker.on("error", (error) => (exitError = error));
    worker.on("exit", () => {
      if (this.#thread?.worker === worker) this.close();
      for (const reply of waiting.splice(0)) reply.reject(exitError);
    });
    worker.unref(); // The server keeps the process alive, and a last request may come after `close`.
    return { worker, waiting, idleTimer };
  }
}
