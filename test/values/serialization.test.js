import fc from "fast-check";
import { expect, test } from "vitest";
import { CombineTable } from "../../src/runner/executors/typescript/combine-table.ts";
import { EncodeBuffer } from "../../src/values/serialization/encode-buffer.ts";
import { decodeKey, findGroupingPrefixEnd, KeyEncoder } from "../../src/values/serialization/sortable-keys.ts";
import { decodeValue, readLossyKey } from "../../src/values/serialization/value-decoder.ts";
import { ValueEncoder } from "../../src/values/serialization/value-encoder.ts";
import { copyForShuffle } from "../../src/values/deep-copy.ts";
import { Decimal } from "../../src/values/decimal.ts";
import { createObjectWithAliases } from "../../src/values/plain-objects.ts";
import { seeded } from "../support/arbitraries.js";
import { keys, numerics, texts, values } from "../support/values.js";

const space = new EncodeBuffer(Buffer.allocUnsafeSlow(64 * 1024));
const keyEncoder = new KeyEncoder(space);
const valueEncoder = new ValueEncoder(space);
const keyBytes = (key) => Buffer.copyBytesFrom(space.bytes, 0, keyEncoder.encode(key));
const carried = (value) => decodeValue(space.bytes, 0, valueEncoder.encode(value, 0));

const isNumeric = (key) => ["number", "bigint"].includes(typeof key) || key instanceof Decimal;
const KINDS_IN_ORDER = [
  isNumeric,
  (key) => typeof key === "string",
  Array.isArray,
  (key) => key instanceof Date,
  (key) => Buffer.isBuffer(key),
  (key) => typeof key === "boolean",
  (key) => key === null,
];
const rankOf = (key) => KINDS_IN_ORDER.findIndex((isOfKind) => isOfKind(key));
const partsOf = (key) => (typeof key === "string" ? Array.from(key, (each) => each.codePointAt(0)) : [...key]);
const rangeOf = (key) => [-Infinity, 0, Infinity, NaN].findIndex((each) => Object.is(each, key));

function naturalOrder(a, b) {
  if (rankOf(a) !== rankOf(b)) return Math.sign(rankOf(a) - rankOf(b));
  if (isNumeric(a)) {
    const [left, right] = [a, b].map((each) => (rangeOf(each) < 0 ? 1 : rangeOf(each)));
    return left === 1 && right === 1 ? new Decimal(a).compare(b) : Math.sign(left - right);
  }
  if (a === null || typeof a === "boolean" || a instanceof Date) return naturalOrder(Number(a), Number(b));
  const [left, right] = [a, b].map(partsOf);
  const orders = left.slice(0, right.length).map((each, index) => naturalOrder(each, right[index]));
  return orders.find(Boolean) ?? Math.sign(left.length - right.length);
}

test.for([
  ["key", keys],
  ["number of any kind, in a tuple,", fc.tuple(numerics, fc.nat(1))],
])("a %s has bytes that sort as it does, and comes back as it was", ([, arbitrary]) => {
  const holds = (a, b) => {
    expect(keyBytes(a).compare(keyBytes(b))).toBe(naturalOrder(a, b));
    const length = keyEncoder.encode(a);
    const end = valueEncoder.encode("value", length, keyEncoder.isLossy ? a : undefined);
    expect(naturalOrder(decodeKey(space.bytes, 0, length), a)).toBe(0);
    expect(readLossyKey(space.bytes, length) ?? decodeKey(space.bytes, 0, length)).toStrictEqual(a);
    expect(decodeValue(space.bytes, length, end)).toBe("value");
  };
  fc.assert(fc.property(arbitrary, arbitrary, holds), seeded(2000));
});

test("a number key has the bytes by which earlier releases chose its part", () => {
  expect(keyBytes([1.5, "a"]).toString("hex")).toBe("0301bff8000000000000026100");
});

test("a group's bytes are those of the tuple's first parts", () => {
  const holds = (tuple, parts) => {
    const bytes = keyBytes(tuple);
    expect(bytes.subarray(0, findGroupingPrefixEnd(bytes, 0, bytes.length, parts))).toEqual(
      keyBytes(tuple.slice(0, parts)),
    );
  };
  fc.assert(fc.property(fc.array(keys, { maxLength: 4 }), fc.integer({ min: 1, max: 5 }), holds), seeded(500));
});

