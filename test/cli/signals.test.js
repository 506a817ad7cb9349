import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { stillAlive, treeOf } from "../support/processes.js";
import { countersIn, defines, IN_OUT, sandbox, sh } from "../support/sandbox.js";

const INPUT = { "in/a": "a\n", "in/b": "b\n" };

/** A program that ignores signals, and has children that leave its group, its session and its environment. */
const STUBBORN = `trap '' INT TERM HUP
sleep 301 &
python3 -c 'import os; os.setsid(); os.execve("/bin/sleep", ["sleep", "302"], {})' &
wait`;

async function startStubbornJob(box, ...args) {
  box.write({ "m.sh": STUBBORN });
  const run = box.start("streaming", IN_OUT, "-files", "m.sh", "-mapper", "sh m.sh", "--slots", "2", ...args);
  await expect
    .poll(() => treeOf(run.child.pid).filter(({ command }) => /^sleep 30[12]$/.test(command)))
    .toHaveLength(4);
  return { run, pids: treeOf(run.child.pid).map(({ pid }) => pid) };
}

/** A mapper that says when it has started, and goes on when the test lets it. */
const gated = (box) =>
  `sh -c 'touch ${box.path("started")}; until test -e ${box.path("go")}; do sleep 0.02; done; cat'`;

test.for([
  ["SIGINT", 130],
  ["SIGTERM", 143],
  ["SIGHUP", 129],
])("%s ends the whole tree, and leaves no scratch and no output", async ([signal, exitCode]) => {
  const box = sandbox(INPUT);
  const { run, pids } = await startStubbornJob(box);
  run.child.kill(signal);
  run.child.kill(signal);
  expect(await run.done).toMatchObject({ code: exitCode, stderr: expect.stringMatching(/\nKilled after .*\n$/) });
  expect([stillAlive(pids), box.leftovers(), box.has("out")]).toEqual([[], [], false]);
});

test("an interrupt at any moment leaves either the whole output or nothing", async () => {
  const box = sandbox({ ...INPUT, "data.txt": "x" });
  for (let delayMs = 0; !box.has("out"); delayMs = 1.3 * delayMs + 10) {
    const run = box.start("streaming", IN_OUT, "-files", "data.txt", "-mapper", "cat", "-reducer", "cat");
    await sleep(delayMs);
    run.child.kill("SIGINT");
    const { code } = await run.done;
    expect(box.has("out") && box.list("out")).toEqual(code === 0 && ["_SUCCESS", "part-00000"]);
    expect(box.leftovers()).toEqual([]);
  }
});

test.for([
  ["the default scratch folder", []],
  ["a scratch folder of its own", ["--scratch", "disk"]],
])("after kill -9 with %s, the children end and the next run clears the rest", async ([, args]) => {
  const box = sandbox({ ...INPUT, "disk/keep": "" });
  const { run, pids } = await startStubbornJob(box, args);
  run.child.kill("SIGKILL");
  await run.done;
  await expect.poll(() => stillAlive(pids)).toEqual([]);
  expect([box.list("out"), box.leftovers().length]).toEqual([["_temporary"], 1]);

  expect(await box.job("-mapper", "cat")).toBe("a\t\nb\t\n");
  expect([box.list("disk"), box.leftovers()]).toEqual([["keep"], []]);
});

test("a run leaves a live run's scratch and claim alone", async () => {
  const box = sandbox(INPUT);
  const first = box.start("streaming", IN_OUT, "-mapper", gated(box), "--scratch", "disk");
  await expect.poll(() => box.has("started")).toBe(true);
  expect(readdirSync(box.path("disk"), { recursive: true }).join()).toContain("attempt_");

  const second = await box.streaming(IN_OUT, "-mapper", "cat", "--scratch", "disk", "--overwrite");
  expect(second).toMatchObject({ code: 5, stderr: expect.stringContaining("another job holds it") });
  box.write({ go: "" });
  expect((await first.done).code).toBe(0);
  expect([box.read("out/part-00000"), box.list("disk")]).toEqual(["a\t\nb\t\n", []]);
});

test("time spent asleep trips no time-out", async () => {
  const box = sandbox({ "in/a": "a\n" });
  const run = box.start(
    "streaming",
    IN_OUT,
    "-mapper",
    gated(box),
    defines({ "mapreduce.task.timeout": 2500, "mapreduce.map.maxattempts": 1 }),
  );
  await expect.poll(() => box.has("started")).toBe(true);
  const sleepers = treeOf(run.child.pid).filter(({ command }) => !/^(sleep|touch)/.test(command));
  const signalAll = (signal) =>
    stillAlive(sleepers.map(({ pid }) => pid)).forEach(({ pid }) => process.kill(pid, signal));
  signalAll("SIGSTOP");
  await sleep(4000);
  signalAll("SIGCONT");
  await sleep(300);
  box.write({ go: "" });
  expect(await run.done).toMatchObject({ code: 0 });
});

test.for(["runner.js", "launcher.js"])("the death of %s costs an attempt, not the job", async (victim) => {
  const box = sandbox({ "in/a": "a\n" });
  const run = box.start("streaming", IN_OUT, "-mapper", gated(box));
  await expect.poll(() => box.has("started")).toBe(true);
  const tree = treeOf(run.child.pid);
  const mapper = tree.find(({ command }) => command.startsWith("sh -c touch"));
  process.kill(tree.find(({ command }) => command.endsWith(victim)).pid, "SIGKILL");
  await expect.poll(() => stillAlive([mapper.pid])).toEqual([]);
  box.write({ go: "" });

  const { code, stderr } = await run.done;
  expect([code, box.read("out/part-00000"), box.leftovers()]).toEqual([0, "a\t\n", []]);
  expect(countersIn(stderr)["Job Counters"]["Failed map tasks"]).toBe("1");
});

test.for(["the client", "the runner"])("a command's whole tree ends if %s is killed", async (victim) => {
  const box = sandbox({ "m.sh": STUBBORN });
  // The launcher hears of a runner's first command at once, and of the second only later.
  const run = box.start(
    "exec",
    "--array",
    "1-2",
    "--slots",
    "1",
    sh("test $HOWDAH_TASK_INDEX = 1 || exec env -i sh m.sh"),
  );
  const sleepers = () => treeOf(run.child.pid).filter(({ command }) => /^sleep 30[12]$/.test(command));
  await expect.poll(sleepers).toHaveLength(2);
  const tree = treeOf(run.child.pid);
  process.kill(
    victim === "the client" ? run.child.pid : tree.find(({ command }) => command.endsWith("runner.js")).pid,
    "SIGKILL",
  );
  await run.done;
  await expect.poll(() => stillAlive(tree.map(({ pid }) => pid))).toEqual([]);
});
