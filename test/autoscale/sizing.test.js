import fc from "fast-check";
import { expect, test } from "vitest";
import { ResourceVector } from "../../src/model/resources.ts";
import {
  launchBackoffMs,
  selectSurplusWorkers,
  computeWantedWorkers,
  timeUntilDrainMs,
} from "../../src/autoscale/sizing.ts";
import { LaunchBackoff } from "../../src/autoscale/launch-backoff.ts";

const GiB = 2 ** 30;
const MINUTE = 60_000;
const tasks = (count, needs) => ({ count, needs: ResourceVector.of({ cpus: 1, ...needs }) });
const demand = (wants, { freeByWorker = [], needsLifecycleWorker = false } = {}) => ({
  tasks: wants,
  freeByWorker: freeByWorker.map((headroom) => ResourceVector.of(headroom)),
  needsLifecycleWorker,
});
const pool = (size, more) => ({
  size: ResourceVector.of(size),
  unknown: [],
  pending: 0,
  active: 0,
  minWorkers: 0,
  headroom: 10,
  ...more,
});
const FOUR = { cpus: 4, memory: 8 * GiB };
const STEP = demand([], { needsLifecycleWorker: true });

test.for([
  ["nothing waits", demand([]), [pool(FOUR)], [0]],
  ["CPUs set the count", demand([tasks(9)]), [pool(FOUR)], [3]],
  ["memory sets the count", demand([tasks(9, { memory: 3 * GiB })]), [pool(FOUR)], [5]],
  ["small tasks fill the gaps", demand([tasks(2), tasks(2, { cpus: 3 })]), [pool(FOUR)], [2]],
  ["free headroom is used first", demand([tasks(6)], { freeByWorker: [{ cpus: 2 }] }), [pool(FOUR)], [1]],
  ["a full pool overflows", demand([tasks(16)]), [pool(FOUR, { headroom: 1 }), pool(FOUR)], [1, 3]],
  ["workers on the way come before new ones", demand([tasks(8)]), [pool(FOUR), pool(FOUR, { pending: 3 })], [0, 2]],
  [
    "GPUs go where they are",
    demand([tasks(4), tasks(2, { gpus: 1 })]),
    [pool(FOUR), pool({ ...FOUR, gpus: 1 })],
    [1, 2],
  ],
  ["what fits nowhere launches nothing", demand([tasks(5, { cpus: 5 })]), [pool(FOUR)], [0]],
  [
    "one worker finds the site's size",
    demand([tasks(50, { cpus: 5 })]),
    [pool({ cpus: 1 }, { unknown: ["cpus"] })],
    [1],
  ],
  ["a step needs one worker", STEP, [pool(FOUR, { headroom: 0 }), pool(FOUR), pool(FOUR)], [0, 1, 0]],
  ["a step waits for one on the way", STEP, [pool(FOUR), pool(FOUR, { pending: 2 })], [0, 1]],
  ["the minimum is kept", demand([]), [pool(FOUR, { minWorkers: 3, active: 1 })], [2]],
])("%s", ([, waiting, pools, wanted]) => {
  expect(computeWantedWorkers(waiting, pools)).toEqual(wanted);
});

test("no pool passes its headroom, and once the workers are launched no more are wanted", () => {
  const small = (min, max) => fc.integer({ min, max });
  const amounts = fc.record({ cpus: small(1, 8), memory: small(0, 8), gpus: small(0, 1) });
  const wants = fc.array(fc.tuple(small(1, 30), amounts), { maxLength: 4 });
  const supplies = fc.array(fc.tuple(amounts, small(0, 6)), { minLength: 1, maxLength: 3 });
  const isSteady = (asked, offered) => {
    const waiting = demand(asked.map(([count, needs]) => tasks(count, needs)));
    const pools = offered.map(([size, headroom]) => pool(size, { headroom }));
    const wanted = computeWantedWorkers(waiting, pools);
    pools.forEach(({ headroom }, index) => expect(wanted[index]).toBeLessThanOrEqual(headroom));
    const after = pools.map((each, index) => ({
      ...each,
      pending: wanted[index],
      headroom: each.headroom - wanted[index],
    }));
    expect(computeWantedWorkers(waiting, after)).toEqual(wanted);
  };
  fc.assert(fc.property(wants, supplies, isSteady), { seed: Number(process.env.SEED ?? 1), numRuns: 300 });
});

test("idle workers go down to the minimum, and busy ones only down to the maximum", () => {
  const workers = [
    { name: "busy", stage: "active", idleMs: 0 },
    { name: "idle", stage: "active", idleMs: 9 * MINUTE },
    { name: "resting", stage: "active", idleMs: MINUTE },
    { name: "unwanted", stage: "queued", idleMs: 6 * MINUTE },
    { name: "gone", stage: "leaving", idleMs: 9 * MINUTE },
  ];
  const surplus = (minWorkers, maxWorkers) =>
    selectSurplusWorkers(workers, { minWorkers, maxWorkers, idleFor: 5 * MINUTE }).map(({ name }) => name);
  expect(surplus(0, 9)).toEqual(["unwanted", "idle"]);
  expect(surplus(3, 9)).toEqual(["unwanted"]);
  expect(surplus(0, 1)).toEqual(["unwanted", "idle", "resting"]);
});

test("a worker stops taking work before its limit, and never as soon as it starts", () => {
  const time = { limitMs: 60 * MINUTE, leftMs: 50 * MINUTE };
  const minutes = [5 * MINUTE, undefined, 60 * MINUTE].map((before) => timeUntilDrainMs(time, before) / MINUTE);
  expect(minutes).toEqual([45, 38, 38]);
});

test("each round of failures doubles the delay, and then one launch tries again", () => {
  const backoff = new LaunchBackoff();
  for (const now of [0, 1, 2]) backoff.recordFailure("refused", now);
  expect([
    backoff.allowedLaunches(0, 4999),
    backoff.allowedLaunches(0, 5000),
    backoff.allowedLaunches(1, 5000),
  ]).toEqual([0, 1, 0]);
  backoff.recordFailure("refused", 6000);
  expect([backoff.retryAt, launchBackoffMs(2000)]).toEqual([16_000, 10 * MINUTE]);
  backoff.reset();
  expect(backoff.allowedLaunches(5, 6000)).toBe(Infinity);
});
