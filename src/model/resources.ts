// Arithmetic on CPUs, memory, GPUs and named resources.

import { formatSize } from "../util/units.ts";
import type { Resources } from "./spec.ts";
import { plural } from "../util/text.ts";

const NO_OTHERS: ReadonlyMap<string, number> = new Map();

/** The three that most tasks need are fields, because placement spends much of its time here. */
export class Amounts {
  cpus = 0;
  memory = 0;
  gpus = 0;
  #others: Map<string, number> | null = null;

  static of({ cpus = 0, memory = 0, gpus = 0, ...others }: Resources): Amounts {
    const amounts = Object.assign(new Amounts(), { cpus, memory, gpus });
    const named = Object.entries(others).filter(([, amount]) => amount > 0);
    if (named.length > 0) amounts.#others = new Map(named);
    return amounts;
  }

  get(name: string): number {
    return name === "cpus" || name === "memory" || name === "gpus" ? this[name] : (this.#others?.get(name) ?? 0);
  }

  /** Those that are not 0. */
  list(): [name: string, amount: number][] {
    const { cpus, memory, gpus } = this;
    return [...Object.entries({ cpus, memory, gpus }), ...(this.#others ?? NO_OTHERS)].filter(
      ([, amount]) => amount !== 0,
    );
  }

  copy(): Amounts {
    return new Amounts().add(this, 1);
  }

  add(other: Amounts, times: number): this {
    this.cpus += times * other.cpus;
    this.memory += times * other.memory;
    this.gpus += times * other.gpus;
    if (other.#others)
      for (const [name, amount] of other.#others)
        (this.#others ??= new Map()).set(name, this.get(name) + times * amount);
    return this;
  }

  /** `withheld` is what may not be used of these. */
  cover(demand: Amounts, withheld = NOTHING): boolean {
    if (demand.cpus > 0 && demand.cpus + withheld.cpus > this.cpus) return false;
    if (demand.memory > 0 && demand.memory + withheld.memory > this.memory) return false;
    if (demand.gpus > 0 && demand.gpus + withheld.gpus > this.gpus) return false;
    if (demand.#others)
      for (const [name, amount] of demand.#others) if (amount + withheld.get(name) > this.get(name)) return false;
    return true;
  }

  /** The largest part that these are of any one resource of `whole`. */
  partOf(whole: Amounts): number {
    let part = Math.max(
      this.cpus / (whole.cpus || Infinity),
      this.memory / (whole.memory || Infinity),
      this.gpus / (whole.gpus || Infinity),
    );
    if (this.#others)
      for (const [name, amount] of this.#others) part = Math.max(part, amount / (whole.get(name) || Infinity));
    return part;
  }
}

/** Never to be changed. */
export const NOTHING = new Amounts();

export function describeResources(amounts: [name: string, amount: number][]): string {
  const words = amounts.map(([name, amount]) => {
    if (name === "memory") return `${formatSize(amount)} of memory`;
    return name === "cpus" || name === "gpus"
      ? plural(amount, name.slice(0, 3).toUpperCase())
      : `${amount} of ${name}`;
  });
  return words.length > 1 ? `${words.slice(0, -1).join(", ")} and ${words.at(-1)}` : (words[0] ?? "nothing");
}
