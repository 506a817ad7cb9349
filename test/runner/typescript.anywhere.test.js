import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { anywhere, job } from "../support/anywhere.js";
import { countersIn, PROJECT } from "../support/sandbox.js";

const COUNT = job(
  `map(line, emit) { for (const word of line.split(" ")) emit(word, 1); }, combine: (a, b) => a + b`,
);

test("a folder is read to any depth in one map, and what is skipped is named", async () => {
  const box = anywhere({
    "job.ts": COUNT,
    "in/a": "b a\n",
    "in/2026/03/b.gz": gzipSync("a c"),
    "in/2026/_notes": "no",
    "in/.hidden": "no",
  });
  const { code, stdout, stderr } = await box.run("--output", "out");
  expect([code, stdout, box.list("out")]).toEqual([0, "", ["_SUCCESS", "part-00000"]]);
  expect(box.read("out/part-00000")).toBe("a\t2\nb\t1\nc\t1\n");
  expect(stderr).toMatch(/Skipped 2 names starting with _ or a dot: (?=.*\.hidden)(?=.*_notes)/);
  expect(countersIn(stderr)["Job Counters"]["Launched map tasks"]).toBe("1");
});

test("--limit reads the first records, the result goes to stdout, and console.log to stderr", async () => {
  const box = anywhere({
    "job.ts": job(`map(line, emit) { console.log("saw", line); emit(line.toUpperCase()); }`),
    "in/1": "é\nb\n",
    "in/2": "c\nd\n",
  });
  const { stdout, stderr } = await box.run("--limit", "3");
  expect(stdout).toBe("É\nB\nC\n");
  expect(stderr).toContain("saw é\nsaw b\nsaw c\n");
  expect(box.list()).toEqual(["in", "job.ts"]);
});

test("local modules, npm packages and a native addon are shipped", async () => {
  const box = anywhere({
    in: "20\n",
    "lib/double.ts": "export const double = (n: number): number => 2 * n;",
    "node_modules/shout/package.json": '{ "name": "shout" }',
    "node_modules/shout/index.js": 'module.exports = (text) => require("node:util").format("%s!", text);',
    "job.ts": job(
      `map: (line, emit) => emit(shout(new Database(":memory:").prepare("select ? + 2 as n").get([double(+line)]).n))`,
      `import { double } from "./lib/double"; import shout from "shout"; import Database from "libsql";`,
    ),
  });
  mkdirSync(box.path("node_modules/@libsql"));
  symlinkSync(join(PROJECT, "node_modules/libsql"), box.path("node_modules/libsql"));
  expect(await box.result()).toBe("42!\n");
});

test("an error names its line in the source, and the file and line of the record", async () => {
  const lines = Array.from({ length: 3000 }, (_, index) => `record ${index + 1}\n`);
  const box = anywhere({
    in: lines.join(""),
    "check.ts": `type Unused = 1;\n\nexport function check(line: string): void {\n  if (line.endsWith(" 2718")) throw new RangeError("too big");\n}`,
    "job.ts": job(`map(line) { check(line); }`, `import { check } from "./check.ts";`),
  });
  const { code, stderr } = await box.run("--output", "out", "--split-size", "10K", "--retries", "0");
  expect([code, box.has("out")]).toEqual([1, false]);
  expect(stderr).toContain(`threw RangeError: too big. It was given line 2718 of ${box.path("in")}: 'record 2718'`);
  expect(stderr).toContain(`at check (${box.path("check.ts")}:4:`);
  expect(stderr).toContain(`${box.path("job.ts")}:2:`);
  expect(stderr).not.toContain("dist/");
});

test("set-up, flushes and tear-down come in order, with parameters, counters, side files and variables", async () => {
  const box = anywhere({
    in: "a\nb\n",
    "side.txt": "side",
    "job.ts": job(
      `files: ["side.txt"],
      async setup({ task, file }) { console.log("setup", task.kind); side = await readFile(file("side.txt"), "utf8"); },
      map(line, emit, { count }) { count("lines"); emit(line, times.value * 2); },
      flushMap: (emit) => emit(side, process.env.GREETING),
      reduce: (key, values, emit) => emit(key, [...values].join()),
      flushReduce: (emit) => emit("end"),
      teardown: ({ task }) => console.log("teardown", task.kind)`,
      `import { readFile } from "node:fs/promises"; const times = parameter("times", 1); let side;`,
    ),
  });
  const { stdout, stderr } = await box.run("--param", "times=21", "--env", "GREETING=hi");
  expect(stdout).toBe("a\t42\nb\t42\nside\thi\nend\n");
  expect(stderr.match(/^(setup|teardown).*/gm)).toEqual([
    "setup map",
    "teardown map",
    "setup reduce",
    "teardown reduce",
  ]);
  expect(Object.values(countersIn(stderr))).toEqual([{ lines: "2" }]);
});

