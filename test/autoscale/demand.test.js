import { expect, test } from "vitest";
import { formatJobId } from "../../src/model/ids.ts";
import { SimulatedSchedulerCluster, jobRequirements } from "../simulator/scheduler-cluster.js";

const HOUR = () => 3_600_000;
const waiting = ({ scheduler }) => scheduler.demand().tasks.map(({ count, needs }) => [count, needs.cpus]);
const planOf = (count) => Array.from({ length: count }, () => ({ bytes: 1, hosts: [] }));

test("tasks count whether or not any worker fits them, and running ones do not", () => {
  const cluster = new SimulatedSchedulerCluster();
  cluster.addWorker("ada", { cpus: 2 });
  cluster.submit({ maps: 5, taskMs: HOUR });
  cluster.submit({ maps: 4 });
  cluster.submit({ maps: 3, both: { resources: { cpus: 8 } } });
  expect(waiting(cluster)).toEqual([
    [7, 1],
    [3, 8],
  ]);
});

test.for([
  ["a queue's maximum", { maximum: { cpus: 13 } }, {}, 13],
  ["a queue's running jobs", { runningJobs: 2 }, {}, 20],
  ["a user's running jobs", { runningJobsPerUser: 1 }, {}, 10],
  ["a job's own limit", {}, { both: { maxRunning: 4 } }, 12],
])("what %s holds back asks for no workers", ([, policy, shape, count]) => {
  const cluster = new SimulatedSchedulerCluster({ queues: { default: policy } });
  for (let job = 0; job < 3; job++) cluster.submit({ maps: 10, taskMs: HOUR, ...shape });
  expect(waiting(cluster)).toEqual([[count, 1]]);
  cluster.addWorker("ada", { cpus: 3 });
  expect(waiting(cluster)).toEqual([[count - 3, 1]]);
});

test("a plan asks for a worker, which a draining one is not, and a held job asks for nothing", () => {
  const cluster = new SimulatedSchedulerCluster();
  cluster.addWorker("ada", { cpus: 2, status: "draining" });
  cluster.handle({
    kind: "jobSubmitted",
    job: formatJobId(1, 99),
    requirements: jobRequirements(),
    priority: "NORMAL",
    isHeld: true,
  });
  expect(cluster.scheduler.demand()).toEqual({ tasks: [], needsLifecycleWorker: false, freeByWorker: [] });
  cluster.submit({ plan: planOf(1) });
  expect(cluster.scheduler.demand().needsLifecycleWorker).toBe(true);
});

test.for([
  ["map output", { plan: planOf(2), reduces: 1 }, ["ada"]],
  ["nothing of a command, whose stdout the tracker has", { maps: 2 }, []],
  ["nothing of a job without reduces", { plan: planOf(2) }, []],
])("a worker whose task has ended holds %s", ([, shape, mapOutputHolders]) => {
  const cluster = new SimulatedSchedulerCluster();
  for (const name of ["ada", "bo"]) cluster.addWorker(name, { cpus: 1 });
  cluster.submit({ ...shape, taskMs: ({ worker }) => (worker === "ada" ? 1000 : HOUR()) });
  cluster.run(5000);
  expect([...cluster.scheduler.mapOutputHolders()]).toEqual(mapOutputHolders);
  cluster.finish();
  expect([...cluster.scheduler.mapOutputHolders()]).toEqual([]);
});
