import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { all, codeOf, gated, logged, startCluster, stop, textOf } from "../support/cluster.js";
import { HOWDAH, IN_OUT, sandbox, sh } from "../support/sandbox.js";

test("the settings reload without a restart, and a bad file is refused with its line while the old ones stay", async () => {
  const cluster = await startCluster({ workers: 0 });
  const queues = async () => (await cluster.admin.queues.list()).map(({ name, state }) => `${name} ${state}`);
  await cluster.howdah("queue", "stop", "default");
  cluster.configure({ queues: { default: {}, night: {} } });
  await expect.poll(queues).toEqual(["default STOPPED", "night RUNNING"]);
  await cluster.jobs.submit(await cluster.script("true", { queue: "night" }));

  writeFileSync(cluster.box.path("settings.yaml"), "version: 1\nqueues:\n  night:\n    waitingJob: 5\n");
  await logged(cluster.tracker, "settings.yaml, line 4: queues.night.waitingJob is not a setting");
  expect(await cluster.howdah("tracker", "reload")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/line 4[^]*Did you mean waitingJobs/),
  });
  expect(await cluster.admin.audit({ result: "BAD_CONFIG" })).toMatchObject([{ user: "admin" }, { user: null }]);
  cluster.configure({ queues: { default: {} } });
  await expect(cluster.admin.reloadSettings()).rejects.toThrow("the queue night is missing, and it still has jobs");
  expect(await queues()).toEqual(["default STOPPED", "night RUNNING"]);

  cluster.configure({ queues: { default: {}, night: {} } });
  await cluster.restartTracker();
  expect(await queues()).toEqual(["default STOPPED", "night RUNNING"]);
  await cluster.howdah("queue", "start", "default");
  expect(await cluster.json("queue", "list")).toMatchObject([
    { state: "RUNNING" },
    { name: "night", waitingJobs: 1 },
  ]);
});

test("logs are followed live, and outlive their worker", async () => {
  const cluster = await startCluster();
  const { id } = await cluster.jobs.submit(
    await cluster.script(
      `echo early; echo note >&2; ${gated(cluster.box, "echo late; echo last words >&2; exit 1")}`,
    ),
  );
  const follower = cluster.start(["job", "logs", id, "--follow"]);
  await expect.poll(() => follower.stdout).toMatch(/^(?=[^]*stdout <==\nearly\n)(?=[^]*stderr <==\nnote\n)/);
  cluster.box.write({ go: "" });
  expect(await follower.done).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^(?=[^]*late\n)(?=[^]*last words\n)/),
  });
  expect((await cluster.howdah("job", "logs", id, "--stdout")).stdout).toBe("early\nlate\n");

  await stop(cluster.workers.ada, "SIGTERM");
  const [attempt] = await cluster.jobs.attempts(id);
  expect(await cluster.howdah("job", "logs", attempt.id, "--stderr")).toEqual({
    code: 0,
    stdout: "note\nlast words\n",
    stderr: "",
  });
  expect(await textOf(cluster.jobs.logs(id, { stream: "stdout" }))).toBe("early\nlate\n");
});

test("the stdout of an attempt that dies with its worker is reported as gone, and read if the worker returns", async () => {
  const cluster = await startCluster({ settings: { workerTimeout: "2s", commandWorkerTimeout: "2s" } });
  const { id } = await cluster.jobs.submit(await cluster.script("echo early; echo last words >&2; sleep 300"));
  await expect.poll(() => cluster.jobs.attempts(id)).toMatchObject([{ stdoutBytes: 6, stderrBytes: 11 }]);
  await stop(cluster.workers.ada);
  await cluster.jobs.wait(id);
  expect(await textOf(cluster.jobs.logs(id, { stream: "stderr" }))).toBe("last words\n");
  expect(await cluster.howdah("job", "logs", id, "--stdout")).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("has left the cluster"),
  });
  await cluster.startWorker("ada");
  expect(await textOf(cluster.jobs.logs(id, { stream: "stdout" }))).toBe("early\n");
});

