// The references tests compare the reader with pyarrow and DuckDB. These tests cover files that neither writes.

import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { compressChunk } from "../../src/formats/codecs/snappy-lz4.ts";
import {
  PARQUET_CODEC,
  CONVERTED_TYPE,
  ENCODING,
  PAGE_TYPE,
  PHYSICAL_TYPE,
} from "../../src/formats/parquet/metadata.ts";
import { readParquet } from "../../src/formats/parquet/reader.ts";
import { BadRecord } from "../../src/values/bad-record.ts";
import { Decimal } from "../../src/values/decimal.ts";
import { formatDataType } from "../../src/model/columns/data-type.ts";
import { outcomeOf } from "../support/damage.js";
import { fileOf, footerOf, group, int32s, leaf, levels, page, withFooter } from "../support/parquet-parts.js";
import { copyOf, inputOf, parquetOf, rowsOf, schemaOf } from "../support/parquet.js";

const fixture = (name) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url));
const reasonsOf = (rows) => rows.map((row) => (row instanceof BadRecord ? row.message : row));
const sized = (...values) => Buffer.concat(values.flatMap((bytes) => [int32s(bytes.length), bytes]));
const LIST = { convertedType: CONVERTED_TYPE.list };
const MAP = { convertedType: CONVERTED_TYPE.map };
const TEXT = { type: PHYSICAL_TYPE.byteArray, convertedType: CONVERTED_TYPE.utf8 };

test("what release 0.1.0 wrote is read whole, and so is a copy of it", async () => {
  const file = fixture("stored/output-0.1.0.parquet");
  const rows = Array.from({ length: 40 }, (_, n) => ({
    id: n,
    price: n + 0.5,
    name: n % 3 ? `é${n % 5}` : null,
    even: n % 2 === 0,
    blob: Buffer.from([n, 255]),
    tags: { list: [n, "x"] },
    at: new Date(n * 1000).toISOString(),
    nothing: null,
  }));
  expect(await rowsOf(file)).toEqual(rows);
  expect(await rowsOf(await copyOf(file))).toEqual(rows);
});

test("the encodings and codecs that Howdah does not write are read", async () => {
  const rows = await rowsOf(fixture("encodings.parquet"));
  expect(rows).toHaveLength(40);
  expect(rows[39]).toEqual({
    delta: -(39n ** 11n),
    lengths: "éééé",
    prefixes: "row 39",
    split: 9.75,
    flags: true,
    words: ["a", null, "b"],
    prices: new Map([["39", 0.39]]),
  });
});

test("wherever a file is split, each row is read once", async () => {
  const file = fixture("encodings.parquet");
  const columns = { prefixes: "string" };
  const whole = await rowsOf(file, columns);
  const second = footerOf(file).rowGroups[1].columns[0].metadata.dataPageOffset;
  for (const cut of [1, 4, 5, second - 1, second, second + 1, file.length - 1]) {
    const before = await rowsOf(file, columns, { start: 0, length: cut });
    const after = await rowsOf(file, columns, { start: cut, length: file.length - cut });
    expect([...before, ...after]).toEqual(whole);
  }
});

