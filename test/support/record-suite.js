// The tests of output records that every store must pass. `open` is as in store-suite.js.

import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { readBootIdentity } from "../../src/storage/boot-identity.ts";
import { escapeGlob } from "../../src/storage/listing/globs.ts";
import { listInput } from "../../src/storage/listing/list-input.ts";
import { removeRecordedOutput, readOutputState } from "../../src/storage/commit/recorded-output.ts";
import { attemptOf, below, contentsOf, dies, MARKED, OLD } from "./store-suite.js";

export const OVERWRITE = { overwrite: true };
export const PARTIAL = { successMarker: false, isWhole: false };
const FIRST = { "part-00000": "first", "deep/down/result": "first" };
const marked = (files) => ({ ...files, _SUCCESS: "" });
const refusal = (code, text) => ({ code, message: expect.stringContaining(text) });

export const rerunOf = (...earlierJobs) => ({ completes: true, earlierJobs });

/** Starts a job that has claimed its output, with a task for each of `tasks`. */
export async function startJob({ store, top }, tasks, { output = "out", ...terms } = {}) {
  const nonce = randomUUID();
  const again = () => store.claim(`${top}/${output}`, nonce, terms.earlierJobs?.[0]);
  const claim = again();
  await claim.acquire({ overwrite: false, protectedPaths: [], ...terms });
  const winners = await Promise.all(tasks.map((files, index) => attemptOf(claim, `attempt_${index}`, files)));
  return { nonce, claim, again, winners };
}

/** Resolves to the job's nonce. A commit that fails is aborted, as the tracker would have it. */
export async function runJob(place, tasks, terms = {}, options = MARKED) {
  const { nonce, claim, again, winners } = await startJob(place, tasks, terms);
  await claim.publish(winners, options).catch(async (error) => {
    expect(await again().discard({ winners, ...options })).toBe(false);
    throw error;
  });
  return nonce;
}

export async function visibleIn(place, folder = "out") {
  const files = Object.entries(await contentsOf(place, folder));
  return Object.fromEntries(files.filter(([name]) => !name.startsWith("_temporary/")));
}

const bookkeepingIn = async ({ keys }) => (await keys("out/")).filter((name) => /_temporary|withheld/.test(name));

export function testRecords(open) {
  describe("an overwrite", () => testOverwrites(open));
  describe("an array with failed indexes", () => testReruns(open));
  describe("an unfinished output", () => testUnfinishedInputs(open));

  test.for([
    ["different contents", [{ result: "one" }, { result: "two" }], "different contents to result"],
    [
      "a file and a folder",
      [{ result: "one" }, { "result/inner": "two" }],
      "a file named result, and another a folder",
    ],
    ["one part twice", [{ "part-00000": "1" }, { "part-00000": "1" }], "a name that the job itself uses"],
  ])(
    "tasks that write %s under one name fail the commit, and the earlier output stays",
    async ([, tasks, text]) => {
      const place = await open();
      await runJob(place, [FIRST]);
      await expect(runJob(place, tasks, OVERWRITE)).rejects.toMatchObject(refusal("OUTPUT_DAMAGED", text));
      expect(await contentsOf(place, "out")).toEqual(marked(FIRST));
    },
  );

  test("equal files of one name are published once, and a commit that is run again knows its own", async () => {
    const place = await open();
    const { again, winners } = await startJob(place, [{ schema: "same", a: "a" }, { schema: "same" }]);
    for (let runs = 0; runs < 2; runs++) await again().publish(winners, MARKED);
    expect(await contentsOf(place, "out")).toEqual(marked({ schema: "same", a: "a" }));
  });

  test("a job whose claim was removed does not take another job's output of the same sizes for its own", async () => {
    const place = await open();
    const { again, winners } = await startJob(place, [{ result: "ours" }]);
    await place.store.remove(`${place.top}/out`);
    await runJob(place, [{ result: "next" }]);
    await expect(again().publish(winners, MARKED)).rejects.toMatchObject({ code: "OUTPUT_DAMAGED" });
    expect(await again().discard({ winners, ...MARKED })).toBe(false);
    expect(await contentsOf(place, "out")).toEqual(marked({ result: "next" }));
  });

  test("a commit does not replace a file that a user put in its new output", async () => {
    const place = await open();
    const { claim, winners } = await startJob(place, [{ result: "job" }]);
    await place.write({ "out/result": "mine" });
    await expect(claim.publish(winners, MARKED)).rejects.toMatchObject(refusal("OUTPUT_PROTECTED", "holds result"));
    await claim.discard();
    expect(await contentsOf(place, "out")).toEqual({ result: "mine" });
  });

  test("the record tells whose an output is, and removing it leaves a user's files", async () => {
    const place = await open();
    const { store, top } = place;
    const stateOf = (name, job) => readOutputState(store, `${top}/${name}`, [job]);
    await place.write(below("hadoops", OLD));
    const job = await runJob(place, [FIRST]);
    const states = [stateOf("out", job), stateOf("out", "other"), stateOf("hadoops", job), stateOf("none", job)];
    expect(await Promise.all(states)).toEqual(["intact", "foreign", "unrecorded", "missing"]);
    await removeRecordedOutput(store, `${top}/out`, ["other"]);
    await removeRecordedOutput(store, `${top}/hadoops`, [job]);
    expect([await contentsOf(place, "out"), await contentsOf(place, "hadoops")]).toEqual([marked(FIRST), OLD]);

    await place.write({ "out/part-00009": "mine" });
    expect(await stateOf("out", job)).toBe("changed");
    expect(await removeRecordedOutput(store, `${top}/out`, [job])).toEqual(["part-00009"]);
    expect(await contentsOf(place, "out")).toEqual({ "part-00009": "mine" });

    const short = await runJob(place, [FIRST], { output: "short" });
    await store.remove(`${top}/short/part-00000`);
    expect(await stateOf("short", short)).toBe("changed");
    await removeRecordedOutput(store, `${top}/short`, [short]);
    expect(await store.stat(`${top}/short`)).toBeNull();
  });

  // Only Linux gives each boot an id.
  test.runIf(readBootIdentity())(
    "a claim from before the machine's restart is aborted by the next job, and another machine's is not",
    async () => {
      const place = await open();
      const boot = readBootIdentity();
      await startJob(place, [FIRST], { boot: { ...boot, id: "earlier" } });
      await runJob(place, [{ result: "next" }]);
      expect(await contentsOf(place, "out")).toEqual(marked({ result: "next" }));
      for (const [output, holder] of Object.entries({ live: boot, far: { machine: "another", id: "earlier" } })) {
        await startJob(place, [], { output, boot: holder });
        await expect(startJob(place, [], { output })).rejects.toThrow("another job holds it");
      }
    },
  );
}

