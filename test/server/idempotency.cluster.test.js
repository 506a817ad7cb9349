import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect as connectSocket, createServer } from "node:net";
import { connect } from "howdah";
import { expect, onTestFinished, test } from "vitest";
import { codeOf, startCluster } from "../support/cluster.js";
import { sh } from "../support/sandbox.js";

test("twenty submissions of one key at once make one job, which a restart does not forget", async () => {
  const cluster = await startCluster();
  cluster.box.write({ data: "one" });
  const spec = await cluster.script(`echo ran >> ${cluster.box.path("runs")}`, { files: ["data"] });
  const replies = await Promise.all(
    Array.from({ length: 20 }, () => cluster.jobs.submit(spec, { key: "nightly" })),
  );
  const [{ id }] = replies;
  expect(replies.map((reply) => reply.id)).toEqual(Array(20).fill(id));
  expect(replies.filter(({ isDuplicate }) => !isDuplicate)).toHaveLength(1);
  await cluster.jobs.wait(id);

  await cluster.restartTracker();
  await cluster.admin.queues.stop("default"); // A duplicate is answered before the other checks.
  expect(await cluster.jobs.submit(spec, { key: "nightly" })).toMatchObject({
    id,
    isDuplicate: true,
    state: "SUCCEEDED",
  });
  expect([cluster.box.read("runs"), (await cluster.jobs.list()).length]).toEqual(["ran\n", 1]);
  const results = (await cluster.admin.audit({ action: "job.submit" })).map(({ result }) => result);
  expect(results).toEqual([...Array(20).fill("DUPLICATE"), "OK"]);
});

test("a key with other content is refused, and each user has keys of their own", async () => {
  const cluster = await startCluster({ workers: 0 });
  const submit = async (text, options, { jobs } = cluster.admin) =>
    jobs.submit(await cluster.script(text, { files: ["data"], ...options }), { key: "k" });
  cluster.box.write({ data: "one" });
  const { id } = await submit("true");

  await expect(submit("false")).rejects.toMatchObject({
    code: "KEY_CONFLICT",
    message: expect.stringMatching(new RegExp(`${id}.*in: command\\.`)),
  });
  expect((await submit("true", { environment: { SHLVL: "9" } })).id).toBe(id);
  expect((await submit("false", {}, await cluster.addUser("bob"))).id).not.toBe(id);
  cluster.box.write({ data: "two" });
  expect(await codeOf(submit("true"))).toBe("KEY_CONFLICT");
});

test("a client whose reply is lost asks again by itself, and gets the first job", async () => {
  const cluster = await startCluster({ workers: 0 });
  let repliesToLose = 3;
  const proxy = createServer((client) => {
    const tracker = connectSocket(Number(new URL(cluster.url).port), "127.0.0.1");
    client
      .on("error", () => {})
      .on("close", () => tracker.destroy())
      .pipe(tracker);
    tracker
      .on("error", () => {})
      .on("data", (reply) => (repliesToLose-- > 0 ? client.destroy() : client.write(reply)));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const client = connect({ url: `http://127.0.0.1:${proxy.address().port}`, token: cluster.token });
  onTestFinished(() => {
    client.close();
    proxy.close();
  });

  const job = await client.jobs.submit(await cluster.script("true"));
  expect([repliesToLose < 0, job.isDuplicate, job.key]).toEqual([true, false, null]);
  expect((await cluster.jobs.list()).map(({ id }) => id)).toEqual([job.id]);
});

test("--retry-failed replaces a failed or killed job, once however many ask, and never one that succeeded", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  const exec = (...more) => cluster.howdah("exec", "--key", "daily", ...more, sh("echo ran >> runs; cat fixed"));

  expect((await exec()).code).toBe(1);
  expect(await exec()).toMatchObject({ code: 1, stderr: expect.stringContaining("It is not run again") });
  box.write({ fixed: "result\n" });
  const retries = await Promise.all([exec("--retry-failed"), exec("--retry-failed"), exec("--retry-failed")]);
  expect([...retries, await exec("--retry-failed")]).toMatchObject(
    Array.from({ length: 4 }, () => ({ code: 0, stdout: "result\n" })),
  );
  expect(box.read("runs")).toBe("ran\nran\n");
  expect(await cluster.jobs.list()).toMatchObject([
    { state: "SUCCEEDED", key: "daily" },
    { state: "FAILED", key: null },
  ]);

  const sleeper = await cluster.script("sleep 300");
  const { id } = await cluster.jobs.submit(sleeper, { key: "long" });
  expect((await cluster.jobs.submit(sleeper, { key: "long", retryFailed: true })).id).toBe(id);
  expect(await cluster.jobs.kill(id, { waitMs: 30_000 })).toBe("KILLED");
  expect((await cluster.jobs.submit(sleeper, { key: "long", retryFailed: true })).id).not.toBe(id);
});

test("a key whose array was rerun prints the stdout of every index, once and in order", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  box.write({ "broken-2": "", "broken-6": "", "broken-8": "" });
  const script = 'i=$HOWDAH_TASK_INDEX; test -e broken-$i && { echo "no $i"; exit 1; }; echo $i | tee -a ran';
  const exec = (...more) => cluster.howdah("exec", "--key", "k", "--array", "2,4,6,8,9", ...more, sh(script));
  const id = (await exec("--detach")).stdout.trim();
  await cluster.jobs.wait(id);
  for (const fixed of [["broken-2", "broken-8"], ["broken-6"]]) {
    for (const name of fixed) rmSync(box.path(name));
    await cluster.howdah("job", "rerun", id);
  }
  expect(await exec("--retry-failed")).toMatchObject({ code: 0, stdout: "2\n4\n6\n8\n9\n" });
  expect(box.read("ran")).toHaveLength(10);

  await cluster.jobs.deleteLogs(id);
  expect(await exec()).toMatchObject({ code: 1, stdout: "2\n6\n8\n" });
});
