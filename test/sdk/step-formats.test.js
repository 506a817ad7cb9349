import { csv, defineJob, definePipeline, from, jsonLines, lines, parquet, tsv, wholeFiles } from "howdah";
import { expect, test } from "vitest";
import { buildPipelineSpec } from "../../src/job-loader/pipeline-spec.ts";
import { sandbox } from "../support/sandbox.js";

const map = () => {};

/** Makes a pipeline's spec as `howdah run` does, and resolves to the message of its refusal, if there is one. */
function refusalOf(build) {
  const script = { source: "/jobs/job.ts", parameters: {}, shipped: { name: "bundle" } };
  return buildPipelineSpec(definePipeline(build), script, { directory: "/jobs", input: "in", output: "out" }).then(
    () => undefined,
    (error) => error.message,
  );
}

const FORMATS = {
  lines: lines(),
  jsonLines: jsonLines(),
  csv: csv(),
  tsv: tsv(),
  headerless: csv({ header: false }),
  parquet: parquet(),
  wholeFiles: wholeFiles(),
};

test.each([
  ["lines", ["parquet"]],
  ["jsonLines", ["csv", "tsv", "parquet"]],
  ["csv", ["jsonLines", "parquet"]],
  ["tsv", ["jsonLines", "parquet"]],
  ["headerless", ["parquet"]],
  ["parquet", ["lines", "jsonLines", "csv", "tsv", "headerless"]],
])("a step that writes %s cannot be read with %j, and can with any other format", async (written, refused) => {
  const output = FORMATS[written];
  for (const [name, input] of Object.entries(FORMATS)) {
    const refusal = await refusalOf((steps) =>
      steps.job("second", defineJob({ input, map }), { input: steps.job("first", defineJob({ map, output })) }),
    );
    const message = `The step second reads its input as ${input.kind}(), but the step first writes ${output.kind}().`;
    const isHeaderMismatch = [name, written].includes("headerless") && /[ct]sv/.test(name + written);
    if (isHeaderMismatch)
      expect(refusal).toMatch(/would (skip the first rows|read as data the header) of the step first/);
    else expect(refusal, name).toBe(refused.includes(name) ? message : undefined);
  }
});

test.for([
  [csv({ skipRows: 1 }), csv({ skipRows: 1 }), "The step second would skip the first rows of the step first."],
  [csv(), csv({ header: false, skipRows: 1 }), undefined],
  [
    jsonLines({ partitionBy: ["a"] }),
    lines(),
    "The step second would not see the partition columns of the step first.",
  ],
])("a step may not lose rows or columns of the one before it (%#)", async ([output, input, message]) => {
  const build = (steps) =>
    steps.job("second", defineJob({ input, map }), { input: steps.job("first", defineJob({ map, output })) });
  expect(await refusalOf(build)).toBe(message);
});

test("each named input is checked against each of its steps, and a command may write any format", async () => {
  const join = defineJob({ inputs: { left: from(lines(), map), right: from(parquet(), map) } });
  const joining = (inputsOf) => (steps) => {
    const text = steps.job("text", defineJob({ map }));
    const table = steps.job("table", defineJob({ map, output: parquet() }));
    const command = steps.command("command", ["true"]);
    return steps.job("join", join, { inputs: inputsOf({ text, table, command }) });
  };
  expect(await refusalOf(joining(({ text, table, command }) => ({ left: text, right: [table, command] })))).toBe(
    undefined,
  );
  expect(await refusalOf(joining(({ text, table }) => ({ left: text, right: [table, text] })))).toBe(
    "The step join reads its input right as parquet(), but the step text writes lines().",
  );
});

test("howdah run refuses mismatched steps before the first one starts", async () => {
  const box = sandbox({
    in: "a\n",
    "job.ts": `import { defineJob, definePipeline, parquet } from "howdah";
      export default definePipeline((steps) => {
        const table = steps.job("table", defineJob({ map: (line, emit) => emit({ line }), output: parquet() }));
        return steps.job("text", defineJob({ map: (line, emit) => emit(line) }), { input: table });
      });`,
  });
  const { code, stderr } = await box.howdah("run", "job.ts", "--input", "in", "--output", "out");
  expect(stderr).toContain("Give text the input format parquet(), or give table the output format lines().");
  expect([code, box.list()]).toEqual([1, ["in", "job.ts"]]);
});
