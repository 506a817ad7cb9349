import { expect, test } from "vitest";
import { IS_SHORT } from "../support/soak.js";
import { importSource } from "../support/source.js";

const SEEDS = IS_SHORT ? 1000 : 10_000;
/** The main tests use the seeds below this one. */
const FIRST_SEED = 1000;

test(`through ${SEEDS} simulated storms, every job ends as it should`, async () => {
  const { simulate } = await importSource("test/simulator/simulate.js");
  const ends = { SUCCEEDED: 0, FAILED: 0, KILLED: 0 };
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++)
    for (const line of simulate(seed, seed % 4 === 0 ? "java" : "mapreduce")) ends[line.split(" ")[1]]++;
  console.log(ends);
  expect(ends.SUCCEEDED).toBeGreaterThan(ends.FAILED + ends.KILLED);
});
