// The suite that every task driver must pass. To test another driver, add it to DRIVERS.

import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { PROCESS_TAG_VARIABLE } from "../../src/model/ids.ts";
import { LauncherDriver } from "../../src/runner/programs/launcher-driver.ts";
import { ProcessDriver } from "../../src/system/drivers/process/process-driver.ts";
import { LauncherProcess } from "../../src/worker/launcher/launcher-process.ts";
import { stillAlive } from "../support/processes.js";
import { sandbox } from "../support/sandbox.js";

const MiB = 2 ** 20;
const IS_LINUX = process.platform === "linux";

function connectToLauncher() {
  const launcher = new LauncherProcess(null);
  onTestFinished(() => launcher.close());
  const owner = { handleProgramReport: (report) => driver.handleReport(report), handleLauncherDeath() {} };
  const driver = new LauncherDriver((request) => launcher.forward(request, owner));
  return driver;
}

const DRIVERS = {
  "the process driver": () => new ProcessDriver({}),
  "the process driver with a guardian": () => new ProcessDriver({ guardian: connectToLauncher() }),
  "the launcher's driver": connectToLauncher,
};

/** A driver, a folder, and a function that starts a shell script there as a program of one job. */
function setUp(createDriver) {
  const box = sandbox();
  const driver = createDriver();
  const job = { tag: `${randomUUID()}/`, marks: [] };
  onTestFinished(() => driver.kill(job));
  const taskNamed = (name) => ({ tag: `${job.tag}${name}/`, marks: [] });

  function start(task, script, overrides = {}) {
    const events = [];
    const launch = {
      file: "/bin/sh",
      argv: ["sh", "-c", script],
      directory: box.dir,
      environment: { PATH: process.env.PATH, [PROCESS_TAG_VARIABLE]: task.tag },
      pipes: [null, null, null],
      tag: task.tag,
      memoryLimitBytes: null,
      ...overrides,
    };
    const handle = driver.start(launch, (event) => events.push(event));
    async function eventOfKind(kind) {
      await expect.poll(() => events.map((event) => event.kind)).toContain(kind);
      return events.find((event) => event.kind === kind);
    }
    return {
      handle,
      events,
      eventOfKind,
      pid: async () => (await eventOfKind("started")).pid,
      exit: async () => (await eventOfKind("exited")).exit,
    };
  }

  async function pidIn(name) {
    await expect.poll(() => box.has(name) && box.read(name).endsWith("\n")).toBe(true);
    return Number(box.read(name));
  }

  return { box, driver, job, taskNamed, start, pidIn };
}

describe.for(Object.entries(DRIVERS))("%s", ([, createDriver]) => {
  test("starts a program with its folder and umask, and reports its start and then its exit", async () => {
    const { box, taskNamed, start } = setUp(createDriver);
    const program = start(taskNamed("a"), "umask > seen; exit 3", { umask: 0o027 });
    expect(await program.exit()).toMatchObject({ code: 3, signal: null });
    expect(program.events.map(({ kind }) => kind)).toEqual(["started", "exited"]);
    expect(box.read("seen")).toBe("0027\n");
  });

  test("reports why a program did not start", async () => {
    const { box, taskNamed, start } = setUp(createDriver);
    const program = start(taskNamed("a"), "", { file: box.path("missing") });
    await program.eventOfKind("failedToStart");
    expect(program.events).toEqual([{ kind: "failedToStart", reason: "ENOENT" }]);
    program.handle.release();
  });

  test("kills a program's process group when the program is released", async () => {
    const { taskNamed, start, pidIn } = setUp(createDriver);
    const program = start(taskNamed("a"), "sleep 300 & echo $! > child");
    await program.exit();
    const child = await pidIn("child");
    program.handle.release();
    program.handle.release();
    await expect.poll(() => stillAlive([child])).toEqual([]);
  });

  test("kills a task that passes its memory limit, and reports how much the task used", async () => {
    const { taskNamed, start } = setUp(createDriver);
    const script = `"${process.execPath}" -e 'globalThis.held = Buffer.alloc(${100 * MiB}, 1); setInterval(Date.now, 1000)'; :`;
    const exit = await start(taskNamed("a"), script, { memoryLimitBytes: 50 * MiB }).exit();
    expect(exit.signal).toBe("SIGKILL");
    expect(exit.peakBytes).toBeGreaterThan(50 * MiB);
  });

  test("terminates a task with SIGTERM", async () => {
    const { driver, taskNamed, start, pidIn } = setUp(createDriver);
    const program = start(taskNamed("a"), "trap 'exit 7' TERM; echo $$ > ready; while :; do sleep 0.05; done");
    await pidIn("ready");
    driver.terminate(taskNamed("a"), 60_000);
    expect(await program.exit()).toMatchObject({ code: 7 });
  });

  test("kills a task that outlasts its grace period", async () => {
    const { driver, taskNamed, start, pidIn } = setUp(createDriver);
    const program = start(taskNamed("a"), "trap '' TERM; echo $$ > ready; sleep 300");
    await pidIn("ready");
    driver.terminate(taskNamed("a"), 50);
    expect(await program.exit()).toMatchObject({ signal: "SIGKILL" });
  });

  test("kills one task, and then the rest of its job", async () => {
    const { driver, job, taskNamed, start } = setUp(createDriver);
    const first = start(taskNamed("a"), "sleep 300");
    const second = start(taskNamed("b"), "sleep 300");
    await first.pid();
    const secondPid = await second.pid();

    await driver.kill(taskNamed("a"));
    expect(await first.exit()).toMatchObject({ signal: "SIGKILL" });
    expect(stillAlive([secondPid])).toHaveLength(1);

    await driver.kill(job);
    expect(await second.exit()).toMatchObject({ signal: "SIGKILL" });
  });

  test("kills an adopted program that has no tag", async () => {
    const { driver, taskNamed, start } = setUp(createDriver);
    const program = start(taskNamed("a"), "exec env -i sleep 300");
    driver.adopt(taskNamed("b").tag, await program.pid());
    await driver.kill(taskNamed("b"));
    expect(await program.exit()).toMatchObject({ signal: "SIGKILL" });
  });

  test.runIf(IS_LINUX)("kills what a program leaves in its session, and then the task's daemons", async () => {
    const { driver, taskNamed, start, pidIn } = setUp(createDriver);
    const leftovers = driver.watchLeftovers(taskNamed("a"));
    const script = "sleep 300 & echo $! > child; setsid -f sh -c 'echo $$ > daemon; exec sleep 300'";
    const program = start(taskNamed("a"), script);
    await program.exit();
    const pids = [await pidIn("child"), await pidIn("daemon")];

    await leftovers.killDescendants([await program.pid()]);
    expect(stillAlive(pids).map(({ pid }) => pid)).toEqual([pids[1]]);

    expect(await leftovers.killAll([])).toBe(true);
    expect(stillAlive(pids)).toEqual([]);
    expect(await leftovers.killAll([])).toBe(false);
  });

  test("measures the caller's own memory", () => {
    expect(createDriver().measureCallerMemoryBytes()).toBeGreaterThan(10 * MiB);
  });
});
