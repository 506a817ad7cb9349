// From a command's words to a file that the system can start, or to the reason why there is none.

import { accessSync, constants, existsSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, isAbsolute, normalize, resolve } from "node:path";
import { HowdahError } from "../../model/errors.ts";
import type { CommandArgv } from "../../model/spec.ts";
import { isWithin } from "../../util/paths.ts";
import {
  BROKEN_LINK_REMEDY,
  describeBrokenLink,
  describeBrokenProgram,
  findMissingLoader,
  toDisplayPath,
} from "./missing-file-diagnosis.ts";
import {
  hasCrlfOrBom,
  readScriptHead,
  isCrlfSensitive,
  type ScriptHead,
  type RepairedScriptCache,
} from "./script-repair.ts";

export type ProgramRole = "mapper" | "combiner" | "reducer" | "command";

/** Where a program runs. */
export interface ProgramContext {
  directory: string;
  submitDirectory: string;
  environment: Record<string, string>;
  repairedScripts: RepairedScriptCache;
}

export interface Executable {
  file: string;
  argv: string[];
}

/** Linux lets an interpreter be a script itself, to this depth. */
const MAX_NESTED_INTERPRETERS = 4;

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
  if (head.shebang && !needsRepairedCopy(head)) {
    // Run in its own place, a script still finds the files beside it.
    return { file: resolve(context.directory, head.shebang[0]), argv: [...head.shebang, file, ...args] };
  }
  return { file: context.repairedScripts.getRepairedCopy(realpathSync(file)), argv: command };
}

