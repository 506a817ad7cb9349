import type { Amounts } from "../model/resources.ts";
import type { Fleet } from "./fleet.ts";

/** What one job holds against workers. */
export class Grudges {
  #isEmpty = true;
  /** Those that cannot run it at all. */
  readonly #unfit = new Set<string>();
  readonly #failures = new Map<string, number>();
  /** Those on which it has failed too often. */
  readonly #suspects = new Set<string>();
  readonly #redeemed = new Set<string>();
  readonly #limit: number;
  readonly #fleet: Fleet;

  constructor(limit: number, fleet: Fleet) {
    this.#limit = limit;
    this.#fleet = fleet;
  }

  isUnfit(worker: string): boolean {
    return this.#unfit.has(worker);
  }

  noteUnfit(worker: string): void {
    this.#isEmpty = false;
    this.#unfit.add(worker);
  }

  noteFailure(worker: string): void {
    this.#isEmpty = false;
    this.#failures.set(worker, (this.#failures.get(worker) ?? 0) + 1);
    if (this.#failures.get(worker)! >= this.#limit) this.#suspects.add(worker);
  }

  noteSuccess(worker: string): void {
    if (!this.#isEmpty && this.#failures.has(worker)) this.#redeemed.add(worker);
  }

  /** No grudge leaves a job with nowhere to run. And once it has failed on most workers, the fault is its own. */
  avoids(worker: string, demand: Amounts): boolean {
    if (this.#isEmpty) return false;
    if (this.#unfit.has(worker)) return this.hasFitWorker(demand);
    if (!this.#suspects.has(worker) || 2 * this.#suspects.size > this.#fleet.size) return false;
    return this.#fleet.hasAnother(demand, (name) => !this.#unfit.has(name) && !this.#suspects.has(name));
  }

  hasFitWorker(demand: Amounts, except?: string): boolean {
    return this.#fleet.hasAnother(demand, (name) => name !== except && !this.#unfit.has(name));
  }

  /** For a job that has succeeded: those that never got anything right after failing, or failed too often. */
  culprits(): string[] {
    return [...this.#failures.keys()].filter((worker) => !this.#redeemed.has(worker) || this.#suspects.has(worker));
  }
}
