// The columns that an output gets when its job declares none.

import fc from "fast-check";
import { expect, test } from "vitest";
import { ShapeObserver } from "../../src/formats/rows/shape-observer.ts";
import { parseColumns } from "../../src/formats/descriptor/parse-columns.ts";
import { createRowConformer } from "../../src/values/conform.ts";
import { Decimal } from "../../src/values/decimal.ts";
import { formatDataType } from "../../src/model/columns/data-type.ts";
import { inferColumns } from "../../src/model/columns/infer-columns.ts";
import { mergeShapes } from "../../src/model/columns/row-shape.ts";
import { inferenceResult } from "../../src/protocol/schemas/inference.ts";
import { seeded } from "../support/arbitraries.js";

/** The shape, in the form in which the tracker receives it. */
function shapeOf(rows, input = [], task = 0) {
  const observer = new ShapeObserver(task, input, true);
  for (const row of rows) observer.add(row);
  return inferenceResult.parse(JSON.parse(JSON.stringify({ shape: observer.shape }))).shape;
}

function typeOf(values, inputType) {
  const input = inputType ? parseColumns({ c: inputType }) : [];
  const rows = values.map((c) => ({ c }));
  return formatDataType(inferColumns(shapeOf(rows, input), input)[0].type);
}

const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)]);
const manyNames = Object.fromEntries(Array.from({ length: 201 }, (_, n) => [`word${n}`, n]));

test.for([
  ["whole numbers", [1, 2n ** 53n + 1n, -(2n ** 63n)], "int64?"],
  ["large whole numbers", [1, 2n ** 63n], "uint64?"],
  ["large and negative ones", [-1, 2n ** 63n], "decimal(38,0)?"],
  ["fractions", [10, 10.5, null, NaN], "number?"],
  ["fractions beside exact numbers", [0.125, 2n ** 60n, new Decimal("1.5")], "decimal(38,3)?"],
  ["Dates", [new Date(0)], "timestamptz(3)?"],
  ["text that looks like a date", ["2024-02-29"], "string?"],
  ["nulls", [null, undefined], "null?"],
  ["lists", [[], ["a"]], "list<string?>?"],
  ["objects", [{ a: 1 }, { b: Buffer.of(1) }], "struct<a: int64?, b: bytes?>?"],
  ["maps", [new Map([[1, true]])], "map<int64, boolean?>?"],
  ["tuples", [["a", 1]], "list<json?>?"],
  ["objects that are keyed by data", [manyNames], "json?"],
  ["very deep lists", [nested(40)], `${"list<".repeat(31)}json?${">?".repeat(31)}`],
])("a column of %s gets a type that holds them all", ([, values, type]) => {
  expect(typeOf(values)).toBe(type);
});

test.for([
  ["int32", [1], "int32"],
  ["int32", [1, null], "int32?"],
  ["int32", [1, 2 ** 40], "int64?"],
  ["int32", [1.5], "number?"],
  ["decimal(10,2)?", [19.99, 5], "decimal(10,2)?"],
  ["decimal(10,2)?", [null], "decimal(10,2)?"],
  ["date", ["2024-02-29"], "date"],
  ["date", ["2024-02"], "string?"],
  ["string", [5], "int64?"],
  [{ list: "time" }, [[]], "list<time(6)>"],
  [{ struct: { a: "int8", b: "date" } }, [{ a: 1, c: true }], "struct<a: int8, c: boolean?>"],
])("an input's column of the type %j, with the values %j, becomes %s", ([inputType, values, type]) => {
  expect(typeOf(values, inputType)).toBe(type);
});

test.for([
  [[1, "n/a"], /column "c" has values of different types: number and string/],
  [[NaN, 2n ** 60n], /column "c" has a bigint or a Decimal, and also NaN/],
  [[1e-30, 2n ** 60n], /column "c" has numbers that need more than 38 digits/],
])("values that no one type holds are refused (%#)", ([values, message]) => {
  expect(() => typeOf(values)).toThrow(message);
});

test("columns that are named by numbers keep the input's order", () => {
  const input = ["name", "2024", "2023"].map((name) => ({ name, type: { kind: "string", optional: true } }));
  const columns = inferColumns(shapeOf([{ name: "a", 2024: "b", 2023: "c" }], input), input);
  expect(columns.map(({ name }) => name)).toEqual(["name", "2024", "2023"]);
});

test("the columns do not depend on how rows are divided among tasks, or on which task ends first", () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(null, 1, 300, 0.5, 0.25, 2n ** 60n, new Decimal("1.125")),
      fc.constantFrom(null, null, null, 1, "2024-02-29"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom("a", "b", "c"), tie("value"), { noNullPrototype: true }),
    ),
  }));
  const row = fc.dictionary(fc.constantFrom("a", "b", "c"), value, { noNullPrototype: true });
  const inputs = fc.constantFrom(
    [],
    parseColumns({ a: "int8", b: { struct: { a: "date", b: "number" } }, c: { list: "int32" } }),
  );
  const outcomeOf = (infer) => {
    try {
      return infer();
    } catch (error) {
      return error.code;
    }
  };
  const holds = (tasks, input, turns) => {
    const whole = outcomeOf(() => inferColumns(shapeOf(tasks.flat(), input), input));
    const merged = outcomeOf(() => {
      const shapes = tasks.map((rows, index) => [turns[index], shapeOf(rows, input, index)]);
      const inTurn = shapes.toSorted(([a], [b]) => a - b).map(([, shape]) => shape);
      return inferColumns([...inTurn, inTurn[0]].reduce(mergeShapes), input);
    });
    expect(merged).toEqual(whole);
    if (whole !== "BAD_JOB") tasks.flat().forEach(createRowConformer(whole, "job"));
  };
  const tasks = fc.array(fc.array(row, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 4 });
  fc.assert(fc.property(tasks, inputs, fc.array(fc.nat(), { minLength: 4, maxLength: 4 }), holds), seeded(1000));
});
