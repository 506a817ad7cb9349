// Follows one job through the scheduler, effect by effect.

import { expect, test } from "vitest";
import { Scheduler } from "../../src/scheduler/scheduler.ts";
import { jobRequirements } from "../simulator/scheduler-cluster.js";

const JOB = "job_1_0001";
const KINDS = { p: "plan", m: "map", r: "reduce", c: "commit", a: "abort" };
const FAILED = { kind: "failed", retry: true };
const KILLED = { kind: "killed" };
const planOf = (maps) => ({ plan: Array.from({ length: maps }, () => ({ bytes: 1, hosts: [] })) });

/** Attempts are written as m0.1, for the second attempt at map 0. Every step returns all of its effects. */
function story({ workers = { ada: 2 }, ...shape } = {}) {
  const scheduler = new Scheduler();
  const idOf = (name) =>
    `attempt_1_0001_${name[0]}_${name.slice(1).split(".")[0].padStart(6, "0")}_${name.split(".")[1]}`;
  const nameOf = (id) => id.replace(/^attempt_1_0001_(.)_0*(\d+)_/, "$1$2.");
  const isAlone = Object.keys(workers).length === 1;
  let now = 0;
  const handle = (event) =>
    scheduler.handle(event, now).map(({ kind, state, attempt }) => {
      if (kind !== "attempt") return kind === "jobEnded" ? `ended ${state}` : `stopping ${state}`;
      return `${state} ${nameOf(attempt.id)}${state === "running" && !isAlone ? ` on ${attempt.worker}` : ""}`;
    });
  const changeWorker = (name, status, cpus = workers[name]) =>
    handle({ kind: "workerChanged", worker: { name, host: name, rack: null, capacity: { cpus }, status } });
  for (const name of Object.keys(workers)) changeWorker(name, "open");
  const attemptOf = (name) => ({ id: idOf(name), job: JOB, kind: KINDS[name[0]], index: parseInt(name.slice(1)) });
  const end = (name, outcome) => handle({ kind: "attemptEnded", attempt: attemptOf(name), outcome });
  return {
    submitted: handle({
      kind: "jobSubmitted",
      job: JOB,
      priority: "NORMAL",
      requirements: jobRequirements({ reduces: 1, ...shape }),
    }),
    changeWorker,
    end,
    succeed: (name, result) => end(name, { kind: "succeeded", ...result }),
    progress: (name, fraction) => handle({ kind: "progressed", attempt: attemptOf(name), fraction }),
    findDamage: (reduce, map) => end(reduce, { kind: "damagedInput", map: idOf(map) }),
    kill: () => handle({ kind: "stopRequested", job: JOB, state: "KILLED" }),
    at(ms) {
      now = ms;
      return handle({ kind: "tick" });
    },
  };
}

test("a job is planned, mapped within the slots, reduced and committed", () => {
  const job = story();
  expect(job.submitted).toEqual(["running p0.0"]);
  expect(job.succeed("p0.0", planOf(3))).toEqual(["won p0.0", "running m0.0", "running m1.0"]);
  expect(job.succeed("m1.0")).toEqual(["won m1.0", "running m2.0"]);
  expect(job.succeed("m1.0")).toEqual([]);
  expect(job.succeed("m0.0")).toEqual(["won m0.0"]);
  expect(job.succeed("m2.0")).toEqual(["won m2.0", "running r0.0"]);
  expect(job.succeed("r0.0")).toEqual(["won r0.0", "running c0.0"]);
  expect(job.succeed("c0.0")).toEqual(["won c0.0", "ended SUCCEEDED"]);
});

test("a failed task goes first, and its last failure aborts the job once the others have stopped", () => {
  const job = story();
  job.succeed("p0.0", planOf(5));
  expect(job.end("m0.0", KILLED)).toEqual(["killed m0.0", "running m0.1"]);
  expect(job.end("m0.1", FAILED)).toEqual(["failed m0.1", "running m0.2"]);
  expect(job.end("m0.2", FAILED)).toEqual(["abandoned m0.2", "stopping FAILED", "killing m1.0"]);
  expect(job.succeed("m1.0")).toEqual(["killed m1.0", "running a0.0"]);
  expect(job.succeed("a0.0")).toEqual(["won a0.0", "ended FAILED"]);
});

test("a failure that no retry can cure gets none", () => {
  expect(story().end("p0.0", { kind: "failed", retry: false })).toEqual([
    "abandoned p0.0",
    "stopping FAILED",
    "running a0.0",
  ]);
});