/** The pieces of a word count too: it may be a script for `sh -c`. */
function wordsOf(command: CommandArgv): Set<string> {
  return new Set([...command, ...command.flatMap((text) => text.split(/[\s|;&<>()'"=]+/))]);
}

/** What to do about a failed command that names a broken link. */
export function adviseBrokenLink(command: CommandArgv, context: ProgramContext): string | null {
  for (const word of wordsOf(command)) {
    const description = describeBrokenLink(word, context);
    if (description) return `${description}. ${BROKEN_LINK_REMEDY}`;
  }
  return null;
}

/** Why the system said that a program is missing although its file is there. Null if that is not known. */
export function explainMissingDependency(program: string, context: ProgramContext): HowdahError | null {
  let name = program;
  for (let depth = 0; depth <= MAX_NESTED_INTERPRETERS; depth++) {
    const file = findProgram(name, context);
    if (file === null || !hasAccess(file, constants.R_OK)) return null;
    const loader = findMissingLoader(file);
    if (loader !== null) {
      const message = `The dynamic loader ${loader}, which ${toDisplayPath(name, context)} asks for, is not installed.`;
      return new HowdahError("PROGRAM_MISSING", message, {
        remedy:
          "The program was built for another system or C library. Ship a build for this one, or a static build.",
      });
    }
    const { shebang } = readScriptHead(file);
    if (!shebang) return null;
    const error = findMissingInterpreterError(name, shebang, context);
    if (error) return error;
    name = resolve(context.directory, shebang[0]);
  }
  return null;
}

/** What to do about a command that names a file which the submitter has and the task has not. */
export function adviseShipping(command: CommandArgv, context: ProgramContext): string | null {
  for (const word of wordsOf(command)) {
    if (isAbsolute(word) || !isFile(resolve(context.submitDirectory, word))) continue;
    if (existsSync(resolve(context.directory, word))) continue;
    const name = basename(word);
    const naming = `Shipped files lie in the task's folder under their base names, so call it ${name}.`;
    if (existsSync(resolve(context.directory, name))) return naming;
    const shipping = `${word} was not shipped with the job, and tasks run in a folder of their own: add --files ${word}.`;
    return normalize(word) === name ? shipping : `${shipping} ${naming}`;
  }
  return null;
}

/** What to do about a script that the system gave to the shell for want of a `#!` line. */
export function adviseShebang([name]: CommandArgv, context: ProgramContext): string | null {
  const file = findProgram(name, context);
  if (file === null || !/\.(py|rb|pl|m?js|php|R|awk|lua)$/.test(name) || readScriptHead(file).shebang) return null;
  return `${name} has no #! line, so it was run as a shell script. Add one, or put its interpreter before it in the command.`;
}

/** A task's own folder comes before PATH, unless that is the submitter's folder, where a shell would not look. */
function findProgram(name: string, context: ProgramContext): string | null {
  const nearby = resolve(context.directory, name);
  if (name.includes("/")) return isFile(nearby) ? nearby : null;
  if (context.directory !== context.submitDirectory && isFile(nearby)) return nearby;
  return searchPath(name, context);
}

function searchPath(name: string, { directory, environment }: ProgramContext): string | null {
  const folders = name.includes("/") ? [""] : (environment.PATH ?? "/usr/bin:/bin").split(delimiter);
  for (const folder of folders) {
    const file = resolve(directory, folder, name);
    if (isFile(file) && hasAccess(file, constants.X_OK)) return file;
  }
  return null;
}

/** A shell's script is its first operand, and awk's or sed's follows -f. */
function withScriptRepaired(program: string, args: string[], context: ProgramContext): string[] {
  const isShell = program.endsWith("sh");
  const at = isShell
    ? args.findIndex((word) => !word.startsWith("-"))
    : args.findIndex((_, i) => args[i - 1] === "-f");
  const script = resolve(context.directory, args[at] ?? ".");
  if (!isFile(script) || !hasCrlfOrBom(readScriptHead(script))) return args;
  return args.with(at, context.repairedScripts.getRepairedCopy(realpathSync(script)));
}

/** Most interpreters take CRLF, and Python takes a byte order mark too. */
function needsRepairedCopy({ shebang, hasCrlf, hasByteOrderMark }: ScriptHead): boolean {
  const words = shebang!.join(" ").split(/\s+/);
  if (hasCrlf && words.some(isCrlfSensitive)) return true;
  return hasByteOrderMark && !words.some((word) => basename(word).startsWith("python"));
}

function findMissingInterpreterError(
  script: string,
  [direct, argument]: string[],
  context: ProgramContext,
): HowdahError | null {
  const throughEnv = basename(direct!) === "env" && argument !== undefined && /^[^-\s=][^\s=]*$/.test(argument);
  const missing = [resolve(context.directory, direct!), ...(throughEnv ? [argument] : [])].find(
    (interpreter) => searchPath(interpreter, context) === null,
  );
  if (missing === undefined) return null;
  const subject = `The interpreter ${toDisplayPath(missing, context)}, which ${toDisplayPath(script, context)} asks for,`;
  const brokenLink = describeBrokenProgram(missing, context);
  if (brokenLink)
    return new HowdahError("INTERPRETER_MISSING", `${subject} cannot be run: ${brokenLink}.`, {
      remedy: BROKEN_LINK_REMEDY,
    });
  const other = findAlternative(missing, context);
  return new HowdahError("INTERPRETER_MISSING", `${subject} is not installed.`, {
    remedy: `Install it, or change the script's #! line${other ? `: this machine has ${other}` : ""}.`,
  });
}

function programMissingError(command: CommandArgv, role: ProgramRole, context: ProgramContext): HowdahError {
  const [name] = command;
  const brokenLink = describeBrokenProgram(name, context);
  if (brokenLink)
    return new HowdahError("PROGRAM_MISSING", `The ${role}'s program cannot be run: ${brokenLink}.`, {
      remedy: BROKEN_LINK_REMEDY,
    });
  const other = findAlternative(name, context);
  const remedy =
    adviseShipping([name], context) ??
    (other ? `This machine has ${other}. Use that, or install ${name}.` : null) ??
    (isFile(resolve(context.directory, name)) ? `To run the file in this folder, write ./${name}` : null) ??
    "Check its spelling, install it, or ship it with --files. No shell is involved: for pipes, use sh -c '…'.";
  const place = name.includes("/")
    ? ""
    : context.directory === context.submitDirectory
      ? " on PATH"
      : " among the job's files or on PATH";
  return new HowdahError("PROGRAM_MISSING", `The ${role}'s program ${name} was not found${place}.`, { remedy });
}

/** The same program in another folder or version, as python3 is for /usr/bin/python2. */
function findAlternative(missing: string, context: ProgramContext): string | null {
  const name = basename(missing);
  const stem = name.replace(/[\d.]+$/, "");
  return [name, `${stem}3`, stem].map((other) => searchPath(other, context)).find((file) => file !== null) ?? null;
}

/** A word of a command may be anything, such as too long for a file's name. */
function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

function hasAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}
