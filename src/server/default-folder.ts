// The folder that a tracker uses when it is given no --dir.

import * as fs from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, join } from "node:path";
import { howdahError } from "../model/errors.ts";
import { flushToDisk } from "../storage/local-fs/file-operations.ts";
import { lockFolder } from "../system/folder-lock.ts";
import { detectNetworkFileSystem } from "../system/mounts.ts";
import { writePrivateFile } from "../system/private-file.ts";
import { xdgFolder } from "../system/user.ts";
import { hostMarkerPath } from "./tracker-folder.ts";

/**
 * Returns the tracker's default folder. In a home on a network file system, each machine has a folder of its own,
 * since SQLite needs one machine's locks.
 */
export function ensureDefaultTrackerFolder(): string {
  const home = xdgFolder("state");
  fs.mkdirSync(home, { recursive: true, mode: 0o700 });
  const isOnNetwork = detectNetworkFileSystem(home) !== null;
  const folder = join(home, isOnNetwork ? `tracker-${hostname()}` : "tracker");
  if (isOnNetwork && !fs.existsSync(folder)) migrateLegacyFolder(folder);
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (!isPrivateFolder(folder))
    throw howdahError(
      "FOLDER_UNUSABLE",
      `${folder} is not a folder that is yours alone.`,
      "Give --dir a folder of your own, on a local disk.",
    );
  const state = join(folder, "state");
  if (isOnNetwork && !fs.existsSync(hostMarkerPath(state))) {
    fs.mkdirSync(state, { recursive: true, mode: 0o700 });
    writePrivateFile(hostMarkerPath(state), hostname());
  }
  return folder;
}

/** Moves the state that release 0.1 kept in /var/tmp. Anyone can create a folder there, so its owner is checked. */
function migrateLegacyFolder(folder: string): void {
  const old = `/var/tmp/howdah-${process.getuid!()}`;
  const isWhole = ["state/tracker.db", "keys/secret"].every((name) => fs.existsSync(join(old, name)));
  if (!isPrivateFolder(old) || !isWhole) return;
  const unlock = lockFolder(join(old, "tracker.lock"));
  if (!unlock)
    throw howdahError(
      "FOLDER_UNUSABLE",
      `The folder ${old} is in use by another tracker.`,
      "Stop that one first, or choose another --dir.",
    );
  try {
    const partialFolder = `${folder}.partial`;
    fs.rmSync(partialFolder, { recursive: true, force: true });
    fs.mkdirSync(partialFolder, { mode: 0o700 });
    // Locks are not copied, nor are the `work` and `cache` folders of workers.
    const filter = (path: string) =>
      !/^(tracker|worker)\.lock$/.test(basename(path)) && !/\/workers\/[^/]+\/(work|cache)$/.test(path);
    fs.cpSync(old, partialFolder, { recursive: true, preserveTimestamps: true, filter });
    for (const name of fs.readdirSync(partialFolder, { recursive: true, encoding: "utf8" }))
      flushToDisk(join(partialFolder, name));
    fs.renameSync(partialFolder, folder);
    flushToDisk(dirname(folder));
    // The old database must never start again, or its waiting jobs would run twice.
    for (const name of ["state", "keys", "admin.env", "worker.env"])
      fs.rmSync(join(old, name), { recursive: true, force: true });
  } finally {
    unlock();
  }
}

function isPrivateFolder(path: string): boolean {
  const found = fs.lstatSync(path, { throwIfNoEntry: false });
  return (
    found !== undefined && found.isDirectory() && found.uid === process.getuid!() && (found.mode & 0o022) === 0
  );
}
