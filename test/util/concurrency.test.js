import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { backoffDelayMs } from "../../src/util/backoff.ts";
import { mapConcurrently, Semaphore } from "../../src/util/concurrency.ts";
import { deferred } from "../../src/util/deferred.ts";

test("a signal cancels the wait for a permit, but not work that has started", async () => {
  const semaphore = new Semaphore(1);
  const stopper = new AbortController();
  const firstWork = deferred();
  const started = [];
  const first = semaphore.withPermit(() => firstWork.promise, stopper.signal);
  const cancelled = semaphore.withPermit(async () => started.push("cancelled"), stopper.signal);
  const last = semaphore.withPermit(async () => started.push("last"));
  await nextTurn();
  stopper.abort(new Error("stopped"));
  await expect(cancelled).rejects.toThrow("stopped");
  firstWork.resolve("done");
  expect(await first).toBe("done");
  await last;
  expect(started).toEqual(["last"]);
});

test("after a failure, a bounded map starts no more items and waits for those that run", async () => {
  const ended = [];
  const mapping = mapConcurrently(["slow", "failing", "late"], 2, async (item) => {
    if (item === "failing") throw new Error(item);
    await nextTurn();
    ended.push(item);
  });
  await expect(mapping).rejects.toThrow("failing");
  expect(ended).toEqual(["slow"]);
});

test("a backoff doubles up to its maximum", () => {
  const delays = [1, 2, 3, 4, 5000].map((failures) => backoffDelayMs({ initialMs: 50, maxMs: 300 }, failures));
  expect(delays).toEqual([50, 100, 200, 300, 300]);
});
