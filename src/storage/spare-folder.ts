import { chmodSync, lstatSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { dirname } from "node:path";

/**
 * Each attempt gets a new folder, and most leave it empty. On NFS, or on a disk that discards what is freed, removing
 * one takes longer than a short task. So the last one stays, and is renamed for the next. It goes with its parent.
 */
export class SpareFolder {
  #spare: string | undefined;
  #mode = 0;

  /** Never its parents. */
  make(path: string): void {
    const spare = this.#spare;
    this.#spare = undefined;
    try {
      if (spare !== undefined && dirname(spare) === dirname(path) && isEmptyFolder(spare)) {
        chmodSync(spare, this.#mode);
        return renameSync(spare, path);
      }
    } catch {
      // It has been removed, and `mkdir` says so if its parent has too.
    }
    mkdirSync(path);
    this.#mode = lstatSync(path).mode;
  }

  /** Returns false if it is not empty, and so is still the caller's. */
  keepIfEmpty(path: string): boolean {
    if (!isEmptyFolder(path)) return false;
    this.#spare = path;
    return true;
  }
}

function isEmptyFolder(path: string): boolean {
  try {
    return lstatSync(path).isDirectory() && readdirSync(path).length === 0;
  } catch {
    return false;
  }
}
