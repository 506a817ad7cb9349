// A random cluster and random jobs. Every task fits the first worker, and every queue.

import { formatJobId } from "../../src/model/ids.ts";
import { PRIORITIES } from "../../src/model/spec.ts";
import { UNLIMITED_QUEUE_POLICY } from "../../src/scheduler/fair-share.ts";

export const pick = (random, choices) => choices[random(choices.length)];

export function randomPolicy(random) {
  const queues = new Map([
    [
      "owed",
      {
        ...UNLIMITED_QUEUE_POLICY,
        weight: 2,
        minimum: { cpus: 1 + random(4) },
        preemptAfterMs: pick(random, [2000, Infinity]),
      },
    ],
    ["capped", { ...UNLIMITED_QUEUE_POLICY, maximum: { cpus: 2 + random(3), memory: 6 } }],
    ["narrow", { ...UNLIMITED_QUEUE_POLICY, runningJobs: 1 + random(2) }],
  ]);
  return {
    queues,
    localityDelayMs: pick(random, [0, 3000]),
    setAside: { afterJobs: 1 + random(2), forMs: 30_000 },
  };
}

export function randomWorkers(random) {
  return Array.from({ length: 1 + random(6) }, (_, number) => ({
    host: `host${number}`,
    rack: pick(random, [null, "left", "right"]),
    capacity:
      number === 0
        ? { cpus: 2, memory: 4, gpus: 1 }
        : { cpus: 1 + random(4), memory: 1 + random(8), gpus: random(2) },
  }));
}

/** The job is a command or of the given kind. `behaviour` says how its simulated programs behave. */
export function randomJob(random, serial, kind = "mapreduce") {
  const needs = () =>
    pick(random, [{ cpus: 1 }, { cpus: 1 }, { cpus: 1, memory: 1 + random(4) }, { cpus: 2 }, { cpus: 1, gpus: 1 }]);
  const common = {
    queue: pick(random, ["owed", "capped", "narrow", "free"]),
    priority: pick(random, PRIORITIES),
    resources: { map: needs(), reduce: needs() },
    files: [],
    after: [],
  };
  const command = {
    kind: "command",
    indexes: [{ first: 1, last: 1 + random(6), step: 1 }],
    retries: pick(random, [0, 0, 2]),
    maxRunning: null,
    output: null,
  };
  const mapReduce = {
    kind,
    reduces: pick(random, [0, 1, 2, 3, 9]),
    maxUserCounters: 100,
    retries: {
      map: { maxAttempts: 2 + random(3), toleratedFailurePercent: pick(random, [0, 0, 50]) },
      reduce: { maxAttempts: 1 + random(3), toleratedFailurePercent: 0 },
    },
    tactics: {
      slowStart: pick(random, [0, 0.05, 0.5, 1]),
      speculative: { map: true, reduce: true },
      maxRunning: { map: pick(random, [null, null, 2]), reduce: pick(random, [null, null, 1]) },
      maxFailuresPerWorker: 1 + random(3),
      maxReduceInputBytes: null,
    },
  };
  const hasHosts = random(2) === 0;
  const plan = Array.from({ length: random(12) }, () => [
    { file: { path: "in" }, start: 0, length: 100, hosts: hasHosts ? [`host${random(7)}`] : [] },
  ]);
  return {
    job: {
      id: formatJobId(1, serial),
      nonce: "",
      user: pick(random, ["ann", "bob"]),
      spec: { ...common, ...(random(4) === 0 ? command : mapReduce) },
    },
    behaviour: {
      plan,
      taskMs: pick(random, [500, 4000, 12_000]),
      failurePercent: pick(random, [0, 0, 5, 25]),
      isRandom: random(2) === 0,
      infersColumns: kind !== "java" && serial % 2 === 0,
    },
  };
}
