// Questions about the scheduler's choices, answered by simulation. The tests and the benchmark both ask them.

import { randomFrom } from "../support/soak.js";
import { SimulatedSchedulerCluster } from "./scheduler-cluster.js";

const RACK_SIZE = 20;

function clusterOf(workers, cpus, policy) {
  const cluster = new SimulatedSchedulerCluster(policy);
  for (let n = 0; n < workers; n++)
    cluster.addWorker(`w${n}`, { cpus, memory: 4 * cpus, rack: `r${Math.floor(n / RACK_SIZE)}` });
  return cluster;
}

/** Each map's input is on three of these hosts. */
const planOn = (hosts, maps, random) =>
  Array.from({ length: maps }, () => ({ bytes: 1, hosts: [0, 1, 2].map(() => hosts[random(hosts.length)]) }));
const namesOf = (workers) => Array.from({ length: workers }, (_, n) => `w${n}`);

/** Every job is there from the start, and each is a user's only one in its queue, or nearly. */
export function measurePlacementRate({ workers, jobs, tasksPerJob }) {
  const random = randomFrom(1);
  const queues = Object.fromEntries(Array.from({ length: 10 }, (_, n) => [`q${n}`, { weight: 1 + n }]));
  const cluster = clusterOf(workers, 8, { queues });
  const hosts = namesOf(workers);
  const reduces = tasksPerJob / 50;
  const common = {
    plan: () => planOn(hosts, tasksPerJob - reduces, random),
    reduces,
    taskMs: () => 10_000 + random(20_000),
  };
  const submit = (_, n) => {
    const both = { resources: { cpus: 1, memory: 1 + (n % 4) }, isSpeculative: true };
    return cluster.submit({ ...common, queue: `q${n % 10}`, user: `u${n % 97}`, both });
  };
  const submitted = Array.from({ length: jobs }, submit);
  cluster.finish();
  if (submitted.some(({ state }) => state !== "SUCCEEDED")) throw new Error("a simulated job did not succeed");
  return { placements: cluster.placements, seconds: cluster.schedulerMs / 1000 };
}

/** The largest relative difference between a queue's CPU time and the share that its weight entitles it to. */
export function shareError(workers) {
  const random = randomFrom(2);
  const weights = [1, 2, 3, 4];
  const cluster = clusterOf(workers, 4, {
    queues: Object.fromEntries(weights.map((weight) => [`q${weight}`, { weight }])),
  });
  // Long tasks, wide tasks and many jobs must gain a queue nothing.
  const jobs = weights.map((weight) =>
    Array.from({ length: 5 - weight }, () => {
      const cpus = 1 + (weight % 2);
      const taskMs = () => (5 - weight) * (2000 + random(4000));
      return {
        cpus,
        job: cluster.submit({ queue: `q${weight}`, maps: 1e6, taskMs, both: { resources: { cpus } } }),
      };
    }),
  );
  cluster.run(60_000);
  const used = weights.map(() => 0);
  for (let second = 0; second < 300; second++, cluster.run(1000))
    for (const [queue, own] of jobs.entries()) for (const { cpus, job } of own) used[queue] += cpus * job.running;
  const total = used.reduce((sum, each) => sum + each);
  return Math.max(...weights.map((weight, queue) => Math.abs(used[queue] / total / (weight / 10) - 1)));
}

/** The share of maps that ran on a host with their input, on a busy cluster with jobs small and large. */
export function hostLocalShare(workers, localityDelayMs = 3000) {
  const random = randomFrom(3);
  const cluster = clusterOf(workers, 4, { localityDelayMs });
  const jobs = Array.from({ length: 100 }, (_, n) => {
    cluster.run(random(2000));
    const maps = Math.ceil(workers * [0.05, 0.2, 1, 4][n % 4]);
    return cluster.submit({
      user: `u${n % 7}`,
      plan: planOn(namesOf(workers), maps, random),
      taskMs: () => 5000 + random(10_000),
    });
  });
  cluster.finish();
  const count = (level) => jobs.reduce((sum, { launched }) => sum + launched[level], 0);
  return count("host") / (count("host") + count("rack") + count("elsewhere"));
}

/**
 * How much longer a job of five waves of maps and one of reduces takes if one of its workers has a tenth of the
 * speed.
 */
export function slowWorkerCost(workers, isSpeculative = true) {
  const durationWith = (slowness) => {
    const cluster = clusterOf(workers, 4);
    cluster.addWorker("w0", { cpus: 4, slowness });
    const plan = Array.from({ length: 20 * workers }, () => ({ bytes: 1, hosts: [] }));
    const taskMs = ({ index }) => 16_000 + randomFrom(index)(8000);
    cluster.submit({ plan, reduces: 3 * workers, taskMs, reports: true, both: { isSpeculative } });
    return cluster.finish();
  };
  return durationWith(10) / durationWith(1) - 1;
}
