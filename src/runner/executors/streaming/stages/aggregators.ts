// Hadoop's value aggregators. Text here has one character for each byte. None holds more than one value at a time.

import { formatDouble, parseDouble, parseLong } from "../../../../util/java-numbers.ts";

const TAB = 9;

/** A combiner writes partial results, in a form that the same aggregator reads again. */
export type AggregationMode = "partial" | "final";

/** Sums up the values of one key. */
export interface Aggregator {
  /**
   * Returns false for a value that it cannot read. Those that count distinct values get equal ones side by side,
   * and `repeated` says that this one equals the last.
   */
  add(bytes: Buffer, start: number, end: number, repeated: boolean): boolean;
  finish(): void;
}

type AggregatorFactory = (emit: (value: string) => void, mode: AggregationMode) => Aggregator;

const longSum: AggregatorFactory = (emit) => {
  let small = 0;
  let large = 0n;
  return {
    add(bytes, start, end) {
      const value = parseLong(bytes, start, end);
      if (value === null) return false;
      if (typeof value === "number" && Number.isSafeInteger(small + value)) small += value;
      else large += BigInt(value);
      return true;
    },
    finish: () => emit(String(large === 0n ? small : BigInt.asIntN(64, large + BigInt(small)))),
  };
};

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

/** Java compares UTF-16, where U+E000 to U+FFFF come after the characters of four bytes. */
const utf16Rank = (byte: number) => (byte === 0xee || byte === 0xef ? byte + 0x100 : byte);

function compareAsJava(bytes: Buffer, start: number, end: number, other: string): number {
  for (let i = 0; i < other.length && start + i < end; i++) {
    const difference = utf16Rank(bytes[start + i]!) - utf16Rank(other.charCodeAt(i));
    if (difference !== 0) return difference;
  }
  return end - start - other.length;
}

function stringExtreme(sign: 1 | -1): AggregatorFactory {
  return (emit) => {
    let best: string | null = null;
    return {
      add(bytes, start, end) {
        if (best === null || sign * compareAsJava(bytes, start, end, best) > 0)
          best = bytes.toString("latin1", start, end);
        return true;
      },
      finish: () => emit(best!),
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

/** A value is a name, and after its last tab how many times to count it. */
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

/** Distinct names, then the minimum, median, maximum, mean and deviation of their counts. */
function formatHistogramSummary(counts: [count: number, names: number][]): string {
  const distinct = counts.reduce((sum, [, names]) => sum + names, 0);
  const mean = counts.reduce((sum, [count, names]) => sum + count * names, 0) / distinct;
  let median = 0;
  let squares = 0;
  let rank = 0;
  for (const [count, names] of counts) {
    if (rank <= distinct / 2) median = count;
    rank += names;
    for (let i = 0; i < names; i++) squares += (count - mean) * (count - mean); // One by one, to round as Hadoop does.
  }
  const deviation = Math.sqrt(squares / distinct);
  return [distinct, counts[0]![0], median, counts.at(-1)![0], formatDouble(mean), formatDouble(deviation)].join(
    "\t",
  );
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
