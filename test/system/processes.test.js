import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { HAS_PROCFS, listProcessesWithPs, readProcess } from "../../src/system/processes/listing.ts";
import { buildMarkedNodeCommand } from "../../src/system/processes/marks.ts";
import { RecentProcesses } from "../../src/system/processes/recent.ts";
import { killProcessTrees, selectProcessTree } from "../../src/system/processes/trees.ts";
import { OrphanReaper } from "../../src/worker/launcher/orphan-reaper.ts";
import { stillAlive, treeOf } from "../support/processes.js";
import { sandbox } from "../support/sandbox.js";

/** A pid above any real one. */
const BASE = 2 ** 23;
const entry = (number, facts) => ({
  pid: BASE + number,
  parent: 1,
  session: BASE + number,
  started: 0,
  tag: "",
  mark: "",
  ...facts,
});
const chosen = (processes, ownership) => selectProcessTree(processes, ownership).map((pid) => pid - BASE);

describe("a task's processes are", () => {
  const bystanders = [entry(90), entry(91, { tag: "job/b/" }), entry(92, { mark: "8" }), entry(93, { tag: null })];

  test.for([
    ["those in its program's session", { session: BASE }],
    ["those with its tag", { tag: "job/a/" }],
    ["those with its runner's mark", { mark: "7" }],
  ])("%s, with their children and sessions", ([, proof]) => {
    const table = [...bystanders, entry(1, proof), entry(2, { parent: BASE + 1 }), entry(3, { session: BASE + 2 })];
    expect(chosen(table, { tag: "job/a/", marks: ["7"], roots: [BASE] })).toEqual([1, 2, 3]);
  });

  test("none, if nothing is given as proof", () => {
    expect(chosen(bystanders, { tag: "", marks: [], roots: [] })).toEqual([]);
  });

  test("not the rest of a terminal's session, in which one process has the tag", () => {
    const table = [entry(1), entry(2, { session: BASE + 1, tag: "job/a/" }), entry(3, { session: BASE + 1 })];
    expect(chosen(table, { tag: "job/a/" })).toEqual([2]);
  });

  test("never the process that looks for them", () => {
    expect(chosen([entry(0, { pid: process.pid, mark: "7" })], { marks: ["7"], roots: [process.pid] })).toEqual([]);
  });
});

describe.runIf(HAS_PROCFS)("with /proc", () => {
  async function startNode(tag) {
    const { file, args, env, marks } = buildMarkedNodeCommand(["-e", "console.log(); process.stdin.resume()"], {
      HOWDAH_PROCESS_TAG: tag,
    });
    const child = spawn(file, args, { env });
    onTestFinished(() => child.kill("SIGKILL"));
    await once(child.stdout, "data");
    return { pid: child.pid, marks };
  }

  test("a tag or a mark picks one real process out of the machine's, and none of its threads", async () => {
    const recent = new RecentProcesses();
    const [own, other] = await Promise.all([startNode("own/"), startNode("other/")]);

    expect(selectProcessTree(recent.list(), { tag: "own/" })).toEqual([own.pid]);
    expect(selectProcessTree(recent.list(), { marks: other.marks })).toEqual([other.pid]);
    const threads = readdirSync(`/proc/${own.pid}/task`).map(Number);
    expect(threads.length).toBeGreaterThan(1);
    expect(threads.filter((id) => readProcess(id))).toEqual([own.pid]);
  });

  test("a launcher leaves alone what a running program may have started", async () => {
    const { pid } = await startNode("own/");
    const { started } = readProcess(pid);
    const strays = new OrphanReaper(["7"]);
    strays.programStarted("running", pid);
    const table = [-1, 0, 1].map((ticks) => entry(ticks + 1, { started: started + ticks }));
    expect(strays.olderThanPrograms(table)).toEqual([table[0]]);
  });
});

test("without /proc, a tree is found through ps", async () => {
  const { child } = sandbox().spawn(["sh", "-c", "sh -c 'sleep 300 & wait' & sleep 300"]);
  await expect.poll(() => treeOf(child.pid).filter(({ command }) => command === "sleep 300")).toHaveLength(2);
  const pids = treeOf(child.pid).map(({ pid }) => pid);

  await killProcessTrees({ roots: [child.pid] }, listProcessesWithPs);

  await expect.poll(() => stillAlive(pids)).toEqual([]);
});
