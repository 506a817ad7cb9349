// Small operations on this machine's disks.

import {
  chmodSync,
  closeSync,
  fsync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { join, sep } from "node:path";
import { crc32 } from "node:zlib";
import { systemErrorCode, withErrorPath } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";

/** Whether anything has this name, even a broken link. */
export function pathExists(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** Removes a file or a tree if it exists, including read-only folders. Links are not followed. */
export function removeTree(path: string): void {
  const remove = () => rmSync(path, { recursive: true, force: true, maxRetries: 3, retryDelay: 20 });
  try {
    remove();
  } catch {
    makeFoldersWritable(path);
    remove();
  }
}

/** Like `removeTree`, but blocks the event loop only if the first try fails, as it does on a read-only folder. */
export function removeTreeInBackground(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true }).catch(() => removeTree(path));
}

/** Returns whether the folder was removed. */
export function removeIfEmpty(folder: string): boolean {
  try {
    rmdirSync(folder);
    return true;
  } catch (error) {
    if (["ENOTEMPTY", "EEXIST", "ENOENT"].includes(systemErrorCode(error) ?? "")) return false;
    throw error;
  }
}

function makeFoldersWritable(path: string): void {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
  chmodSync(path, 0o700);
  for (const name of readdirSync(path)) makeFoldersWritable(join(path, name));
}

/** Makes a file's bytes, or a folder's names, survive a power cut. */
export function flushToDisk(path: string): void {
  const fd = openSync(path, "r");
  try {
    fsyncSync(fd);
  } catch (error) {
    if (systemErrorCode(error) !== "EINVAL") throw withErrorPath(error, path); // Some file systems cannot flush folders.
  } finally {
    closeSync(fd);
  }
}

export function writeTextFile(path: string, text: string): void {
  try {
    writeFileSync(path, text);
  } catch (error) {
    throw withErrorPath(error, path);
  }
}

/**
 * Writes a file atomically, so that a reader finds either the old contents or the new. With `flush`, the new contents
 * are on the disk before they take the name.
 */
export function replaceFile(path: string, content: string | Buffer, { mode = 0o666, flush = false } = {}): void {
  const temporaryPath = `${path}.${process.pid}.new`;
  rmSync(temporaryPath, { force: true });
  const fd = openSync(temporaryPath, "wx", mode);
  try {
    writeFully({ fd, path }, Buffer.from(content));
    if (flush) fsyncSync(fd);
    renameSync(temporaryPath, path);
  } catch (error) {
    rmSync(temporaryPath, { force: true });
    throw error;
  } finally {
    closeSync(fd);
  }
}

/** Starts a flush without waiting for it, for a file whose loss in a power cut is only an inconvenience. */
export function flushInBackground(path: string): void {
  const fd = openSync(path, "r");
  fsync(fd, () => closeSync(fd));
}

/** The CRC-32 of a file's bytes, or of the path that a link holds. */
export function checksumFile(path: string): number {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return crc32(readlinkSync(path, "buffer"));
  if (!stats.isFile() || stats.size === 0) return 0;
  const buffer = Buffer.allocUnsafe(Math.min(stats.size, MiB));
  const fd = openSync(path, "r");
  try {
    let checksum = 0;
    for (let length = readSync(fd, buffer); length > 0; length = readSync(fd, buffer))
      checksum = crc32(buffer.subarray(0, length), checksum);
    return checksum;
  } finally {
    closeSync(fd);
  }
}

export interface OpenFile {
  fd: number;
  path: string;
}

export function createFile(path: string): OpenFile {
  return { fd: openSync(path, "wx"), path };
}

/** Writes all of `bytes`: at `position`, or after the last write. */
export function writeFully({ fd, path }: OpenFile, bytes: Uint8Array, position?: number): void {
  try {
    for (let writtenBytes = 0; writtenBytes < bytes.length;) {
      writtenBytes += writeSync(
        fd,
        bytes,
        writtenBytes,
        bytes.length - writtenBytes,
        position === undefined ? null : position + writtenBytes,
      );
    }
  } catch (error) {
    throw withErrorPath(error, path);
  }
}

/** Makes one folder, never its parents. Returns false if the name was taken. */
export function tryMakeFolder(folder: string): boolean {
  try {
    mkdirSync(folder);
    return true;
  } catch (error) {
    if (systemErrorCode(error) === "EEXIST") return false;
    throw error;
  }
}

/** Makes the folders in a relative file name. Unlike a recursive `mkdir`, this fails if `root` has been removed. */
export function makeParentFolders(name: string, root: string): void {
  let folder = root;
  for (const part of name.split(sep).slice(0, -1)) {
    folder = join(folder, part);
    tryMakeFolder(folder);
  }
}