test("stderr is capped by keeping its end, and a command's stdout is never cut in silence", async () => {
  const cluster = await startCluster({ settings: { limits: { logPerAttempt: "4K", stdoutPerAttempt: "1K" } } });
  const { id, state } = await cluster.run(cluster.script("seq 100000 >&2; head -c 1024 /dev/zero"));
  const chunks = await all(cluster.jobs.logs(id, { stream: "stderr" }));
  const kept = await textOf(chunks);
  expect([state, kept.length >= 2048 && kept.length <= 4096, kept.slice(-13)]).toEqual([
    "SUCCEEDED",
    true,
    "99999\n100000\n",
  ]);
  expect(chunks[0].gap).toMatch(/^58\d kB of the stderr of attempt_\S+ are no longer kept/);
  expect(await cluster.howdah("exec", sh("head -c 1025 /dev/zero"))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("[STDOUT_TOO_LARGE]"),
  });
});

test("a draining worker finishes what it has and gets no more, until it is resumed", async () => {
  const cluster = await startCluster();
  const first = await cluster.jobs.submit(await cluster.script(gated(cluster.box)));
  await cluster.started();
  const drain = cluster.start(["worker", "drain", "ada", "--wait"]);
  await expect
    .poll(() => cluster.json("worker", "list"))
    .toMatchObject([{ name: "ada", state: "DRAINING", runningTasks: 1, slots: 2 }]);
  const second = await cluster.jobs.submit(await cluster.script("true"));
  cluster.box.write({ go: "" });
  expect(await drain.done).toMatchObject({ code: 0, stderr: "ada DRAINED\n" });

  await cluster.restartTracker();
  await expect.poll(() => cluster.workerStates()).toEqual({ ada: "DRAINED" });
  expect(await cluster.jobs.list()).toMatchObject([{ state: "PREP" }, { id: first.id, state: "SUCCEEDED" }]);
  await cluster.howdah("worker", "resume", "ada");
  expect((await cluster.jobs.wait(second.id)).state).toBe("SUCCEEDED");
});

test("the gauges are right while jobs wait and run, after a restart, and after kills", async () => {
  const cluster = await startCluster({ workers: 0, settings: { queues: { default: {}, night: {} } } });
  const { box, jobs } = cluster;
  box.write({ in: "a\n" });
  const array = await jobs.submit(await cluster.script(gated(box), { array: "1-5" }));
  const streaming = await jobs.submit(await cluster.streaming(IN_OUT, "--queue", "night", "-numReduceTasks", "3"));
  expect(await cluster.load()).toEqual({
    jobs_preparing: 2,
    'queue_jobs_preparing{queue="default"}': 1,
    'queue_jobs_preparing{queue="night"}': 1,
    'tasks_waiting{kind="map"}': 5,
    'queue_tasks_waiting{queue="default",kind="map"}': 5,
  });

  await cluster.startWorker("ada");
  const busy = {
    jobs_running: 2,
    'queue_jobs_running{queue="default"}': 1,
    'queue_jobs_running{queue="night"}': 1,
    'tasks_waiting{kind="map"}': 4,
    'tasks_waiting{kind="reduce"}': 3,
    'tasks_running{kind="map"}': 2,
    'queue_tasks_waiting{queue="default",kind="map"}': 3,
    'queue_tasks_running{queue="default",kind="map"}': 2,
    'queue_tasks_waiting{queue="night",kind="map"}': 1,
    'queue_tasks_waiting{queue="night",kind="reduce"}': 3,
  };
  await expect.poll(() => cluster.load()).toEqual(busy);
  await cluster.started(2);
  await cluster.admin.queues.start("night"); // Once this is stored, all before it is.
  await cluster.restartTracker();
  expect(await cluster.load()).toEqual(busy);

  expect((await cluster.howdah("job", "kill", streaming.id, array.id)).stderr).toBe(
    `${streaming.id} KILLED\n${array.id} KILLED\n`,
  );
  expect(await cluster.load()).toEqual({});
  expect(await cluster.metrics()).toMatchObject({
    'jobs_ended_total{state="KILLED"}': 2,
    'queue_jobs_ended_total{queue="night",state="KILLED"}': 1,
    'workers{state="ACTIVE"}': 1,
    slots: 2,
    tracker_epoch: 2,
  });
  for (const line of (cluster.tracker.stderr + cluster.workers.ada.stderr).trimEnd().split("\n")) {
    expect(JSON.parse(line)).toMatchObject({
      level: expect.any(String),
      time: expect.any(String),
      msg: expect.any(String),
    });
  }
});

