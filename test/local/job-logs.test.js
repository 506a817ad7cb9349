// How the local history stores attempts and logs. test/client/attempts-and-logs.anywhere.test.js has the commands.

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { GiB, KiB, MAX_LOCAL_HISTORY_LOG_BYTES, MAX_LOCAL_LOG_BYTES, MiB } from "../../src/model/limits.ts";
import { jobIdIn } from "../support/anywhere.js";
import { HOWDAH, PROJECT, sandbox, sh } from "../support/sandbox.js";

const stateOf = (box, ...names) => join(box.env.XDG_STATE_HOME, "howdah", ...names);
const fileOf = (box, id, suffix) => stateOf(box, "job-logs", `${id}.${suffix}`);
const firstAttemptOf = (id) => `${id.replace("job", "attempt")}_m_000000_0`;
const runScript = async (box, script, ...options) =>
  jobIdIn((await box.howdah("exec", ...options, sh(script))).stderr);
const listAttempts = async (box, id) => JSON.parse((await box.howdah("job", "attempts", id, "--json")).stdout);

test("only the user can read a job's attempts and logs, and the logs are encrypted", async () => {
  const box = sandbox();
  const underOpenUmask = ["sh", "-c", 'umask 0; exec "$@"', "sh", ...HOWDAH];
  const run = await box.spawn([...underOpenUmask, "exec", ...sh("echo private-$((6 * 7)) | tee /dev/stderr")]).done;
  const id = jobIdIn(run.stderr);
  const paths = [stateOf(box, "job-logs"), fileOf(box, id, "attempts"), fileOf(box, id, "logs")];
  expect(paths.map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o700, 0o600, 0o600]);
  expect((await box.spawn(["grep", "-rl", "private-42", box.env.XDG_STATE_HOME]).done).code).toBe(1);

  fs.rmSync(join(box.env.XDG_CONFIG_HOME, "howdah/records.key"));
  expect(await box.howdah("job", "logs", "--stdout", id)).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("records.key is lost"),
  });
  expect(await listAttempts(box, id)).toMatchObject([{ state: "SUCCEEDED" }]);
});

test("stdout over the limit is printed whole, and the history keeps its start and says what is missing", async () => {
  const box = sandbox();
  const run = await box.howdah("exec", sh(`head -c ${MAX_LOCAL_LOG_BYTES + 2 * MiB} /dev/zero`));
  expect([run.code, run.stdout.length]).toEqual([0, MAX_LOCAL_LOG_BYTES + 2 * MiB]);
  const id = jobIdIn(run.stderr);
  const { code, stdout, stderr } = await box.howdah("job", "logs", "--stdout", id);
  expect([code, stdout.length]).toEqual([1, MAX_LOCAL_LOG_BYTES]);
  expect(stderr).toMatch(/The last 2.* of the stdout of attempt_\w+ were not kept. A local job keeps at most 16/);
  expect(fs.statSync(fileOf(box, id, "logs")).size).toBeLessThan(MAX_LOCAL_LOG_BYTES + 64 * KiB);
});

test("of stderr over the limit, the history keeps the start, and the end of an attempt that fails", async () => {
  const box = sandbox();
  const flood = `yes | head -c ${MAX_LOCAL_LOG_BYTES + MiB}`;
  const id = await runScript(box, `{ echo first words; ${flood}; echo last words; } >&2; exit 1`);
  const { code, stdout, stderr } = await box.howdah("job", "logs", "--stderr", firstAttemptOf(id));
  expect([code, stdout.length]).toEqual([0, MAX_LOCAL_LOG_BYTES + 64 * KiB]);
  expect([stdout.slice(0, 12), stdout.slice(-11)]).toEqual(["first words\n", "last words\n"]);
  expect(stderr).toMatch(/of the stderr of attempt_\w+ are no longer kept/);
});

test("after kill -9, a follower stops, the logs so far remain, and the running attempt can be replayed", async () => {
  const box = sandbox();
  const script = "echo out $HOWDAH_TASK_INDEX; test $HOWDAH_TASK_INDEX = 1 || test -e replaying || sleep 300";
  const run = box.start("exec", "--array", "1-2", "--parallel", "1", sh(script));
  await expect.poll(() => run.stdout).toBe("out 1\nout 2\n");
  const id = jobIdIn(run.stderr);
  const follower = box.start("job", "logs", "--follow", "--stdout", id);
  await expect.poll(() => follower.stdout).toBe("out 1\nout 2\n");
  run.child.kill("SIGKILL");
  await run.done;
  const incomplete = { code: 1, stdout: "out 1\nout 2\n", stderr: expect.stringContaining("may be incomplete") };
  expect(await follower.done).toEqual(incomplete);

  fs.appendFileSync(fileOf(box, id, "attempts"), '{"kind":"attempt","att'); // A line that the kill cut short.
  expect(await box.howdah("job", "logs", "--stdout", id)).toEqual(incomplete);
  const attempts = await listAttempts(box, id);
  expect(attempts).toMatchObject([
    { state: "SUCCEEDED" },
    { state: "KILLED", stdoutBytes: 6, mayLackStdout: true },
  ]);
  box.write({ replaying: "" });
  expect(await box.howdah("job", "replay", attempts[1].id)).toMatchObject({ code: 0, stdout: "out 2\n" });
});

