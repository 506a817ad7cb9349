// The hybrid of run-length encoding and bit packing, for levels, dictionary indexes and booleans. Each run starts
// with a varint. If its low bit is 0, the rest counts repeats of one value. If it is 1, the rest counts packed groups.

import { ByteReader, type ByteBuilder } from "./bytes.ts";
import { TruncatedDataError, MalformedDataError } from "../../../records/byte-strings.ts";

const GROUP_VALUES = 8;
/** This limit keeps a packed run's header to one byte, as other writers do. */
const MAX_GROUPS_PER_RUN = 63;

export const bitWidthOf = (maxValue: number): number => 32 - Math.clz32(maxValue);

/**
 * Reads up to 32 bits, least significant first, as a signed integer. The caller has checked that they lie in
 * `bytes`.
 */
export function readBits(bytes: Buffer, bitOffset: number, width: number): number {
  if (width === 0) return 0;
  let at = bitOffset >>> 3;
  let value = bytes[at]! >>> (bitOffset & 7);
  for (let filled = 8 - (bitOffset & 7); filled < width; filled += 8) {
    at++;
    value |= bytes[at]! << filled;
  }
  return value & (-1 >>> (32 - width));
}

export interface IntegerDecoder {
  /** Fills all of `into`. */
  read(into: Int32Array): void;
}

export class RleDecoder implements IntegerDecoder {
  readonly #reader: ByteReader;
  readonly #width: number;
  #leftInRun = 0;
  #isPacked = false;
  #repeatedValue = 0;
  #bitOffset = 0;

  constructor(bytes: Buffer, width: number) {
    if (width > 32) throw new MalformedDataError(`a page has values of ${width} bits`);
    this.#reader = new ByteReader(bytes);
    this.#width = width;
  }

  read(into: Int32Array): void {
    for (let at = 0; at < into.length;) {
      if (this.#leftInRun === 0) this.#startRun();
      const end = Math.min(into.length, at + this.#leftInRun);
      if (this.#isPacked) this.#unpack(into, at, end);
      else into.fill(this.#repeatedValue, at, end);
      this.#leftInRun -= end - at;
      at = end;
    }
  }

  #startRun(): void {
    const reader = this.#reader;
    const header = reader.varint();
    const count = Math.floor(header / 2);
    this.#isPacked = header % 2 === 1;
    this.#leftInRun = this.#isPacked ? count * GROUP_VALUES : count;
    if (this.#isPacked) {
      // Some writers leave out the padding of the last group.
      this.#bitOffset = 8 * reader.skip(Math.min(count * this.#width, reader.bytes.length - reader.at));
    } else {
      const length = Math.ceil(this.#width / 8);
      this.#repeatedValue = readBits(reader.bytes, 8 * reader.skip(length), 8 * length);
    }
  }

  #unpack(into: Int32Array, start: number, end: number): void {
    const { bytes } = this.#reader;
    const width = this.#width;
    let bitOffset = this.#bitOffset;
    this.#bitOffset += (end - start) * width;
    if (this.#bitOffset > 8 * bytes.length) throw new TruncatedDataError(Math.ceil(this.#bitOffset / 8));
    for (let at = start; at < end; at++) {
      into[at] = readBits(bytes, bitOffset, width);
      bitOffset += width;
    }
  }
}

/** The deprecated BIT_PACKED encoding of levels, which has no runs, and the most significant bit first. */
export function createBitPackedDecoder(reader: ByteReader, count: number, width: number): IntegerDecoder {
  const bytes = reader.take(Math.ceil((count * width) / 8));
  let bitOffset = 0;
  return {
    read(into) {
      for (let at = 0; at < into.length; at++) {
        let value = 0;
        for (const end = bitOffset + width; bitOffset < end; bitOffset++)
          value = (value << 1) | ((bytes[bitOffset >>> 3]! >> (7 - (bitOffset & 7))) & 1);
        into[at] = value;
      }
    },
  };
}

/** Writes `values` in the hybrid encoding. `width` is the number of bits in a value, and is at most 24. */
export function encodeRle(builder: ByteBuilder, values: readonly number[], width: number): void {
  let packedFrom = 0;
  let at = 0;
  // A run of repeats can start only where a packed group ends.
  while (at < values.length) {
    const value = values[at]!;
    let end = at + 1;
    while (end < values.length && values[end] === value) end++;
    if (end - at < GROUP_VALUES) {
      at += GROUP_VALUES;
      continue;
    }
    writePackedRuns(builder, values, packedFrom, at, width);
    builder.varint(2 * (end - at));
    for (let shift = 0; shift < width; shift += 8) builder.byte(value >>> shift);
    at = end;
    packedFrom = end;
  }
  writePackedRuns(builder, values, packedFrom, at, width);
}

function writePackedRuns(
  builder: ByteBuilder,
  values: readonly number[],
  start: number,
  end: number,
  width: number,
): void {
  for (let from = start; from < end; from += MAX_GROUPS_PER_RUN * GROUP_VALUES) {
    const groups = Math.min((end - from) / GROUP_VALUES, MAX_GROUPS_PER_RUN);
    builder.varint(2 * groups + 1);
    packBits(builder, values, from, groups, width);
  }
}

/** Writes groups of eight values. The last group is padded with zeros. */
export function packBits(
  builder: ByteBuilder,
  values: ArrayLike<number>,
  start: number,
  groups: number,
  width: number,
): void {
  let to = builder.extend(groups * width);
  const { buffer } = builder;
  let pending = 0;
  let pendingBits = 0;
  for (let at = start; at < start + groups * GROUP_VALUES; at++) {
    if (at < values.length) pending |= values[at]! << pendingBits;
    for (pendingBits += width; pendingBits >= 8; pendingBits -= 8) {
      buffer[to++] = pending;
      pending >>>= 8;
    }
  }
}
