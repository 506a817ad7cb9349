// Results and logs in the tracker's database. test/server/log-disks.system.test.js has disks that fill.

import { createHash, randomBytes } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { readAttemptLog } from "../../src/client/backend/job-logs.ts";
import { jobIdOfAttempt } from "../../src/model/ids.ts";
import { decodeLogBatch } from "../../src/protocol/log-batch.ts";
import { openSqlite } from "../../src/server/db/sqlite.ts";
import { job as jobFile } from "../support/anywhere.js";
import { all, codeOf, gated, startCluster, stop, textOf } from "../support/cluster.js";
import { sh } from "../support/sandbox.js";

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const bytesOf = async (chunks) => Buffer.concat((await all(chunks)).map(({ bytes }) => bytes));
const array = (first, last) => ({ array: `${first}-${last}` });
const statesOf = async ({ jobs }, id) => (await jobs.attempts(id)).map(({ state }) => state);

test("small and large logs outlive a drained worker and a restart, and leave the worker's disk", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  const large = randomBytes(9_000_001);
  writeFileSync(box.path("large"), large);
  box.write({ in: "a\n", "job.ts": jobFile("map: (line, emit) => emit(line, 1)") });
  const small = await cluster.run(cluster.script('echo "plain-$((6 * 7))"; echo note >&2; exit 3'));
  const big = await cluster.run(cluster.script("cat large; head -c 1500000 large >&2"));
  const script = (await cluster.howdah("run", "job.ts", "--input", "in", "--detach")).stdout.trim();
  await jobs.wait(script);

  expect((await cluster.howdah("worker", "drain", "ada", "--wait")).code).toBe(0);
  await expect.poll(() => box.list("ada/logs")).toEqual([]);
  await stop(cluster.workers.ada);
  await cluster.restartTracker();

  expect(await textOf(jobs.logs(small.id))).toBe("note\nplain-42\n");
  expect(await textOf(jobs.stdout(script))).toBe("a\t1\n");
  expect(sha256(await bytesOf(jobs.logs(big.id, { stream: "stdout" })))).toBe(sha256(large));
  expect(sha256(await bytesOf(jobs.logs(big.id, { stream: "stderr" })))).toBe(sha256(large.subarray(0, 1_500_000)));
  const [attempt] = await jobs.attempts(big.id);
  expect(
    sha256(
      await bytesOf(readAttemptLog(jobs.attemptsOf(jobIdOfAttempt(attempt.id)), attempt, "stdout", 1_048_575)),
    ),
  ).toBe(sha256(large.subarray(1_048_575)));
  for (const name of readdirSync(box.path("tracker/state")).filter((each) => each.startsWith("tracker.db")))
    expect(readFileSync(box.path(`tracker/state/${name}`)).includes("plain-42"), name).toBe(false);
});

test("an attached client gets the stdout of tasks whose worker has since fallen silent", async () => {
  const cluster = await startCluster({ workers: 0, slots: 1, settings: { workerTimeout: "2s" } });
  await cluster.startWorker("bo");
  const script = `i=$HOWDAH_TASK_INDEX; test $i != 1 || { ${gated(cluster.box)}; }; echo $i`;
  const client = cluster.start(["exec", "--array", "1-3", sh(script)]);
  await cluster.started();
  await cluster.startWorker("ada");
  const [{ id }] = await cluster.jobs.list();
  await expect.poll(() => statesOf(cluster, id)).toEqual(["RUNNING", "SUCCEEDED", "SUCCEEDED"]);
  cluster.workers.ada.child.kill("SIGSTOP");
  await expect.poll(() => cluster.workerStates()).toMatchObject({ ada: "LOST" });
  cluster.box.write({ go: "" });
  expect(await client.done).toMatchObject({ code: 0, stdout: "1\n2\n3\n" });
  await stop(cluster.workers.ada);
});

/** Resolves once the command has printed 3 MB and ended, while the tracker is down. */
async function endWhileTrackerIsDown(cluster) {
  const { id } = await cluster.jobs.submit(await cluster.script(gated(cluster.box, "seq 450000")));
  await cluster.started();
  const [attempt] = await cluster.jobs.attempts(id);
  await stop(cluster.tracker);
  cluster.box.write({ go: "" });
  await expect.poll(() => cluster.workers.ada.stderr).toContain("attempt ended");
  return { id, path: cluster.box.path(`ada/logs/${id}/stdout/${attempt.id}`) };
}

