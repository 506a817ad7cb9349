// Where staged files are kept. The blob store is the source of truth: `StagingArea` lists it at each start.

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
  /** The file is durable when this resolves. The file at `tempPath`, in `tempFolder`, may be moved away. */
  put(name: BlobKey, tempPath: string): Promise<void>;
  /**
   * Resolves to null if there is no such file. The stream begins at the offset `start`, and `bytes` is the whole
   * size.
   */
  read(name: BlobKey, start: number): Promise<{ bytes: number; stream: Readable } | null>;
  remove(name: BlobKey): Promise<void>;
  close?(): void;
}

/** A user's folder is named in hex, because some file systems ignore the case of names. */
export const encodeUserFolder = (user: string): string => Buffer.from(user).toString("hex");

/** Returns null for a folder that is not a user's. */
export const decodeUserFolder = (folder: string): string | null =>
  /^([\da-f]{2})+$/.test(folder) ? Buffer.from(folder, "hex").toString() : null;

export const isSha256Hex = (name: string): boolean => /^[\da-f]{64}$/.test(name);

export function ensureEmptyFolder(folder: string): string {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { force: true });
  return folder;
}
