import type { ResourceVector } from "../model/resources.ts";
import type { Fleet } from "./fleet.ts";

/** The workers that one job avoids, because they cannot run the job or its tasks keep failing there. */
export class WorkerBlocklist {
  #isEmpty = true;
  /** The workers that cannot run the job at all. */
  readonly #unfit = new Set<string>();
  readonly #failureCounts = new Map<string, number>();
  /** The workers on which the job has failed too often. */
  readonly #overFailureLimit = new Set<string>();
  readonly #succeededAfterFailure = new Set<string>();
  readonly #maxFailuresPerWorker: number;
  readonly #fleet: Fleet;

  constructor(maxFailuresPerWorker: number, fleet: Fleet) {
    this.#maxFailuresPerWorker = maxFailuresPerWorker;
    this.#fleet = fleet;
  }

  isUnfit(worker: string): boolean {
    return this.#unfit.has(worker);
  }

  recordUnfit(worker: string): void {
    this.#isEmpty = false;
    this.#unfit.add(worker);
  }

  recordFailure(worker: string): void {
    this.#isEmpty = false;
    const failures = (this.#failureCounts.get(worker) ?? 0) + 1;
    this.#failureCounts.set(worker, failures);
    if (failures >= this.#maxFailuresPerWorker) this.#overFailureLimit.add(worker);
  }

  recordSuccess(worker: string): void {
    if (!this.#isEmpty && this.#failureCounts.has(worker)) this.#succeededAfterFailure.add(worker);
  }

  /**
   * Whether the job avoids the worker. The blocklist never leaves a job with nowhere to run. It also ignores failures
   * once they cover more than half of the workers, since the job itself is then the likely cause.
   */
  blocks(worker: string, demand: ResourceVector): boolean {
    if (this.#isEmpty) return false;
    if (this.#unfit.has(worker)) return this.hasFitWorker(demand);
    if (!this.#overFailureLimit.has(worker) || 2 * this.#overFailureLimit.size > this.#fleet.size) return false;
    return this.#fleet.hasUsableWorker(
      demand,
      (name) => !this.#unfit.has(name) && !this.#overFailureLimit.has(name),
    );
  }

  hasFitWorker(demand: ResourceVector, except?: string): boolean {
    return this.#fleet.hasUsableWorker(demand, (name) => name !== except && !this.#unfit.has(name));
  }

  /** The workers that look faulty, given that the job succeeded: they failed too often, or never succeeded again. */
  workersToBlame(): string[] {
    return [...this.#failureCounts.keys()].filter(
      (worker) => !this.#succeededAfterFailure.has(worker) || this.#overFailureLimit.has(worker),
    );
  }
}
