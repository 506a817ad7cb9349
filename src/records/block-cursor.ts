/**
 * Iterates over the records in one block of a run file, which src/kernels/blocks.ts describes. The cursor copies
 * nothing: the current record's key and value are ranges of `block`, which the caller owns.
 */
export class BlockCursor {
  block: Buffer = Buffer.alloc(0);
  keyStart = 0;
  keyEnd = 0;
  valueStart = 0;
  /** The end of the current record, which is also where the next one starts. */
  valueEnd = 0;

  /** Moves to just before the first record of another block. */
  reset(block: Buffer): void {
    this.block = block;
    this.valueEnd = 0;
  }

  hasNext(): boolean {
    return this.valueEnd < this.block.length;
  }

  /** Moves to the next record. Returns whether it repeats the previous key, which a block's first record never does. */
  advance(): boolean {
    this.valueStart = this.valueEnd;
    const header = this.#readVarint();
    const repeatsKey = (header & 1) === 1;
    if (!repeatsKey) {
      const keyLength = this.#readVarint();
      this.keyStart = this.valueStart;
      this.keyEnd = this.keyStart + keyLength;
      this.valueStart = this.keyEnd;
    }
    this.valueEnd = this.valueStart + (header >> 1);
    return repeatsKey;
  }

  /** Reads at `valueStart`, which serves as the read position until the record's header has been read. */
  #readVarint(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.block[this.valueStart++]!;
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }
}
