// The cache's folder. docs/internals/stored-data.md has the layout.
//
// A session is one process's use of the cache (`session.ts`). A fetcher is the code that downloads and unpacks one
// file, often in a process of its own. The fetcher writes a draft in the session's folder, and the finished draft is
// renamed into `entries`. So a killed process leaves no partial entry, and a dead session's folder can be removed.
// A power cut or a full disk can still leave a partial entry, which `read` rejects.

import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { chmod, chown, mkdir, readdir, rename, utimes, writeFile } from "node:fs/promises";
import { uptime } from "node:os";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { systemErrorCode } from "../model/errors.ts";
import type { OsAccount } from "../protocol/messages.ts";
import { isRoot } from "../system/accounts.ts";
import { makeTraverseOnlyFolder, chownAndRemoveTree } from "../system/task-files.ts";
import { CONTENT_NAME } from "./fetcher/protocol.ts";
import type { EntryLabel } from "./file-resolver.ts";
import { CacheSession } from "./session.ts";
import { SMALL_ENTRY_MAX_ITEMS, scanFolder, type FolderScan } from "./fetcher/folder-scan.ts";

const METADATA_FILE = "entry.json";
/** The operating system is assumed to have flushed a file to the disk within this time. */
const WRITEBACK_MS = 120_000;

export interface EntryMetadata extends EntryLabel, FolderScan {
  version: 1;
  madeAt: number;
}

export interface StoredEntry {
  folder: string;
  metadata: EntryMetadata;
  usedAtMs: number;
}

/**
 * The folder above an entry's contents, whose name on the disk is `gate`. The worker owns the contents, so that no task
 * can change them. If a private entry's user has an account, that account owns the access folder, which keeps other
 * users out. The user could then swap the contents, so `findDamage` checks the folder before every use.
 */
const accessFolderOf = (folder: string) => join(folder, "gate");
export const dataFolderOf = (folder: string): string => join(folder, "gate", "data");
export const contentPathOf = (folder: string): string => join(dataFolderOf(folder), CONTENT_NAME);
const accessModeFor = ({ visibility }: EntryLabel) => (visibility === "public" ? 0o555 : 0o500);

export class CacheDisk {
  readonly session: CacheSession;
  readonly #entriesFolder: string;
  #serial = 0;