test("an attempt has not succeeded until its stdout is stored", async () => {
  const cluster = await startCluster({ workers: 0 });
  await cluster.startWorker("ada", [], ["env", "HOWDAH_LOG_LEVEL=debug"]);
  const { id, path } = await endWhileTrackerIsDown(cluster);
  writeFileSync(path, readFileSync(path).subarray(0, 2_000_000));
  await cluster.startTracker();
  expect(await cluster.jobs.wait(id)).toMatchObject({
    state: "FAILED",
    failures: [{ failure: { code: "LOG_GONE", message: expect.stringContaining("stdout was cut short") } }],
  });
});

test("a transfer that a crash of the tracker interrupts is completed, and counts once against the quota", async () => {
  const cluster = await startCluster({ settings: { limits: { logsPerUser: "70M" } } });
  const data = randomBytes(60_000_000);
  writeFileSync(cluster.box.path("data"), data);
  const { id } = await cluster.jobs.submit(await cluster.script("cat data"));
  const stateBytes = () =>
    ["db", "db-wal"].reduce((sum, end) => sum + statSync(cluster.box.path(`tracker/state/tracker.${end}`)).size, 0);
  await expect.poll(stateBytes, { interval: 1 }).toBeGreaterThan(12_000_000);
  await stop(cluster.tracker);
  expect(stateBytes()).toBeLessThan(data.length);
  await cluster.startTracker();
  expect((await cluster.jobs.wait(id)).state).toBe("SUCCEEDED");
  expect(sha256(await bytesOf(cluster.jobs.logs(id)))).toBe(sha256(data));
  expect(await cluster.jobs.deleteLogs(id)).toBe(data.length);
});

test("a user who is over the quota gets a clear failure, which deleting logs cures and others never see", async () => {
  const cluster = await startCluster({
    workerArgs: ["--shared-account"],
    settings: { limits: { logsPerUser: "200K" } },
  });
  const alice = await cluster.addUser("alice");
  const print = (bytes, user = alice) => cluster.run(cluster.script(`head -c ${bytes} /dev/zero`), user);
  const first = await print(200_000);
  expect(first.state).toBe("SUCCEEDED");
  await cluster.restartTracker();

  for (const bytes of [5000, 100_000]) {
    const refused = await cluster.start(["exec", sh(`head -c ${bytes} /dev/zero`)], alice).done;
    expect(refused.code).toBe(1);
    expect(refused.stderr).toMatch(/200 KiB of logs that alice may keep.*LOG_QUOTA/);
    expect(refused.stderr).toContain(`job logs --delete ${first.id}\` frees 200 kB`);
  }
  const chatty = await cluster.run(cluster.script("head -c 9000 /dev/zero >&2"), alice);
  expect(chatty).toMatchObject({
    state: "SUCCEEDED",
    warnings: [expect.stringMatching(/^Some stderr was not kept/)],
  });
  await expect.poll(() => cluster.box.list("ada/logs")).toEqual([]);
  const others = await print(200_000, cluster.admin);
  expect(others.state).toBe("SUCCEEDED");

  expect((await cluster.metrics()).log_bytes).toBe(400_000);

  expect(await codeOf(alice.jobs.deleteLogs(others.id))).toBe("ACCESS_DENIED");
  const running = await alice.jobs.submit(await cluster.script("sleep 300"));
  expect(await codeOf(alice.jobs.deleteLogs(running.id))).toBe("CONFLICT");
  expect(await cluster.start(["job", "logs", first.id, "--delete"], alice).done).toMatchObject({
    code: 0,
    stderr: `Deleted 200 kB of the logs of ${first.id}.\n`,
  });
  expect(await all(alice.jobs.logs(first.id))).toMatchObject([{ gap: expect.stringContaining("was deleted") }]);
  expect((await print(200_000)).state).toBe("SUCCEEDED");
  expect(await bytesOf(cluster.jobs.logs(others.id))).toHaveLength(200_000);
});

