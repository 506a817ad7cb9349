import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { anywhere, job } from "../support/anywhere.js";
import { parquetOf, rowsOf, schemaOf } from "../support/parquet.js";
import { countersIn, python } from "../support/sandbox.js";

const copying = (input, output) => job(`input: ${input}, output: ${output}, map: (record, emit) => emit(record)`);
const jsonIn = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const asJsonLines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const countersOf = (stderr) => Object.assign({}, ...Object.values(countersIn(stderr)));

test("CSV that Python wrote is read across splits, and written so that Python reads the same", async () => {
  const rows = Array.from({ length: 300 }, (_, n) => [String(n), `say "${n}",\n${n},"x"\né`, " padded "]);
  const box = anywhere({ "job.ts": copying("csv()", "csv()") });
  const csv = (script, input) => python(`import csv, glob, json, sys\n${script}`, { cwd: box.dir, input });
  csv(
    'csv.writer(open("in", "w", newline="", encoding="utf8")).writerows(json.load(sys.stdin))',
    JSON.stringify([["n", "text", "more"], ...rows]),
  );
  await box.result("--output", "out", "--split-size", "1K");
  const read = csv(
    'print(json.dumps([list(row.values()) for p in sorted(glob.glob("out/part-*.csv")) for row in csv.DictReader(open(p, newline="", encoding="utf8"))]))',
  );
  expect(JSON.parse(read)).toEqual(rows);
  expect(box.parts().length).toBeGreaterThan(3);
});

test("CSV lines that are not data are counted and shown", async () => {
  const box = anywhere({
    in: "Sales in May\nuserId,Total\n1,2\n\n3,4\n\n",
    "job.ts": job("input: csv(), map: (row, emit) => emit(row.userId, row.Total)"),
  });
  const { stderr } = await box.run("--output", "out");
  expect(box.read("out/part-00000")).toBe("1\t2\n3\t4\n");
  expect(stderr).toMatch(/Skipped line 1 of \S+ \(a title: "Sales in May"\), line 4 of \S+ \(an empty row\)\./);
  expect(countersOf(stderr)["CSV lines skipped as not data"]).toBe("2");
});

test("text that a spreadsheet would run is escaped and counted, unless that is turned off", async () => {
  const cells = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "-5", -5, "a=b"];
  const box = anywhere({
    in: asJsonLines(cells.map((cell) => ({ cell }))),
    "job.ts": copying("jsonLines()", "csv()"),
  });
  const { stderr } = await box.run("--output", "out");
  expect(box.read("out/part-00000.csv")).toBe("cell\n'=1+1\n'@SUM(A1)\n'+cmd\n'-2+3\n-5\n-5\na=b\n");
  expect(stderr).toContain("Put ' before 4 cells");
  expect(Object.entries(countersOf(stderr))).toContainEqual([expect.stringMatching(/formula/i), "4"]);

  box.write({ "job.ts": copying("jsonLines()", "csv({ escapeFormulas: false })") });
  expect(await box.result()).toBe(`cell\n${cells.join("\n")}\n`);
});

test("a copy of Parquet through the shuffle keeps its types", async () => {
  const columns = { id: "int32", name: "string?", price: "decimal(9,2)", days: { list: "date" } };
  const rows = Array.from({ length: 40 }, (_, id) => ({
    id,
    name: id % 7 ? `é${id}` : null,
    price: id / 100,
    days: id < 39 ? [] : ["2024-02-29"],
  }));
  const input = await parquetOf(columns, rows.slice(0, 20));
  const box = anywhere({
    "in/1": input,
    "in/2": await parquetOf(columns, rows.slice(20)),
    "job.ts": job(`input: parquet(), output: parquet({ compress: "zstd" }), reducers: 2, partition: (id) => id >> 5,
      map: (row, emit) => emit(row.id, row), reduce: (id, [row], emit) => emit(row)`),
  });
  const { stderr } = await box.run("--output", "out", "--split-size", "8K");
  const parts = ["00000", "00001"].map((number) => box.read(`out/part-${number}.parquet`, null));
  expect([...(await rowsOf(parts[0])), ...(await rowsOf(parts[1]))]).toEqual(rows);
  for (const part of parts) expect((await schemaOf(part)).fields).toEqual((await schemaOf(input)).fields);
  expect(Number(countersOf(stderr)["Launched map tasks"])).toBeGreaterThan(1);
  expect(stderr).not.toContain("must run again");
});

test("a Parquet output with no rows has its input's columns", async () => {
  const input = await parquetOf({ id: "int32" }, [{ id: 1 }]);
  const box = anywhere({ in: input, "job.ts": job(`input: parquet(), output: parquet(), map() {}`) });
  await box.result("--output", "out");
  const part = box.read("out/part-00000.parquet", null);
  expect([await rowsOf(part), (await schemaOf(part)).fields]).toEqual([[], (await schemaOf(input)).fields]);
});

test("whole files come with their path, bytes and text, and output may be compressed", async () => {
  const box = anywhere({
    "in/a": Buffer.from("\ufeffé\nx", "utf16le"),
    "in/empty": "",
    "job.ts": job(`input: wholeFiles(), output: jsonLines({ compress: "gzip" }),
      map: ({ path, bytes, text }, emit) => emit([path, bytes.length, text])`),
  });
  await box.result("--output", "out");
  expect(jsonIn(gunzipSync(box.read("out/part-00000.jsonl.gz", null)).toString())).toEqual([
    [box.path("in/a"), 8, "é\nx"],
    [box.path("in/empty"), 0, ""],
  ]);
});

test("a bad record fails the job with its place, or up to a number of them are set aside", async () => {
  const records = Array.from({ length: 100 }, (_, n) => `{"n":${n}}`)
    .with(4, "{oops")
    .with(90, '{"n":-1}');
  const box = anywhere({
    in: records.join("\n"),
    "job.ts": job(
      `input: jsonLines(), map: ({ n }, emit, { reject }) => n < 0 ? reject("it is negative") : emit("all", 1), combine: (a, b) => a + b`,
    ),
  });
  const refused = await box.run("--output", "out");
  expect(refused.stderr).toMatch(/bad record at line 5 of .*\/in: it is not JSON[^]*--max-bad-records/);

  // Each map has only one bad record.
  const args = ["--output", "out", "--split-size", "400B", "--max-bad-records"];
  expect(await box.run(args, "1")).toMatchObject({ code: 1, stderr: expect.stringContaining("[BAD_RECORD]") });
  expect(box.has("out")).toBe(false);

  const { stderr } = await box.run(args, "2");
  expect([box.parts(), stderr]).toEqual([["all\t98\n"], expect.stringContaining("Set 2 bad records aside")]);
  expect(box.list("out/_bad-records").flatMap((name) => jsonIn(box.read(`out/_bad-records/${name}`)))).toEqual([
    { file: box.path("in"), line: 5, reason: expect.stringContaining("not JSON"), text: "{oops" },
    { file: box.path("in"), line: 91, reason: "it is negative", text: '{"n":-1}' },
  ]);
});
