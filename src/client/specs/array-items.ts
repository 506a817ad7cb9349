// Finds the items of an array: the lines of a file, or the files of a glob.

import { relative } from "node:path";
import type { StoreAccessMap } from "../../model/store-access.ts";
import { badOptionError, HowdahError, systemErrorCode } from "../../model/errors.ts";
import { MAX_SPEC_BYTES } from "../../model/limits.ts";
import { isRemoteLocation } from "../../model/files/locations.ts";
import { chooseEncoding, decodeText } from "../../util/encoding.ts";
import { formatSize } from "../../util/units.ts";
import { readSmallFile } from "../../system/small-file.ts";
import { listInput, type InputListingOptions } from "../../storage/listing/list-input.ts";
import { StoreRegistry } from "../../storage/store-registry.ts";
import { resolveLocation, resolveLocationPattern } from "../locations.ts";
import { resolvePatternStores, INTERACTIVE_RETRY_POLICY } from "../store-credentials.ts";

/** Reads a file's lines, without the blank ones. The location `-` is stdin. */
export function readLineItems(location: string, directory: string): string[] {
  const path = location === "-" ? "/dev/stdin" : resolveLocation(location, directory);
  if (isRemoteLocation(path))
    throw badOptionError(
      `The list ${path} is not on this machine.`,
      `Pipe it in: howdah fs -cat ${path} | howdah exec --each-line - …`,
    );
  let bytes;
  try {
    bytes = readSmallFile(location === "-" ? 0 : path, MAX_SPEC_BYTES);
  } catch (error) {
    if (systemErrorCode(error) !== "ENOENT") throw error;
    throw new HowdahError("INPUT_MISSING", `The list ${path} does not exist.`, { remedy: "Check its spelling." });
  }
  if (!bytes)
    throw badOptionError(
      `${path} is over the limit of ${formatSize(MAX_SPEC_BYTES)}.`,
      "Each line is a task. To process data by lines, use `howdah run` or `howdah streaming`.",
    );
  const lines = decodeList(bytes, path).split(/\r\n?|\n/);
  const badIndex = lines.findIndex((line) => line.includes("\0") || line.includes("\ufffd"));
  if (badIndex >= 0) throw notTextError(path, badIndex + 1);
  return lines.filter((line) => line.trim() !== "");
}

/** Invalid bytes become U+FFFD, so that the error can name their line. */
function decodeList(bytes: Buffer, path: string): string {
  try {
    return decodeText(bytes, chooseEncoding(bytes), { replacesInvalidBytes: true });
  } catch {
    // The byte order mark is that of UTF-32, which cannot be decoded.
    throw notTextError(path, 1);
  }
}

function notTextError(path: string, line: number): HowdahError {
  const message = `Line ${line} of ${path} is not UTF-8 text, and so cannot be an argument.`;
  return new HowdahError("INPUT_ENCODING", message, { remedy: "Save the list as UTF-8." });
}

/**
 * Lists the files in order of name, reading folders to any depth. A command that runs in `directory` gets relative
 * paths, which never start with a dash.
 */
export async function listFileItems(
  patterns: string[],
  directory: string,
  runsInPlace: boolean,
  listing: Pick<InputListingOptions, "output" | "onWarning">,
): Promise<{ items: string[]; stores: StoreAccessMap | undefined }> {
  const { accesses, locations } = await resolvePatternStores(
    patterns.map((pattern) => resolveLocationPattern(pattern, directory)),
  );
  const stores = await new StoreRegistry().add(accesses, INTERACTIVE_RETRY_POLICY);
  const options = { rules: "howdah", recursive: true, ...listing } as const;
  const { files } = await listInput(locations, options, () => {}, stores).finally(() => stores.close());
  const items = files.map(({ path }) =>
    runsInPlace && path.startsWith(`${directory}/`) ? relative(directory, path).replace(/^-/, "./-") : path,
  );
  return { items, stores: accesses };
}
