import { expect, test } from "vitest";
import { findSplitWarnings } from "../../src/formats/input/split-warnings.ts";
import { planSplits } from "../../src/formats/input/streaming-splits.ts";
import { MiB } from "../../src/model/limits.ts";

async function warningsFor(sizes, splitting = {}, reading = {}) {
  const files = Object.entries(sizes).map(([path, size]) => ({ path, size, version: "" }));
  const input = {
    key: { kind: "none" },
    splitting: { kind: "bytes", wantedMaps: null, minBytes: 0, maxBytes: null, ...splitting },
    ...reading,
  };
  const plan = await planSplits(files, input);
  return findSplitWarnings(files, input, plan.length);
}

const filesOf = (count, size) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`/f${at}`, size]));
const HUNDRED = { wantedMaps: 100 };

test("the warning gives both numbers and a file that cannot be split", async () => {
  expect(await warningsFor({ "/a.gz": MiB, "/b.gz": MiB }, HUNDRED)).toEqual([
    "The job has 2 maps, and mapreduce.job.maps asks for 100. Data that is compressed with gzip cannot be split, so one map reads all of /a.gz.",
  ]);
});

test.for([
  ["zstd cannot be split", { "/a.zst": MiB, "/b": MiB }, HUNDRED],
  ["each record's offset", { "/a.bz2": MiB }, HUNDRED, { key: { kind: "offset" } }],
  ["slowmatch", { "/a": MiB }, HUNDRED, { format: { kind: "matched" } }],
  ["inside their end mark", { "/a": MiB }, HUNDRED, { format: { kind: "marked", begin: "--", end: "--" } }],
  ["minsize keeps splits at 1 MiB", { "/a": 4 * MiB }, { ...HUNDRED, minBytes: MiB }],
  ["only 7 bytes", { "/a": 7 }, HUNDRED],
  ["a tenth larger", filesOf(95, 1000), HUNDRED],
  ["Each of the 5 files needs a map", filesOf(5, 1000), { wantedMaps: 2 }],
  ["Splits are of 128 MiB", { "/a": 1024 * MiB }, { wantedMaps: 2 }],
  ["Splits are of 1 MiB", { "/a": 10 * MiB }, { wantedMaps: 2, maxBytes: MiB }],
  [
    "1,000 maps, and each map takes time to start. To give each map several files, use -inputformat CombineTextInputFormat",
    filesOf(1000, 2),
  ],
  ["CombineSequenceFileInputFormat", filesOf(1000, 2), {}, { format: { kind: "sequence", as: "stored" } }],
  ["Join the files", filesOf(1000, 2), {}, { format: { kind: "fixed" } }],
])("a warning says: %s", async ([words, ...job]) => {
  expect(await warningsFor(...job)).toEqual([expect.stringContaining(words)]);
});

test.for([
  ["gets the maps that it wants", { "/a.bz2": 100 * MiB }, HUNDRED],
  ["gets a few more by rounding", filesOf(3, MiB), { wantedMaps: 4 }],
  ["wants no number of maps", { "/a.gz": 100 * MiB }],
  ["has many large files", filesOf(1000, MiB)],
  ["combines its small files", filesOf(1000, 2), { kind: "combined" }],
])("a job that %s has no warning", async ([, ...job]) => {
  expect(await warningsFor(...job)).toEqual([]);
});
