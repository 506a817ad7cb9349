// `job attempts`, `job events`, `job logs` and `job replay` behave alike on both backends. test/local/job-logs.test.js
// has what is special to the local history.

import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { anywhere, job, jobIdIn } from "../support/anywhere.js";
import { defines, HOWDAH, IN_OUT, sh } from "../support/sandbox.js";

const attemptOf = (id, task, serial = 0, letter = "m") =>
  `${id.replace("job", "attempt")}_${letter}_${String(task).padStart(6, "0")}_${serial}`;

async function listAttempts(box, id) {
  const { stdout, stderr } = await box.howdah("job", "attempts", id, "--json");
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

const listMaps = async (box, id) => (await listAttempts(box, id)).filter(({ task }) => task === "map");

/** Starts a job, and resolves once it has printed `stdout`. */
async function startUntilPrinted(box, stdout, ...args) {
  const run = box.start("exec", ...args);
  await expect.poll(() => run.stdout).toBe(stdout);
  await expect.poll(() => run.stderr).toMatch(/job_\d+_\d+/);
  return { run, id: jobIdIn(run.stderr) };
}

test("a failed array's attempts, events and logs can be read after its client has ended", async () => {
  const box = anywhere();
  const script = 'i=$HOWDAH_TASK_INDEX; echo "out $i"; echo "err $i" >&2; test $i != 8';
  const run = await box.howdah("exec", "--array", "7-8", "--retries", "1", "--parallel", "1", sh(script));
  const id = jobIdIn(run.stderr);
  const ids = [attemptOf(id, 0), attemptOf(id, 1), attemptOf(id, 1, 1)];

  const sizes = { stdoutBytes: 6, stderrBytes: 6, finishedAt: expect.any(String) };
  expect(await listMaps(box, id)).toMatchObject([
    { id: ids[0], index: 0, state: "SUCCEEDED", failure: null, ...sizes },
    { id: ids[1], index: 1, state: "FAILED", failure: { exitCode: 1, stderr: "err 8" }, ...sizes },
    { id: ids[2], index: 1, state: "FAILED", ...sizes },
  ]);
  expect((await box.howdah("job", "attempts", id)).stdout).toMatch(new RegExp(`^${ids[2]} .*FAILED`, "m"));
  const events = (await box.howdah("job", "events", id, "--json", "--from", "1")).stdout.trim().split("\n");
  expect(events.map((line) => JSON.parse(line))).toMatchObject([
    { number: 1, status: "FAILED", attempt: { id: ids[1] } },
    { number: 2, status: "TIPFAILED", attempt: { id: ids[2] } },
  ]);

  const logs = (...args) => box.howdah("job", "logs", ...args);
  expect(await logs(id, "--stdout")).toEqual({ code: 0, stdout: "out 7\nout 8\n", stderr: "" });
  expect((await logs(id, "--stderr")).stdout).toBe(
    `==> ${ids[0]} stderr (index 7) <==\nerr 7\n` +
      `==> ${ids[1]} stderr (index 8) <==\nerr 8\n` +
      `==> ${ids[2]} stderr (index 8) <==\nerr 8\n`,
  );
  expect((await logs(ids[0])).stdout).toBe(
    `==> ${ids[0]} stderr (index 7) <==\nerr 7\n==> ${ids[0]} stdout (index 7) <==\nout 7\n`,
  );
  expect((await logs(ids[1], "--stderr")).stdout).toBe("err 8\n");
  expect(await logs(attemptOf(id, 5))).toMatchObject({ code: 1, stderr: expect.stringContaining("no attempt") });
  for (const command of ["logs", "attempts", "events"])
    expect((await box.howdah("job", command, "job_1_9999")).stderr).toContain("[NOT_FOUND]");
});

test("stdout that is not text is stored unchanged", async () => {
  const box = anywhere();
  const script = "head -c 3000000 /dev/urandom | tee expected";
  const run = await box.spawn(["sh", "-c", '"$@" > printed', "sh", ...HOWDAH, "exec", ...sh(script)]).done;
  await box.spawn(["sh", "-c", '"$@" > stored', "sh", ...HOWDAH, "job", "logs", "--stdout", jobIdIn(run.stderr)])
    .done;
  const [expected, printed, stored] = ["expected", "printed", "stored"].map((name) => box.read(name, null));
  expect([expected.length, printed.equals(expected), stored.equals(expected)]).toEqual([3_000_000, true, true]);
});

test("a streaming job's stderr is kept although it was not shown, and a map that succeeded can be replayed", async () => {
  const box = anywhere({ "in/a": "first\n", "in/b": "second\n" });
  const mapper = `sh -c 'read line; echo "mapping $line" >&2; echo "$line"'`;
  const reducer = "sh -c 'echo reducing >&2; cat'";
  const run = await box.streaming(
    defines({ "mapreduce.job.reduces": 1 }),
    IN_OUT,
    "-mapper",
    mapper,
    "-reducer",
    reducer,
  );
  expect([run.code, run.stderr]).toEqual([0, expect.not.stringContaining("mapping")]);
  const id = jobIdIn(run.stderr);

  const tasks = (await listAttempts(box, id)).map(({ task }) => task);
  expect(tasks.toSorted()).toEqual(["commit", "map", "map", "plan", "reduce"]);
  const logOf = async (attempt) => (await box.howdah("job", "logs", attempt, "--stderr")).stdout;
  const mapLogs = [await logOf(attemptOf(id, 0)), await logOf(attemptOf(id, 1))];
  expect(mapLogs.toSorted()).toEqual(["mapping first\n", "mapping second\n"]);
  expect(await logOf(attemptOf(id, 0, 0, "r"))).toBe("reducing\n");
  expect((await box.howdah("mapred", "job", "-logs", id)).stdout).toContain(
    "LogLength:9\nLogContents:\nreducing\n",
  );
  const application = ["-applicationId", id.replace("job", "application")];
  expect((await box.howdah("yarn", "logs", application, "-size", "-4")).stdout).toContain("LogContents:\ning\n");

  const replayed = await box.howdah("job", "replay", attemptOf(id, 1));
  expect(replayed).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`${mapLogs[1]}This time it succeeded.`),
  });
  for (const attempt of [attemptOf(id, 2), attemptOf(id, 0, 0, "r")])
    expect((await box.howdah("job", "replay", attempt)).stderr).toContain(`${attempt} cannot be replayed.`);
  expect(box.read("out/part-00000")).toBe("first\t\nsecond\t\n");
});

