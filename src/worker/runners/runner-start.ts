import { spawn, type ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { packageFilePath } from "../../system/package-files.ts";
import { buildMarkedNodeCommand } from "../../system/processes/marks.ts";
import { inheritedTaskEnvironment } from "../environment.ts";

export interface StartedRunner {
  child: ChildProcess;
  marks: string[];
}

let prestarted: StartedRunner | undefined;

/** Takes the prestarted runner if that is still alive, and otherwise starts one. */
export function startRunner(): StartedRunner {
  const runner = prestarted;
  prestarted = undefined;
  if (!runner?.child.connected || runner.child.exitCode !== null || runner.child.signalCode !== null)
    return spawnRunner();
  for (const handle of handlesOf(runner.child)) handle?.ref();
  return runner;
}

/**
 * Starts the first runner before there is a worker for it. If no worker takes the runner, it ends with this
 * process.
 */
export function prestartRunner(): void {
  prestarted = spawnRunner();
  prestarted.child.on("error", () => {}); // After a failed start, `startRunner` starts another runner.
  for (const handle of handlesOf(prestarted.child)) handle?.unref();
  process.once("exit", () => prestarted?.child.kill("SIGKILL"));
}

/** The handles that keep this process alive while they are referenced. */
const handlesOf = (child: ChildProcess) => [child, child.channel, child.stderr as Socket | null];

function spawnRunner(): StartedRunner {
  const { file, args, env, marks } = buildMarkedNodeCommand(
    [packageFilePath("bin/runner.js")],
    inheritedTaskEnvironment(),
  );
  const child = spawn(file, args, {
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    detached: true,
    cwd: "/",
    env,
  });
  return { child, marks };
}
