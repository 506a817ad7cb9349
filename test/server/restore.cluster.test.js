import { execFileSync } from "node:child_process";
import { renameSync, rmSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { codeOf, gated, startCluster, stop, textOf } from "../support/cluster.js";
import { IN_OUT, sandbox, sh } from "../support/sandbox.js";

const RESTORED = { state: "FAILED", failures: [{ failure: { code: "TRACKER_RESTORED" } }] };

const shell = (box, script) => execFileSync("sh", ["-c", script], { cwd: box.dir });
/** Removes what the tracker's machine has recorded about its database. */
const changeMachine = ({ root }) => rmSync(`${root}/state`, { recursive: true, force: true });

/** A cluster with no worker, in which a command waits that notes each of its runs. */
async function clusterWithWaitingJob() {
  const cluster = await startCluster({ workers: 0, workerArgs: ["--shared-account"] });
  const spec = await cluster.script(`echo ran >> ${cluster.box.path("runs")}`, { retries: 2 });
  return { cluster, box: cluster.box, waiting: await cluster.jobs.submit(spec) };
}

test("a backup of a running tracker restores its history, repeats no command and issues no id again", async () => {
  const cluster = await startCluster({ box: sandbox({ in: "a\n" }), workerArgs: ["--shared-account"] });
  const { box } = cluster;
  const alice = await cluster.addUser("alice");
  const bob = await cluster.addUser("bob");
  const before = await cluster.run(cluster.script("echo before"), alice, { key: "once" });
  const running = await alice.jobs.submit(await cluster.script(gated(box), { retries: 2 }));
  const waiting = await alice.jobs.submit(
    await cluster.script(`echo ran >> ${box.path("runs")}`, { after: [running.id] }),
  );
  const streaming = await alice.jobs.submit(
    await cluster.streaming(IN_OUT, "-mapper", `sh -c '${gated(box, "cat")}'`),
  );
  await cluster.started(2);
  const backUp = () => box.howdah("tracker", "backup", "--dir", "tracker", "backup");
  expect(await backUp()).toMatchObject({ code: 0, stderr: expect.stringContaining("Backed up 4 jobs") });
  expect(statSync(box.path("backup")).mode & 0o077).toBe(0);
  expect(await backUp()).toMatchObject({ code: 1, stderr: expect.stringContaining("exists already") });

  box.write({ go: "" });
  for (const { id } of [waiting, streaming]) expect((await alice.jobs.wait(id)).state).toBe("SUCCEEDED");
  const lost = await cluster.run(cluster.script("echo private"), alice);
  await Promise.all([stop(cluster.tracker), stop(cluster.workers.ada)]);
  shell(box, "cp -r backup/. tracker");
  changeMachine(box);
  await cluster.startTracker();
  await cluster.startWorker("ada");

  for (const { id } of [waiting, streaming]) expect(await alice.jobs.wait(id)).toMatchObject(RESTORED);
  expect((await alice.jobs.wait(running.id)).state).toBe("FAILED");
  expect([box.read("runs"), (await cluster.started()).length, box.read("out/part-00000")]).toEqual([
    "ran\n",
    2,
    "a\t\n",
  ]);
  expect([await alice.jobs.get(before.id), await textOf(alice.jobs.logs(before.id))]).toEqual([before, "before\n"]);
  const next = await cluster.run(cluster.script("true"), bob);
  expect([next.state, await textOf(bob.jobs.logs(next.id))]).toEqual(["SUCCEEDED", ""]);
  expect(await codeOf(cluster.jobs.get(lost.id))).toBe("NOT_FOUND");
  expect(await cluster.admin.audit({ action: "tracker.restore" })).toMatchObject([
    { detail: expect.stringContaining("tracker backup") },
  ]);
});

test.for([
  ["the tracker's machine", "cp -a copy/state/tracker.db* tracker/state; rm -r ada", false],
  ["a worker", "cp -a copy/state/tracker.db* tracker/state", true],
  ["the folder itself", "rm -r tracker ada; cp -a copy tracker", true],
])("a restore of a copied folder is noticed when only %s can tell", async ([, restore, isNewMachine]) => {
  const { cluster, box, waiting } = await clusterWithWaitingJob();
  await stop(cluster.tracker);
  shell(box, "cp -a tracker copy");
  await Promise.all([cluster.startTracker(), cluster.startWorker("ada")]);
  expect((await cluster.jobs.wait(waiting.id)).state).toBe("SUCCEEDED");
  await Promise.all([stop(cluster.tracker), stop(cluster.workers.ada)]);
  shell(box, restore);
  if (isNewMachine) changeMachine(box);

  await cluster.startTracker();
  const next = await cluster.jobs.submit(await cluster.script("true"));
  await cluster.startWorker("ada");
  expect(await cluster.jobs.wait(waiting.id)).toMatchObject(RESTORED);
  expect([(await cluster.jobs.wait(next.id)).state, box.read("runs")]).toEqual(["SUCCEEDED", "ran\n"]);
});

test("--retry-failed reports a job that a restore ended, and leaves it to `job rerun`", async () => {
  const cluster = await startCluster({ workers: 0, workerArgs: ["--shared-account"] });
  const { box } = cluster;
  const nightly = (...more) =>
    cluster.howdah("exec", "--key", "night", "--retry-failed", ...more, sh(`echo ran >> ${box.path("runs")}`));
  const id = (await nightly("--detach")).stdout.trim();
  await box.howdah("tracker", "backup", "--dir", "tracker", "backup");
  await cluster.startWorker("ada");
  await cluster.jobs.wait(id);
  await Promise.all([stop(cluster.tracker), stop(cluster.workers.ada)]);
  shell(box, "cp -r backup/. tracker");
  await Promise.all([cluster.startTracker(), cluster.startWorker("ada")]);
  await cluster.jobs.wait(id);

  const { code, stderr } = await nightly();
  expect([code, box.read("runs")]).toEqual([1, "ran\n"]);
  expect(stderr).toContain("TRACKER_RESTORED");
  expect(stderr).toContain(`howdah job rerun ${id}`);
  await cluster.howdah("job", "rerun", id);
  expect([(await nightly()).code, box.read("runs")]).toEqual([0, "ran\nran\n"]);
});

test("a stopped tracker's folder can be moved, on its machine or with --moved to another", async () => {
  const { cluster, box, waiting } = await clusterWithWaitingJob();
  for (const isNewMachine of [false, true]) {
    await stop(cluster.tracker, "SIGTERM");
    shell(box, "cp -a tracker copy; rm -r tracker");
    renameSync(box.path("copy"), box.path("tracker"));
    if (isNewMachine) changeMachine(box);
    cluster.trackerArgs = isNewMachine ? ["--moved"] : [];
    await cluster.startTracker();
  }
  await cluster.startWorker("ada");
  expect((await cluster.jobs.wait(waiting.id)).state).toBe("SUCCEEDED");
});

test("after a restore, a command that its worker still runs is adopted, and one that has ended since is not repeated", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  const long = await cluster.jobs.submit(await cluster.script(gated(box, "echo done")));
  const script = `echo ran >> ${box.path("started")}; until test -e ${box.path("end")}; do sleep 0.02; done`;
  const short = await cluster.jobs.submit(await cluster.script(script, { retries: 2 }));
  await cluster.started(2);
  await box.howdah("tracker", "backup", "--dir", "tracker", "backup");
  box.write({ end: "" });
  await cluster.jobs.wait(short.id);
  await cluster.jobs.kill(short.id); // A round trip, by which the worker has heard that the end is stored.
  await stop(cluster.tracker);
  shell(box, "rm -r tracker; mv backup tracker");
  await cluster.startTracker();
  expect(await cluster.jobs.wait(short.id)).toMatchObject(RESTORED);
  box.write({ go: "" });
  expect([(await cluster.jobs.wait(long.id)).state, await cluster.started()]).toMatchObject([
    "SUCCEEDED",
    { length: 2 },
  ]);
});