test("a TypeScript job's result and console output are its logs", async () => {
  const box = anywhere({
    in: "a\nb\n",
    "job.ts": job('map(line, emit) { console.log("saw", line); emit(line); }'),
  });
  const run = await box.run();
  const id = jobIdIn(run.stderr);
  expect([run.code, (await box.howdah("job", "logs", id, "--stdout")).stdout]).toEqual([0, run.stdout]);
  expect((await box.howdah("job", "logs", attemptOf(id, 0), "--stderr")).stdout).toBe("saw a\nsaw b\n");
  expect(await box.howdah("job", "replay", attemptOf(id, 0))).toMatchObject({ code: 0, stdout: run.stdout });
});

test("another terminal follows a running job's logs until the job ends", async () => {
  const box = anywhere();
  const script = "echo early; until test -e go; do sleep 0.05; done; echo late";
  const { run, id } = await startUntilPrinted(box, "early\n", sh(script));
  const follower = box.start("job", "logs", "--follow", id);
  const heading = `==> ${attemptOf(id, 0)} stdout <==\n`;
  await expect.poll(() => follower.stdout).toBe(`${heading}early\n`);
  expect(await listMaps(box, id)).toMatchObject([{ state: "RUNNING", stdoutBytes: 6, finishedAt: null }]);
  expect((await box.howdah("job", "logs", "--delete", id)).stderr).toContain(`${id} has not ended.`);

  box.write({ go: "" });
  expect(await follower.done).toEqual({ code: 0, stdout: `${heading}early\nlate\n`, stderr: "" });
  expect((await run.done).stdout).toBe("early\nlate\n");
});

