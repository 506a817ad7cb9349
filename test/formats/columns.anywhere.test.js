// Whole jobs whose values must arrive exactly, and whose parts must agree on their columns.

import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { anywhere, job } from "../support/anywhere.js";
import { countersIn } from "../support/sandbox.js";

const copying = (input, output) => job(`input: ${input}, output: ${output}, map: (record, emit) => emit(record)`);
const filesIn = (box, folder) =>
  readdirSync(box.path(folder), { recursive: true })
    .filter((name) => /part-\d+/.test(name))
    .toSorted();

/** Reads a folder with a second job, and returns its rows as JSON Lines. */
async function readBack(box, folder, format) {
  box.write({ "read.ts": copying(format, "jsonLines()") });
  const { code, stdout, stderr } = await box.howdah("run", "read.ts", "--input", folder);
  expect(code, stderr).toBe(0);
  return stdout;
}

test("64-bit ids stay apart as keys, and are written with their digits", async () => {
  const ids = ["7", "1234567890123456789", "1234567890123456790"];
  const box = anywhere({
    in: [...ids, ids[1]].map((id) => `{"id":${id},"price":0.10000000000000000001}\n`).join(""),
    "job.ts": job(
      `input: jsonLines(), output: jsonLines(), map: ({ id, price }, emit) => emit(id, price), combine: (a, b) => a.plus(b)`,
    ),
  });
  expect(await box.result()).toBe(
    `{"key":7,"value":0.10000000000000000001}
{"key":${ids[1]},"value":0.20000000000000000002}
{"key":${ids[2]},"value":0.10000000000000000001}
`,
  );
});

test("a minimum that starts from Infinity is the same with one map and with several", async () => {
  const box = anywhere({
    "in/1": "n/a\n",
    "in/2": "5\n",
    "job.ts": job(`map: (line, emit) => emit("least", { n: Number(line) || Infinity }),
      combine: (a, b) => ({ n: Math.min(a.n, b.n) })`),
  });
  expect([await box.result(), await box.result("--split-size", "8B")]).toEqual(Array(2).fill('least\t{"n":5}\n'));
});

test.for([
  ["Parquet", "parquet()", '{"id":1,"note":null,"price":10}\n{"id":2,"note":"x","price":10.5}\n'],
  ["CSV", "csv()", '{"id":"1","note":"","price":"10"}\n{"id":"2","note":"x","price":"10.5"}\n'],
])("%s parts have the same columns, although each task saw different ones", async ([, format, rows]) => {
  const box = anywhere({
    "in/0": "\n",
    "in/1": '{"id":1,"note":null,"price":10}\n',
    "in/2": '{"price":10.5,"note":"x","id":2}\n',
    "in/3": '{"late":true}\n',
    "job.ts": job(`input: jsonLines(), output: ${format}, map(row, emit, { count }) { count("rows"); emit(row); }`),
  });
  const { code, stderr } = await box.run("--output", "out", "--split-size", "64B");
  expect([code, countersIn(stderr)["The Job's Own"]], stderr).toEqual([0, { rows: "3" }]);
  expect(filesIn(box, "out").map((name) => name.slice(0, 10))).toEqual(["part-00001", "part-00002", "part-00003"]);
  const read = await readBack(box, "out", format);
  expect(read.replaceAll(/,"late":[^}]*/g, "").startsWith(rows), read).toBe(true);
  expect(read.match(/^{"id":.*"note":.*"price":.*"late":.*}$/gm)).toHaveLength(3);
});

test("rows of cells need no names, and a value that a spooled row cannot hold is named by its field", async () => {
  const box = anywhere({ in: '["a",1]\n["b"]\n', "job.ts": copying("jsonLines()", "csv({ header: false })") });
  expect(await box.result()).toBe("a,1\nb\n");
  box.write({ in: '{"a":1,"b":"\\ud83d"}\n' });
  expect((await box.run("--retries", "0")).stderr).toMatch(/the field b, .* has half of a surrogate pair/);
});

