// What one attempt can do to the next, and the ways in which a task's JVM can fail.

import { expect, test } from "vitest";
import { QUICK_JVM, quickJavaHome } from "../support/hadoop-reference.js";
import { jobJar } from "../support/java.js";
import { stillAlive, treeOf } from "../support/processes.js";
import { countersIn, defines, sandbox } from "../support/sandbox.js";

/** A map that asks for every core runs alone, so the maps follow each other in one runner. */
const ONE_AT_A_TIME = { "mapreduce.map.cpu.vcores": 1000 };

/** Starts a job with one map for each action. test/java/jobs/isolation/Misbehave.java has the actions. */
async function start(actions, properties = {}) {
  const box = sandbox({ in: actions.map((action) => `${action}\n`).join("") });
  const home = await quickJavaHome(box);
  const options = defines({ "hang.marker": box.path("hanging"), ...properties });
  return { box, run: home.start(["hadoop", "jar", await jobJar("isolation"), "Misbehave", options]) };
}

/** The lines that the maps wrote, each split at its tabs. */
const rowsIn = (box) =>
  box
    .list("out")
    .filter((name) => name.startsWith("part-"))
    .flatMap((name) => box.read(`out/${name}`).trimEnd().split("\n"))
    .map((line) => line.split("\t"));

test("an attempt finds no trace of earlier ones, and a JVM is reused only while that holds", async () => {
  const actions = ["none", "none", "none", "leak-thread", "set-url-factory", "set-url-factory"];
  const { box, run } = await start(actions, { ...ONE_AT_A_TIME, "mapreduce.map.maxattempts": 1 });
  const { code, stderr } = await run.done;
  expect(code, stderr).toBe(0);
  const rows = rowsIn(box);
  expect(rows.map(([, traces]) => traces)).toEqual(actions.map(() => "[]"));
  const jvmsOf = (pattern) => new Set(rows.filter(([action]) => pattern.test(action)).map(([, , jvm]) => jvm));
  expect(jvmsOf(/leak|url/).size).toBe(3);
  expect(jvmsOf(/./).size).toBeLessThan(actions.length);
});

test("an exception, System.exit and a full heap each fail one attempt, whose output and counters are dropped", async () => {
  const actions = ["throw-once", "exit-once", "exhaust-heap-once"];
  const { box, run } = await start(actions, { "mapreduce.map.java.opts": `${QUICK_JVM} -Xmx64m` });
  const { code, stderr } = await run.done;
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("Error: java.io.IOException: thrown on purpose");
  expect(stderr).toMatch(/The task's JVM exited .* before the task had ended[^]*System\.exit/);
  expect(stderr).toMatch(/java\.lang\.OutOfMemoryError[^]*Raise mapreduce\.map\.memory\.mb/);
  expect(
    rowsIn(box)
      .map(([action, traces]) => `${action} ${traces}`)
      .toSorted(),
  ).toEqual(actions.map((action) => `${action} []`).toSorted());
  const counters = countersIn(stderr);
  expect(Number(counters["Job Counters "]["Total time spent by all map tasks (ms)"])).toBeGreaterThan(0);
  expect(counters.Actions).toEqual(Object.fromEntries(actions.map((action) => [action, "1"])));
  expect(counters["Job Counters "]).toMatchObject({ "Failed map tasks": "3", "Launched map tasks": "6" });
});

test("a task that reports nothing is stopped, and the job leaves no output", async () => {
  const { box, run } = await start(["hang"], { "mapreduce.task.timeout": 8000, "mapreduce.map.maxattempts": 1 });
  const { code, stderr } = await run.done;
  expect(code).toBe(1);
  expect(stderr).toContain("mapreduce.task.timeout");
  expect(box.has("out")).toBe(false);
});

test("a task has the job's JVM options and environment, and all that it prints is in its log", async () => {
  const { box, run } = await start(["describe", "print", "print"], {
    ...ONE_AT_A_TIME,
    "mapreduce.map.java.opts": `${QUICK_JVM} -Dwho=$GREETING-world`,
    "mapreduce.map.memory.mb": 512,
    "mapreduce.map.env": "GREETING=hello",
  });
  const { code, stderr } = await run.done;
  expect(code, stderr).toBe(0);
  expect(rowsIn(box)).toContainEqual(["settings", "hello-world hello 4"]);
  expect(Number(countersIn(stderr)["Map-Reduce Framework"]["Physical memory (bytes) snapshot"])).toBeGreaterThan(0);
  expect(stderr).not.toContain("a line");
  const { stdout } = await box.howdah("job", "logs", /job_\d+_\d+/.exec(stderr)[0]);
  for (const line of ["a line on stdout", "a line on stderr", "a line in the log"])
    expect(stdout.split(line), stdout).toHaveLength(3);
  expect(stdout).toContain("the hook ran");
});

test("a class that the job did not ship is named, with the remedy", async () => {
  const { run } = await start(["none"], { "forget.jar": true, "mapreduce.map.maxattempts": 1 });
  const { code, stderr } = await run.done;
  expect(code).toBe(1);
  expect(stderr).toMatch(/Class Misbehave\$Act not found[^]*Job\.setJarByClass/);
});

test("Ctrl-C of a local job leaves no process, no output and no temporary file", async () => {
  const { box, run } = await start(["none", "hang"]);
  await expect.poll(() => box.has("hanging"), { timeout: 120_000 }).toBe(true);
  const processes = treeOf(run.child.pid);
  // A terminal signals its foreground group, which is the command, its JVM and the JVM's child.
  for (const { pid } of processes.slice(0, 3)) process.kill(pid, "SIGINT");
  expect((await run.done).code).toBe(130);
  await expect.poll(() => stillAlive(processes.map(({ pid }) => pid))).toEqual([]);
  expect(box.has("out")).toBe(false);
  expect(box.leftovers()).toEqual([]);
});

test("a local job goes on to its end after its driver has exited", async () => {
  const { box, run } = await start(["none"], { "submit.only": true });
  // The process that runs the job keeps the driver's stderr open, so `done` waits for it.
  expect((await run.done).code).toBe(0);
  expect(box.list("out")).toEqual(["_SUCCESS", "part-m-00000"]);
  expect(box.leftovers()).toEqual([]);
});

test("the local jobs of one driver share the machine's cores", async () => {
  const box = sandbox({ in: "line\n" });
  const home = await quickJavaHome(box);
  await home.output("hadoop", "jar", await jobJar("isolation"), "Overlap", "a", "b");
  const [first, second] = ["a", "b"]
    .map((name) => box.read(`${name}/part-m-00000`).split("\t").map(Number))
    .toSorted(([a], [b]) => a - b);
  expect(second[0]).toBeGreaterThanOrEqual(first[1]);
});
