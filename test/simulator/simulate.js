// Runs the real tracker core and scheduler under random faults, stops the faults, and requires every job to end.

import assert from "node:assert";
import { PRIORITIES } from "../../src/model/spec.ts";
import { isFinalState } from "../../src/model/job-status.ts";
import { randomFrom } from "../support/soak.js";
import { InvariantChecker } from "./checker.js";
import { pick, randomJob, randomPolicy, randomWorkers } from "./scenario.js";
import { SimulatedDatabase } from "./database.js";
import { SimulatedClock } from "./clock.js";
import { SimulatedTracker } from "./tracker.js";
import { SimulatedWorker } from "./worker.js";

const FAULT_PERIOD_MS = 120_000;
const RECOVERY_LIMIT_MS = 3_600_000;
const JOBS = 8;

class World {
  time = new SimulatedClock();
  disk = new SimulatedDatabase();
  checker = new InvariantChecker(this);
  workers = new Map();
  isInjectingFaults = true;

  constructor(seed) {
    this.random = randomFrom(seed);
    this.policy = randomPolicy(this.random);
    this.tracker = new SimulatedTracker(this);
    for (const [number, shape] of randomWorkers(this.random).entries()) this.startWorker(`w${number}`, shape);
  }

  startWorker(name, shape) {
    this.workers.set(name, new SimulatedWorker(this, name, shape));
  }

  /** A client tries until there is a tracker. */
  submit({ job, behaviour }) {
    if (!this.tracker) return this.time.after(1000, () => this.submit({ job, behaviour }));
    this.checker.expect(job, behaviour);
    this.disk.add(job);
    this.tracker.add(job);
  }

  heal() {
    this.isInjectingFaults = false;
    this.tracker ??= new SimulatedTracker(this);
    for (const worker of this.workers.values()) {
      if (!worker.isAlive) this.startWorker(worker.name, worker.shape);
      worker.slowness = 1;
      this.tracker.setDraining(worker.name, false);
    }
  }
}

/** Each fault gets a random worker and, if there is one, a random job that has not ended. */
const FAULTS = {
  killWorker(world, worker) {
    if (!worker.isAlive) return;
    worker.die({ hangsUp: world.random(2) === 0 });
    const restart = () => world.workers.get(worker.name) === worker && world.startWorker(worker.name, worker.shape);
    world.time.after(world.random(60_000), restart);
  },
  cutWorkerOff: ({ time, random }, worker) =>
    (worker.cutOffUntil = time.now + random(pick(random, [5000, 60_000]))),
  breakLink: (_world, { link }) => link && (link.isOpen = false),
  slowWorker: ({ random }, worker) => (worker.slowness = pick(random, [1, 10])),
  drainWorker: ({ tracker, random }, { name }) => tracker?.setDraining(name, random(2) === 0),
  killTracker(world) {
    world.tracker?.crash();
    world.tracker = null;
    world.time.after(
      world.random(pick(world.random, [2000, 20_000])),
      () => (world.tracker ??= new SimulatedTracker(world)),
    );
  },
  killJob({ tracker, checker, random }, _worker, record) {
    if (!record || random(2) === 0) return;
    checker.groundTruthOf(record.job.id).mayBeKilled = true;
    tracker.core.kill(record.job.id, "ann");
  },
  changePriority: ({ tracker, random }, _worker, record) =>
    record && tracker.core.setPriority(record, pick(random, PRIORITIES)),
  killAttempt({ tracker, random }, _worker, record) {
    const attempt = record && record.job.spec.kind !== "command" && pick(random, [...record.attempts]);
    if (attempt) tracker.core.stopAttempt(attempt, { kind: "killed" });
  },
};

/** Returns what became of each job, and throws if anything that must hold did not. The same seed gives the same run. */
export function simulate(seed, kind = "mapreduce") {
  const world = new World(seed);
  const { time, random, disk, workers } = world;
  for (let serial = 1; serial <= JOBS; serial++) {
    const submission = randomJob(random, serial, kind);
    time.after(random(FAULT_PERIOD_MS / 2), () => world.submit(submission));
  }
  // A run with every kind of fault hides the bugs that only a few kinds together bring out.
  const faults = Object.values(FAULTS).filter(() => random(3) > 0);
  time.every(pick(random, [1500, 4000, 10_000]), () => {
    if (!world.isInjectingFaults) return false;
    const live = [...(world.tracker?.records.values() ?? [])].filter(({ state }) => !isFinalState(state));
    pick(random, faults)?.(world, pick(random, [...workers.values()]), pick(random, live));
    return true;
  });
  try {
    time.runUntil(() => false, FAULT_PERIOD_MS);
    world.heal();
    const haveEnded = () => disk.jobs.size === JOBS && disk.unfinished().length === 0;
    assert(
      time.runUntil(haveEnded, RECOVERY_LIMIT_MS),
      `a job never ends: ${disk
        .unfinished()
        .map(({ job }) => `${job.id} ${JSON.stringify(world.tracker.core.explain(job.id))}`)
        .join()}`,
    );
    assert(
      time.runUntil(() => [...workers.values()].every(({ isIdle }) => isIdle), RECOVERY_LIMIT_MS),
      "a worker is left holding something",
    );
    return world.checker.checkEnds();
  } catch (error) {
    error.message += `\nAt ${time.now} ms. To replay it: SEED=${seed} KIND=${kind} npx vitest run simulation -t replays`;
    throw error;
  }
}