  constructor(root: string) {
    this.#entriesFolder = join(root, "entries");
    for (const folder of [root, this.#entriesFolder]) makeTraverseOnlyFolder(folder);
    this.session = new CacheSession(root);
  }

  /** Lists the folders of the entries of all sessions. An entry's folder is below two levels of shards. */
  async listEntryFolders(): Promise<string[]> {
    let level = [this.#entriesFolder];
    for (let depth = 0; depth < 3; depth++) {
      const below = [];
      for (const folder of level) below.push(await listPaths(folder));
      level = below.flat();
    }
    return level;
  }

  async find(key: string): Promise<StoredEntry[]> {
    const folders = (await listPaths(this.#shardOf(key))).filter((folder) => basename(folder).startsWith(key));
    return folders.flatMap((folder) => this.read(folder) ?? []);
  }

  /** Reads an entry's metadata. Returns null if the entry is unusable. */
  read(folder: string): StoredEntry | null {
    try {
      const metadata = JSON.parse(fs.readFileSync(join(folder, METADATA_FILE), "utf8")) as EntryMetadata;
      // Entries are not synced to the disk, so an entry that was made just before a power cut may lack its data.
      const wasMadeSinceBoot = metadata.madeAt > Date.now() - 1000 * uptime();
      const wasWrittenBack = metadata.madeAt < this.session.lastAliveAtMs - WRITEBACK_MS;
      const isValid =
        metadata.version === 1 &&
        basename(folder).startsWith(metadata.key) &&
        [metadata.bytes, metadata.items].every((count) => Number.isSafeInteger(count) && count >= 0);
      return (wasMadeSinceBoot || wasWrittenBack) && isValid
        ? { folder, metadata, usedAtMs: fs.statSync(join(folder, METADATA_FILE)).mtimeMs }
        : null;
    } catch {
      return null;
    }
  }

  newDraftPath(): string {
    const name = String(this.#serial);
    this.#serial++;
    return join(this.session.folder, name);
  }

  /**
   * Makes a draft's folders, and gives the data folder to `writer`, the fetcher's account. The folders above are closed
   * to that account, so only the fetcher, which starts inside the data folder, can reach the draft.
   */
  async createDraft(draft: string, writer: OsAccount | null): Promise<void> {
    await mkdir(dataFolderOf(draft), { recursive: true, mode: 0o700 });
    if (writer) await chown(dataFolderOf(draft), writer.uid, writer.gid);
  }

  /** Takes a draft's contents back from `writer`, and writes the draft's metadata. The fetcher must have ended. */
  async finalizeDraft(
    draft: string,
    label: EntryLabel,
    scan: FolderScan,
    writer: OsAccount | null,
  ): Promise<StoredEntry> {
    const { key, hint, source, visibility, user } = label;
    const metadata: EntryMetadata = {
      version: 1,
      key,
      hint,
      source,
      visibility,
      user,
      ...scan,
      madeAt: Date.now(),
    };
    // The system's `chown` walks a tree without following links. A single item is not worth starting a process for.
    if (writer && scan.items > 1) {
      const env = { PATH: "/usr/bin:/bin:/usr/sbin" };
      await promisify(execFile)("chown", ["-hRP", "0:0", dataFolderOf(draft)], { env });
    } else if (writer) {
      for (const path of [dataFolderOf(draft), contentPathOf(draft)]) await fs.promises.lchown(path, 0, 0);
    }
    await writeFile(join(draft, METADATA_FILE), JSON.stringify(metadata), { mode: 0o600 });
    await chmod(accessFolderOf(draft), accessModeFor(metadata));
    return {
      folder: join(this.#shardOf(key), `${key}.${randomBytes(4).toString("hex")}`),
      metadata,
      usedAtMs: Date.now(),
    };
  }

  async publish(draft: string, { folder, metadata }: StoredEntry, reader: OsAccount | null): Promise<void> {
    if (reader && metadata.visibility !== "public") await chown(accessFolderOf(draft), reader.uid, reader.gid);
    await chmod(draft, isRoot() ? 0o711 : 0o700);
    for (const shard of [dirname(dirname(folder)), dirname(folder)]) makeTraverseOnlyFolder(shard);
    await this.session.pin(draft);
    await rename(draft, folder);
  }

  /** Describes an entry's damage, or returns null if it has none. Only a full check looks at the files inside. */
  async findDamage({ folder, metadata }: StoredEntry, isFullCheck: boolean): Promise<string | null> {
    try {
      const accessFolder = fs.lstatSync(accessFolderOf(folder));
      const data = fs.lstatSync(dataFolderOf(folder));
      const isProtected =
        (accessFolder.mode & 0o777) === accessModeFor(metadata) &&
        data.isDirectory() &&
        data.uid === process.getuid!();
      if (!isProtected) return "its folder was tampered with";
      if (!isFullCheck) return null;
      // A small entry is scanned synchronously, because Node's thread pool would cost far more than the calls do.
      const scanFs =
        metadata.items <= SMALL_ENTRY_MAX_ITEMS ? { lstat: fs.lstatSync, readdir: fs.readdirSync } : undefined;
      const { signature } = await scanFolder(dataFolderOf(folder), scanFs);
      return signature === metadata.signature ? null : "its files have changed";
    } catch (error) {
      return systemErrorCode(error) === "ENOENT"
        ? "its files are missing"
        : `it cannot be read (${systemErrorCode(error)})`;
    }
  }

  /** Records an entry's use on the disk, so that the order of eviction outlasts this process. */
  touch({ folder }: StoredEntry): void {
    // A failure is ignored. If the entry is gone or damaged, the check before its next use reports that.
    utimes(join(folder, METADATA_FILE), new Date(), new Date()).catch(() => {});
  }

  /** Removes an entry or a draft. An entry that another session is using is left to that session. */
  async remove(folder: string): Promise<void> {
    if (!folder.startsWith(this.#entriesFolder)) return chownAndRemoveTree(folder);
    if (!(await this.session.markForRemoval(folder))) return;
    const trash = this.newDraftPath();
    // On a full disk even a rename can fail. Without its metadata, what is left of an entry is never used.
    await chownAndRemoveTree(join(folder, METADATA_FILE));
    await rename(folder, trash).then(
      () => chownAndRemoveTree(trash),
      () => chownAndRemoveTree(folder),
    );
  }

  /**
   * Returns the folder for a key's entries. There are 256 folders with 16 shards in each, so a million entries put
   * about 250 in a shard.
   */
  #shardOf(key: string): string {
    return join(this.#entriesFolder, key.slice(0, 2), key.slice(2, 3));
  }
}

export async function listPaths(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch((error: unknown) =>
    ["ENOENT", "ENOTDIR"].includes(systemErrorCode(error) ?? "") ? [] : Promise.reject(error),
  );
  return names.map((name) => join(folder, name));
}
