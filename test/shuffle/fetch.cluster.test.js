import { closeSync, openSync, readdirSync, statSync, truncateSync, writeSync } from "node:fs";
import { expect, test } from "vitest";
import { all, gated, startCluster, stop } from "../support/cluster.js";
import { defines } from "../support/sandbox.js";

/** Four maps, each of several megabytes, and one record that is larger than any range. */
function largeInput() {
  const lines = Array.from(
    { length: 160_000 },
    (_, line) => `${(line * 7919) % 1000}\t${String(line).padEnd(99, "v")}\n`,
  );
  lines[70_000] = `500\t${"x".repeat(3e6)}\n`;
  const files = [0, 1, 2, 3].map((file) => [
    `in/${file}`,
    lines.slice(40_000 * file, 40_000 * (file + 1)).join(""),
  ]);
  const keyOf = (line) => line.slice(0, line.indexOf("\t"));
  return {
    files: Object.fromEntries(files),
    sorted: lines.toSorted((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b))).join(""),
  };
}

const JOB = ["-input", "in", "-mapper", "cat", "-D", "mapreduce.input.fileinputformat.split.minsize=99000000"];

test.for([[[]], [["--tls"]]])(
  "large segments arrive whole, straight into the merge or by way of the disk %j",
  async ([trackerArgs]) => {
    const cluster = await startCluster({ workers: 2, slots: 1, trackerArgs });
    const { files, sorted } = largeInput();
    cluster.box.write(files);
    for (const factor of [200, 2]) {
      const job = await cluster.run(
        cluster.streaming(JOB, "-output", `out${factor}`, "-D", `mapreduce.task.io.sort.factor=${factor}`),
      );
      expect([job.failures, cluster.box.read(`out${factor}/part-00000`) === sorted]).toEqual([[], true]);
    }
  },
);

const HARMS = {
  "cut short": (path) => truncateSync(path, statSync(path).size - 1),
  changed(path) {
    const fd = openSync(path, "r+");
    writeSync(fd, "!", statSync(path).size - 2);
    closeSync(fd);
  },
  "on a worker that dies": (_path, worker) => stop(worker),
};

test.for(Object.keys(HARMS))(
  "map output that is %s during a reduce is made again, and the reduce is not blamed",
  async (harm) => {
    const cluster = await startCluster({ workers: 2, slots: 1, settings: { workerTimeout: "2s" } });
    const { box, jobs } = cluster;
    const { files, sorted } = largeInput();
    box.write({ ...files, "reduce.sh": gated(box, "cat") });
    const once = defines({ "mapreduce.reduce.maxattempts": 1, "mapreduce.job.reduce.slowstart.completedmaps": 1 });
    const { id } = await jobs.submit(
      await cluster.streaming(JOB, once, "-output", "out", "-file", "reduce.sh", "-reducer", "sh reduce.sh"),
    );
    await cluster.started();
    const attempts = await jobs.attempts(id);
    const map = attempts.find(({ task, worker }) => task === "map" && worker !== attempts.at(-1).worker);
    await HARMS[harm](box.path(`${map.worker}/work/${id}/maps/${map.id}`), cluster.workers[map.worker]);
    box.write({ go: "" });

    const { state, failures } = await jobs.wait(id);
    expect(state, JSON.stringify(failures)).toBe("SUCCEEDED");
    expect(box.read("out/part-00000") === sorted).toBe(true);
    const ofMap = (await all(jobs.events(id)))
      .filter(({ attempt }) => attempt.id === map.id)
      .map(({ status }) => status);
    expect(ofMap).toEqual(["SUCCEEDED", harm.includes("dies") ? "OBSOLETE" : "FAILED"]);
  },
);

test("a reduce fetches while maps still run, and a draining worker serves its output until then", async () => {
  const cluster = await startCluster({ slots: 1 });
  const { box, jobs } = cluster;
  const script = `read line; touch ${box.dir}/$line; until test -e ${box.dir}/after-$line; do sleep 0.02; done; echo $line`;
  // Too large to stay in memory, so the copy can be seen.
  const padding = "; seq -f z%099.0f 50000";
  box.write({ "in/0": "a\n", "in/1": "b\n", "map.sh": script + padding });
  const { id } = await jobs.submit(
    await cluster.streaming("-input", "in", "-output", "out", "-file", "map.sh", "-mapper", "sh map.sh"),
  );
  await expect.poll(() => box.has("a")).toBe(true);
  await cluster.admin.workers.drain("ada");
  await cluster.startWorker("bo", ["--slots", "2"]);
  box.write({ "after-a": "" });
  const copies = () =>
    readdirSync(box.path(`bo/work/${id}`), { recursive: true }).filter((name) => name.endsWith(".run"));
  await expect
    .poll(() => copies().filter((name) => statSync(box.path(`bo/work/${id}/${name}`)).size > 0))
    .toHaveLength(1);
  expect(await cluster.workerStates()).toEqual({ ada: "DRAINING", bo: "ACTIVE" });

  box.write({ "after-b": "" });
  expect([(await jobs.wait(id)).state, box.read("out/part-00000").split("z", 1)[0]]).toEqual([
    "SUCCEEDED",
    "a\t\nb\t\n",
  ]);
  expect(statSync(box.path("out/part-00000")).size).toBe(6 + 2 * 50_000 * 102);
  await expect.poll(() => cluster.workerStates()).toEqual({ ada: "DRAINED", bo: "ACTIVE" });
});
