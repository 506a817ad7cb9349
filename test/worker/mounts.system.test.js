import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { job as jobFile } from "../support/anywhere.js";
import { codeOf, gated, startCluster, stop, TestCluster } from "../support/cluster.js";
import { namespace } from "../support/namespaces.js";
import { defines, HOWDAH, sandbox } from "../support/sandbox.js";

test("a worker that does not share a path says so and writes nothing, and others take its share", async () => {
  const cluster = await startCluster({ workers: 0, slots: 1 });
  const { box } = cluster;
  box.write({
    "data/in/0": "a\n",
    "data/in/1": "b\n",
    "data/in/2": "c\n",
    "results/.keep": "",
    "shared/in": "a\n",
  });
  const elsewhere = await namespace(box, "--mount");
  elsewhere.sh("mount -t tmpfs none data; mount -t tmpfs none results");
  await cluster.startWorker("ada", [], elsewhere.wrapper);
  const job = (input, output) => cluster.howdah("streaming", "-input", input, "-output", output, "-mapper", "cat");
  const notShared = (path) => ({
    code: 1,
    stderr: expect.stringContaining(`The worker ada does not share the path ${box.path(path)}`),
  });

  expect(await job("data/in", "data/out")).toMatchObject(notShared("data/in"));
  expect(await job("shared/in", "results/out")).toMatchObject(notShared("results")); // The worker has its own folder of that name.
  const inPlace = await cluster.run(cluster.script("touch litter", { directory: box.path("data/in") }));
  expect(inPlace.failures).toMatchObject([{ failure: { code: "PATH_NOT_SHARED" } }]);

  // Now the other worker plans, and this one is left to find that the claim is missing.
  await cluster.admin.workers.drain("ada");
  await cluster.startWorker("bo");
  box.write({ "map.sh": gated(box, "cat") });
  const client = cluster.start([
    "streaming",
    "-input",
    "data/in",
    "-output",
    "data/out",
    "-file",
    "map.sh",
    "-mapper",
    "sh map.sh",
  ]);
  await cluster.started();
  await cluster.admin.workers.resume("ada");
  await expect
    .poll(() => client.stderr)
    .toMatch(/Warning: The worker ada does not share the path .*cannot see the job's claim/);
  box.write({ go: "" });
  expect([(await client.done).code, box.read("data/out/part-00000")]).toEqual([0, "a\t\nb\t\nc\t\n"]);
  expect(elsewhere.sh("find data results -mindepth 1")).toBe("");
});

test("a tracker's folder on a network file system is refused", async () => {
  const box = sandbox();
  for (const folder of ["export", "mounted"]) mkdirSync(box.path(folder));
  const client = await namespace(box, "--mount");
  box.spawn([...client.wrapper, "bindfs", "-f", "-o", "subtype=sshfs", "export", "mounted"]);
  await expect.poll(() => client.sh("cat /proc/mounts")).toContain("fuse.sshfs");
  expect(
    await box.spawn([...client.wrapper, ...HOWDAH, "tracker", "start", "--dir", "mounted/tracker"]).done,
  ).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is on a network file system (fuse.sshfs)"),
  });
  expect(box.list("export/tracker")).toEqual([]);
});

test("on a full disk the tracker refuses new jobs, loses none, and resumes by itself", async () => {
  const cluster = new TestCluster();
  const { box } = cluster;
  mkdirSync(box.path("tracker/state"), { recursive: true });
  const host = await namespace(box, "--mount");
  host.sh("mount -t tmpfs -o size=16m none tracker/state");
  await cluster.startTracker(host.wrapper);
  await cluster.startWorker("ada");
  box.write({ in: "a\n", large: Buffer.alloc(14e6) });
  const spec = await cluster.script(`echo $HOWDAH_JOB_ID.$HOWDAH_TASK_INDEX >> runs; ${gated(box)}`, {
    array: "1-10",
  });
  const accepted = await Promise.all(Array.from({ length: 10 }, () => cluster.jobs.submit(spec)));
  const last = await cluster.jobs.submit(
    await cluster.streaming("-input", "in", "-output", "out", defines({ "mapreduce.job.priority": "LOW" })),
  );
  expect(await codeOf(cluster.jobs.submit(await cluster.script("true", { files: ["large"] })))).toBe(
    "TRACKER_DISK_FULL",
  );

  host.sh("cat /dev/zero > tracker/state/filler 2> /dev/null || true");
  expect(await codeOf(cluster.jobs.submit(spec))).toBe("TRACKER_DISK_FULL");
  box.write({ go: "" });
  await expect.poll(() => cluster.tracker.stderr).toContain("the database cannot be written");
  expect([(await cluster.http("GET", "/healthz")).status, (await cluster.http("GET", "/readyz")).status]).toEqual([
    200, 507,
  ]);
  expect(await cluster.jobs.list()).toHaveLength(11);
  host.sh("rm tracker/state/filler");
  await cluster.jobs.wait(accepted[2].id);

  // And once more, with a crash while the disk is full.
  host.sh("cat /dev/zero > tracker/state/filler 2> /dev/null || true");
  await stop(cluster.tracker);
  host.sh("rm tracker/state/filler");
  await cluster.startTracker(host.wrapper);
  for (const { id } of [...accepted, last]) expect((await cluster.jobs.wait(id)).state).toBe("SUCCEEDED");
  const runs = box.read("runs").trimEnd().split("\n");
  expect([runs.length, new Set(runs).size, (await cluster.run(spec)).state]).toEqual([100, 100, "SUCCEEDED"]);
});

test("a TypeScript job compresses its spills when they would not fit otherwise", async () => {
  const box = sandbox({
    in: Array.from({ length: 200_000 }, (_, n) => `${n} ${"filler ".repeat(28)}\n`).join(""),
    "job.ts": jobFile(`map: (line, emit) => emit(parseInt(line) % 2, line),
      reduce(key, lines, emit) { let sum = 0; for (const line of lines) sum += parseInt(line); emit(key, sum); }`),
    "small/.keep": "",
  });
  const host = await namespace(box, "--mount");
  host.sh("mount -t tmpfs -o size=12m none small");
  const run = await box.spawn([...host.wrapper, ...HOWDAH, "run", "job.ts", "--input", "in", "--scratch", "small"])
    .done;
  expect(run).toMatchObject({ code: 0, stdout: "0\t9999900000\n1\t10000000000\n" });
});