/** Tests for stores behind a network. The arguments are as for `testRemoteCommits`. */
export function testRemoteReruns(open, stride = 1) {
  const whole = marked({ "part-00000": "1", extra: "2" });
  test.for([
    ["withholds its files", true, false],
    ["publishes withheld files", true, true],
    ["publishes some files", false, false],
    ["adds the last files", false, true],
  ])(
    "a commit that %s and dies at any request leaves an output that a rerun completes",
    async ([, replaces, diesLast]) => {
      let hasDied = true;
      for (let changes = Number(process.env.SEED ?? 1) % stride; hasDied; changes += stride) {
        const place = await open({ retryMs: 0 });
        if (replaces) await runJob(place, [FIRST]);
        /** Resolves to the nonce of the job that published the files. */
        const commit = async (files, terms, options, mayDie) => {
          const { nonce, claim, again, winners } = await startJob(place, [files], terms);
          if (mayDie) hasDied = await dies(place, changes, () => claim.publish(winners, options));
          else await claim.publish(winners, options);
          const seen = await visibleIn(place);
          if ("_SUCCESS" in seen) expect([marked(FIRST), whole]).toContainEqual(seen);
          return (await again().discard({ winners, ...options })) ? nonce : commit(files, terms, options, false);
        };
        const first = await commit({ "part-00000": "1" }, { overwrite: replaces }, PARTIAL, !diesLast);
        expect(await visibleIn(place)).toEqual(replaces ? marked(FIRST) : { "part-00000": "1" });
        await commit({ extra: "2" }, rerunOf(first), MARKED, diesLast);
        expect([changes, await contentsOf(place, "out"), await place.leftovers()]).toEqual([changes, whole, []]);
      }
    },
  );
}

