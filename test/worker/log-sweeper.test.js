import { expect, test } from "vitest";
import { LogSweeper } from "../../src/worker/cluster/log-sweeper.ts";
import { sandbox } from "../support/sandbox.js";

test("a sweep of old logs that outlasts the gap before the next is not disturbed by it", async () => {
  const files = Array.from({ length: 200 }, (_, index) => [`logs/job_1_${index % 20}/stdout/${index}`, "text"]);
  const box = sandbox(Object.fromEntries(files));
  const logs = new LogSweeper(box.path("logs"));
  await Promise.all([0, 1].map(() => logs.sweep(Infinity, (job) => job === "job_1_7")));
  expect(box.list("logs")).toEqual(["job_1_7"]);
  await logs.sweep(Infinity, () => false);
  expect(box.list("logs")).toEqual([]);
});
