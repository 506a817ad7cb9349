// The minimum and maximum of a column chunk. Readers use them to skip row groups, so a wrong bound loses rows.

import type { LeafLayout } from "../column-layout.ts";
import { PHYSICAL_TYPE, type ColumnStatistics } from "../metadata.ts";
import { floatReaderFor } from "../read/value-readers.ts";

/** A longer bound is truncated, or left out if its type has no shorter values. */
const MAX_BOUND_BYTES = 128;
const MAX_CODE_POINT = 0x10ffff;
const SURROGATES = { first: 0xd800, last: 0xdfff };

/** Compares two PLAIN values, given where each starts. The result is NaN if either value is NaN. */
type Comparator = (a: Buffer, aStart: number, b: Buffer, bStart: number) => number;

export class StatisticsBuilder {
  nullCount = 0;
  readonly #leaf: LeafLayout;
  /** The comparator of values. Undefined if the type has no order, or once a NaN has been seen. */
  #compare: Comparator | undefined;
  /** The bounds are in the PLAIN encoding, so a value of varying length starts with its length. */
  #min: Buffer | undefined;
  #max: Buffer | undefined;

  constructor(leaf: LeafLayout) {
    this.#leaf = leaf;
    this.#compare = comparatorFor(leaf);
  }

  /** `values` are PLAIN, one after another. */
  add(values: Buffer): void {
    const compare = this.#compare;
    if (!compare || values.length === 0) return;
    const { width } = this.#leaf;
    const endOf = (start: number) => start + (width ?? 4 + values.readInt32LE(start));
    let min = 0;
    let max = 0;
    for (let at = 0; at < values.length; at = endOf(at)) {
      const order = compare(values, at, values, max);
      if (Number.isNaN(order)) {
        // The format forbids NaN as a bound, but DuckDB and Spark take NaN for the greatest number and would skip its
        // rows. So a chunk with a NaN gets no bounds.
        this.#compare = undefined;
        return;
      }
      if (order > 0) max = at;
      else if (compare(values, at, values, min) < 0) min = at;
    }
    if (!this.#min || compare(values, min, this.#min, 0) < 0)
      this.#min = Buffer.from(values.subarray(min, endOf(min)));
    if (!this.#max || compare(values, max, this.#max, 0) > 0)
      this.#max = Buffer.from(values.subarray(max, endOf(max)));
  }

  finish(): ColumnStatistics {
    const { nullCount } = this;
    if (!this.#compare || !this.#min || !this.#max) return { nullCount };
    const { type, width, physicalType } = this.#leaf;
    const least = this.#min.subarray(width === undefined ? 4 : 0);
    const greatest = this.#max.subarray(width === undefined ? 4 : 0);
    if (type.kind === "float") {
      // The two zeros compare as equal, so the format wants bounds that take in both. The last byte has the sign.
      const readFloat = floatReaderFor(type.bits);
      if (readFloat(least, 0) === 0) least[least.length - 1] = 0x80;
      if (readFloat(greatest, 0) === 0) greatest[greatest.length - 1] = 0;
    }
    const isMinExact = least.length <= MAX_BOUND_BYTES;
    const isMaxExact = greatest.length <= MAX_BOUND_BYTES;
    const min = isMinExact ? least : truncate(this.#leaf, least);
    const max = isMaxExact ? greatest : truncateUpward(this.#leaf, greatest);
    if (!min || !max) return { nullCount };
    const isBytes = physicalType === PHYSICAL_TYPE.byteArray || physicalType === PHYSICAL_TYPE.fixedLengthByteArray;
    const isSigned = !isBytes && (type.kind !== "integer" || type.signed);
    return { nullCount, min, max, isMinExact, isMaxExact, ...(isSigned && { signedMin: min, signedMax: max }) };
  }
}

function comparatorFor({ type, physicalType, width }: LeafLayout): Comparator | undefined {
  if (type.kind === "interval" || physicalType === PHYSICAL_TYPE.int96) return undefined;
  if (type.kind === "float") {
    const readFloat = floatReaderFor(type.bits);
    return (a, aStart, b, bStart) => {
      const first = readFloat(a, aStart);
      const second = readFloat(b, bStart);
      return first === second ? 0 : first - second;
    };
  }
  const compareHighHalves = type.kind === "integer" && !type.signed ? compareUint32 : compareInt32;
  if (physicalType === PHYSICAL_TYPE.int32) return compareHighHalves;
  if (physicalType === PHYSICAL_TYPE.int64)
    return (a, aStart, b, bStart) =>
      compareHighHalves(a, aStart + 4, b, bStart + 4) || compareUint32(a, aStart, b, bStart);
  if (width === undefined) return compareLengthPrefixed;
  if (type.kind !== "decimal") return (a, aStart, b, bStart) => compareBytes(a, aStart, b, bStart, width);
  return (a, aStart, b, bStart) =>
    a.readInt8(aStart) - b.readInt8(bStart) || compareBytes(a, aStart, b, bStart, width);
}

const compareInt32: Comparator = (a, aStart, b, bStart) => a.readInt32LE(aStart) - b.readInt32LE(bStart);
const compareUint32: Comparator = (a, aStart, b, bStart) => a.readUInt32LE(aStart) - b.readUInt32LE(bStart);

const compareLengthPrefixed: Comparator = (a, aStart, b, bStart) => {
  const aLength = a.readInt32LE(aStart);
  const bLength = b.readInt32LE(bStart);
  return compareBytes(a, aStart + 4, b, bStart + 4, Math.min(aLength, bLength)) || aLength - bLength;
};

/** Compares two ranges of bytes. Most values differ early, so a loop is faster than a call to `Buffer.compare`. */
function compareBytes(a: Buffer, aStart: number, b: Buffer, bStart: number, length: number): number {
  for (let index = 0; index < length; index++) {
    const difference = a[aStart + index]! - b[bStart + index]!;
    if (difference !== 0) return difference;
  }
  return 0;
}

/** Returns a prefix that is still a value of the column's type, if there is one. */
function truncate({ type, width }: LeafLayout, value: Buffer): Buffer | undefined {
  if ((type.kind !== "string" && type.kind !== "bytes") || type.annotation || width !== undefined) return undefined;
  const continuesCharacter = (at: number) => type.kind === "string" && (value[at]! & 0xc0) === 0x80;
  let end = MAX_BOUND_BYTES;
  while (continuesCharacter(end)) end--;
  return Buffer.from(value.subarray(0, end));
}

/** Returns a short value that sorts after `value`: a prefix, with its last byte or character raised by one. */
function truncateUpward(leaf: LeafLayout, value: Buffer): Buffer | undefined {
  const prefix = truncate(leaf, value);
  if (!prefix) return undefined;
  const isText = leaf.type.kind === "string";
  const units = isText ? Array.from(prefix.toString(), (character) => character.codePointAt(0)!) : [...prefix];
  const last = units.findLastIndex((unit) => unit < (isText ? MAX_CODE_POINT : 0xff));
  if (last < 0) return undefined;
  const next = units[last]! + 1;
  const raised = [...units.slice(0, last), next === SURROGATES.first ? SURROGATES.last + 1 : next];
  return isText ? Buffer.from(String.fromCodePoint(...raised)) : Buffer.from(raised);
}