function testOverwrites(open) {
  const renamedPart = async ({ store, top }) => store.rename(`${top}/out/part-00000`, `${top}/out/part-00005`);
  async function othersPart(place) {
    await runJob(place, [{ "part-00001": "other" }], { output: "other" });
    await place.store.rename(`${place.top}/other/part-00001`, `${place.top}/out/part-00001`);
  }

  test.for([
    ["a file two folders down", "deep/down/notes", ({ write }) => write({ "out/deep/down/notes": "mine" })],
    ["a file with a part's name", "part-00077", ({ write }) => write({ "out/part-00077": "mine" })],
    ["a part that was edited to the same size", "part-00000", ({ write }) => write({ "out/part-00000": "fixed" })],
    ["a part that was renamed", "part-00005", renamedPart],
    ["another job's part that was moved in", "part-00001", othersPart],
  ])("never deletes %s, whether it came before the job or while it ran", async ([, name, edit]) => {
    const place = await open();
    await runJob(place, [FIRST]);
    const { claim, winners } = await startJob(place, [{ "part-00000": "second" }], OVERWRITE);
    await edit(place);
    const before = await visibleIn(place);
    const refused = refusal("OUTPUT_PROTECTED", `it holds ${name}, which the output's record does not list`);
    await expect(claim.publish(winners, MARKED)).rejects.toMatchObject(refused);
    await claim.discard();
    await expect(startJob(place, [], OVERWRITE)).rejects.toMatchObject(refused);
    expect(await contentsOf(place, "out")).toEqual(before);
  });

  test("replaces an output that was moved, has lost a file, or has no marker", async () => {
    const place = await open();
    await runJob(place, [FIRST], { output: "elsewhere" });
    await place.store.rename(`${place.top}/elsewhere`, `${place.top}/out`);
    await place.store.remove(`${place.top}/out/part-00000`);
    await runJob(place, [{ deep: "second" }], OVERWRITE, { successMarker: false });
    await runJob(place, [{ result: "third" }], OVERWRITE);
    expect(await contentsOf(place, "out")).toEqual(marked({ result: "third" }));
  });

  test("replaces an output with no record only if it holds nothing but parts and markers", async () => {
    const place = await open();
    const standard = [
      "_SUCCESS",
      "._SUCCESS.crc",
      "part-r-00000.gz",
      "part-00001/data",
      "day=1/part-00000-0a1b2c3d-0a1b-4a1b-8a1b-0a1b2c3d4e5f.c000.snappy.parquet",
      "_bad-records/map-00000.jsonl",
    ];
    await place.write(Object.fromEntries(standard.map((name) => [`out/${name}`, ""])));
    for (const name of ["notes", "a/b/part-00000", "part-00000.bak", "_bad-records/notes", ".notes.crc"]) {
      await place.write({ [`out/${name}`]: "mine" });
      await expect(startJob(place, [], OVERWRITE)).rejects.toMatchObject(
        refusal("OUTPUT_PROTECTED", `holds ${name},`),
      );
      await place.store.remove(`${place.top}/out/${name}`);
    }
    await runJob(place, [{ result: "new" }], OVERWRITE);
    expect(await contentsOf(place, "out")).toEqual(marked({ result: "new" }));
  });
}