test("jobs that start together each keep their own logs", async () => {
  const box = sandbox();
  const names = ["a", "b", "c"];
  const ids = await Promise.all(
    names.map((name) => runScript(box, `echo ${name}$HOWDAH_TASK_INDEX`, "--array", "1-3")),
  );
  for (const [position, name] of names.entries())
    expect((await box.howdah("job", "logs", "--stdout", ids[position])).stdout).toBe(
      `${name}1\n${name}2\n${name}3\n`,
    );
});

test("more attempts than one page of events are printed and stored in order", async () => {
  const box = sandbox();
  const run = await box.howdah("exec", "--array", "1-1100", "--", "printenv", "HOWDAH_TASK_INDEX");
  const expected = Array.from({ length: 1100 }, (_, index) => `${index + 1}\n`).join("");
  expect(run.stdout).toBe(expected);
  expect((await box.howdah("job", "logs", "--stdout", jobIdIn(run.stderr))).stdout).toBe(expected);
});

test("attempts and logs expire with their job's record", async () => {
  const box = sandbox();
  await runScript(box, "echo old");
  for (const name of fs.readdirSync(stateOf(box, "jobs")))
    fs.utimesSync(stateOf(box, "jobs", name), 0, Date.now() / 1000 - 31 * 86_400);
  const id = await runScript(box, "echo new");
  expect(fs.readdirSync(stateOf(box, "job-logs")).toSorted()).toEqual([`${id}.attempts`, `${id}.logs`]);
});

test("when all logs together are over their limit, the oldest go, but never those of a running job", async () => {
  const box = sandbox();
  const running = box.start("exec", sh("echo up; sleep 300"));
  await expect.poll(() => running.stdout).toBe("up\n");
  const ids = [jobIdIn(running.stderr), await runScript(box, "echo older"), await runScript(box, "echo newer")];
  // Sparse files stand in for the logs of many jobs.
  for (const id of ids) fs.truncateSync(fileOf(box, id, "logs"), MAX_LOCAL_HISTORY_LOG_BYTES / 2 - GiB / 8);
  for (const [position, id] of ids.entries()) fs.utimesSync(fileOf(box, id, "logs"), 0, 1000 + position);

  ids.push(await runScript(box, `head -c ${MiB} /dev/zero`));
  expect(ids.map((id) => fs.existsSync(fileOf(box, id, "logs")))).toEqual([true, false, true, true]);
  expect((await box.howdah("job", "logs", ids[1])).stderr).toContain("to make room for newer logs");
});

test("a job runs even if its attempts cannot be stored, and its failure's stderr is still there", async () => {
  const box = sandbox();
  fs.mkdirSync(stateOf(box), { recursive: true });
  fs.writeFileSync(stateOf(box, "job-logs"), "not a folder");
  const run = await box.howdah("exec", sh("echo result; echo why >&2; exit 3"));
  expect(run).toMatchObject({ code: 3, stdout: "result\n" });
  const id = jobIdIn(run.stderr);
  expect(await box.howdah("job", "logs", id)).toMatchObject({
    stdout: `==> ${firstAttemptOf(id)} stderr <==\nwhy\n`,
    stderr: expect.stringContaining("were not recorded"),
  });
});

test("a replay names the working folder that has gone", async () => {
  const box = sandbox({ "gone/file": "" });
  const { stderr } = await box.spawn(["sh", "-c", 'cd gone; exec "$@"', "sh", ...HOWDAH, "exec", "--", "false"])
    .done;
  fs.rmSync(box.path("gone"), { recursive: true });
  const replay = await box.howdah("job", "replay", firstAttemptOf(jobIdIn(stderr)));
  expect(replay.stderr).toContain(`The task's working folder, ${box.path("gone")}, no longer exists.`);
});

test("a job of release 0.1 shows the attempt that its failure names, and can be replayed", async () => {
  const box = sandbox();
  const archive = join(PROJECT, "test/fixtures/stored/secrets-0.1.0.tar.gz");
  execFileSync("tar", ["--no-same-owner", "-xzpmf", archive, "home"], { cwd: box.dir });
  box.env.XDG_STATE_HOME = box.path("home");
  const [{ id }] = JSON.parse((await box.howdah("job", "list", "--json")).stdout);
  expect(await listAttempts(box, id)).toMatchObject([
    { id: firstAttemptOf(id), state: "FAILED", failure: { exitCode: 3 } },
  ]);
  const logs = await box.howdah("job", "logs", id);
  expect(logs).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`==> ${firstAttemptOf(id)} stderr <==\n`),
  });
  expect(logs.stdout).not.toContain("Pl4nted");
  expect((await box.howdah("job", "logs", "--stdout", id)).code).toBe(1);
  expect((await box.howdah("job", "replay", firstAttemptOf(id))).code).toBe(3);
});
