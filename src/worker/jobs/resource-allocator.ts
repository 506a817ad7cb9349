import { deferred, unlessAborted } from "../../util/deferred.ts";
import { ResourceVector } from "../../model/resources.ts";
import type { Resources } from "../../model/spec.ts";

export interface ResourceAllocation {
  /** The GPUs, as CUDA_VISIBLE_DEVICES names them. */
  gpus: string[];
  release(): void;
}

/**
 * Tracks which of a worker's resources are in use. The tracker never sends more than fits, but it counts an attempt
 * that it has given up as gone while the attempt's processes may still be dying. So a new attempt waits here for those
 * processes, and never shares a GPU with them.
 */
export class ResourceAllocator {
  readonly #free: ResourceVector;
  readonly #freeGpus: string[];
  #nextRelease = deferred();

  /** `capacity` includes the number of GPUs, and `gpus` names them. */
  constructor(capacity: Resources, gpus: string[]) {
    this.#free = ResourceVector.of(capacity);
    this.#freeGpus = [...gpus];
  }

  async allocate(resources: Resources, signal: AbortSignal): Promise<ResourceAllocation> {
    const demand = ResourceVector.of(resources);
    while (!this.#free.canFit(demand)) await unlessAborted(this.#nextRelease.promise, signal);
    this.#free.add(demand, -1);
    const gpus = this.#freeGpus.splice(0, resources.gpus ?? 0);
    return {
      gpus,
      release: () => {
        this.#free.add(demand, 1);
        this.#freeGpus.push(...gpus);
        this.#nextRelease.resolve();
        this.#nextRelease = deferred();
      },
    };
  }
}
