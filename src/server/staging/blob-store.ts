// Where staged files are kept. The shelf is the whole truth: the books are rebuilt from it at each start.

import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";

export interface BlobKey {
  user: string;
  hash: string;
}

export interface BlobStore {
  /** A folder for uploads under way. */
  tempFolder: string;
  list(): Promise<(BlobKey & { bytes: number })[]>;
  /** The file is durable when this resolves. The draft, which is in `transit`, may be gone. */
  put(name: BlobKey, tempPath: string): Promise<void>;
  /** Null if it is not there. The stream starts at `start`. */
  read(name: BlobKey, start: number): Promise<{ bytes: number; stream: Readable } | null>;
  remove(name: BlobKey): Promise<void>;
  close?(): void;
}

/** In hex, because some disks take two names that differ in case for one. */
export const encodeUserFolder = (user: string): string => Buffer.from(user).toString("hex");

/** Null for a folder that is no user's. */
export const decodeUserFolder = (folder: string): string | null =>
  /^([\da-f]{2})+$/.test(folder) ? Buffer.from(folder, "hex").toString() : null;

export const isSha256Hex = (name: string): boolean => /^[\da-f]{64}$/.test(name);

export function ensureEmptyFolder(folder: string): string {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { force: true });
  return folder;
}
