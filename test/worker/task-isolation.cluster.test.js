import { statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { gated, startCluster, stop } from "../support/cluster.js";
import { startOrigin } from "../support/origin.js";
import { stillAlive } from "../support/processes.js";
import { HOWDAH, IN_OUT, sandbox, sh } from "../support/sandbox.js";

const under = (setting) => ["bash", "-c", `${setting}; exec "$@"`, "bash"];
const scriptJob = (body) => `import { defineJob } from "howdah"; import * as fs from "node:fs";
import { execSync, spawn } from "node:child_process";
export default defineJob({ async map(line, emit) { ${body} } });`;

test.runIf(process.platform === "linux")(
  "no task gets a descriptor that its worker's shell left open",
  async () => {
    const cluster = await startCluster({ workers: 0 });
    const { box } = cluster;
    const holding = under("exec 9<private 17<private 200>>private");
    const list = "ls -l /proc/$$/fd /proc/$PPID/fd || true"; // A parent may close one of its own meanwhile.
    box.write({
      private: "",
      in: "a\n",
      "job.ts": scriptJob(`emit(line, JSON.stringify(String(execSync("${list}"))));`),
    });
    await cluster.startWorker("ada", [], holding);

    const listings = [
      (await cluster.howdah("exec", sh(list))).stdout,
      (await box.spawn([...holding, ...HOWDAH, "exec", ...sh(list)]).done).stdout,
      (await cluster.howdah("run", "job.ts", "--input", "in")).stdout,
      await cluster
        .howdah("streaming", IN_OUT, "-mapper", `sh -c '${list}'`)
        .then(() => box.read("out/part-00000")),
    ];
    for (const listing of listings) {
      expect(listing).toContain("2 -> ");
      expect(listing).not.toContain("private");
    }
  },
);

test.runIf(process.platform === "linux")("a TypeScript task's daemon ends when its worker is killed", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  const body = `const { pid } = spawn("/bin/sleep", ["60"], { detached: true, stdio: "ignore", env: {} });
    fs.writeFileSync(${JSON.stringify(box.path("started"))}, String(pid));
    await new Promise((resolve) => setTimeout(resolve, 60_000));`;
  box.write({ in: "a\n", "job.ts": scriptJob(body) });
  cluster.start(["run", "job.ts", "--input", "in"]);
  const pids = await cluster.started();
  await stop(cluster.workers.ada);
  await expect.poll(() => stillAlive(pids)).toEqual([]);
});

test("tasks and their output get the submitter's umask, and not the worker's or an earlier job's", async () => {
  const cluster = await startCluster({ workers: 0 });
  const { box } = cluster;
  await cluster.startWorker("ada", [], under("umask 027"));
  const pipeline = `import { definePipeline, defineJob } from "howdah";
    const copy = defineJob({ map: (line, emit) => emit(line) });
    export default definePipeline((p) => p.job("second", copy, { input: p.job("first", copy, { input: "in" }) }));`;
  box.write({
    in: "a\n",
    "job.ts": scriptJob('emit(line, String(execSync("umask")).trim());'),
    "pipeline.ts": pipeline,
  });
  const modesOf = (...paths) => paths.map((path) => (statSync(box.path(path)).mode & 0o777).toString(8));

  for (const [umask, folderMode, fileMode] of [
    ["0077", "700", "600"],
    ["0002", "775", "664"],
  ]) {
    const jobs = {
      command: ["exec", "--output", `${umask}/command`, ...sh('umask > "$HOWDAH_OUTPUT_DIR/part-00000"')],
      streaming: ["streaming", "-input", "in", "-output", `${umask}/streaming`, "-mapper", "sh -c 'cat; umask'"],
      typescript: ["run", "job.ts", "--input", "in", "--output", `${umask}/typescript`],
      pipeline: ["run", "pipeline.ts", "--output", `${umask}/pipeline`],
    };
    for (const [kind, args] of Object.entries(jobs)) {
      const { code, stderr } = await box.spawn([...under(`umask ${umask}`), ...HOWDAH, ...args], cluster.admin.env)
        .done;
      expect(code, stderr).toBe(0);
      const output = `${umask}/${kind}`;
      const part = `${output}/${box.list(output).find((name) => name.startsWith("part-"))}`;
      expect(modesOf(umask, output, part, `${output}/_SUCCESS`), output).toEqual([
        folderMode,
        folderMode,
        fileMode,
        fileMode,
      ]);
      if (kind !== "pipeline") expect(box.read(part)).toContain(umask);
    }
  }
});

test("a key's job is the same job under another umask", async () => {
  const cluster = await startCluster();
  const submit = async (umask) => cluster.jobs.submit({ ...(await cluster.script("true")), umask }, { key: "k" });
  const { id } = await submit(0o022);
  expect(await submit(0o077)).toMatchObject({ id, isDuplicate: true });
});

describe("a worker that joins a running job", () => {
  /** The first of two tasks runs on ada, and waits. Each adds the content of what it was shipped to `seen`. */
  async function startJob(shipped, box) {
    const cluster = await startCluster({ slots: 1, box });
    const script = `cat data data/* 2>/dev/null >> ${cluster.box.path("seen")}; ${gated(cluster.box)}`;
    const { id } = await cluster.jobs.submit(await cluster.script(script, { files: [shipped], array: "1-2" }));
    await cluster.started(1);
    const attemptsOn = async (name) => (await cluster.jobs.attempts(id)).filter(({ worker }) => worker === name);
    const finish = async () => {
      cluster.box.write({ go: "" });
      return { ...(await cluster.jobs.wait(id)), seen: cluster.box.read("seen") };
    };
    return { cluster, id, attemptsOn, finish };
  }
  const REFUSED = [{ state: "KILLED", failure: { code: "SOURCE_CHANGED" } }];

  test.for([
    ["has a tag", undefined],
    ["has no version", {}],
  ])(
    "runs none of its tasks if a URL that %s has changed, even after the tracker restarted",
    async ([, headers]) => {
      const origin = await startOrigin({ data: { body: "one ", headers } });
      const { cluster, attemptsOn, finish } = await startJob(origin.url("data"));
      origin.files.data.body = "two ";
      await cluster.restartTracker();
      await expect.poll(() => cluster.workerStates()).toEqual({ ada: "ACTIVE" });
      await cluster.startWorker("bo");
      await expect.poll(() => attemptsOn("bo")).toMatchObject(REFUSED);
      expect(await finish()).toMatchObject({ state: "SUCCEEDED", seen: "one one " });
    },
  );

  test("fails the job if a folder has changed, and no worker is left that has the first version", async () => {
    const box = sandbox({ "data/file": "one " });
    const { cluster, id } = await startJob(`file://${box.path("data")}`, box);
    box.write({ "data/file": "two " });
    await stop(cluster.workers.ada, "SIGTERM");
    await cluster.startWorker("bo");
    expect(JSON.stringify((await cluster.jobs.wait(id)).failures)).toContain("SOURCE_CHANGED");
    expect(box.read("seen")).toBe("one ");
  });

  test("runs its tasks if a mirror gives the same bytes another tag", async () => {
    const origin = await startOrigin({ data: { body: "one ", headers: { etag: '"east"' } } });
    const { cluster, finish } = await startJob(origin.url("data"));
    origin.files.data.headers = { etag: '"west"' };
    await cluster.startWorker("bo");
    await cluster.started(2);
    expect(await finish()).toMatchObject({ state: "SUCCEEDED", seen: "one one " });
  });
});
