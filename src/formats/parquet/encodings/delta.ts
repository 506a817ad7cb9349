// The DELTA_BINARY_PACKED encoding. A header gives the block size, the number of miniblocks in a block, the count and
// the first value. Each block has its minimum delta, a bit width for each miniblock, and then each miniblock's deltas
// minus that minimum.

import type { ByteReader } from "./bytes.ts";
import { TruncatedDataError, MalformedDataError } from "../../../records/byte-strings.ts";
import { readBits } from "./rle.ts";

const MAX_BIT_WIDTH = 64;

/** Values are kept as two halves of 32 bits, since bigints are slow. Sums wrap around, as the format requires. */
export class DeltaDecoder {
  readonly count: number;
  /** The low and high halves of the value that `next` last decoded, as signed integers. */
  low: number;
  high: number;

  readonly #reader: ByteReader;
  readonly #miniblocksPerBlock: number;
  readonly #valuesPerMiniblock: number;
  #decoded = 0;
  #leastDeltaLow = 0;
  #leastDeltaHigh = 0;
  #widths: Uint8Array = new Uint8Array(0);
  #nextMiniblock = 0;
  #leftInMiniblock = 0;
  #width = 0;
  #bitOffset = 0;

  /** After the last value, `reader` is positioned at whatever follows. */
  constructor(reader: ByteReader) {
    this.#reader = reader;
    const valuesPerBlock = reader.varint();
    this.#miniblocksPerBlock = reader.varint();
    this.#valuesPerMiniblock = valuesPerBlock / this.#miniblocksPerBlock;
    if (valuesPerBlock === 0 || this.#valuesPerMiniblock % 8 !== 0)
      throw new MalformedDataError("a page's blocks of deltas have a wrong size");
    this.count = reader.varint();
    const first = reader.zigzag64();
    this.low = lowHalfOf(first);
    this.high = Number(first >> 32n);
  }

  next(): void {
    if (this.#decoded === this.count) throw new MalformedDataError("a page has too few values");
    this.#decoded++;
    if (this.#decoded === 1) return;
    if (this.#leftInMiniblock === 0) this.#startMiniblock();

    const { bytes } = this.#reader;
    const width = this.#width;
    const bitOffset = this.#bitOffset;
    if (bitOffset + width > 8 * bytes.length) throw new TruncatedDataError(bytes.length + 1);
    const deltaLow = readBits(bytes, bitOffset, Math.min(width, 32));
    const deltaHigh = width > 32 ? readBits(bytes, bitOffset + 32, width - 32) : 0;
    const lowSum = (this.low >>> 0) + (this.#leastDeltaLow >>> 0) + (deltaLow >>> 0);
    this.low = lowSum | 0;
    this.high = (this.high + this.#leastDeltaHigh + deltaHigh + Math.floor(lowSum / 2 ** 32)) | 0;
    this.#bitOffset += width;
    this.#leftInMiniblock--;
  }

  #startMiniblock(): void {
    const reader = this.#reader;
    if (this.#nextMiniblock === this.#widths.length) {
      const leastDelta = reader.zigzag64();
      this.#leastDeltaLow = lowHalfOf(leastDelta);
      this.#leastDeltaHigh = Number(leastDelta >> 32n);
      this.#widths = reader.take(this.#miniblocksPerBlock);
      this.#nextMiniblock = 0;
    }
    this.#width = this.#widths[this.#nextMiniblock++]!;
    if (this.#width > MAX_BIT_WIDTH) throw new MalformedDataError(`a page has deltas of ${this.#width} bits`);
    this.#leftInMiniblock = this.#valuesPerMiniblock;
    // Some writers leave out the padding of the last miniblock.
    const length = Math.min((this.#valuesPerMiniblock * this.#width) / 8, reader.bytes.length - reader.at);
    this.#bitOffset = 8 * reader.skip(length);
  }
}

const lowHalfOf = (value: bigint) => Number(BigInt.asIntN(32, value));