test("history and logs are kept for the set time, and a key goes with its job, but no id is used again", async () => {
  const cluster = await startCluster();
  const spec = await cluster.script("echo out; echo err >&2");
  const { id } = await cluster.run(spec, cluster.admin, { key: "k" });
  const running = await cluster.jobs.submit(await cluster.script("sleep 300"));
  cluster.box.write({ [`ada/logs/${id}/stdout/left`]: "what the tracker never took" });

  cluster.configure({ keep: { history: "1s", logs: "1s" } });
  await expect.poll(async () => (await cluster.jobs.list()).map((job) => job.id)).toEqual([running.id]);
  await expect.poll(() => cluster.box.list("ada/logs")).not.toContain(id);
  expect(await codeOf(cluster.jobs.get(id))).toBe("NOT_FOUND");
  await cluster.restartTracker();
  expect(await cluster.jobs.submit(spec, { key: "k" })).toMatchObject({
    id: expect.stringMatching(/^job_\d+_0003$/),
    isDuplicate: false,
  });
});

test("`up` makes a whole cluster, `login` sends commands to it, and its workers go when it goes", async () => {
  const box = sandbox();
  const up = box.start("up", "--dir", "c", "--listen", "127.0.0.1:0", "--workers", "2");
  await logged(up, "Howdah is up at http://127.0.0.1:");
  const login = '. c/admin.env; echo "$HOWDAH_TOKEN" | "$@" login "$HOWDAH_TRACKER"';
  expect((await box.spawn(["sh", "-c", login, "sh", ...HOWDAH]).done).stderr).toMatch(
    /^Logged in to http\S+ as admin/,
  );
  expect(JSON.parse((await box.howdah("worker", "list", "--json")).stdout)).toMatchObject([
    { state: "ACTIVE" },
    { state: "ACTIVE" },
  ]);
  expect(await box.howdah("exec", "echo", "hi")).toEqual({
    code: 0,
    stdout: "hi\n",
    stderr: expect.stringContaining(" on http://"),
  });
  expect((await box.howdah("exec", "--local", "true")).stderr).toContain("locally");

  await stop(up); // Its workers hold its stderr, so this waits for them too.
  expect(await box.howdah("queue", "list")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot be reached (ECONNREFUSED)"),
  });
  await box.howdah("logout");
  expect((await box.howdah("exec", "true")).stderr).toContain("locally");
  expect((await box.howdah("queue", "list")).stderr).toContain("This needs a cluster");
});

test("a running attempt's log is read from its worker, whatever size the tracker has stored", async () => {
  const cluster = await startCluster();
  const { id } = await cluster.jobs.submit(await cluster.script(`echo early; ${gated(cluster.box)}`));
  await expect.poll(() => textOf(cluster.jobs.logs(id))).toBe("early\n");
  const [attempt] = await cluster.jobs.attempts(id);
  await cluster.restartTracker();
  const read = (stream) => cluster.http("GET", `/api/v1/attempts/${attempt.id}/logs/${stream}`);
  await expect.poll(() => read("stdout")).toMatchObject({ text: "early\n" });
  await expect.poll(() => read("stderr")).toMatchObject({ status: 200, text: "" });
});
