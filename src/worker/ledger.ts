import { deferred, unlessAborted } from "../util/deferred.ts";
import { Amounts } from "../model/resources.ts";
import type { Resources } from "../model/spec.ts";

export interface Allotment {
  /** As CUDA_VISIBLE_DEVICES names them. */
  gpus: string[];
  giveBack(): void;
}

/**
 * What of a worker is in use. The tracker never sends more than fits, but it counts an attempt that it has given up as
 * gone, while its processes may still be dying. So a new one waits here for those, and never shares a GPU with them.
 */
export class Ledger {
  readonly #free: Amounts;
  readonly #freeGpus: string[];
  #change = deferred();

  /** `capacity` counts the GPUs too. */
  constructor(capacity: Resources, gpus: string[]) {
    this.#free = Amounts.of(capacity);
    this.#freeGpus = [...gpus];
  }

  async take(resources: Resources, signal: AbortSignal): Promise<Allotment> {
    const demand = Amounts.of(resources);
    while (!this.#free.cover(demand)) await unlessAborted(this.#change.promise, signal);
    this.#free.add(demand, -1);
    const gpus = this.#freeGpus.splice(0, resources.gpus ?? 0);
    return {
      gpus,
      giveBack: () => {
        this.#free.add(demand, 1);
        this.#freeGpus.push(...gpus);
        this.#change.resolve();
        this.#change = deferred();
      },
    };
  }
}
