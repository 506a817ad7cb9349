import { expect, test } from "vitest";
import { stringify } from "yaml";
import { stop } from "../support/cluster.js";
import { sandbox, sh } from "../support/sandbox.js";
import { ALICE, COUNTS, countsIn, soon, startedIn, TEXTS, wordCount, workers } from "../support/site.js";
import { startSlurm } from "../support/slurm.js";

const POOL = ["--pool", "slurm"];
/** The stderr of a tracker that has logged no warning. */
const QUIET = /^Howdah is up[^{]*$/;
const MiB = 2 ** 20;

/** Slurm and its pools spend most of their time waiting, so these run side by side. */
const onSlurm = (name, body) =>
  test.concurrent(name, { timeout: 300_000 }, async ({ onTestFinished }) => {
    const box = sandbox(TEXTS, "work", onTestFinished);
    await body(box, await startSlurm(box));
  });

const settingsWith = (pools) => stringify({ version: 1, queues: { default: {} }, pools });

onSlurm(
  "an ordinary account gets a cluster with TLS, which outlasts a crash and ends on Ctrl-C",
  async (box, slurm) => {
    const words = [...POOL, "--max-workers", "20"];
    let cluster = await slurm.up(words);
    expect(cluster.url).toMatch(/^https:\/\/10\.77\.0\.1:/);
    const job = cluster.start(wordCount(box, box.path("home")), "-D", "mapreduce.job.running.map.limit=3");
    await soon(() => startedIn(box, "home")).toBe(3);
    const allocations = await slurm.queue();
    expect(await slurm.queue("%u")).toEqual(["alice", "alice", "alice"]);
    expect(await cluster.json("/workers")).toMatchObject(
      allocations.map((id) => ({
        name: `slurm-${id}`,
        slots: 1,
        memoryBytes: 500 * MiB,
        url: expect.stringContaining("https://10.77.0.2:"),
      })),
    );

    await stop(cluster.run);
    cluster = await slurm.up(words);
    await soon(cluster.pool).toMatchObject({ workers: workers({ active: 3 }) });
    box.write({ go: "" });
    expect(await job.done).toMatchObject({ code: 0 });
    expect([countsIn(box, "home"), startedIn(box, "home"), await slurm.queue()]).toEqual([COUNTS, 6, allocations]);

    expect(box.leftovers()).toHaveLength(3);
    expect(await stop(cluster.run, "SIGINT")).toMatchObject({ code: 0, stderr: expect.stringMatching(QUIET) });
    await soon(slurm.queue).toEqual([]);
    expect(box.leftovers()).toEqual([]);
  },
);

onSlurm(
  "workers get the site's options, are replaced before their time limit, and go when idle",
  async (box, slurm) => {
    const { run, ...cluster } = await slurm.up(
      [
        [
          ...POOL,
          "--max-workers=2",
          "--idle-for=2s",
          "--cpus=2",
          "--memory=1G",
          "--gpus=1",
          "--account=lab",
          "--partition=main",
        ],
        [
          "--time-limit=1:00:00",
          "--drain-before=599s",
          "--sbatch=--comment=it's $(here)",
          "--scratch=$DISK/a 'b' $(c)",
        ],
        [
          "--setup",
          `DISK=${box.path("disk")}`,
          "--setup",
          "env > seen.$SLURM_JOB_ID",
          "--logs",
          box.path("home/100%j"),
        ],
      ].flat(),
      { AWS_SECRET_ACCESS_KEY: "private", PGPASSWORD: "private", SQUEUE_PARTITION: "closed", KEPT: "yes" },
    );
    const job = cluster.start("exec", sh(`echo >> started; until test -e ../go; do sleep 0.1; done; id -u > uid`));
    await soon(() => startedIn(box, "home")).toBe(1);
    const [first] = await slurm.queue();
    expect(await slurm.queue("%a %P %l %C %m %k")).toEqual(["lab main 1:00:00 2 1G it's $(here)"]);
    expect(await cluster.json("/workers")).toMatchObject([{ resources: { cpus: 2, memory: 1024 * MiB, gpus: 1 } }]);
    expect(box.list("disk/a 'b' $(c)")).toEqual([expect.stringContaining(`howdah-${first}.`)]);
    expect(box.read(`home/seen.${first}`)).toContain("KEPT=yes");
    expect(box.read(`home/seen.${first}`)).not.toContain("private");
    expect(await slurm.root("scontrol", "write", "batch_script", first, "-")).not.toContain("hwd_");
    expect(box.list(`home/100%j/${box.list("home/100%j")[0]}`)).toEqual([`${first}.log`]);

    // With this limit it has a second left to take work. Its task runs on, and the next job gets another worker.
    await slurm.root("scontrol", "update", `JobId=${first}`, "TimeLimit=10:00");
    await soon(() => cluster.json("/workers")).toMatchObject([{ state: "DRAINING", runningTasks: 1 }]);
    await cluster.howdah("exec", "--gpus=1", sh('echo "$CUDA_VISIBLE_DEVICES" | tee gpu'));
    expect(box.read("home/gpu")).toBe("1\n");
    expect(box.list("home").filter((name) => name.startsWith("seen."))).toHaveLength(2);
    expect(await slurm.queue()).toContain(first);
    expect(run.stderr).toMatch(QUIET);
    box.write({ go: "" });
    expect(await job.done).toMatchObject({ code: 0 });
    expect(box.read("home/uid")).toBe(`${ALICE}\n`);
    await soon(slurm.queue).toEqual([]);
    await soon(() => cluster.json("/workers")).toEqual([]);
    const [printed] = await cluster.json("/jobs");
    expect(await cluster.howdah("job", "logs", printed.id, "--stdout")).toBe("1");
    expect(box.list("disk/a 'b' $(c)")).toEqual([]);
  },
);

onSlurm("a drained worker that fills the pool makes way, though its job is not over", async (box, slurm) => {
  const options = ["--max-workers=1", "--idle-for=1s", "--time-limit=1h", "--drain-before=1799s"];
  const cluster = await slurm.up([...POOL, ...options]);
  const job = cluster.start(wordCount(box, box.path("home")));
  await soon(() => startedIn(box, "home")).toBe(1);
  const [first] = await slurm.queue();
  await slurm.root("scontrol", "update", `JobId=${first}`, "TimeLimit=30:00");
  await soon(cluster.pool).toMatchObject({ workers: workers({ leaving: 1 }) });
  box.write({ go: "" });
  expect(await job.done).toMatchObject({ code: 0 });
  // The map whose output it held runs again.
  expect([countsIn(box, "home"), startedIn(box, "home")]).toEqual([COUNTS, 7]);
  expect(await slurm.queue()).not.toContain(first);
});

onSlurm("a pool backs off and says why, until its settings are mended", async (box, slurm) => {
  const configure = (settings) => box.write({ "pools.yaml": settingsWith(settings && { slurm: settings }) });
  const base = { kind: "slurm", maxWorkers: 2, idleFor: "1s" };
  configure({ ...base, partition: "nowhere" });
  const cluster = await slurm.up(["--dir=tracker", "--workers=0", "--listen=0.0.0.0:0", "--config=../pools.yaml"]);
  const id = await cluster.howdah("exec", "--detach", "--", "true");
  await soon(cluster.pool).toMatchObject({
    problem: expect.stringContaining("invalid partition"),
    retryAt: expect.any(String),
  });
  expect(await cluster.howdah("pool", "list")).toMatch(/slurm is failing: .*invalid partition specified: nowhere/);
  expect(await cluster.howdah("job", "why", id)).toMatch(/The pool slurm cannot start workers.*invalid partition/);
  expect(await cluster.get("/metrics")).toContain('howdah_pool_failing{pool="slurm"} 1');

  configure({ ...base, setup: "no-such-module load python" });
  await soon(async () => (await cluster.pool()).problem).toMatch(
    /FAILED.*no-such-module: command not found.*\.log$/,
  );

  configure({ ...base, setup: "HOWDAH_TRACKER=https://127.0.0.1:1", giveUpAfter: "2s" });
  await soon(async () => (await cluster.pool()).problem).toMatch(/127\.0\.0\.1:1 has not answered for 2\.0 s/);

  configure({ ...base, setup: "echo mounting; sleep 1000", startTimeout: "1s" });
  await soon(async () => (await cluster.pool()).problem).toMatch(/did not join in 1\.0 s\. mounting/);

  configure({ ...base, partition: "closed" });
  await soon(cluster.pool).toMatchObject({
    waitingFor: "PartitionDown",
    problem: null,
    workers: workers({ queued: 1 }),
  });

  configure(null);
  await soon(() => cluster.json("/pools")).toEqual([]);
  expect(await slurm.queue()).toEqual([]);
  configure(base);
  await soon(() => cluster.json(`/jobs/${id}`)).toMatchObject({ state: "SUCCEEDED" });
});
