import { utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { HOWDAH, IN_OUT, sandbox, sh } from "../support/sandbox.js";

const listIn = async (box, ...args) => JSON.parse((await box.howdah("job", "list", "--json", ...args)).stdout);

test("a local run leaves a record that `job` reads, without its environment", async () => {
  const box = sandbox({ in: "a\n" });
  await box.job("-mapper", "cat", "-cmdenv", "PASSWORD=open-sesame");
  await box.howdah("exec", "--name", "broken", sh("echo why >&2; exit 2"));
  const jobs = await listIn(box);
  expect(jobs).toMatchObject([
    { name: "broken", state: "FAILED" },
    { state: "SUCCEEDED", output: box.path("out"), maps: { finished: 1 } },
  ]);
  expect((await Promise.all(jobs.map(({ id }) => box.howdah("job", "wait", id)))).map(({ code }) => code)).toEqual([
    1, 0,
  ]);
  const attempt = jobs[0].id.replace("job", "attempt") + "_m_000000_0";
  expect((await box.howdah("job", "logs", jobs[0].id)).stdout).toBe(`==> ${attempt} stderr <==\nwhy\n`);
  expect(await listIn(box, "--state", "failed")).toHaveLength(1);
  expect((await box.spawn(["grep", "-rl", "open-sesame", box.env.XDG_STATE_HOME]).done).code).toBe(1);
});

test("a key gives one local job, also to runs that start together, until it fails and is retried", async () => {
  const box = sandbox();
  const exec = (...more) => box.howdah("exec", "--key", "k", ...more, sh("echo ran >> runs; test -e fixed"));
  const codesOf = async (...more) =>
    (await Promise.all([exec(...more), exec(...more), exec(...more)])).map(({ code }) => code);
  expect(await codesOf()).toEqual([1, 1, 1]);
  box.write({ fixed: "" });
  expect([await codesOf("--retry-failed"), box.read("runs"), (await listIn(box)).length]).toEqual([
    [0, 0, 0],
    "ran\nran\n",
    2,
  ]);
  expect((await exec("--array", "1-2")).stderr).toContain("differs from this job in: indexes. [KEY_CONFLICT]");
  expect(box.list("../state/howdah/jobs").filter((name) => name.endsWith(".json"))).toHaveLength(2);
});

test("a local job can be killed from another terminal, and one whose process died counts as killed", async () => {
  const box = sandbox();
  const runs = ["asked", "shot"].map((name) => box.start("exec", "--name", name, sh("echo up; sleep 300")));
  await expect.poll(() => runs.map(({ stdout }) => stdout)).toEqual(["up\n", "up\n"]);
  const { id } = (await listIn(box, "--state", "RUNNING")).find(({ name }) => name === "asked");
  expect((await box.howdah("job", "kill", id)).stderr).toBe(`${id} KILLED\n`);
  runs[1].child.kill("SIGKILL");
  await Promise.all(runs.map(({ done }) => done));
  expect(await listIn(box)).toMatchObject([{ state: "KILLED" }, { state: "KILLED" }]);
});

test("records and their keys go after 30 days, and a job runs even where none can be written", async () => {
  const box = sandbox({ in: "a\n" });
  await box.howdah("exec", "--key", "k", "true");
  const folder = "../state/howdah/jobs";
  for (const name of box.list(folder)) utimesSync(box.path(join(folder, name)), 0, Date.now() / 1000 - 31 * 86_400);
  await box.howdah("exec", "--name", "new", "true");
  expect([await listIn(box), box.list(folder).length]).toMatchObject([[{ name: "new" }], 2]);

  const homeless = (...args) => box.spawn([...HOWDAH, ...args], { XDG_STATE_HOME: box.path("in") }).done;
  expect((await homeless("streaming", ...IN_OUT)).code).toBe(0);
  expect(await homeless("exec", "--key", "k", "touch", "ran")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(box.path("in")),
  });
  expect(box.has("ran")).toBe(false);
});

test("the steps of a pipeline get different ids even where no record can be written", async () => {
  const steps = 'for (let step = 0; step < 8; step++) steps.command(`s${step}`, ["echo", `${step}`]);';
  const box = sandbox({
    "not-a-folder": "",
    "job.ts": `import { definePipeline } from "howdah"; export default definePipeline((steps) => { ${steps} });`,
  });
  const run = await box.spawn([...HOWDAH, "run", "job.ts"], { XDG_STATE_HOME: box.path("not-a-folder") }).done;
  expect(run).toMatchObject({ code: 0, stdout: "0\n1\n2\n3\n4\n5\n6\n7\n" });
  expect(new Set(run.stderr.match(/job_\d+_\d+/g)).size).toBe(9);
});
