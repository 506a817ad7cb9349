// The tests that every store must pass. `open()` resolves to `{ store, top, write, read, keys }`. The last three bypass
// Howdah, and take names relative to the folder `top`. `keys` lists files, and leaves folders out.

import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { readContentRange, contentFromBytes, withFileContent } from "../../src/storage/file-content.ts";
import { escapeGlob } from "../../src/storage/listing/globs.ts";
import { listInput } from "../../src/storage/listing/list-input.ts";
import { sandbox } from "./sandbox.js";

export const OLD = { "part-00000": "old 0", "part-00001": "old 1", "part-00002": "old 2", _SUCCESS: "" };
export const NEW = { "part-00000": "new 0", "part-00001": "new 1", "side/a": "side", empty: "", _SUCCESS: "" };
export const MARKED = { successMarker: true };
const ODD_NAMES = ["a b", "a+b", "100%", "a%20b", "x&y=z?#", "été 象", "semi;colon", "[x]{y}*", "tab\there"];

export const below = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${folder}/${name}`, text]));
const refusal = (code) => ({ failure: { code } });

export async function contentsOf({ keys, read }, folder) {
  const names = (await keys(`${folder}/`)).filter((name) => !name.includes("/.howdah-"));
  return Object.fromEntries(
    await Promise.all(names.map(async (name) => [name.slice(folder.length + 1), await read(name)])),
  );
}

export async function attemptOf(claim, attempt, files) {
  const pending = await claim.begin(attempt, { directory: sandbox().path("spool"), onProgress() {} });
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(pending.directory, name)), { recursive: true });
    writeFileSync(join(pending.directory, name), text);
  }
  return { attempt, files: await pending.seal() };
}

/** Sets up a job that is ready to commit NEW to `out`, with a losing attempt beside its winners. */
export async function readyJob({ store, top }, nonce = "first", terms = {}) {
  const claim = store.claim(`${top}/out`, nonce);
  await claim.acquire({ overwrite: false, protectedPaths: [], ...terms });
  const [, ...winners] = await Promise.all([
    attemptOf(claim, "loser", { "part-00000": "lost!", extra: "lost" }),
    attemptOf(claim, "a", { "part-00000": "new 0", "side/a": "side" }),
    attemptOf(claim, "b", { "part-00001": "new 1", empty: "" }),
  ]);
  return { claim, winners };
}

export function testStore(open) {
  test("a store tells files, folders and missing paths apart, whatever their names", async () => {
    const { store, top, write } = await open();
    await write(
      Object.fromEntries(
        ODD_NAMES.flatMap((name) => [
          [`odd/${name}.txt`, name],
          [`odd/${name}/inner`, ""],
        ]),
      ),
    );
    expect((await store.list(`${top}/odd`)).map(({ name }) => name).toSorted()).toEqual(
      ODD_NAMES.flatMap((name) => [name, `${name}.txt`]).toSorted(),
    );
    for (const name of ODD_NAMES) {
      const file = await store.stat(`${top}/odd/${name}.txt`);
      expect(await withFileContent(store, file, (content) => readContentRange(content, 0, Infinity))).toEqual(
        Buffer.from(name),
      );
      expect(await store.stat(`${top}/odd/${name}`)).toMatchObject({ kind: "folder" });
    }
    for (const missing of ["od", "odd/a", "odd/a b.txt/below"])
      expect(await store.stat(`${top}/${missing}`)).toBeNull();
  });

  test("globs and folders give the same files in the same order, and a listing's versions are those that stat gives", async () => {
    const { store, top, write } = await open();
    await write(
      below("in", {
        "2025/b": "1",
        "2025/a": "22",
        "2026/c.gz": "333",
        "2026/_SUCCESS": "",
        "2026-x": "4",
        ".hidden/d": "",
      }),
    );
    const list = async (pattern) =>
      (
        await listInput([`${escapeGlob(top)}/${pattern}`], { rules: "howdah", recursive: true }, () => {}, {
          at: () => store,
        })
      ).files;
    const names = async (pattern) => (await list(pattern)).map(({ path }) => path.slice(top.length + 4));
    expect(await names("in")).toEqual(["2025/a", "2025/b", "2026/c.gz", "2026-x"]);
    expect(await names("in/202[56]/{a,*.gz}")).toEqual(["2025/a", "2026/c.gz"]);
    for (const file of await list("in/*")) expect(await store.stat(file.path)).toMatchObject(file);
    await expect(list("in/2027*")).rejects.toMatchObject(refusal("INPUT_MISSING"));
    expect(await names("in/**/*")).toEqual(["2025/a", "2025/b", "2026/c.gz", "2026-x"]);
    expect(await names("**/{a,d,*.gz}")).toEqual(["2025/a", "2026/c.gz"]);
  });

  test("a name with glob characters is that file, and a table is refused", async () => {
    const { store, top, write } = await open();
    const table = below("table", { "_delta_log/0.json": "{}", "day=1/a.parquet": "" });
    await write({ ...table, "run[1]": "", run1: "" });
    const options = { rules: "howdah", recursive: true };
    const list = (pattern) => listInput([`${escapeGlob(top)}/${pattern}`], options, () => {}, { at: () => store });
    expect((await list("run[1]")).files).toMatchObject([{ path: `${top}/run[1]` }]);
    for (const pattern of ["table", "table/day=1", "**/*.parquet"])
      await expect(list(pattern)).rejects.toThrow(`${top}/table, which is a Delta Lake table`);
  });

  test("any ranges can be read, in any order and at once, and past the end there is nothing", async () => {
    const { store, top, write } = await open();
    const bytes = randomBytes(3_000_000);
    await write({ data: bytes });
    const reader = await store.open(await store.stat(`${top}/data`));
    const check = async ([start, length]) => {
      const into = Buffer.alloc(length);
      expect(into.subarray(0, await reader.read(into, start)).equals(bytes.subarray(start, start + length))).toBe(
        true,
      );
    };
    const ranges = [
      [0, 1],
      [1, 200_000],
      [200_001, 2_500_000],
      [2_999_999, 10],
      [5, 5],
      [3_000_000, 1],
      [4_000_000, 1],
      [10, 0],
    ];
    for (const range of ranges) await check(range);
    await Promise.all(ranges.map(check));
    await reader.close();
  });

  test("a file that changes or goes after it was planned is noticed", async () => {
    const { store, top, write } = await open();
    await write({ changed: "before", gone: "before", grown: "" });
    const files = await Promise.all(["changed", "gone", "grown"].map((name) => store.stat(`${top}/${name}`)));
    await write({ changed: "afterwards", grown: "x" });
    await store.remove(`${top}/gone`);
    for (const file of files)
      await expect(
        withFileContent(store, file, (content) => content.read(Buffer.alloc(6), 0)),
      ).rejects.toMatchObject(refusal("INPUT_CHANGED"));
  });

  test("files are put, replaced, renamed and removed, and so are folders", async () => {
    const place = await open();
    const { store, top, keys } = place;
    const large = randomBytes(17 << 20);
    for (const text of ["first", "second"]) await store.put(`${top}/a/b/small`, contentFromBytes(text));
    await store.put(`${top}/a/large`, contentFromBytes(large));
    await store.put(`${top}/ab`, contentFromBytes(""));
    await store.makeFolder(`${top}/a/empty`);
    await store.rename(`${top}/a`, `${top}/c`);
    expect([await keys(""), await place.read("c/b/small")]).toEqual([["ab", "c/b/small", "c/large"], "second"]);
    expect(await store.stat(`${top}/c/empty`)).toMatchObject({ kind: "folder" });
    const copy = await withFileContent(store, await store.stat(`${top}/c/large`), (content) =>
      readContentRange(content, 0, Infinity),
    );
    expect(copy.equals(large)).toBe(true);
    for (const name of ["c", "c", "a"]) await store.remove(`${top}/${name}`);
    expect([await keys(""), await store.stat(`${top}/c`)]).toEqual([["ab"], null]);
  });

  test("a commit publishes the winners and nothing else, and can be run again", async () => {
    const place = await open();
    const { claim, winners } = await readyJob(place);
    expect((await place.keys("out/")).filter((name) => !name.includes("_temporary"))).toEqual([]);
    for (let runs = 0; runs < 2; runs++) await claim.publish(winners, MARKED);
    expect(await claim.discard({ winners, ...MARKED })).toBe(true);
    expect(await contentsOf(place, "out")).toEqual(NEW);
    expect(await place.store.stat(`${place.top}/out/_temporary`)).toBeNull();
  });

  test("an abort leaves nothing, and stale lifecycle tasks then cannot touch the next job's output", async () => {
    const place = await open();
    const stale = await readyJob(place);
    expect(await stale.claim.discard({ winners: stale.winners, ...MARKED })).toBe(false);
    expect(await place.store.stat(`${place.top}/out`)).toBeNull();
    await place.write(below("out", OLD));
    await expect(stale.claim.publish(stale.winners, MARKED)).rejects.toMatchObject(refusal("OUTPUT_DAMAGED"));
    await expect(attemptOf(stale.claim, "late", { "part-00000": "late" })).rejects.toMatchObject(
      refusal("OUTPUT_DAMAGED"),
    );
    await stale.claim.discard();
    expect(await contentsOf(place, "out")).toEqual(OLD);
    expect(await place.store.stat(`${place.top}/out/_temporary`)).toBeNull();
  });

  test("of the jobs that race for an output one gets it, and the others' aborts leave it alone", async () => {
    const place = await open();
    const claims = ["a", "b", "c", "d", "e", "f"].map((nonce) => place.store.claim(`${place.top}/out`, nonce));
    const ends = await Promise.allSettled(
      claims.map((claim) => claim.acquire({ overwrite: false, protectedPaths: [] })),
    );
    expect(ends.map(({ reason }) => reason?.code ?? "held").toSorted()).toEqual([
      ...Array(5).fill("OUTPUT_EXISTS"),
      "held",
    ]);
    const [holder] = claims.splice(
      ends.findIndex(({ reason }) => !reason),
      1,
    );
    await Promise.all(claims.map((claim) => claim.discard()));
    await expect(claims[0].acquire({ overwrite: true, protectedPaths: [] })).rejects.toThrow(
      "another job holds it",
    );
    await holder.publish([await attemptOf(holder, "only", { "part-00000": "won" })], { successMarker: false });
    expect(await contentsOf(place, "out")).toEqual({ "part-00000": "won" });
  });

  test("only an earlier job's output is replaced, only if asked, and only at the commit", async () => {
    const place = await open();
    await place.write({ ...below("out", OLD), "notes/diary.txt": "mine", plain: "a file" });
    const acquire = (name, terms) =>
      place.store.claim(`${place.top}/${name}`, "other").acquire({ overwrite: true, protectedPaths: [], ...terms });
    await expect(acquire("out", { overwrite: false })).rejects.toMatchObject(refusal("OUTPUT_EXISTS"));
    for (const refused of [["notes"], ["plain"], ["out", { protectedPaths: [`${place.top}/out/part-00000`] }]])
      await expect(acquire(...refused)).rejects.toMatchObject(refusal("OUTPUT_PROTECTED"));
    await (await readyJob(place, "aborted", { overwrite: true })).claim.discard();
    expect(await contentsOf(place, "out")).toEqual(OLD);
    // The second time, the output holds files whose names the tasks chose.
    for (const nonce of ["first", "second"]) {
      const { claim, winners } = await readyJob(place, nonce, { overwrite: true });
      await claim.publish(winners, MARKED);
      expect(await contentsOf(place, "out")).toEqual(NEW);
    }
  });

  test("an output with no marker can be completed", async () => {
    const place = await open();
    await place.write({ "out/earlier": "kept" });
    const { claim, winners } = await readyJob(place, "rest", { completes: true });
    await claim.publish(winners, MARKED);
    expect(await contentsOf(place, "out")).toEqual({ ...NEW, earlier: "kept" });
  });
}

/** Runs `operation` while the store accepts only `changes` more changes. Resolves to whether that made it fail. */
export async function dies(place, changes, operation) {
  place.dieAfter(changes);
  const hasDied = await operation().then(
    () => false,
    (error) => error.code === "STORE_UNAVAILABLE" || Promise.reject(error),
  );
  place.dieAfter(Infinity);
  return hasDied;
}

/**
 * For stores behind a network. `dieAfter(n)` lets only so many more changes through, and `leftovers()` lists what is
 * hidden. With a `stride` of n, only every nth request is tried as the point of failure, starting from one that SEED
 * chooses.
 */
export function testRemoteCommits(open, stride = 1) {
  test.for([
    ["run again", false],
    ["run again", true],
    ["aborted", false],
    ["aborted", true],
  ])(
    "a commit that dies at any request and is %s leaves one whole output or none (overwrite: %s)",
    async ([sequel, overwrite]) => {
      let changes = (Number(process.env.SEED ?? 0) + Number(overwrite) + sequel.length) % stride;
      for (let hasDied = true; hasDied; changes += stride) {
        const place = await open({ retryMs: 0 });
        const before = overwrite ? OLD : {};
        await place.write(below("out", before));
        const { claim, winners } = await readyJob(place, "first", { overwrite });
        hasDied = await dies(place, changes, () => claim.publish(winners, MARKED));
        const seen = Object.entries(await contentsOf(place, "out")).filter(
          ([name]) => !name.startsWith("_temporary"),
        );
        if (seen.some(([name]) => name === "_SUCCESS")) expect([OLD, NEW]).toContainEqual(Object.fromEntries(seen));
        const later = place.store.claim(`${place.top}/out`, "first");
        const isPublished =
          sequel === "aborted"
            ? await later.discard({ winners, ...MARKED })
            : await later.publish(winners, MARKED).then(() => true);
        expect([changes, await contentsOf(place, "out"), await place.leftovers()]).toEqual([
          changes,
          isPublished ? NEW : before,
          [],
        ]);
      }
      expect(changes).toBeGreaterThan(8);
    },
  );

  test("a plan or an abort that dies at any request is finished by the next abort", async () => {
    for (const task of ["plan", "abort"]) {
      let hasDied = true;
      for (let changes = 0; hasDied; changes += stride) {
        const place = await open({ retryMs: 0 });
        const claim =
          task === "plan" ? place.store.claim(`${place.top}/out`, "first") : (await readyJob(place)).claim;
        hasDied = await dies(place, changes, () =>
          task === "plan" ? claim.acquire({ overwrite: false, protectedPaths: [] }) : claim.discard(),
        );
        await claim.discard();
        // A task that dies just before its last request leaves an empty folder, which no later task can tell from a
        // user's.
        expect([task, changes, await place.store.list(`${place.top}/out`), await place.leftovers()]).toEqual([
          task,
          changes,
          [],
          [],
        ]);
      }
    }
  });

  test("a job whose every other change loses its answer commits all the same", async () => {
    const place = await open();
    await place.write(below("out", OLD));
    place.loseAnswers();
    const { claim, winners } = await readyJob(place, "first", { overwrite: true });
    await claim.publish(winners, MARKED);
    expect(await contentsOf(place, "out")).toEqual(NEW);
  });

  test("a read goes on where it was cut or stalled, and gives up on a store that stays away", async () => {
    const place = await open({ stallMs: 1500, retryMs: 3000 });
    const bytes = randomBytes(900_000);
    await place.write({ data: bytes });
    const file = await place.store.stat(`${place.top}/data`);
    const plans = [{ cutAfter: 100_000 }, { cutAfter: 1 }, { holdAfter: 70_000 }, { cutAfter: 0 }];
    place.onRead(() => plans.shift());
    const read = () => withFileContent(place.store, file, (content) => readContentRange(content, 0, Infinity));
    expect([(await read()).equals(bytes), plans]).toEqual([true, []]);
    place.onRead(() => ({ cutAfter: 0 }));
    await expect(read()).rejects.toMatchObject(refusal("STORE_UNAVAILABLE"));
  });

  test("a file that is replaced between two ranges is never read as a mixture", async () => {
    const place = await open();
    await place.write({ data: "a".repeat(500_000) });
    const reader = await place.store.open(await place.store.stat(`${place.top}/data`));
    await reader.read(Buffer.alloc(10), 0);
    await place.write({ data: "b".repeat(500_000) });
    await expect(reader.read(Buffer.alloc(400_000), 10)).rejects.toMatchObject(refusal("INPUT_CHANGED"));
    await reader.close();
  });
}
