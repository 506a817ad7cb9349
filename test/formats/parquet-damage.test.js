// Parquet files that are damaged, or are past a limit.

import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteBuilder } from "../../src/formats/parquet/encodings/bytes.ts";
import { PARQUET_CODEC } from "../../src/formats/parquet/metadata.ts";
import { readParquetSchema } from "../../src/formats/parquet/reader.ts";
import { MAX_PARQUET_FOOTER_BYTES, MAX_PARQUET_PAGE_BYTES, MAX_VALUE_DEPTH } from "../../src/model/limits.ts";
import { seeded } from "../support/arbitraries.js";
import { damages, outcomeOf } from "../support/damage.js";
import {
  fileOf,
  footerOf,
  footerStartOf,
  group,
  int32s,
  leaf,
  levels,
  page,
  withFooter,
} from "../support/parquet-parts.js";
import { parquetOf, rowsOf } from "../support/parquet.js";

const encodings = readFileSync(new URL("../fixtures/encodings.parquet", import.meta.url));
const COLUMNS = { n: "int32", name: "string?", tags: { list: "int64" } };
const ROWS = Array.from({ length: 12 }, (_, n) => ({
  n,
  name: n % 4 ? `row ${n % 3}` : null,
  tags: [n, 1].slice(n % 3),
}));

test("any damage gives rows or a named error, and never a crash", async () => {
  const files = [encodings, await parquetOf(COLUMNS, ROWS)];
  const seen = new Set();
  const property = fc.asyncProperty(
    fc.constantFrom(...files),
    damages,
    fc.boolean(),
    async (file, damage, inFooter) => {
      // The trailer is kept right, or most damage would be found there.
      const pages = file.subarray(0, footerStartOf(file));
      const footer = file.subarray(pages.length, -8);
      const damagedFooter = inFooter ? damage(footer) : footer;
      const damagedPages = inFooter ? pages : Buffer.concat([damage(pages), pages], pages.length);
      const damaged = Buffer.concat([
        damagedPages,
        damagedFooter,
        int32s(damagedFooter.length),
        Buffer.from("PAR1"),
      ]);
      const { code = "rows" } = await outcomeOf(rowsOf(damaged));
      seen.add(code);
    },
  );
  await fc.assert(property, seeded(400));
  expect(seen).toEqual(new Set(["rows", "INPUT_CORRUPT", "UNSUPPORTED"]));
});

test("a changed bit anywhere in the pages is noticed, or changes no value", async () => {
  const file = await parquetOf(COLUMNS, ROWS, { compress: "none" });
  const messages = [];
  for (let at = 0; at < footerStartOf(file); at++) {
    const { value, message } = await outcomeOf(rowsOf(Buffer.from(file.with(at, file[at] ^ (1 << (at % 8))))));
    if (value) expect(value).toEqual(ROWS);
    else messages.push(message);
  }
  expect(messages).toContain(
    "The input in.parquet is corrupt, or is not Parquet: in its column name, a page's checksum does not match.",
  );
});

test("a file whose counts disagree is refused, and gains or loses no row", async () => {
  const file = await parquetOf(
    { n: "int32", tags: { list: "int64" } },
    ROWS.map(({ n, tags }) => ({ n, tags })),
  );
  for (const difference of [-1, 1]) {
    const changeAll = (footer) => {
      footer.rowCount += difference;
      footer.rowGroups[0].rowCount += difference;
      footer.rowGroups[0].columns[0].metadata.valueCount += difference;
    };
    for (const columns of [{ n: "int32" }, { tags: COLUMNS.tags }])
      expect((await outcomeOf(rowsOf(withFooter(file, changeAll), columns))).code).toBe("INPUT_CORRUPT");
    const changeGroup = (footer) => (footer.rowGroups[0].rowCount += difference);
    expect((await outcomeOf(rowsOf(withFooter(file, changeGroup), []))).code).toBe("INPUT_CORRUPT");
  }
});

test("a row group that no split would read is refused", async () => {
  const change = (footer) => (footer.rowGroups[1].columns[0].metadata.dataPageOffset = 2 * encodings.length);
  expect(footerOf(encodings).rowGroups).toHaveLength(2);
  expect((await outcomeOf(rowsOf(withFooter(encodings, change)))).message).toContain("lies outside the file");
});

test("leaves that disagree on a list's length are refused", async () => {
  const column = group("repeated", "a", [leaf("required", "x"), leaf("required", "y")]);
  const pagesOf = (repetitions) => [
    page(3, Buffer.concat([levels(1, repetitions), levels(1, [1, 1, 1]), int32s(1, 2, 3)])),
  ];
  const { message } = await outcomeOf(rowsOf(fileOf([column], 2, [pagesOf([0, 1, 0]), pagesOf([0, 0, 1])])));
  expect(message).toContain("in its column a, the levels");
});

test.for([0, 3, 11, 100])("a file that is cut to %d bytes is refused", async (length) => {
  expect((await outcomeOf(rowsOf(encodings.subarray(0, length)))).code).toBe("INPUT_CORRUPT");
});

test("a page over the limit is refused", async () => {
  const pages = [page(1, int32s(1), { uncompressedBytes: MAX_PARQUET_PAGE_BYTES + 1 })];
  expect(await outcomeOf(rowsOf(fileOf([leaf("required", "a")], 1, [pages], PARQUET_CODEC.gzip)))).toEqual({
    code: "UNSUPPORTED",
    message:
      "Howdah does not support a Parquet page over the limit of 256 MiB, which the column a of in.parquet has.",
  });
});

test("a footer over the limit is refused unread", async () => {
  const trailer = Buffer.concat([int32s(MAX_PARQUET_FOOTER_BYTES + 1), Buffer.from("PAR1")]);
  const input = { path: "in.parquet", read: async (into) => trailer.copy(into) };
  const { message } = await outcomeOf(readParquetSchema(input, 2 * MAX_PARQUET_FOOTER_BYTES));
  expect(message).toContain("footer over the limit of 128 MiB");
});

test("a few bytes that stand for a row of two billion nulls are refused", async () => {
  const count = 2e9;
  const runsOf = (...runs) => {
    const builder = new ByteBuilder();
    for (const [length, level] of runs) {
      builder.varint(2 * length);
      builder.byte(level);
    }
    return Buffer.concat([int32s(builder.length), builder.bytes]);
  };
  const column = group("repeated", "a", [leaf("optional", "x")]);
  const body = Buffer.concat([runsOf([1, 0], [count - 1, 1]), runsOf([count, 1])]);
  const { message } = await outcomeOf(rowsOf(fileOf([column], 1, [[page(count, body)]])));
  expect(message).toContain("a row over the limit of 256 MiB, which the column a[].x");
});

test("lists may be nested up to the limit, and a schema that is far deeper is refused", async () => {
  let type = "int32";
  let value = 1;
  for (let depth = 0; depth < MAX_VALUE_DEPTH; depth++) {
    type = { list: type };
    value = [value];
  }
  const file = await parquetOf({ a: type }, [{ a: value }]);
  expect(JSON.stringify(await rowsOf(file))).toBe(JSON.stringify([{ a: value }]));
  const deepen = (footer) => (footer.schema = Array.from({ length: 20_000 }, () => footer.schema[1]));
  expect((await outcomeOf(rowsOf(withFooter(file, deepen)))).message).toContain("deeper than the limit of 500");
});
