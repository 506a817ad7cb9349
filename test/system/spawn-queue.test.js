import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { waitForSpawnTurn } from "../../src/system/processes/spawn-queue.ts";

test("a timer that falls due in a burst of starts does not wait for the burst's end", async () => {
  const events = [];
  const start = async () => {
    await waitForSpawnTurn();
    if (events.length === 0) setTimeout(() => events.push("timer"), 1);
    execFileSync("sleep", ["0.01"]);
    events.push("start");
  };
  await Promise.all(Array.from({ length: 6 }, start));
  expect(events.slice(0, 3)).toContain("timer");
});
