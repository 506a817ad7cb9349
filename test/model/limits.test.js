// The limits of docs/reference/limits.md that are cheap to reach. test/runner/limits.system.test.js has the large ones.

import { expect, test } from "vitest";
import { printFailures } from "../../src/terminal/failures.ts";
import { commandJob } from "../../src/client/specs/command-job.ts";
import { readConfFile } from "../../src/hadoop/conf/conf-file.ts";
import { HadoopProperties } from "../../src/hadoop/conf/properties.ts";
import { findDelegationToken } from "../../src/hadoop/conf/delegation-tokens.ts";
import { StderrLog } from "../../src/runner/programs/stderr-log.ts";
import { buildPipelineSteps } from "../../src/sdk/pipeline-steps.ts";
import { streamingJob } from "../../src/hadoop/streaming/streaming-job.ts";
import { KiB, MiB } from "../../src/model/limits.ts";
import { expandBraces } from "../../src/storage/listing/globs.ts";
import { readEnvFile } from "../../src/system/env-file.ts";
import { JobRecord } from "../../src/tracker/job-record.ts";
import { parseSettings } from "../../src/server/config/parse.ts";
import { sourceOf } from "../support/damage.js";
import { testLimits, times } from "../support/limits.js";
import { defines, IN_OUT, sandbox } from "../support/sandbox.js";

const streaming = (properties, ...words) => streamingJob([...IN_OUT, ...defines(properties), ...words]);
const withPool = (name, workers) =>
  parseSettings(`version: 1\nqueues:\n  a:\npools:\n  ${name}: { kind: slurm, maxWorkers: ${workers} }`, "f");

function fileOf(text) {
  const box = sandbox({ file: text });
  return box.path("file");
}

function expanded(values) {
  const properties = new HadoopProperties(() => {});
  for (const [index, value] of values.entries()) properties.set(`p${index}`, value);
  return properties.getString("p0");
}

async function logOf(text) {
  const reporter = { status: "", reportProgress() {}, async showStderr() {} };
  const log = new StderrLog(reporter, { protocol: { prefix: "reporter:", maxCounters: 120 } });
  await log.follow(sourceOf(Buffer.from(text), 1000));
  return { tail: log.tail, status: reporter.status };
}

testLimits([
  [
    "steps in a pipeline",
    200,
    "BAD_JOB",
    "200",
    (n) => buildPipelineSteps({ build: (steps) => void times(n, (at) => steps.command(`s${at}`, [])) }),
  ],
  [
    "indexes of an array",
    200_000,
    "TOO_MANY_TASKS",
    "200,000",
    (n) => commandJob({ command: ["a"], array: `1-${n}` }),
  ],
  ["reduces", 10_000, "BAD_OPTION", "10,000", (n) => streaming({ "mapreduce.job.reduces": n })],
  [
    "counters",
    120,
    "TOO_MANY_COUNTERS",
    "120",
    (n) => logOf(times(n, (at) => `reporter:counter:g,${at},1\n`).join("")),
  ],
  [
    "a field's number",
    100_000,
    "BAD_OPTION",
    "100,000",
    (n) =>
      streaming(
        { "mapreduce.fieldsel.map.output.key.value.fields.spec": `0:${n}` },
        "-mapper",
        "org.apache.hadoop.mapred.lib.FieldSelectionMapReduce",
      ),
  ],
  [
    "includes in a configuration file",
    1000,
    "BAD_OPTION",
    "1,000",
    (n) =>
      readConfFile(
        fileOf(`<configuration>${'<include href="none"><fallback/></include>'.repeat(n)}</configuration>`),
      ),
  ],
  ["a property's value", MiB, "BAD_OPTION", "1 MiB", (n) => expanded(["${p1}x", "x".repeat(n - 1)])],
  ["references in a row", 20, "BAD_OPTION", "20", (n) => expanded([...times(n, (at) => `\${p${at + 1}}`), "x"])],
  ["alternatives of a glob", 100_000, "BAD_OPTION", "100,000", (n) => expandBraces(`{${",".repeat(n - 1)}}`)],
  ["a token file", MiB, "BAD_OPTION", "1 MiB", (n) => findDelegationToken(["a"], fileOf("HDTS".padEnd(n, "\0")))],
  [
    "an env file",
    64 * KiB,
    "BAD_OPTION",
    "64 KiB",
    (n) => readEnvFile(fileOf("HOWDAH_TRACKER=a\nHOWDAH_TOKEN=b".padStart(n, "\n"))),
  ],
  ["a pool's workers", 10_000, "BAD_CONFIG", "10000", (n) => withPool("a", n)],
  ["a pool's name", 30, "BAD_CONFIG", "30", (n) => withPool("a".repeat(n), 1)],
]);

test("the sort buffer and the runs in a merge are capped", async () => {
  const capped = async (more) => {
    const spec = await streaming({
      "mapreduce.task.io.sort.mb": 1024 + more,
      "mapreduce.task.io.sort.factor": 1000 + more,
    });
    return [spec.sortBufferBytes / MiB, spec.mergeFactor];
  };
  expect([await capped(-1), await capped(1)]).toEqual([
    [1023, 999],
    [1024, 1000],
  ]);
});

test("a report may have 16 KiB, and the end of stderr is 20 lines within 4 KiB", async () => {
  expect(await logOf(`${"reporter:status:busy".padEnd(16 * KiB - 1)}\n`)).toEqual({ tail: "", status: "busy" });
  const tailOf = async (text) => (await logOf(text)).tail;
  for (const more of ["", "lost\n"]) expect(await tailOf(more + "a\n".repeat(20))).toBe("a\n".repeat(20).trim());
  for (const more of ["", "!"]) expect(await tailOf(more + "a".repeat(4 * KiB))).toBe("a".repeat(4 * KiB));
});

test("5 kinds of failure are shown, and 20 warnings kept", async () => {
  const shown = (kinds) => {
    const lines = [];
    const failure = { code: "SYSTEM", message: "It failed.", remedy: "" };
    const terminal = { print: (text) => lines.push(text), colorize: (_colour, text) => text };
    printFailures(
      { kind: "mapreduce", state: "FAILED", failures: times(kinds, () => ({ failure, kind: "plan" })) },
      terminal,
      {},
    );
    return lines;
  };
  expect([shown(5).length, shown(6)]).toEqual([5, [...shown(5), expect.stringContaining("1 more kind")]]);
  const record = new JobRecord({ spec: await streaming({}) });
  for (const text of times(21, String)) record.warn(text);
  expect(record.persisted.warnings).toEqual(times(20, String));
});