test("a killed job keeps its logs, and its attempt is replayed with the files that it had", async () => {
  const box = anywhere({ data: "as it was\n" });
  const script = `cat data; test -e ${box.path("replaying")} || sleep 300`;
  const { run, id } = await startUntilPrinted(box, "as it was\n", "--files", "data", sh(script));
  await box.howdah("job", "kill", id);
  await run.done;
  expect(await listMaps(box, id)).toMatchObject([{ state: "KILLED", stdoutBytes: 10 }]);
  expect(await box.howdah("job", "logs", "--stdout", id)).toEqual({ code: 0, stdout: "as it was\n", stderr: "" });

  box.write({ data: "changed since\n", replaying: "" });
  expect(await box.howdah("job", "replay", attemptOf(id, 0))).toMatchObject({ code: 0, stdout: "as it was\n" });
});

test("an attempt's failure hides the job's secrets, and the program's own log does not", async () => {
  const box = anywhere();
  const exec = [...HOWDAH, "exec", ...sh('echo "wrong: $DB_PASSWORD" >&2; exit 3')];
  const id = jobIdIn((await box.spawn(exec, { DB_PASSWORD: "open-sesame" }).done).stderr);
  const [{ failure }] = await listMaps(box, id);
  expect(failure.stderr).toMatch(/^wrong: /);
  expect(JSON.stringify(failure)).not.toContain("open-sesame");
  expect((await box.howdah("job", "logs", attemptOf(id, 0), "--stderr")).stdout).toBe("wrong: open-sesame\n");
});

test("a job's stdout leaves out an attempt that was retried, and a follower that has printed it fails", async () => {
  const box = anywhere({ hold: "" });
  const script =
    "test -e once && exec echo good; touch once; echo partial; while test -e hold; do sleep 0.02; done; exit 1";
  const run = box.start("exec", "--retries", "1", sh(script));
  await expect.poll(() => run.stderr).toMatch(/job_\d+_\d+/);
  const id = jobIdIn(run.stderr);
  const follower = box.start("job", "logs", "--follow", "--stdout", id);
  await expect.poll(() => follower.stdout).toBe("partial\n");
  rmSync(box.path("hold"));
  expect(await follower.done).toEqual({
    code: 1,
    stdout: "partial\ngood\n",
    stderr: expect.stringContaining("follows it"),
  });
  expect(await run.done).toMatchObject({ code: 0, stdout: "good\n" });
  expect(await box.howdah("job", "logs", "--stdout", id)).toEqual({ code: 0, stdout: "good\n", stderr: "" });
});

test("killing a step spares the other steps, and a pipeline's logs and attempts are those of its steps", async () => {
  const pipeline = `import { definePipeline } from "howdah";
export default definePipeline((steps) => {
  const first = steps.command("first", ["sh", "-c", "echo said >&2; touch started; while test -e hold; do sleep 0.02; done"]);
  return steps.command("second", ["true"], { after: [first] });
});`;
  const box = anywhere({ "job.ts": pipeline, hold: "" });
  const run = box.start("run", "job.ts", "--output", "out");
  await expect.poll(() => box.has("started") && run.stderr).toMatch(/job_\d+_\d+/);
  const id = jobIdIn(run.stderr);
  const show = async (jobId) => JSON.parse((await box.howdah("job", "show", jobId, "--json")).stdout);
  const [first, second] = (await show(id)).steps.map((step) => step.job);
  expect((await box.howdah("job", "kill", second)).stderr).toBe(`${second} KILLED\n`);
  rmSync(box.path("hold"));
  await run.done;
  expect((await show(first)).state).toBe("SUCCEEDED");

  expect((await box.howdah("job", "logs", id)).stdout).toBe(`==> ${attemptOf(first, 0)} stderr <==\nsaid\n`);
  expect(await listMaps(box, id)).toMatchObject([{ id: attemptOf(first, 0) }]);
  expect((await box.howdah("job", "logs", "--delete", id)).stderr).toMatch(/^Deleted [1-9]/);
});

test("deleted logs are reported as missing, and the job's attempts stay", async () => {
  const box = anywhere();
  const id = jobIdIn((await box.howdah("exec", "--", "echo", "result")).stderr);
  const deleted = await box.howdah("job", "logs", "--delete", id);
  expect(deleted).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(`^Deleted [1-9].* of the logs of ${id}.\n$`),
  });
  expect(await box.howdah("job", "logs", "--stdout", id)).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("was deleted with `howdah job logs --delete`"),
  });
  expect(await listMaps(box, id)).toMatchObject([{ state: "SUCCEEDED", stdoutBytes: 7 }]);
});
