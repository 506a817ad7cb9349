// `howdah hadoop-home`, and what its commands learn from it.

import { existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { resolveLocation } from "../../client/locations.ts";
import { validateTrackerAccess, validateTrackerUrl, findConfiguredTracker } from "../../client/login.ts";
import { readConfFile } from "../conf/conf-file.ts";
import { HadoopProperties } from "../conf/properties.ts";
import { badOptionError, errorMessage, howdahError } from "../../model/errors.ts";
import { HADOOP_HOME_SETTINGS_FILE, type HadoopHomeSettings } from "../../model/hadoop-home.ts";
import { DEFAULT_FS_ROOT, isRemoteLocation, storeRootOf } from "../../model/files/locations.ts";
import { readEnvFile, type TrackerAccess } from "../../system/env-file.ts";
import {
  CORE_SITE_PATH,
  formatConfigurationXml,
  formatPropertyXml,
  writeHadoopHome,
} from "../../system/hadoop-home.ts";
import { hadoopUser } from "../conf/default-file-system.ts";

export interface HadoopHomeOptions {
  /** An address, a file such as admin.env, or `none`. What is left out stays as it was. */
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
  // A home that was moved or copied has its data with it.
  const isOwnData = earlier?.folder !== undefined && earlierFs === fileSystemUrl(join(earlier.folder, "data"));
  const chosenFs =
    defaultFs === undefined && earlierFs && !isOwnData ? earlierFs : fileSystemUrl(defaultFs ?? join(home, "data"));

  const files: Record<string, string> = {};
  if (!site) files[CORE_SITE_PATH] = formatConfigurationXml({ "fs.defaultFS": chosenFs });
  else if (chosenFs !== earlierFs)
    files[CORE_SITE_PATH] = withDefaultFs(readFileSync(coreSite, "utf8"), chosenFs, coreSite);
  writeHadoopHome(home, { ...settings, folder: home }, files);
  // A cluster's administrator would have made these.
  const root = /^file:\/\/(\/.+)$/s.exec(chosenFs)?.[1];
  if (root && chosenFs !== earlierFs)
    for (const folder of ["tmp", `user/${hadoopUser()}`]) mkdirSync(join(root, folder), { recursive: true });
  return { ...settings, defaultFs: chosenFs };
}

const parseTrackerAddresses = (list: string) =>
  list
    .split(",")
    .map((url) => validateTrackerUrl(url.trim()))
    .join();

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

/** Changes one property in a file that a person may have edited, and leaves the rest as they wrote it. */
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

/** Null unless Howdah made that home. */
export function readHomeSettings(home = process.env.HADOOP_HOME): HadoopHomeSettings | null {
  const path = home && join(home, HADOOP_HOME_SETTINGS_FILE);
  if (!path || !existsSync(path)) return null;
  try {
    const settings = JSON.parse(readFileSync(path, "utf8").trim()) as HadoopHomeSettings;
    if (settings.version !== 1) throw new Error("it is from a later release");
    return { ...settings, tracker: settings.tracker === null ? null : parseTrackerAddresses(settings.tracker) };
  } catch (error) {
    const reason =
      error instanceof SyntaxError || error instanceof TypeError ? "it is damaged" : errorMessage(error);
    throw badOptionError(
      `${path} cannot be used: ${reason.replace(/\.$/, "")}.`,
      "Correct it, or make a new home.",
    );
  }
}

/** Where Hadoop's commands go. Null is this machine, which it never is for a home that pins a cluster. */
export function findHomeTracker({ local = false } = {}, settings = readHomeSettings()): TrackerAccess | null {
  const url = settings?.tracker;
  if (!url) return local ? null : findConfiguredTracker();
  if (local) throw badOptionError(`This home is pinned to ${url}.`, "Use `howdah streaming --local` to run here.");
  // A token is never sent to another tracker than the one that it came with.
  const { HOWDAH_TRACKER: otherUrl, HOWDAH_TOKEN: token } = process.env;
  const sources = [
    () => (token && !otherUrl ? validateTrackerAccess({ url, token }) : findConfiguredTracker()),
    () => (settings.tokenFile ? validateTrackerAccess(readEnvFile(settings.tokenFile)) : null),
  ];
  let otherTrackerUrl: string | undefined;
  for (const source of sources) {
    const access = source();
    if (access?.url.split(",").some((address) => url.split(",").includes(address))) return access;
    otherTrackerUrl ??= access?.url;
  }
  throw howdahError(
    "UNAUTHENTICATED",
    `This home is pinned to ${url}, and there is no token for it.`,
    otherUrl
      ? "HOWDAH_TRACKER names another. Unset it and HOWDAH_TOKEN, or set both for this one."
      : otherTrackerUrl
        ? `Yours is for ${otherTrackerUrl}. Run \`howdah login ${url}\`, or give the home that address with --tracker.`
        : `Run \`howdah login ${url}\`, or set HOWDAH_TOKEN.`,
  );
}
