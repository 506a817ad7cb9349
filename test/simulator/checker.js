// Checks the invariants from what the workers did and what is on the disk. The checker never asks the tracker.

import assert from "node:assert";
import { jobIdOfAttempt, jobSerialOf, taskIdOfAttempt, taskIndexOf } from "../../src/model/ids.ts";

const LIFECYCLE_ATTEMPTS = 3;
const isRunning = ({ standing }) => standing === "running" || standing === "doomed";
const isTask = ({ kind }) => kind === "map" || kind === "reduce";

function checkWithin(demands, limits, message, unnamedLimit) {
  const total = {};
  for (const demand of demands)
    for (const [name, amount] of Object.entries(demand)) total[name] = (total[name] ?? 0) + amount;
  for (const [name, amount] of Object.entries(total))
    assert(amount <= (limits[name] ?? unnamedLimit), `${message}: ${amount} ${name}`);
}

export class InvariantChecker {
  #world;
  #groundTruths = new Map();
  #launched = new Set();

  constructor(world) {
    this.#world = world;
  }

  expect(job, behaviour) {
    const flags = { isClaimed: false, isPublished: false, hasAborted: false, mayFail: false, mayBeKilled: false };
    const observations = {
      digests: new Map(),
      readings: new Map(),
      columns: new Map(),
      faults: new Map(),
      commandRuns: new Map(),
      // Of a Java job: the attempts that wrote files, those that await a commit, and each task's committed attempt.
      writers: new Set(),
      uncommitted: new Set(),
      committed: new Map(),
      jobCommits: new Set(),
    };
    this.#groundTruths.set(job.id, { ...behaviour, ...flags, ...observations, job });
  }

  groundTruthOf(job) {
    return this.#groundTruths.get(job);
  }

  /** Records a fault for which a task may rightly be charged. Each cause counts once. */
  noteFault(job, kind, index, cause = Symbol("a failure")) {
    const truth = this.groundTruthOf(job);
    const { spec } = truth.job;
    const task = `${kind} ${index}`;
    truth.faults.set(task, (truth.faults.get(task) ?? new Set()).add(cause));
    const attempts =
      spec.kind === "command" ? 1 + spec.retries : (spec.retries[kind]?.maxAttempts ?? LIFECYCLE_ATTEMPTS);
    truth.mayFail ||= truth.faults.get(task).size >= attempts;
  }

  /** Only a command is charged for the loss of its worker. */
  noteLoss(worker) {
    for (const { job, attempts } of this.#world.disk.unfinished()) {
      if (job.spec.kind !== "command") continue;
      // The tracker may have launched more than is stored yet.
      const launched = this.#world.tracker.records.get(job.id)?.attempts ?? [];
      for (const { id, worker: name } of [...attempts.filter(isRunning), ...launched])
        if (name === worker) this.noteFault(job.id, "command", taskIndexOf(id), id);
    }
  }

  noteCommand({ id, spec }, index) {
    const { commandRuns } = this.groundTruthOf(id);
    commandRuns.set(index, (commandRuns.get(index) ?? 0) + 1);
    assert(spec.retries > 0 || commandRuns.get(index) === 1, `a command with no retries ran twice: ${id} ${index}`);
  }

