import { expect, test } from "vitest";
import { anywhere, job } from "../support/anywhere.js";
import { countersIn } from "../support/sandbox.js";

const linesIn = (text) => text.split("\n").slice(0, -1);
/** Each number below `count` once, well mixed. */
const shuffled = (count) => Array.from({ length: count }, (_, index) => (index * 7919) % count);

test("keys come in their natural order, and values of every kind arrive as they left, in input order", async () => {
  const keys = [
    -1e9,
    -0.5,
    2,
    10,
    "",
    "10",
    "2",
    "é",
    "\uffff",
    "😀",
    [1, "b"],
    ["a"],
    ["a", -1],
    ["a", 9],
    ["a", 10],
    ["a\0"],
  ];
  const box = anywhere({
    in: keys
      .toReversed()
      .map((key) => JSON.stringify(key))
      .join("\n"),
    "job.ts": job(`input: jsonLines(), output: jsonLines(),
      map(key, emit) { for (const value of [0.1, "a\\tb\\n", null, { deep: [true] }, Uint8Array.of(0, 255)]) emit(key, value); },
      reduce: (key, values, emit) => emit([key, ...[...values].map((v) => v instanceof Uint8Array ? [...v] : v)])`),
  });
  expect(linesIn(await box.result("--split-size", "30B")).map((line) => JSON.parse(line))).toEqual(
    keys.map((key) => [key, 0.1, "a\tb\n", null, { deep: [true] }, [0, 255]]),
  );
});

test("a secondary sort keeps each group with one reducer, and in order", async () => {
  const box = anywhere({
    in: shuffled(600).join("\n"),
    "job.ts": job(`map: (line, emit) => emit([line % 20, -line], +line), groupBy: 1,
      reduce: ([group], values, emit) => emit(group, [...values].join())`),
  });
  await box.result("--output", "out", "--reducers", "3", "--split-size", "500B");
  const groupOf = (group) => Array.from({ length: 30 }, (_, index) => group + 20 * (29 - index));
  expect(box.parts().map((part) => part !== "")).toEqual([true, true, true]);
  expect(new Set(linesIn(box.parts().join("")))).toEqual(
    new Set(Array.from({ length: 20 }, (_, group) => `${group}\t${groupOf(group).join()}`)),
  );
});

test("a partitioner chooses each key's part", async () => {
  const box = anywhere({
    in: "5\n1\n4\n3\n",
    "job.ts": job(
      `map: (line, emit) => emit(+line, "x"), partition: (key, reducers) => key % reducers, reducers: 3`,
    ),
  });
  await box.result("--output", "out");
  expect(box.parts()).toEqual(["3\tx\n", "1\tx\n4\tx\n", "5\tx\n"]);
});

test.for([
  ["mixed", shuffled(20_000)],
  ["already sorted", Array.from({ length: 20_000 }, (_, index) => index)],
])("a total order of %s input gives parts of about one size that follow one another", async ([, numbers]) => {
  const box = anywhere({
    in: numbers.join("\n"),
    "job.ts": job(`map(line, emit, { count }) { count("lines"); emit(+line); }, order: "total"`),
  });
  const { stderr } = await box.run("--output", "out", "--reducers", "4", "--split-size", "30K");
  expect(linesIn(box.parts().join("")).map(Number)).toEqual(numbers.toSorted((a, b) => a - b));
  expect(box.parts().map((part) => Math.abs(linesIn(part).length / 5000 - 1) < 0.15)).toEqual([
    true,
    true,
    true,
    true,
  ]);
  expect(Object.values(countersIn(stderr))).toContainEqual({ lines: "20000" });
});

test("one key with more than a sort buffer of values is spilled, and streamed in order", async () => {
  const box = anywhere({
    in: "one line\n",
    "job.ts":
      job(`map(line, emit) { for (let n = 0; n < 150_000; n++) emit("hot", String(n).padEnd(1000)); emit("last", "0"); },
      reduce(key, values, emit) { let n = 0; for (const value of values) if (+value === n) n++; emit(key, n); }`),
  });
  expect(await box.result()).toBe("hot\t150000\nlast\t1\n");
});

test("a combiner that is not commutative gives the same as none, however the input is split", async () => {
  const box = anywhere({
    in: shuffled(500).join("\n"),
    "job.ts": job(`map: (line, emit) => emit(line % 3, [+line]), combine: (a, b) => a.concat(b)`),
  });
  const expected = [0, 1, 2].map(
    (key) =>
      `${key}\t[${shuffled(500)
        .filter((n) => n % 3 === key)
        .join()}]\n`,
  );
  expect(await box.result("--split-size", "300B")).toBe(expected.join(""));
});

test("several inputs have their own formats and mappers, and their values come in the job's order", async () => {
  const box = anywhere({
    "z.csv": "id,name\n1,Ada\n2,Bo\n",
    "a.jsonl": '{"id":2,"n":5}\n{"id":1,"n":6}\n{"id":2,"n":7}\n',
    "job.ts": job(`inputs: {
        names: from(csv({ columns: { id: "number", name: "string" } }), (row, emit) => emit(row.id, row.name)),
        orders: from(jsonLines(), (order, emit) => emit(order.id, order.n)),
      },
      reduce: (id, values, emit) => emit([...values].join(" "))`),
  });
  const { stdout } = await box.howdah("run", "job.ts", "--input", "orders=a.jsonl", "names=z.csv");
  expect(stdout).toBe("Ada 6\nBo 5 7\n");
});
