import { appendFileSync, chmodSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { removeTree } from "../../src/storage/local-fs/file-operations.ts";
import { archiveOf, FILE } from "../support/archives.js";
import { openCache } from "../support/cache.js";
import { startOrigin } from "../support/origin.js";

const budgetBytes = 1_000_000;
const filled = (letter, bytes = 400_000) => letter.repeat(bytes);
const namesIn = (entries) =>
  entries()
    .map(({ source }) => source.split("/").at(-1))
    .toSorted();
const pathOf = { look: (path) => path };

test("a task waits while others hold all the room, and then only what is unused is evicted", async () => {
  const origin = await startOrigin({
    a: filled("a"),
    b: filled("b"),
    c: { body: filled("c"), chunked: true, pieceBytes: 50_000 },
  });
  const { job, entries, problems, cache } = await openCache({ budgetBytes });
  const ask = async (name) => (await job({ files: [origin.url(name)] })).ask();
  const a = await (await ask("a")).lease;
  const b = await (await ask("b")).lease;
  const c = await ask("c");
  await expect.poll(c.status).toBe("Waiting for c: the cache has no room until other tasks end");
  expect(cache.inspector.stats().reservedBytes).toBeLessThanOrEqual(budgetBytes);
  b.release();
  await c.lease;
  a.release();
  expect([namesIn(entries), origin.gets("c").length, await problems()]).toEqual([["a", "c"], 1, []]);
});

test("what could never fit is refused with that reason, and leaves nothing", async () => {
  const bomb = (kind) => archiveOf(kind, [["zeros", FILE, "\0".repeat(5e6)]]);
  const many = archiveOf(
    "tar.gz",
    Array.from({ length: 300 }, (_, index) => [`empty${index}`, FILE, ""]),
  );
  const origin = await startOrigin({
    kept: "small",
    huge: filled("h", 2e6),
    half: filled("x", 600_000),
    rest: filled("y", 600_000),
    "bomb.tgz": bomb("tar.gz"),
    "bomb.zip": bomb("zip"),
    "many.tgz": many,
  });
  const { use, entries, problems } = await openCache({ budgetBytes });
  const refusal = {
    failure: { code: "CACHE_TOO_SMALL", message: expect.stringContaining("whose limit is 976.56 KiB") },
  };
  await use({ files: [origin.url("kept")] });
  for (const files of [["huge"], ["half", "rest"]])
    await expect(use({ files: files.map((name) => origin.url(name)) })).rejects.toMatchObject(refusal);
  for (const name of ["bomb.tgz", "bomb.zip"])
    await expect(use({ archives: [origin.url(name)] })).rejects.toMatchObject(refusal);
  expect([await problems(), namesIn(entries), origin.gets("huge")]).toEqual([[], ["kept"], []]);
  await expect(use({ archives: [origin.url("many.tgz")] })).rejects.toMatchObject(refusal);
});

test("tasks that would each need what the other holds take turns", async () => {
  const files = Object.fromEntries(
    ["a", "b", "c", "d"].map((name) => [
      name,
      { body: filled(name), chunked: true, pieceBytes: 20_000, pauseMs: 5 },
    ]),
  );
  const { use } = await openCache({ budgetBytes });
  const origin = await startOrigin(files);
  const found = await Promise.all(
    [
      ["a", "b"],
      ["c", "d"],
    ].map((names) => use({ files: names.map((name) => origin.url(name)) })),
  );
  expect(found.map((text) => text[0])).toEqual(["a", "c"]);
});

test.for([
  ["is gone", (path) => removeTree(join(path, "../../.."))],
  [
    "lacks a file",
    (path) => {
      chmodSync(path, 0o755);
      rmSync(`${path}/file7`);
    },
  ],
  [
    "has a changed file",
    (path) => {
      chmodSync(`${path}/file7`, 0o644);
      appendFileSync(`${path}/file7`, "!");
      chmodSync(`${path}/file7`, 0o444);
    },
  ],
  [
    "has a file too many",
    (path) => {
      chmodSync(path, 0o755);
      writeFileSync(`${path}/planted`, "");
      chmodSync(path, 0o555);
    },
  ],
])("an entry that %s shows in a check, and is fetched again", async ([, damage]) => {
  const origin = await startOrigin({
    "env.tar": archiveOf(
      "tar",
      Array.from({ length: 30 }, (_, index) => [`file${index}`, FILE, "text"]),
    ),
  });
  const { use, problems, entries } = await openCache();
  const shipped = { archives: [origin.url("env.tar")] };
  const before = await use(shipped, pathOf);
  damage(before);
  expect(await problems()).toEqual([expect.stringContaining("env.tar is LOCALIZED, but its files")]);
  expect(await use(shipped, pathOf)).not.toBe(before);
  expect([await problems(), entries().length, origin.gets().length]).toEqual([[], 1, 2]);
});

test("a task that alters its file spoils it for nobody, not even the next task of its job", async () => {
  const { job, states } = await openCache();
  const origin = await startOrigin({ data: "pristine" });
  const { ask } = await job({ files: [origin.url("data")] });
  const vandal = await ask().lease;
  chmodSync(vandal.paths[0], 0o755);
  appendFileSync(vandal.paths[0], " no more");
  expect([(await ask().lease).paths[0] === vandal.paths[0], states()]).toEqual([false, ["LOCALIZED", "RETIRED"]]);
  vandal.release();
  await expect.poll(states).toEqual(["LOCALIZED"]);
});

test("a restart keeps the entries in their order of use, within a smaller budget, and strays are found and pruned", async () => {
  const origin = await startOrigin({ a: filled("a"), b: filled("b"), c: filled("c") });
  const first = await openCache();
  for (const name of ["a", "b", "c", "a"]) await first.use({ files: [origin.url(name)] });
  await first.close();
  const { box, cache, use, job, entries, problems } = await openCache({ box: first.box, budgetBytes });
  expect([await problems(), namesIn(entries)]).toEqual([[], ["a", "c"]]);

  const path = await use({ files: [origin.url("c")] }, pathOf);
  await (await job({ files: [origin.url("a")] })).ask().lease;
  mkdirSync(join(dirname(join(path, "../../..")), "stray"));
  expect([await problems(), origin.gets().length]).toEqual([
    [expect.stringMatching(/stray is on the disk, but the cache has no record of it/)],
    3,
  ]);
  expect([(await cache.inspector.prune()).entries, await problems(), namesIn(entries)]).toEqual([1, [], ["a"]]);
  expect(box.list("cache/entries").every((name) => /^[\da-f]{2}$/.test(name))).toBe(true);
});
