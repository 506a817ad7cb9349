/** A sum that wraps around at 64 bits, as a Java `long` does. */
export class LongSum {
  /** The part of the sum that is safe as a number, kept apart because numbers add much faster than bigints. */
  #small = 0;
  #large = 0n;

  add(value: number | bigint): void {
    if (typeof value === "number" && Number.isSafeInteger(this.#small + value)) this.#small += value;
    else this.#large += BigInt(value);
  }

  toString(): string {
    return String(this.#large === 0n ? this.#small : BigInt.asIntN(64, this.#large + BigInt(this.#small)));
  }
}
