// Resolves the links in the paths of one listing. Only this machine's file systems have links.

import { lstatSync, realpathSync, type BigIntStats } from "node:fs";
import { joinLocation, isRemoteLocation, locationBasename, parentLocation } from "../../model/files/locations.ts";
import { isWithin } from "../../util/paths.ts";

export interface ResolvedPath {
  /** The path with every symbolic link resolved. */
  realPath: string;
  /** How many of the path's components are symbolic links. */
  linkCount: number;
  /** A key that is equal for two paths that lead to the same file or folder. */
  identity: string;
}

export class LinkResolver {
  readonly #folders = new Map<string, ResolvedPath>();

  resolveFolder(path: string): ResolvedPath {
    const resolved = this.#folders.get(path) ?? this.resolve(path);
    this.#folders.set(path, resolved);
    return resolved;
  }

  /** The path must not be a broken link. */
  resolve(path: string): ResolvedPath {
    if (isRemoteLocation(path) || path === "/") return { realPath: path, linkCount: 0, identity: path };
    const parent = this.resolveFolder(parentLocation(path));
    const stats = lstatIfExists(path);
    if (!stats?.isSymbolicLink()) {
      const realPath = joinLocation(parent.realPath, locationBasename(path));
      return { realPath, linkCount: parent.linkCount, identity: fileIdentityOf(realPath, stats) };
    }
    const realPath = realpathSync.native(path);
    return {
      realPath,
      linkCount: parent.linkCount + 1,
      identity: fileIdentityOf(realPath, lstatIfExists(realPath)),
    };
  }

  /** Whether a folder is a link to one of the folders that hold it, so that following it would never end. */
  isLoop(path: string): boolean {
    const { realPath, linkCount } = this.resolveFolder(path);
    if (linkCount === this.resolveFolder(parentLocation(path)).linkCount) return false;

    for (let folder = parentLocation(path); folder !== "/"; folder = parentLocation(folder)) {
      if (isWithin(this.resolveFolder(folder).realPath, realPath)) return true;
    }
    return realPath === "/";
  }
}

/** The folders that one walk has entered. */
export class VisitedFolders {
  readonly #links: LinkResolver;
  readonly #linkCounts = new Map<string, number>();

  constructor(links: LinkResolver) {
    this.#links = links;
  }

  get size(): number {
    return this.#linkCounts.size;
  }

  /**
   * Returns whether the walk should enter the folder. It enters one again only by a path with fewer links, so that
   * files are also found under their own names.
   */
  visit(path: string): boolean {
    const { identity, linkCount } = this.#links.resolveFolder(path);
    if (linkCount >= (this.#linkCounts.get(identity) ?? Infinity)) return false;
    this.#linkCounts.set(identity, linkCount);
    return true;
  }
}

const lstatIfExists = (path: string) => lstatSync(path, { bigint: true, throwIfNoEntry: false });

/**
 * Returns a key that is equal for two paths to one file. Some network file systems repeat inode numbers, so the
 * inode counts only for a file with hard links. Hard links in different `name=value` folders give different
 * records, and so are different files.
 */
function fileIdentityOf(realPath: string, stats: BigIntStats | undefined): string {
  if (!stats?.isFile() || stats.nlink < 2n) return realPath;
  const folders = parentLocation(realPath).split("/");
  return [stats.dev, stats.ino, ...folders.filter((name) => name.includes("="))].join("/");
}
