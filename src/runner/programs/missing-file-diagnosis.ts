// Works out which file a command lacks, and what to do about that. The file may be the program, its interpreter, its
// dynamic loader, the target of a link, or a file that was not shipped.

import { constants, existsSync } from "node:fs";
import { basename, delimiter, isAbsolute, normalize, relative, resolve } from "node:path";
import { HowdahError } from "../../model/errors.ts";
import type { CommandArgv } from "../../model/spec.ts";
import { findBrokenLink } from "../../storage/local-fs/broken-links.ts";
import { isWithin } from "../../util/paths.ts";
import {
  findProgram,
  hasAccess,
  isFile,
  searchPath,
  type ProgramContext,
  type ProgramRole,
} from "./find-program.ts";
import { readFirstBytes, readScriptHead, type Shebang } from "./script-repair.ts";

/** Linux lets an interpreter be a script itself, to this depth. */
const MAX_NESTED_INTERPRETERS = 4;

const BROKEN_LINK_REMEDY =
  "Install what the link leads to on the machine that runs the task, or ship the file itself. A Python virtual environment only links to the Python that made it: conda-pack makes an environment that holds its own.";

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

export function findMissingInterpreterError(
  script: string,
  [direct, argument]: Shebang,
  context: ProgramContext,
): HowdahError | null {
  const throughEnv = basename(direct) === "env" && argument !== undefined && /^[^-\s=][^\s=]*$/.test(argument);
  const missing = [resolve(context.directory, direct), ...(throughEnv ? [argument] : [])].find(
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

export function programMissingError(command: CommandArgv, role: ProgramRole, context: ProgramContext): HowdahError {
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
  const searched = context.directory === context.submitDirectory ? " on PATH" : " among the job's files or on PATH";
  const place = name.includes("/") ? "" : searched;
  return new HowdahError("PROGRAM_MISSING", `The ${role}'s program ${name} was not found${place}.`, { remedy });
}

/** The same program in another folder or version, as python3 is for /usr/bin/python2. */
function findAlternative(missing: string, context: ProgramContext): string | null {
  const name = basename(missing);
  const stem = name.replace(/[\d.]+$/, "");
  return [name, `${stem}3`, stem].map((other) => searchPath(other, context)).find((file) => file !== null) ?? null;
}

/** Returns advice for a failed command that names a broken link. */
export function adviseBrokenLink(command: CommandArgv, context: ProgramContext): string | null {
  for (const word of wordsOf(command)) {
    const description = describeBrokenLink(word, context);
    if (description) return `${description}. ${BROKEN_LINK_REMEDY}`;
  }
  return null;
}

/** Returns advice for a command that names a file which the submitter has and the task has not. */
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

/** Returns advice for a script that was run by the shell because it has no `#!` line. */
export function adviseShebang([name]: CommandArgv, context: ProgramContext): string | null {
  const file = findProgram(name, context);
  if (file === null || !/\.(py|rb|pl|m?js|php|R|awk|lua)$/.test(name) || readScriptHead(file).shebang) return null;
  return `${name} has no #! line, so it was run as a shell script. Add one, or put its interpreter before it in the command.`;
}

/** A command's words and their pieces, since a word may be a script for `sh -c`. */
function wordsOf(command: CommandArgv): Set<string> {
  return new Set([...command, ...command.flatMap((text) => text.split(/[\s|;&<>()'"=]+/))]);
}

/** A path in the task's folder, as the job's command would write it. */
function toDisplayPath(path: string, { directory }: ProgramContext): string {
  return isAbsolute(path) && isWithin(path, directory) ? relative(directory, path) : path;
}

/** A description such as "env/bin/python is a link to /opt/python, which is not there". Null if no link is at fault. */
function describeBrokenLink(path: string, context: ProgramContext): string | null {
  const broken = findBrokenLink(resolve(context.directory, path));
  return broken && `${toDisplayPath(broken.link, context)} is ${broken.problem}`;
}

/** Describes a broken link that has a program's name, in the task's folder or on PATH. */
function describeBrokenProgram(name: string, context: ProgramContext): string | null {
  const folders = name.includes("/") ? [] : (context.environment.PATH?.split(delimiter) ?? []);
  for (const folder of ["", ...folders]) {
    const description = describeBrokenLink(resolve(context.directory, folder, name), context);
    if (description) return description;
  }
  return null;
}

/** The dynamic loader that an ELF program names, if this machine lacks it. Linkers put the name near the start. */
function findMissingLoader(file: string): string | null {
  const start = readFirstBytes(file);
  if (!start.startsWith("\x7fELF")) return null;
  const loader = start.split("\0").find((text) => /^\/(\S+\/)?ld[\w.-]*\.so[.\d]*$/.test(text));
  return loader === undefined || existsSync(loader) ? null : loader;
}
