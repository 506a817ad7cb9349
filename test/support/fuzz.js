// Generators and verdicts that the tests of parsers share.

import fc from "fast-check";

/** Texts of these pieces, in any order. */
export const textsOf = (pieces, maxLength, minLength = 0) =>
  fc.array(fc.constantFrom(...pieces), { minLength, maxLength, size: "max" }).map((parts) => parts.join(""));

/**
 * Returns a call's value, or else the code of its HowdahError, which must have a remedy. Any other error is a crash.
 */
export function verdictOf(call) {
  try {
    return { value: call() };
  } catch (error) {
    if (!error.failure?.remedy) throw error;
    return { code: error.failure.code, message: error.message };
  }
}

const ODD_VALUES = [
  undefined,
  null,
  true,
  -1,
  0,
  0.5,
  2 ** 53,
  1e308,
  "",
  "\0",
  "\ud800",
  "__proto__",
  [],
  [[]],
  {},
];

function replaced(value, [step, ...path], odd) {
  const keys = typeof value === "object" && value !== null ? Object.keys(value) : [];
  if (step === undefined || keys.length === 0) return odd;
  const key = keys[step % keys.length];
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, {
    [key]: replaced(value[key], path, odd),
  });
}

/** Copies of a JSON value in which one part, at any depth, is missing or is something odd. */
export const mutationsOf = (value) =>
  fc
    .tuple(fc.array(fc.nat(999), { minLength: 1, maxLength: 8, size: "max" }), fc.constantFrom(...ODD_VALUES))
    .map(([path, odd]) => replaced(value, path, odd));
