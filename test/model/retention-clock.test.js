import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { RetentionClock, initialRetentionState } from "../../src/model/retention-clock.ts";
import { seeded } from "../support/arbitraries.js";

const DAY_MS = 86_400_000;
const KEEP_MS = 30 * DAY_MS;
const START_MS = 1_800_000_000_000;

function fakeTime() {
  const time = { elapsedMs: 0, errorMs: 0 };
  vi.spyOn(performance, "now").mockImplementation(() => time.elapsedMs);
  vi.spyOn(Date, "now").mockImplementation(() => START_MS + time.elapsedMs + time.errorMs);
  onTestFinished(() => vi.restoreAllMocks());
  return time;
}

test("through any jumps and restarts, no record expires early, and all expire once the clock is steady", () => {
  const time = fakeTime();
  const step = fc.record({
    waitMs: fc.nat(5 * DAY_MS),
    errorMs: fc.integer({ min: -400, max: 400 }).map((days) => days * DAY_MS),
    restarts: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      Object.assign(time, { elapsedMs: 0, errorMs: 0 });
      let clock = new RetentionClock(initialRetentionState(START_MS));
      const records = [];
      for (const { waitMs, errorMs, restarts } of steps) {
        const state = JSON.stringify(clock.state());
        Object.assign(time, { elapsedMs: time.elapsedMs + waitMs, errorMs });
        if (restarts) clock = new RetentionClock(JSON.parse(state));
        const cutoffMs = clock.cutoffMs(KEEP_MS);
        const early = records.filter(({ dateMs, atMs }) => dateMs < cutoffMs && time.elapsedMs - atMs < KEEP_MS);
        expect(early).toEqual([]);
        records.push({ dateMs: clock.now(), atMs: time.elapsedMs });
      }
      time.errorMs = 0;
      time.elapsedMs += KEEP_MS + 1;
      // The clock merges offsets that are within a second, in favour of a later expiry.
      const delayMs = Date.now() - KEEP_MS - clock.cutoffMs(KEEP_MS);
      expect(delayMs).toBeGreaterThanOrEqual(0);
      expect(delayMs).toBeLessThanOrEqual(1000);
    }),
    seeded(50),
  );
});
