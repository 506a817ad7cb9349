import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { OVERWRITE, PARTIAL, rerunOf, runJob, startJob } from "../support/record-suite.js";
import { sandbox } from "../support/sandbox.js";
import { below } from "../support/store-suite.js";

// The real file system, except that the process dies at the nth change from now, and changes nothing more.
const crash = vi.hoisted(() => ({ calls: [], inCalls: Infinity }));
vi.mock("node:fs", async (original) => {
  const fs = await original();
  const mortal =
    (name) =>
    (...args) => {
      if (crash.inCalls < 0 || (crash.calls.includes(name) && crash.inCalls-- === 0)) throw new Error("crashed");
      return fs[name](...args);
    };
  const changes = ["renameSync", "mkdirSync", "rmdirSync", "rmSync", "writeFileSync", "unlinkSync", "chmodSync"];
  crash.changes = changes;
  // Flushing would take most of these tests' time, and changes nothing that a process which dies can see.
  return { ...fs, fsyncSync() {}, ...Object.fromEntries(changes.map((name) => [name, mortal(name)])) };
});

const OLD = { "part-00000": "old 0", "part-00001": "old 1", "part-00002": "old 2", _SUCCESS: "" };
const NEW = { "part-00000": "new 0", "part-00001": "new 1", "side/a": "side", _SUCCESS: "" };
const MARKED = { successMarker: true };

function contentsOf(folder) {
  const isFile = (name) => !name.startsWith(".howdah-") && statSync(join(folder, name)).isFile();
  const files = readdirSync(folder, { recursive: true }).filter(isFile);
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(folder, name), "utf8")]));
}

/** A job that is ready to commit NEW, with a losing attempt beside its winners. */
async function readyJob(box, nonce, overwrite) {
  const claim = fileStore.claim(box.path("results/out"), nonce);
  await claim.acquire({ overwrite, protectedPaths: [] });
  const attempt = async (id, files) => {
    const pending = await claim.begin(id);
    box.write(
      Object.fromEntries(
        Object.entries(files).map(([name, text]) => [join(pending.directory.slice(box.dir.length), name), text]),
      ),
    );
    return { attempt: id, files: await pending.seal() };
  };
  await attempt("loser", { "part-00000": "lost", extra: "lost" });
  const winners = [
    await attempt("a", { "part-00000": "new 0", "side/a": "side" }),
    await attempt("b", { "part-00001": "new 1" }),
  ];
  return { claim, winners };
}

const withOldOutput = () =>
  sandbox(Object.fromEntries(Object.entries(OLD).map(([name, text]) => [`results/out/${name}`, text])));

async function crashes(inCalls, step, calls = crash.changes) {
  Object.assign(crash, { inCalls, calls });
  const crashed = await step().then(
    () => false,
    (error) => expect(error.message).toBe("crashed") ?? true,
  );
  crash.inCalls = Infinity;
  return Boolean(crashed);
}

/** Calls `check` after a commit that died at its first change, then its second, and so on. */
async function afterEachCrash(makeBox, overwrite, check) {
  for (let changes = 0; ; changes++) {
    const box = makeBox();
    const job = await readyJob(box, "first", overwrite);
    if (!(await crashes(changes, () => job.claim.publish(job.winners, MARKED)))) return changes;
    await check(job, box);
  }
}

const visible = (box) =>
  Object.fromEntries(
    Object.entries(contentsOf(box.path("results/out"))).filter(([name]) => !name.startsWith("_temporary")),
  );

test("a commit that dies at any point never shows a mixture under _SUCCESS, and can be run again", async () => {
  const points = await afterEachCrash(withOldOutput, true, async ({ claim, winners }, box) => {
    if (box.has("results/out/_SUCCESS")) expect([OLD, NEW]).toContainEqual(visible(box));
    await claim.publish(winners, MARKED);
    await claim.publish(winners, MARKED);
    expect(contentsOf(box.path("results/out"))).toEqual(NEW);
    expect(box.has("results/out/_temporary")).toBe(false);
  });
  expect(points).toBeGreaterThan(10);
});

test("or undone, which puts the earlier output back, even if the undoing dies too", async () => {
  await afterEachCrash(withOldOutput, true, async ({ claim }, box) => {
    const wasComplete = box.has("results/out/side") && box.has("results/out/_SUCCESS");
    while (await crashes(1, () => claim.discard(), ["renameSync"]));
    expect(contentsOf(box.path("results/out"))).toEqual(wasComplete ? NEW : OLD);
  });
});

