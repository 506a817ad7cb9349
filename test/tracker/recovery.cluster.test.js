import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { all, gated, startCluster, stop } from "../support/cluster.js";
import { stillAlive, treeOf } from "../support/processes.js";
import { IN_OUT, sh } from "../support/sandbox.js";

const FOUR_FILES = { "in/0": "a\n", "in/1": "b\n", "in/2": "wait\n", "in/3": "wait\n" };
const JOB = [...IN_OUT, "-file", "map.sh", "-mapper", "sh map.sh", "-reducer", "uniq -c"];
const mapScript = (box) =>
  `read line; echo $line >> ${box.path("runs")}; test $line != wait || { ${gated(box)}; }; echo $line`;
const resultIn = (box) => box.read("out/part-00000").replace(/\s+/g, " ");

test("after kill -9, running attempts are adopted, finished ones do not run again, and a waiting client goes on", async () => {
  const cluster = await startCluster({ workers: 2, slots: 1 });
  const { box } = cluster;
  box.write({ ...FOUR_FILES, "map.sh": mapScript(box) });
  const client = cluster.start(["streaming", JOB]);
  await cluster.started(2);
  await cluster.restartTracker();
  await expect.poll(() => cluster.workerStates()).toEqual({ ada: "ACTIVE", bo: "ACTIVE" });

  // This time the attempts end while the tracker is away.
  await stop(cluster.tracker);
  box.write({ go: "" });
  await expect.poll(async () => stillAlive(await cluster.started())).toEqual([]);
  await cluster.startTracker();
  expect(await client.done).toMatchObject({ code: 0, stderr: expect.stringContaining("Launched map tasks=4\n") });
  expect([resultIn(box), box.read("runs").split("\n").length - 1]).toEqual([" 1 a 1 b 2 wait ", 4]);
  const [job] = await cluster.jobs.list();
  expect([job.restarts, (await all(cluster.jobs.events(job.id))).map(({ number }) => number)]).toEqual([
    2,
    [0, 1, 2, 3, 4],
  ]);
});

test("a command's output is neither lost nor doubled across a restart, and a kill that was acknowledged holds", async () => {
  const cluster = await startCluster();
  const client = cluster.start(["exec", sh(`echo before; ${gated(cluster.box, "echo after")}`)]);
  await expect.poll(() => client.stdout).toBe("before\n");
  const doomed = await cluster.jobs.submit(await cluster.script(`echo $$ >> started; exec sleep 300`));
  const pids = await cluster.started(2);
  cluster.workers.ada.child.kill("SIGSTOP");
  await cluster.jobs.kill(doomed.id);
  await cluster.restartTracker();
  cluster.workers.ada.child.kill("SIGCONT");
  cluster.box.write({ go: "" });
  expect(await client.done).toMatchObject({ code: 0, stdout: "before\nafter\n" });
  expect([(await cluster.jobs.wait(doomed.id)).state, stillAlive(pids)]).toEqual(["KILLED", []]);
});

test("workers get a full time-out after a restart, however long the tracker was away", async () => {
  const cluster = await startCluster({ settings: { workerTimeout: "4s" } });
  const { id } = await cluster.jobs.submit(await cluster.script(gated(cluster.box)));
  await cluster.started();
  await stop(cluster.tracker);
  cluster.workers.ada.child.kill("SIGSTOP");
  await sleep(4500);
  await cluster.startTracker();
  const states = await cluster.workerStates();
  cluster.workers.ada.child.kill("SIGCONT");
  cluster.box.write({ go: "" });
  expect([states, (await cluster.jobs.wait(id)).state]).toEqual([{ ada: "DISCONNECTED" }, "SUCCEEDED"]);
});

test("a lost worker's maps run again elsewhere, under new ids, and its command fails instead of running twice", async () => {
  const cluster = await startCluster({ slots: 3, settings: { workerTimeout: "2s", commandWorkerTimeout: "3s" } });
  const { box, jobs } = cluster;
  box.write({ ...FOUR_FILES, "map.sh": mapScript(box) });
  const command = await jobs.submit(await cluster.script(gated(box)));
  const { id } = await jobs.submit(await cluster.streaming(JOB));
  const pids = await cluster.started(3);
  await stop(cluster.workers.ada);
  await cluster.restartTracker();
  await cluster.startWorker("bo");
  await expect.poll(() => stillAlive(pids)).toEqual([]);
  box.write({ go: "" });

  expect(await jobs.wait(id)).toMatchObject({ state: "SUCCEEDED", failedAttempts: 0 });
  expect([resultIn(box), await cluster.workerStates()]).toEqual([
    " 1 a 1 b 2 wait ",
    { ada: "LOST", bo: "ACTIVE" },
  ]);
  const maps = (await jobs.attempts(id)).filter(({ task }) => task === "map");
  expect(maps.map((map) => `${map.id.slice(-3)} ${map.worker} ${map.state}`).toSorted()).toEqual([
    "0_0 ada OBSOLETE",
    "0_1 bo SUCCEEDED",
    "1_0 ada OBSOLETE",
    "1_1 bo SUCCEEDED",
    "2_0 ada KILLED",
    "2_1 bo SUCCEEDED",
    "3_0 ada KILLED",
    "3_1 bo SUCCEEDED",
  ]);
  expect(await jobs.wait(command.id)).toMatchObject({
    state: "FAILED",
    failures: [{ failure: { code: "WORKER_LOST" } }],
  });
});

test("a worker that was given up stops its old attempts when it comes back", async () => {
  const cluster = await startCluster({ settings: { workerTimeout: "2s", commandWorkerTimeout: "2s" } });
  const { id } = await cluster.jobs.submit(await cluster.script(gated(cluster.box)));
  const pids = await cluster.started();
  cluster.workers.ada.child.kill("SIGSTOP");
  expect((await cluster.jobs.wait(id)).state).toBe("FAILED");
  cluster.workers.ada.child.kill("SIGCONT");
  await expect.poll(async () => [stillAlive(pids), await cluster.workerStates()]).toEqual([[], { ada: "ACTIVE" }]);
});

test("a command outlasts its worker's loss, and its result counts when the worker comes back", async () => {
  const cluster = await startCluster({ settings: { workerTimeout: "2s" } });
  const client = cluster.start(["exec", sh(gated(cluster.box, "echo done"))]);
  await cluster.started();
  cluster.workers.ada.child.kill("SIGSTOP");
  await expect.poll(() => cluster.workerStates()).toEqual({ ada: "LOST" });
  cluster.box.write({ go: "" });
  cluster.workers.ada.child.kill("SIGCONT");
  expect(await client.done).toMatchObject({ code: 0, stdout: "done\n" });
  expect(await cluster.started()).toHaveLength(1);
});

test("a worker that starts again ends what its last life left running, though its launcher died too", async () => {
  const cluster = await startCluster();
  await cluster.jobs.submit(
    await cluster.script(`trap '' TERM; setsid sh -c '${gated(cluster.box)}' & ${gated(cluster.box)}`),
  );
  const pids = await cluster.started(2);
  const own = treeOf(cluster.workers.ada.child.pid).filter(({ command }) => command.startsWith(process.execPath));
  for (const signal of ["SIGSTOP", "SIGKILL"]) for (const { pid } of own) process.kill(pid, signal);
  await cluster.workers.ada.done;
  expect(stillAlive(pids)).toHaveLength(2);
  await cluster.startWorker("ada");
  expect(stillAlive(pids)).toEqual([]);
});
