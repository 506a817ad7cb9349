import { expect, test } from "vitest";
import { SimulatedSchedulerCluster } from "../simulator/scheduler-cluster.js";
import { shareError } from "../simulator/studies.js";

const MANY = 1e6;
const running = (...jobs) => jobs.map((job) => job.running);
const needing = (resources) => ({ both: { resources: { cpus: 1, ...resources } } });
/** Task times vary, so that tasks do not all end at one moment. */
const staggered = ({ index }) => 1000 + ((37 * index) % 500);

function clusterOf(workers, policy) {
  const cluster = new SimulatedSchedulerCluster(policy);
  for (const [name, capacity] of Object.entries(workers)) cluster.addWorker(name, capacity);
  return cluster;
}

test("queues get the cluster by their weights, whatever their jobs are like", () => {
  expect(shareError(50)).toBeLessThan(0.05);
});

test("a queue's users share it evenly, however many jobs each has and whatever their priority", () => {
  const cluster = clusterOf({ ada: { cpus: 8 } });
  const anns = [1, 2, 3].map(() => cluster.submit({ user: "ann", maps: MANY, priority: "VERY_HIGH" }));
  const bobs = cluster.submit({ user: "bob", maps: MANY, priority: "VERY_LOW" });
  cluster.run(5000);
  expect(running(...anns, bobs)).toEqual([4, 0, 0, 4]);
  expect(cluster.why(anns[2])).toMatch(
    /1 worker is full.*\nSHARE: .*ann has 50%, and shares the queue evenly with 1 other user. Ahead of this job are 2 others/,
  );

  cluster.handle({ kind: "priorityChanged", job: anns[0].id, priority: "LOW" });
  cluster.run(5000);
  expect(running(...anns, bobs)).toEqual([0, 4, 0, 4]);
});

test("a share is measured by the resource that one has most of", () => {
  const cluster = clusterOf({ ada: { cpus: 9, memory: 18 } });
  const jobs = [
    cluster.submit({ user: "ann", maps: MANY, taskMs: staggered, ...needing({ memory: 4 }) }),
    cluster.submit({ user: "bob", maps: MANY, taskMs: staggered, ...needing({ cpus: 3, memory: 1 }) }),
  ];
  cluster.run(10_000);
  expect(running(...jobs)).toEqual([3, 2]);
});

test("a minimum comes before any weight, and a maximum holds on an idle cluster, for every resource", () => {
  const queues = { small: { minimum: { cpus: 5 } }, large: { weight: 100 }, capped: { maximum: { licences: 2 } } };
  const cluster = clusterOf({ ada: { cpus: 8, licences: 8 } }, { queues });
  const capped = cluster.submit({ queue: "capped", maps: 6, ...needing({ licences: 1 }) });
  expect([capped.running, cluster.why(capped)]).toEqual([
    2,
    "LIMIT: The queue capped is at its maximum of 2 of licences.",
  ]);
  expect(cluster.finish()).toBe(3000);

  const jobs = ["large", "small"].map((queue) => cluster.submit({ queue, maps: MANY }));
  cluster.run(5000);
  expect(running(...jobs)).toEqual([3, 5]);
});

test("running jobs are limited for a queue and for each of its users, and running tasks for a job", () => {
  const cluster = clusterOf(
    { ada: { cpus: 8 } },
    { queues: { default: { runningJobs: 2, runningJobsPerUser: 1 } } },
  );
  const jobs = ["ann", "ann", "bob", "cat"].map((user) =>
    cluster.submit({ user, maps: 3, map: { maxRunning: 2 } }),
  );
  expect(running(...jobs)).toEqual([2, 0, 2, 0]);
  expect(cluster.why(jobs[0])).toBe("LIMIT: The job is at its own limit of 2 running maps.");
  expect(cluster.why(jobs[3])).toBe("LIMIT: The queue is at the limit of 2 running jobs.");
  expect(cluster.finish()).toBe(4000);
});

