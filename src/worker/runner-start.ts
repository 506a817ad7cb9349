import { spawn, type ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { packageFile } from "../model/package-files.ts";
import { allowedEnvironment } from "./environment.ts";

let early: ChildProcess | undefined;

export function startRunner(): ChildProcess {
  const child = early;
  early = undefined;
  if (!child?.connected || child.exitCode !== null || child.signalCode !== null) return spawnRunner();
  for (const handle of handlesOf(child)) handle?.ref();
  return child;
}

/** Starts the first runner before there is a worker for it. If none takes it, it ends with this process. */
export function startRunnerEarly(): void {
  early = spawnRunner().on("error", () => {});
  for (const handle of handlesOf(early)) handle?.unref();
  process.once("exit", () => early?.kill("SIGKILL"));
}

const handlesOf = (child: ChildProcess) => [child, child.channel, child.stderr as Socket | null];

function spawnRunner(): ChildProcess {
  return spawn(process.execPath, [packageFile("bin/runner.js")], {
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    detached: true,
    cwd: "/",
    env: allowedEnvironment(),
  });
}