test("an abort removes the folders that the job made, and only those", async () => {
  await afterEachCrash(sandbox, false, async ({ claim }, box) => {
    const wasComplete = box.has("results/out/_SUCCESS");
    await claim.discard();
    expect(box.list()).toEqual(wasComplete ? ["results"] : []);
    expect(box.has("results/out/_temporary")).toBe(false);
  });
});

test.for([
  ["a new output", sandbox],
  ["an earlier one", withOldOutput],
])("a plan that dies at any point of claiming %s can be undone, or run again", async ([, makeBox]) => {
  const treeOf = (box) => readdirSync(box.dir, { recursive: true }).toSorted((a, b) => a.localeCompare(b));
  for (const runsAgain of [false, true]) {
    let changes = 0;
    for (let hasDied = true; hasDied; changes++) {
      const box = makeBox();
      const before = treeOf(box);
      const claim = fileStore.claim(box.path("results/out"), "first");
      const acquire = () => claim.acquire({ overwrite: true, protectedPaths: [] });
      hasDied = await crashes(changes, acquire);
      if (runsAgain) await acquire();
      await claim.discard();
      expect(treeOf(box)).toEqual(before);
    }
    expect(changes).toBeGreaterThan(3);
  }
});

test("two jobs cannot hold one output, and the loser's abort leaves the holder alone", async () => {
  const box = sandbox();
  const { claim, winners } = await readyJob(box, "first", false);
  const rival = fileStore.claim(box.path("results/out"), "second");
  await expect(rival.acquire({ overwrite: true, protectedPaths: [] })).rejects.toThrow("another job holds it");
  await rival.discard();
  await claim.publish(winners, MARKED);
  expect(visible(box)).toEqual(NEW);
});

test("steps that have outlived their claim cannot touch the next job's output", async () => {
  const box = sandbox();
  const stale = await readyJob(box, "first", false);
  await stale.claim.discard();
  box.write({ "results/out/part-00000": "another job's", "results/out/_SUCCESS": "" });

  const damaged = { failure: { code: "OUTPUT_DAMAGED" } };
  await expect(stale.claim.publish(stale.winners, MARKED)).rejects.toMatchObject(damaged);
  await expect(stale.claim.begin("late")).rejects.toMatchObject(damaged);
  await stale.claim.discard();
  expect(box.list("results/out")).toEqual(["_SUCCESS", "part-00000"]);
  expect(box.read("results/out/part-00000")).toBe("another job's");
});

test("a winner's file that changed after it was sealed is not published", async () => {
  const box = sandbox();
  const { claim, winners } = await readyJob(box, "first", false);
  writeFileSync(box.path(`results/out/_temporary/first/b/${winners[1].files[0].ticket}`), "cut");
  await expect(claim.publish(winners, MARKED)).rejects.toMatchObject({ failure: { code: "OUTPUT_DAMAGED" } });
  expect(visible(box)).toEqual({});
});

const placeIn = (box) => ({ store: fileStore, top: box.path("results") });

test.for([
  ["withholds its files", true, false],
  ["publishes withheld files", true, true],
  ["publishes some files", false, false],
  ["adds the last files", false, true],
])(
  "a commit that %s and dies at any point can be finished or undone, and a rerun completes it",
  async ([, replaces, diesLast]) => {
    const whole = { "side/a": "1", "side/b": "2", _SUCCESS: "" };
    for (const isAborted of [false, true]) {
      for (let changes = 0, hasDied = true; hasDied; changes++) {
        const box = replaces ? withOldOutput() : sandbox();
        /** Resolves to the nonce of the job that published the files. */
        const commit = async (files, terms, options, mayDie) => {
          const { nonce, claim, winners } = await startJob(placeIn(box), [files], terms);
          if (mayDie) hasDied = await crashes(changes, () => claim.publish(winners, options));
          if (box.has("results/out/_SUCCESS")) expect([OLD, whole]).toContainEqual(visible(box));
          if (!mayDie || !isAborted) await claim.publish(winners, options);
          return (await claim.discard({ winners, ...options })) ? nonce : commit(files, terms, options, false);
        };
        const first = await commit({ "side/a": "1" }, { overwrite: replaces }, PARTIAL, !diesLast);
        expect(visible(box)).toEqual(replaces ? OLD : { "side/a": "1" });
        await commit({ "side/b": "2" }, rerunOf(first), MARKED, diesLast);
        expect(contentsOf(box.path("results/out"))).toEqual(whole);
      }
    }
  },
);

