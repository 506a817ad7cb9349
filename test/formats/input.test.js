import fc from "fast-check";
import { expect, test } from "vitest";
import { planSplits } from "../../src/formats/input/streaming-splits.ts";
import { Wasm } from "../../src/records/wasm.ts";
import { MAX_MAPS, MiB } from "../../src/model/limits.ts";
import { seeded } from "../support/arbitraries.js";
import { readSplits } from "../support/engine.js";
import { splitRecords } from "../support/naive.js";
import { sandbox } from "../support/sandbox.js";
import { readContext } from "../support/read-context.js";

const LIMIT = 300_000;
const wasm = new Wasm(MiB, LIMIT);

async function read(box, text, options) {
  box.write({ data: Buffer.from(text, "latin1") });
  return readSplits(wasm, box.path("data"), options);
}
const valuesOf = (records) => records.map(([, value]) => value);
const cuts = fc.array(fc.nat(120), { maxLength: 25 });
const textOf = (...pieces) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 80, size: "max" }).map((parts) => parts.join(""));

test("splits that are cut at any byte neither lose nor repeat a line, and offsets stay right", async () => {
  const box = sandbox();
  const property = fc.asyncProperty(
    textOf("a", "bc", "\n", "\r", "\r\n"),
    fc.boolean(),
    cuts,
    async (text, marked, at) => {
      const mark = marked ? "\xef\xbb\xbf" : "";
      const lines = [...text.matchAll(/([^\r\n]*)(?:\r\n|\r|\n)|([^\r\n]+)$/g)];
      const expected = lines.map((line) => [String(line.index && line.index + mark.length), line[1] ?? line[2]]);
      expect(await read(box, mark + text, { cuts: at, key: { kind: "offset" } })).toEqual(expected);
    },
  );
  await fc.assert(property, seeded(500));
});

test("splits neither lose nor repeat a record with a custom delimiter, even one that overlaps itself", async () => {
  const box = sandbox();
  const delimiters = fc.constantFrom("%", "%%", "%%%", "%a%", "a%", "\n\n");
  const property = fc.asyncProperty(textOf("a", "%", "%%", "\n"), delimiters, cuts, async (text, delimiter, at) => {
    expect(valuesOf(await read(box, text, { cuts: at, delimiter }))).toEqual(splitRecords(text, delimiter));
  });
  await fc.assert(property, seeded(800));
});

test.for(["\r\n", "\r", "<end>"])("the ending %j is found when a read stops at any point of it", async (ending) => {
  const box = sandbox();
  const delimiter = ending === "<end>" ? ending : null;
  for (let length = 128 * 1024 - 6; length <= 128 * 1024 + 1; length++) {
    const lines = ["x".repeat(length), "next"];
    expect(valuesOf(await read(box, lines.join(ending), { delimiter }))).toEqual(lines);
  }
});

test.for(["\n", "\r\n", ""])("a line may be as long as the limit and no longer, ending in %j", async (ending) => {
  const box = sandbox();
  expect(valuesOf(await read(box, `a\n${"x".repeat(LIMIT)}${ending}`))[1]).toHaveLength(LIMIT);
  await expect(read(box, `a\n${"x".repeat(LIMIT + 1)}${ending}`)).rejects.toMatchObject({
    failure: { code: "LINE_TOO_LONG" },
  });
});

test("a job may skip long lines, including those over the limit", async () => {
  const text = `abc\nabcd\n${"x".repeat(3 * LIMIT)}\r\nok\n${"y".repeat(LIMIT)}`;
  expect(valuesOf(await read(sandbox(), text, { skipLinesFromBytes: 5, cuts: [LIMIT] }))).toEqual(["abc", "ok"]);
});

test.for([
  ["UTF-16", Buffer.from("\ufeffone\ntwo\n", "utf16le")],
  ["UTF-16", Buffer.from("\ufeffone\ntwo\n", "utf16le").swap16()],
  ["UTF-32", Buffer.from("fffe000061000000", "hex")],
])("%s input is refused with the way to convert it", async ([encoding, bytes]) => {
  const failure = { code: "INPUT_ENCODING", remedy: expect.stringContaining(`iconv -f ${encoding} -t UTF-8`) };
  await expect(read(sandbox(), bytes.toString("latin1"))).rejects.toMatchObject({ failure });
});

async function plannedLengths(sizes, splitting) {
  const files = Object.entries(sizes).map(([path, size]) => ({ path, size, version: "" }));
  const input = {
    key: { kind: "none" },
    splitting: { kind: "bytes", wantedMaps: null, minBytes: 0, maxBytes: null, ...splitting },
  };
  return (await planSplits(files, input, readContext(wasm))).map((splits) => splits.map(({ length }) => length));
}

test("a job that asks for a number of maps gets Hadoop's splits", async () => {
  expect(await plannedLengths({ a: 1000, b: 105, "c.gz": 895 }, { wantedMaps: 4 })).toEqual([
    [500],
    [500],
    [105],
    [895],
  ]);
  expect(await plannedLengths({ a: 1050 }, { wantedMaps: 10, minBytes: 500 })).toEqual([[500], [550]]);
});

test("by default there are enough splits for many cores, and none too large to sort at once", async () => {
  expect(await plannedLengths({ a: MiB })).toHaveLength(1);
  expect(await plannedLengths({ "a.bz2": 320 * MiB })).toHaveLength(32);
  expect(await plannedLengths({ a: 6400 * MiB })).toHaveLength(100);
});

test("combined splits join small files", async () => {
  expect(await plannedLengths({ a: 40, b: 70, c: 10, d: 10 }, { kind: "combined", maxBytes: 100 })).toEqual([
    [40, 70],
    [10, 10],
  ]);
});

test("a plan is refused as soon as it passes the limit on maps", async () => {
  expect(await plannedLengths({ a: MAX_MAPS }, { maxBytes: 1 })).toHaveLength(MAX_MAPS);
  await expect(plannedLengths({ a: 1e15 }, { maxBytes: 1 })).rejects.toMatchObject({
    failure: { code: "TOO_MANY_TASKS" },
  });
});
