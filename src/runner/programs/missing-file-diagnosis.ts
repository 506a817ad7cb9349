// Says what a program lacks when its own file seems to be there: the target of a link, or its dynamic loader.

import { existsSync } from "node:fs";
import { delimiter, isAbsolute, relative, resolve } from "node:path";
import { findBrokenLink } from "../../storage/local-fs/broken-links.ts";
import { isWithin } from "../../util/paths.ts";
import type { ProgramContext } from "./resolve-command.ts";
import { readFirstBytes } from "./script-repair.ts";

export const BROKEN_LINK_REMEDY =
  "Install what the link leads to on the machine that runs the task, or ship the file itself. A Python virtual environment only links to the Python that made it: conda-pack makes an environment that holds its own.";

/** A path in the task's folder, as the job's command would write it. */
export function toDisplayPath(path: string, { directory }: ProgramContext): string {
  return isAbsolute(path) && isWithin(path, directory) ? relative(directory, path) : path;
}

/** Such as "env/bin/python is a link to /opt/python, which is not there". Null if no link is at fault. */
export function describeBrokenLink(path: string, context: ProgramContext): string | null {
  const broken = findBrokenLink(resolve(context.directory, path));
  return broken && `${toDisplayPath(broken.link, context)} is ${broken.problem}`;
}

/** The same for a program's name, which may be looked for on PATH. */
export function describeBrokenProgram(name: string, context: ProgramContext): string | null {
  const folders = name.includes("/") ? [] : (context.environment.PATH?.split(delimiter) ?? []);
  for (const folder of ["", ...folders]) {
    const description = describeBrokenLink(resolve(context.directory, folder, name), context);
    if (description) return description;
  }
  return null;
}

/** The dynamic loader that an ELF program names, if this machine lacks it. Linkers put the name near the start. */
export function findMissingLoader(file: string): string | null {
  const start = readFirstBytes(file);
  if (!start.startsWith("\x7fELF")) return null;
  const loader = start.split("\0").find((text) => /^\/(\S+\/)?ld[\w.-]*\.so[.\d]*$/.test(text));
  return loader === undefined || existsSync(loader) ? null : loader;
}
