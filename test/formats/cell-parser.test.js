// Values of each type, read from text as people write it.

import fc from "fast-check";
import { expect, test } from "vitest";
import { createCellParser } from "../../src/formats/cells/cell-parser.ts";
import { parseColumns } from "../../src/formats/descriptor/parse-columns.ts";
import { Decimal } from "../../src/values/decimal.ts";
import { ValueError } from "../../src/values/value-error.ts";
import { seeded } from "../support/arbitraries.js";
import { textsOf } from "../support/fuzz.js";

/** The cell's value, or why it has none. */
function valueIn(type, cell, options) {
  try {
    return createCellParser(parseColumns({ column: type })[0].type, options)(cell);
  } catch (error) {
    if (error instanceof ValueError) return error.message;
    throw error;
  }
}

const numberIn = (cell, decimal = "unknown") => valueIn("number", cell, { decimal });

test("a number is read as it was meant in any country's style, or is refused as ambiguous", () => {
  const styles = fc.constantFrom(".", ".,", ". ", ".'", ",", ",.", ", ", ",\xa0", ",\u202f", ",'");
  const wholes = fc.oneof(fc.nat(2), fc.nat(9999), fc.nat(10 ** 11 - 1));
  const parts = [
    fc.constantFrom("", "-", "\u2212"),
    wholes,
    textsOf([..."0159"], 4),
    fc.constantFrom("", "", "E+03"),
  ];
  const property = fc.property(styles, ...parts, ([mark, separator = ""], sign, whole, fraction, exponent) => {
    const grouped = String(whole).replace(/\B(?=(\d{3})+$)/g, exponent ? "" : separator);
    const cell = sign + grouped + (fraction && mark + fraction) + exponent;
    const meant = Number(`${sign && "-"}${whole}.${fraction}0${exponent}`);
    expect(numberIn(cell, mark)).toBe(meant);
    const hasTwoReadings = /^\D?[1-9]\d?\d?[.,]\d{3}$/.test(cell);
    expect(numberIn(cell)).toEqual(hasTwoReadings ? expect.stringContaining("decimal mark") : meant);
  });
  fc.assert(property, seeded(600));
});

test.for([
  ["0,123", undefined, 0.123],
  ["1 234,567", undefined, 1234.567],
  ["1,234E+03", undefined, 1234],
  ["\u22121,234", undefined, /decimal mark/],
  ["01,234", undefined, /decimal mark/],
  ["1,234 567", undefined, /not a number/],
  ["0.123", ",", /not a number/],
  ["9,007,199,254,740,993", ".", /more digits/],
])("the cell %j, with the decimal mark %j, gives %s", ([cell, decimal, wanted]) => {
  expect(numberIn(cell, decimal)).toEqual(typeof wanted === "number" ? wanted : expect.stringMatching(wanted));
});

test.for([
  ["number", " 1e3 ", 1000],
  ["number", "(1,234.50)", -1234.5],
  ["number", "7.75-", -7.75],
  ["number", "\uff11\uff12\uff0e\uff15", 12.5],
  ["number", "0.10000000000000001", 0.1],
  ["number", "nan", NaN],
  ["number", "-inf", -Infinity],
  ["number", "12345678901234567.89", /more digits/],
  ["number", "1e400", /more digits/],
  ["number", "1e99999999", /limit of/],
  ["number", "12 kg", /not a number/],
  ["number", "2\u00b2", /not a number/],
  ["number", "0x10", /not a number/],
  ["number", "(-1)", /not a number/],
  ["number", "", /is empty.*"number\?"/],
  ["number?", " ", null],
  ["number?", "\\N", null],
  ["float32", "0.1", Math.fround(0.1)],
  ["float32", "16777217", /more digits/],
  ["int32", "12.0", 12],
  ["int32", "+007", 7],
  ["int32", "12.5", /not a whole number/],
  ["int32", "2147483648", /outside the range/],
  ["int64", "9 007 199 254 740 993", 9_007_199_254_740_993n],
  ["decimal(10,2)", "1,234.5", new Decimal("1234.50")],
  ["decimal(10,2)", "1.005", /more than 2 decimals/],
  ["boolean", "Yes", true],
  ["boolean", "f", false],
  ["boolean", "2", /neither/],
  ["string", " a ", " a "],
  ["string?", "", null],
  ["bytes", "aGk=", Buffer.from("hi")],
  ["bytes", "a!", /not base64/],
  ["json", '{"id":9007199254740993}', { id: 9_007_199_254_740_993n }],
  ["json", "{", /not JSON/],
  [{ list: "int32" }, "[1,1.5]", /\[1\], 1.5, is not a whole number/],
  ...[
    "2024-02-29",
    "2024/2/29",
    "20240229",
    "29.02.2024",
    "2/29/2024",
    "29 Feb 2024",
    "29-FEB-2024",
    "Thursday, February 29th, 2024",
    "2024-02-29 00:00:00",
  ].map((cell) => ["date", cell, "2024-02-29"]),
  ["date", "02/02/2024", "2024-02-02"],
  ["date", "01/02/2024", /day and month could be swapped.*dateOrder/],
  ["date", "29/02/24", /two digits/],
  ["date", "29-Feb-24", /two digits/],
  ["date", "29 Feb 2023", /not a day/],
  ["date", "29 Fob 2024", /not a date/],
  ["date", "2024-02-29 13:00", /has a time/],
  ["time", "9:05", "09:05:00"],
  ["time", "12:05\u202fAM", "00:05:00"],
  ["time", "12 p.m.", "12:00:00"],
  ["time", "13:45:00,25", "13:45:00.250"],
  ["time", "13:45 PM", /not a time/],
  ["time", "25:00", /type time/],
  ["time(3)", "13:45:00.0001", /more than 3 digits/],
  ["timestamp", "2024-02-29 13:45", "2024-02-29T13:45:00"],
  ["timestamp", "Feb 29, 2024, 1:45:10 PM", "2024-02-29T13:45:10"],
  ["timestamp", "29.02.2024", "2024-02-29T00:00:00"],
  ["timestamp", "2024-02-29T13:45:00Z", /has a time zone/],
  ["timestamptz", "2024-02-29 13:45:00", /has no time zone/],
  ["timestamptz(3)", "2024-02-29 13:45:00+01", "2024-02-29T12:45:00.000Z"],
  ["timestamptz(3)", "2/29/2024 11:45 PM -0530", "2024-03-01T05:15:00.000Z"],
  ["timestamptz(3)", "Thu, 29 Feb 2024 13:45:00 GMT", "2024-02-29T13:45:00.000Z"],
  ["timestamptz", "2024-02-29 13:45:00 CST", /not a date/],
])("as %j, the cell %j gives %s", ([type, cell, wanted]) => {
  expect(valueIn(type, cell)).toEqual(wanted instanceof RegExp ? expect.stringMatching(wanted) : wanted);
});

test("dateOrder says which of day and month comes first", () => {
  expect(valueIn("date", "01/02/2024", { dateOrder: "dmy" })).toBe("2024-02-01");
  expect(valueIn("date", "01/02/2024", { dateOrder: "mdy" })).toBe("2024-01-02");
  expect(valueIn("date", "13/02/2024", { dateOrder: "mdy" })).toContain('not a date in the order "mdy"');
});

// Quadratic work on this input would take many minutes.
test.for(["number", "int64", "timestamp"])("a million digits are refused as %s", (type) => {
  expect(valueIn(type, `${"1".repeat(1e6)}x`)).toContain("is not a");
});