test("types that conflict between tasks fail the job, which names the column", async () => {
  const box = anywhere({
    "in/1": '{"n":1}\n',
    "in/2": '{"n":"n/a"}\n',
    "job.ts": copying("jsonLines()", "parquet()"),
  });
  const { code, stderr } = await box.run("--output", "out", "--split-size", "64B");
  expect([code, box.has("out")]).toEqual([1, false]);
  expect(stderr).toContain('column "n" has values of different types: number and string');
});

test("a job that emits other columns each time ends with an error, and not with parts that differ", async () => {
  const box = anywhere({
    "in/1": "a\n",
    "in/2": "b\n",
    "job.ts": job(`output: csv(), map: (line, emit) => emit({ [crypto.randomUUID()]: line })`),
  });
  const { code, stderr } = await box.run("--output", "out", "--split-size", "64B");
  expect([code, box.has("out"), stderr]).toEqual([
    1,
    false,
    expect.stringContaining("still have different columns"),
  ]);
});

const PLACES = ["FR", "a/b=c%41", "", null, "NULL", "__HIVE_DEFAULT_PARTITION__", "12"];
const SALES = PLACES.map((place, n) => `${JSON.stringify({ n, _place: place, year: 2023 + (n % 2) })}\n`);

test.for([
  ["parquet", ""],
  ["jsonLines", ""],
  ["csv", `columns: { n: "int32", _place: "string?", year: "int32" },`],
])("%s is partitioned into folders, which are columns again when it is read", async ([kind, columns]) => {
  const format = `${kind}({ ${columns} partitionBy: ["_place", "year"] })`;
  const box = anywhere({ in: SALES.join(""), "job.ts": copying("jsonLines()", format) });
  await box.result("--output", "out");
  expect(box.list("out")).toEqual([
    "%5Fplace=",
    "%5Fplace=%4EULL",
    "%5Fplace=%5F_HIVE_DEFAULT_PARTITION__",
    "%5Fplace=12",
    "%5Fplace=FR",
    "%5Fplace=__HIVE_DEFAULT_PARTITION__",
    "%5Fplace=a%2Fb%3Dc%2541",
    "_SUCCESS",
  ]);
  expect((await readBack(box, "out", format)).split(/(?<=\n)/).toSorted()).toEqual(SALES);
  expect(await readBack(box, "out/%5Fplace=12/year=2023", format)).toBe(SALES.at(-1));
});

test.for([
  ["lines()", "\ufeffé"],
  [`csv({ encoding: "windows-1252" })`, { a: "é€" }],
])("%s reads back the start of its own output", async ([format, record]) => {
  const box = anywhere({ in: JSON.stringify(record), "job.ts": copying("jsonLines()", format) });
  await box.result("--output", "out");
  expect(JSON.parse(await readBack(box, "out", format))).toEqual(record);
});

test("text output is compressed with zstd, and read again by its suffix", async () => {
  const box = anywhere({ in: SALES.join(""), "job.ts": copying("jsonLines()", `jsonLines({ compress: "zstd" })`) });
  await box.result("--output", "out");
  expect(box.read("out/part-00000.jsonl.zst", null).toString("hex", 0, 4)).toBe("28b52ffd");
  expect(await readBack(box, "out", "jsonLines()")).toBe(SALES.join(""));
});

test("JSON Lines with columns is converted to their types, and a value that does not fit is a bad record", async () => {
  const columns = `{ id: "int64", price: "decimal(5,2)", blob: "bytes?", stock: { map: ["int32", "date"] } }`;
  const box = anywhere({
    in: '{"id":"7","price":1.5,"blob":"AP8=","stock":{"2":"2024-02-29"},"other":0}\n{"id":8,"price":1.505,"stock":{}}\n',
    "job.ts": job(`input: jsonLines({ columns: ${columns} }),
      map: ({ id, price, blob, stock, ...rest }, emit) => emit([typeof id, price, blob[1], stock.get(2), rest])`),
  });
  const { stdout, stderr } = await box.run("--max-bad-records", "1");
  expect(stdout).toBe("bigint\t1.50\t255\t2024-02-29\t{}\n");
  expect(stderr).toContain('"line":2,"reason":"its price, 1.505, has more than 2 decimals"');
});
