import { Worker } from "node:worker_threads";
import { deferred, type Deferred } from "../../../util/deferred.ts";
import { packageFile } from "../../../system/package-files.ts";
import type { FromPacker, Packed, Packing } from "./protocol.ts";

const IDLE_MS = 5000;

interface Thread {
  worker: Worker;
  /** It answers in order. */
  waiting: Deferred<Packed>[];
  idleTimer: NodeJS.Timeout;
}

/** The worker's side of the thread, which starts when it is needed, and gives its memory back when it is not. */
export class Packer {
  #thread: Thread | undefined;

  pack(packing: Packing): Promise<Packed> {
    const [{ worker, waiting }, answer] = [(this.#thread ??= this.#start()), deferred<Packed>()];
    worker.postMessage(packing);
    waiting.push(answer);
    return answer.promise;
  }

  close(): void {
    clearTimeout(this.#thread?.idleTimer);
    void this.#thread?.worker.terminate();
    this.#thread = undefined;
  }

  #start(): Thread {
    const worker = new Worker(packageFile("bin/packer.js"), { resourceLimits: { maxYoungGenerationSizeMb: 4 } });
    const waiting: Thread["waiting"] = [];
    const idleTimer = setTimeout(() => waiting.length === 0 && this.close(), IDLE_MS).unref();
    let death: unknown = new Error("the thread that reads map output has ended");
    worker.on("message", (message: FromPacker) => {
      if (this.#thread?.worker === worker) idleTimer.refresh();
      const answer = waiting.shift()!;
      if ("packed" in message) answer.resolve(message.packed);
      else answer.reject(message.error);
    });
    worker.on("error", (error) => (death = error));
    worker.on("exit", () => {
      if (this.#thread?.worker === worker) this.close();
      for (const answer of waiting.splice(0)) answer.reject(death);
    });
    worker.unref(); // The server keeps the process alive, and a last request may come after `close`.
    return { worker, waiting, idleTimer };
  }
}
