import { randomBytes } from "node:crypto";
import { linkSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { codeOf, startCluster, stop, textOf } from "../support/cluster.js";
import { startOrigin } from "../support/origin.js";
import { sh } from "../support/sandbox.js";

const LARGE = randomBytes(2e6);
const contentsIn = async ({ box }) =>
  (await box.spawn(["find", "ada/cache", "-name", "content"]).done).stdout.match(/content/g)?.length ?? 0;

test("a job's status names its download, and a kill in the middle of it leaves nothing", async () => {
  const cluster = await startCluster();
  const origin = await startOrigin({ "model.bin": { body: LARGE, holdAt: 1e6 } });
  const { id } = await cluster.jobs.submit(
    await cluster.script("true", { files: [origin.url("model.bin")], array: "1-2" }),
  );
  const status = "Waiting for model.bin: 1.0 MB of 2.0 MB (50%) downloaded";
  await expect
    .poll(async () => (await cluster.jobs.attempts(id)).map((attempt) => attempt.status))
    .toEqual([status, status]);
  expect((await cluster.jobs.get(id)).taskStatus).toBe(status);
  const attempts = (await cluster.jobs.attempts(id)).map((attempt) => attempt.id);
  expect(await cluster.json("cache", "list")).toMatchObject([
    { worker: "ada", state: "DOWNLOADING", holders: attempts, bytes: 1e6 },
  ]);
  expect((await cluster.howdah("cache", "check")).code).toBe(0);

  await cluster.jobs.kill(id, { waitMs: 30_000 });
  await expect
    .poll(async () => [await cluster.admin.cache.list(), origin.sockets.size, await contentsIn(cluster)])
    .toEqual([[], 0, 0]);
  const changes = [...cluster.workers.ada.stderr.matchAll(/"to":"(\w+)"/g)].map(([, state]) => state);
  expect(changes).toEqual(["DOWNLOADING", "CANCELLING", "DELETING", "GONE"]);
  await expect
    .poll(() => cluster.metrics())
    .toMatchObject({
      'cache_misses_total{worker="ada"}': 2,
      'cache_cancellations_total{worker="ada"}': 1,
      'cache_downloaded_bytes_total{worker="ada"}': 1e6,
      'cache_reserved_bytes{worker="ada"}': 0,
      'cache_entries{worker="ada",state="DOWNLOADING"}': 0,
    });
});

test("after kill -9 a worker keeps its finished entries and removes the partial ones", async () => {
  const cluster = await startCluster();
  const origin = await startOrigin({ whole: LARGE, partial: { body: LARGE, holdAt: 1e6 } });
  await cluster.run(cluster.script("true", { files: [origin.url("whole")] }));
  await cluster.jobs.submit(await cluster.script("true", { files: [origin.url("partial")] }));
  await expect.poll(() => contentsIn(cluster)).toBe(2);
  await stop(cluster.workers.ada);
  await expect.poll(() => origin.sockets.size).toBe(0);

  await cluster.startWorker("ada");
  expect(await cluster.json("cache", "check")).toMatchObject([{ worker: "ada", entries: 1, problems: [] }]);
  expect((await cluster.run(cluster.script("true", { files: [origin.url("whole")] }))).state).toBe("SUCCEEDED");
  expect([await contentsIn(cluster), origin.gets("whole").length]).toEqual([1, 1]);

  await cluster.box.spawn(["sh", "-c", "chmod -R u+w ada/cache/entries; rm -r ada/cache/entries/*"]).done;
  expect(await cluster.howdah("cache", "check")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("its files are missing"),
  });
  await stop(cluster.workers.ada);
  expect(await cluster.howdah("cache", "check")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("It does not answer"),
  });
});

test("staged files are kept by content and owner, and each user sees only their own entries and the public ones", async () => {
  const origin = await startOrigin({ "pub/words": "words" });
  const cluster = await startCluster({
    workerArgs: ["--shared-account"],
    settings: { cache: { publicPrefixes: [origin.url("pub")] } },
  });
  const bob = await cluster.addUser("bob");
  const sizeOf = async (contents, name, user) => {
    cluster.box.write({ [name]: contents });
    const { id } = await cluster.run(
      cluster.script(`wc -c < ${name}`, { files: [name, origin.url("pub/words")] }),
      user,
    );
    return Number(await textOf(cluster.jobs.logs(id)));
  };
  expect([
    await sizeOf(LARGE, "a"),
    await sizeOf(LARGE, "b"),
    await sizeOf("changed", "a"),
    await sizeOf(LARGE, "a", bob),
  ]).toEqual([2e6, 2e6, 7, 2e6]);
  const seenBy = async ({ cache }) => (await cache.list()).map(({ user, bytes }) => `${user} ${bytes}`).toSorted();
  expect([await seenBy(cluster.admin), await seenBy(bob)]).toEqual([
    ["admin 2000000", "admin 7", "bob 2000000", "null 5"],
    ["bob 2000000", "null 5"],
  ]);
  expect([await codeOf(bob.cache.prune()), await codeOf(bob.cache.check())]).toEqual([
    "ACCESS_DENIED",
    "ACCESS_DENIED",
  ]);
  expect([(await cluster.howdah("cache", "prune")).stdout, await contentsIn(cluster)]).toEqual([
    expect.stringMatching(/^ada: removed 4 entries/),
    0,
  ]);
});

test("a staged folder arrives as a local one does, over TLS", async () => {
  const cluster = await startCluster({ trackerArgs: ["--tls"] });
  const { box } = cluster;
  box.write({ [`lib/${"long".repeat(50)}/файл`]: LARGE, "lib/script": "#!/bin/sh\n", "lib/data": "x", outer: "y" });
  symlinkSync("data", box.path("lib/link"));
  symlinkSync("../outer", box.path("lib/outer"));
  linkSync(box.path("lib/data"), box.path("lib/hard"));
  const listing = [
    "exec",
    "--files",
    "lib",
    sh("cd lib; ls -lnR | sed 's/ [A-Z][a-z][a-z] .. ..:..//'; cksum */*"),
  ];
  const remote = await cluster.howdah(...listing);
  const local = await cluster.howdah(...listing.toSpliced(1, 0, "--local"));
  expect([remote.stdout, remote.stdout.includes("link -> data")]).toEqual([local.stdout, true]);
});

test("a task goes to the worker that has its large file, and past one whose cache is too small", async () => {
  const cluster = await startCluster({ workers: 2 });
  const origin = await startOrigin({ model: LARGE });
  const workerFor = async (options) =>
    (await cluster.jobs.attempts((await cluster.run(cluster.script("true", options))).id))
      .map(({ worker, state }) => `${worker} ${state}`)
      .join();
  const places = [];
  for (let round = 0; round < 4; round++) {
    if (round === 2) await cluster.restartTracker();
    await expect.poll(() => cluster.workerStates()).toEqual({ ada: "ACTIVE", bo: "ACTIVE" });
    places.push(await workerFor({ files: [origin.url("model")] }));
  }
  expect([new Set(places).size, origin.gets().length]).toEqual([1, 1]);

  await cluster.admin.cache.prune();
  await cluster.startWorker("cy", ["--cache-size", "1M"]);
  const job = await cluster.run(cluster.script("true", { files: [origin.url("model")], array: "1-6" }));
  expect(job).toMatchObject({
    state: "SUCCEEDED",
    warnings: [expect.stringContaining("does not fit in the worker's cache")],
  });
});
