// Runs whole jobs with real programs on a local cluster, and compares their output with that of support/naive.js.

import { rmSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { LocalCluster } from "../../src/local/cluster.ts";
import { parseStreamingArguments } from "../../src/hadoop/streaming/arguments.ts";
import { buildStreamingSpec } from "../../src/hadoop/streaming/streaming-job.ts";
import { formatJobId } from "../../src/model/ids.ts";
import { JobRecord } from "../../src/tracker/job-record.ts";
import { keys, seeded, separators, shuffleSettings } from "../support/arbitraries.js";
import { countGroups, shuffle, splitKey, splitRecords } from "../support/naive.js";
import { defines, IN_OUT, sandbox } from "../support/sandbox.js";

const complain = (warning) => expect.unreachable(warning);

async function startCluster() {
  const box = sandbox();
  const cluster = await LocalCluster.start({ scratch: box.temp, slots: 3 }, []);
  onTestFinished(() => cluster.close());

  let jobs = 0;
  return async (files, args, overrides) => {
    for (const folder of ["in", "out"]) rmSync(box.path(folder), { recursive: true, force: true });
    box.write(files);
    const spec = await buildStreamingSpec(
      parseStreamingArguments([...IN_OUT, ...args], complain),
      box.dir,
      complain,
    );
    const record = new JobRecord(cluster.createJob(formatJobId(1, ++jobs), { ...spec, ...overrides }));
    const { state, failures, counters } = await cluster.submit(record, () => {}).result;
    expect({ state, failures }).toEqual({ state: "SUCCEEDED", failures: [] });
    const parts = box.list("out").filter((name) => name.startsWith("part-"));
    const counter = (wanted) => Number(counters.find(([, name]) => name === wanted)[2]);
    return { parts: parts.map((name) => box.read(`out/${name}`, "latin1")), counter };
  };
}

const jobs = separators.chain((separator) =>
  fc.record({
    separator: fc.constant(separator),
    keyFields: fc.integer({ min: 1, max: 4 }),
    files: fc.array(
      fc.record({
        keys: keys(separator, 150),
        ending: fc.constantFrom("\n", "\r\n", "\r"),
        closed: fc.boolean(),
        gzip: fc.boolean(),
      }),
      { minLength: 1, maxLength: 3 },
    ),
    maps: fc.integer({ min: 1, max: 12 }),
    reducer: fc.constantFrom([], ["-reducer", "cat"]),
    settings: shuffleSettings(separator),
  }),
);

test("part files are those of the naive MapReduce, whatever the splits, buffers, keys and comparators", async () => {
  const run = await startCluster();
  const property = fc.asyncProperty(jobs, async ({ separator, keyFields, files, maps, reducer, settings }) => {
    let serial = 0;
    const texts = files.map(
      (file) =>
        file.keys.map((key) => `${key}${separator}#${serial++}`).join(file.ending) +
        (file.closed ? file.ending : ""),
    );
    const input = files.map(({ gzip }, index) => {
      const bytes = Buffer.from(`start\n${texts[index]}`, "latin1");
      return gzip ? [`in/${index}.gz`, gzipSync(bytes)] : [`in/${index}.txt`, bytes];
    });
    const properties = {
      "mapreduce.job.maps": maps,
      "stream.map.output.field.separator": separator,
      "stream.num.map.output.key.fields": keyFields,
    };

    const { parts, counter } = await run(
      Object.fromEntries(input),
      ["-mapper", "cat", ...reducer, ...defines(properties)],
      settings,
    );

    const records = texts
      .flatMap((text) => splitRecords(`start\n${text}`))
      .map((line) => splitKey(line, separator, keyFields));
    const expected = shuffle(records, settings);
    expect(parts).toEqual(
      expected.map((partition) => partition.map(([key, value]) => `${key}\t${value}\n`).join("")),
    );
    expect(counter("Map input records")).toBe(records.length);
    expect(counter("Reduce input groups")).toBe(
      expected.reduce((sum, sorted) => sum + countGroups(sorted, settings.ordering), 0),
    );
  });
  await fc.assert(property, seeded(50));
});

const smallJobs = (line) =>
  fc.record({
    lines: fc.array(line, { maxLength: 200, size: "max" }),
    maps: fc.integer({ min: 1, max: 4 }),
    settings: fc.record({
      reduces: fc.integer({ min: 1, max: 3 }),
      sortBufferBytes: fc.constantFrom(2000, 2 ** 20),
      mergeFactor: fc.constantFrom(2, 200),
    }),
  });

/** Returns the text of the part files that result from calling `reduce` on each key's values. */
function reduceNaively(lines, reduces, reduce) {
  return shuffle(lines, { partitioning: { kind: "bytes" }, ordering: null, reduces }).map((sorted) => {
    const groups = new Map();
    for (const [key, value] of sorted) groups.set(key, [...(groups.get(key) ?? []), value]);
    return [...groups].map(([key, values]) => `${reduce(key, values)}\n`).join("");
  });
}

const inputOf = (lines) => ({ "in/data": lines.map((line) => `${line.join("\t")}\n`).join("") });
const sum = (numbers) => numbers.reduce((total, number) => total + Number(number), 0);

test("a combiner changes nothing, even one that prints its keys in no order", async () => {
  const run = await startCluster();
  const unordered = `awk '{ n[$1] += $2 } END { for (k in n) print k "\\t" n[k] }'`;
  const ordered = `awk '$1 != k { if (NR > 1) print k "\\t" n; k = $1; n = 0 } { n += $2 } END { if (NR) print k "\\t" n }'`;
  const line = fc.tuple(fc.stringMatching(/^k[a-e]{1,2}$/), fc.integer({ min: -50, max: 50 }));
  const property = fc.asyncProperty(smallJobs(line), async ({ lines, maps, settings }) => {
    const args = [
      "-mapper",
      "cat",
      "-combiner",
      unordered,
      "-reducer",
      ordered,
      ...defines({ "mapreduce.job.maps": maps }),
    ];
    const { parts } = await run(inputOf(lines), args, settings);
    expect(parts).toEqual(reduceNaively(lines, settings.reduces, (key, values) => `${key}\t${sum(values)}`));
  });
  await fc.assert(property, seeded(20));
});

test("aggregate gives what the obvious arithmetic gives", async () => {
  const run = await startCluster();
  const javaDouble = (number) => (Number.isInteger(number) ? number.toFixed(1) : String(number));
  const extreme = (values, index) =>
    values
      .map(BigInt)
      .toSorted((a, b) => Number(a - b))
      .at(index);
  const long = fc.oneof(fc.integer(), fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })).map(String);
  const word = fc.constantFrom("", "a", "a\x01", "ab", "b", "é", "～", "😀");
  const aggregators = {
    LongValueSum: [
      long,
      (values) =>
        BigInt.asIntN(
          64,
          values.reduce((total, value) => total + BigInt(value), 0n),
        ),
    ],
    LongValueMax: [long, (values) => extreme(values, -1)],
    LongValueMin: [long, (values) => extreme(values, 0)],
    DoubleValueSum: [
      fc.integer({ min: -999, max: 999 }).map((n) => String(n / 8)),
      (values) => javaDouble(sum(values)),
    ],
    StringValueMax: [word, (values) => values.toSorted().at(-1)],
    StringValueMin: [word, (values) => values.toSorted()[0]],
    UniqValueCount: [word, (values) => new Set(values).size],
    ValueHistogram: [
      fc.tuple(word, fc.constantFrom("", "\t2", "\t30")).map((pieces) => pieces.join("")),
      (values) => {
        const byName = new Map();
        for (const [name, times = 1] of values.map((value) => value.split("\t")))
          byName.set(name, (byName.get(name) ?? 0) + Number(times));
        const counts = [...byName.values()].toSorted((a, b) => a - b);
        const mean = sum(counts) / counts.length;
        const deviation = Math.sqrt(sum(counts.map((count) => (count - mean) * (count - mean))) / counts.length);
        return [
          counts.length,
          counts[0],
          counts[counts.length >> 1],
          counts.at(-1),
          javaDouble(mean),
          javaDouble(deviation),
        ].join("\t");
      },
    ],
  };
  const line = fc.oneof(
    ...Object.entries(aggregators).map(([type, [value]]) =>
      fc.tuple(fc.constantFrom(`${type}:x`, `${type}:xy`), value),
    ),
  );

  const property = fc.asyncProperty(smallJobs(line), async ({ lines, maps, settings }) => {
    const { parts } = await run(
      inputOf(lines),
      ["-mapper", "cat", "-reducer", "aggregate", ...defines({ "mapreduce.job.maps": maps })],
      settings,
    );
    const expected = reduceNaively(lines, settings.reduces, (key, values) => {
      const [type, name] = key.split(":");
      return `${name}\t${aggregators[type][1](values)}`;
    });
    expect(parts.map((part) => Buffer.from(part, "latin1").toString())).toEqual(expected);
  });
  await fc.assert(property, seeded(30));
});
