// admin.env and worker.env: two lines that a shell, systemd and Docker all read alike.

import { badOptionError, errorMessage, systemErrorCode } from "../model/errors.ts";
import { KiB } from "../model/limits.ts";
import { readSmallFile } from "./small-file.ts";
import { writePrivateFile } from "./private-file.ts";

export interface TrackerAccess {
  url: string;
  token: string;
}

export function writeEnvFile(path: string, { url, token }: TrackerAccess): void {
  writePrivateFile(path, `HOWDAH_TRACKER=${url}\nHOWDAH_TOKEN=${token}\n`);
}

/** Reads an env file leniently, because it may have been pasted or edited on its way to another machine. */
export function readEnvFile(path: string): TrackerAccess {
  const invalidFileError = (problem: string, remedy = "Copy it again from the tracker's folder.") =>
    badOptionError(`${path} ${problem}.`, remedy);
  let text: string;
  try {
    const bytes = readSmallFile(path, 64 * KiB);
    if (!bytes) throw new Error("it is over the limit of 64 KiB");
    text = new TextDecoder().decode(bytes);
  } catch (error) {
    throw invalidFileError(
      `cannot be read (${systemErrorCode(error) ?? errorMessage(error)})`,
      systemErrorCode(error) === "EACCES"
        ? "Only its owner may read it. Run this as that user, or ask an administrator for a token of your own."
        : undefined,
    );
  }
  const readVariable = (name: string) => {
    // `NAME=VALUE`, with optional indentation, `export`, spaces, quotes and a trailing comment.
    const line = new RegExp(
      `^[ \\t\\xa0]*(?:export[ \\t]+)?${name}[ \\t]*=[ \\t]*(["']?)([^\\s"']+)\\1[ \\t]*(?:#.*)?$`,
      "gm",
    );
    const value = [...text.matchAll(line)].at(-1)?.[2];
    if (value === undefined)
      throw invalidFileError(text.includes("\0") ? "is not UTF-8 text" : `has no line that sets ${name}`);
    return value;
  };
  return { url: readVariable("HOWDAH_TRACKER"), token: readVariable("HOWDAH_TOKEN") };
}
