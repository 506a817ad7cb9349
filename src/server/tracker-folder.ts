// A tracker's own folder. docs/internals/stored-data.md has the layout.

import { existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { howdahError } from "../model/errors.ts";
import { generateSecret } from "../net/secrets.ts";
import { flushToDisk } from "../storage/local-fs/file-operations.ts";
import { lockFolder } from "../system/folder-lock.ts";
import { detectNetworkFileSystem } from "../system/mounts.ts";
import { writePrivateFile } from "../system/private-file.ts";

export interface TrackerFolder {
  root: string;
  state: string;
  database: string;
  staged: string;
  /** The file in which a tracker on PostgreSQL remembers its port. */
  lastPort: string;
  keys: string;
  /** The secret key itself. The fields above are paths. */
  secret: string;
  unlock(): void;
}

/** The file that marks a backup, until a tracker first starts from it. */
export const backupMarkerPath = (state: string): string => join(state, "backup");

/** The file that gives a folder on a network file system to one machine. */
export const hostMarkerPath = (state: string): string => join(state, "host");

/** Throws unless SQLite's locks hold in the folder: it must be on a local disk, or be this machine's alone. */
export function checkFolderSupportsLocking(root: string): void {
  const state = join(root, "state");
  const network = detectNetworkFileSystem(existsSync(state) ? state : root);
  const host = existsSync(hostMarkerPath(state)) ? readFileSync(hostMarkerPath(state), "utf8") : null;
  if (!network || host === hostname()) return;
  throw howdahError(
    "FOLDER_UNUSABLE",
    `The folder ${root} is on a network file system (${network}), where SQLite's locks cannot be trusted.`,
    host === null ? "Give --dir a folder on a local disk." : `Run this on ${host}, whose folder it is.`,
  );
}

/** Creates and locks the folder, and makes a secret key if there is none. `isShared` means that PostgreSQL is used. */
export function openTrackerFolder(chosen: string, options: { keys?: string; isShared: boolean }): TrackerFolder {
  mkdirSync(chosen, { recursive: true });
  const root = realpathSync(chosen);
  const unusableFolderError = (problem: string, remedy: string) =>
    howdahError("FOLDER_UNUSABLE", `The folder ${root} ${problem}.`, remedy);
  const state = join(root, "state");
  const ownKeys = join(root, "keys");
  const keys = resolve(options.keys ?? ownKeys);
  if (!options.isShared) checkFolderSupportsLocking(root);
  const unlock = lockFolder(join(root, "tracker.lock"));
  if (!unlock)
    throw unusableFolderError("is in use by another tracker", "Stop that one first, or choose another --dir.");

  for (const folder of [state, ownKeys, keys]) mkdirSync(folder, { recursive: true, mode: 0o700 });
  flushToDisk(root);
  const database = join(state, "tracker.db");
  const secret = join(keys, "secret");
  if (!existsSync(secret)) {
    if (existsSync(database))
      throw unusableFolderError("has a database, but not the key that opens its jobs", `Restore ${secret}.`);
    writePrivateFile(secret, generateSecret());
  }
  return {
    root,
    state,
    database,
    staged: join(state, "staged"),
    lastPort: join(state, "port"),
    keys,
    secret: readFileSync(secret, "utf8").trim(),
    unlock,
  };
}
