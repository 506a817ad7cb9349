import { hostname } from "node:os";
import { expect, test } from "vitest";
import { all, codeOf, gated, startCluster } from "../support/cluster.js";
import { stillAlive } from "../support/processes.js";
import { countersIn, defines, IN_OUT, sh } from "../support/sandbox.js";

const TIME = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/);

test("a job on two workers, over TLS, gives the bytes that it gives locally, and leaves its record and no files", async () => {
  const cluster = await startCluster({ workers: 2, slots: 1, trackerArgs: ["--tls"] });
  const { box } = cluster;
  box.write({ in: Array.from({ length: 200_000 }, (_, line) => `${(line * 7919) % 1000}\t${line}\n`).join("") });
  const job = [
    "-input",
    "in",
    "-mapper",
    "cat",
    "-reducer",
    "cat",
    "-numReduceTasks",
    "3",
    defines({ "mapreduce.job.maps": 6, "mapred.job.name": "sort", "mapred.job.priority": "HIGH" }),
  ].flat();
  const local = await cluster.howdah("streaming", job, "-output", "local", "--local");
  const remote = await cluster.howdah("streaming", job, "-output", "out");
  expect(remote.stderr).toMatch(
    new RegExp(`^Running job_\\d+_0001 \\(sort\\) on ${cluster.url}, in the queue default`),
  );
  expect(countersIn(remote.stderr)).toEqual(countersIn(local.stderr));
  expect(box.list("out").map((name) => box.read(`out/${name}`) === box.read(`local/${name}`))).toEqual([
    true,
    true,
    true,
    true,
  ]);

  const [{ id }] = await cluster.json("job", "list");
  expect(await cluster.json("job", "show", id)).toMatchObject({
    state: "SUCCEEDED",
    user: "admin",
    name: "sort",
    queue: "default",
    priority: "HIGH",
    submitHost: hostname(),
    submitAddress: "127.0.0.1",
    submittedAt: TIME,
    startedAt: TIME,
    finishedAt: TIME,
    restarts: 0,
    trackingUrl: `${cluster.url}/api/v1/jobs/${id}`,
    output: box.path("out"),
    maps: { tasks: 6, finished: 6, running: 0, waiting: 0, failed: 0, fraction: 1 },
    reduces: { tasks: 3, finished: 3, fraction: 1 },
    counters: expect.arrayContaining([["Map-Reduce Framework", "Reduce input records", "200000"]]),
  });
  expect((await cluster.howdah("job", "show", id)).stdout).toMatch(
    /^State: +SUCCEEDED$[^]*^Maps: +100% of 6, 6 succeeded$[^]*^Counters: /m,
  );
  const attempts = await cluster.json("job", "attempts", id);
  expect(new Set(attempts.filter(({ task }) => task === "map").map(({ worker }) => worker))).toEqual(
    new Set(["ada", "bo"]),
  );
  await expect.poll(() => [...box.list("ada/work"), ...box.list("bo/work")]).toEqual([]);
});

test("a failed job says why, once, and its events tell each attempt's end from any position", async () => {
  const cluster = await startCluster();
  cluster.box.write({ in: "a\n" });
  const { code, stderr } = await cluster.howdah("streaming", IN_OUT, "-mapper", "sh -c 'echo broken >&2; exit 3'");
  expect([code, stderr.match(/\| broken/g).length, cluster.box.has("out")]).toEqual([1, 1, false]);
  const [{ id }] = await cluster.jobs.list({ state: "FAILED" });
  expect(await cluster.howdah("job", "wait", id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("exited with code 3"),
  });
  expect(await cluster.jobs.get(id)).toMatchObject({
    failedAttempts: 4,
    maps: { failed: 1, fraction: 0 },
    failures: [{ attempts: 4 }],
  });

  const told = async (from) =>
    (await all(cluster.jobs.events(id, { from }))).map(({ number, status }) => `${number} ${status}`);
  expect([await told(0), await told(3), await told(9)]).toEqual([
    ["0 FAILED", "1 FAILED", "2 FAILED", "3 TIPFAILED"],
    ["3 TIPFAILED"],
    [],
  ]);
  expect((await cluster.howdah("job", "events", id, "--from", "3")).stdout).toMatch(
    /^ +3 +TIPFAILED +attempt_\S+_m_000000_3 +ada/,
  );
  expect((await cluster.howdah("streaming", "-input", "nosuch", "-output", "out")).code).toBe(5);
});

