import fc from "fast-check";
import { expect, test } from "vitest";
import { collectFolderTexts, resolveFolderValues, inferFolderType } from "../../src/formats/rows/folder-columns.ts";
import { toPartitionPath, parsePartitionValues } from "../../src/formats/rows/hive-partitions.ts";
import { RowSpool } from "../../src/formats/output/row-spool.ts";
import { parseColumns } from "../../src/formats/descriptor/parse-columns.ts";
import { formatDataType } from "../../src/model/columns/data-type.ts";
import { seeded } from "../support/arbitraries.js";
import { textsOf } from "../support/fuzz.js";
import { sandbox } from "../support/sandbox.js";

test("any name and text come back from their folder", () => {
  const texts = textsOf([..."a/=%41 ._+é\n\\😀", "null", "__HIVE_DEFAULT_PARTITION__"], 5);
  const holds = (name, text) => {
    const folders = toPartitionPath({ [name]: text }, [name]);
    expect(folders).toMatch(/^[^_./][^/]*\/$/);
    expect([...parsePartitionValues(`/out/${folders}part`)]).toEqual([[name, text]]);
  };
  fc.assert(fc.property(texts.filter(Boolean), fc.option(texts), holds), seeded(500));
});

test.for([
  ["/run=1/t/a=1/batch/b=2/f", "/run=1/t", "a,b"],
  ["/run=1/t/a=1/b=2/f", "/run=1/t/a=1/b=2/f", "a,b"],
  ["/out/day=1.steps/count/f", "/out/day=1.steps/count", ""],
  ["s3://bucket/t/a=1/name=x.csv", "s3://bucket/t", "a"],
])("the file %s, read as part of %s, has the folder columns %j", ([path, base, names]) => {
  expect([...collectFolderTexts([path], [base]).keys()].join()).toBe(names);
});

test.for([
  [["2023", "-1", "9007199254740993"], "int64?"],
  [["1", "1.5"], "number?"],
  [["true", "false"], "boolean?"],
  [["2024-02-29"], "date?"],
  [["007", "123"], "string?"],
  [["1.10"], "string?"],
  [["1e3"], "string?"],
])("folders with the values %j are of the type %s", ([texts, type]) => {
  expect(formatDataType(inferFolderType(new Set(texts), undefined))).toBe(type);
});

test("a declared column takes its folder's value whatever the case of its name, or the folder is named", () => {
  const valuesIn = (path) =>
    resolveFolderValues(path, parseColumns({ storeid: "string" }), parseColumns({ storeId: "int64" }));
  expect(valuesIn("/t/storeid=007/f")).toEqual(new Map([["storeId", 7n]]));
  expect(() => valuesIn("/t/storeid=x/f")).toThrow(
    "/t/storeid=x/f is in a folder whose storeId, 'x', is not of the type",
  );
});

test("rows that outgrow the spool's memory come back by partition, in their order", () => {
  const box = sandbox();
  const spool = new RowSpool(box.path("spool"), (error) => error);
  const padding = "x".repeat(1000);
  for (let n = 0; n < 40_000; n++) spool.add(String(n % 10_000), [n, padding]);
  expect(box.has("spool")).toBe(true);
  const partitions = Array.from(spool.partitions(), ([name, rows]) => `${name}: ${Array.from(rows, ([n]) => n)}`);
  spool.close();
  expect(partitions).toEqual(
    Array.from({ length: 10_000 }, (_, n) => `${n}: ${[n, n + 10_000, n + 20_000, n + 30_000]}`),
  );
  expect(box.list()).toEqual([]);
});

test("a task writes up to 100,000 partitions", () => {
  const spool = new RowSpool(sandbox().path("spool"), (error) => error);
  for (let n = 0; n < 100_000; n++) spool.add(String(n), n);
  spool.add("0", 0);
  expect(() => spool.add("one more", 0)).toThrow("limit of 100,000 partitions");
});
