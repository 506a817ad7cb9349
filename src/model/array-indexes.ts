// The tasks of a command array are numbered from 0, whatever indexes the user chose.

import type { IndexRange } from "./spec.ts";

const rangeSize = ({ first, last, step }: IndexRange) => Math.floor((last - first) / step) + 1;

export function countArrayTasks(ranges: IndexRange[] | null): number {
  return ranges?.reduce((count, range) => count + rangeSize(range), 0) ?? 1;
}

/** The number of each range's first task, so that an array of many ranges is not walked for each of its tasks. */
const rangeOffsetsCache = new WeakMap<IndexRange[], number[]>();

export function arrayIndexOfTask(ranges: IndexRange[], task: number): number {
  let offsets = rangeOffsetsCache.get(ranges);
  if (!offsets) {
    offsets = [0];
    for (const range of ranges) offsets.push(offsets.at(-1)! + rangeSize(range));
    rangeOffsetsCache.set(ranges, offsets);
  }
  if (task >= offsets.at(-1)!) throw new RangeError("the task is not in the array");
  // A binary search finds the last range that starts at or before the task.
  let low = 0;
  let high = ranges.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >>> 1;
    if (offsets[middle]! <= task) low = middle;
    else high = middle - 1;
  }
  const { first, step } = ranges[low]!;
  return first + (task - offsets[low]!) * step;
}

/** Merges consecutive indexes into ranges. `indexes` must be in ascending order. */
export function toIndexRanges(indexes: number[]): IndexRange[] {
  const ranges: IndexRange[] = [];
  for (const index of indexes) {
    const previous = ranges.at(-1);
    if (previous?.last === index - 1) previous.last = index;
    else ranges.push({ first: index, last: index, step: 1 });
  }
  return ranges;
}

export function expandIndexRanges(ranges: IndexRange[]): number[] {
  return ranges.flatMap((range) =>
    Array.from({ length: rangeSize(range) }, (_, task) => range.first + task * range.step),
  );
}

export const formatIndexes = (indexes: number[]): string =>
  toIndexRanges(indexes)
    .map(({ first, last }) => (first === last ? first : `${first}-${last}`))
    .join();
