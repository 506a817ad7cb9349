import { spawn } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { errorMessage, systemErrorCode } from "../../../model/errors.ts";
import type { ProgramLaunch } from "../../../protocol/messages.ts";
import type { ProcessExit } from "../../../model/attempts/process-exit.ts";

export interface SpawnListener {
  /** `reason` is a system error code such as ENOENT, where there is one. */
  onFailure(reason: string): void;
  onExit(exit: ProcessExit): void;
}

/**
 * Starts a program as the leader of a new session and process group. Returns its pid, or undefined if it failed to
 * start. Node forks the caller to do this, which blocks for longer as the caller grows, so only small processes
 * should call it.
 */
export function spawnProgram(launch: ProgramLaunch, listener: SpawnListener): number | undefined {
  const { file, argv, directory, environment, pipes, umask } = launch;
  const reportFailure = (error: unknown) => listener.onFailure(systemErrorCode(error) ?? errorMessage(error));
  const stdio: (number | "ignore")[] = [];
  const ownUmask = umask === undefined ? undefined : process.umask(umask);
  try {
    for (const [index, pipe] of pipes.entries()) {
      // A blocking open would hang if the runner has died. `spawn` makes the pipe blocking again for the program.
      const flags = constants.O_NONBLOCK | (index === 0 ? constants.O_RDONLY : constants.O_WRONLY);
      stdio.push(pipe === null ? "ignore" : openSync(pipe, flags));
    }
    const options = { argv0: argv[0], cwd: directory, env: environment, stdio, detached: true };
    const child = spawn(file, argv.slice(1), options);
    child.on("error", reportFailure);
    if (child.pid !== undefined) child.on("exit", (code, signal) => listener.onExit({ code, signal }));
    return child.pid;
  } catch (error) {
    reportFailure(error);
    return undefined;
  } finally {
    if (ownUmask !== undefined) process.umask(ownUmask);
    for (const fd of stdio) if (fd !== "ignore") closeSync(fd);
  }
}
