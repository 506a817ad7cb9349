import fc from "fast-check";
import { expect, test } from "vitest";
import { csv, tsv } from "../../src/sdk/formats.ts";
import { createConformer } from "../../src/values/conform.ts";
import { Decimal } from "../../src/values/decimal.ts";
import { formatTime, formatTimestamp } from "../../src/values/temporal.ts";
import { COUNTER, Counters } from "../../src/model/counters.ts";
import { seeded } from "../support/arbitraries.js";
import { fieldsOf, readCsv, rowsIn, writeCsv } from "../support/csv.js";
import { textsOf } from "../support/fuzz.js";
import { python, sandbox } from "../support/sandbox.js";

const NAMES = ["a", "A", "b", " b", "a,b", "a;b", 'q"', "x\ny", "__proto__", "1", "sep=;", "\ufeffc"];
const texts = fc.oneof(
  textsOf([...'"",;\t|\n\r \\a1é', "\ufeff", "\ufffd", "sep=", "\\N"], 4),
  fc.constantFrom("", "a", "A", "b"),
);
const finite = fc.oneof(
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.constantFrom(1.234, -12.345, 1000, 0.5, -0),
);
const decimals = (digits, scale) =>
  fc
    .oneof(fc.bigInt(1n - 10n ** digits, 10n ** digits - 1n), fc.constantFrom(1234n, 10n ** (digits - 1n) + 1n))
    .map((unscaled) => new Decimal(unscaled, scale));
const nanos = fc.integer({ min: 0, max: 86_400e9 - 1 });
const timestamps = (zoned) =>
  fc
    .record({ days: fc.integer({ min: -90_000, max: 90_000 }), nanos, zoned: fc.constant(zoned) })
    .map(formatTimestamp);
const bytes = fc.uint8Array({ maxLength: 3 });

/** Each type, with its values. */
const TYPES = [
  ["string", texts],
  ["boolean", fc.boolean()],
  ["number", fc.oneof(finite, fc.constantFrom(NaN, Infinity, -Infinity))],
  ["float32", fc.float()],
  ["int32", fc.integer()],
  ["int64", fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)],
  ["uint64", fc.bigInt(0n, 2n ** 64n - 1n)],
  ["decimal(6,3)", decimals(6n, 3)],
  ["decimal(38,10)", decimals(38n, 10)],
  [
    "date",
    fc.oneof(
      fc.constant("-infinity"),
      fc.date({ noInvalidDate: true }).map((date) => date.toISOString().split("T")[0]),
    ),
  ],
  ["time(9)", nanos.map((each) => formatTime(each))],
  ["timestamp(9)", timestamps(false)],
  ["timestamptz(9)", timestamps(true)],
  ["uuid", fc.uuid()],
  ["bytes", bytes],
  ["json", fc.oneof(texts, finite, fc.record({ a: fc.array(texts, { maxLength: 2 }), b: fc.constant(2n ** 70n) }))],
  [{ list: "decimal(17,17)?" }, fc.array(fc.option(decimals(17n, 17)), { maxLength: 2 })],
  [
    { map: ["int64", "bytes"] },
    fc.array(fc.tuple(fc.bigInt(0n, 2n ** 62n), bytes), { maxLength: 2 }).map((pairs) => new Map(pairs)),
  ],
  [{ struct: { n: "number", s: "string?" } }, fc.record({ n: finite, s: fc.option(texts) })],
];
const optional = ([type, values]) => [
  typeof type === "string" ? `${type}?` : { ...type, optional: true },
  fc.option(values, { freq: 2 }),
];
const types = fc
  .tuple(fc.oneof(fc.constant(TYPES[0]), fc.constantFrom(...TYPES)), fc.boolean())
  .map(([type, isOptional]) => (isOptional ? optional(type) : type));

const options = fc.record(
  {
    delimiter: fc.constantFrom(",", ";", "\t", "|", " "),
    header: fc.constant(false),
    decimal: fc.constantFrom(".", ","),
    quotes: fc.boolean(),
    escape: fc.constant("\\"),
  },
  { requiredKeys: [] },
);
const usualOptions = fc.constantFrom(
  {},
  { header: false },
  { delimiter: "\t" },
  { delimiter: "\t", header: false },
);

const tables = fc
  .uniqueArray(fc.tuple(fc.constantFrom(...NAMES), types), {
    minLength: 1,
    maxLength: 3,
    selector: ([name]) => name,
  })
  .chain((list) => {
    const columns = Object.entries(Object.fromEntries(list));
    return fc.record({
      columns: fc.constant(Object.fromEntries(columns.map(([name, [type]]) => [name, type]))),
      rows: fc.array(fc.tuple(...columns.map(([, [, values]]) => values)), { maxLength: 4 }),
    });
  });

