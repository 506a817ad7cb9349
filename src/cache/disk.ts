// The cache's folder. docs/internals/stored-data.md has the layout.
//
// An entry is made in its run's own folder and renamed into place whole, and is renamed away before it is removed. So
// whatever is in `entries` is complete, and whatever is in a dead run's folder is litter.

import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { chmod, chown, mkdir, readdir, rename, utimes, writeFile } from "node:fs/promises";
import { uptime } from "node:os";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { systemCode } from "../model/errors.ts";
import type { Account } from "../protocol/messages.ts";
import { isRoot } from "../system/accounts.ts";
import { makePassage, seizeAndRemove } from "../system/task-files.ts";
import { CONTENT } from "./fetcher/protocol.ts";
import type { Label } from "./needs.ts";
import { CacheRun } from "./run.ts";
import { FEW_ITEMS, survey, type Survey } from "./survey.ts";

const NOTE = "entry.json";
/** The system has written a file to its disk well within this time. */
const WRITEBACK_MS = 120_000;

export interface EntryNote extends Label, Survey {
  version: 1;
  madeAt: number;
}

export interface Stored {
  folder: string;
  note: EntryNote;
  usedAtMs: number;
}

/**
 * The contents are the worker's, so that no task can change them. Only the gate above them is their user's, which is
 * what keeps other users out. Its owner could swap what is in it, so that is looked at before every use.
 */
const gateOf = (folder: string) => join(folder, "gate");
export const dataOf = (folder: string): string => join(folder, "gate", "data");
export const contentOf = (folder: string): string => join(dataOf(folder), CONTENT);
const gateModeFor = ({ visibility }: Label) => (visibility === "public" ? 0o555 : 0o500);

export class CacheDisk {
  readonly run: CacheRun;
  readonly #entries: string;
  #serial = 0;

  constructor(root: string) {
    this.#entries = join(root, "entries");
    for (const folder of [root, this.#entries]) makePassage(folder);
    this.run = new CacheRun(root);
  }

  /** The folders of all entries, whoever made them. */
  async folders(): Promise<string[]> {
    let level = [this.#entries];
    for (let depth = 0; depth < 3; depth++) {
      const below = [];
      for (const folder of level) below.push(await pathsIn(folder));
      level = below.flat();
    }
    return level;
  }

  async find(key: string): Promise<Stored[]> {
    const folders = (await pathsIn(this.#shardOf(key))).filter((folder) => basename(folder).startsWith(key));
    return folders.flatMap((folder) => this.read(folder) ?? []);
  }

  /** Null if it cannot be used. Entries are not flushed, so one made just before a power cut may be hollow. */
  read(folder: string): Stored | null {
    try {
      const note = JSON.parse(fs.readFileSync(join(folder, NOTE), "utf8")) as EntryNote;
      const isSound =
        note.madeAt > Date.now() - 1000 * uptime() || note.madeAt < this.run.lastAliveAtMs - WRITEBACK_MS;
      const isWhole =
        note.version === 1 && basename(folder).startsWith(note.key) && note.bytes >= 0 && note.items >= 0;
      return isSound && isWhole ? { folder, note, usedAtMs: fs.statSync(join(folder, NOTE)).mtimeMs } : null;
    } catch {
      return null;
    }
  }

  newDraft(): string {
    return join(this.run.folder, String(this.#serial++));
  }

  /** Nobody can reach a draft but a process that was started inside it. */
  async prepare(draft: string, writer: Account | null): Promise<void> {
    await mkdir(dataOf(draft), { recursive: true, mode: 0o700 });
    if (writer) await chown(dataOf(draft), writer.uid, writer.gid);
  }

  /** Takes the contents from their writer, which must have ended. */
  async seal(draft: string, label: Label, found: Survey, account: Account | null): Promise<Stored> {
    const { key, hint, source, visibility, user } = label;
    const note: EntryNote = { version: 1, key, hint, source, visibility, user, ...found, madeAt: Date.now() };
    if (account && found.items > 1)
      await promisify(execFile)("chown", ["-hRP", "0:0", dataOf(draft)], {
        env: { PATH: "/usr/bin:/bin:/usr/sbin" },
      });
    else if (account) for (const path of [dataOf(draft), contentOf(draft)]) await fs.promises.lchown(path, 0, 0);
    await writeFile(join(draft, NOTE), JSON.stringify(note), { mode: 0o600 });
    await chmod(gateOf(draft), gateModeFor(note));
    return {
      folder: join(this.#shardOf(key), `${key}.${randomBytes(4).toString("hex")}`),
      note,
      usedAtMs: Date.now(),
    };
  }

  async publish(draft: string, { folder, note }: Stored, reader: Account | null): Promise<void> {
    if (reader && note.visibility !== "public") await chown(gateOf(draft), reader.uid, reader.gid);
    await chmod(draft, isRoot() ? 0o711 : 0o700);
    for (const shard of [dirname(dirname(folder)), dirname(folder)]) makePassage(shard);
    await this.run.pin(draft);
    await rename(draft, folder);
  }

  /** What is wrong with an entry, if anything is. Without `inFull`, only its outside is looked at. */
  async faultOf({ folder, note }: Stored, inFull: boolean): Promise<string | null> {
    try {
      const [gate, data] = [fs.lstatSync(gateOf(folder)), fs.lstatSync(dataOf(folder))];
      const isSealed =
        (gate.mode & 0o777) === gateModeFor(note) && data.isDirectory() && data.uid === process.getuid!();
      if (!isSealed) return "its folder was tampered with";
      // For a few items, a trip to another thread and back costs far more than the calls themselves.
      const surveyor = note.items <= FEW_ITEMS ? { lstat: fs.lstatSync, readdir: fs.readdirSync } : undefined;
      return inFull && (await survey(dataOf(folder), surveyor)).signature !== note.signature
        ? "its files have changed"
        : null;
    } catch (error) {
      return systemCode(error) === "ENOENT" ? "its files are missing" : `it cannot be read (${systemCode(error)})`;
    }
  }

  /** So that the order of eviction outlasts this process. */
  touch({ folder }: Stored): void {
    utimes(join(folder, NOTE), new Date(), new Date()).catch(() => {}); // The next use finds out what is wrong.
  }

  /** One that another run is using is left to that run. */
  async remove(folder: string): Promise<void> {
    if (!folder.startsWith(this.#entries)) return seizeAndRemove(folder);
    if (!(await this.run.condemn(folder))) return;
    const doomed = this.newDraft();
    // On a full disk even a rename can fail. Without its note, what is left of an entry is litter all the same.
    await seizeAndRemove(join(folder, NOTE));
    await rename(folder, doomed).then(
      () => seizeAndRemove(doomed),
      () => seizeAndRemove(folder),
    );
  }

  /** Of 256 folders with 16 in each, so that none is wider than about 250 with a million entries. */
  #shardOf(key: string): string {
    return join(this.#entries, key.slice(0, 2), key.slice(2, 3));
  }
}

export async function pathsIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch((error: unknown) =>
    /^ENO(ENT|TDIR)$/.test(systemCode(error) ?? "") ? [] : Promise.reject(error),
  );
  return names.map((name) => join(folder, name));
}
