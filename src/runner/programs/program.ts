import { HowdahError, type Failure } from "../../model/errors.ts";
import { describeExit } from "../../model/exits.ts";
import type { Exit } from "../../protocol/messages.ts";
import { formatSize } from "../../util/units.ts";
import { redactCommand } from "../../model/secrets/recognition.ts";
import type { Command } from "../../model/spec.ts";
import type { ByteSource } from "../../records/streams.ts";
import type { Reporter } from "../reporter.ts";
import type { Launched, LauncherClient } from "./launcher-client.ts";
import type { PipeSupply } from "./pipe-supply.ts";
import { PipeReader, PipeWriter } from "./pipes.ts";
import {
  adviseBrokenLink,
  adviseShebang,
  adviseShipping,
  explainMissingDependency,
  resolveCommand,
  type Role,
  type Surroundings,
} from "./resolve.ts";
import { StderrLog, type StderrOptions } from "./stderr-log.ts";
import type { TaskProcesses } from "./task-processes.ts";

const CONNECT_AFTER_MS = { stdout: 5, stderr: 25 };
/** How long a helper such as `tee` has, after the program's exit, to pass its last bytes on. */
const LAST_WORDS_MS = 500;
/** When to say that an exited program's stdout is still open. */
const HELD_OPEN_NOTICE_MS = 2000;

/** All that an attempt's programs share. */
export interface ProgramHost extends Surroundings {
  launcher: LauncherClient;
  pipes: PipeSupply;
  processes: TaskProcesses;
  /** Null if the job sets TMPDIR itself. */
  temporaryDirectory: string | null;
  reporter: Reporter;
  stderr: StderrOptions;
  memoryBytes: number | null;
  umask: number | undefined;
}

export interface Conversation {
  /** Null gives the program an empty stdin. */
  feed: ((stdin: Pick<PipeWriter, "write">) => Promise<void>) | null;
  collect(stdout: ByteSource): Promise<void>;
  /** Whether, after a clean exit, to wait for other processes of its own that still hold its stdout. */
  waitsForStdout: boolean;
}

/** A program that has run. */
export interface Finished {
  exit: Exit;
  log: StderrLog;
}

/** Runs a program to its end. When this settles, its processes are killed and both callbacks have settled. */
export async function runProgram(
  host: ProgramHost,
  role: Role,
  command: Command,
  talk: Conversation,
): Promise<Finished> {
  const { directory, environment } = host;
  const executable = resolveCommand(command, role, host);
  const log = new StderrLog(host.reporter, host.stderr);
  const opened: (PipeReader | PipeWriter)[] = [];
  const keep = <T extends PipeReader | PipeWriter>(pipe: T) => (opened.push(pipe), pipe);
  let launched: Launched | undefined;
  let ending: Promise<void> | undefined;
  // The processes are listed first, while those of the program's group still link their children to it.
  const endProcesses = (program: Launched) =>
    (ending ??= host.processes.programEnded(program.roots()).finally(() => program.release()));
  let flows: Promise<void>[] = [];
  try {
    const stdin = talk.feed && keep(new PipeWriter(await host.pipes.take()));
    const stdout = keep(new PipeReader(await host.pipes.take(), CONNECT_AFTER_MS.stdout));
    const stderr = keep(new PipeReader(await host.pipes.take(), CONNECT_AFTER_MS.stderr));
    if (stdin) stdin.onFull = () => stdout.expectMuch();
    const pipes = [stdin?.path ?? null, stdout.path, stderr.path] as const;
    launched = host.launcher.launch({
      ...executable,
      directory,
      environment,
      pipes: [...pipes],
      memoryBytes: host.memoryBytes,
      umask: host.umask,
    });
    host.processes.programStarted();
    const refusal = await launched.refusal;
    if (refusal !== null) {
      const cause = refusal === "ENOENT" ? explainMissingDependency(command[0], host) : null;
      throw cause ?? couldNotStart(role, command, refusal);
    }

    const feeding = stdin ? talk.feed!(stdin).then(() => stdin.end()) : Promise.resolve();
    const collecting = talk.collect(stdout);
    const logging = log.follow(stderr);
    const windingUp = async (program: Launched) => {
      const exitedCleanly = (await program.exit).code === 0;
      stdout.expectEnd();
      stderr.expectEnd();
      if (exitedCleanly && talk.waitsForStdout) await waitForStdout(stdout, role, host.reporter);
      await settlesWithin(Promise.all([stdout.hungUp, stderr.hungUp]), LAST_WORDS_MS);
      await endProcesses(program);
      stdin?.end();
      stdout.cutOff();
      stderr.cutOff();
    };
    flows = [feeding, collecting, logging, windingUp(launched)];
    await Promise.all(flows);
    const exit = await launched.exit;
    if (exit.peakBytes !== undefined)
      throw outOfMemory(nameOf(role, command), exit.peakBytes, host.memoryBytes!, log);
    return { exit, log };
  } finally {
    await Promise.allSettled([launched && endProcesses(launched)]);
    for (const pipe of opened) host.pipes.discard(pipe);
    await Promise.allSettled(flows);
  }
}

