import { Worker as Thread } from "node:worker_threads";
import { deferred, type Deferred } from "../../../model/deferred.ts";
import { packageFile } from "../../../model/package-files.ts";
import type { FromPacker, Packed, Packing } from "./protocol.ts";

/** The worker's side of the thread, which starts when it is first needed and answers in order. */
export class Packer {
  readonly #waiting: Deferred<Packed>[] = [];
  #thread: Thread | undefined;

  pack(packing: Packing): Promise<Packed> {
    const answer = deferred<Packed>();
    (this.#thread ??= this.#start()).postMessage(packing);
    this.#waiting.push(answer);
    return answer.promise;
  }

  close(): void {
    void this.#thread?.terminate();
  }

  #start(): Thread {
    const thread = new Thread(packageFile("bin/packer.js"), { resourceLimits: { maxYoungGenerationSizeMb: 4 } });
    let death: unknown = new Error("the thread that reads map output has ended");
    thread.on("message", (message: FromPacker) => {
      const answer = this.#waiting.shift()!;
      if ("packed" in message) answer.resolve(message.packed);
      else answer.reject(message.error);
    });
    thread.on("error", (error) => (death = error));
    thread.on("exit", () => {
      this.#thread = undefined;
      for (const answer of this.#waiting.splice(0)) answer.reject(death);
    });
    thread.unref(); // The server keeps the process alive, and a last request may come after `close`.
    return thread;
  }
}
