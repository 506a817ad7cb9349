import type { ResourceVector } from "../model/resources.ts";
import type { Fleet } from "./fleet.ts";

/** What one job holds against workers. */
export class WorkerBlocklist {
  #isEmpty = true;
  /** Those that cannot run it at all. */
  readonly #unfit = new Set<string>();
  readonly #failureCounts = new Map<string, number>();
  /** Those on which it has failed too often. */
  readonly #overFailureLimit = new Set<string>();
  readonly #succeededAfterFailure = new Set<string>();
  readonly #maxFailuresPerWorker: number;
  readonly #fleet: Fleet;

  constructor(limit: number, fleet: Fleet) {
    this.#maxFailuresPerWorker = limit;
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
    this.#failureCounts.set(worker, (this.#failureCounts.get(worker) ?? 0) + 1);
    if (this.#failureCounts.get(worker)! >= this.#maxFailuresPerWorker) this.#overFailureLimit.add(worker);
  }

  recordSuccess(worker: string): void {
    if (!this.#isEmpty && this.#failureCounts.has(worker)) this.#succeededAfterFailure.add(worker);
  }

  /** No grudge leaves a job with nowhere to run. And once it has failed on most workers, the fault is its own. */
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

  /** For a job that has succeeded: those that never got anything right after failing, or failed too often. */
  workersToBlame(): string[] {
    return [...this.#failureCounts.keys()].filter(
      (worker) => !this.#succeededAfterFailure.has(worker) || this.#overFailureLimit.has(worker),
    );
  }
}
