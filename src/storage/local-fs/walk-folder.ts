// Lists a folder that a job ships, as the entries that a worker's copy of it will have.

import type { Stats } from "node:fs";
import { lstat, open, readdir, readlink, realpath, stat } from "node:fs/promises";
import { posix } from "node:path";

export type WalkedEntry = { name: string; stats: Stats } & (
  { kind: "folder" } | { kind: "file"; path: string } | { kind: "link" | "hardLink"; target: string }
);

export const inodeKeyOf = ({ dev, ino }: Stats): string => `${dev}:${ino}`;

/**
 * Yields a folder's entries in a fixed order, parents first. A link stays a link, unless it is relative and leads out
 * of the folder: that link would break in the copy, so its target takes its place. The folders in `excludedInodeKeys`
 * are left out.
 */
export async function* walkFolder(root: string, excludedInodeKeys: string[] = []): AsyncGenerator<WalkedEntry> {
  const firstNameByInode = new Map<string, string>();
  // `depth` is how far below the root, or below the last link that was followed, the folder is.
  async function* walk(folder: string, depth: number, ancestorKeys: string[]): AsyncGenerator<WalkedEntry> {
    for (const child of (await readdir(posix.join(root, folder))).toSorted()) {
      const name = posix.join(folder, child);
      const path = posix.join(root, name);
      const linkStats = await lstat(path);
      const target = linkStats.isSymbolicLink() ? await readlink(path) : null;
      if (target !== null && !escapesFolder(target, depth)) {
        yield { kind: "link", name, stats: linkStats, target };
        continue;
      }
      const stats = target === null ? linkStats : await stat(path);
      const inodeKey = inodeKeyOf(stats);
      if (stats.isDirectory() && !ancestorKeys.includes(inodeKey)) {
        yield { kind: "folder", name, stats };
        yield* walk(name, target === null ? depth + 1 : 0, [...ancestorKeys, inodeKey]);
      } else if (stats.isFile()) {
        const first = firstNameByInode.get(inodeKey);
        if (stats.nlink > 1 && !first) firstNameByInode.set(inodeKey, name);
        yield first ? { kind: "hardLink", name, stats, target: first } : { kind: "file", name, stats, path };
      }
    }
  }
  yield* walk(".", 0, [...excludedInodeKeys, ...(await ancestorInodeKeys(await realpath(root)))]);
}

/**
 * Returns the keys of a folder and its ancestors. The walk excludes them, because following a link to an ancestor would
 * copy the root again, with all its siblings.
 */
async function ancestorInodeKeys(folder: string): Promise<string[]> {
  const ancestors = folder === "/" ? [] : await ancestorInodeKeys(posix.dirname(folder));
  return [...ancestors, inodeKeyOf(await stat(folder))];
}

function escapesFolder(target: string, depth: number): boolean {
  if (target.startsWith("/")) return false;
  const parts = posix.normalize(target).split("/");
  const levelsUp = parts.filter((part) => part === "..").length;
  return levelsUp > depth;
}

/**
 * Whether a file has an exec bit or starts with `#!`. A script is runnable even without its exec bit, which Windows
 * and many ways of copying lose.
 */
export async function isRunnable({ path, stats }: { path: string; stats: Stats }): Promise<boolean> {
  if (stats.mode & 0o111) return true;
  const file = await open(path);
  try {
    return (await file.read(Buffer.alloc(2), 0, 2, 0)).buffer.toString() === "#!";
  } finally {
    await file.close();
  }
}
