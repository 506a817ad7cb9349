import { pino } from "pino";
import { expect, test, vi } from "vitest";
import { PoolController } from "../../src/autoscale/pool-controller.ts";

const manager = vi.hoisted(() => ({}));
vi.mock("../../src/autoscale/create-provider.ts", () => ({ createPoolProvider: async () => manager }));

const SETTINGS = {
  kind: "kubernetes",
  minWorkers: 0,
  maxWorkers: 1,
  idleFor: 1000,
  startTimeout: 600_000,
  gpus: 0,
};

/** A controller of one worker at most, under a cluster manager that lists `allocations`. */
function setUpController(allocations, usage) {
  vi.useFakeTimers({ toFake: ["performance"] });
  const stopped = [];
  Object.assign(manager, {
    list: async () => allocations,
    launch: async () =>
      String(
        allocations.push({
          id: String(allocations.length + 1),
          state: "ended",
          failureKind: "evicted",
          reason: "No disk.",
          time: null,
        }),
      ),
    stop: async (ids) => stopped.push(...ids),
    describeLogTail: async () => "",
  });
  const workers = { usageOf: () => usage, retire() {}, handleAllocationEnded() {} };
  const controller = new PoolController("batch", SETTINGS, {
    log: pino({ level: "silent" }),
    clusterId: 1,
    audit: async () => {},
    workers,
  });
  async function run(seconds, { isStalled = false, wanted = 0 } = {}) {
    for (let round = 0; round < seconds; round++) {
      vi.advanceTimersByTime(1000);
      controller.observe(performance.now(), () => ({ has: () => true }));
      if (isStalled) controller.releaseDrainingWorkers();
      controller.reconcile(wanted, {}, performance.now());
      await new Promise(setImmediate);
    }
  }
  return { controller, stopped, run };
}

const RUNNING = { id: "1", state: "running", failureKind: null, reason: null, time: null };
const IDLE = { attempts: 0, usedAtMs: 0, isLost: false, resources: { cpus: 1 } };

test("a drained worker is kept for the results that it holds, until it is all that keeps the job from going on", async () => {
  const { stopped, run } = setUpController([RUNNING], { ...IDLE, isDraining: true });
  await run(100);
  expect(stopped).toEqual([]);
  await run(5, { isStalled: true });
  expect(stopped).toEqual(["1"]);
});

test("a lost worker's allocation is ended, whatever it held", async () => {
  const { stopped, run } = setUpController([RUNNING], { ...IDLE, isLost: true });
  await run(70);
  expect(stopped).toEqual(["1"]);
});

test("workers that are evicted before they join are launched ever more slowly, and the reason is shown", async () => {
  const { controller, run } = setUpController([], undefined);
  await run(120, { wanted: 1 });
  expect(controller.info(performance.now()).problem).toContain("evicted before they join. No disk.");
  expect(controller.launches).toBeLessThan(10);
});
