// The name and the folders of the user who runs this process.

import { homedir, userInfo } from "node:os";
import { isAbsolute, join } from "node:path";

const XDG_FOLDERS = {
  config: ["XDG_CONFIG_HOME", ".config"],
  cache: ["XDG_CACHE_HOME", ".cache"],
  state: ["XDG_STATE_HOME", ".local/state"],
} as const;

/**
 * Returns the fallback if the look-up fails. In a container, a user may have no account, and so no name and no home.
 */
function orElse(lookUp: () => string, fallback: string): string {
  try {
    return lookUp() || fallback;
  } catch {
    return fallback;
  }
}

export function currentUserName(): string {
  return orElse(() => userInfo().username, process.env.USER ?? String(process.getuid!()));
}

/** Where the XDG rules put Howdah's files of this kind. The folder may not exist. */
export function xdgFolder(kind: keyof typeof XDG_FOLDERS): string {
  const [variable, inHome] = XDG_FOLDERS[kind];
  const chosen = process.env[variable] ?? "";
  return join(isAbsolute(chosen) ? chosen : join(orElse(homedir, "/"), inHome), "howdah");
}
