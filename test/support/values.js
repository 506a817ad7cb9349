// Keys and values of every kind that a job may emit.

import fc from "fast-check";
import { Decimal } from "../../src/values/decimal.ts";

export const texts = fc.string({
  unit: fc.constantFrom("\0", "\x01", "\x02", "a", "b", "é", "\ufeff", "\uffff", "😀"),
  maxLength: 50,
  size: "medium",
});

/** Numbers, bigints and decimals. Many equal a value of another type, or lie between the same two doubles. */
export const numerics = fc.oneof(
  fc.double(),
  fc.constantFrom(0, -0, 1, -1, 1.5, 2 ** 53, 2 ** 60, -(2 ** 60), 1e18, 0.1, NaN, Infinity, -Infinity),
  fc
    .tuple(
      fc.constantFrom(0n, 2n ** 53n, 2n ** 60n, -(2n ** 60n), 10n ** 18n, 10n ** 400n, -(10n ** 400n)),
      fc.bigInt(-30n, 30n),
    )
    .map(([base, offset]) => base + offset),
  fc
    .tuple(
      fc.constantFrom("0", "-0", "1", "-1", "1.5", "0.1", "-0.1"),
      fc.constantFrom(0, 1e-30, -1e-30, 2e-30, "1e-400", "-1e-400", "0.00"),
    )
    .map(([base, offset]) => new Decimal(base).plus(offset)),
);

const bytes = fc.array(fc.constantFrom(0, 1, 2, 255), { maxLength: 4 }).map((each) => Buffer.from(each));
const scalars = fc.oneof(
  texts,
  numerics,
  fc.nat(),
  fc.integer(),
  fc.date(),
  bytes,
  fc.boolean(),
  fc.constant(null),
);

export const { keys } = fc.letrec((tie) => ({
  keys: fc.oneof({ maxDepth: 3 }, scalars, fc.array(tie("keys"), { maxLength: 3 })),
}));

const names = fc.oneof(texts, fc.constantFrom("a", "__proto__", "toJSON", "7"));

export const { values } = fc.letrec((tie) => ({
  values: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: scalars, weight: 4 },
    fc.constant(undefined),
    fc.array(tie("values"), { maxLength: 3 }),
    fc.array(fc.tuple(names, tie("values")), { maxLength: 3 }).map(Object.fromEntries),
    fc.array(fc.tuple(scalars, tie("values")), { maxLength: 3 }).map((entries) => new Map(entries)),
    fc.array(scalars, { maxLength: 3 }).map((members) => new Set(members)),
  ),
}));
