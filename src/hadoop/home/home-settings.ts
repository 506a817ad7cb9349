// Reads the settings of a Hadoop home, and finds the tracker that its commands go to.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { validateTrackerAccess, validateTrackerUrl, findConfiguredTracker } from "../../client/login.ts";
import { badOptionError, errorMessage, howdahError } from "../../model/errors.ts";
import { HADOOP_HOME_SETTINGS_FILE, type HadoopHomeSettings } from "../../model/hadoop-home.ts";
import { readEnvFile, type TrackerAccess } from "../../system/env-file.ts";

/** Checks and normalises a comma list of tracker URLs. */
export const parseTrackerAddresses = (list: string): string =>
  list
    .split(",")
    .map((url) => validateTrackerUrl(url.trim()))
    .join();

/** Returns null unless Howdah made the home. */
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

/** Returns null if jobs run on this machine. Under a Hadoop home that is pinned to a cluster, they never do. */
export function findHomeTracker({ local = false } = {}, settings = readHomeSettings()): TrackerAccess | null {
  const url = settings?.tracker;
  if (!url) return local ? null : findConfiguredTracker();
  if (local) throw badOptionError(`This home is pinned to ${url}.`, "Use `howdah streaming --local` to run here.");

  // A token is sent only to the tracker that it came with.
  const isForPinnedTracker = (access: TrackerAccess | null) =>
    access?.url.split(",").some((address) => url.split(",").includes(address));
  const { HOWDAH_TRACKER: environmentUrl, HOWDAH_TOKEN: token } = process.env;
  const usersAccess = token && !environmentUrl ? validateTrackerAccess({ url, token }) : findConfiguredTracker();
  if (isForPinnedTracker(usersAccess)) return usersAccess;
  const homesAccess = settings.tokenFile ? validateTrackerAccess(readEnvFile(settings.tokenFile)) : null;
  if (isForPinnedTracker(homesAccess)) return homesAccess;

  const remedy = missingTokenRemedy(url, (usersAccess ?? homesAccess)?.url);
  throw howdahError("UNAUTHENTICATED", `This home is pinned to ${url}, and there is no token for it.`, remedy);
}

/** `otherUrl` is the tracker for which the user does have a token. */
function missingTokenRemedy(pinnedUrl: string, otherUrl: string | undefined): string {
  if (process.env.HOWDAH_TRACKER)
    return "HOWDAH_TRACKER names another. Unset it and HOWDAH_TOKEN, or set both for this one.";
  if (otherUrl)
    return `Yours is for ${otherUrl}. Run \`howdah login ${pinnedUrl}\`, or give the home that address with --tracker.`;
  return `Run \`howdah login ${pinnedUrl}\`, or set HOWDAH_TOKEN.`;
}
