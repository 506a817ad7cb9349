// Disks that fill during a spill, a shuffle and a download. test/cli/failures.test.js has the spills and output of a
// streaming job, full-commit.test.js commits, and mounts.test.js the tracker's disk.

import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { job as jobFile } from "../support/anywhere.js";
import { archiveOf, FILE } from "../support/archives.js";
import { gated, startCluster } from "../support/cluster.js";
import { startOrigin } from "../support/origin.js";
import { defines, sandbox } from "../support/sandbox.js";
import { isFull, smallDisk } from "../support/small-disk.js";

/** Lines that hardly compress. */
const noise = (bytes, seed = "") =>
  createHash("shake256", { outputLength: 0.75 * bytes })
    .update(seed)
    .digest("base64")
    .replace(/.{1,99}/g, "$&\n");

test("a TypeScript job whose spills do not fit says where, leaves nothing, and runs once there is room", async () => {
  const box = sandbox({
    in: noise(4e6),
    "job.ts": jobFile(
      `map: (line, emit) => emit(0, line), reduce: (key, lines, emit) => emit(key, [...lines].length)`,
    ),
  });
  const disk = await smallDisk(box, "small", "size=1m");
  const run = () =>
    disk.howdah("run", "job.ts", "--input", "in", "--output", "out", "--scratch", "small", "--retries", "0").done;
  expect(await run()).toMatchObject({ code: 1, stderr: isFull("/small/") });
  expect([disk.files(), box.has("out")]).toEqual([[], false]);
  disk.resize("size=32m");
  expect([(await run()).code, box.read("out/part-00000")]).toEqual([0, "0\t40405\n"]);
});

test("a reduce that has no room for what it fetches says so, blames no map, and runs on another worker", async () => {
  const cluster = await startCluster({ slots: 1 });
  const { box, jobs, admin } = cluster;
  const inputs = { "in/0": noise(2e6, "0"), "in/1": noise(2e6, "1"), "in/2": noise(2e6, "2") };
  box.write({ ...inputs, "map.sh": `cat; case $mapreduce_map_input_file in *2) ${gated(box)};; esac` });
  const disk = await smallDisk(box, "bo", "size=3m");
  // With so narrow a merge, all that is fetched is saved.
  const settings = defines({
    "mapreduce.task.io.sort.factor": 2,
    "mapreduce.job.reduce.slowstart.completedmaps": 1,
    "mapreduce.input.fileinputformat.split.minsize": 1e9,
    "mapreduce.map.speculative": false,
    "mapreduce.reduce.maxattempts": 1000,
  });
  const { id } = await jobs.submit(
    await cluster.streaming(
      "-input",
      "in",
      "-output",
      "out",
      settings,
      "-file",
      "map.sh",
      "-mapper",
      "sh map.sh",
      "-reducer",
      "wc -l",
    ),
  );
  await cluster.started();
  await admin.workers.drain("ada");
  await cluster.startWorker("bo", [], disk.wrapper);
  box.write({ go: "" });
  const attemptsOf = async (kind) => (await jobs.attempts(id)).filter(({ task }) => task === kind);
  await expect.poll(async () => (await attemptsOf("reduce"))[0]?.state).toBe("FAILED");
  await admin.workers.resume("ada");
  expect([(await jobs.wait(id)).state, box.read("out/part-00000").trim()]).toEqual(["SUCCEEDED", "60609"]);
  const reduces = await attemptsOf("reduce");
  expect([reduces[0], reduces.at(-1)]).toMatchObject([
    { worker: "bo", failure: { code: "DISK_FULL", message: expect.stringContaining(box.path("bo")) } },
    { worker: "ada" },
  ]);
  expect(await attemptsOf("map")).toHaveLength(3);
  await expect.poll(() => disk.files().filter((path) => path.startsWith(`work/${id}`))).toEqual([]);
  await admin.workers.drain("ada");
  const next = await cluster.run(cluster.streaming("-input", "map.sh", "-output", "next", "-mapper", "cat"));
  expect([next.state, next.failures]).toEqual(["SUCCEEDED", []]);
});

test("a download that fills a worker's disk leaves nothing, goes to another worker, and works once there is room", async () => {
  const cluster = await startCluster({ workers: 0 });
  const { box, admin } = cluster;
  const origin = await startOrigin({
    large: Buffer.alloc(12e6),
    unsized: { body: Buffer.alloc(6e6), chunked: true },
    "a.tar.gz": archiveOf("tar.gz", [["a", FILE, "a".repeat(6e6)]]),
    "a.zip": archiveOf("zip", [["a", FILE, "a".repeat(6e6)]]),
  });
  box.write({ staged: Buffer.alloc(6e6) });
  const disk = await smallDisk(box, "ada", "size=4m");
  await cluster.startWorker("ada", ["--cache-size", "1G"], disk.wrapper);
  const shipments = [
    { files: ["staged"] },
    { files: [origin.url("unsized")] },
    { archives: [origin.url("a.tar.gz")] },
    { archives: [origin.url("a.zip")] },
  ];
  const run = (shipped) => cluster.run(cluster.script("true", shipped));
  for (const shipped of shipments) {
    const { state, failures } = await run(shipped);
    expect([state, failures.map(({ failure }) => `${failure.message} ${failure.remedy}`)]).toEqual([
      "FAILED",
      [isFull("the cache's copy of")],
    ]);
    await expect.poll(() => disk.sh("find ada -type f -size +100k")).toBe("");
  }
  disk.resize("size=10m");
  expect((await run(shipments[2])).state).toBe("SUCCEEDED");

  // Each task takes a whole worker, so one is tried where the file cannot fit.
  await cluster.startWorker("bo");
  await expect.poll(() => cluster.workerStates()).toEqual({ ada: "ACTIVE", bo: "ACTIVE" });
  expect(await run({ files: [origin.url("large")], array: "1-2", cpus: 2 })).toMatchObject({
    state: "SUCCEEDED",
    warnings: [expect.stringMatching(/disk is full.*Other workers take its share/)],
  });
  expect(await admin.cache.check()).toMatchObject([{ problems: [] }, { problems: [] }]);
});