function testReruns(open) {
  test("leaves an earlier output whole until its last rerun replaces it", async () => {
    const place = await open();
    await runJob(place, [FIRST]);
    const first = await runJob(place, [{ "part-00000": "1", shared: "same" }], OVERWRITE, PARTIAL);
    const second = await runJob(place, [{ "by/2": "2", shared: "same" }], rerunOf(first), PARTIAL);
    await (await startJob(place, [{ killed: "" }], rerunOf(first, second))).claim.discard();
    expect(await visibleIn(place)).toEqual(marked(FIRST));
    const third = await runJob(place, [{ "by/3": "3" }], rerunOf(first, second));
    expect(await visibleIn(place)).toEqual(marked({ "part-00000": "1", shared: "same", "by/2": "2", "by/3": "3" }));
    expect(await bookkeepingIn(place)).toEqual([]);
    expect(await readOutputState(place.store, `${place.top}/out`, [first, second, third])).toBe("intact");
    await expect(startJob(place, [], rerunOf(first, second))).rejects.toThrow("it is complete already");
  });

  test("publishes its files where nothing complete is lost, and its reruns add theirs", async () => {
    const place = await open();
    await runJob(place, [{ stale: "" }], {}, PARTIAL);
    await expect(startJob(place, [])).rejects.toMatchObject({ code: "OUTPUT_EXISTS" });
    const first = await runJob(place, [{ "by/1": "1" }], OVERWRITE, PARTIAL);
    const second = await runJob(place, [{ "by/2": "2" }], rerunOf(first), PARTIAL);
    expect(await visibleIn(place)).toEqual({ "by/1": "1", "by/2": "2" });
    await expect(startJob(place, [], rerunOf(first))).rejects.toThrow("another rerun has added to it");
    await expect(runJob(place, [{ "by/1": "3" }], rerunOf(first, second))).rejects.toThrow("different contents");
    await runJob(place, [{ "by/3": "3" }], rerunOf(first, second));
    expect(await contentsOf(place, "out")).toEqual(marked({ "by/1": "1", "by/2": "2", "by/3": "3" }));
    await runJob(place, [{ next: "" }], OVERWRITE);
  });

  test.for([
    ["a file was removed", ({ store, top }) => store.remove(`${top}/out/one`), "one has been removed or changed"],
    ["a file was edited", ({ write }) => write({ "out/one": "edit" }), "one has been removed or changed"],
    ["the output was removed", ({ store, top }) => store.remove(`${top}/out`), "been removed"],
    [
      "another array's files are there",
      (place) => runJob(place, [{ one: "else" }], OVERWRITE, PARTIAL),
      "another job",
    ],
    ["another job completed it", (place) => runJob(place, [{ one: "else" }], OVERWRITE), "another job"],
  ])("is not completed if %s", async ([, change, reason]) => {
    const place = await open();
    const first = await runJob(place, [{ one: "ours", two: "ours" }], {}, PARTIAL);
    await change(place);
    const before = await contentsOf(place, "out");
    await expect(startJob(place, [], rerunOf(first))).rejects.toMatchObject(refusal("OUTPUT_DAMAGED", reason));
    expect(await contentsOf(place, "out")).toEqual(before);
  });

  test("is not completed if a file goes while the rerun runs", async () => {
    const place = await open();
    const first = await runJob(place, [{ one: "1" }], {}, PARTIAL);
    const { claim, winners } = await startJob(place, [{ two: "2" }], rerunOf(first));
    await place.store.remove(`${place.top}/out/one`);
    await expect(claim.publish(winners, MARKED)).rejects.toThrow("one has been removed or changed");
  });

  test("loses its withheld files to the next overwrite, and never costs a user's file", async () => {
    const place = await open();
    await runJob(place, [FIRST]);
    const first = await runJob(place, [{ extra: "1" }], OVERWRITE, PARTIAL);
    await place.write({ "out/notes": "mine" });
    await expect(startJob(place, [], rerunOf(first))).rejects.toMatchObject(
      refusal("OUTPUT_PROTECTED", "holds notes"),
    );
    await place.store.remove(`${place.top}/out/notes`);
    await runJob(place, [{ next: "" }], OVERWRITE);
    expect([await bookkeepingIn(place), (await place.leftovers?.()) ?? []]).toEqual([[], []]);
    await expect(startJob(place, [], rerunOf(first))).rejects.toThrow("another job has written it since");
  });

  test("that the first release ran is completed only if its folder holds files that are no other job's", async () => {
    const place = await open();
    await expect(startJob(place, [], rerunOf())).rejects.toThrow("been removed");
    await runJob(place, [{ one: "else" }], {}, PARTIAL);
    await expect(startJob(place, [], rerunOf())).rejects.toThrow("another job");
    await place.store.remove(`${place.top}/out`);
    await place.write({ "out/one": "1" });
    const second = await runJob(place, [{ two: "2" }], rerunOf(), PARTIAL);
    await runJob(place, [{ three: "3" }], rerunOf(second));
    expect(await contentsOf(place, "out")).toEqual(marked({ one: "1", two: "2", three: "3" }));
  });
}

function testUnfinishedInputs(open) {
  const PATTERNS = ["days/2", "days", "days/*", "days/*/part-*", "days/*/part-00000", "**/part-*", "days/2/by"];
  const list = ({ store, top }, pattern, output) =>
    listInput([`${escapeGlob(top)}/${pattern}`], { rules: "howdah", recursive: true, output }, () => {}, {
      at: () => store,
    });

  test.for([
    ["a running job", (place) => startJob(place, [FIRST], { output: "days/2" })],
    ["a failed array", (place) => runJob(place, [{ "by/1": "", "part-00001": "" }], { output: "days/2" }, PARTIAL)],
  ])("of %s is no input, however it is reached", async ([, begin]) => {
    const place = await open();
    await place.write(below("days/1", OLD));
    await begin(place);
    for (const pattern of PATTERNS)
      await expect(list(place, pattern), pattern).rejects.toMatchObject(refusal("INPUT_UNFINISHED", "days/2,"));
    expect((await list(place, "days/1")).files).toHaveLength(3);
    expect((await list(place, "days/*/part-00000", `${place.top}/days/2`)).files).toHaveLength(1);
    await place.write({ "days/2/_SUCCESS": "" });
    expect((await list(place, "days/*/part-00000")).files).toHaveLength(1);
  });

  test("of Hadoop's is no input, and a complete output is one while it waits to be replaced", async () => {
    const place = await open();
    await place.write({ "hadoops/_temporary/0/part-00000": "" });
    await expect(list(place, "hadoops")).rejects.toMatchObject({ code: "INPUT_UNFINISHED" });
    await runJob(place, [FIRST]);
    const first = await runJob(place, [{ result: "" }], OVERWRITE, PARTIAL);
    await startJob(place, [{ more: "" }], rerunOf(first));
    expect((await list(place, "out")).files).toHaveLength(2);
  });
}
