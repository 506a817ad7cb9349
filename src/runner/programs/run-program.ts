import { existsSync } from "node:fs";
import type { CommandArgv } from "../../model/spec.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import { assertDefined } from "../../util/assert.ts";
import type { AttemptReporter } from "../attempt-reporter.ts";
import type { ProgramContext, ProgramRole } from "./find-program.ts";
import { explainMissingDependency } from "./missing-file-diagnosis.ts";
import type { NamedPipePool } from "./named-pipe-pool.ts";
import { PipeReader, PipeWriter } from "./pipes.ts";
import {
  describeProgram,
  outOfMemoryError,
  workingFolderMissingError,
  startFailedError,
  type ProgramResult,
} from "./program-errors.ts";
import { resolveCommand } from "./resolve-command.ts";
import { StderrLog, type StderrOptions } from "./stderr-log.ts";
import type { TaskProcesses, TaskProgram } from "./task-processes.ts";

/** A program that ends within these times is read without sockets. pipes.ts explains why that matters. */
const CONNECT_AFTER_MS = { stdout: 5, stderr: 25 };
/** How long a helper such as `tee` has, after the program's exit, to pass its last bytes on. */
const OUTPUT_DRAIN_GRACE_MS = 500;
/** When to say that an exited program's stdout is still open. */
const STDOUT_OPEN_WARNING_MS = 2000;

/** All that an attempt's programs share. */
export interface ProgramHost extends ProgramContext {
  pipes: NamedPipePool;
  processes: TaskProcesses;
  /** Null if the job sets TMPDIR itself. */
  temporaryDirectory: string | null;
  reporter: AttemptReporter;
  stderr: StderrOptions;
  umask: number | undefined;
}

export interface ProgramStdio {
  /** Null gives the program an empty stdin. */
  writeStdin: ((stdin: Pick<PipeWriter, "write">) => Promise<void>) | null;
  readStdout(stdout: ByteSource): Promise<void>;
  /** Whether, after a clean exit, to wait for the program's other processes that still hold its stdout. */
  waitsForStdout: boolean;
}

/** Runs a program to its end. When this settles, its processes are killed and both callbacks have settled. */
export async function runProgram(
  host: ProgramHost,
  role: ProgramRole,
  command: CommandArgv,
  stdio: ProgramStdio,
): Promise<ProgramResult> {
  const { directory, environment } = host;
  const executable = resolveCommand(command, role, host);
  const log = new StderrLog(host.reporter, host.stderr);
  const opened: (PipeReader | PipeWriter)[] = [];
  const trackPipe = <T extends PipeReader | PipeWriter>(pipe: T) => {
    opened.push(pipe);
    return pipe;
  };
  let launched: TaskProgram | undefined;
  let ioTasks: Promise<void>[] = [];
  try {
    const stdin = stdio.writeStdin && trackPipe(new PipeWriter(await host.pipes.acquire()));
    const stdout = trackPipe(new PipeReader(await host.pipes.acquire(), CONNECT_AFTER_MS.stdout));
    const stderr = trackPipe(new PipeReader(await host.pipes.acquire(), CONNECT_AFTER_MS.stderr));
    if (stdin) stdin.onFull = () => stdout.switchToSocket();
    launched = host.processes.launch({
      ...executable,
      directory,
      environment,
      pipes: [stdin?.path ?? null, stdout.path, stderr.path],
      umask: host.umask,
    });
    const startError = await launched.startError;
    if (startError !== null) {
      if (!existsSync(directory)) throw workingFolderMissingError(directory);
      const cause = startError === "ENOENT" ? explainMissingDependency(command[0], host) : null;
      throw cause ?? startFailedError(role, command, startError);
    }

    const writingStdin =
      stdin && stdio.writeStdin ? stdio.writeStdin(stdin).then(() => stdin.end()) : Promise.resolve();
    const readingStdout = stdio.readStdout(stdout);
    const readingStderr = log.follow(stderr);
    const closePipesAfterExit = async (program: TaskProgram) => {
      const exitedCleanly = (await program.exit).code === 0;
      stdout.startPollingForEnd();
      stderr.startPollingForEnd();
      if (exitedCleanly && stdio.waitsForStdout) await waitForStdout(stdout, role, host.reporter);
      await settlesWithin(Promise.all([stdout.endOfStream, stderr.endOfStream]), OUTPUT_DRAIN_GRACE_MS);
      await program.end();
      stdin?.end();
      stdout.endAfterBufferedBytes();
      stderr.endAfterBufferedBytes();
    };
    ioTasks = [writingStdin, readingStdout, readingStderr, closePipesAfterExit(launched)];
    await Promise.all(ioTasks);
    const exit = await launched.exit;
    if (exit.peakBytes !== undefined) {
      const limitBytes = assertDefined(host.processes.memoryLimitBytes, "only a task with a limit passes it");
      throw outOfMemoryError(describeProgram(role, command), exit.peakBytes, limitBytes, log);
    }
    return { exit, log };
  } finally {
    await Promise.allSettled([launched?.end()]);
    for (const pipe of opened) host.pipes.discard(pipe);
    await Promise.allSettled(ioTasks);
  }
}

/** Cutting stdout off could lose records: in `exec > >(sort)`, all of the output comes after the exit. */
async function waitForStdout(stdout: PipeReader, role: ProgramRole, reporter: AttemptReporter): Promise<void> {
  // The warning needs two idle checks. The first may come straight after a long spill, before the stream's end is seen.
  let idleChecks = 0;
  while (!(await settlesWithin(stdout.endOfStream, STDOUT_OPEN_WARNING_MS / 2))) {
    if (!stdout.isWaitingForData) continue;
    idleChecks++;
    if (idleChecks === 2) {
      reporter.warn(
        `The ${role} has exited, but a process that it started holds its stdout open. Waiting for that.`,
      );
    }
  }
}

async function settlesWithin(promise: Promise<unknown>, timeoutMs: number): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, timeoutMs, false);
  });
  return Promise.race([promise.then(() => true), late]).finally(() => clearTimeout(timer));
}