test.for([{ user: "bob" }, { queue: "other" }, { priority: "HIGH" }])(
  "a stream of small tasks does not starve a large one with %o",
  (terms) => {
    const cluster = clusterOf({ ada: { cpus: 4 }, bo: { cpus: 4 } });
    const small = cluster.submit({ maps: MANY, taskMs: staggered });
    cluster.run(3000);
    const large = cluster.submit({ maps: 1, ...needing({ cpus: 4 }), ...terms });
    cluster.run(2500);
    expect(large.startedAt).not.toBeNull();
    cluster.run(1000);
    expect([large.state, small.running]).toEqual(["SUCCEEDED", 8]);
  },
);

test("a task that waits for a GPU leaves the worker's other CPUs to others", () => {
  const cluster = clusterOf({ ada: { cpus: 8, gpus: 1 } });
  const training = cluster.submit({ maps: 2, taskMs: () => 60_000, ...needing({ gpus: 1 }) });
  const small = cluster.submit({ user: "bob", maps: MANY, taskMs: staggered });
  cluster.run(30_000);
  expect(small.running).toBeGreaterThanOrEqual(6);
  cluster.run(30_001);
  expect(training.running).toBe(1);
});

test.for([
  [{ preemptAfterMs: 5000 }, {}, 3],
  [{}, {}, 0],
  [{ preemptAfterMs: 5000 }, { isPreemptible: false }, 0],
])("a queue below its minimum, with %o, takes from a job with %o %i slots", ([policy, terms, taken]) => {
  const cluster = clusterOf(
    { ada: { cpus: 4 }, bo: { cpus: 4 } },
    { queues: { owed: { minimum: { cpus: 3 }, ...policy } } },
  );
  const hog = cluster.submit({ maps: 8, taskMs: () => 100_000, map: { maxAttempts: 1 }, ...terms });
  const owed = cluster.submit({ queue: "owed", maps: 20, taskMs: () => 10_000 });
  cluster.run(4900);
  expect(owed.running).toBe(0);
  cluster.run(30_000);
  expect([owed.running, hog.killed]).toEqual([taken, taken]);
  cluster.finish();
  expect(hog.state).toBe("SUCCEEDED");
});

test("a task that no worker could fit says so, holds nobody up, and runs once one joins that can", () => {
  const cluster = clusterOf({ ada: { cpus: 2, gpus: 1 } });
  const large = cluster.submit({ maps: 1, ...needing({ gpus: 2 }) });
  const small = cluster.submit({ maps: 4 });
  const complaint =
    "Each task needs 1 CPU and 2 GPUs, and no worker has that much. The job waits until one joins that has.";
  expect([large.warnings, cluster.why(large)]).toEqual([[complaint], `NEVER_FITS: ${complaint}`]);
  expect(small.running).toBe(2);
  cluster.addWorker("bo", { cpus: 1, gpus: 2 });
  expect(large.running).toBe(1);
});

test("jobs are planned in order of priority, and one user's plans leave room for another's", () => {
  const cluster = new SimulatedSchedulerCluster();
  const plan = [{ bytes: 1, hosts: [] }];
  const jobs = ["LOW", "NORMAL", "HIGH", "NORMAL", "VERY_LOW"].map((priority) =>
    cluster.submit({ priority, plan }),
  );
  jobs.push(cluster.submit({ user: "bob", priority: "VERY_LOW", plan }));
  cluster.handle({ kind: "priorityChanged", job: jobs[4].id, priority: "VERY_HIGH" });
  expect(cluster.why(jobs[0])).toBe("NO_WORKERS: The cluster has no workers.");
  cluster.addWorker("ada", { cpus: 1 });
  expect(jobs.map((job) => cluster.why(job).endsWith("is running."))).toEqual([
    false,
    false,
    true,
    false,
    true,
    true,
  ]);
});
