// Finds the cluster that a command goes to, in the environment or in the file that `howdah login` saves.

import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { badOptionError, errorMessage, systemErrorCode } from "../model/errors.ts";
import { quoteExcerpt } from "../util/text.ts";
import type { TrackerAccess } from "../system/env-file.ts";
import { writePrivateFile } from "../system/private-file.ts";
import { xdgFolder } from "../system/user.ts";

interface LoginFile extends TrackerAccess {
  version: 1;
}

export const loginPath = (): string => join(xdgFolder("config"), "login.json");

/** HOWDAH_TRACKER and HOWDAH_TOKEN take precedence over a login. Returns null if no cluster is set. */
export function findConfiguredTracker(): TrackerAccess | null {
  return readTrackerFromEnvironment() ?? readLogin();
}

export function readTrackerFromEnvironment(): TrackerAccess | null {
  const { HOWDAH_TRACKER: url, HOWDAH_TOKEN: token } = process.env;
  if (url && token) return validateTrackerAccess({ url, token });
  if (!url && !token) return null;
  const present = url ? "HOWDAH_TRACKER" : "HOWDAH_TOKEN";
  const absent = url ? "HOWDAH_TOKEN" : "HOWDAH_TRACKER";
  throw badOptionError(
    `${present} is set, and ${absent} is not.`,
    "Set both to use a cluster. Add --local to run a job on this machine.",
  );
}

export function validateTrackerAccess({ url, token }: TrackerAccess): TrackerAccess {
  const urls = url.split(/,(?=\s*https?:)/i).map((each) => validateTrackerUrl(each.trim()));
  if (new Set(urls.map((each) => each.split(":", 1)[0])).size > 1)
    throw badOptionError(
      "Some of the trackers' addresses have https, and some do not.",
      "All of a cluster's trackers use TLS, or none does.",
    );
  if (!/^[\w.~+/=-]{1,1000}$/.test(token.trim()))
    throw badOptionError("That is not a token.", "A token is one word that starts with hwd_.");
  return { url: urls.join(), token: token.trim() };
}

export function validateTrackerUrl(url: string): string {
  if (/^https?:\/\/[^?#@,\s]+$/i.test(url) && URL.canParse(url)) return new URL(url).href.replace(/\/+$/, "");
  const shown = /^hwd_|@/.test(url) ? "holds a secret" : `is ${quoteExcerpt(url)}`;
  throw badOptionError(
    `The tracker's address ${shown}.`,
    "Write it as in https://tracker.example.org:8470, and several as a comma list.",
  );
}

export function saveLogin(access: TrackerAccess): void {
  mkdirSync(dirname(loginPath()), { recursive: true, mode: 0o700 });
  writePrivateFile(loginPath(), `${JSON.stringify({ version: 1, ...access } satisfies LoginFile)}\n`);
}

export function deleteLogin(): void {
  rmSync(loginPath(), { force: true });
}

function readLogin(): TrackerAccess | null {
  try {
    const login = JSON.parse(readFileSync(loginPath(), "utf8").trim()) as LoginFile;
    if (login.version !== 1) throw new Error("it is from a later release");
    return validateTrackerAccess(login);
  } catch (error) {
    // A task, or a command under sudo, may have a HOME that is not its own.
    if (["ENOENT", "ENOTDIR", "EACCES"].includes(systemErrorCode(error) ?? "")) return null;
    const reason =
      error instanceof SyntaxError || error instanceof TypeError ? "it is damaged" : errorMessage(error);
    throw badOptionError(
      `The login in ${loginPath()} cannot be used: ${reason.replace(/\.$/, "")}.`,
      "Run `howdah login` again, or `howdah logout`.",
    );
  }
}
