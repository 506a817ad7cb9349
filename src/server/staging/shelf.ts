// Where staged files are kept. The shelf is the whole truth: the books are rebuilt from it at each start.

import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";

export interface StagedName {
  user: string;
  hash: string;
}

export interface Shelf {
  /** A folder for uploads under way. */
  transit: string;
  list(): Promise<(StagedName & { bytes: number })[]>;
  /** The file is durable when this resolves. The draft, which is in `transit`, may be gone. */
  keep(name: StagedName, draft: string): Promise<void>;
  /** Null if it is not there. The stream starts at `start`. */
  read(name: StagedName, start: number): Promise<{ bytes: number; stream: Readable } | null>;
  remove(name: StagedName): Promise<void>;
  close?(): void;
}

/** In hex, because some disks take two names that differ in case for one. */
export const folderOf = (user: string): string => Buffer.from(user).toString("hex");

/** Null for a folder that is no user's. */
export const userOf = (folder: string): string | null =>
  /^([\da-f]{2})+$/.test(folder) ? Buffer.from(folder, "hex").toString() : null;

export const isHash = (name: string): boolean => /^[\da-f]{64}$/.test(name);

export function emptied(folder: string): string {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { force: true });
  return folder;
}