test("a job may tolerate a share of failed maps, and of failed reduces", () => {
  const job = story({ workers: { ada: 4 }, map: { maxAttempts: 1, toleratedFailurePercent: 25 } });
  job.succeed("p0.0", planOf(4));
  expect(job.end("m0.0", FAILED)).toEqual(["abandoned m0.0"]);
  expect(job.end("m1.0", FAILED)).toEqual(["abandoned m1.0", "stopping FAILED", "killing m3.0", "killing m2.0"]);

  const other = story({ reduces: 2, reduce: { maxAttempts: 1, toleratedFailurePercent: 50 } });
  other.succeed("p0.0", planOf(0));
  other.end("r0.0", FAILED);
  expect(other.succeed("r1.0")).toEqual(["won r1.0", "running c0.0"]);
});

test.for([
  [false, "KILLED"],
  [true, "SUCCEEDED"],
])("a kill stops a commit, and the abort says whether it was complete (%s)", ([wasPublished, state]) => {
  const job = story({ reduces: 0 });
  expect(job.succeed("p0.0", planOf(0))).toEqual(["won p0.0", "running c0.0"]);
  expect(job.end("c0.0", FAILED)).toEqual(["failed c0.0", "running c0.1"]);
  expect(job.kill()).toEqual(["stopping KILLED", "killing c0.1"]);
  expect(job.end("c0.1", KILLED)).toEqual(["killed c0.1", "running a0.0"]);
  expect(job.succeed("a0.0", { wasPublished })).toEqual(["won a0.0", `ended ${state}`]);
});

test("a job that is killed while it plans still aborts, since it may hold its claim", () => {
  const job = story();
  expect(job.kill()).toEqual(["stopping KILLED", "killing p0.0"]);
  expect(job.end("p0.0", KILLED)).toEqual(["killed p0.0", "running a0.0"]);
  expect(job.succeed("a0.0")).toEqual(["won a0.0", "ended KILLED"]);
});

function storyWithDamagedMap() {
  const job = story({ workers: { ada: 3 }, reduces: 3 });
  job.succeed("p0.0", planOf(1));
  job.succeed("m0.0", { digest: 7 });
  job.succeed("r0.0");
  expect(job.findDamage("r1.0", "m0.0")).toEqual(["killed r1.0", "failed m0.0", "running m0.1"]);
  return job;
}

test("a damaged map runs again, and the reduce that noticed is not blamed", () => {
  const job = storyWithDamagedMap();
  expect(job.findDamage("r2.0", "m0.0")).toEqual(["killed r2.0"]);
  expect(job.succeed("m0.1", { digest: 7 })).toEqual(["won m0.1", "running r1.1", "running r2.1"]);
  expect(job.end("r1.1", FAILED)).toEqual(["failed r1.1", "running r1.2"]);
});

test("if its output then differs, every reduce that read the old one runs again", () => {
  const job = storyWithDamagedMap();
  expect(job.succeed("m0.1", { digest: 8 })).toEqual([
    "won m0.1",
    "killing r2.0",
    "obsolete r0.0",
    "running r1.1",
    "running r0.1",
  ]);
  expect(job.succeed("r2.0")).toEqual(["killed r2.0", "running r2.1"]);
});

test("a command array has no steps, and runs every index before it fails", () => {
  const job = story({
    workers: { ada: 1 },
    maps: 2,
    reduces: 0,
    map: { maxAttempts: 1 },
    finishAfterFailure: true,
  });
  expect(job.submitted).toEqual(["running m0.0"]);
  expect(job.end("m0.0", FAILED)).toEqual(["abandoned m0.0", "running m1.0"]);
  expect(job.succeed("m1.0")).toEqual(["won m1.0", "ended FAILED"]);
});

test("a finished map runs again when its worker is lost before the shuffle", () => {
  const job = story({ workers: { ada: 1 } });
  job.succeed("p0.0", planOf(2));
  job.succeed("m0.0");
  expect(job.changeWorker("ada", "lost")).toEqual(["obsolete m0.0"]);
  expect(job.end("m1.0", KILLED)).toEqual(["killed m1.0"]);
  expect(job.changeWorker("bo", "open", 2)).toEqual(["running m0.1", "running m1.1"]);
});

test("a worker that is unfit for a job gets no more of it, and the last one fails it with the reason", () => {
  const job = story({ workers: { ada: 2, bo: 1 } });
  expect(job.end("p0.0", { kind: "unfit" })).toEqual(["unfit p0.0", "running p0.1 on bo"]);
  expect(job.end("p0.1", { kind: "unfit" })).toEqual(["abandoned p0.1", "stopping FAILED", "ended FAILED"]);
});

