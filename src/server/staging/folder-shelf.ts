import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, renameSync, statSync } from "node:fs";
import { open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { systemCode } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { flushToDisk } from "../../storage/local-files.ts";
import { emptied, folderOf, isHash, userOf, type Shelf, type StagedName } from "./shelf.ts";

export class FolderShelf implements Shelf {
  readonly transit: string;
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
    this.transit = emptied(join(folder, "transit"));
  }

  async list(): ReturnType<Shelf["list"]> {
    return readdirSync(this.#folder).flatMap((name) => {
      const user = userOf(name);
      if (user === null) return [];
      return readdirSync(join(this.#folder, name))
        .filter(isHash)
        .map((hash) => ({ user, hash, bytes: statSync(this.#pathOf({ user, hash })).size }));
    });
  }

  async keep(name: StagedName, draft: string): Promise<void> {
    const [path, file] = [this.#pathOf(name), await open(draft)];
    await file.sync().finally(() => file.close());
    if (mkdirSync(dirname(path), { recursive: true, mode: 0o700 })) flushToDisk(this.#folder);
    renameSync(draft, path);
    flushToDisk(dirname(path));
  }

  async read(name: StagedName, start: number): ReturnType<Shelf["read"]> {
    const file = await open(this.#pathOf(name)).catch(() => null);
    return (
      file && {
        bytes: (await file.stat()).size,
        stream: file.createReadStream({ start, highWaterMark: 512 * KiB }),
      }
    );
  }

  /** The name is free at once. Freeing a large file's blocks takes a while, so that is left to another thread. */
  async remove(name: StagedName): Promise<void> {
    const doomed = join(this.transit, randomUUID());
    try {
      renameSync(this.#pathOf(name), doomed);
    } catch (error) {
      if (systemCode(error) !== "ENOENT") throw error;
    }
    rm(doomed, { force: true }).catch(() => {}); // The next start tries again.
  }

  #pathOf({ user, hash }: StagedName): string {
    return join(this.#folder, folderOf(user), hash);
  }
}
