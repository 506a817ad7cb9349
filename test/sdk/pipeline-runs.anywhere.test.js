// Several runs of one pipeline with one output.

import { rmSync, symlinkSync } from "node:fs";
import { runJob, typescriptJob } from "howdah";
import { expect, onTestFinished, test, vi } from "vitest";
import { anywhere, IS_CLUSTER, jobIdIn } from "../support/anywhere.js";

/** The last step copies the first step's output once the file `hold-TAG` is gone, and fails if `broken` exists. */
const TAGGED = `import { definePipeline, parameter } from "howdah";
const tag = parameter("tag", "");
export default definePipeline((steps) => {
  const first = steps.command("first", ["sh", "-c", 'echo $0 > "$HOWDAH_OUTPUT_DIR/tag"', tag.value]);
  const script = "echo $1 >> held; while test -e hold-$0; do sleep 0.02; done; test ! -e broken";
  const gate = steps.command("gate", ["sh", "-c", script, tag.value, first]);
  return steps.streaming("last", ["-mapper", "cat"], { input: first, after: [gate] });
});`;

const tagged = (tag) => ["run", "job.ts", "--output", "out", "--overwrite", "--param", `tag=${tag}`];
const heldFolders = (box) => (box.has("held") ? box.read("held").trim().split("\n") : []);

test("two runs at once each read their own intermediate data", async () => {
  const box = anywhere({ "job.ts": TAGGED, "hold-one": "" });
  const one = box.start(...tagged("one"));
  await expect.poll(() => heldFolders(box)).toHaveLength(1);
  expect((await box.howdah(tagged("two"))).code).toBe(0);
  rmSync(box.path("hold-one"));
  expect([(await one.done).code, box.parts(), box.has("out.steps")]).toEqual([0, ["one\t\n"], false]);
});

test("after two runs have failed, each rerun has its own data, and removes only the files that its steps wrote", async () => {
  const box = anywhere({ "job.ts": TAGGED, broken: "" });
  const one = await box.howdah(tagged("one"));
  const two = await box.howdah(tagged("two"));
  const [first, second] = heldFolders(box).map((path) => path.slice(box.dir.length + 1));
  expect(one.stderr).toContain(first.replace("/first", ""));
  rmSync(box.path("broken"));
  box.write({ [`${second}/../notes`]: "mine" });

  expect((await box.howdah("job", "rerun", jobIdIn(one.stderr))).code).toBe(0);
  expect([box.parts(), box.has(first), box.read(`${second}/tag`)]).toEqual([["one\t\n"], false, "two\n"]);
  const { code, stderr } = await box.howdah("job", "rerun", jobIdIn(two.stderr));
  expect([code, box.parts(), box.list(second.replace("/first", ""))]).toEqual([0, ["two\t\n"], ["notes"]]);
  expect(stderr).toContain("was kept");
});

test("a rerun does not go on from intermediate data that has changed", async () => {
  const box = anywhere({ "job.ts": TAGGED, broken: "" });
  const { stderr } = await box.howdah(tagged("one"));
  for (const path of [box.path("broken"), `${heldFolders(box)[0]}/tag`]) rmSync(path);
  const rerun = await box.howdah("job", "rerun", jobIdIn(stderr));
  expect([rerun.code, rerun.stderr, box.has("out")]).toEqual([
    1,
    expect.stringContaining("[OUTPUT_DAMAGED]"),
    false,
  ]);
});

test("a rerun does not take another run's result for its own", async () => {
  const box = anywhere({
    "job.ts": `import { definePipeline } from "howdah";
      export default definePipeline((steps) => {
        steps.command("notify", ["test", "-e", "fixed"]);
        return steps.command("result", ["sh", "-c", 'touch "$HOWDAH_OUTPUT_DIR/x"']);
      });`,
  });
  const run = () => box.howdah("run", "job.ts", "--output", "out", "--overwrite");
  const { stderr } = await run();
  box.write({ fixed: "" });
  expect((await run()).code).toBe(0);
  expect(await box.howdah("job", "rerun", jobIdIn(stderr))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has been replaced by another job's"),
  });
});

test("a pipeline does not overwrite what any step reads, by name, glob or link", async () => {
  const box = anywhere({
    "data/out/part-00000": "precious\n",
    "data/out/_SUCCESS": "",
    "links/other": "other\n",
    "job.ts": `import { definePipeline } from "howdah";
      export default definePipeline((steps) =>
        steps.streaming("last", ["-mapper", "rev"], { input: steps.streaming("first", ["-mapper", "cat"]) }));`,
  });
  symlinkSync(box.path("data/out/part-00000"), box.path("links/part"));
  const run = (input) => box.howdah("run", "job.ts", "--input", input, "--output", "data/out", "--overwrite");
  for (const input of ["data/out", "d*/o?t/part-*", "links"]) {
    expect(await run(input), input).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("[OUTPUT_PROTECTED]"),
    });
  }
  expect(box.parts("data/out")).toEqual(["precious\n"]);
  expect((await run("links/other")).code).toBe(0);
});

test.skipIf(IS_CLUSTER)("one spec that a program runs twice gets two folders", async () => {
  const box = anywhere({ "job.ts": TAGGED, broken: "" });
  for (const name of ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"]) vi.stubEnv(name, box.env[name]);
  onTestFinished(() => vi.unstubAllEnvs());
  const spec = await typescriptJob("job.ts", { directory: box.dir, output: "out", params: { tag: "x" } });
  const jobs = [await runJob(spec, { local: true }), await runJob(spec, { local: true })];
  expect(heldFolders(box)).toEqual(jobs.map(({ intermediate }) => `${intermediate}/first`));
  expect(box.list("out.steps")).toHaveLength(2);
});