test("async functions overlap up to their limit, and the output keeps its order", async () => {
  const numbers = Array.from({ length: 60 }, (_, index) => index);
  const box = anywhere({
    in: numbers.join("\n"),
    "job.ts": job(
      `concurrency: 5,
      async map(line, emit) { await wait(line); emit(line % 12, +line); },
      async reduce(key, values, emit) { await wait(key); emit(key, [...values].join()); },
      teardown({ task, count }) { count(task.kind, most); most = 0; }`,
      `let [running, most] = [0, 0];
      async function wait(n) { most = Math.max(most, ++running); await new Promise((go) => setTimeout(go, (n * 7) % 11)); running--; }`,
    ),
  });
  const { stdout, stderr } = await box.run();
  const groups = numbers.slice(0, 12).map((key) => `${key}\t${numbers.filter((n) => n % 12 === key).join()}\n`);
  expect(stdout).toBe(groups.join(""));
  expect(Object.values(countersIn(stderr))).toEqual([{ map: "5", reduce: "5" }]);
});

test("a task that is run again adds nothing twice to stdout or to the counters", async () => {
  const box = anywhere({ in: "a\nb\n" });
  const marker = JSON.stringify(box.path("failed once"));
  box.write({
    "job.ts": job(
      `map(line, emit, { count }) {
        count("lines");
        emit(line.repeat(200_000));
        if (line === "b" && !fs.existsSync(${marker})) { fs.writeFileSync(${marker}, ""); process.exit(3); }
      }`,
      `import fs from "node:fs";`,
    ),
  });
  const { code, stdout, stderr } = await box.run();
  expect([code, stdout === `${"a".repeat(200_000)}\n${"b".repeat(200_000)}\n`]).toEqual([0, true]);
  expect(Object.values(countersIn(stderr))).toEqual([{ lines: "2" }]);
});

test.for([
  [
    "a key of a type that cannot be a key",
    `map: (line, emit) => emit({ line }, 1), reducers: 1`,
    "A key must be a string, a number",
  ],
  [
    "a value that cannot be serialized",
    `map: (line, emit) => emit(line, { where: /a/ }), reducers: 1`,
    "the field where, /a/, would not arrive as it is",
  ],
  [
    "half of a surrogate pair",
    `map: (line, emit) => emit("😀".slice(1), 1), combine: (a, b) => a + b`,
    "half of a surrogate pair",
  ],
  [
    "an emit from forEach(async …)",
    `map(line, emit) { [line].forEach(async (each) => { await null; emit(each); }); }`,
    "called emit after its map had returned",
  ],
  [
    "an emit from a timer that outlasts the input",
    `map(line, emit) { setTimeout(() => emit(line, 1), 700); }, combine: (a, b) => a + b`,
    "called emit after its map had returned",
  ],
  [
    "an emit after an async reduce",
    `map: (line, emit) => emit(line, 1), async reduce(key, values, emit) { import("node:fs/promises").then((fs) => fs.readdir(".")).then(() => emit(key)); }`,
    "called emit after its reduce had returned",
  ],
  ["a partition out of range", `map: (line, emit) => emit(line, 1), partition: () => 7`, "7"],
  [
    "a combiner's error that the map catches",
    `map(line, emit) { try { for (let n = 0; n < 100; n++) emit(line, n); } catch {} }, combine(a, b) { if (b === 5) throw new Error("lost"); return a + b; }`,
    "lost",
  ],
  ["a reducer that throws", `map: (line, emit) => emit(line, 1), reduce() { throw "no"; }`, "given the key 'a'"],
  ["values read twice", `map: (l, emit) => emit(l, 1), reduce: (k, v, emit) => emit([...v, ...v])`, "only once"],
  [
    "a promise that nobody waits for",
    `async map() { Promise.reject(new Error("stray")); await new Promise((go) => setTimeout(go, 50)); }`,
    "stray",
  ],
  ["a loop without end", `map() { for (;;); }`, "[TIMED_OUT]", ["--timeout", "2s"]],
])("%s fails the job with its cause", async ([, fields, cause, args = []]) => {
  const box = anywhere({ in: "a\n", "job.ts": job(fields) });
  const { code, stderr } = await box.run("--output", "out", "--retries", "0", args);
  expect([code, box.has("out"), stderr.slice(stderr.indexOf("Error:"))]).toEqual([
    1,
    false,
    expect.stringContaining(cause),
  ]);
});

test("work that cannot emit may go on after a task, and so may an emit that nothing will call", async () => {
  const box = anywhere({
    in: "a\n",
    "job.ts": job(
      `async map(line, emit) { tick(); emit(await line); }`,
      `const tick = () => setInterval(() => {}, 1000);`,
    ),
  });
  expect(await box.result()).toBe("a\n");
  box.write({ "job.ts": job(`async map(line, emit) { globalThis.kept = emit; emit(await line); }`) });
  expect(await box.result()).toBe("a\n");
});

test("a program runs a job with runJob", async () => {
  const box = anywhere({
    in: "b a b\n",
    "job.ts": COUNT,
    "main.mjs": `import { runJob, typescriptJob } from ${JSON.stringify(join(PROJECT, "dist/lib/index.js"))};
      console.log((await runJob(await typescriptJob("job.ts", { input: "in" }))).state);
      const { state, failures } = await runJob(await typescriptJob("job.ts", { input: "none", output: "out" }));
      console.log(state, failures[0].failure.code);`,
  });
  expect(await box.spawn([process.execPath, "main.mjs"]).done).toEqual({
    code: 0,
    stdout: "a\t1\nb\t2\nSUCCEEDED\nFAILED INPUT_MISSING\n",
    stderr: "",
  });
});
