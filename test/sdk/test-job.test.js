import { csv, defineJob, from, jsonLines, lines, parameter, parquet, testJob } from "howdah";
import { expect, test } from "vitest";

test("a job runs on records in memory, with its parameters, counters and rejections", async () => {
  const shortest = parameter("shortest", 1);
  const job = defineJob({
    map(line, emit, { count, reject }) {
      if (line === "") reject("it is empty");
      count("lines");
      for (const word of line.split(" ")) if (word.length >= shortest.value) emit(word, 1);
    },
    combine: (a, b) => a + b,
  });
  expect(await testJob(job, ["to be or", "", "a be"], { params: { shortest: 2 } })).toEqual({
    output: [
      ["be", 2],
      ["or", 1],
      ["to", 1],
    ],
    counters: { lines: 2 },
    rejected: [{ record: "", reason: "it is empty" }],
  });
  expect((await testJob(job, ["a"])).output).toEqual([["a", 1]]);
});

test("it joins and sorts as a real run does", async () => {
  const job = defineJob({
    inputs: {
      names: from(csv(), ({ id, name }, emit) => emit([id, 0], name)),
      visits: from(lines(), (line, emit) => emit([line[0], Number(line.slice(1))], line)),
    },
    groupBy: 1,
    reduce: async (_key, values, emit) => emit([...values].join()),
    concurrency: 2,
  });
  const { output } = await testJob(job, { visits: ["a10", "b1", "a9"], names: [{ id: "a", name: "Ada" }] });
  expect(output).toEqual(["Ada,a9,a10", "b1"]);
  await expect(testJob(job, { names: [] })).rejects.toThrow("no records for the job's input visits");
});

test("it throws what a real run would fail on, after the tear-down", async () => {
  let isTornDown = false;
  const job = defineJob({
    map: (line, emit) => emit(line, () => {}),
    reduce() {},
    teardown: () => void (isTornDown = true),
  });
  await expect(testJob(job, ["a"])).rejects.toThrow("would not arrive as it is");
  expect(isTornDown).toBe(true);
});

test("one object may be emitted under several keys, to a combiner that changes it", async () => {
  const job = defineJob({
    map(line, emit) {
      const [first, second, amount] = line.split(" ");
      const value = { total: Number(amount) };
      emit(first, value);
      emit(second, value);
    },
    combine: (a, b) => Object.assign(a, { total: a.total + b.total }),
  });
  expect((await testJob(job, ["red green 1", "red blue 10"])).output).toEqual([
    ["blue", { total: 10 }],
    ["green", { total: 1 }],
    ["red", { total: 11 }],
  ]);
});

test.for([
  ["a late emit", { map: (line, emit) => void setTimeout(() => emit(line), 100) }, "after its map had returned"],
  [
    "NaN in JSON",
    { output: jsonLines(), map: (_, emit) => emit({ mean: NaN }) },
    "mean, NaN, is not a JSON number",
  ],
  [
    "reduce's values as they are",
    { map: (line, emit) => emit(line, 1), reduce: (key, values, emit) => emit(key, values) },
    "Emit [...value]",
  ],
  [
    "a row without its partition",
    { output: csv({ partitionBy: ["day"] }), map: (n, emit) => emit({ n }) },
    "day, undefined, is missing",
  ],
  ["a line break in a line", { map: (line, emit) => emit(line, "b\nc") }, "has a line break"],
  ["a tab in a key", { map: (_, emit) => emit("a\tb", 1) }, "has a tab"],
  [
    "a value that misses its column",
    { output: csv({ columns: { n: "int32" } }), map: (_, emit) => emit({ n: 0.5 }) },
    "n, 0.5, is not a whole",
  ],
  [
    "two types in a column",
    { output: parquet(), map: (line, emit) => [line, 1].forEach((n) => emit({ n })) },
    "number and string",
  ],
])("it fails on %s, as a real run does", async ([, definition, message]) => {
  await expect(testJob(defineJob(definition), ["a"])).rejects.toThrow(message);
});
