import { expect, test } from "vitest";
import { formatDouble, parseDouble, parseLong } from "../../src/util/java-numbers.ts";

const parse = (parser, text) => parser(Buffer.from(`-${text}9`), 1, text.length + 1);

test.for([
  ["+7", 7],
  ["-007", -7],
  ["9223372036854775807", 2n ** 63n - 1n],
  ["-9223372036854775808", -(2n ** 63n)],
  ["9223372036854775808", null],
  ["", null],
  ["-", null],
  [" 1", null],
  ["1.0", null],
])("the long %j", ([text, value]) => expect(parse(parseLong, text)).toBe(value));

test.for([
  ["0.1", 0.1],
  ["-.5", -0.5],
  ["5.", 5],
  ["0.12345678901234567", 0.12345678901234566],
  [" 1e3d ", 1000],
  ["-Infinity", -Infinity],
  ["NaN", NaN],
  [".", null],
  ["1,5", null],
  ["1.2.3", null],
])("the double %j", ([text, value]) => expect(parse(parseDouble, text)).toBe(value));

test.for([
  [0, "0.0"],
  [0.001, "0.001"],
  [0.000_99, "9.9E-4"],
  [9_999_999, "9999999.0"],
  [-1e7, "-1.0E7"],
  [1.5e300, "1.5E300"],
  [Infinity, "Infinity"],
])("%d prints as %s", ([value, text]) => expect(formatDouble(value)).toBe(text));
