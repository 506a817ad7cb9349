// A job whose keys, values and features are drawn from a seed. The job is both bundled and given to `testJob`.

import { inspect } from "node:util";
import fc from "fast-check";
import { defineJob } from "howdah";
import { keys, values } from "./values.js";

const POOL = 40;

/**
 * Formats a value so as to show every difference that a job can see: 5 and 5n, 0 and -0, a missing field and an
 * undefined one.
 */
const show = (value) =>
  JSON.stringify(inspect(value, { depth: null, maxArrayLength: null, breakLength: Infinity }));

/**
 * The job's input is lines of whole numbers. The seed's low four bits choose features, so 16 seeds in a row cover every
 * mix.
 */
export function randomJob(seed) {
  const [combines, groups, overlaps, sums] = [1, 2, 4, 8].map((bit) => (seed & bit) !== 0);
  const keyPool = [5, 5n, ...fc.sample(keys, { seed, numRuns: POOL - 2 })];
  const valuePool = fc.sample(values, { seed, numRuns: POOL });
  // One object is emitted again and again, and is changed in between.
  const reused = { items: [] };
  const emitFor = (line, emit) => {
    const n = Number(line);
    reused.items = [valuePool[n % POOL], n];
    for (const key of [keyPool[(7 * n) % POOL], keyPool[n % 3]])
      emit(groups ? [key, n % 2] : key, sums ? n : reused);
    reused.items.push("too late");
  };
  const merge = (a, b) => {
    if (sums) return a + b;
    a.items.push(...b.items);
    return a;
  };
  return defineJob({
    map: overlaps ? async (line, emit) => emitFor(await line, emit) : emitFor,
    concurrency: overlaps ? 3 : 1,
    combine: combines ? merge : undefined,
    groupBy: groups ? 1 : undefined,
    reduce: (key, all, emit) => emit(`${show(key)} ${show([...all].reduce(merge))}`),
  });
}
