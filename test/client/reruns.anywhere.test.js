import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { anywhere, jobIdIn } from "../support/anywhere.js";
import { sh } from "../support/sandbox.js";

const show = async (box, id) => JSON.parse((await box.howdah("job", "show", id, "--json")).stdout);
const refused = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

test("a job and its reruns are linked, and a rerun of the first goes on from the last", async () => {
  const box = anywhere({ "broken-2": "", "broken-3": "" });
  const script = 'i=$HOWDAH_TASK_INDEX; echo $i >> ran; test ! -e broken-$i && touch "$HOWDAH_OUTPUT_DIR/$i"';
  const first = jobIdIn((await box.howdah("exec", "--array", "1-3", "--output", "out", sh(script))).stderr);
  rmSync(box.path("broken-2"));
  const second = jobIdIn((await box.howdah("job", "rerun", first)).stderr);
  for (const name of ["broken-3", "ran"]) rmSync(box.path(name));
  const third = jobIdIn((await box.howdah("job", "rerun", first, "--key", box.dir)).stderr);
  expect([box.read("ran"), box.list("out")]).toEqual(["3\n", ["1", "2", "3", "_SUCCESS"]]);

  expect(await show(box, second)).toMatchObject({ rerunOf: first, rerunAs: third });
  expect((await box.howdah("job", "show", second)).stdout).toContain(`Rerun of:  ${first}\nRerun as:  ${third}\n`);
  expect(await box.howdah("job", "rerun", first)).toMatchObject(refused(`run again as ${third}, which succeeded`));
  expect(await box.howdah("job", "rerun", first, "--key", box.dir)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`This job is ${third}`),
  });
  expect(box.read("ran")).toBe("3\n");
});

test("of several reruns at once, one runs", async () => {
  const box = anywhere({});
  const id = jobIdIn((await box.howdah("exec", sh("test -e fixed && echo once >> ran"))).stderr);
  box.write({ fixed: "" });
  const ends = await Promise.all([1, 2, 3].map(() => box.howdah("job", "rerun", id)));
  expect([ends.map(({ code }) => code).toSorted(), box.read("ran")]).toEqual([[0, 1, 1], "once\n"]);
});

const CHAIN = `import { definePipeline } from "howdah";
export default definePipeline((steps) => {
  const script = 'test -e fixed && echo first >> ran && until test -e go; do sleep 0.02; done && echo x > "$HOWDAH_OUTPUT_DIR/x"';
  const first = steps.command("first", ["sh", "-c", script]);
  steps.command("second", ["sh", "-c", 'echo second $(cat "$0"/x) >> ran', first]);
});`;

test("a step is run again only after the step that it needs, and the pipeline's rerun repeats neither", async () => {
  const box = anywhere({ "job.ts": CHAIN });
  const pipeline = jobIdIn((await box.howdah("run", "job.ts")).stderr);
  const [first, second] = (await show(box, pipeline)).steps.map(({ job }) => job);
  expect(await box.howdah("job", "rerun", second)).toMatchObject(refused(`needs ${first}, which failed`));

  box.write({ fixed: "" });
  const needed = box.start("job", "rerun", first);
  await expect.poll(() => box.has("ran")).toBe(true);
  expect(await box.howdah("job", "rerun", first)).toMatchObject(refused("which has not ended"));
  const waiting = box.start("job", "rerun", second);
  await expect.poll(() => waiting.stderr).toMatch(/job_\d+_\d+/);
  box.write({ go: "" });
  expect([(await needed.done).code, (await waiting.done).code]).toEqual([0, 0]);

  expect((await box.howdah("job", "rerun", pipeline)).code).toBe(0);
  expect([box.read("ran"), box.list()]).toEqual(["first\nsecond x\n", ["fixed", "go", "job.ts", "ran"]]);
});

test("a key's job is not called complete once its output is gone or is another job's", async () => {
  const box = anywhere({});
  const run = (...options) => box.howdah("exec", ...options, "--output", "out", sh('touch "$HOWDAH_OUTPUT_DIR/x"'));
  const keyed = () => run("--key", box.dir);
  await keyed();
  box.write({ "out/notes": "mine" });
  expect((await keyed()).code).toBe(0);
  for (const name of ["notes", "x"]) rmSync(box.path(`out/${name}`));
  expect(await keyed()).toMatchObject(refused("has had files removed"));
  await run("--overwrite");
  expect(await keyed()).toMatchObject(refused("has been replaced by another job's. [OUTPUT_DAMAGED]"));
  rmSync(box.path("out"), { recursive: true });
  expect(await keyed()).toMatchObject(refused("has been removed"));
  expect(box.has("out")).toBe(false);
});

