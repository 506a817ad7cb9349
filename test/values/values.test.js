// Numbers, times and JSON between text and a job, and values against their columns' types.

import fc from "fast-check";
import { expect, test } from "vitest";
import { parseColumns } from "../../src/formats/descriptor/parse-columns.ts";
import { createRowConformer } from "../../src/values/conform.ts";
import { Decimal } from "../../src/values/decimal.ts";
import { parseJson, toJson } from "../../src/values/json.ts";
import { formatNumber, narrowDecimal, parseNumber } from "../../src/values/numbers.ts";
import * as temporal from "../../src/values/temporal.ts";
import { seeded } from "../support/arbitraries.js";
import { python } from "../support/sandbox.js";

const decimals = fc
  .tuple(fc.bigInt(-(10n ** 30n), 10n ** 30n), fc.nat(12))
  .map(([digits, scale]) => new Decimal(digits, scale));

test("a Decimal's arithmetic agrees with Python's", () => {
  const cases = fc.sample(
    fc.tuple(
      decimals,
      decimals.filter(({ unscaled }) => unscaled !== 0n),
      fc.nat(6),
    ),
    seeded(300),
  );
  const script = `import json, sys
from decimal import *
setcontext(Context(prec=200, rounding=ROUND_HALF_UP))
text = lambda n: format(n + 0, "f")
def results(a, b, step): return [text(a + b), text(a - b), text(a * b), text((a / b).quantize(step)), text(a.quantize(step)), int(a.compare(b))]
print(json.dumps([results(Decimal(a), Decimal(b), Decimal(1).scaleb(-scale)) for a, b, scale in json.load(sys.stdin)]))`;
  const ours = cases.map(([a, b, scale]) => [
    ...[a.plus(b), a.minus(b), a.times(b), a.dividedBy(b, scale), a.round(scale)].map(String),
    a.compare(b),
  ]);
  expect(ours).toEqual(JSON.parse(python(script, { input: JSON.stringify(cases) })));
});

test("a Decimal is never rounded or concatenated by accident", () => {
  const price = new Decimal("19.90");
  expect([`${price}`, Number(price), String(new Decimal(0.1).plus(0.2))]).toEqual(["19.90", 19.9, "0.3"]);
  expect(1 + parseNumber("0.10000000000000001")).toBe(1.1);
  const long = new Decimal("12345678901234567.01");
  expect([price > 19, long.toNumber()]).toEqual([true, 12345678901234568]);
  expect(() => long < long.plus("0.01")).toThrow("more digits than a number keeps");
  expect(() => 1 + price).toThrow("Use its plus");
  expect(() => new Decimal("1e999999999")).toThrow("limit of 10,000 digits");
  expect(() => new Decimal("12 kg")).toThrow("not a decimal number");
});

test.for([
  ["19.99", 19.99],
  ["9007199254740991", 9007199254740991],
  ["9007199254740992", 9007199254740992n],
  ["-1234567890123456789", -1234567890123456789n],
  ["1.500000000000000000000", 1.5],
  ["1e22", 1e22],
  ["9.9999999999999992e+22", 1e23],
  ["0.10000000000000001", new Decimal("0.10000000000000001")],
  ["900000000000000.12", new Decimal("900000000000000.12")],
  ["0.12345678901234567890", new Decimal("0.12345678901234567890")],
  ["10000000000000000.00", new Decimal("10000000000000000.00")],
  ["1e400", 10n ** 400n],
  ["-1E-400", new Decimal("-1e-400")],
])("the number %s keeps its digits in JSON, at any depth", ([text, value]) => {
  expect(parseNumber(text)).toStrictEqual(value);
  expect(parseJson(text)).toStrictEqual(value);
  const parsed = parseJson(`{"a\\"${text}":[${text} ,"${text}"],"__proto__":${text}}`);
  expect(Object.entries(parsed)).toStrictEqual([
    [`a"${text}`, [value, text]],
    ["__proto__", value],
  ]);
  expect(parseJson(toJson(parsed))).toStrictEqual(parsed);
});

test("any double, and any decimal, comes back from its text with the same value", () => {
  const doubles = fc.double({ noNaN: true, noDefaultInfinity: true });
  fc.assert(
    fc.property(doubles, (double) => Object.is(parseJson(toJson([double]))[0], double)),
    seeded(2000),
  );
  const holds = (decimal) => {
    expect(decimal.compare(formatNumber(narrowDecimal(decimal.unscaled, decimal.scale)))).toBe(0);
    expect(decimal.compare(toJson(parseJson(String(decimal))))).toBe(0);
  };
  fc.assert(fc.property(decimals, holds), seeded(2000));
});