test("a failed task waits for a worker on which it has not failed, but not for ever", () => {
  const job = story({ workers: { ada: 1, bo: 1 }, maps: 2, reduces: 0, map: { maxAttempts: 4 } });
  expect(job.submitted).toEqual(["running m0.0 on ada", "running m1.0 on bo"]);
  expect(job.end("m0.0", FAILED)).toEqual(["failed m0.0"]);
  expect(job.at(59_000)).toEqual([]);
  expect(job.at(60_000)).toEqual(["running m0.1 on ada"]);
  expect(job.end("m0.1", FAILED)).toEqual(["failed m0.1"]);
  expect(job.succeed("m1.0")).toEqual(["won m1.0", "running m0.2 on bo"]);
});

test("reduces start after their share of the maps, and never take the only slot from a map", () => {
  const job = story({ workers: { ada: 3 }, reduces: 2, slowStart: 0.5 });
  job.succeed("p0.0", planOf(3));
  expect(job.succeed("m0.0")).toEqual(["won m0.0"]);
  expect(job.succeed("m1.0")).toEqual(["won m1.0", "running r0.0", "running r1.0"]);

  const narrow = story({ workers: { ada: 1 }, slowStart: 0 });
  expect(narrow.succeed("p0.0", planOf(2))).toEqual(["won p0.0", "running m0.0"]);
  expect(narrow.succeed("m0.0")).toEqual(["won m0.0", "running m1.0"]);
  expect(narrow.succeed("m1.0")).toEqual(["won m1.0", "running r0.0"]);
});

test("when a map must run again while reduces hold every slot, one of them gives way at no cost", () => {
  const job = story({ workers: { ada: 1, bo: 2 }, reduces: 2, reduce: { maxAttempts: 1 } });
  expect(job.succeed("p0.0", planOf(1))).toEqual(["won p0.0", "running m0.0 on ada"]);
  job.changeWorker("ada", "draining");
  expect(job.succeed("m0.0")).toEqual(["won m0.0", "running r0.0 on bo", "running r1.0 on bo"]);
  expect(job.changeWorker("ada", "lost")).toEqual(["obsolete m0.0", "killing r1.0"]);
  expect(job.end("r1.0", KILLED)).toEqual(["killed r1.0", "running m0.1 on bo"]);
  expect(job.succeed("m0.1")).toEqual(["won m0.1", "running r1.1 on bo"]);
});

test("a slow attempt gets a second one elsewhere, and the first to finish wins", () => {
  const job = story({ workers: { ada: 1, bo: 1 }, maps: 2, reduces: 0, map: { isSpeculative: true } });
  job.at(4000);
  job.succeed("m1.0");
  job.progress("m0.0", 0.1);
  expect(job.at(4500)).toEqual([]);
  expect(job.at(5000)).toEqual(["running m0.1 on bo"]);
  expect(job.succeed("m0.1")).toEqual(["won m0.1", "killing m0.0", "killed m0.0", "ended SUCCEEDED"]);
});

test("a reduce that only waits gives way to a second attempt at the map that it waits for", () => {
  const job = story({ workers: { ada: 1, bo: 1 }, slowStart: 0, map: { isSpeculative: true } });
  job.succeed("p0.0", planOf(2));
  expect(job.succeed("m1.0")).toEqual(["won m1.0", "running r0.0 on bo"]);
  expect(job.at(5000)).toEqual(["killing r0.0"]);
  expect(job.end("r0.0", KILLED)).toEqual(["killed r0.0", "running m0.1 on bo"]);
});

test("one that will end sooner than a second attempt could gets none, and nor does a reduce for having waited", () => {
  const job = story({ workers: { ada: 2, bo: 1 }, reduces: 3, slowStart: 0.5, both: { isSpeculative: true } });
  job.succeed("p0.0", planOf(2));
  job.at(50_000);
  expect(job.succeed("m1.0")).toHaveLength(3);
  job.at(100_000);
  job.progress("m0.0", 0.9);
  expect(job.at(101_000)).toEqual([]);
  expect(job.succeed("m0.0")).toEqual(["won m0.0", "running r2.0 on ada"]);
  job.at(107_000);
  job.succeed("r2.0");
  for (const reduce of ["r0.0", "r1.0"]) job.progress(reduce, 0.6);
  expect(job.at(107_500)).toEqual([]);
});
