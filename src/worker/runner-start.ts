import { spawn, type ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { packageFile } from "../system/package-files.ts";
import { markedNode } from "../system/processes/marks.ts";
import { allowedEnvironment } from "./environment.ts";

export interface StartedRunner {
  child: ChildProcess;
  marks: string[];
}

let early: StartedRunner | undefined;

export function startRunner(): StartedRunner {
  const runner = early;
  early = undefined;
  if (!runner?.child.connected || runner.child.exitCode !== null || runner.child.signalCode !== null)
    return spawnRunner();
  for (const handle of handlesOf(runner.child)) handle?.ref();
  return runner;
}

/** Starts the first runner before there is a worker for it. If none takes it, it ends with this process. */
export function startRunnerEarly(): void {
  early = spawnRunner();
  early.child.on("error", () => {});
  for (const handle of handlesOf(early.child)) handle?.unref();
  process.once("exit", () => early?.child.kill("SIGKILL"));
}

const handlesOf = (child: ChildProcess) => [child, child.channel, child.stderr as Socket | null];

function spawnRunner(): StartedRunner {
  const { file, args, env, marks } = markedNode([packageFile("bin/runner.js")], allowedEnvironment());
  const child = spawn(file, args, {
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    detached: true,
    cwd: "/",
    env,
  });
  return { child, marks };
}
