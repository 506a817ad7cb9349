// What users type for a place, made absolute.

import { posix } from "node:path";
import { badOption, unsupported } from "../model/errors.ts";
import { DEFAULT_ROOT, pathIn, rootOf } from "../model/locations.ts";
import type { Destination } from "../model/spec.ts";
import { excerpt } from "../util/text.ts";
import { escapeGlob, splitAtCommas } from "../storage/globs.ts";

export { escapeGlob, splitAtCommas, unescapeGlob } from "../storage/globs.ts";

/** A colon alone is no scheme: it is common in the names of files. */
export function absolutePath(location: string, directory: string): string {
  if (location === "")
    throw badOption("A path is empty.", "Check for a variable that is not set, or a stray comma.");
  const local = /^file:(?:\/\/(?:localhost)?)?(\/(?!\/).*)$/is.exec(location)?.[1];
  if (local !== undefined || !/^([a-z][a-z\d+.-]*:\/\/|hdfs:\/)/i.test(location))
    return posix.resolve(directory, local ?? location);
  const plain = location
    .replace(/^[^:]+/, (scheme) => scheme.toLowerCase())
    .replace(/^hdfs:\/(?!\/)/, `${DEFAULT_ROOT}/`);
  const root = rootOf(plain);
  if (root.includes("@"))
    throw badOption(
      "A location has a user or a key in it.",
      "Put keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    );
  if (root === "")
    throw unsupported(
      `the location ${location}`,
      "Use a path, or a location that starts with s3://, s3a://, hdfs://, webhdfs:// or swebhdfs://.",
    );
  if (root !== DEFAULT_ROOT && !/\/\/[\w.:[\]-]+$/.test(root))
    throw badOption(
      `${excerpt(location)} names no bucket or host.`,
      "Write it as in s3://bucket/path or hdfs://namenode/path.",
    );
  return root + posix.resolve(pathIn(plain));
}

/** The folder's own name is never a pattern, whatever is in it. */
export function absolutePattern(location: string, directory: string): string {
  return absolutePath(location, escapeGlob(directory));
}

/** A comma list, whose braces may hold commas of their own. */
export function listItems(list: string): string[] {
  const items = splitAtCommas(list).filter((item) => item !== "");
  return items.length > 0 ? items : [""];
}

export function destinationOf(
  { output, overwrite = false }: { output?: string; overwrite?: boolean },
  directory: string,
): Destination | null {
  if (output === undefined && overwrite)
    throw badOption("--overwrite needs --output.", "Without that, the result goes to stdout.");
  return output === undefined ? null : { path: absolutePath(output, directory), overwrite, successMarker: true };
}