describe("older shapes of nested types", () => {
  // Each file has two rows: the first with the values 1 and 2, and the second empty.
  const twoRows = [page(3, Buffer.concat([levels(1, [0, 1, 0]), levels(1, [1, 1, 0]), int32s(1, 2)]))];
  const n = leaf("required", "n");
  const listOf = (repeated) => group("required", "a", [repeated], LIST);
  const structs = [{ n: 1 }, { n: 2 }];
  const entries = group("repeated", "map", [n, leaf("required", "m")]);

  test.for([
    ["a repeated value", leaf("repeated", "a"), "list<int32>", [1, 2]],
    ["a repeated group", group("repeated", "a", [n]), "list<struct<n: int32>>", structs],
    ["a list of two levels", listOf(leaf("repeated", "n")), "list<int32>", [1, 2]],
    ["Avro's list", listOf(group("repeated", "array", [n])), "list<struct<n: int32>>", structs],
    ["Thrift's list", listOf(group("repeated", "a_tuple", [n])), "list<struct<n: int32>>", structs],
    ["Hive's list", listOf(group("repeated", "bag", [n])), "list<int32>", [1, 2]],
    ["a map with no values", group("required", "a", [group("repeated", "map", [n])], MAP), "list<int32>", [1, 2]],
  ])("%s", async ([, column, type, first]) => {
    const file = fileOf([column], 2, [twoRows]);
    expect(formatDataType((await schemaOf(file)).fields[0].type)).toBe(type);
    expect(await rowsOf(file)).toEqual([{ a: first }, { a: [] }]);
  });

  test("a list whose element has two fields", async () => {
    const rows = await rowsOf(fileOf([listOf(entries)], 2, [twoRows, twoRows]));
    expect(rows[0].a).toEqual([1, 2].map((value) => ({ n: value, m: value })));
  });

  test("a map that is annotated as MAP_KEY_VALUE", async () => {
    const column = group("required", "a", [entries], { convertedType: CONVERTED_TYPE.mapKeyValue });
    const rows = await rowsOf(fileOf([column], 2, [twoRows, twoRows]));
    expect(rows).toEqual([{ a: new Map([1, 2].map((value) => [value, value])) }, { a: new Map() }]);
  });

  test("a list of lists, each of two levels", async () => {
    const column = listOf(group("repeated", "inner", [leaf("repeated", "n")], LIST));
    const body = Buffer.concat([levels(2, [0, 2, 1]), levels(2, [2, 2, 1]), int32s(1, 2)]);
    expect(await rowsOf(fileOf([column], 1, [[page(3, body)]]))).toEqual([{ a: [[1, 2], []] }]);
  });

  test("a row that goes on in later pages", async () => {
    const pageOf = (level, value) => page(1, Buffer.concat([levels(1, [level]), levels(1, [1]), int32s(value)]));
    const file = fileOf([leaf("repeated", "a")], 2, [[pageOf(0, 1), pageOf(1, 2), pageOf(1, 3), pageOf(0, 4)]]);
    expect(await rowsOf(file)).toEqual([{ a: [1, 2, 3] }, { a: [4] }]);
  });
});

test("levels in the deprecated BIT_PACKED encoding are read", async () => {
  const body = Buffer.concat([Buffer.from([0b1010_0000]), int32s(1, 2)]);
  const pages = [page(3, body, { data: { definitionEncoding: ENCODING.bitPacked } })];
  expect(await rowsOf(fileOf([leaf("optional", "a")], 3, [pages]))).toEqual([{ a: 1 }, { a: null }, { a: 2 }]);
});

test("a chunk may be longer than it states by its dictionary's header, as early Java wrote it", async () => {
  const rows = Array.from({ length: 9 }, () => ({ a: "same" }));
  const file = await parquetOf({ a: "string" }, rows, { compress: "none" });
  const headerBytes = file.indexOf(sized(Buffer.from("same"))) - "PAR1".length;
  const shortenedBy = (bytes) =>
    withFooter(file, ({ rowGroups }) => (rowGroups[0].columns[0].metadata.compressedBytes -= bytes));
  expect(await rowsOf(shortenedBy(headerBytes))).toEqual(rows);
  expect((await outcomeOf(rowsOf(shortenedBy(headerBytes + 1)))).code).toBe("INPUT_CORRUPT");
});

test("a page of version 2 that says it is not compressed is read whether it is or not", async () => {
  const dataV2 = {
    valueCount: 2,
    encoding: ENCODING.plain,
    definitionBytes: 0,
    repetitionBytes: 0,
    isCompressed: false,
  };
  for (const body of [int32s(1, 2), Buffer.from(compressChunk("snappy", int32s(1, 2)))]) {
    const pages = [page(2, body, { type: PAGE_TYPE.dataV2, dataV2, uncompressedBytes: 8 })];
    expect(await rowsOf(fileOf([leaf("required", "a")], 2, [pages], PARQUET_CODEC.snappy))).toEqual([
      { a: 1 },
      { a: 2 },
    ]);
  }
});

