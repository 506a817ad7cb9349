// Turns the lists of files and archives that a user names into a spec's shipped files.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { badOptionError, HowdahError } from "../model/errors.ts";
import { isRemoteLocation } from "../model/files/locations.ts";
import { sourceLabel } from "../model/files/shipped-files.ts";
import type { ShippedFile } from "../model/spec.ts";
import { quoteExcerpt } from "../util/text.ts";
import { findBrokenLink } from "../storage/local-fs/broken-links.ts";
import { fileStore } from "../storage/local-fs/file-store.ts";
import { expandGlob } from "../storage/listing/globs.ts";
import { resolveLocation, resolveLocationPattern, splitLocationList } from "./locations.ts";
import { findAuthorizationHeader } from "./netrc.ts";
import { percentDecode } from "./percent-decode.ts";

/**
 * A comma list of paths, globs or URLs. Each may end in `#NAME`, `#sha256=HEX` and `#visibility=job`, joined by
 * `&`.
 */
export interface ShippedFileList {
  list: string;
  unpacks: boolean;
  /**
   * Whether a `file:` URL names a path that the workers read themselves. Otherwise the client ships it like any
   * path.
   */
  readsInPlace: boolean;
}

type ResolvedFile = Omit<ShippedFile, "archive"> & { baseName: string };

/** Converts the `files` and `archives` options of a command job or a TypeScript job. */
export function toShippedFileLists({
  files = [],
  archives = [],
}: {
  files?: string[];
  archives?: string[];
}): ShippedFileList[] {
  return [
    ...files.map((list) => ({ list, unpacks: false, readsInPlace: true })),
    ...archives.map((list) => ({ list, unpacks: true, readsInPlace: true })),
  ];
}

export async function resolveShippedFiles(
  fileLists: ShippedFileList[],
  directory: string,
  warn: (text: string) => void,
): Promise<ShippedFile[]> {
  const byName = new Map<string, ShippedFile>();
  for (const fileList of fileLists) {
    for (const { baseName, ...file } of await resolveList(fileList, directory)) {
      const archive = fileList.unpacks ? (archiveKindOf(baseName) ?? archiveKindOf(file.name)) : null;
      if (fileList.unpacks && !archive) {
        warn(
          `${sourceLabel(file.source)} is shipped as it is: only .zip, .jar, .tar, .tar.gz, .tgz and .tar.zst archives are unpacked.`,
        );
      }
      const other = byName.get(file.name);
      if (other && (other.source !== file.source || other.archive !== archive)) {
        throw badOptionError(
          `Both ${sourceLabel(other.source)} and ${sourceLabel(file.source)} would be shipped as ${file.name}.`,
          "Rename one with PATH#NAME.",
        );
      }
      byName.set(file.name, { ...file, archive });
    }
  }
  return [...byName.values()];
}

async function resolveList({ list, readsInPlace }: ShippedFileList, directory: string): Promise<ResolvedFile[]> {
  // A comma or a # in the name of a file that exists is part of the name.
  const exists = (location: string) =>
    !isHttpUrl(location) && !/,[a-z3]+:\/\//i.test(location) && existsSync(resolveLocation(location, directory));
  const resolved: ResolvedFile[] = [];
  for (const item of exists(list) ? [list] : splitLocationList(list)) {
    const [, location = item, fragment = ""] = exists(item) ? [] : (/^(.+)#([^#]*)$/s.exec(item) ?? []);
    const { alias, ...options } = parseFragment(fragment);
    for (const found of await resolveSources(location, directory, readsInPlace, exists(location))) {
      resolved.push({ ...found, ...options, name: validateShippedName(alias || found.baseName, found.source) });
    }
  }
  return resolved;
}

async function resolveSources(
  location: string,
  directory: string,
  readsInPlace: boolean,
  exists: boolean,
): Promise<Omit<ResolvedFile, "name">[]> {
  if (isHttpUrl(location)) return [resolveHttpSource(location)];
  const path = resolveLocation(location, directory);
  if (isRemoteLocation(path)) return [{ source: path, baseName: basename(path) }];
  if (readsInPlace && /^file:/i.test(location)) {
    const plain = exists ? path : percentDecode(path);
    return [{ source: pathToFileURL(plain).href, baseName: basename(plain) }];
  }
  const pattern = resolveLocationPattern(location, directory);
  const paths = exists ? [path] : (await expandGlob(fileStore, pattern)).map((entry) => entry.path);
  if (paths.length > 0) return paths.map((source) => ({ source, baseName: basename(source) }));
  const broken = findBrokenLink(path);
  if (broken)
    throw new HowdahError("FILE_MISSING", `The job cannot ship ${location}: ${broken.link} is ${broken.problem}.`, {
      remedy: "Repair the link, or ship the file itself.",
    });
  throw new HowdahError("FILE_MISSING", `${path}, which the job ships, does not exist.`, {
    remedy: "Check its spelling. A relative path starts from the folder in which the job was submitted.",
  });
}

const isHttpUrl = (location: string) => /^https?:\/\//i.test(location);

function resolveHttpSource(location: string): Omit<ResolvedFile, "name"> {
  if (!URL.canParse(location))
    throw badOptionError(
      `${quoteExcerpt(sourceLabel(location.replace(/\/\/.*@/s, "//")))} is not a URL.`,
      "Write a comma in one as %2C, and a # as %23.",
    );
  const url = new URL(location);
  const authorization = findAuthorizationHeader(url);
  Object.assign(url, { username: "", password: "", hash: "" });
  return {
    source: url.href,
    baseName: percentDecode(url.pathname.slice(url.pathname.lastIndexOf("/") + 1)),
    ...(authorization && { authorization }),
  };
}

function parseFragment(fragment: string): Pick<ShippedFile, "sha256" | "visibility"> & { alias: string } {
  const options: ReturnType<typeof parseFragment> = { alias: "" };
  const names = [];
  for (const part of fragment.split("&")) {
    const [, option, value = ""] = /^(sha\d+|md5|visibility)=(.*)$/is.exec(part) ?? [];
    if (option === undefined) names.push(part);
    else if (option.toLowerCase() === "sha256" && /^[\da-f]{64}$/i.test(value))
      options.sha256 = value.toLowerCase();
    else if (part === "visibility=job") options.visibility = "job";
    else
      throw badOptionError(
        `${quoteExcerpt(part)} is not an option of a shipped file.`,
        "There are two: sha256= with 64 hex digits, and visibility=job.",
      );
  }
  return { ...options, alias: names.join("&") };
}

function validateShippedName(name: string, source: string): string {
  if (!/^\.{0,2}$|[/\0]/.test(name)) return name;
  throw badOptionError(
    `${sourceLabel(source)} cannot be shipped under the name "${name}".`,
    "Give a plain file name after #, with no slash.",
  );
}

export function archiveKindOf(name: string): ShippedFile["archive"] {
  if (/\.(zip|jar)$/i.test(name)) return "zip";
  return /\.(tar|tar\.gz|tgz|tar\.zst|tzst)$/i.test(name) ? "tar" : null;
}
