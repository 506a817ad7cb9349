// `howdah hadoop-home`, and what its commands learn from it.

import { existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { absolutePath } from "../../client/locations.ts";
import { checkedAccess, checkedAddress, configuredTracker } from "../../client/login.ts";
import { readConfFile } from "../conf/conf-file.ts";
import { Properties } from "../conf/properties.ts";
import { badOption, messageOf, refusal } from "../../model/errors.ts";
import { HOME_MARKER, type HomeSettings } from "../../model/hadoop-home.ts";
import { DEFAULT_ROOT, isRemote, rootOf } from "../../model/locations.ts";
import { readEnvFile, type TrackerAccess } from "../../system/env-file.ts";
import { CORE_SITE, configurationXml, propertyXml, writeHadoopHome } from "../../system/hadoop-home.ts";
import { hadoopUser } from "../conf/default-file-system.ts";

export interface HomeOptions {
  /** An address, a file such as admin.env, or `none`. What is left out stays as it was. */
  tracker?: string;
  defaultFs?: string;
}

/** Makes a home, or brings one up to date. Its data and the rest of its configuration are kept. */
export function makeHome(home: string, { tracker, defaultFs }: HomeOptions): HomeSettings & { defaultFs: string } {
  const earlier = homeSettings(home);
  if (!earlier && existsSync(home) && (!statSync(home).isDirectory() || readdirSync(home).length > 0)) {
    throw refusal(
      "FOLDER_UNUSABLE",
      `${home} is in use, and is not a home that Howdah made.`,
      "Choose a new or empty folder.",
    );
  }
  if (/[:\n]/.test(home))
    throw badOption(`${home} cannot be on PATH.`, "Choose a path without a colon or a line break.");
  const settings = tracker === undefined ? (earlier ?? pinTo("none")) : pinTo(tracker);
  const coreSite = join(home, CORE_SITE);
  const site = existsSync(coreSite) ? readConfFile(coreSite) : null;
  const earlierFs = site?.findLast(({ name }) => Properties.currentName(name) === "fs.defaultFS")?.value.trim();
  // A home that was moved or copied has its data with it.
  const isOwnData = earlier?.folder !== undefined && earlierFs === fileSystemUrl(join(earlier.folder, "data"));
  const chosenFs =
    defaultFs === undefined && earlierFs && !isOwnData ? earlierFs : fileSystemUrl(defaultFs ?? join(home, "data"));

  const files: Record<string, string> = {};
  if (!site) files[CORE_SITE] = configurationXml({ "fs.defaultFS": chosenFs });
  else if (chosenFs !== earlierFs)
    files[CORE_SITE] = withDefaultFs(readFileSync(coreSite, "utf8"), chosenFs, coreSite);
  writeHadoopHome(home, { ...settings, folder: home }, files);
  // A cluster's administrator would have made these.
  const root = /^file:\/\/(\/.+)$/s.exec(chosenFs)?.[1];
  if (root && chosenFs !== earlierFs)
    for (const folder of ["tmp", `user/${hadoopUser()}`]) mkdirSync(join(root, folder), { recursive: true });
  return { ...settings, defaultFs: chosenFs };
}

const checkedAddresses = (list: string) =>
  list
    .split(",")
    .map((url) => checkedAddress(url.trim()))
    .join();

function pinTo(tracker: string): HomeSettings {
  if (tracker === "none") return { version: 1, tracker: null, tokenFile: null };
  const tokenFile = !/^https?:/i.test(tracker) && tracker !== "" && existsSync(tracker) ? resolve(tracker) : null;
  return { version: 1, tracker: checkedAddresses(tokenFile ? readEnvFile(tokenFile).url : tracker), tokenFile };
}

function fileSystemUrl(typed: string): string {
  const location = absolutePath(typed, process.cwd());
  if (rootOf(location) === DEFAULT_ROOT)
    throw badOption(
      `${typed} names no NameNode.`,
      "Write it as in hdfs://namenode:8020 or webhdfs://namenode:9870.",
    );
  return isRemote(location) ? location.replace(/\/$/, "") : `file://${location}`;
}

/** Changes one property in a file that a person may have edited, and leaves the rest as they wrote it. */
function withDefaultFs(xml: string, url: string, path: string): string {
  const end = xml.lastIndexOf("</configuration>");
  if (end < 0) throw badOption(`${path} cannot be changed.`, "Set fs.defaultFS in it yourself.");
  const others = xml
    .slice(0, end)
    .replace(/<!--[^]*?-->|[ \t]*<property>[^]*?<\/property>\r?\n?/g, (part) =>
      !part.startsWith("<!--") && /<name>\s*fs\.(defaultFS|default\.name)\s*</.test(part) ? "" : part,
    );
  return others + propertyXml("fs.defaultFS", url) + xml.slice(end);
}

/** Null unless Howdah made that home. */
export function homeSettings(home = process.env.HADOOP_HOME): HomeSettings | null {
  const path = home && join(home, HOME_MARKER);
  if (!path || !existsSync(path)) return null;
  try {
    const settings = JSON.parse(readFileSync(path, "utf8").trim()) as HomeSettings;
    if (settings.version !== 1) throw new Error("it is from a later release");
    return { ...settings, tracker: settings.tracker === null ? null : checkedAddresses(settings.tracker) };
  } catch (error) {
    const reason = error instanceof SyntaxError || error instanceof TypeError ? "it is damaged" : messageOf(error);
    throw badOption(`${path} cannot be used: ${reason.replace(/\.$/, "")}.`, "Correct it, or make a new home.");
  }
}

/** Where Hadoop's commands go. Null is this machine, which it never is for a home that pins a cluster. */
export function trackerOfHome({ local = false } = {}, settings = homeSettings()): TrackerAccess | null {
  const url = settings?.tracker;
  if (!url) return local ? null : configuredTracker();
  if (local) throw badOption(`This home is pinned to ${url}.`, "Use `howdah streaming --local` to run here.");
  // A token is never sent to another tracker than the one that it came with.
  const { HOWDAH_TRACKER: otherUrl, HOWDAH_TOKEN: token } = process.env;
  const sources = [
    () => (token && !otherUrl ? checkedAccess({ url, token }) : configuredTracker()),
    () => (settings.tokenFile ? checkedAccess(readEnvFile(settings.tokenFile)) : null),
  ];
  let elsewhere: string | undefined;
  for (const source of sources) {
    const access = source();
    if (access?.url.split(",").some((address) => url.split(",").includes(address))) return access;
    elsewhere ??= access?.url;
  }
  throw refusal(
    "UNAUTHENTICATED",
    `This home is pinned to ${url}, and there is no token for it.`,
    otherUrl
      ? "HOWDAH_TRACKER names another. Unset it and HOWDAH_TOKEN, or set both for this one."
      : elsewhere
        ? `Yours is for ${elsewhere}. Run \`howdah login ${url}\`, or give the home that address with --tracker.`
        : `Run \`howdah login ${url}\`, or set HOWDAH_TOKEN.`,
  );
}