test("events are followed live", async () => {
  const cluster = await startCluster({ slots: 1 });
  const script = `test $HOWDAH_TASK_INDEX = 1 || { ${gated(cluster.box)}; }`;
  const { id } = await cluster.jobs.submit(await cluster.script(script, { array: "1-3" }));
  const seen = [];
  for await (const { number, attempt } of cluster.jobs.events(id, { follow: true })) {
    seen.push(`${number}: task ${attempt.index}, ${cluster.box.has("go") ? "after" : "before"}`);
    cluster.box.write({ go: "" });
  }
  expect(seen).toEqual(["0: task 0, before", "1: task 1, after", "2: task 2, after"]);
});

test("jobs run in order of priority, which can be changed while they wait", async () => {
  const cluster = await startCluster({ workers: 0, slots: 1 });
  const ids = {};
  for (const [name, priority] of Object.entries({ a: "LOW", b: "NORMAL", c: "high", d: "NORMAL", e: "VERY_LOW" })) {
    const { stdout } = await cluster.howdah(
      "exec",
      "--detach",
      "--priority",
      priority,
      sh(`echo ${name} >> order`),
    );
    ids[name] = /^(job_\d+_\d+)\n$/.exec(stdout)[1];
  }
  expect((await cluster.howdah("job", "priority", ids.e, "very_high")).code).toBe(0);
  await cluster.restartTracker();
  await cluster.startWorker("ada");
  expect((await cluster.howdah("job", "wait", ids.a)).code).toBe(0);
  expect(cluster.box.read("order")).toBe("e\nc\nb\nd\na\n");
  expect(await codeOf(cluster.jobs.setPriority(ids.a, "HIGH"))).toBe("CONFLICT");
});

test("a killed attempt costs its task nothing, and a failed one uses up a try", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  box.write({ in: "a\n", "map.sh": gated(box, "cat") });
  const { id } = await jobs.submit(
    await cluster.streaming(IN_OUT, "-file", "map.sh", "-mapper", "sh map.sh", "-D", "mapreduce.map.maxattempts=2"),
  );
  const attempt = (number) => `${id.replace("job", "attempt")}_m_000000_${number}`;
  for (const [number, verb] of ["kill", "fail", "kill", "fail"].entries()) {
    await cluster.started(number + 1);
    expect((await cluster.howdah("job", verb, attempt(number))).code).toBe(0);
  }
  expect(await jobs.wait(id)).toMatchObject({
    state: "FAILED",
    failures: [{ failure: { message: "The attempt was failed by admin." }, attempts: 2 }],
  });
  expect((await all(jobs.events(id))).map(({ status }) => status)).toEqual([
    "KILLED",
    "FAILED",
    "KILLED",
    "TIPFAILED",
  ]);
  expect([stillAlive(await cluster.started()), await codeOf(jobs.killAttempt(attempt(0)))]).toEqual([
    [],
    "CONFLICT",
  ]);
});

test("SIGINT to an attached client kills its job, and a client that is cut off leaves its job running", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  box.write({ in: "a\n", "map.sh": gated(box, "cat") });
  const submit = () => cluster.start(["streaming", IN_OUT, "-file", "map.sh", "-mapper", "sh map.sh"]);
  const interrupted = submit();
  const pids = await cluster.started();
  interrupted.child.kill("SIGINT");
  expect([(await interrupted.done).code, stillAlive(pids), box.has("out")]).toEqual([130, [], false]);

  const cutOff = submit();
  await cluster.started(2);
  cutOff.child.kill("SIGHUP");
  await cutOff.done;
  box.write({ go: "" });
  const [{ id }] = await cluster.jobs.list();
  expect([(await cluster.jobs.wait(id)).state, box.read("out/part-00000")]).toEqual(["SUCCEEDED", "a\t\n"]);
});

test("an array's stdout arrives whole and in index order from two workers, with a failed index's exit code", async () => {
  const cluster = await startCluster({ workers: 2 });
  const script =
    "i=$HOWDAH_TASK_INDEX; until test $i = 3 -o -e $((i + 1)); do sleep 0.02; done; yes $i | head -n 2500000; touch $i; exit $((i == 2 ? 7 : 0))";
  const { code, stdout, stderr } = await cluster.howdah("exec", "--array", "1-3", sh(script));
  expect(stdout === ["1\n", "2\n", "3\n"].map((line) => line.repeat(2_500_000)).join("")).toBe(true);
  expect([code, stderr]).toEqual([7, expect.stringMatching(/In index 2\.[^]*1 of 3 tasks failed/)]);
});
