import fc from "fast-check";
import { expect, test } from "vitest";
import { HADOOP_STREAMING_OPTIONS } from "../../src/hadoop/streaming/arguments.ts";
import { SUPPORTED_CLASSES } from "../../src/hadoop/streaming/supported-classes.ts";
import { SUPPORTED_PROPERTIES } from "../../src/hadoop/compatibility/property-catalogue.ts";
import { streamingJob } from "../../src/hadoop/streaming/streaming-job.ts";
import { expandBraces } from "../../src/storage/listing/globs.ts";
import { jobSpec } from "../../src/protocol/schemas/spec.ts";
import { seeded } from "../support/arbitraries.js";
import { sandbox } from "../support/sandbox.js";

const PROPERTIES = Object.values(SUPPORTED_PROPERTIES)
  .flatMap((table) => Object.keys(table))
  .flatMap((name) => expandBraces(name.replaceAll("*", "x")))
  .filter((name) => !/^(fs|dfs)\./.test(name));
const CLASSES = Object.values(SUPPORTED_CLASSES).flat();

const pieces = (...choices) =>
  fc.array(fc.constantFrom(...choices), { maxLength: 6 }).map((parts) => parts.join(""));
const value = fc.oneof(
  fc.constantFrom(
    "",
    " ",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e3",
    "0x10",
    "2147483648",
    "9".repeat(30),
    "NaN",
    "true",
    "FALSE",
  ),
  fc.constantFrom(
    "cat",
    "NONE",
    "aggregate",
    "typedbytes",
    "rawbytes",
    "keyonlytext",
    "BLOCK",
    "__proto__",
    "constructor",
    "${x}",
    "\t",
    "é",
  ),
  fc.constantFrom(...CLASSES).map((name) => `org.apache.hadoop.mapred.${name}`),
  pieces("-k", "0", "1", "2", ",", ".", "n", "r", " ", "-", ":", "99999999999"),
  pieces("a", "file", "/", "..", "*", "{", "}", "[", "]", ",", "#", "\\", "=", "'", '"', " ", "file:"),
);
const setting = fc.oneof(
  fc.tuple(
    fc
      .constantFrom(...HADOOP_STREAMING_OPTIONS, "-memory", "-cpus", "-gpus", "-priority", "-queue", "-after")
      .map((name) => `-${name}`),
    value,
  ),
  { weight: 3, arbitrary: fc.tuple(fc.constantFrom(...PROPERTIES), value).map((pair) => ["-D", pair.join("=")]) },
);

test("any command line is refused with a remedy, or gives a job that a tracker would take", async () => {
  const { dir: directory } = sandbox({ a: "", file: "" });
  const ends = { taken: 0, refused: 0 };
  await fc.assert(
    fc.asyncProperty(fc.array(setting, { maxLength: 3 }), async (settings) => {
      const words = [...settings.flat(), "-input", "in", "-output", "out", "-mapper", "cat"];
      const spec = await streamingJob(words, { directory }).catch((error) => {
        expect(error, error.stack).toMatchObject({ name: "HowdahError", remedy: expect.stringMatching(/\w/) });
      });
      ends[spec ? "taken" : "refused"]++;
      // Shipped files are staged before a spec reaches the tracker.
      if (spec)
        expect(jobSpec.safeParse(JSON.parse(JSON.stringify({ ...spec, files: [] }))).error?.issues).toBeUndefined();
    }),
    seeded(1500),
  );
  expect(Math.min(ends.taken, ends.refused)).toBeGreaterThan(300);
});