  checkLaunch(worker, { job, attempt }) {
    assert(!this.#launched.has(attempt), `an id was used twice: ${attempt}`);
    this.#launched.add(attempt);
    assert(
      this.#world.disk.jobs.get(job).attempts.some(({ id }) => id === attempt),
      `a launch was said before it was stored: ${attempt}`,
    );
    assert(worker.jobs.has(job), `a launch came without its job: ${attempt}`);
    const demands = [...worker.attempts.values()]
      .filter(({ isDying }) => !isDying)
      .map(({ resources }) => resources);
    checkWithin(demands, worker.shape.capacity, `a worker is over-committed: ${worker.name}`, 0);
  }

  checkGrant(attempt) {
    const { attempts } = this.#world.disk.jobs.get(jobIdOfAttempt(attempt));
    assert(
      attempts.find(({ id }) => id === attempt).has_commit_grant,
      `a grant was sent before it was stored: ${attempt}`,
    );
  }

  /** A committer that cannot repeat its commit relies on `isRepeated`. */
  noteJobCommit(attempt, { isRepeated }) {
    const { jobCommits } = this.groundTruthOf(jobIdOfAttempt(attempt));
    const hasEarlier = [...jobCommits].some((other) => other < attempt);
    assert(isRepeated || !hasEarlier, `a job's commit was repeated unawares: ${attempt}`);
    jobCommits.add(attempt);
  }

  checkStored() {
    const { disk, policy } = this.#world;
    const jobs = disk.unfinished();
    for (const { attempts } of jobs) {
      const won = attempts.filter(({ standing }) => standing === "won").map(({ kind, task }) => `${kind} ${task}`);
      assert.equal(new Set(won).size, won.length, "a task has two winners");
      const granted = attempts
        .filter((row) => isRunning(row) && row.has_commit_grant)
        .map(({ id }) => taskIdOfAttempt(id));
      assert.equal(new Set(granted).size, granted.length, "two attempts of a task may commit at once");
    }
    for (const [queue, { maximum, runningJobs }] of policy.queues) {
      const own = jobs.filter(({ job }) => job.spec.queue === queue);
      const demands = own.flatMap(({ job, attempts }) =>
        attempts
          .filter(isRunning)
          .filter(isTask)
          .map(({ kind }) => job.spec.resources[kind]),
      );
      checkWithin(demands, maximum, `a queue is over its maximum: ${queue}`, Infinity);
      assert(
        own.filter(({ attempts }) => attempts.some(isTask)).length <= runningJobs,
        `too many jobs run in ${queue}`,
      );
    }
  }

  /** Every reduce must have read the output of every map that won, and nothing else. All write the same columns. */
  checkCommit({ id, spec }, winners) {
    const { digests, readings, columns, infersColumns, plan, mayFail } = this.groundTruthOf(id);
    const maps = winners.filter(({ attempt }) => digests.has(attempt));
    const reduces = winners.filter(({ attempt }) => readings.has(attempt));
    const written = new Map(maps.map(({ attempt }) => [taskIndexOf(attempt), digests.get(attempt)]));
    assert.equal(written.size, maps.length, "a task has two winners");
    assert.equal(reduces.length, spec.reduces, `a reduce is missing from the commit of ${id}`);
    const spared = mayFail ? (spec.retries.map.toleratedFailurePercent * plan.length) / 100 : 0;
    assert(maps.length >= plan.length - spared, `a map is missing from the commit of ${id}`);
    for (const { attempt } of reduces)
      assert.deepEqual(readings.get(attempt), written, `records were lost or doubled: ${attempt}`);
    const allColumns = ["column 0", "column 1", "column 2"].slice(0, spec.reduces).join();
    for (const { attempt } of infersColumns ? reduces : [])
      assert.equal(columns.get(attempt), allColumns, `a part has other columns: ${attempt}`);
    const { writers, committed } = this.groundTruthOf(id);
    const winningWriters = winners.map(({ attempt }) => attempt).filter((attempt) => writers.has(attempt));
    assert.deepEqual(
      new Set(committed.values()),
      new Set(winningWriters),
      `the committed files are not the winners': ${id}`,
    );
  }

  /** Returns how the jobs ended. */
  checkEnds() {
    return [...this.#world.disk.jobs.values()].map(({ job: { id, spec }, row: { state }, attempts }) => {
      const { mayFail, mayBeKilled, isPublished, hasAborted, isClaimed, commandRuns } = this.groundTruthOf(id);
      assert(!attempts.some(isRunning), `an attempt outlives its job: ${id}`);
      assert(state !== "FAILED" || mayFail, `a job failed through no fault of its own: ${id}`);
      assert(state !== "KILLED" || mayBeKilled, `a job was killed unasked: ${id}`);
      if (spec.kind === "command") {
        assert(state !== "SUCCEEDED" || commandRuns.size === spec.indexes[0].last, `a command never ran: ${id}`);
      } else {
        const isAbortUndone = attempts.some(({ kind, standing }) => kind === "abort" && standing === "abandoned");
        assert(
          isAbortUndone || isPublished === (state === "SUCCEEDED"),
          `the output and the state disagree: ${id}`,
        );
        assert(!isClaimed || hasAborted || isAbortUndone, `a claim was left: ${id}`);
      }
      return `${jobSerialOf(id)} ${state} after ${attempts.length} attempts`;
    });
  }
}