test("what a user writes after a commit has died survives its next try and its undoing", async () => {
  await afterEachCrash(withOldOutput, true, async ({ claim, winners }, box) => {
    box.write({ "results/out/part-00001": "the user's", "results/out/side/notes": "the user's" });
    await claim.publish(winners, MARKED).catch(() => claim.discard());
    expect(visible(box)).toMatchObject({ "part-00001": "the user's", "side/notes": "the user's" });
  });
});

test("a copy of an output can be replaced, and an edit is found whatever the file's times say", async () => {
  const box = sandbox();
  await runJob(placeIn(box), [{ result: "first" }], { output: "original" });
  cpSync(box.path("results/original"), box.path("results/out"), { recursive: true });
  await runJob(placeIn(box), [{ result: "again" }], OVERWRITE);

  const path = box.path("results/out/result");
  const record = box.path("results/out/.howdah-record.crc/record");
  await box.spawn(["cp", "-p", path, "times"]).done;
  await vi.waitUntil(() => {
    writeFileSync(path, "fixed");
    return statSync(path).ctimeMs > statSync(record).ctimeMs;
  });
  await box.spawn(["touch", "-r", "times", path]).done;
  await expect(startJob(placeIn(box), [], OVERWRITE)).rejects.toThrow(
    "it holds result, which the output's record does not list",
  );
});

test("no file that waits in the output folder has a name that a tool's glob would match", async () => {
  const box = sandbox();
  await runJob(placeIn(box), [{ "old.parquet": "" }]);
  const first = await runJob(placeIn(box), [{ "withheld.parquet": "" }], OVERWRITE, PARTIAL);
  const { claim } = await startJob(placeIn(box), [{ "day=1/sealed.parquet": "" }], rerunOf(first));
  await (await claim.begin("running")).create("part-00000.parquet").close();
  const names = readdirSync(box.path("results/out"), { recursive: true });
  expect(names.filter((name) => /\.parquet$|part-/.test(name))).toEqual(["old.parquet"]);
});

test("a task that makes its folder again does not bring back a claim that a user removed", async () => {
  for (const hasSuccessor of [false, true]) {
    const box = sandbox();
    const { claim } = await startJob(placeIn(box), [], OVERWRITE);
    const pending = await claim.begin("late");
    rmSync(box.path("results/out"), { recursive: true });
    if (hasSuccessor) await runJob(placeIn(box), [{ next: "next" }]);
    mkdirSync(pending.directory, { recursive: true });
    writeFileSync(join(pending.directory, "result"), "late");
    const winners = [{ attempt: "late", files: await pending.seal() }];
    await expect(claim.publish(winners, MARKED)).rejects.toThrow("was removed while it ran");
    expect(await claim.discard({ winners, ...MARKED })).toBe(false);
    expect(box.has("results/out") && contentsOf(box.path("results/out"))).toEqual(
      hasSuccessor && { next: "next", _SUCCESS: "" },
    );
  }
});

test.for(["finished", "undone"])("a commit that the first release left half done can be %s", async (sequel) => {
  const inClaim = {
    "claim.json": JSON.stringify({ version: 1, overwrite: true, madeFolder: null }),
    "names.json": JSON.stringify(["side", "part-00000", "part-00001"]),
    _SUCCESS: "",
    "publishing/part-00001": "new 1",
    ...below("replaced", OLD),
  };
  const box = sandbox(
    below("results/out", { "part-00000": "new 0", "side/a": "side", ...below("_temporary/first", inClaim) }),
  );
  const files = ["part-00000", "part-00001", "side/a"].map((name) => ({ name, size: NEW[name].length }));
  const winners = [{ attempt: "a", files }];
  const claim = fileStore.claim(box.path("results/out"), "first");
  if (sequel === "finished") await claim.publish(winners, MARKED);
  expect(await claim.discard({ winners, ...MARKED })).toBe(sequel === "finished");
  expect(contentsOf(box.path("results/out"))).toEqual(sequel === "finished" ? NEW : OLD);
});
