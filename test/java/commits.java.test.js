import { readdirSync, rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { clusterHome, eventually, faultsFor, startConsole } from "../support/java-cluster.js";
import { sandbox } from "../support/sandbox.js";

const NO_SPECULATION = { "mapreduce.map.speculative": false, "mapreduce.reduce.speculative": false };
const filesIn = (box, folder) => readdirSync(box.path(folder), { recursive: true }).toSorted();

function expectOutputOf(box, folder, attempt) {
  expect(filesIn(box, folder)).toEqual(["_SUCCESS", "part-r-00000", "side", `side/${attempt}`]);
  expect(box.read(`${folder}/part-r-00000`)).toBe(`a\t${attempt}\nb\t${attempt}\n`);
}

async function startJavaCluster(options) {
  const cluster = await startCluster({ box: sandbox({ in: "b\na\n" }), ...options });
  const { submit, call } = await startConsole(cluster.box, await clusterHome(cluster));
  const stateOf = async (job) => (await cluster.jobs.wait(job)).state;
  return { cluster, box: cluster.box, submit, call, stateOf };
}

test("an attempt that goes on after its worker was lost changes nothing in the output", async () => {
  const { cluster, box, submit, stateOf } = await startJavaCluster({ slots: 3, settings: { workerTimeout: "8s" } });
  const plain = faultsFor(box, "plain");
  const custom = faultsFor(box, "custom");
  plain.holdAt("r_000000_0.started");
  custom.holdAt("r_000000_0.granted");
  custom.holdAt("job.commit");
  const plainJob = await submit("plain", NO_SPECULATION);
  const customJob = await submit("custom", { ...NO_SPECULATION, committer: "task" });
  await plain.untilReached("r_000000_0.started");
  await custom.untilReached("r_000000_0.granted");
  // Only the worker's own process stops, so its tasks go on, and nobody can kill them.
  const { child } = cluster.workers.ada;
  child.kill("SIGSTOP");
  onTestFinished(() => child.kill("SIGCONT"));
  await cluster.startWorker("bo");

  await custom.untilReached("job.commit");
  custom.release("r_000000_0.granted");
  await custom.untilReached("r_000000_0.committed");
  custom.release("job.commit");
  expect(await stateOf(customJob)).toBe("SUCCEEDED");
  expectOutputOf(box, "custom", "r_000000_1");

  expect(await stateOf(plainJob)).toBe("SUCCEEDED");
  plain.release("r_000000_0.started");
  await plain.untilReached("r_000000_0.written");
  await eventually(() => box.list("plain")).not.toContain("_temporary");
  expectOutputOf(box, "plain", "r_000000_1");
});

test("only the winner's files are published, wherever a commit is cut short", async () => {
  const { cluster, box, submit, call, stateOf } = await startJavaCluster();

  // The first attempt commits and dies, and the second has nothing to commit.
  faultsFor(box, "stale").dieAt("r_000000_0.committed");
  expect(await stateOf(await submit("stale", { committer: "task", mute: "r_000000_1" }))).toBe("SUCCEEDED");
  expect(filesIn(box, "stale")).toEqual(["_SUCCESS"]);

  // A reduce dies, and then the job's commit dies after it has moved the files, and again just before the marker.
  const repeated = faultsFor(box, "repeated");
  for (const point of ["r_000000_0.written", "job.commit", "job.cleaned"]) repeated.dieAt(point);
  const repeatedJob = await submit("repeated", { committer: "job" });
  expect(await cluster.jobs.wait(repeatedJob)).toMatchObject({ state: "SUCCEEDED", failedAttempts: 3 });
  expectOutputOf(box, "repeated", "r_000000_1");

  // A kill undoes a commit that still has its claim, and completes one that has given it up.
  const early = faultsFor(box, "early");
  early.holdAt("job.commit");
  const earlyJob = await submit("early", { committer: "job" });
  await early.untilReached("job.commit");
  expect(box.has("early/part-r-00000")).toBe(true);
  await call("kill", earlyJob);
  expect([await stateOf(earlyJob), box.has("early"), early.hasReached("job.KILLED")]).toEqual([
    "KILLED",
    false,
    true,
  ]);

  const late = faultsFor(box, "late");
  late.holdAt("job.cleaned");
  const lateJob = await submit("late", { committer: "job" });
  await late.untilReached("job.cleaned");
  await cluster.jobs.kill(lateJob);
  await eventually(async () => (await cluster.jobs.attempts(lateJob)).at(-1).task).toBe("abort");
  late.release("job.cleaned");
  expect(await stateOf(lateJob)).toBe("SUCCEEDED");
  expectOutputOf(box, "late", "r_000000_0");

  // A winner's file disappears before the commit.
  const damaged = faultsFor(box, "damaged");
  damaged.holdAt("r_000001_0.written");
  const damagedJob = await submit("damaged", { "mapreduce.job.reduces": 2 });
  await eventually(async () => (await cluster.jobs.get(damagedJob)).reduces.finished).toBe(1);
  rmSync(box.path(`damaged/${filesIn(box, "damaged").find((name) => name.endsWith("part-r-00000"))}`));
  damaged.release("r_000001_0.written");
  expect((await cluster.jobs.wait(damagedJob)).failures).toMatchObject([{ failure: { code: "OUTPUT_DAMAGED" } }]);
  expect(box.has("damaged")).toBe(false);
});
