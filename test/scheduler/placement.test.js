import { expect, test } from "vitest";
import { SimulatedSchedulerCluster } from "../simulator/scheduler-cluster.js";
import { hostLocalShare, slowWorkerCost } from "../simulator/studies.js";

const on = (...hosts) => ({ bytes: 1, hosts });

function clusterOf(names, policy) {
  const cluster = new SimulatedSchedulerCluster(policy);
  for (const name of names) cluster.addWorker(name, { cpus: 1, rack: name[0] });
  return cluster;
}

/** Adds to a job the list of the workers on which its attempts ended. */
function submitFailingOn(cluster, isBad, job) {
  const workers = [];
  const fails = ({ worker }) => workers.push(worker) && isBad(worker);
  return Object.assign(cluster.submit({ ...job, fails, map: { maxAttempts: 4 } }), { workers });
}

test("a map goes to its input's host, after a delay to its rack, and after another anywhere", () => {
  const cluster = clusterOf(["b1", "a2", "a1"]);
  const job = cluster.submit({ plan: [on("a1"), on("a1"), on("a1")], taskMs: () => 60_000 });
  cluster.run(2900);
  expect(job.launched).toMatchObject({ host: 1, rack: 0, elsewhere: 0 });
  expect(cluster.why(job)).toContain("2 workers are passed up for a moment, for one nearer the input");
  cluster.run(1000);
  expect(job.launched).toMatchObject({ host: 1, rack: 1, elsewhere: 0 });
  cluster.run(4000);
  expect(job.launched).toMatchObject({ host: 1, rack: 1, elsewhere: 1 });
});

test("short maps whose input is all on one host do not leave the others idle for long", () => {
  const cluster = clusterOf(["a1", "b1", "c1", "d1"]);
  cluster.submit({ plan: Array.from({ length: 200 }, () => on("a1")) });
  expect(cluster.finish()).toBeLessThan(65_000);
});

test("a job whose input is on no worker's host does not wait", () => {
  const cluster = clusterOf(["a1"]);
  cluster.submit({ plan: [on("datanode")] });
  expect(cluster.finish()).toBeLessThan(1100);
});

test("with three replicas, the delay brings 95% of maps to their input", () => {
  expect(hostLocalShare(200)).toBeGreaterThan(0.95);
  expect(hostLocalShare(200, 0)).toBeLessThan(0.95);
});

test("a worker that has a job's files is preferred", () => {
  const cluster = clusterOf(["a1", "a2", "a3"]);
  cluster.handle({ kind: "fileCached", worker: "a2", file: "model", bytes: 1e9 });
  const job = submitFailingOn(cluster, () => false, { maps: 1, files: ["model"] });
  cluster.finish();
  expect(job.workers).toEqual(["a2"]);
});

test("a job avoids a worker after a set number of failures there, on a cluster of two as well", () => {
  const cluster = clusterOf(["bad", "good"]);
  const job = submitFailingOn(cluster, (worker) => worker === "bad", { maps: 20, maxFailuresPerWorker: 2 });
  cluster.run(5000);
  expect(cluster.why(job)).toContain("1 worker is avoided, since the job failed there");
  cluster.finish();
  expect([job.state, job.workers.filter((worker) => worker === "bad").length]).toEqual(["SUCCEEDED", 2]);
});

test("a job that fails everywhere fails, and sets no worker aside", () => {
  const cluster = clusterOf(["a1", "a2"], { setAside: { afterJobs: 1, forMs: 60_000 } });
  const job = submitFailingOn(cluster, () => true, { maps: 20, maxFailuresPerWorker: 1 });
  expect(cluster.finish()).toBeLessThan(10_000);
  expect([job.state, cluster.scheduler.isSetAside("a1"), cluster.scheduler.isSetAside("a2")]).toEqual([
    "FAILED",
    false,
    false,
  ]);
});

test("a worker that fails many jobs which succeed elsewhere is set aside for a while", () => {
  const cluster = clusterOf(["bad", "good"], { setAside: { afterJobs: 2, forMs: 60_000 } });
  const triesOnBad = () => {
    const job = submitFailingOn(cluster, (worker) => worker === "bad", { maps: 2 });
    cluster.finish();
    return job.workers.includes("bad");
  };
  expect([triesOnBad(), triesOnBad(), triesOnBad()]).toEqual([true, true, false]);
  cluster.run(60_000);
  expect(triesOnBad()).toBe(true);
});

test("second attempts keep one worker at a tenth of the speed from lengthening a job by a quarter", () => {
  expect(slowWorkerCost(10)).toBeLessThan(0.25);
  expect(slowWorkerCost(10, false)).toBeGreaterThan(1);
});

test("second attempts are capped, and the slow worker is named", () => {
  const cluster = new SimulatedSchedulerCluster();
  cluster.addWorker("slow", { cpus: 10, slowness: 100 });
  cluster.addWorker("quick", { cpus: 10 });
  const job = cluster.submit({ maps: 20, taskMs: () => 10_000, reports: true, map: { isSpeculative: true } });
  cluster.run(19_000);
  expect(job.launched.speculative).toBe(4);
  expect(cluster.why(job)).toMatch(/^SLOW_WORKER: attempt\w+ is slow on the worker slow/);
});

test.for([
  ["task", { maps: 1 }],
  ["plan step", { plan: [on()] }],
])("a %s that no worker takes names each worker and its reason", ([, shape]) => {
  const cluster = new SimulatedSchedulerCluster();
  cluster.addWorker("ada", { cpus: 1, status: "lowDisk" });
  cluster.addWorker("bo", { cpus: 1, status: "away" });
  for (const name of ["c1", "c2", "c3", "c4", "c5"]) cluster.addWorker(name, { cpus: 1, status: "draining" });
  const job = cluster.submit(shape);
  const [{ text }] = cluster.scheduler.explain(job.id, (worker) => `the disk of ${worker} is full`);
  expect(text).toContain(
    ": 1 worker is short of disk (ada: the disk of ada is full); 1 worker is disconnected (bo); 5 workers are draining (c1, c2, c3, and 2 more).",
  );
});