test("JSON output has a form for each value, or names the field that has none", () => {
  class Point {
    x = 1n;
  }
  const record = {
    bytes: [Uint8Array.of(0, 255)],
    at: new Date(0),
    map: new Map([
      [2, "b"],
      [1, "a"],
    ]),
    point: new Point(),
    no: undefined,
  };
  expect(toJson(record)).toBe(
    '{"bytes":["AP8="],"at":"1970-01-01T00:00:00.000Z","map":{"2":"b","1":"a"},"point":{"x":1}}',
  );
  for (const value of [
    NaN,
    -Infinity,
    new Set(),
    [1].values(),
    new Error("no"),
    new (class {})(),
    new Date(NaN),
    () => {},
    new Map([
      [1, 1],
      ["1", 2],
    ]),
  ])
    expect(() => toJson({ a: [{ b: value }] })).toThrow("The field a[0].b,");
});

test("timestamps agree with Date, and keep nanoseconds and years beyond its range", () => {
  const agrees = (date) => {
    const timestamp = temporal.fromEpochTicks(BigInt(date.getTime()), 3, true);
    expect(temporal.formatTimestamp(timestamp)).toBe(date.toISOString());
    expect(temporal.parseTimestamp(date.toISOString())).toEqual(timestamp);
  };
  fc.assert(fc.property(fc.date({ noInvalidDate: true }), agrees), seeded(1000));
  const returns = (ticks, digits, zoned) => {
    const text = temporal.formatTimestamp(temporal.fromEpochTicks(ticks, digits, zoned));
    expect(temporal.toEpochTicks(temporal.parseTimestamp(text), digits)).toBe(ticks);
  };
  fc.assert(
    fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n), fc.constantFrom(3, 6, 9), fc.boolean(), returns),
    seeded(1000),
  );
});

const conformed = (type, value, origin = "job") =>
  createRowConformer(parseColumns({ c: type }), origin)({ c: value }).c;

test.for([
  ["int64", 5, 5n],
  ["int64", "-9223372036854775808", -(2n ** 63n)],
  ["int32", 5n, 5],
  ["decimal(10,2)", 19.9, new Decimal("19.90")],
  ["number", new Decimal("19.90"), 19.9],
  ["number", parseNumber("0.10000000000000001"), 0.1],
  ["number", parseNumber("1.000000000000000056e-01"), 0.1],
  ["string", 2n ** 53n + 1n, "9007199254740993"],
  ["string?", undefined, null],
  ["date", new Date("2024-02-29"), "2024-02-29"],
  ["timestamp(9)", "2024-07-01 12:00:00.000000001", "2024-07-01T12:00:00.000000001"],
  ["timestamptz", "2024-03-01T01:00:00+02:00", "2024-02-29T23:00:00.000000Z"],
  ["timestamp(9)", "2262-04-11T23:47:16.854775807", "2262-04-11T23:47:16.854775807"],
  ["time", "10:11", "10:11:00"],
  [{ map: ["int32", { list: "int64?" }] }, { 7: [1, null] }, new Map([[7, [1n, null]]])],
])("a column of the type %j takes a value in any exact form", ([type, given, value]) => {
  expect(conformed(type, given)).toStrictEqual(value);
});

test.for([
  ["int32", 2 ** 31, "c, 2147483648, is outside the range of int32"],
  ["int64", 1.5, "is not a whole number"],
  ["int64", 2 ** 60, "too large for a number to have kept its digits"],
  ["decimal(10,2)", 0.1 + 0.2, "has more than 2 decimals"],
  ["decimal(3,2)", 10, "is outside the range"],
  ["number", 2n ** 53n + 1n, "has more digits than a number keeps"],
  ["number", parseNumber("900000000000000.12"), "has more digits than a number keeps"],
  ["number", parseNumber("0.12345678901234567890"), "has more digits than a number keeps"],
  ["float32", 0.1, "has more digits than a float32 keeps"],
  ["string", null, "is null"],
  ["date", "2023-02-29", "is not of the type date"],
  ["date", new Date(1), "is not of the type date"],
  ["timestamp", "2024-07-01T12:00:00Z", "has a time zone"],
  ["timestamptz", "2024-07-01T12:00:00", "has no time zone"],
  ["timestamp", "2024-07-01T12:00:00.000000001", 'Use "timestamp(9)"'],
  ["timestamp(9)", "9999-12-31T00:00:00", "is outside the range"],
  [{ list: { struct: { a: "int32" } } }, [{ a: 1 }, { a: 1, b: 2 }], "c[1].b, 2, has no place among the columns a"],
])("a column of the type %j refuses what it would change", ([type, given, message]) => {
  expect(() => conformed(type, given)).toThrow(message);
});

test("bytes and Dates become JSON text only where the job has declared JSON", () => {
  expect(conformed("json", [1, new Date(0)])).toEqual([1, "1970-01-01T00:00:00.000Z"]);
  expect(() => conformed("json", [1, { at: new Date(0) }], "inferred")).toThrow("JSON would change its type");
});

test.for([
  ["integer", 'A type is "string"'],
  ["boolen", 'Did you mean "boolean"'],
  ["decimal(39,2)", "up to 38 digits"],
  [{ map: ["string?", "string"] }, "cannot be null"],
  [{ struct: {} }, "names with their types"],
])("%j is refused as a column's type, with a remedy", ([type, remedy]) => {
  expect(() => parseColumns({ c: type })).toThrow(
    expect.objectContaining({ remedy: expect.stringMatching(remedy) }),
  );
});
