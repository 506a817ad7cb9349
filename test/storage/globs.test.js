import fc from "fast-check";
import { expect, test } from "vitest";
import {
  escapeGlob,
  expandBraces,
  globBaseOf,
  compileGlobSegment,
  unescapeGlob,
} from "../../src/storage/listing/globs.ts";
import { seeded } from "../support/arbitraries.js";
import { textsOf, verdictOf } from "../support/fuzz.js";

const MARKS = [..."ab*?[]!^-{},\\", "🐘", "\n"];

/** Each piece of a glob, with the regular expression that means the same. */
const PIECES = Object.entries({
  a: "a",
  b: "b",
  "🐘": "🐘",
  ".": "\\.",
  "*": ".*",
  "?": ".",
  "\\*": "\\*",
  "[ab]": "[ab]",
  "[!a]": "[^a]",
  "[^a-c]": "[^a-c]",
  "[*-a]": "[*-a]",
  "[b-]": "[b\\-]",
  "[a\\-c]": "[a\\-c]",
  "[\\]🐘]": "[\\]🐘]",
});

test("a glob matches what its regular expression does", () => {
  const pieces = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 5 });
  const names = fc.array(textsOf([..."aabb.*-]\n", "🐘"], 5), { minLength: 20, maxLength: 20 });
  const property = fc.property(pieces, names, (chosen, candidates) => {
    const [glob, source] = [0, 1].map((side) => chosen.map((piece) => piece[side]).join(""));
    const matcher = compileGlobSegment(glob);
    const model = new RegExp(`^${source}$`, "su");
    expect(candidates.filter((name) => matcher?.test(name) ?? name === unescapeGlob(glob))).toEqual(
      candidates.filter((name) => model.test(name)),
    );
  });
  fc.assert(property, seeded(300));
});

test("braces give every combination of their choices", () => {
  const { sequence } = fc.letrec((tie) => ({
    sequence: fc.array(tie("part"), { maxLength: 3 }).map((parts) => ({
      glob: parts.map(({ glob }) => glob).join(""),
      all: parts.reduce((starts, { all }) => starts.flatMap((start) => all.map((end) => start + end)), [""]),
    })),
    part: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom("a", "b/", "\\{", "\\,", "\\}").map((glob) => ({ glob, all: [glob] })),
      fc.array(tie("sequence"), { minLength: 1, maxLength: 2 }).map((choices) => ({
        glob: `{${choices.map(({ glob }) => glob).join()}}`,
        all: choices.flatMap(({ all }) => all),
      })),
    ),
  }));
  const property = fc.property(sequence, fc.constantFrom("", ",", "}", "{a,{b,c}"), ({ glob, all }, plain) => {
    expect(expandBraces(glob + plain).toSorted()).toEqual(all.map((text) => text + plain).toSorted());
  });
  fc.assert(property, seeded(200));
});

test("any text is a glob or is refused, and stands for itself once it is escaped", () => {
  const property = fc.property(textsOf(MARKS, 10, 1), (text) => {
    const { code } = verdictOf(() => expandBraces(text).map((each) => compileGlobSegment(each)?.test(text)));
    expect([undefined, "BAD_OPTION"]).toContain(code);
    const escaped = escapeGlob(text);
    expect([expandBraces(escaped), compileGlobSegment(escaped), globBaseOf(`/${escaped}`)]).toEqual([
      [escaped],
      null,
      `/${text}`,
    ]);
  });
  fc.assert(property, seeded(300));
});

// A parser that backtracks would take hours, or all memory, over each of these.
test("globs that are hard on a parser get their answer", () => {
  expect(compileGlobSegment(`${"*a".repeat(40)}*b`).test("a".repeat(255))).toBe(false);
  expect([compileGlobSegment(`[${"\\".repeat(100)}`), compileGlobSegment("[".repeat(100_000))]).toEqual([
    null,
    null,
  ]);
  expect(expandBraces(`${"{".repeat(50_000)}a${"}".repeat(50_000)}`)).toEqual(["a"]);
  expect(() => expandBraces(`{${",".repeat(130_000)}}`)).toThrow("limit of 100,000 alternatives");
  expect(() => expandBraces("{a,b}".repeat(15) + "x".repeat(100_000))).toThrow("limit of 256 MiB");
});
