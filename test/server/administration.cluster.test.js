// What an operator does to a tracker and to its machine.

import { utimesSync } from "node:fs";
import { connect } from "howdah";
import { expect, test } from "vitest";
import { readEnvFile } from "../../src/system/env-file.ts";
import { codeOf, gated, logged, startCluster, stop, TestCluster, textOf } from "../support/cluster.js";
import { DAY_MS, jumpingClock } from "../support/jumping-clock.js";
import { HOWDAH, sandbox } from "../support/sandbox.js";

test("Ctrl-C of `howdah up` costs no task a retry, starts no waiting command, and repeats none that has no retries", async () => {
  const cluster = new TestCluster();
  const { box } = cluster;
  const up = async () => {
    const options = ["--dir", "up", "--listen", "127.0.0.1:0", "--workers", "2", "--slots", "1"];
    const run = box.spawn(["setsid", ...HOWDAH, "up", ...options]);
    await logged(run, "howdah login");
    return { run, jobs: connect(readEnvFile(box.path("up/admin.env"))).jobs };
  };
  const interrupt = async ({ run }) => {
    process.kill(-run.child.pid, "SIGINT"); // As a terminal does, to the process group that `setsid` made.
    expect((await run.done).code).toBe(0);
  };
  let running = await up();
  const submit = async (text, options) => (await running.jobs.submit(await cluster.script(text, options))).id;
  const patient = await submit(gated(box), { retries: 1 });
  const once = await submit(gated(box));
  await cluster.started(2);
  const waiting = await submit("true");
  await interrupt(running);

  running = await up();
  expect((await running.jobs.wait(waiting)).state).toBe("SUCCEEDED");
  await cluster.started(3);
  await interrupt(running);

  box.write({ go: "" });
  running = await up();
  expect(await running.jobs.wait(patient)).toMatchObject({ state: "SUCCEEDED", failedAttempts: 0 });
  expect((await running.jobs.wait(once)).failures).toMatchObject([{ failure: { code: "WORKER_LOST" } }]);
  await interrupt(running);
});

test("a new user inherits nothing from a removed user of the same name", async () => {
  const cluster = await startCluster({ box: sandbox({ data: "private\n" }), workerArgs: ["--shared-account"] });
  const { box, admin } = cluster;
  const former = await cluster.addUser("alice");
  const own = await cluster.run(cluster.script("cat data", { files: ["data"] }), former, { key: "nightly" });
  const acls = { view: ["alice", "bob"], modify: ["alice"] };
  const shared = await cluster.run({ ...(await cluster.script("true")), acls });
  const live = await cluster.jobs.submit({ ...(await cluster.script(gated(box))), acls });
  expect([(await former.jobs.list()).length, (await former.cache.list()).length]).toEqual([3, 1]);
  await admin.users.remove("alice");

  const alice = await cluster.addUser("alice");
  expect([await alice.jobs.list(), await alice.cache.list()]).toEqual([[], []]);
  for (const { id } of [own, shared, live]) expect(await codeOf(textOf(alice.jobs.logs(id)))).toBe("ACCESS_DENIED");
  expect(await codeOf(alice.jobs.kill(live.id))).toBe("ACCESS_DENIED");
  expect(box.list(`tracker/state/staged/${Buffer.from("alice").toString("hex")}`)).toEqual([]);

  await cluster.restartTracker();
  const again = await cluster.run(cluster.script("cat data", { files: ["data"] }), alice, { key: "nightly" });
  expect([again.id === own.id, await alice.cache.list()]).toMatchObject([false, [{ user: "alice" }]]);
  expect([(await cluster.jobs.get(own.id)).user, await textOf(cluster.jobs.logs(own.id))]).toEqual([
    "alice~1",
    "private\n",
  ]);
  expect((await cluster.jobs.get(shared.id)).acls).toEqual({ view: ["bob"], modify: [] });
});

test("a clock that jumps ahead or back, also across a restart, makes the tracker delete nothing", async () => {
  const box = sandbox({ data: "staged\n" });
  const clock = jumpingClock(box);
  // The audit log's short life makes the tracker sweep each second, and shows when it has.
  const cluster = await startCluster({ box, settings: { keep: { audit: "1s" } } });
  const { token } = await cluster.admin.users.add("alice", { lifeMs: DAY_MS });
  const run = (key) => cluster.run(cluster.script("cat data", { files: ["data"] }), cluster.admin, { key });
  const swept = async () => {
    await cluster.admin.queues.start("default");
    await expect.poll(() => cluster.admin.audit({ action: "queue.start" })).toEqual([]);
  };
  const jobs = [await run("first")];
  clock.set(40 * DAY_MS);
  await swept();
  await cluster.restartTracker();
  await swept();
  clock.set(-40 * DAY_MS);
  expect(box.list(`tracker/state/staged/${Buffer.from("admin").toString("hex")}`)).toHaveLength(1);
  jobs.push(await run("second"));
  clock.set(0);
  await swept();

  expect([(await run("first")).id, (await run("second")).id]).toEqual(jobs.map(({ id }) => id));
  for (const { id } of jobs) expect(await textOf(cluster.jobs.logs(id))).toBe("staged\n");
  expect((await cluster.as(token).users.me()).name).toBe("alice");
});

test("a worker and a local run under a clock that is ahead delete no logs and no history", async () => {
  const box = sandbox();
  const clock = jumpingClock(box);
  const cluster = await startCluster({ box });
  await box.howdah("exec", "--key", "local", "true");
  await stop(cluster.workers.ada, "SIGTERM");
  box.write({ "ada/logs/job_1_0001/stdout/recent": "kept", "ada/logs/job_1_0002/stdout/old": "" });
  utimesSync(box.path("ada/logs/job_1_0002"), 0, 0);
  clock.set(40 * DAY_MS);
  await cluster.startWorker("ada");
  await expect.poll(() => box.has("ada/logs/job_1_0002")).toBe(false);
  await box.howdah("exec", "true");
  await stop(cluster.workers.ada, "SIGTERM");
  clock.set(0);
  const local = JSON.parse((await box.howdah("job", "list", "--local", "--json")).stdout);
  expect([box.has("ada/logs/job_1_0001"), local.map(({ key }) => key)]).toEqual([true, [null, "local"]]);
});
