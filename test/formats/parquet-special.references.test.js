// The types, sizes and features that random tables do not have.

import { expect, test } from "vitest";
import { outcomeOf } from "../support/damage.js";
import { withFooter } from "../support/parquet-parts.js";
import { copyOf, parquetOf, rowsOf, schemaOf } from "../support/parquet.js";
import { referencePython } from "../support/references.js";
import { sandbox } from "../support/sandbox.js";

async function writtenBy(script) {
  const box = sandbox();
  await referencePython(box, script);
  return box.read("in.parquet", null);
}

async function expectExactCopy(file) {
  const box = sandbox({ "in.parquet": file, "copy.parquet": await copyOf(file) });
  const script = `
from parquet_checks import *
answer(
    view_faults("pyarrow", arrow_view("copy.parquet"), arrow_view("in.parquet"))
    + view_faults("DuckDB", duckdb_view(db, "copy.parquet"), duckdb_view(db, "in.parquet"))
)`;
  expect(await referencePython(box, script)).toEqual([]);
}

test("DuckDB's own types and infinities are read and copied", async () => {
  const file = await writtenBy(`db.execute("""copy (select
    interval '1 month 3 days 0.25 seconds' as interval, 'infinity'::timestamp as never, '-infinity'::date as always,
    '-infinity'::timestamp_ns as nanos, '12:00:00+00'::timetz as noon, '24:00:00'::time as midnight,
    'b'::enum('a', 'b') as choice, [null, null] as nulls, map {[1]: 'a'} as by_list
  ) to 'in.parquet'""")`);
  expect(await rowsOf(file)).toEqual([
    {
      interval: { months: 1, days: 3, milliseconds: 250 },
      never: "infinity",
      always: "-infinity",
      // As pyarrow reads it, and as pandas writes its Timestamp.min.
      nanos: "1677-09-21T00:12:43.145224193",
      noon: "12:00:00",
      midnight: "24:00:00",
      choice: "b",
      nulls: [null, null],
      by_list: new Map([[[1], "a"]]),
    },
  ]);
  await expectExactCopy(file);
});

test("the types that only Arrow's own schema tells apart are copied", async () => {
  const file = await writtenBy(`pq.write_table(pa.table({
    "paris": pa.array([1], pa.timestamp("us", "Europe/Paris")),
    "seconds": pa.array([1], pa.timestamp("s")),
    "duration": pa.array([-5], pa.duration("ms")),
    "category": pa.array(["a"]).dictionary_encode(),
    "large": pa.array([["a"]], pa.large_list(pa.large_string())),
    "pair": pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
    "date64": pa.array([86_400_000], pa.date64()),
    "small": pa.array([12], pa.decimal32(5, 1)),
    "view": pa.array(["a"], pa.string_view()),
  }), "in.parquet")`);
  await expectExactCopy(file);
});

test("INT96 keeps its nanoseconds, and is copied as INT96", async () => {
  const file = await writtenBy(`
table = pa.table({"at": pa.array([1_709_208_000_123_456_789, -1, None], pa.timestamp("ns"))})
pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True)`);
  const times = ["2024-02-29T12:00:00.123456789Z", "1969-12-31T23:59:59.999999999Z", null];
  expect(await rowsOf(file)).toEqual(times.map((at) => ({ at })));
  await expectExactCopy(file);
});

test("columns that have only converted types are copied as such", async () => {
  const file = await writtenBy(`db.execute("""copy (select
    timestamp '2024-02-29 12:00' as at, time '12:00' as noon, 1.5::decimal(20, 1) as price, 200::utinyint as small
  ) to 'in.parquet'""")`);
  const older = withFooter(file, ({ schema }) => {
    for (const element of schema) element.logicalType = undefined;
  });
  expect(await rowsOf(older)).toEqual([
    { at: "2024-02-29T12:00:00.000Z", noon: "12:00:00", price: 1.5, small: 200 },
  ]);
  await expectExactCopy(older);
});

test("VARIANT and GEOMETRY are refused by their column's name", async () => {
  const file =
    await writtenBy(`db.execute("""copy (select 1 as id, 1.5::variant as any, 'POINT(1 2)'::geometry as place)
    to 'in.parquet' (geoparquet_version 'none')""")`);
  expect((await schemaOf(file)).unsupported).toEqual(["any", "place"]);
  expect(await rowsOf(file, { id: "int32" })).toEqual([{ id: 1 }]);
  expect((await outcomeOf(rowsOf(file))).message).toContain("the type VARIANT, which the column any of");
});

test.for([
  ["True", "encryption, which the column secret of"],
  ["False", "an encrypted Parquet footer"],
])("encryption is refused, with plaintext_footer=%s", async ([plaintextFooter, cause]) => {
  const file = await writtenBy(`
import base64, pyarrow.parquet.encryption as encryption
class UnwrappedKeys(encryption.KmsClient):
    def wrap_key(self, key, name): return base64.b64encode(key)
settings = encryption.EncryptionConfiguration("a", column_keys={"b": ["secret"]}, plaintext_footer=${plaintextFooter})
factory = encryption.CryptoFactory(lambda _: UnwrappedKeys())
properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
pq.write_table(pa.table({"id": [1], "secret": ["x"]}), "in.parquet", encryption_properties=properties)`);
  expect(await outcomeOf(rowsOf(file))).toEqual({ code: "UNSUPPORTED", message: expect.stringContaining(cause) });
});

test("a file of many pages and row groups has the right values, statistics and filtered counts", async () => {
  const count = 450_000;
  const columns = {
    id: "int64",
    score: "number?",
    word: "string",
    price: "decimal(20,2)",
    tags: { list: "uint32" },
  };
  const scoreOf = (n) => (n % 9 === 0 ? null : n / 4);
  const rows = Array.from({ length: count }, (_, n) => ({
    id: n - 300_000,
    score: n === 7 ? NaN : scoreOf(n),
    word: n % 200_000 < 30_000 ? `é${n % 7}` : `word number ${n}`,
    price: 250_000 - n,
    tags: [n, 2 ** 32 - 1 - n].slice(n % 3),
  }));
  const box = sandbox({ "in.parquet": await parquetOf(columns, rows) });
  const script = `
import random
from parquet_checks import *
wanted = db.sql("""select
    n - 300000 as id,
    case when n = 7 then 'nan'::double when n % 9 != 0 then n / 4 end as score,
    case when n % 200000 < 30000 then 'é' || n % 7 else 'word number ' || n end as word,
    (250000 - n)::decimal(20, 2) as price,
    [n, 4294967295 - n][n % 3 + 1:]::uinteger[] as tags
  from range(${count}) t(n)""")
table = pq.read_table("in.parquet", page_checksum_verification=True)
answer({
    "groups": pq.read_metadata("in.parquet").num_row_groups,
    "missing": [len(wanted.except_(got).fetchall()) for got in (db.read_parquet("in.parquet"), db.from_arrow(table))],
    "rows": table.num_rows,
    "faults": statistics_faults("in.parquet", table) + filter_faults(db, "in.parquet", random.Random(1)),
})`;
  expect(await referencePython(box, script)).toEqual({ groups: 3, missing: [0, 0], rows: count, faults: [] });
});