test("LZ4 is read with Hadoop's frames and without", async () => {
  const compressed = (bytes) => Buffer.from(compressChunk("lz4", bytes));
  const bigEndian = (number) => int32s(number).swap32();
  const framed = (bytes) => [bigEndian(compressed(bytes).length), compressed(bytes)];
  const hadoop = [bigEndian(8), ...framed(int32s(1)), ...framed(int32s(2)), bigEndian(4), ...framed(int32s(3))];
  for (const body of [Buffer.concat(hadoop), compressed(int32s(1, 2, 3))]) {
    const file = fileOf(
      [leaf("required", "a")],
      3,
      [[page(3, body, { uncompressedBytes: 12 })]],
      PARQUET_CODEC.lz4,
    );
    expect(await rowsOf(file)).toEqual([{ a: 1 }, { a: 2 }, { a: 3 }]);
  }
});

test("an INT96 that overflowed in Spark is read as Spark reads it, and is copied", async () => {
  // Spark adds the microseconds of the Julian days before 1970, in 64 bits, and then divides.
  const julianMicros = BigInt.asIntN(64, 9_100_000_000_000_000_001n + 2_440_588n * 86_400_000_000n);
  const value = Buffer.alloc(12);
  value.writeBigInt64LE((julianMicros % 86_400_000_000n) * 1000n);
  value.writeInt32LE(Number(julianMicros / 86_400_000_000n), 8);
  const file = fileOf([leaf("required", "a", { type: PHYSICAL_TYPE.int96 })], 1, [[page(1, value)]]);
  expect(await rowsOf(file)).toEqual([{ a: "+290337-07-10T01:46:40.000001Z" }]);
  expect((await copyOf(file, { compress: "none" })).includes(value)).toBe(true);
});

describe("a value that cannot be kept makes only its own row a bad record", () => {
  test("text that is not UTF-8, which can still be read as bytes", async () => {
    const values = [Buffer.from("\ufeffa\ufffd"), Buffer.from([0x61, 0xff]), Buffer.from("b")];
    const file = fileOf([leaf("required", "a", TEXT)], 3, [[page(3, sized(...values))]]);
    expect(reasonsOf(await rowsOf(file))).toEqual([
      { a: "\ufeffa\ufffd" },
      "its a, 'a\ufffd', is not UTF-8",
      { a: "b" },
    ]);
    expect(await rowsOf(file, { a: "bytes" })).toEqual(values.map((a) => ({ a })));
  });

  test("a key that occurs twice", async () => {
    const column = group(
      "required",
      "a",
      [group("repeated", "e", [leaf("required", "k"), leaf("required", "v")])],
      MAP,
    );
    const pages = [page(3, Buffer.concat([levels(1, [0, 1, 0]), levels(1, [1, 1, 1]), int32s(7, 7, 8)]))];
    const rows = await rowsOf(fileOf([column], 2, [pages, pages]));
    expect(reasonsOf(rows)).toEqual(["its a's key, 7, occurs twice in one map", { a: new Map([[8, 8]]) }]);
  });

  test("a time that no day has", async () => {
    const column = leaf("required", "a", { convertedType: CONVERTED_TYPE.timeMillis });
    const rows = await rowsOf(fileOf([column], 2, [[page(2, int32s(-1, 1))]]));
    expect(reasonsOf(rows)).toEqual(["its a, -1, is not a time of day", { a: "00:00:00.001" }]);
  });

  test("a value that does not fit its declared type", async () => {
    const file = await parquetOf({ id: "int64?" }, [{ id: 2n ** 53n + 1n }, { id: null }, { id: 1 }]);
    const rows = await rowsOf(file, { id: "number" });
    expect(reasonsOf(rows)).toEqual([
      "its id, 9007199254740993n, has more digits than a number keeps",
      "its id, null, is null",
      { id: 1 },
    ]);
    expect(rows[0].remedy).toContain("int64");
  });
});