test("a key's job with another environment is named with the variables that differ, and no value", async () => {
  const box = anywhere({});
  const run = () => box.howdah("exec", "--key", box.dir, sh("echo $DAY >> ran"));
  Object.assign(box.env, { DAY: "monday", DROPPED: "was-here" });
  await run();
  expect((await run()).stderr).not.toContain("environment");
  delete box.env.DROPPED;
  Object.assign(box.env, { DAY: "tuesday", ADDED: "is-new" });
  const { code, stderr } = await run();
  expect([code, box.read("ran")]).toEqual([0, "monday\n"]);
  expect(stderr).toContain("differs from this command's in ADDED, DAY, DROPPED.");
  expect(stderr).not.toMatch(/monday|tuesday|was-here|is-new/);
});

test("a rerun replaces an earlier job's output, and never a later job's", async () => {
  const box = anywhere({});
  const script = 'test ! -e broken && echo $0 > "$HOWDAH_OUTPUT_DIR/day"';
  const run = (day) => box.howdah("exec", "--output", "out", "--overwrite", sh(script), day);
  await run("Sunday");
  box.write({ broken: "" });
  const monday = jobIdIn((await run("Monday")).stderr);
  const tuesday = jobIdIn((await run("Tuesday")).stderr);
  rmSync(box.path("broken"));

  expect((await box.howdah("job", "rerun", tuesday)).code).toBe(0);
  expect(await box.howdah("job", "rerun", monday)).toMatchObject(refused("a later job has written it"));
  expect(box.read("out/day")).toBe("Tuesday\n");
});

test("a key stands for its job's newest rerun, and a retry's error names the rerun that completes the output", async () => {
  const box = anywhere({ "broken-2": "" });
  const script = 'i=$HOWDAH_TASK_INDEX; test ! -e broken-$i && echo $i >> ran && touch "$HOWDAH_OUTPUT_DIR/$i"';
  const run = (...more) => box.howdah("exec", "--key", box.dir, ...more, "--array=1-2", "--output=out", sh(script));
  const first = jobIdIn((await run()).stderr);
  rmSync(box.path("broken-2"));
  await run("--retry-failed");
  expect(await run("--retry-failed")).toMatchObject(refused(`howdah job rerun ${first}`));
  const rerun = jobIdIn((await box.howdah("job", "rerun", first)).stderr);
  for (const end of [await run(), await run("--retry-failed")])
    expect(end).toMatchObject({ code: 0, stderr: expect.stringContaining(`This job is ${rerun}`) });
  expect([box.read("ran"), box.list("out")]).toEqual(["1\n2\n", ["1", "2", "_SUCCESS"]]);
});

test.for([["--memory=1G"], ["--overwrite"]])(
  "a retry that is refused leaves a partial output to `job rerun`: %s",
  async ([option]) => {
    const box = anywhere({ "broken-2": "" });
    const script = 'i=$HOWDAH_TASK_INDEX; test ! -e broken-$i && echo $i >> ran && touch "$HOWDAH_OUTPUT_DIR/$i"';
    const run = (...more) =>
      box.howdah("exec", "--key", box.dir, ...more, "--array=1-2", "--output=out", sh(script));
    const first = jobIdIn((await (option === "--overwrite" ? run(option) : run())).stderr);
    rmSync(box.path("broken-2"));
    box.write({ "out/notes": "mine" });
    expect(await run("--retry-failed", option)).toMatchObject(refused("[OUTPUT_"));
    expect((await box.howdah("job", "rerun", first)).code).toBe(0);
    expect([box.read("ran"), box.list("out")]).toEqual(["1\n2\n", ["1", "2", "_SUCCESS", "notes"]]);
  },
);

test("a retry runs every index once the partial output is removed, and counts as the failed job's rerun", async () => {
  const box = anywhere({ "broken-2": "" });
  const script = 'i=$HOWDAH_TASK_INDEX; test ! -e broken-$i && touch "$HOWDAH_OUTPUT_DIR/$i"';
  const run = (array) => box.howdah("exec", "--key", box.dir, "--retry-failed", array, "--output=out", sh(script));
  const first = jobIdIn((await run("--array=1-2")).stderr);
  for (const name of ["broken-2", "out"]) rmSync(box.path(name), { recursive: true });
  const retry = jobIdIn((await run("--array=1-2")).stderr);
  expect(box.list("out")).toEqual(["1", "2", "_SUCCESS"]);
  expect(await box.howdah("job", "rerun", first)).toMatchObject(refused(`run again as ${retry}, which succeeded`));
  expect(await run("--array=1-3")).toMatchObject(refused("KEY_CONFLICT"));
});

test("a retry of a pipeline counts as the rerun of its failed steps too", async () => {
  const box = anywhere({ "job.ts": CHAIN, go: "" });
  const run = () => box.howdah("run", "job.ts", "--key", box.dir, "--retry-failed");
  const { id, steps } = await show(box, jobIdIn((await run()).stderr));
  box.write({ fixed: "" });
  expect((await run()).code).toBe(0);
  for (const job of [id, steps[0].job])
    expect(await box.howdah("job", "rerun", job)).toMatchObject(refused("which succeeded"));
  expect(box.read("ran")).toBe("first\nsecond x\n");
});
