/** A set of the whole numbers below a size. One bit for each keeps a million tasks in the processor's cache. */
export class BitSet {
  readonly #words: Int32Array;

  constructor(size: number) {
    this.#words = new Int32Array(Math.ceil(size / 32));
  }

  has(number: number): boolean {
    // A shift counts modulo 32, so `1 << number` is the bit within its word.
    return ((this.#words[number >> 5] ?? 0) & (1 << number)) !== 0;
  }

  add(number: number): void {
    this.#words[number >> 5]! |= 1 << number;
  }
}