test("a format with columns reads back exactly what it wrote, or refuses to write it", async () => {
  const box = sandbox();
  const counts = { read: 0, refused: 0 };
  const holds = async ({ columns, rows }, chosen, splitBytes) => {
    const format = csv({ columns, ...chosen });
    const conformers = fieldsOf(format).map(({ type }) => createConformer(type, "job"));
    const values = rows.map((row) => row.map((value, index) => conformers[index](value)));
    let text;
    try {
      text = writeCsv(format, values);
    } catch (error) {
      expect(error.message).toMatch(/without quotes|several rows|repeat of the header|naming the delimiter/);
      counts.refused++;
      return;
    }
    const { rows: read, skippedLines } = await readCsv(text, format, splitBytes, box);
    expect(read.map((row) => (typeof row === "string" ? row : Object.values(row)))).toStrictEqual(values);
    expect(skippedLines).toBe(0);
    counts.read++;
  };
  await fc.assert(
    fc.asyncProperty(tables, fc.oneof(usualOptions, options), fc.constantFrom(0, 9), holds),
    seeded(600),
  );
  expect(counts.read).toBeGreaterThan(4 * counts.refused);
});

test("without columns, text is read back under the names that were written", async () => {
  const box = sandbox();
  const untyped = fc
    .uniqueArray(fc.constantFrom("Name", "name", "userId", "a|b", "Full Name"), { minLength: 1, maxLength: 3 })
    .chain((names) =>
      fc.tuple(fc.constant(names), fc.array(fc.tuple(...names.map(() => texts)), { maxLength: 4 })),
    );
  const formats = fc.constantFrom(csv(), tsv({ quotes: true }));
  const property = fc.asyncProperty(untyped, formats, async ([names, rows], format) => {
    const read = await rowsIn(writeCsv(format, rows, { names }), format, 0, box);
    expect(read.map((row) => names.map((name) => row[name]))).toEqual(rows);
  });
  await fc.assert(property, seeded(150));
});

test("Python's csv module reads the cells that were written", () => {
  const rows = fc.sample(fc.tuple(texts, texts), seeded(300));
  const script = `import csv, io, json, sys
print(json.dumps(list(csv.reader(io.StringIO(sys.stdin.buffer.read().decode(), newline="")))))`;
  const input = writeCsv(csv(), rows, { names: ["a", "b"] });
  expect(JSON.parse(python(script, { input }))).toEqual([["a", "b"], ...rows]);
});

test.for([
  ["a row like the header", csv({ columns: { a: "string", b: "string" } }), ["a", "b"], '"a",b'],
  ["an empty string and null", csv({ columns: { a: "string?", b: "string?" } }), ["", null], '"",'],
  ["1.234 among semicolons", csv({ columns: { a: "number", b: "int32" }, delimiter: ";" }), [1.234, 1], "1.2340;1"],
  ["a decimal comma", csv({ decimal: "," }), [1.5, new Decimal("2.50")], '"1,5","2,50"'],
  ["numbers that JSON lacks", csv(), [NaN, -Infinity, 2n ** 70n], "NaN,-Infinity,1180591620717411303424"],
  ["other values", tsv(), [new Date(0), Buffer.from("hi"), [1, true]], "1970-01-01T00:00:00.000Z\taGk=\t[1,true]"],
  ["backslash escapes", csv({ escape: "\\" }), ['a"\\', "b\\"], '"a\\"\\\\",b\\'],
])("%s is written in the expected form", ([, format, values, line]) => {
  expect(writeCsv(format, [values], { names: ["a", "b"] }).split("\n")[1]).toBe(line);
});

test.for([
  ["half of a surrogate pair", csv(), "\ud83d"],
  ["a tab where there are no quotes", tsv({ quotes: false }), "x\ty"],
  ["lines that could be rows", tsv(), "x\n2\ty"],
])("%s is refused, with its column", ([, format, value]) => {
  expect(() => writeCsv(format, [[1, value]], { names: ["id", "note"] })).toThrow("The field note");
});

test("formulas are escaped and counted, and text that cannot call a function is not", () => {
  const formulas = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", " =A1", "-1|x", "\uff1d1"];
  const harmless = ["+44 20 7946", "+1 (555) 010-2030", "-", "--", "-5", "-1.5%", "=", "a=b"];
  const counters = new Counters();
  const rows = [...formulas, ...harmless].map((text) => [text]);
  const text = writeCsv(csv({ header: false, delimiter: "," }), rows, { escapesFormulas: true, counters });
  expect(text.split("\n")).toEqual([...formulas.map((formula) => `'${formula}`), ...harmless, ""]);
  expect(counters.get(COUNTER.escapedFormulas)).toBe(formulas.length);
});

test("values of other types than text are never escaped", () => {
  const format = csv({ header: false, columns: { bytes: "bytes", day: "date" } });
  expect(writeCsv(format, [[Buffer.from("+abc", "base64"), "-infinity"]], { escapesFormulas: true })).toBe(
    "+abc,-infinity\n",
  );
});