test.for(["logs", "history"])("logs and their share of the quota go after keep.%s", async (setting) => {
  const limits = { logsPerUser: "30M" };
  const cluster = await startCluster({ settings: { limits } });
  const print = async () => (await cluster.run(cluster.script("head -c 20000000 /dev/zero"))).state;
  expect([await print(), await print()]).toEqual(["SUCCEEDED", "FAILED"]);
  cluster.configure({ limits, keep: { [setting]: "1s" } });
  const database = openSqlite(cluster.box.path("tracker/state/tracker.db"));
  onTestFinished(() => database.destroy());
  const rowsOf = (table) => database.selectFrom(table).select("job").execute();
  await expect.poll(() => rowsOf("log_totals")).toEqual([]);
  expect(await rowsOf("logs")).toEqual([]);
  cluster.configure({ limits });
  expect(await print()).toBe("SUCCEEDED");
});

test("one request reads many attempts' logs, only of a job that the caller may view", async () => {
  const cluster = await startCluster();
  const { id } = await cluster.run(cluster.script('echo "out $HOWDAH_TASK_INDEX"', array(1, 3)));
  const other = await cluster.run(cluster.script("true"));
  const ranges = (await cluster.jobs.attempts(id)).map(({ id: attempt }, offset) => ({
    attempt,
    stream: "stdout",
    offset,
    length: offset === 0 ? 100 : 3,
  }));
  const read = (job, body, token) => cluster.http("POST", `/api/v1/jobs/${job}/logs/read`, { body, token });
  const answers = decodeLogBatch(Buffer.from((await read(id, { ranges })).text));
  expect(answers.map(({ offset, bytes }) => [offset, String(bytes)])).toEqual([
    [0, "out 1\n"],
    [1, "ut "],
    [2, "t 3"],
  ]);
  expect((await read(other.id, { ranges })).code).toBe("NOT_FOUND");
  expect((await read(id, { ranges }, (await cluster.addUser("alice")).token)).code).toBe("ACCESS_DENIED");
  expect((await read(id, { ranges: ranges.map((range) => ({ ...range, length: 2e6 })) })).code).toBe("BAD_REQUEST");
});

test("`job logs --follow` shows every running task of an array with its index, and --stdout stays in order", async () => {
  const cluster = await startCluster();
  const script = `echo "early $HOWDAH_TASK_INDEX"; ${gated(cluster.box, 'echo "late $HOWDAH_TASK_INDEX"')}`;
  const { id } = await cluster.jobs.submit(await cluster.script(script, array(7, 8)));
  const follower = cluster.start(["job", "logs", id, "--follow"]);
  const result = cluster.start(["job", "logs", id, "--follow", "--stdout"]);
  for (const index of [7, 8])
    await expect.poll(() => follower.stdout).toContain(` stdout (index ${index}) <==\nearly ${index}\n`);
  cluster.box.write({ go: "" });
  expect(await follower.done).toMatchObject({ code: 0, stdout: expect.stringContaining("late 8\n") });
  expect((await result.done).stdout).toBe("early 7\nlate 7\nearly 8\nlate 8\n");
});

const stdoutOf = (cluster, id) => cluster.howdah("job", "logs", "--stdout", id);
const seq = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");

test("the stdout of a command that was given up is marked as incomplete, until its worker hands the rest over", async () => {
  const cluster = await startCluster({ settings: { workerTimeout: "2s", commandWorkerTimeout: "2s" } });
  const { box, jobs } = cluster;
  const script = `echo before; ${gated(box, "seq 30000; touch printed")}`;
  const { id } = await jobs.submit(await cluster.script(script));
  await expect.poll(() => jobs.attempts(id)).toMatchObject([{ stdoutBytes: 7 }]);
  cluster.workers.ada.child.kill("SIGSTOP");
  box.write({ go: "" });
  expect((await jobs.wait(id)).failures).toMatchObject([{ failure: { code: "WORKER_LOST" } }]);
  expect(await stdoutOf(cluster, id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("may be incomplete"),
  });

  await expect.poll(() => box.has("printed")).toBe(true);
  cluster.workers.ada.child.kill("SIGCONT");
  await expect.poll(() => box.list("ada/logs")).toEqual([]);
  await stop(cluster.workers.ada);
  const whole = `before\n${seq(30000)}`;
  expect(await stdoutOf(cluster, id)).toMatchObject({ code: 0, stdout: whole, stderr: "" });
  expect(await jobs.attempts(id)).toMatchObject([{ state: "FAILED", stdoutBytes: whole.length }]);
});

