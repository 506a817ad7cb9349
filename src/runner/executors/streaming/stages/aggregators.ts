// Hadoop's value aggregators. Strings here are Latin-1, with one character for each byte. Unlike Hadoop's, these
// aggregators never collect a key's values, so their memory does not grow with the number of values.

import { formatDouble, parseDouble, parseLong } from "../../../../util/java-numbers.ts";
import { assertDefined } from "../../../../util/assert.ts";
import { LongSum } from "./long-sum.ts";

const TAB = 9;

/** A combiner writes partial results, in a form that the same aggregator reads again. */
export type AggregationMode = "partial" | "final";

/** Aggregates the values of one key. */
export interface Aggregator {
  /**
   * Adds the value in [start, end), and returns false if it is not valid. Aggregators that count distinct values get
   * their values in sorted order, and `repeated` says that this value equals the previous one.
   */
  add(bytes: Buffer, start: number, end: number, repeated: boolean): boolean;
  /** Emits the result. */
  finish(): void;
}

type AggregatorFactory = (emit: (value: string) => void, mode: AggregationMode) => Aggregator;

const longSum: AggregatorFactory = (emit) => {
  const sum = new LongSum();
  return {
    add(bytes, start, end) {
      const value = parseLong(bytes, start, end);
      if (value === null) return false;
      sum.add(value);
      return true;
    },
    finish: () => emit(sum.toString()),
  };
};

/** The maximum for a `sign` of 1, and the minimum for -1. */
function longExtreme(sign: 1 | -1): AggregatorFactory {
  return (emit) => {
    let best: number | bigint = -sign * Infinity;
    return {
      add(bytes, start, end) {
        const value = parseLong(bytes, start, end);
        if (value !== null && (sign > 0 ? value > best : value < best)) best = value;
        return value !== null;
      },
      finish: () => emit(String(best)),
    };
  };
}

const doubleSum: AggregatorFactory = (emit) => {
  let sum = 0;
  return {
    add(bytes, start, end) {
      const value = parseDouble(bytes, start, end);
      sum += value ?? 0;
      return value !== null;
    },
    finish: () => emit(formatDouble(sum)),
  };
};

/**
 * Ranks a UTF-8 byte in Java's order. Java compares UTF-16, in which U+E000 to U+FFFF come after all larger code
 * points.
 */
const utf16Rank = (byte: number) => (byte === 0xee || byte === 0xef ? byte + 0x100 : byte);

function compareAsJava(bytes: Buffer, start: number, end: number, other: string): number {
  for (let i = 0; i < other.length && start + i < end; i++) {
    const difference = utf16Rank(bytes[start + i]!) - utf16Rank(other.charCodeAt(i));
    if (difference !== 0) return difference;
  }
  return end - start - other.length;
}

/** The maximum for a `sign` of 1, and the minimum for -1. */
function stringExtreme(sign: 1 | -1): AggregatorFactory {
  return (emit) => {
    let best: string | null = null;
    return {
      add(bytes, start, end) {
        if (best === null || sign * compareAsJava(bytes, start, end, best) > 0)
          best = bytes.toString("latin1", start, end);
        return true;
      },
      finish: () => emit(assertDefined(best, "an aggregator gets at least one value")),
    };
  };
}

const uniqueCount: AggregatorFactory = (emit, mode) => {
  let distinct = 0;
  return {
    add(bytes, start, end, repeated) {
      if (repeated) return true;
      distinct++;
      if (mode === "partial") emit(bytes.toString("latin1", start, end));
      return true;
    },
    finish() {
      if (mode === "final") emit(String(distinct));
    },
  };
};

/** Each value is a name, optionally followed by a tab and the number of times to count that name. */
const histogram: AggregatorFactory = (emit, mode) => {
  /** How many names have each count. N values can make only about the square root of 2N different counts. */
  const names = new Map<number, number>();
  let name: string | null = null;
  let count = 0;
  const closeName = () => {
    if (name === null) return;
    if (mode === "partial") emit(`${name}\t${count}`);
    else names.set(count, (names.get(count) ?? 0) + 1);
  };
  return {
    add(bytes, start, end, repeated) {
      let tab = end - 1;
      while (tab >= start && bytes[tab] !== TAB) tab--;
      if (!repeated) {
        closeName();
        name = bytes.toString("latin1", start, tab < start ? end : tab);
        count = 0;
      }
      const times = tab < start ? 1 : parseLong(bytes, tab + 1, end);
      count += Number(times);
      return times !== null;
    },
    finish() {
      closeName();
      if (mode === "final") emit(formatHistogramSummary([...names].toSorted(([a], [b]) => a - b)));
    },
  };
};

/**
 * Formats the number of distinct names, and the minimum, median, maximum, mean and standard deviation of their counts.
 */
function formatHistogramSummary(counts: [count: number, names: number][]): string {
  const distinct = counts.reduce((sum, [, names]) => sum + names, 0);
  const mean = counts.reduce((sum, [count, names]) => sum + count * names, 0) / distinct;
  let median = 0;
  let squares = 0;
  let rank = 0;
  for (const [count, names] of counts) {
    if (rank <= distinct / 2) median = count;
    rank += names;
    // The squares are added one by one, so that the sum is rounded exactly as in Hadoop.
    for (let i = 0; i < names; i++) squares += (count - mean) * (count - mean);
  }
  const deviation = Math.sqrt(squares / distinct);
  const [minimum] = counts[0]!;
  const [maximum] = counts.at(-1)!;
  return [distinct, minimum, median, maximum, formatDouble(mean), formatDouble(deviation)].join("\t");
}

export const AGGREGATORS = new Map<string, AggregatorFactory>([
  ["LongValueSum", longSum],
  ["LongValueMax", longExtreme(1)],
  ["LongValueMin", longExtreme(-1)],
  ["DoubleValueSum", doubleSum],
  ["StringValueMax", stringExtreme(1)],
  ["StringValueMin", stringExtreme(-1)],
  ["UniqValueCount", uniqueCount],
  ["ValueHistogram", histogram],
]);
