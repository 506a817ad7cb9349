// Finds a program's file by its name, much as a shell does.

import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { RepairedScriptCache } from "./script-repair.ts";

export type ProgramRole = "mapper" | "combiner" | "reducer" | "command";

/** The folder and the environment in which a program runs. */
export interface ProgramContext {
  directory: string;
  submitDirectory: string;
  environment: Record<string, string>;
  repairedScripts: RepairedScriptCache;
}

/** A task's own folder comes before PATH, unless that folder is the submitter's, where a shell would not look. */
export function findProgram(name: string, context: ProgramContext): string | null {
  const nearby = resolve(context.directory, name);
  if (name.includes("/")) return isFile(nearby) ? nearby : null;
  if (context.directory !== context.submitDirectory && isFile(nearby)) return nearby;
  return searchPath(name, context);
}

export function searchPath(name: string, { directory, environment }: ProgramContext): string | null {
  const folders = name.includes("/") ? [""] : (environment.PATH ?? "/usr/bin:/bin").split(delimiter);
  for (const folder of folders) {
    const file = resolve(directory, folder, name);
    if (isFile(file) && hasAccess(file, constants.X_OK)) return file;
  }
  return null;
}

/** A word of a command may be anything, such as too long for a file's name. */
export function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

export function hasAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}
