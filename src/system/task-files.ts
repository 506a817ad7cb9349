// How a worker, which may be root, handles folders that tasks can write to. Nothing here follows a link that a task
// could make.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, closeSync, constants, fstatSync, lstatSync, mkdirSync, openSync } from "node:fs";
import { chmod, lchown, lstat, open, readdir, rm, rmdir, unlink, type FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { systemErrorCode } from "../model/errors.ts";
import type { OsAccount } from "../protocol/messages.ts";
import { removeTreeInBackground } from "../storage/local-fs/file-operations.ts";
import { isRoot } from "./accounts.ts";
import { systemToolEnvironment } from "./tool-environment.ts";

const NO_FOLLOW_READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
const UNOPENABLE_CODES = ["ENOENT", "ELOOP", "ENXIO"];

/** Makes a folder of the worker's that others may traverse, but can neither list nor change. */
export function makeTraverseOnlyFolder(path: string): void {
  mkdirSync(path, { recursive: true });
  chmodSync(path, isRoot() ? 0o711 : 0o700);
}

/** Makes a folder for one account alone, inside a traverse-only folder. The worker must not write in it afterwards. */
export function makeAccountFolder(account: OsAccount | null, path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  if (account) chownSync(path, account.uid, account.gid);
}

/** Opens a plain file that the owner of `folder` made. Null for anything else: a link, a pipe, or another's file. */
export async function openTaskFile(
  folder: string,
  name: string,
): Promise<{ file: FileHandle; size: number } | null> {
  const file = await open(join(folder, name), NO_FOLLOW_READ_FLAGS).catch(nullOnErrorCodes(...UNOPENABLE_CODES));
  if (!file) return null;
  const [stats, parent] = await Promise.all([file.stat(), lstat(folder).catch(nullOnErrorCodes("ENOENT"))]);
  if (stats.isFile() && stats.uid === parent?.uid) return { file, size: stats.size };
  await file.close();
  return null;
}

/** A synchronous `openTaskFile` for many files of one folder, for a caller that may block. */
export function createTaskFileOpener(folder: string): (name: string) => { fd: number; size: number } | null {
  const owner = lstatSync(folder, { throwIfNoEntry: false })?.uid;
  return (name) => {
    let fd;
    try {
      fd = openSync(`${folder}/${name}`, NO_FOLLOW_READ_FLAGS);
    } catch (error) {
      return nullOnErrorCodes(...UNOPENABLE_CODES)(error);
    }
    const stats = fstatSync(fd);
    if (stats.isFile() && stats.uid === owner) return { fd, size: stats.size };
    closeSync(fd);
    return null;
  };
}

/**
 * Root walks only its own folders. Another account's folder is emptied as that account, so a link gains a task
 * nothing.
 */
export async function removeTaskTree(path: string): Promise<void> {
  if (!isRoot()) return removeTreeInBackground(path);
  const stats = await lstat(path).catch(nullOnErrorCodes("ENOENT"));
  if (!stats) return;
  if (!stats.isDirectory()) return unlink(path);
  if (stats.uid !== 0) await emptyFolderAsUser(stats, path);
  else await Promise.all((await readdir(path)).map((name) => removeTaskTree(join(path, name))));
  await rmdir(path);
}

/**
 * Removes a tree that may be read-only, or out of its writer's reach. Each folder is taken over before it is read, from
 * the top down, so nobody can put a link in the way. The tree's parent must be the worker's.
 */
export async function chownAndRemoveTree(path: string): Promise<void> {
  const stats = await lstat(path).catch(nullOnErrorCodes("ENOENT", "ENOTDIR"));
  if (!stats) return;
  if (!stats.isDirectory()) return rm(path, { force: true });
  try {
    if (stats.uid !== process.getuid!()) await lchown(path, process.getuid!(), process.getgid!());
    await chmod(path, 0o700);
    const entries = await readdir(path, { withFileTypes: true });
    const files = entries.filter((entry) => !entry.isDirectory()).values();
    const removeFiles = async () => {
      for (const { name } of files) await unlink(join(path, name)).catch(nullOnErrorCodes("ENOENT"));
    };
    // Two files are removed at a time, which leaves threads for the worker's other work.
    await Promise.all([removeFiles(), removeFiles()]);
    for (const entry of entries) if (entry.isDirectory()) await chownAndRemoveTree(join(path, entry.name));
    await rmdir(path);
  } catch (error) {
    if (systemErrorCode(error) !== "ENOENT") throw error; // Another local job may be removing the tree too.
  }
}

async function emptyFolderAsUser({ uid, gid }: { uid: number; gid: number }, folder: string): Promise<void> {
  const script = 'chmod -R u+rwX "$1"; find "$1" -mindepth 1 -delete';
  const env = systemToolEnvironment();
  const child = spawn("/bin/sh", ["-c", script, "sh", folder], { uid, gid, env, cwd: "/", stdio: "ignore" });
  await once(child, "exit");
}

function nullOnErrorCodes(...codes: string[]): (error: unknown) => null {
  return (error) => {
    if (codes.includes(systemErrorCode(error) ?? "")) return null;
    throw error;
  };
}