test("a value comes back as it was, from its bytes and as a copy", () => {
  const holds = (value) => {
    expect(carried(value)).toStrictEqual(value);
    expect(copyForShuffle(value)).toStrictEqual(value);
  };
  fc.assert(fc.property(values, holds), seeded(2000));
});

test("a row's aliases work after the shuffle too", () => {
  const row = Object.assign(createObjectWithAliases('[["Name","name"]]'), { name: "Ada" });
  expect([carried(row).Name, copyForShuffle([row])[0].Name, Object.keys(carried(row))]).toEqual([
    "Ada",
    "Ada",
    ["name"],
  ]);
});

const circular = [];
circular.push(circular);

test.for([
  ["half of a surrogate pair", "😀".slice(1), "half of a surrogate pair"],
  ["such a half in long text", "a".repeat(99) + "😀"[0], "half of a surrogate pair"],
  ["such a half in a name", { ["😀"[0]]: 1 }, "half of a surrogate pair"],
  ["a function", () => {}, "would not arrive as it is"],
  ["a symbol", Symbol("a"), "would not arrive as it is"],
  ["an instance of a class", new URL("file:///a"), "would not arrive as it is"],
  ["an array of doubles", new Float64Array(1), "would not arrive as it is"],
  ["a list that contains itself", circular, "contains itself"],
])("%s is refused at any depth, with its path", ([, value, problem]) => {
  for (const carry of [carried, copyForShuffle]) {
    expect(() => carry(value)).toThrow(problem);
    expect(() => carry({ deep: [0, value] })).toThrow(problem);
    expect(() => carry({ deep: [0, value] })).toThrow("The field deep[1]");
  }
  expect(() => keyBytes([value])).toThrow(TypeError);
});

test("a pair over the limit is refused, and not truncated", () => {
  for (const value of ["é".repeat(33_000), Buffer.alloc(65_530), Array(33_000).fill(1)])
    expect(() => carried(value)).toThrow("limit of 64 KiB");
});

/** What a table passes on, folded again by key. */
function combined(pairs, combine) {
  const found = new Map();
  const table = new CombineTable(combine, space, (length, value) => {
    const name = space.bytes.toString("hex", 0, length);
    found.set(name, found.has(name) ? combine(found.get(name), value) : value);
  });
  for (const [each, value] of pairs) table.add(each, value);
  table.flush();
  return found;
}

test("the combining table agrees with a Map, also when a value stops being a number", () => {
  const plain = fc.string({ unit: fc.constantFrom("a", "\0"), maxLength: 70, size: "max" });
  const pairs = fc
    .tuple(
      fc.array(fc.oneof(keys, plain), { minLength: 1 }),
      fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(9), texts)), { size: "medium" }),
    )
    .map(([few, picks]) => picks.map(([pick, value]) => [few[pick % few.length], value]));
  const holds = (list) => {
    const expected = new Map();
    for (const [each, value] of list) {
      const name = keyBytes(each).toString("hex");
      expected.set(name, expected.has(name) ? expected.get(name) + value : value);
    }
    expect(combined(list, (a, b) => a + b)).toEqual(expected);
  };
  fc.assert(fc.property(pairs, holds), seeded(200));
});

test("the combining table loses nothing as it grows, or when it is full", () => {
  const KEYS = 800_000;
  const counts = new Uint8Array(KEYS);
  let passed = 0;
  const table = new CombineTable(
    (a, b) => a + b,
    space,
    (length, value) => {
      counts[parseInt(decodeKey(space.bytes, 0, length))] += value;
      passed++;
    },
  );
  for (let n = 0; n < KEYS; n++) for (const each of [n, n >> 1]) table.add(`${each}${"-".repeat(each % 20)}`, 1);
  expect(passed).toBeGreaterThan(0);
  table.flush();
  expect(counts.findIndex((count, n) => count !== (n < KEYS / 2 ? 3 : 1))).toBe(-1);
});
