// Turns a command's words into a file that the system can start, or throws the reason why there is none.

import { constants, realpathSync } from "node:fs";
import { basename, resolve } from "node:path";
import type { CommandArgv } from "../../model/spec.ts";
import { isWithin } from "../../util/paths.ts";
import { findProgram, hasAccess, isFile, type ProgramContext, type ProgramRole } from "./find-program.ts";
import { findMissingInterpreterError, programMissingError } from "./missing-file-diagnosis.ts";
import { hasCrlfOrBom, isCrlfSensitive, readScriptHead, type ScriptHead, type Shebang } from "./script-repair.ts";

export interface Executable {
  file: string;
  argv: string[];
}

/** As a shell does, a runner remembers the programs that it found outside the task's folder. */
const executableCache = new Map<string, Executable>();

export function resolveCommand(command: CommandArgv, role: ProgramRole, context: ProgramContext): Executable {
  const key = [context.environment.PATH, ...command].join("\0");
  const executable = executableCache.get(key) ?? findExecutable(command, role, context);
  if (!isWithin(executable.file, context.directory) && executable.argv === command)
    executableCache.set(key, executable);
  return executable;
}

function findExecutable(command: CommandArgv, role: ProgramRole, context: ProgramContext): Executable {
  const [name, ...args] = command;
  const file = findProgram(name, context);
  if (file === null) throw programMissingError(command, role, context);
  if (isCrlfSensitive(name)) return { file, argv: [name, ...withScriptRepaired(name, args, context)] };
  if (!hasAccess(file, constants.R_OK)) return { file, argv: command };

  const head = readScriptHead(file);
  const error = head.shebang && findMissingInterpreterError(name, head.shebang, context);
  if (error) throw error;
  if (!hasCrlfOrBom(head) && hasAccess(file, constants.X_OK)) return { file, argv: command };
  if (head.shebang && !needsRepairedCopy(head, head.shebang)) {
    // When it is run from its own folder, a script still finds the files beside it.
    return { file: resolve(context.directory, head.shebang[0]), argv: [...head.shebang, file, ...args] };
  }
  return { file: context.repairedScripts.getRepairedCopy(realpathSync(file)), argv: command };
}

/** A shell's script is its first operand, and awk's or sed's follows -f. */
function withScriptRepaired(program: string, args: string[], context: ProgramContext): string[] {
  const isShell = program.endsWith("sh");
  const scriptIndex = isShell
    ? args.findIndex((word) => !word.startsWith("-"))
    : args.findIndex((_, i) => args[i - 1] === "-f");
  const script = resolve(context.directory, args[scriptIndex] ?? ".");
  if (!isFile(script) || !hasCrlfOrBom(readScriptHead(script))) return args;
  return args.with(scriptIndex, context.repairedScripts.getRepairedCopy(realpathSync(script)));
}

/** Most interpreters take CRLF, and Python takes a byte order mark too. */
function needsRepairedCopy({ hasCrlf, hasByteOrderMark }: ScriptHead, shebang: Shebang): boolean {
  const words = shebang.join(" ").split(/\s+/);
  if (hasCrlf && words.some(isCrlfSensitive)) return true;
  return hasByteOrderMark && !words.some((word) => basename(word).startsWith("python"));
}
