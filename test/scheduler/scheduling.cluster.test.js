// What the scheduler decides is tested without processes. These show that its decisions reach real tasks.

import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { gated, startCluster, textOf } from "../support/cluster.js";
import { stillAlive } from "../support/processes.js";
import { countersIn, defines, IN_OUT, sh } from "../support/sandbox.js";

const GREEDY = ["python3", "-c", "import time; held = b'x' * 120_000_000; time.sleep(1.5)"];
const why = async (cluster, id) =>
  (await cluster.jobs.why(id)).map(({ code, text }) => `${code}: ${text}`).join("\n");

test("tasks get GPUs of their own, and those that asked for none see none", async () => {
  const cluster = await startCluster({ slots: 4, workerArgs: ["--gpus", "3", "--resource", "licence=1"] });
  const { box, jobs } = cluster;
  const script = gated(box, 'echo "<$CUDA_VISIBLE_DEVICES>"');
  const submitted = [];
  for (const terms of [{ gpus: 2 }, { gpus: 1 }, {}, { gpus: 1, resources: { licence: 1 } }])
    submitted.push(
      await jobs.submit(
        await cluster.script(script, {
          ...terms,
          environment: { PATH: process.env.PATH, CUDA_VISIBLE_DEVICES: "7" },
        }),
      ),
    );
  await cluster.started(3);
  expect((await cluster.howdah("job", "why", submitted[3].id)).stdout).toContain(
    "each needing 1 CPU, 1 GPU and 1 of licence: 1 worker is full.",
  );
  expect((await cluster.howdah("worker", "list")).stdout).toMatch(/ 3\/4 .* (?=\S*gpus=3)\S*licence=1.* gpus=3\n/);
  box.write({ go: "" });
  const seen = await Promise.all(submitted.map(({ id }) => textOf(jobs.logs(id, { follow: true }))));
  expect(seen).toEqual(["<0,1>\n", "<2>\n", "<>\n", expect.stringMatching(/^<\d>\n$/)]);

  const client = cluster.start(["exec", "--gpus", "4", "true"]);
  await expect
    .poll(() => client.stderr)
    .toContain("Each task needs 1 CPU and 4 GPUs, and no worker has that much.");
});

test("a task over its memory is killed with its peak and its limit, and only a queue caps one that asked for none", async () => {
  const queues = { default: {}, small: { defaultTaskMemory: "50M", maximum: { memory: "1G" } } };
  const cluster = await startCluster({ slots: 3, settings: { queues } });
  const runs = [["--memory", "60M"], ["--queue", "small"], []].map((args) =>
    cluster.howdah("exec", args, "--", GREEDY),
  );
  expect(await Promise.all(runs)).toMatchObject([
    { code: 1, stderr: expect.stringMatching(/reached [\d.]+ MiB of memory, and the task's limit is 60 MiB/) },
    { code: 1, stderr: expect.stringMatching(/ 50 MiB.*OUT_OF_MEMORY/) },
    { code: 0 },
  ]);
  await expect(cluster.run(cluster.script("true", { queue: "small", memory: "2G" }))).rejects.toMatchObject({
    code: "OVER_QUEUE_MAXIMUM",
    remedy: "Ask for less, or choose another queue. Try default.",
  });
});

test("a queue's limits change without a restart, and one below its minimum takes room back", async () => {
  const cluster = await startCluster({ settings: { queues: { default: { maximum: { cpus: 1 } } } } });
  const { box, jobs } = cluster;
  const hog = await jobs.submit(await cluster.script(gated(box), { array: "1-2", retries: 1 }));
  await cluster.started(1);
  expect(await why(cluster, hog.id)).toBe("LIMIT: The queue default is at its maximum of 1 CPU.");
  cluster.configure({ queues: { default: {}, owed: { minimum: { cpus: 1 }, preemptAfter: "1s" } } });
  await cluster.started(2);
  expect((await cluster.run(cluster.script("true", { queue: "owed" }))).state).toBe("SUCCEEDED");
  box.write({ go: "" });
  expect(await jobs.wait(hog.id)).toMatchObject({ state: "SUCCEEDED", failedAttempts: 0 });
  expect((await jobs.attempts(hog.id)).map(({ state }) => state)).toEqual(["SUCCEEDED", "KILLED", "SUCCEEDED"]);
});

test("a map that hangs on one worker is overtaken by a second attempt on another", async () => {
  const cluster = await startCluster({ workers: 2, slots: 1 });
  const { box } = cluster;
  box.write({
    "in/0": "a\n",
    "in/1": "b\n",
    "map.sh": "cat; case $mapreduce_task_attempt_id in *_000001_0) exec sleep 300;; esac",
  });
  const { code, stderr } = await cluster.howdah("streaming", IN_OUT, "-file", "map.sh", "-mapper", "sh map.sh");
  expect([code, box.read("out/part-00000")]).toEqual([0, "a\t\nb\t\n"]);
  expect(countersIn(stderr)["Job Counters"]).toMatchObject({
    "Speculative map tasks": "1",
    "Killed map tasks": "1",
  });
});

test("a hot key and an input that cannot be split are named, and the reduce input limit fails the job early", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  const lines = (count) => "hot\tvalue\n".repeat(count) + "cold\tvalue\n";
  const files = Object.fromEntries([0, 1, 2, 3].map((n) => [`in/${n}`, lines(100)]));
  const last = gzipSync(lines(9999), { level: 0 });
  box.write({
    ...files,
    "in/last.gz": last,
    "map.sh": `case $mapreduce_map_input_file in *.gz) ${gated(box)};; esac; cat`,
  });
  const job = ["-input", "in", "-file", "map.sh", "-mapper", "sh map.sh", "-numReduceTasks", "4"];
  const { id } = await jobs.submit(await cluster.streaming(job, "-output", "out"));
  await expect
    .poll(() => why(cluster, id))
    .toMatch(/UNSPLITTABLE: .*last.gz .*\nHOT_KEY: Reduce \d of 4 gets [89]\d%/);
  await jobs.kill(id);

  const limited = await cluster.run(
    cluster.streaming(job, "-output", "limited", defines({ "mapreduce.reduce.input.limit": 2000 })),
  );
  expect(limited).toMatchObject({ state: "FAILED", reduces: { finished: 0 } });
  expect(limited.failures[0].failure).toMatchObject({
    code: "REDUCE_INPUT_LIMIT",
    message: expect.stringMatching(/^Reduce \d is on course/),
  });
  expect(box.has("limited")).toBe(false);
});

test("a command that is killed gets SIGTERM and a while to end, and then all of its processes are killed", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  const polite = await jobs.submit(await cluster.script(`trap 'sleep 0.3; echo saved; exit' TERM; ${gated(box)}`));
  const deaf = await jobs.submit(await cluster.script(`trap '' TERM; ${gated(box)}`, { graceMs: 500 }));
  const pids = await cluster.started(2);
  for (const { id } of [polite, deaf]) await jobs.kill(id);
  expect(await textOf(jobs.logs(polite.id, { follow: true }))).toContain("saved\n");
  expect([(await jobs.wait(deaf.id)).state, stillAlive(pids)]).toEqual(["KILLED", []]);
});

test("a command runs again only if that was asked for", async () => {
  const cluster = await startCluster();
  const flaky = sh("echo try >> tries; test $(wc -l < tries) -ge 3");
  expect((await cluster.howdah("exec", flaky)).code).toBe(1);
  expect((await cluster.howdah("exec", "--retries", "5", flaky)).code).toBe(0);
  expect(cluster.box.read("tries")).toBe("try\n".repeat(3));
});
