import { HowdahError, type Failure } from "../../model/errors.ts";
import { describeExit, type ProcessExit } from "../../model/attempts/process-exit.ts";
import { assertDefined } from "../../util/assert.ts";
import { formatSize } from "../../util/units.ts";
import { redactCommand } from "../../model/secrets/detection.ts";
import type { CommandArgv } from "../../model/spec.ts";
import type { ByteSource } from "../../records/sources-and-sinks.ts";
import type { AttemptReporter } from "../attempt-reporter.ts";
import type { NamedPipePool } from "./named-pipe-pool.ts";
import { PipeReader, PipeWriter } from "./pipes.ts";
import {
  adviseBrokenLink,
  adviseShebang,
  adviseShipping,
  explainMissingDependency,
  resolveCommand,
  type ProgramRole,
  type ProgramContext,
} from "./resolve-command.ts";
import { StderrLog, type StderrOptions } from "./stderr-log.ts";
import { OUT_OF_MEMORY_REMEDY, type TaskProcesses, type TaskProgram } from "./task-processes.ts";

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
  /** Whether, after a clean exit, to wait for other processes of its own that still hold its stdout. */
  waitsForStdout: boolean;
}

/** A program that has run. */
export interface ProgramResult {
  exit: ProcessExit;
  log: StderrLog;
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
      const cause = startError === "ENOENT" ? explainMissingDependency(command[0], host) : null;
      throw cause ?? startFailedError(role, command, startError);
    }

    const writingStdin = stdin ? stdio.writeStdin!(stdin).then(() => stdin.end()) : Promise.resolve();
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

export function programFailedError(
  host: ProgramHost,
  role: ProgramRole,
  command: CommandArgv,
  { exit, log }: ProgramResult,
): HowdahError {
  const details: Omit<Failure, "code" | "message"> = {
    remedy:
      adviseBrokenLink(command, host) ??
      adviseShipping(command, host) ??
      adviseShebang(command, host) ??
      generalAdvice(role, command, exit),
    stderr: log.tail,
    exitCode: exit.code ?? undefined,
  };
  return new HowdahError("PROGRAM_FAILED", `${describeProgram(role, command)} ${describeExit(exit)}.`, details);
}

export function describeProgram(role: ProgramRole, command: CommandArgv): string {
  const words = redactCommand(command).map((word) =>
    /^[^\s'"]+$/.test(word) ? word : word.includes("'") ? `"${word}"` : `'${word}'`,
  );
  const text = words.join(" ");
  return `The ${role} \`${text.length > 200 ? `${text.slice(0, 200)}…` : text}\``;
}

function generalAdvice(role: ProgramRole, command: CommandArgv, exit: ProcessExit): string {
  if (role === "command") return "";
  if (command.some((word) => /^(\||\|\||&&|;|[12]?>>?|<)$/.test(word))) {
    return "No shell is involved, so | ; && and > reach the program as plain words. Wrap the command in sh -c '…'.";
  }
  if (exit.code === 1 && /^[ef]?grep$/.test(command[0])) {
    return "grep exits with 1 when nothing matches. To allow that, wrap it: sh -c 'grep … || test $? = 1'.";
  }
  return "Fix the program and run the job again.";
}

function outOfMemoryError(program: string, peakBytes: number, limitBytes: number, log: StderrLog): HowdahError {
  return new HowdahError(
    "OUT_OF_MEMORY",
    `${program} was killed: its processes reached ${formatSize(peakBytes)} of memory, and the task's limit is ${formatSize(limitBytes)}.`,
    {
      remedy: OUT_OF_MEMORY_REMEDY,
      stderr: log.tail,
    },
  );
}

function startFailedError(role: ProgramRole, command: CommandArgv, reason: string): HowdahError {
  const remedies: Record<string, string> = {
    E2BIG: "Its arguments and environment are too large. Ship large values in a file.",
    ENOENT: "The file is there, so what it needs is not: it may be built for another system.",
    EACCES: "Check its permissions. If it is shipped, the scratch disk may forbid programs: try --scratch DIR.",
  };
  return new HowdahError("PROGRAM_MISSING", `${describeProgram(role, command)} could not be started (${reason}).`, {
    remedy:
      remedies[reason] ?? "Check that it runs on this machine, and the machine's limits on processes and memory.",
  });
}

/** Cutting it off could lose records: in `exec > >(sort)`, all of the output comes after the exit. */
async function waitForStdout(stdout: PipeReader, role: ProgramRole, reporter: AttemptReporter): Promise<void> {
  // The first look may come straight after a long spill, before the end of the stream was noticed.
  for (let idleChecks = 0; !(await settlesWithin(stdout.endOfStream, STDOUT_OPEN_WARNING_MS / 2));) {
    if (stdout.isWaitingForData && ++idleChecks === 2) {
      reporter.warn(
        `The ${role} has exited, but a process that it started holds its stdout open. Waiting for that.`,
      );
    }
  }
}

async function settlesWithin(promise: Promise<unknown>, ms: number): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => (timer = setTimeout(resolve, ms, false)));
  return Promise.race([promise.then(() => true), late]).finally(() => clearTimeout(timer));
}
