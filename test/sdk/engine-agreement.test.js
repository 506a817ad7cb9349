// `testJob` promises what a real run gives, whatever the splits, spills and reducers.

import { join } from "node:path";
import fc from "fast-check";
import { testJob } from "howdah";
import { expect, test } from "vitest";
import { seeded } from "../support/arbitraries.js";
import { randomJob } from "../support/random-job.js";
import { PROJECT, sandbox } from "../support/sandbox.js";

const RECORDS = Array.from({ length: 600 }, (_, n) => String(n));
const MANNERS = 16;

// The sort buffer has no option, so a program changes it in the spec.
const MAIN = `import { runJob, typescriptJob } from ${JSON.stringify(join(PROJECT, "dist/lib/index.js"))};
const spec = await typescriptJob("job.ts", { input: "in", output: "out" });
const spills = [];
for (const { seed, ...sizes } of JSON.parse(process.argv[2])) {
  const script = { ...spec.script, parameters: { seed: String(seed) } };
  const { state, failures, counters } = await runJob({ ...spec, ...sizes, script, output: { ...spec.output, path: spec.output.path + seed } });
  if (state !== "SUCCEEDED") throw new Error(JSON.stringify(failures));
  const count = (name) => Number(counters.find((counter) => counter[1] === name)[2]);
  spills.push(count("Spilled Records") > count("Map output records"));
}
console.log(JSON.stringify(spills));`;

test("testJob and the engine give the same for any keys and values, split sizes and spills", async () => {
  const sizes = fc.record({
    splitBytes: fc.constantFrom(600, 1200, 1e6),
    sortBufferBytes: fc.constantFrom(4096, 2 ** 20),
    reduces: fc.integer({ min: 1, max: 2 }),
  });
  const { seed: first, numRuns } = seeded(MANNERS);
  const runs = fc.sample(sizes, { seed: first, numRuns }).map((run, index) => ({ ...run, seed: first + index }));
  const box = sandbox({
    in: RECORDS.join("\n"),
    "main.mjs": MAIN,
    "job.ts": `import { parameter } from "howdah";
      import { randomJob } from ${JSON.stringify(join(PROJECT, "test/support/random-job.js"))};
      export default randomJob(parameter("seed", 0).value);`,
  });
  const { stdout, stderr } = await box.spawn([process.execPath, "main.mjs", JSON.stringify(runs)]).done;
  expect(stderr).toBe("");
  expect(JSON.parse(stdout)).toContain(true);

  for (const run of runs) {
    const { output } = await testJob(randomJob(run.seed), RECORDS);
    const parts = box.list(`out${run.seed}`).filter((name) => name.startsWith("part-"));
    const lines = parts.flatMap((name) => box.read(`out${run.seed}/${name}`).split("\n").slice(0, -1));
    const inOrder = (list) => (run.reduces === 1 ? list : list.toSorted());
    expect(inOrder(lines), JSON.stringify(run)).toEqual(inOrder(output));
    expect(output.join()).not.toContain("too late");
  }
});
