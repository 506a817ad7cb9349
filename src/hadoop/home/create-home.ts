// Makes and updates the folder that `howdah hadoop-home` offers as HADOOP_HOME.

import { existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { resolveLocation } from "../../client/locations.ts";

import { readConfFile } from "../conf/conf-file.ts";
import { HadoopProperties } from "../conf/properties.ts";
import { badOptionError, howdahError } from "../../model/errors.ts";
import type { HadoopHomeSettings } from "../../model/hadoop-home.ts";
import { DEFAULT_FS_ROOT, isRemoteLocation, storeRootOf } from "../../model/files/locations.ts";
import { readEnvFile } from "../../system/env-file.ts";
import {
  CORE_SITE_PATH,
  formatConfigurationXml,
  formatPropertyXml,
  writeHadoopHome,
} from "../../system/hadoop-home.ts";
import { hadoopUser } from "../conf/default-file-system.ts";
import { parseTrackerAddresses, readHomeSettings } from "./home-settings.ts";

export interface HadoopHomeOptions {
  /** An address, an env file such as admin.env, or `none`. An option that is left out keeps its earlier value. */
  tracker?: string;
  defaultFs?: string;
}

/** Makes a home, or brings one up to date. Its data and the rest of its configuration are kept. */
export function createHadoopHome(
  home: string,
  { tracker, defaultFs }: HadoopHomeOptions,
): HadoopHomeSettings & { defaultFs: string } {
  const earlier = readHomeSettings(home);
  if (!earlier && existsSync(home) && (!statSync(home).isDirectory() || readdirSync(home).length > 0)) {
    throw howdahError(
      "FOLDER_UNUSABLE",
      `${home} is in use, and is not a home that Howdah made.`,
      "Choose a new or empty folder.",
    );
  }
  if (/[:\n]/.test(home))
    throw badOptionError(`${home} cannot be on PATH.`, "Choose a path without a colon or a line break.");
  const settings = tracker === undefined ? (earlier ?? settingsForTracker("none")) : settingsForTracker(tracker);
  const coreSite = join(home, CORE_SITE_PATH);
  const site = existsSync(coreSite) ? readConfFile(coreSite) : null;
  const earlierFs = site
    ?.findLast(({ name }) => HadoopProperties.currentName(name) === "fs.defaultFS")
    ?.value.trim();
  // A home that was moved or copied has taken its data folder along, so the default file system follows it.
  const isOwnData = earlier?.folder !== undefined && earlierFs === fileSystemUrl(join(earlier.folder, "data"));
  const chosenFs =
    defaultFs === undefined && earlierFs && !isOwnData ? earlierFs : fileSystemUrl(defaultFs ?? join(home, "data"));

  const files: Record<string, string> = {};
  if (!site) files[CORE_SITE_PATH] = formatConfigurationXml({ "fs.defaultFS": chosenFs });
  else if (chosenFs !== earlierFs)
    files[CORE_SITE_PATH] = withDefaultFs(readFileSync(coreSite, "utf8"), chosenFs, coreSite);
  writeHadoopHome(home, { ...settings, folder: home }, files);
  // Scripts expect these folders, which a Hadoop cluster's administrator would have made.
  const root = /^file:\/\/(\/.+)$/s.exec(chosenFs)?.[1];
  if (root && chosenFs !== earlierFs)
    for (const folder of ["tmp", `user/${hadoopUser()}`]) mkdirSync(join(root, folder), { recursive: true });
  return { ...settings, defaultFs: chosenFs };
}

function settingsForTracker(tracker: string): HadoopHomeSettings {
  if (tracker === "none") return { version: 1, tracker: null, tokenFile: null };
  const tokenFile = !/^https?:/i.test(tracker) && tracker !== "" && existsSync(tracker) ? resolve(tracker) : null;
  return {
    version: 1,
    tracker: parseTrackerAddresses(tokenFile ? readEnvFile(tokenFile).url : tracker),
    tokenFile,
  };
}

function fileSystemUrl(path: string): string {
  const location = resolveLocation(path, process.cwd());
  if (storeRootOf(location) === DEFAULT_FS_ROOT)
    throw badOptionError(
      `${path} names no NameNode.`,
      "Write it as in hdfs://namenode:8020 or webhdfs://namenode:9870.",
    );
  return isRemoteLocation(location) ? location.replace(/\/$/, "") : `file://${location}`;
}

/** Sets `fs.defaultFS` in a file that a person may have edited, and leaves the rest of its text unchanged. */
function withDefaultFs(xml: string, url: string, path: string): string {
  const end = xml.lastIndexOf("</configuration>");
  if (end < 0) throw badOptionError(`${path} cannot be changed.`, "Set fs.defaultFS in it yourself.");
  const others = xml
    .slice(0, end)
    .replace(/<!--[^]*?-->|[ \t]*<property>[^]*?<\/property>\r?\n?/g, (part) =>
      !part.startsWith("<!--") && /<name>\s*fs\.(defaultFS|default\.name)\s*</.test(part) ? "" : part,
    );
  return others + formatPropertyXml("fs.defaultFS", url) + xml.slice(end);
}
