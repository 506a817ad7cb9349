// The references tests compare the writer with pyarrow and DuckDB.

import { expect, test } from "vitest";
import { fromFloat16, toFloat16 } from "../../src/formats/parquet/encodings/float16.ts";
import { createParquetFileOpener } from "../../src/formats/parquet/writer.ts";
import { parseColumns } from "../../src/formats/descriptor/parse-columns.ts";
import { createRowConformer } from "../../src/values/conform.ts";
import { Decimal } from "../../src/values/decimal.ts";
import { footerOf } from "../support/parquet-parts.js";
import { parquetOf, rowsOf, schemaOf, shown } from "../support/parquet.js";

/** Each type, with values as a job sees them without `columns`. */
const SAMPLES = new Map([
  ["boolean", [true, false]],
  ["int8", [-128, 127]],
  ["uint32", [0, 2 ** 32 - 1]],
  ["int64", [-(2n ** 63n), -(2 ** 53 - 1), -1, 2n ** 53n, 2n ** 63n - 1n]],
  ["uint64", [1, 2n ** 64n - 1n]],
  ["number", [0, -0, 0.1, NaN, -Infinity, 5e-324]],
  ["float32", [-0, 0, Math.fround(0.1)]],
  ["decimal(9,2)", [19.99, -0.07]],
  ["decimal(18,0)", [10n ** 18n - 1n, -5]],
  ["decimal(38,10)", [-1.5, 140737.4883553281, new Decimal(1n - 10n ** 38n, 10)]],
  ["string", ["", "\ufeffé\0", "🐘".repeat(40)]],
  ["bytes", [Buffer.alloc(0), Buffer.from([0, 255])]],
  ["uuid", ["00112233-4455-6677-8899-aabbccddeeff"]],
  ["json", [{ id: 2n ** 64n, list: [1.5, null] }, "text"]],
  ["date", ["2024-02-29", "-000001-12-31", "infinity", "-infinity"]],
  ["time(3)", ["00:00:00", "23:59:59.999"]],
  ["time(9)", ["10:11:12.000000001"]],
  ["timestamp", ["2024-07-01T12:00:00", "1969-12-31T23:59:59.999999", "infinity", "-infinity"]],
  ["timestamptz(9)", ["1677-09-21T00:12:43.145224192Z", "2024-02-29T12:00:00.000Z"]],
]);

const cycle = (values, index) => values[index % values.length];

test.for(["snappy", "gzip", "zstd", "none"])("every type comes back from %s, nested too", async (compress) => {
  const columns = {};
  for (const [type] of SAMPLES) {
    columns[type] = type;
    columns[`nested ${type}`] = { list: { struct: { map: { map: ["string", `${type}?`] } }, optional: true } };
  }
  const rows = Array.from({ length: 30 }, (_, index) => {
    const entries = [...SAMPLES].flatMap(([type, values]) => {
      const map = new Map([...values, null].map((value, key) => [String(9 - key), value]));
      return [
        [type, cycle(values, index)],
        [`nested ${type}`, [{ map }, null, { map: new Map() }].slice(index % 4)],
      ];
    });
    return Object.fromEntries(entries);
  });
  const file = await parquetOf(columns, rows, { compress });
  const { fields } = await schemaOf(file);
  expect(fields).toEqual(parseColumns(columns));
  expect(shown(await rowsOf(file))).toEqual(shown(rows));
  expect(shown(await rowsOf(file, columns))).toEqual(shown(rows.map(createRowConformer(fields, "job"))));
});

test("every half-precision float keeps its bits", () => {
  const all = Array.from({ length: 2 ** 16 }, (_, bits) => bits);
  const changed = all.filter((bits) => !Number.isNaN(fromFloat16(bits)) && toFloat16(fromFloat16(bits)) !== bits);
  expect(changed).toEqual([]);
  expect([0x3c00, 0x7bff, 0x8001, 0x7e00].map(fromFloat16)).toEqual([1, 65_504, -(2 ** -24), NaN]);
});

test("a file with no rows has its schema and its metadata", async () => {
  const columns = { id: "int64", tags: { list: "string" } };
  const file = await parquetOf(columns, [], { metadata: { origin: "é" } });
  expect(await schemaOf(file)).toEqual({
    fields: parseColumns(columns),
    unsupported: [],
    metadata: { origin: "é" },
  });
  expect(await rowsOf(file)).toEqual([]);
});

test("a field named __proto__ is a field", async () => {
  const named = (value) => Object.fromEntries([["__proto__", value]]);
  const rows = [named(named("x"))];
  expect(shown(await rowsOf(await parquetOf(named({ struct: named("string") }), rows)))).toEqual(shown(rows));
});

test("rows that share a dictionary's entry share no memory", async () => {
  const row = { bytes: Buffer.from("same"), json: { n: 1 } };
  const [first, second] = await rowsOf(await parquetOf({ bytes: "bytes", json: "json" }, [row, row, row, row]));
  first.bytes.fill(0);
  first.json.n = 2;
  expect(second).toEqual(row);
});

test("a column uses a dictionary if that makes it smaller, until the dictionary is full", async () => {
  const rows = Array.from({ length: 45_000 }, (_, id) => ({
    id,
    country: cycle(["FR", "US"], id),
    late: id < 20_000 ? "same" : String(id).padStart(60),
  }));
  const file = await parquetOf({ id: "int32", country: "string", late: "string" }, rows, { compress: "none" });
  const [id, country, late] = footerOf(file).rowGroups[0].columns.map(({ metadata }) => metadata);
  expect(id.dictionaryPageOffset).toBe(undefined);
  expect(country.compressedBytes).toBeLessThan(rows.length / 7);
  expect(late.dataPageOffset - late.dictionaryPageOffset).toBeLessThan(1.2 * 2 ** 20);
  expect(JSON.stringify(await rowsOf(file)) === JSON.stringify(rows)).toBe(true);
});

test("a row group is written once it has many rows, or many bytes", async () => {
  const groupSizesOf = async (columns, count, rowAt) => {
    const pieces = [];
    const file = (await createParquetFileOpener(parseColumns(columns)))((bytes) => pieces.push(bytes));
    for (let index = 0; index < count; index++) file.write(rowAt(index));
    expect(pieces).toHaveLength(1);
    file.finish();
    return footerOf(Buffer.concat(pieces)).rowGroups.map((group) => group.rowCount);
  };
  expect(await groupSizesOf({ flag: "boolean" }, 200_001, () => ({ flag: true }))).toEqual([200_000, 1]);
  const longRowAt = (index) => ({ text: String(index).padEnd(2 ** 20) });
  expect(await groupSizesOf({ text: "string" }, 66, longRowAt)).toEqual([64, 2]);
});

test("what Parquet cannot hold is refused", async () => {
  const empty = { name: "a", type: { kind: "struct", fields: [], optional: true } };
  await expect(parquetOf([empty], [])).rejects.toThrow("a, a struct with no fields");
  await expect(parquetOf([], [{}])).rejects.toThrow("a row with no columns");
  await expect(parquetOf({ "\ud800": "string" }, [])).rejects.toThrow("half of a surrogate pair");
});
