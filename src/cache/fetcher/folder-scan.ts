import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { KiB } from "../../model/limits.ts";

/** An extra charge for each file, folder and link, so that the budget also limits the number of items. */
const ITEM_OVERHEAD_BYTES = 4 * KiB;
/** An entry's own folders and its metadata file. */
const ENTRY_OVERHEAD_ITEMS = 4;
/** An entry of more items than this is checked in full once for each job, and not for each task. */
export const SMALL_ENTRY_MAX_ITEMS = 16;
const STAT_CONCURRENCY = 16;

export interface FolderScan {
  bytes: number;
  items: number;
  /** A hash of every name, size, mode and time. */
  signature: string;
  /** A digest of the entry's content, if the fetcher was asked for one. */
  digest?: string;
}

export interface ScanFileSystem {
  lstat(path: string): Stats | Promise<Stats>;
  readdir(path: string): string[] | Promise<string[]>;
}

/** How much of the cache's budget an entry takes. */
export const cacheCostBytesOf = ({ bytes, items }: Omit<FolderScan, "signature">): number =>
  bytes + (items + ENTRY_OVERHEAD_ITEMS) * ITEM_OVERHEAD_BYTES;

/** Measures all that is in a folder, without following links. */
export async function scanFolder(root: string, fs: ScanFileSystem = { lstat, readdir }): Promise<FolderScan> {
  const hash = createHash("sha256");
  const totals = { bytes: 0, items: 0 };
  const linked = new Set<number>();
  const folders = ["."];
  for (const folder of folders) {
    const names = (await fs.readdir(`${root}/${folder}`)).toSorted().map((name) => `${folder}/${name}`);
    for (let start = 0; start < names.length; start += STAT_CONCURRENCY) {
      const batch = names.slice(start, start + STAT_CONCURRENCY);
      const batchStats = await Promise.all(batch.map(async (name) => fs.lstat(`${root}/${name}`)));
      for (const [index, stats] of batchStats.entries()) {
        const name = batch[index]!;
        if (stats.isDirectory()) folders.push(name);
        else if (stats.isFile() && !linked.has(stats.ino)) totals.bytes += stats.size;
        if (stats.nlink > 1) linked.add(stats.ino);
        totals.items++;
        // `__pycache__` is left out of the signature. Python that runs as root writes bytecode even in a read-only
        // folder, which is not damage, and Python itself checks that bytecode against the source.
        if (/\/__pycache__(\/|$)/.test(name)) continue;
        hash.update(
          stats.isDirectory()
            ? `${name}\0${stats.mode}\0`
            : `${name}\0${stats.mode} ${stats.size} ${stats.mtimeMs}\0`,
        );
      }
    }
  }
  return { ...totals, signature: hash.digest("base64url") };
}
