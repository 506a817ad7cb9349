import { existsSync } from "node:fs";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { badOption, HowdahError } from "../model/errors.ts";
import { isRemote } from "../model/locations.ts";
import { labelOf } from "../model/sources.ts";
import type { ShippedFile } from "../model/spec.ts";
import { excerpt } from "../util/text.ts";
import { brokenLinkIn } from "../storage/broken-links.ts";
import { fileStore } from "../storage/file-store.ts";
import { expandGlob } from "../storage/globs.ts";
import { absolutePath, absolutePattern, listItems } from "./locations.ts";
import { authorizationFor } from "./netrc.ts";

/** A comma list of paths, globs or URLs. Each may end in `#NAME`, `#sha256=HEX` and `#visibility=job`, joined by `&`. */
export interface Shipment {
  list: string;
  unpacks: boolean;
  /** Whether a `file:` URL is one of the workers' paths, which they read. If not, it is a path like any other. */
  readsInPlace: boolean;
}

type Located = Omit<ShippedFile, "archive"> & { ownName: string };

/** Of Howdah's own `files` and `archives`. */
export function shipmentsOf({ files = [], archives = [] }: { files?: string[]; archives?: string[] }): Shipment[] {
  return [
    ...files.map((list) => ({ list, unpacks: false, readsInPlace: true })),
    ...archives.map((list) => ({ list, unpacks: true, readsInPlace: true })),
  ];
}

export async function resolveShipments(
  shipments: Shipment[],
  directory: string,
  warn: (text: string) => void,
): Promise<ShippedFile[]> {
  const byName = new Map<string, ShippedFile>();
  for (const shipment of shipments) {
    for (const { ownName, ...file } of await resolveList(shipment, directory)) {
      const archive = shipment.unpacks ? (archiveKindOf(ownName) ?? archiveKindOf(file.name)) : null;
      if (shipment.unpacks && !archive) {
        warn(
          `${labelOf(file.source)} is shipped as it is: only .zip, .jar, .tar, .tar.gz, .tgz and .tar.zst archives are unpacked.`,
        );
      }
      const other = byName.get(file.name);
      if (other && (other.source !== file.source || other.archive !== archive)) {
        throw badOption(
          `Both ${labelOf(other.source)} and ${labelOf(file.source)} would be shipped as ${file.name}.`,
          "Rename one with PATH#NAME.",
        );
      }
      byName.set(file.name, { ...file, archive });
    }
  }
  return [...byName.values()];
}

async function resolveList({ list, readsInPlace }: Shipment, directory: string): Promise<Located[]> {
  // A file whose own name has a comma or a # in it is taken at its word.
  const exists = (location: string) =>
    !isWeb(location) && !/,[a-z3]+:\/\//i.test(location) && existsSync(absolutePath(location, directory));
  const resolved: Located[] = [];
  for (const item of exists(list) ? [list] : listItems(list)) {
    const [, location = item, fragment = ""] = exists(item) ? [] : (/^(.+)#([^#]*)$/s.exec(item) ?? []);
    const { alias, ...options } = optionsIn(fragment);
    for (const found of await locate(location, directory, readsInPlace, exists(location))) {
      resolved.push({ ...found, ...options, name: checkedName(alias || found.ownName, found.source) });
    }
  }
  return resolved;
}

async function locate(
  location: string,
  directory: string,
  readsInPlace: boolean,
  exists: boolean,
): Promise<Omit<Located, "name">[]> {
  if (isWeb(location)) return [webSource(location)];
  const path = absolutePath(location, directory);
  if (isRemote(path)) return [{ source: path, ownName: basename(path) }];
  if (readsInPlace && /^file:/i.test(location)) {
    const plain = exists ? path : percentDecoded(path);
    return [{ source: pathToFileURL(plain).href, ownName: basename(plain) }];
  }
  const pattern = absolutePattern(location, directory);
  const paths = exists ? [path] : (await expandGlob(fileStore, pattern)).map((entry) => entry.path);
  if (paths.length > 0) return paths.map((source) => ({ source, ownName: basename(source) }));
  const broken = brokenLinkIn(path);
  if (broken)
    throw new HowdahError("FILE_MISSING", `The job cannot ship ${location}: ${broken.link} is ${broken.problem}.`, {
      remedy: "Repair the link, or ship the file itself.",
    });
  throw new HowdahError("FILE_MISSING", `${path}, which the job ships, does not exist.`, {
    remedy: "Check its spelling. A relative path starts from the folder in which the job was submitted.",
  });
}

const isWeb = (location: string) => /^https?:\/\//i.test(location);

function webSource(location: string): Omit<Located, "name"> {
  if (!URL.canParse(location))
    throw badOption(
      `${excerpt(labelOf(location.replace(/\/\/.*@/s, "//")))} is not a URL.`,
      "Write a comma in one as %2C, and a # as %23.",
    );
  const url = new URL(location);
  const authorization = authorizationFor(url);
  Object.assign(url, { username: "", password: "", hash: "" });
  return {
    source: url.href,
    ownName: percentDecoded(url.pathname.slice(url.pathname.lastIndexOf("/") + 1)),
    ...(authorization && { authorization }),
  };
}

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function optionsIn(fragment: string): Pick<ShippedFile, "sha256" | "visibility"> & { alias: string } {
  const options: ReturnType<typeof optionsIn> = { alias: "" };
  const names = [];
  for (const part of fragment.split("&")) {
    const [, option, value = ""] = /^(sha\d+|md5|visibility)=(.*)$/is.exec(part) ?? [];
    if (option === undefined) names.push(part);
    else if (option.toLowerCase() === "sha256" && /^[\da-f]{64}$/i.test(value))
      options.sha256 = value.toLowerCase();
    else if (part === "visibility=job") options.visibility = "job";
    else
      throw badOption(
        `${excerpt(part)} is not an option of a shipped file.`,
        "There are two: sha256= with 64 hex digits, and visibility=job.",
      );
  }
  return { ...options, alias: names.join("&") };
}

function checkedName(name: string, source: string): string {
  if (!/^\.{0,2}$|[/\0]/.test(name)) return name;
  throw badOption(
    `${labelOf(source)} cannot be shipped under the name "${name}".`,
    "Give a plain file name after #, with no slash.",
  );
}

function archiveKindOf(name: string): ShippedFile["archive"] {
  if (/\.(zip|jar)$/i.test(name)) return "zip";
  return /\.(tar|tar\.gz|tgz|tar\.zst|tzst)$/i.test(name) ? "tar" : null;
}
