// Drives the jobs of test/java/jobs/cluster on a test cluster.

import { execFileSync } from "node:child_process";
import { closeSync, mkdirSync, openSync, rmSync, writeSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { javaHome, jobJar } from "./java.js";
import { defines } from "./sandbox.js";

/** A JVM takes seconds to start on a busy machine. */
export const eventually = (read) => expect.poll(read, { timeout: 120_000, interval: 50 });

/** A home whose commands go to the cluster as `user`, and whose paths are the sandbox's own. */
export const clusterHome = (cluster, user = cluster.admin, name = "home") =>
  javaHome(cluster.box, { name, options: ["--default-fs", "/"], env: user.env });

/** Starts Console.java. `call` resolves to the line that it prints for a command. */
export async function startConsole(box, home) {
  const pipe = `${home.dir}.commands`;
  execFileSync("mkfifo", [pipe]);
  const commands = openSync(pipe, "r+");
  onTestFinished(() => closeSync(commands));
  const run = home.start(["sh", "-c", 'exec hadoop jar "$0" Console < "$1"', await jobJar("cluster"), pipe]);
  let calls = 0;

  async function call(...words) {
    const line = calls++;
    writeSync(commands, `${words.flat().join("\t")}\n`);
    const lines = () => run.stdout.split("\n").slice(0, -1);
    await eventually(() => lines().length > line || run.child.exitCode !== null).toBe(true);
    return lines()[line] ?? expect.unreachable(run.stderr);
  }

  /** Submits SignLines.java, with the faults of `faultsFor(box, output)`. Resolves to the job's id. */
  async function submit(output, properties = {}) {
    const id = await call(
      "submit",
      defines({ faults: faultsFor(box, output).folder, ...properties }),
      "in",
      output,
    );
    expect(id).toMatch(/^job_\d+_\d+$/);
    return id;
  }
  return { call, submit };
}

/** Steers the job that writes to `output`, at the points that Faults.java names. */
export function faultsFor(box, output) {
  const name = `${output}.faults`;
  mkdirSync(box.path(name), { recursive: true });
  return {
    folder: box.path(name),
    holdAt: (point) => box.write({ [`${name}/${point}.wait`]: "" }),
    release: (point) => rmSync(box.path(`${name}/${point}.wait`)),
    dieAt: (point) => box.write({ [`${name}/${point}.die`]: "" }),
    hasReached: (point) => box.has(`${name}/${point}.reached`),
    untilReached: (point) => eventually(() => box.list(name)).toContain(`${point}.reached`),
  };
}
