import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Wasm } from "../../src/records/wasm.ts";
import { MiB } from "../../src/model/limits.ts";
import { keys, seeded, separators, shuffleSettings } from "../support/arbitraries.js";
import { outcomeOf } from "../support/damage.js";
import { ShuffleRig } from "../support/engine.js";
import { countGroups, shuffle } from "../support/naive.js";
import { sandbox } from "../support/sandbox.js";

const wasm = new Wasm(16 * MiB);
const rigWith = (settings) =>
  new ShuffleRig(wasm, sandbox().dir, { reduces: 1, sortBufferBytes: 16 * MiB, mergeFactor: 200, ...settings });
const numbered = (list) => list.map((key, index) => [key, String(index)]);

/** An arena that has room for every segment. */
const holdingAll = { take: (bytes) => wasm.view(wasm.kernels.allocate(bytes), bytes) };
/** An arena that takes about a third of the segments, so that merges mix segments in memory with segments in files. */
const holdingSome = { take: (bytes) => (bytes % 3 === 0 ? holdingAll.take(bytes) : undefined) };

async function expectNaiveOrder(rig, inputs) {
  const runs = [];
  for (const records of inputs) runs.push(await rig.map(records));
  for (const [partition, expected] of shuffle(inputs.flat(), rig.spec).entries()) {
    const { records, groups, width } = await rig.reduce(runs, partition, holdingSome);
    expect(records.join("\n")).toBe(expected.join("\n"));
    expect(groups).toBe(countGroups(expected, rig.spec.ordering));
    expect(width).toBeLessThanOrEqual(rig.spec.mergeFactor);
  }
}

test("sorting and merging agree with a stable sort", async () => {
  const { dir } = sandbox();
  const cases = separators.chain((separator) =>
    fc.tuple(fc.array(keys(separator, 500), { maxLength: 4 }), shuffleSettings(separator)),
  );
  const property = fc.asyncProperty(cases, async ([inputs, settings]) => {
    const records = inputs.map((list, map) => list.map((key, index) => [key, `${map}.${index}`]));
    await expectNaiveOrder(new ShuffleRig(wasm, dir, settings), records);
  });
  await fc.assert(property, seeded(150));
});

test("keys that repeat across many blocks and spills keep their values in order", async () => {
  const records = numbered(
    Array.from({ length: 120_000 }, (_, i) => (i % 10 ? "the hot key" : `key ${(i * 7919) % 5003}`)),
  );
  await expectNaiveOrder(rigWith({ reduces: 2, sortBufferBytes: MiB, mergeFactor: 3 }), [
    records.slice(0, 70_000),
    records.slice(70_000),
  ]);
});

test("keys that are prefixes of one another, thousands deep, do not overflow a stack", async () => {
  await expectNaiveOrder(rigWith({}), [
    numbered(Array.from({ length: 2000 }, (_, i) => "a".repeat(7 * ((i * 613) % 2000)))),
  ]);
});

test("records larger than the sort buffer pass, and few of them are merged at a time", async () => {
  const rig = rigWith({ sortBufferBytes: MiB });
  const inputs = [4, 2, 5, 1, 3].map((n) => [
    ["small", "x"],
    [`key ${n}`, String(n).repeat(20 * MiB)],
    ["a", "y"],
  ]);
  const runs = [];
  for (const records of inputs) runs.push(await rig.map(records));

  const { records, width } = await rig.reduce(runs, 0);

  const brief = ([key, value]) => `${key} ${value[0]} ${value.length}`;
  expect(records.map(brief)).toEqual(shuffle(inputs.flat(), rig.spec)[0].map(brief));
  expect(width).toBeLessThanOrEqual(3);
});

test("a change to any byte of a run file, or a cut at any length, is noticed and names the map", async () => {
  const rig = rigWith({});
  const run = { ...(await rig.map(numbered(["b", "a", "b", "c"]))), map: "attempt_1" };
  const good = readFileSync(run.path);
  const damage = { failure: { code: "SCRATCH_CORRUPT", damagedMap: "attempt_1" } };
  for (let at = 0; at < good.length; at++) {
    writeFileSync(run.path, good.with(at, good[at] ^ 0x10));
    for (const arena of [undefined, holdingAll])
      await expect(rig.reduce([run], 0, arena)).rejects.toMatchObject(damage);
    writeFileSync(run.path, good);
    truncateSync(run.path, at);
    for (const arena of [undefined, holdingAll])
      await expect(rig.reduce([run], 0, arena)).rejects.toMatchObject(damage);
  }
});

test.for(["lz4", "deflate"])(
  "a run in %s has the digest of a plain one, and no change to it goes unnoticed",
  async (codec) => {
    const rig = rigWith({});
    const records = numbered(Array(12).fill("a key")).map(([key, value]) => [key, value.repeat(9)]);
    const plain = await rig.map(records);
    const { newFolder } = rig;
    rig.newFolder = () => Object.assign(newFolder(), { codec });
    const run = await rig.map(records);
    expect([run.digest, run.bytes < plain.bytes]).toEqual([plain.digest, true]);
    for (const arena of [undefined, holdingAll])
      expect((await rig.reduce([run], 0, arena)).records).toEqual(records);
    const good = readFileSync(run.path);
    for (let at = 0; at < good.length; at++) {
      writeFileSync(run.path, good.with(at, good[at] ^ (1 << (at % 8))));
      const { value, code } = await outcomeOf(rig.reduce([run], 0));
      expect([records, "SCRATCH_CORRUPT"], `at ${at}`).toContainEqual(value?.records ?? code);
    }
  },
);

test("the digest of a map's output changes with its records, and only then", async () => {
  const rig = rigWith({ reduces: 3 });
  const digestOf = async (list) => (await rig.map(numbered(list))).digest;
  expect(await digestOf(["a", "b"])).toBe(await digestOf(["a", "b"]));
  expect(await digestOf(["a", "b"])).not.toBe(await digestOf(["b", "a"]));
});
