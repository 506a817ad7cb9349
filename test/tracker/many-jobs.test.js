import { expect, test } from "vitest";
import { expandIndexRanges, arrayIndexOfTask } from "../../src/model/array-indexes.ts";
import { JOBS_PER_BATCH } from "../../src/tracker/dependencies.ts";
import { trackerCore } from "../support/tracker-core.js";

const statesOf = (records) => [...new Set(records.map(({ state }) => state))];

test.for([
  ["a chain", (records) => records.at(-1)],
  ["a fan", (records) => records[0]],
])("%s of 5,000 dependent jobs fails with its first job, in short steps", async ([, needed]) => {
  const { tracker, add, flush } = await trackerCore();
  const records = [add()];
  while (records.length <= 5000) records.push(add({ after: [needed(records).job.id] }));
  tracker.kill(records[0].job.id, "alice");
  expect(flush()).toBeLessThanOrEqual(JOBS_PER_BATCH + 1);
  expect(statesOf(records.slice(1))).toEqual(["FAILED"]);
  expect(records.at(-1).persisted.cause.code).toBe("DEPENDENCY_FAILED");
});

test("killing a pipeline kills pipelines that are its steps, however deep and however shared", async () => {
  const { tracker, add, flush } = await trackerCore();
  const records = [add()];
  while (records.length <= 8000) {
    const after = records.slice(-2).map(({ job }) => job.id);
    records.push(add({ kind: "pipeline", intermediate: null, steps: [], after }));
  }
  tracker.kill(records.at(-1).job.id, "alice");
  flush();
  expect(statesOf(records)).toEqual(["KILLED"]);
});

test("each task of an array of many ranges has its own index", () => {
  const ranges = Array.from({ length: 1000 }, (_, n) => ({
    first: 10 * n,
    last: 10 * n + (n % 7),
    step: 1 + (n % 3),
  }));
  const indexes = expandIndexRanges(ranges);
  expect(indexes.map((_, task) => arrayIndexOfTask(ranges, task))).toEqual(indexes);
  expect(() => arrayIndexOfTask(ranges, indexes.length)).toThrow(RangeError);
});
