// Whole jobs between files that pyarrow and DuckDB write and read.

import { expect, test } from "vitest";
import { job } from "../support/anywhere.js";
import { seeded } from "../support/arbitraries.js";
import { referencePython } from "../support/references.js";
import { sandbox } from "../support/sandbox.js";

const { seed: firstSeed, numRuns } = seeded(12);
const seeds = Array.from({ length: numRuns }, (_, index) => firstSeed + index);

const IMPORTS = `
import datetime, decimal, glob, pyarrow.dataset as ds
from parquet_checks import *
from random_tables import RandomTable
`;
const copying = (input, output) => job(`input: ${input}, output: ${output}, map: (row, emit) => emit(row)`);

async function run(box, file, input, output, ...more) {
  const { code, stderr } = await box.howdah("run", file, "--input", input, "--output", output, ...more);
  expect(code, stderr).toBe(0);
}

test("a job that copies random tables keeps their types and values, through the shuffle too", async () => {
  const box = sandbox({
    "map.ts": copying("parquet()", "parquet()"),
    "shuffle.ts": job(`input: parquet(), output: parquet({ compress: "zstd" }), map: (row, emit) => emit(0, row),
      reduce(key, rows, emit) { for (const row of rows) emit(row); }`),
  });
  const write = `for seed in given: pq.write_table(RandomTable(seed, True).to_arrow(), f"{seed}.parquet")`;
  await referencePython(box, IMPORTS + write, seeds);
  for (const seed of seeds)
    await Promise.all(["map", "shuffle"].map((way) => run(box, `${way}.ts`, `${seed}.parquet`, `${seed}-${way}`)));
  const compare = `
faults = []
for seed in given:
    for way in ["map", "shuffle"]:
        ours, theirs = f"{seed}-{way}/part-00000.parquet", f"{seed}.parquet"
        faults += view_faults(ours, arrow_view(ours), arrow_view(theirs))
        faults += view_faults(ours, duckdb_view(db, ours), duckdb_view(db, theirs))
answer(faults)`;
  expect(await referencePython(box, IMPORTS + compare, seeds)).toEqual([]);
});

test("a file is split between its row groups, and a copy keeps what only its footer's metadata says", async () => {
  const box = sandbox({ "job.ts": copying("parquet()", "parquet()") });
  const write = `
db.execute("copy (select n, 'POINT (1 2)'::geometry as place from range(6000) as numbers(n)) to 'in' (format parquet, row_group_size 2048)")`;
  await referencePython(box, write);
  await run(box, "job.ts", "in", "out", "--split-size", "1K");
  expect(box.list("out")).toEqual(["_SUCCESS", "part-00000.parquet", "part-00001.parquet", "part-00002.parquet"]);
  const read = `answer([db.sql(f"select typeof(place), place::text, sum(n) from read_parquet('{path}') group by all").fetchall() for path in ["in", "out/*.parquet"]])`;
  const [original, copy] = await referencePython(box, read);
  expect([copy, copy[0][0]]).toEqual([original, expect.stringContaining("GEOMETRY")]);
});

const SALES = `
db.execute("""create table sales as select
  n as id, 9007199254740993 * (n % 1000) as big, (n * 1.01)::decimal(12, 2) as price,
  (n * 1234567.000000123456789)::decimal(38, 15) as exact, n / 7 as ratio,
  timestamp '2024-02-28 23:59:59.999999' + to_seconds(n) as local,
  date '2024-02-27' + (n % 3)::int as day, ['FR', 'a/b c=%41', 'é', null][n % 4 + 1] as place
  from range(500) as numbers(n)""")
def differences(query): return db.sql(f"(from sales except all {query}) union all ({query} except all from sales)").fetchall()
`;
const COLUMNS = `{ id: "int64", big: "int64", price: "decimal(12,2)", exact: "decimal(38,15)", ratio: "number",
  local: "timestamp", day: "date", place: "string?" }`;

test("partitions that DuckDB and pyarrow write are read, and those that Howdah writes are read by both", async () => {
  const box = sandbox({ "job.ts": copying("parquet()", `parquet({ partitionBy: ["place", "day"] })`) });
  const write = `
db.execute("copy sales to 'duckdb' (format parquet, partition_by (day, place))")
pq.write_to_dataset(db.sql("from sales").to_arrow_table(), "arrow", partition_cols=["day", "place"])`;
  await referencePython(box, IMPORTS + SALES + write);
  for (const writer of ["duckdb", "arrow"])
    await run(box, "job.ts", writer, `${writer}-out`, "--split-size", "200K");
  const compare = `
results = []
for folder in ["duckdb-out", "arrow-out"]:
    names = "id, big, price, exact, ratio, local, day::date, place"
    db.register("from_arrow", ds.dataset(folder, partitioning="hive").to_table())
    results += [differences(f"select {names} from '{folder}/*/*/*.parquet'"), differences(f"select {names} from from_arrow")]
    results.append(len({pq.read_schema(part).to_string() for part in glob.glob(f"{folder}/*/*/*.parquet")}))
answer(results)`;
  expect(await referencePython(box, IMPORTS + SALES + compare)).toEqual([[], [], 1, [], [], 1]);
});

test("DuckDB's CSV and JSON become Parquet, CSV and JSON that it reads as the same table", async () => {
  const typed = (kind, more = "") => `${kind}({ columns: ${COLUMNS}, ${more} })`;
  const box = sandbox({
    "a.ts": copying(typed("csv"), "parquet()"),
    "b.ts": copying(typed("jsonLines"), typed("csv", `compress: "zstd"`)),
    "c.ts": copying("parquet()", `jsonLines({ compress: "zstd" })`),
  });
  const write = `
db.execute("copy sales to 'in.csv'")
open("in.jsonl", "w").writelines(json.dumps(row, default=str) + "\\n" for row in db.sql("from sales").to_arrow_table().to_pylist())`;
  await referencePython(box, IMPORTS + SALES + write);
  await run(box, "a.ts", "in.csv", "a", "--split-size", "10K");
  await run(box, "b.ts", "in.jsonl", "b", "--split-size", "10K");
  await run(box, "c.ts", "a", "c");
  const compare = `
types = {name: type for name, type, *_ in db.sql("describe sales").fetchall()}
lines = pa.input_stream("c/part-00000.jsonl.zst").read().decode().splitlines()
exact = [json.loads(line, parse_float=decimal.Decimal) for line in lines]
answer([
    {name: type for name, type, *_ in db.sql("describe from 'a/*.parquet'").fetchall()} == types,
    differences("from 'a/*.parquet'"),
    differences(f"from read_csv('b/*.csv.zst', types={types})"),
    [(row["big"], row["price"], row["exact"]) for row in exact] == db.sql("select big, price, exact from sales").fetchall(),
])`;
  expect(await referencePython(box, IMPORTS + SALES + compare)).toEqual([true, [], [], true]);
});

test("DuckDB's glob of an output reads the job's rows and nothing else", async () => {
  const box = sandbox({ "job.ts": copying("jsonLines()", "jsonLines()"), "in.jsonl": '{"a":1}\n{"a":2}\n' });
  await run(box, "job.ts", "in.jsonl", "out");
  const read = `answer([db.sql(f"from read_json('{glob}')").fetchall() for glob in ["out/*", "out/**/part-*"]])`;
  const rows = [[1], [2]];
  expect(await referencePython(box, read)).toEqual([rows, rows]);
});
