// Arithmetic on CPUs, memory, GPUs and named resources.

import { formatSize } from "../util/units.ts";
import type { Resources } from "./spec.ts";
import { formatPlural } from "../util/text.ts";

const NO_CUSTOM_RESOURCES: ReadonlyMap<string, number> = new Map();

/** Amounts of resources. CPUs, memory and GPUs are plain fields, because placement spends much of its time here. */
export class ResourceVector {
  cpus = 0;
  memory = 0;
  gpus = 0;
  #custom: Map<string, number> | null = null;

  static of({ cpus = 0, memory = 0, gpus = 0, ...custom }: Resources): ResourceVector {
    const amounts = Object.assign(new ResourceVector(), { cpus, memory, gpus });
    const named = Object.entries(custom).filter(([, amount]) => amount > 0);
    if (named.length > 0) amounts.#custom = new Map(named);
    return amounts;
  }

  get(name: string): number {
    return name === "cpus" || name === "memory" || name === "gpus" ? this[name] : (this.#custom?.get(name) ?? 0);
  }

  /** The amounts that are not 0. */
  list(): [name: string, amount: number][] {
    const { cpus, memory, gpus } = this;
    return [...Object.entries({ cpus, memory, gpus }), ...(this.#custom ?? NO_CUSTOM_RESOURCES)].filter(
      ([, amount]) => amount !== 0,
    );
  }

  copy(): ResourceVector {
    return new ResourceVector().add(this, 1);
  }

  add(other: ResourceVector, factor: number): this {
    this.cpus += factor * other.cpus;
    this.memory += factor * other.memory;
    this.gpus += factor * other.gpus;
    if (other.#custom) {
      this.#custom ??= new Map();
      for (const [name, amount] of other.#custom) this.#custom.set(name, this.get(name) + factor * amount);
    }
    return this;
  }

  /** Whether `demand` fits in these amounts without using the part that is `reserved`. */
  canFit(demand: ResourceVector, reserved = ZERO_RESOURCES): boolean {
    if (demand.cpus > 0 && demand.cpus + reserved.cpus > this.cpus) return false;
    if (demand.memory > 0 && demand.memory + reserved.memory > this.memory) return false;
    if (demand.gpus > 0 && demand.gpus + reserved.gpus > this.gpus) return false;
    if (demand.#custom)
      for (const [name, amount] of demand.#custom) if (amount + reserved.get(name) > this.get(name)) return false;
    return true;
  }

  /** The largest fraction that these amounts are of any one resource in `total`. */
  dominantShareOf(total: ResourceVector): number {
    let share = Math.max(
      this.cpus / (total.cpus || Infinity),
      this.memory / (total.memory || Infinity),
      this.gpus / (total.gpus || Infinity),
    );
    if (this.#custom)
      for (const [name, amount] of this.#custom) share = Math.max(share, amount / (total.get(name) || Infinity));
    return share;
  }
}

/** A shared vector, which must never be modified. */
export const ZERO_RESOURCES = new ResourceVector();

export function describeResources(amounts: [name: string, amount: number][]): string {
  const words = amounts.map(([name, amount]) => {
    if (name === "memory") return `${formatSize(amount)} of memory`;
    return name === "cpus" || name === "gpus"
      ? formatPlural(amount, name.slice(0, 3).toUpperCase())
      : `${amount} of ${name}`;
  });
  return words.length > 1 ? `${words.slice(0, -1).join(", ")} and ${words.at(-1)}` : (words[0] ?? "nothing");
}