export function programFailed(
  host: ProgramHost,
  role: Role,
  command: Command,
  { exit, log }: Finished,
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
  return new HowdahError("PROGRAM_FAILED", `${nameOf(role, command)} ${describeExit(exit)}.`, details);
}

export function nameOf(role: Role, command: Command): string {
  const words = redactCommand(command).map((word) =>
    /^[^\s'"]+$/.test(word) ? word : word.includes("'") ? `"${word}"` : `'${word}'`,
  );
  const text = words.join(" ");
  return `The ${role} \`${text.length > 200 ? `${text.slice(0, 200)}…` : text}\``;
}

function generalAdvice(role: Role, command: Command, exit: Exit): string {
  if (role === "command") return "";
  if (command.some((word) => /^(\||\|\||&&|;|[12]?>>?|<)$/.test(word))) {
    return "No shell is involved, so | ; && and > reach the program as plain words. Wrap the command in sh -c '…'.";
  }
  if (exit.code === 1 && /^[ef]?grep$/.test(command[0])) {
    return "grep exits with 1 when nothing matches. To allow that, wrap it: sh -c 'grep … || test $? = 1'.";
  }
  return "Fix the program and run the job again.";
}

function outOfMemory(program: string, peakBytes: number, limitBytes: number, log: StderrLog): HowdahError {
  return new HowdahError(
    "OUT_OF_MEMORY",
    `${program} was killed: its processes reached ${formatSize(peakBytes)} of memory, and the task's limit is ${formatSize(limitBytes)}.`,
    {
      remedy: "Ask for more memory, or have it use less.",
      stderr: log.tail,
    },
  );
}

function couldNotStart(role: Role, command: Command, reason: string): HowdahError {
  const remedies: Record<string, string> = {
    E2BIG: "Its arguments and environment are too large. Ship large values in a file.",
    ENOENT: "The file is there, so what it needs is not: it may be built for another system.",
    EACCES: "Check its permissions. If it is shipped, the scratch disk may forbid programs: try --scratch DIR.",
  };
  return new HowdahError("PROGRAM_MISSING", `${nameOf(role, command)} could not be started (${reason}).`, {
    remedy:
      remedies[reason] ?? "Check that it runs on this machine, and the machine's limits on processes and memory.",
  });
}

/** Cutting it off could lose records: in `exec > >(sort)`, all of the output comes after the exit. */
async function waitForStdout(stdout: PipeReader, role: Role, reporter: Reporter): Promise<void> {
  // The first look may come straight after a long spill, before the end of the stream was noticed.
  for (let starvedLooks = 0; !(await settlesWithin(stdout.hungUp, HELD_OPEN_NOTICE_MS / 2));) {
    if (stdout.starved && ++starvedLooks === 2) {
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
