// Makes the paths and URLs that users type absolute.

import { posix } from "node:path";
import { badOptionError, unsupportedError } from "../model/errors.ts";
import { DEFAULT_FS_ROOT, pathInStore, storeRootOf } from "../model/files/locations.ts";
import type { OutputDestination } from "../model/spec.ts";
import { quoteExcerpt } from "../util/text.ts";
import { escapeGlob, splitAtTopLevelCommas } from "../storage/listing/globs.ts";

/** Resolves a path against `directory`. A colon alone does not start a scheme, because many file names contain one. */
export function resolveLocation(location: string, directory: string): string {
  if (location === "")
    throw badOptionError("A path is empty.", "Check for a variable that is not set, or a stray comma.");
  const local = /^file:(?:\/\/(?:localhost)?)?(\/(?!\/).*)$/is.exec(location)?.[1];
  if (local !== undefined || !/^([a-z][a-z\d+.-]*:\/\/|hdfs:\/)/i.test(location))
    return posix.resolve(directory, local ?? location);
  const plain = location
    .replace(/^[^:]+/, (scheme) => scheme.toLowerCase())
    .replace(/^hdfs:\/(?!\/)/, `${DEFAULT_FS_ROOT}/`);
  const root = storeRootOf(plain);
  if (root.includes("@"))
    throw badOptionError(
      "A location has a user or a key in it.",
      "Put keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    );
  if (root === "")
    throw unsupportedError(
      `the location ${location}`,
      "Use a path, or a location that starts with s3://, s3a://, hdfs://, webhdfs:// or swebhdfs://.",
    );
  if (root !== DEFAULT_FS_ROOT && !/\/\/[\w.:[\]-]+$/.test(root))
    throw badOptionError(
      `${quoteExcerpt(location)} names no bucket or host.`,
      "Write it as in s3://bucket/path or hdfs://namenode/path.",
    );
  return root + posix.resolve(pathInStore(plain));
}

/** Resolves a glob against `directory`, whose own name is taken literally even if it contains wildcards. */
export function resolveLocationPattern(location: string, directory: string): string {
  return resolveLocation(location, escapeGlob(directory));
}

/** Splits a comma list. Commas inside a glob's braces do not separate items. */
export function splitLocationList(list: string): string[] {
  const items = splitAtTopLevelCommas(list).filter((item) => item !== "");
  return items.length > 0 ? items : [""];
}

export function resolveDestination(
  { output, overwrite = false }: { output?: string; overwrite?: boolean },
  directory: string,
): OutputDestination | null {
  if (output === undefined && overwrite)
    throw badOptionError("--overwrite needs --output.", "Without that, the result goes to stdout.");
  return output === undefined ? null : { path: resolveLocation(output, directory), overwrite, successMarker: true };
}
