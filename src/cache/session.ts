// A session is one process's use of a cache folder, which several local jobs may share. A session holds a lock for as
// long as it lives. To say that it is using or removing an entry, it puts a mark in the entry's folder: a symbolic link
// that names the session. The marks of a session that no longer holds its lock are ignored.

import { randomBytes } from "node:crypto";
import { closeSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { readdir, rm, symlink, utimes } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { systemErrorCode } from "../model/errors.ts";
import { acquirePipeLock, probePipeLock } from "../system/folder-lock.ts";
import { makeTraverseOnlyFolder, chownAndRemoveTree } from "../system/task-files.ts";

/** The names of marks on the disk: a session is using an entry, or is about to remove it. */
const IN_USE_MARK = "used";
const REMOVAL_MARK = "doomed";
const POLL_MS = 100;
const HEARTBEAT_MS = 60_000;
/** A session's folder with no lock is still being set up, unless it is older than this. */
const SETUP_GRACE_MS = 10_000;

export class CacheSession {
  /** Holds the session's drafts, and the entries that it is removing. */
  readonly folder: string;
  /** When an earlier session was last known to be alive. */
  readonly lastAliveAtMs: number;
  readonly #id = randomBytes(8).toString("hex");
  readonly #sessionsFolder: string;
  readonly #lock: number;
  readonly #heartbeat: NodeJS.Timeout;

  constructor(root: string) {
    const alive = join(root, "alive");
    this.#sessionsFolder = join(root, "runs");
    this.folder = join(this.#sessionsFolder, this.#id);
    this.lastAliveAtMs = statSync(alive, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    makeTraverseOnlyFolder(this.#sessionsFolder);
    mkdirSync(this.folder, { mode: 0o700 });
    this.#lock = acquirePipeLock(join(this.folder, "lock"));
    if (this.lastAliveAtMs === 0) writeFileSync(alive, "", { mode: 0o600 });
    // A failed touch leaves the time too early, which at worst makes a later session fetch some files again.
    this.#heartbeat = setInterval(
      () => void utimes(alive, new Date(), new Date()).catch(() => {}),
      HEARTBEAT_MS,
    ).unref();
  }

  /** The ids of the other live sessions, and the folders of the dead ones. */
  otherSessions(): { live: string[]; deadFolders: string[] } {
    const ids = readdirSync(this.#sessionsFolder).filter((id) => id !== this.#id);
    const live = ids.filter((id) => this.#isAlive(id));
    return {
      live,
      deadFolders: ids.filter((id) => !live.includes(id)).map((id) => join(this.#sessionsFolder, id)),
    };
  }

  /** Keeps other sessions from removing an entry. Resolves to false if another is removing it, or has removed it. */
  async pin(entry: string): Promise<boolean> {
    const exists = await this.#mark(entry, IN_USE_MARK);
    return exists && !(await this.#isMarkedByOther(entry, REMOVAL_MARK));
  }

  /**
   * Resolves to whether the entry may be removed. This method and `pin` each write their own mark before they look for
   * the other's, so two sessions cannot both go ahead.
   */
  async markForRemoval(entry: string): Promise<boolean> {
    await this.#mark(entry, REMOVAL_MARK).catch(() => {}); // Removal must work on a full disk too.
    if (!(await this.#isMarkedByOther(entry, IN_USE_MARK))) return true;
    for (const mark of [REMOVAL_MARK, IN_USE_MARK]) await rm(join(entry, `${mark}.${this.#id}`), { force: true });
    return false;
  }

  /** Waits while another session is fetching this key. Resolves to a function that unlocks. */
  async acquireFetchLock(key: string, signal: AbortSignal, onWait: () => void): Promise<() => Promise<void>> {
    const mark = (id: string) => join(this.#sessionsFolder, id, `fetching.${key}`);
    const unlock = () => rm(mark(this.#id), { force: true });
    for (;;) {
      await symlink(this.#id, mark(this.#id)).catch(() => {}); // At worst, the file is fetched twice.
      const otherMarks = await Promise.all(
        this.otherSessions().live.map((id) => readdir(join(this.#sessionsFolder, id)).catch(() => [])),
      );
      if (!otherMarks.flat().includes(`fetching.${key}`)) return unlock;
      await unlock();
      onWait();
      await sleep(POLL_MS * (0.5 + Math.random()), undefined, { signal });
    }
  }

  async close(): Promise<void> {
    clearInterval(this.#heartbeat);
    // A failed touch is ignored, as in the heartbeat.
    await utimes(join(this.#sessionsFolder, "../alive"), new Date(), new Date()).catch(() => {});
    await chownAndRemoveTree(this.folder).finally(() => closeSync(this.#lock));
  }

  #isAlive(id: string): boolean {
    const state = probePipeLock(join(this.#sessionsFolder, id, "lock"));
    if (state !== "absent") return state === "held";
    const folderStats = statSync(join(this.#sessionsFolder, id), { throwIfNoEntry: false });
    return Date.now() - (folderStats?.mtimeMs ?? 0) < SETUP_GRACE_MS;
  }

  /** Resolves to false if the entry is gone. */
  async #mark(entry: string, mark: string): Promise<boolean> {
    try {
      await symlink(this.#id, join(entry, `${mark}.${this.#id}`));
    } catch (error) {
      if (systemErrorCode(error) === "ENOENT") return false;
      if (systemErrorCode(error) !== "EEXIST") throw error;
    }
    return true;
  }

  /** Whether another live session has put the mark `wanted` on an entry. Removes the marks of dead sessions. */
  async #isMarkedByOther(entry: string, wanted: string): Promise<boolean> {
    let isMarked = false;
    for (const name of await readdir(entry).catch(() => [])) {
      const [, mark, id] = /^(\w+)\.(\w+)$/.exec(name) ?? [];
      const isMark = mark === IN_USE_MARK || mark === REMOVAL_MARK;
      if (!isMark || id === undefined || id === this.#id) continue;
      if (this.#isAlive(id)) isMarked ||= mark === wanted;
      else await rm(join(entry, name), { force: true });
    }
    return isMarked;
  }
}