describe("columns", () => {
  const stored = { day: "date", at: "timestamptz", price: "decimal(10,2)", id: "int64" };
  const row = { day: "2024-02-29", at: "2024-02-29T12:00:00.000Z", price: 19.9, id: 7 };

  test("may be other types that hold the values", async () => {
    const file = await parquetOf(stored, [row]);
    expect(await rowsOf(file, { day: "string", at: "string", price: "number", id: "number" })).toEqual([row]);
    expect(await rowsOf(file, { price: "string", id: "decimal(5,1)", at: "timestamptz(9)" })).toEqual([
      { price: "19.90", id: new Decimal("7.0"), at: "2024-02-29T12:00:00.000000000Z" },
    ]);
  });

  test("may be none, and may be missing if they are optional", async () => {
    const file = await parquetOf(stored, [row, row]);
    expect(await rowsOf(file, [])).toEqual([{}, {}]);
    expect(await rowsOf(file, { note: "string?" })).toEqual([{ note: null }, { note: null }]);
    await expect(rowsOf(file, { note: "string" })).rejects.toMatchObject({
      code: "INPUT_UNCLEAR",
      remedy: "It has: day, at, price, id.",
    });
  });

  test("leave other columns, and a struct's other fields, unread", async () => {
    const noise = Buffer.from(Array.from({ length: 50_000 }, (_, index) => index % 251));
    const columns = { blob: "bytes", person: { struct: { id: "int32", photo: "bytes" } } };
    const file = await parquetOf(columns, [{ blob: noise, person: { id: 1, photo: noise } }], { compress: "none" });
    const input = inputOf(file);
    let bytesRead = 0;
    const read = (into, position) => {
      bytesRead += into.length;
      return input.read(into, position);
    };
    const id = { name: "id", type: { kind: "integer", bits: 32, signed: true, optional: false } };
    const wanted = [{ name: "person", type: { kind: "struct", fields: [id], optional: false } }];
    const rows = [];
    const split = { file: { size: file.length }, start: 0, length: file.length };
    await readParquet({ ...input, read }, split, wanted, async (batch) => rows.push(...batch.records));
    expect(rows).toEqual([{ person: { id: 1 } }]);
    expect(bytesRead).toBeLessThan(2000);
  });

  test("parse another writer's JSON, which is text without them", async () => {
    const column = leaf("required", "a", { type: PHYSICAL_TYPE.byteArray, convertedType: CONVERTED_TYPE.json });
    const text = '{ "n": 9007199254740993 }';
    const file = fileOf([column], 1, [[page(1, sized(Buffer.from(text)))]]);
    expect(await rowsOf(file)).toEqual([{ a: text }]);
    expect(await rowsOf(file, { a: "json" })).toEqual([{ a: { n: 9007199254740993n } }]);
  });
});

test.for([
  ["LZO compression", ({ rowGroups }) => (rowGroups[0].columns[1].metadata.codec = PARQUET_CODEC.lzo)],
  ["encryption", ({ rowGroups }) => (rowGroups[0].columns[1].encryption = {})],
  ["another file", ({ rowGroups }) => (rowGroups[0].columns[1].filePath = "other.parquet")],
  ["GEOGRAPHY", ({ schema }) => (schema[2].logicalType = { geography: {} })],
  ["the annotation date", ({ schema }) => (schema[2].convertedType = CONVERTED_TYPE.date)],
  ["two columns share", ({ schema }) => (schema[3].name = Buffer.from("odd"))],
])("a column with %s fails only a read that wants it", async ([cause, change]) => {
  const row = { id: 1, odd: Buffer.from("x"), last: true };
  const file = withFooter(await parquetOf({ id: "int32", odd: "bytes", last: "boolean" }, [row]), change);
  const { fields, unsupported } = await schemaOf(file);
  expect(fields.map(({ name }) => name)).not.toContain("odd");
  expect(unsupported).toEqual(["odd"]);
  expect(await rowsOf(file, { id: "int32" })).toEqual([{ id: 1 }]);
  const { code, message } = await outcomeOf(rowsOf(file));
  expect(code).toBe("UNSUPPORTED");
  expect(message).toMatch(new RegExp(`${cause}.*the column odd of in.parquet`));
});
