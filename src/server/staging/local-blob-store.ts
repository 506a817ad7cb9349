import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, renameSync, statSync } from "node:fs";
import { open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { systemErrorCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { flushToDisk } from "../../storage/local-fs/file-operations.ts";
import {
  ensureEmptyFolder,
  encodeUserFolder,
  isSha256Hex,
  decodeUserFolder,
  type BlobStore,
  type BlobKey,
} from "./blob-store.ts";

/** Keeps staged files in a folder, with one sub-folder for each user. */
export class LocalBlobStore implements BlobStore {
  readonly tempFolder: string;
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
    this.tempFolder = ensureEmptyFolder(join(folder, "transit"));
  }

  async list(): ReturnType<BlobStore["list"]> {
    return readdirSync(this.#folder).flatMap((name) => {
      const user = decodeUserFolder(name);
      if (user === null) return [];
      return readdirSync(join(this.#folder, name))
        .filter(isSha256Hex)
        .map((hash) => ({ user, hash, bytes: statSync(this.#pathOf({ user, hash })).size }));
    });
  }

  async put(name: BlobKey, tempPath: string): Promise<void> {
    const path = this.#pathOf(name);
    const file = await open(tempPath);
    await file.sync().finally(() => file.close());
    const isNewFolder = mkdirSync(dirname(path), { recursive: true, mode: 0o700 }) !== undefined;
    if (isNewFolder) flushToDisk(this.#folder);
    renameSync(tempPath, path);
    flushToDisk(dirname(path));
  }

  async read(name: BlobKey, start: number): ReturnType<BlobStore["read"]> {
    const file = await open(this.#pathOf(name)).catch((error: unknown) => {
      if (systemErrorCode(error) === "ENOENT") return null;
      throw error;
    });
    if (!file) return null;
    const { size } = await file.stat();
    return { bytes: size, stream: file.createReadStream({ start, highWaterMark: 512 * KiB }) };
  }

  /** Renames the file at once and deletes it in the background, because freeing a large file's blocks takes a while. */
  async remove(name: BlobKey): Promise<void> {
    const trashPath = join(this.tempFolder, randomUUID());
    try {
      renameSync(this.#pathOf(name), trashPath);
    } catch (error) {
      if (systemErrorCode(error) !== "ENOENT") throw error;
    }
    rm(trashPath, { force: true }).catch(() => {}); // The next start tries again.
  }

  #pathOf({ user, hash }: BlobKey): string {
    return join(this.#folder, encodeUserFolder(user), hash);
  }
}
