import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { anywhere, jobIdIn } from "../support/anywhere.js";

const pipeline = (body) => `import { csv, defineJob, definePipeline } from "howdah";
const count = defineJob({ map(line, emit) { for (const word of line.split(" ")) emit(word, 1); }, combine: (a, b) => a + b });
export default definePipeline((steps) => { ${body} });`;

const THREE_KINDS = pipeline(`
  const counts = steps.job("count", count);
  steps.command("beside", ["sh", "-c", "echo beside >> ran"], { after: [counts] });
  const script = 'echo upper >> ran; test ! -e broken && cat "$0"/part-* | tr a-z A-Z > "$HOWDAH_OUTPUT_DIR/upper"';
  const upper = steps.command("upper", ["sh", "-c", script, counts]);
  return steps.streaming("often", ["-mapper", "awk '$2 > 1'"], { input: upper });`);

test("steps of each kind feed one another, and only the result stays", async () => {
  const box = anywhere({ in: "a b a\nc c\n", "job.ts": THREE_KINDS });
  await box.result("--output", "out");
  expect([box.parts(), box.list()]).toEqual([["A\t2\nC\t2\n"], ["in", "job.ts", "out", "ran"]]);
});

test("a streaming step reads the pipeline's input as a TypeScript step does", async () => {
  const job = pipeline(`return steps.streaming("copy", ["-mapper", "cat"]);`);
  const box = anywhere({ "logs/a.log": "a\n", "logs/x/y/b.txt": "b\n", "logs/x/c.csv": "c\n", "job.ts": job });
  const { code } = await box.howdah("run", "job.ts", "--input", "logs/**/*.{log,txt}", "--output", "out");
  expect([code, box.parts()]).toEqual([0, ["a\t\nb\t\n"]]);
});

test("a failed step stops those that need it and no other, and a rerun starts there", async () => {
  const box = anywhere({ in: "a b a\n", broken: "", "job.ts": THREE_KINDS });
  const { code, stderr } = await box.run("--output", "out");
  expect([code, box.has("out"), box.read("ran").split("\n").toSorted()]).toEqual([
    1,
    false,
    ["", "beside", "upper"],
  ]);
  expect(stderr).toContain(`howdah job rerun ${jobIdIn(stderr)}`);

  for (const name of ["broken", "ran", "in"]) rmSync(box.path(name));
  expect((await box.howdah("job", "rerun", jobIdIn(stderr))).code).toBe(0);
  expect([box.parts(), box.read("ran"), box.list()]).toEqual([["A\t2\n"], "upper\n", ["job.ts", "out", "ran"]]);
});

test("without --output the result goes to stdout, and only its formulas are escaped", async () => {
  const box = anywhere({
    in: "cell\n=1\n",
    "job.ts": pipeline(`
      const copy = defineJob({ input: csv(), output: csv(), map: (row, emit) => emit({ ...row, length: row.cell.length }) });
      return steps.job("second", copy, { input: steps.job("first", copy) });`),
  });
  expect([await box.result(), box.list()]).toEqual(["cell,length\n'=1,2\n", ["in", "job.ts"]]);
});

test("an interrupt kills every step", async () => {
  const box = anywhere({
    "job.ts": pipeline(`
      const first = steps.command("first", ["sh", "-c", "touch started; sleep 300"]);
      steps.command("second", ["touch", "second"], { after: [first] });`),
  });
  const run = box.start("run", "job.ts");
  await expect.poll(() => box.has("started")).toBe(true);
  // On a cluster, the first step may start before the client has the answer.
  await expect.poll(() => run.stderr).toMatch(/job_\d+_\d+/);
  run.child.kill("SIGINT");
  const { code, stderr } = await run.done;
  const { stdout } = await box.howdah("job", "list", "--json");
  const own = JSON.parse(stdout).slice(0, 3);
  expect([code, box.has("second"), own.map(({ id }) => id)]).toEqual([
    130,
    false,
    expect.arrayContaining([jobIdIn(stderr)]),
  ]);
  expect(own.map(({ state }) => state)).toEqual(["KILLED", "KILLED", "KILLED"]);
});
