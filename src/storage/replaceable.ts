// What `overwrite` may replace: an earlier job's output, and nothing else.

import { existsSync, lstatSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { HowdahError } from "../model/errors.ts";
import { BAD_RECORDS_FOLDER } from "../model/spec.ts";
import { isWithin } from "./local-files.ts";

export const SUCCESS_MARKER = "_SUCCESS";
export const CLAIMS_FOLDER = "_temporary";

export const isPartName = (name: string): boolean => /^part-([mr]-)?\d{5,}(\.\w+)*$/.test(name);

/** Hadoop leaves checksums beside its files, and macOS leaves its own litter. */
const isLitter = (name: string) => /^\..*\.crc$/.test(name) || name === ".DS_Store";

export function notReplaceable(output: string, reason: string): HowdahError {
  return new HowdahError("OUTPUT_PROTECTED", `--overwrite will not replace ${output}: ${reason}.`, {
    remedy: "Choose another output folder, or remove this one yourself if you no longer need it.",
  });
}

export function checkIsJobOutput(output: string): void {
  if (!statSync(output, { throwIfNoEntry: false })?.isDirectory())
    throw notReplaceable(output, "it is not a folder");
  const names = readdirSync(output).filter((name) => name !== CLAIMS_FOLDER);
  checkAreJobFiles(
    output,
    names.map((name) => ({ name, modifiedMs: lstatSync(join(output, name)).mtimeMs })),
  );
}

/** Tasks can write files of any name, so those pass too if the job's marker is no older than they are. */
export function checkAreJobFiles(output: string, files: { name: string; modifiedMs: number }[]): void {
  const finishedMs = files.find(({ name }) => name === SUCCESS_MARKER)?.modifiedMs ?? -Infinity;
  for (const { name, modifiedMs } of files) {
    if (name.split("/")[0] === BAD_RECORDS_FOLDER || isPartName(name) || isLitter(name)) continue;
    if (modifiedMs > finishedMs)
      throw notReplaceable(output, `it holds ${name}, which is not an earlier job's output`);
  }
}

export function checkHoldsNoneOf(output: string, paths: string[]): void {
  const folder = realpathSync(output);
  for (const path of paths.filter((candidate) => existsSync(candidate))) {
    // A link is lost with the folder that it stands in, and a file with the folder that it really is in.
    const places = [realpathSync(path), join(realpathSync(dirname(path)), basename(path))];
    if (places.some((place) => isWithin(place, folder)))
      throw notReplaceable(output, `it holds the job's input ${path}`);
  }
}
