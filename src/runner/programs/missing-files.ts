// Says what a program lacks when its own file seems to be there: the target of a link, or its dynamic loader.

import { existsSync } from "node:fs";
import { delimiter, isAbsolute, relative, resolve } from "node:path";
import { brokenLinkIn } from "../../storage/broken-links.ts";
import { isWithin } from "../../storage/local-files.ts";
import type { Surroundings } from "./resolve.ts";
import { readStart } from "./scripts.ts";

export const BROKEN_LINK_REMEDY =
  "Install what the link leads to on the machine that runs the task, or ship the file itself. A Python virtual environment only links to the Python that made it: conda-pack makes an environment that holds its own.";

/** A path in the task's folder, as the job's command would write it. */
export function shortPath(path: string, { directory }: Surroundings): string {
  return isAbsolute(path) && isWithin(path, directory) ? relative(directory, path) : path;
}

/** Such as "env/bin/python is a link to /opt/python, which is not there". Null if no link is at fault. */
export function describeBrokenLink(path: string, where: Surroundings): string | null {
  const broken = brokenLinkIn(resolve(where.directory, path));
  return broken && `${shortPath(broken.link, where)} is ${broken.problem}`;
}

/** The same for a program's name, which may be looked for on PATH. */
export function describeBrokenProgram(name: string, where: Surroundings): string | null {
  const folders = name.includes("/") ? [] : (where.environment.PATH?.split(delimiter) ?? []);
  for (const folder of ["", ...folders]) {
    const description = describeBrokenLink(resolve(where.directory, folder, name), where);
    if (description) return description;
  }
  return null;
}

/** The dynamic loader that an ELF program names, if this machine lacks it. Linkers put the name near the start. */
export function missingLoaderOf(file: string): string | null {
  const start = readStart(file);
  if (!start.startsWith("\x7fELF")) return null;
  const loader = start.split("\0").find((text) => /^\/(\S+\/)?ld[\w.-]*\.so[.\d]*$/.test(text));
  return loader === undefined || existsSync(loader) ? null : loader;
}
