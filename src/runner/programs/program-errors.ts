// The errors of programs that could not start, failed, or ran out of memory.

import { describeExit, type ProcessExit } from "../../model/attempts/process-exit.ts";
import { HowdahError, type Failure } from "../../model/errors.ts";
import { redactCommand } from "../../model/secrets/detection.ts";
import type { CommandArgv } from "../../model/spec.ts";
import { formatSize } from "../../util/units.ts";
import type { ProgramContext, ProgramRole } from "./find-program.ts";
import { adviseBrokenLink, adviseShebang, adviseShipping } from "./missing-file-diagnosis.ts";
import type { StderrLog } from "./stderr-log.ts";
import { OUT_OF_MEMORY_REMEDY } from "./task-processes.ts";

const MAX_DESCRIBED_CHARACTERS = 200;

/** A program that has run. */
export interface ProgramResult {
  exit: ProcessExit;
  log: StderrLog;
}

export function programFailedError(
  context: ProgramContext,
  role: ProgramRole,
  command: CommandArgv,
  { exit, log }: ProgramResult,
): HowdahError {
  const details: Omit<Failure, "code" | "message"> = {
    remedy:
      adviseBrokenLink(command, context) ??
      adviseShipping(command, context) ??
      adviseShebang(command, context) ??
      generalAdvice(role, command, exit),
    stderr: log.tail,
    exitCode: exit.code ?? undefined,
  };
  return new HowdahError("PROGRAM_FAILED", `${describeProgram(role, command)} ${describeExit(exit)}.`, details);
}

export function describeProgram(role: ProgramRole, command: CommandArgv): string {
  const text = redactCommand(command).map(quoteWord).join(" ");
  const shown = text.length > MAX_DESCRIBED_CHARACTERS ? `${text.slice(0, MAX_DESCRIBED_CHARACTERS)}…` : text;
  return `The ${role} \`${shown}\``;
}

function quoteWord(word: string): string {
  if (/^[^\s'"]+$/.test(word)) return word;
  return word.includes("'") ? `"${word}"` : `'${word}'`;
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

export function outOfMemoryError(
  program: string,
  peakBytes: number,
  limitBytes: number,
  log: StderrLog,
): HowdahError {
  return new HowdahError(
    "OUT_OF_MEMORY",
    `${program} was killed: its processes reached ${formatSize(peakBytes)} of memory, and the task's limit is ${formatSize(limitBytes)}.`,
    {
      remedy: OUT_OF_MEMORY_REMEDY,
      stderr: log.tail,
    },
  );
}

export function workingFolderMissingError(directory: string): HowdahError {
  return new HowdahError("FILE_MISSING", `The task's working folder, ${directory}, no longer exists.`, {
    remedy: "Make that folder again, or submit the job from another one.",
  });
}

export function startFailedError(role: ProgramRole, command: CommandArgv, reason: string): HowdahError {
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
