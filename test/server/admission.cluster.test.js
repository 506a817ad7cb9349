import { expect, test } from "vitest";
import { codeOf, gated, startCluster } from "../support/cluster.js";
import { defines, IN_OUT, sh } from "../support/sandbox.js";

const SETTINGS = {
  queues: {
    default: {},
    closed: {},
    guarded: { submit: ["group:staff"], administer: ["alice"] },
    small: { taskMemory: "1G", waitingJobs: 1 },
  },
  limits: { specSize: "20K", tasksPerJob: 10, taskMemory: "8G", waitingJobsPerUser: 2, stagedPerUser: "100K" },
};

test("each check refuses with its own code, in a dry run too, and leaves only an audit record and a count", async () => {
  const cluster = await startCluster({ workers: 0, settings: SETTINGS });
  const { box, admin } = cluster;
  box.write({ in: "a\n", small: "x", large: Buffer.alloc(200_000) });
  const alice = await cluster.addUser("alice");
  const bob = await cluster.addUser("bob");
  await admin.queues.stop("closed");
  for (const queue of ["small", "default"]) await bob.jobs.submit(await cluster.script("true", { queue }));
  const jobsBefore = await admin.jobs.list();
  const loadBefore = await cluster.load();
  const streaming = (properties) =>
    cluster.streaming(IN_OUT, "-mapper", "cat", "-file", "small", defines(properties));

  const refusals = [
    ["SPEC_TOO_LARGE", alice, cluster.script("true", { environment: { BULK: "x".repeat(21_000) } })],
    ["USER_MISMATCH", alice, streaming({ "user.name": "bob" })],
    ["QUEUE_UNKNOWN", alice, streaming({ "mapred.job.queue.name": "nosuch" })],
    ["QUEUE_STOPPED", admin, streaming({ "mapreduce.job.queuename": "closed" })],
    ["QUEUE_DENIED", alice, streaming({ "mapreduce.job.queuename": "guarded" })],
    ["MEMORY_OVER_LIMIT", alice, streaming({ "mapreduce.map.memory.mb": 8193 })],
    ["MEMORY_OVER_LIMIT", alice, streaming({ "mapreduce.reduce.memory.mb": 8193 })],
    ["MEMORY_OVER_LIMIT", alice, cluster.script("true", { queue: "small", memory: "1025M" })],
    ["TOO_MANY_TASKS", alice, streaming({ "mapreduce.job.maps": 6, "mapreduce.job.reduces": 5 })],
    ["TOO_MANY_TASKS", alice, cluster.script("true", { array: "0-10" })],
    ["QUEUE_FULL", alice, cluster.script("true", { queue: "small" })],
    ["TOO_MANY_WAITING", bob, streaming({})],
    ["STAGING_QUOTA", alice, cluster.script("true", { files: ["large"] })],
  ];
  for (const [code, user, spec] of refusals) {
    const [{ id: last }] = await admin.audit({ limit: 1 });
    expect(await codeOf(user.jobs.check(await spec))).toBe(code);
    expect(await codeOf(user.jobs.submit(await spec, { key: "k" }))).toBe(code);
    expect((await admin.audit()).filter(({ id }) => id > last)).toMatchObject([
      { action: "job.submit", result: code, user: (await user.users.me()).name, address: "127.0.0.1" },
      { action: "job.check", result: code },
    ]);
  }

  expect([await admin.jobs.list(), await cluster.load()]).toEqual([jobsBefore, loadBefore]);
  const metrics = await cluster.metrics();
  expect(metrics).toMatchObject({
    jobs_submitted_total: 2,
    staged_bytes: 0,
    'jobs_refused_total{reason="MEMORY_OVER_LIMIT"}': 3,
    'jobs_refused_total{reason="QUEUE_UNKNOWN"}': 1,
    'queue_jobs_refused_total{queue="small",reason="QUEUE_FULL"}': 1,
  });
  expect(Object.keys(metrics).join()).not.toContain("nosuch");

  // Just within each limit, and with a key that no refusal has used up.
  const fitting = await streaming({
    "user.name": "alice",
    "mapreduce.map.memory.mb": 8192,
    "mapreduce.job.maps": 9,
  });
  expect(await alice.jobs.check(fitting)).toBe(null);
  expect(await alice.jobs.submit(fitting, { key: "k" })).toMatchObject({ isDuplicate: false, state: "PREP" });
  await admin.users.set("alice", { groups: ["staff"] });
  expect((await alice.jobs.submit(await cluster.script("true", { queue: "guarded" }))).queue).toBe("guarded");
});

test("of many jobs at once, only as many as the limit get in, and a place is free once a job starts or ends", async () => {
  const cluster = await startCluster({
    workers: 0,
    slots: 1,
    settings: { queues: { default: { waitingJobs: 3 } } },
  });
  const spec = await cluster.script(gated(cluster.box));
  const tries = await Promise.allSettled(Array.from({ length: 20 }, () => cluster.jobs.submit(spec)));
  expect(tries.map(({ reason }) => reason?.code ?? "OK").toSorted()).toEqual([
    ...Array(3).fill("OK"),
    ...Array(17).fill("QUEUE_FULL"),
  ]);

  await cluster.restartTracker();
  expect(await codeOf(cluster.jobs.submit(spec))).toBe("QUEUE_FULL");
  await cluster.jobs.kill((await cluster.jobs.list())[0].id);
  await cluster.jobs.submit(spec);
  await cluster.startWorker("ada");
  await cluster.started();
  await cluster.jobs.submit(spec);
  expect(await codeOf(cluster.jobs.submit(spec))).toBe("QUEUE_FULL");
  expect(await cluster.admin.queues.list()).toMatchObject([
    { waitingJobs: 3, runningJobs: 1, waitingTasks: 3, runningTasks: 1 },
  ]);
});

test("the plan checks the real number of tasks, before any is built or the output is claimed", async () => {
  const cluster = await startCluster({ settings: { limits: { tasksPerJob: 3 } } });
  cluster.box.write({ "in/a": "a\n", "in/b": "b\n", "in/c": "c\n" });
  const job = await cluster.run(cluster.streaming(IN_OUT, "-mapper", "cat"));
  expect(job).toMatchObject({
    state: "FAILED",
    maps: { tasks: 0 },
    failures: [{ kind: "plan", failure: { code: "TOO_MANY_TASKS" } }],
  });
  expect(cluster.box.has("out")).toBe(false);
});

test("--dry-run submits and stages nothing, and says what would happen", async () => {
  const cluster = await startCluster({ workers: 0 });
  cluster.box.write({ in: "a\n" });
  expect(await cluster.howdah("streaming", IN_OUT, "-file", "in", "--dry-run")).toEqual({
    code: 0,
    stdout: "",
    stderr: expect.stringContaining("would accept this job"),
  });
  expect(await cluster.howdah("exec", "--dry-run", "--queue", "defalt", sh("true"))).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no queue named "defalt"\. \[QUEUE_UNKNOWN\]\n {2}Did you mean default\?/),
  });
  expect([await cluster.jobs.list(), (await cluster.metrics()).staged_bytes]).toEqual([[], 0]);
});

test("a user's waiting specs count against their quota in bytes", async () => {
  const cluster = await startCluster({ workers: 0, settings: { limits: { specsPerUser: "100K" } } });
  // Each of these characters takes three bytes, so two such specs are over the quota.
  const spec = await cluster.script("true", { environment: { BULK: "€".repeat(20_000) } });
  await cluster.admin.jobs.submit(spec);
  expect(await codeOf(cluster.admin.jobs.submit(spec))).toBe("SPECS_QUOTA");
});
