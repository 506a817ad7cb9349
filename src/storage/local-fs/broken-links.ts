// Explains a path that seems to be missing because a symbolic link on the way to it leads nowhere.

import { existsSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";

/** Linux follows no more than this many links in one path. */
const MAX_LINKS = 40;

export interface BrokenLink {
  /** The path itself, or one of its folders. */
  link: string;
  /** Completes "The link is …". */
  problem: string;
}

/** Returns null if the absolute path exists, or is simply missing. */
export function findBrokenLink(path: string): BrokenLink | null {
  if (existsSync(path)) return null;
  let link = path;
  while (!existsSync(dirname(link))) link = dirname(link);
  let current = link;
  let lastTarget: string | null = null;
  for (let followed = 0; followed < MAX_LINKS; followed++) {
    const target = tryReadLink(current);
    if (target === null)
      return lastTarget === null ? null : { link, problem: `a link to ${lastTarget}, which is not there` };
    current = resolve(realpathSync(dirname(current)), target);
    lastTarget = target;
  }
  return { link, problem: "part of a loop of links" };
}

/** Returns null for anything but a link. The path may be any word of a command, even one too long for a file's name. */
function tryReadLink(path: string): string | null {
  try {
    return readlinkSync(path);
  } catch {
    return null;
  }
}