test("a worker that was killed hands its logs over at its next start, unless they exceed the quota or were deleted", async () => {
  const cluster = await startCluster({ slots: 3, settings: { limits: { logsPerUser: "100K" } } });
  const { box, jobs } = cluster;
  const submit = async (script) => (await jobs.submit(await cluster.script(`${script}; ${gated(box)}`))).id;
  const ids = [await submit("echo note >&2; echo result"), await submit("seq 30000"), await submit("echo private")];
  const [small, large, deleted] = ids;
  await cluster.started(3);
  await expect.poll(() => jobs.attempts(small)).toMatchObject([{ stderrBytes: 5 }]);
  await stop(cluster.workers.ada);
  await cluster.restartTracker(); // A restart forgets how much the running attempts have written.
  cluster.configure({ limits: { logsPerUser: "100K" }, workerTimeout: "2s", commandWorkerTimeout: "2s" });
  for (const id of ids) await jobs.wait(id);
  expect(await stdoutOf(cluster, small)).toMatchObject({ code: 1, stdout: "" });
  await jobs.deleteLogs(deleted);

  await cluster.startWorker("ada");
  await expect.poll(() => box.list("ada/logs")).toEqual([large]);
  expect(await stdoutOf(cluster, large)).toMatchObject({ code: 0, stdout: seq(30000) });
  await stop(cluster.workers.ada, "SIGTERM");
  expect(await textOf(jobs.logs(small))).toBe("note\nresult\n");
  expect((await cluster.metrics()).log_bytes).toBe(12);
  expect(await stdoutOf(cluster, large)).toMatchObject({ code: 1, stderr: expect.stringContaining("is gone") });
  expect((await stdoutOf(cluster, deleted)).stderr).toMatch(/^[^\n]* was deleted [^\n]*\n$/);
});

test("a worker that is stopped hands over all that its commands wrote before it leaves", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  const script = `trap 'echo last; exit 0' TERM; seq 30000; seq 1000 >&2; ${gated(box)}`;
  const { id } = await jobs.submit(await cluster.script(script, array(1, 3)));
  await cluster.started(2);
  expect((await stop(cluster.workers.ada, "SIGTERM")).code).toBe(0);
  const lost = { state: "FAILED", failure: { code: "WORKER_LOST", message: expect.stringContaining("shut down") } };
  expect(await jobs.attempts(id)).toMatchObject([lost, lost]); // The third task was not sent to it.
  expect(await stdoutOf(cluster, id)).toMatchObject({ code: 0, stdout: `${seq(30000)}last\n`.repeat(2) });
  expect(await textOf(jobs.logs(id, { stream: "stderr" }))).toContain(seq(1000));
});

test("after Ctrl-C a command's short last output is shown, and a long one is left to `job logs`", async () => {
  const cluster = await startCluster();
  const interrupt = async (lastWords) => {
    const client = cluster.start(["exec", sh(`trap '${lastWords}; exit 0' TERM; echo go; sleep 100 & wait`)]);
    await expect.poll(() => client.stdout).toBe("go\n");
    return stop(client, "SIGINT");
  };
  expect(await interrupt("echo saved; echo note >&2")).toMatchObject({
    code: 130,
    stdout: "go\nsaved\n",
    stderr: expect.stringContaining("note\n"),
  });
  const long = await interrupt("seq 300000");
  expect(long).toMatchObject({ code: 130, stderr: expect.stringMatching(/not shown. `howdah job logs job_/) });
  expect(long.stdout.length).toBeLessThan(70_000);
});

test("a job that exceeds the quota by itself is told so, and not to delete another job's logs", async () => {
  const cluster = await startCluster({ slots: 1, settings: { limits: { logsPerUser: "1M" } } });
  await cluster.run(cluster.script("echo little"));
  const { id, failures } = await cluster.run(cluster.script("head -c 400000 /dev/zero", array(1, 3)));
  expect(failures[0].failure.remedy).toMatch(/^It needs 400 kB, and this job holds 800 kB already. A job that/);
  expect((await stdoutOf(cluster, id)).stderr).toContain("did not fit in its owner's quota");
});
