import { expect, test } from "vitest";
import { JsonLinesParser } from "../../src/formats/json-lines/reader.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { Decimal } from "../../src/values/decimal.ts";
import { MiB } from "../../src/model/limits.ts";

const parser = new JsonLinesParser(new Wasm(MiB, MiB));
const parse = (text) => parser.parse([text], { text, hasInvalidUtf8: false }, 1).records[0];

test.for([
  ["9007199254740993", 9007199254740993n],
  ["90071992.54740993", new Decimal("90071992.54740993")],
  ["1e400", 10n ** 400n],
  ["1E+400", 10n ** 400n],
  ["1e-400", new Decimal("1e-400")],
])("%s keeps its digits wherever it stands in a line", ([text, value]) => {
  for (const padding of [...Array(100).keys(), MiB]) {
    expect(parse(" ".repeat(padding) + text)).toStrictEqual(value);
    expect(parse(`["${"€".repeat(padding)}",${text}]`)[1]).toStrictEqual(value);
  }
});

test("a number with too many digits is a bad record, and takes no time to refuse", () => {
  expect(parse("[1e999999999]").message).toContain("more than the limit of 10,000 digits");
  expect(parse("9".repeat(10 * MiB)).message).toContain("more than the limit of 10,000 digits");
});
