// Seeded random tables go between Howdah, pyarrow and DuckDB. random_tables.py makes them.

import { beforeAll, afterAll, describe, expect, test } from "vitest";
import { createRowConformer } from "../../src/values/conform.ts";
import { narrowDecimal, narrowInteger } from "../../src/values/numbers.ts";
import { seeded } from "../support/arbitraries.js";
import { copyOf, parquetOf, rowsOf, schemaOf, shown } from "../support/parquet.js";
import { referencePython } from "../support/references.js";
import { sandbox } from "../support/sandbox.js";

const CODECS = ["snappy", "gzip", "zstd", "none"];
const { seed: firstSeed, numRuns } = seeded(60);
const seeds = Array.from({ length: numRuns }, (_, index) => firstSeed + index);

const IMPORTS = `
from parquet_checks import *
from random_tables import RandomTable
tables = ((seed, RandomTable(seed, given["portable"])) for seed in given["seeds"])
faults = []
`;

/** Converts the JSON of random_tables.py to the values that a job sees without `columns`. */
function jobValueOf(type, value) {
  if (value === null) return null;
  switch (type.kind) {
    case "list":
      return value.map((element) => jobValueOf(type.element, element));
    case "map":
      return new Map(value.map(([key, element]) => [jobValueOf(type.key, key), jobValueOf(type.value, element)]));
    case "struct":
      return Object.fromEntries(
        type.fields.map((field) => [field.name, jobValueOf(field.type, value[field.name])]),
      );
    case "integer":
      return narrowInteger(BigInt(value));
    case "decimal":
      return narrowDecimal(BigInt(value), type.scale);
    case "float":
      return Number(value);
    case "bytes":
      return Buffer.from(value, "hex");
    default:
      return value;
  }
}

function tableOf({ seed, fields, columns }) {
  const rowAt = (row) => fields.map(({ name, type }, index) => [name, jobValueOf(type, columns[index][row])]);
  return { seed, fields, rows: columns[0].map((_, row) => Object.fromEntries(rowAt(row))) };
}

describe.for([
  { portable: false, title: "all of Arrow's range" },
  { portable: true, title: "what DuckDB holds too" },
])("tables of $title", ({ portable }) => {
  const cleanUps = [];
  let box;
  let tables;
  const run = (script) => referencePython(box, IMPORTS + script, { seeds, portable });
  const fileOf = (seed, writer) => box.read(`${seed}-${writer}.parquet`, null);

  beforeAll(async () => {
    box = sandbox({}, "work", (cleanUp) => cleanUps.push(cleanUp));
    const made = await run(`
made = []
for seed, table in tables:
    pq.write_table(table.to_arrow(), f"{seed}-plain.parquet", store_schema=False)
    write_with_random_options(table.to_arrow(), f"{seed}-arrow.parquet", table.random)
    made.append({"seed": seed, **table.to_json()})
answer(made)`);
    tables = made.map(tableOf);
  }, 0);
  afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

  test("what pyarrow writes is read, with and without columns", async () => {
    for (const { seed, fields, rows } of tables) {
      const file = fileOf(seed, "arrow");
      const conformed = rows.map(createRowConformer(fields, "job"));
      expect((await schemaOf(file)).fields, `seed ${seed}`).toEqual(fields);
      expect(shown(await rowsOf(file)), `seed ${seed}`).toEqual(shown(rows));
      expect(shown(await rowsOf(file, fields)), `seed ${seed}`).toEqual(shown(conformed));
    }
  });

  test("what Howdah writes has the types, values and statistics of what pyarrow writes", async () => {
    for (const { seed, fields, rows } of tables) {
      const compress = CODECS[seed % CODECS.length];
      box.write({ [`${seed}-howdah.parquet`]: await parquetOf(fields, rows, { compress }) });
    }
    const faults = await run(`
for seed, table in tables:
    ours, theirs = f"{seed}-howdah.parquet", f"{seed}-plain.parquet"
    faults += view_faults(ours, arrow_view(ours), arrow_view(theirs))
    faults += statistics_faults(ours, table.to_arrow())
    if given["portable"]:
        faults += view_faults(ours, duckdb_view(db, ours), duckdb_view(db, theirs))
        faults += filter_faults(db, ours, table.random)
answer(faults)`);
    expect(faults).toEqual([]);
  });

  test("a copy of pyarrow's file is the same to pyarrow", async () => {
    for (const seed of seeds) box.write({ [`${seed}-copy.parquet`]: await copyOf(fileOf(seed, "arrow")) });
    const faults = await run(`
for seed in given["seeds"]:
    # pyarrow fails on some of its own files with tiny pages, so the original's values come from its plain twin.
    original = (list(pq.read_schema(f"{seed}-arrow.parquet")), arrow_view(f"{seed}-plain.parquet")[1])
    faults += view_faults(seed, arrow_view(f"{seed}-copy.parquet"), original)
answer(faults)`);
    expect(faults).toEqual([]);
  });

  if (!portable) return;
  test("what DuckDB writes is read, and a copy is the same to both", async () => {
    await run(`
for seed, table in tables:
    codec = table.random.choice(["uncompressed", "snappy", "gzip", "brotli", "lz4_raw", "zstd"])
    version = "v2" if seed % 2 else "v1"
    db.execute(f"copy (from '{seed}-plain.parquet') to '{seed}-duckdb.parquet' (compression {codec}, parquet_version {version})")`);
    for (const { seed, rows } of tables) {
      expect(shown(await rowsOf(fileOf(seed, "duckdb"))), `seed ${seed}`).toEqual(shown(rows));
      box.write({ [`${seed}-duckdb-copy.parquet`]: await copyOf(fileOf(seed, "duckdb")) });
    }
    const faults = await run(`
for seed in given["seeds"]:
    ours, theirs = f"{seed}-duckdb-copy.parquet", f"{seed}-duckdb.parquet"
    faults += view_faults(ours, duckdb_view(db, ours), duckdb_view(db, theirs))
    # pyarrow fails on some of DuckDB's files of version 2.
    if seed % 2 == 0:
        faults += view_faults(ours, arrow_view(ours), arrow_view(theirs))
answer(faults)`);
    expect(faults).toEqual([]);
  });
});
