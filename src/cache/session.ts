// One process's stay in a cache folder, which several local runs may share. Each holds a lock for as long as it lives,
// and marks what it is doing with links that name it, so the marks of one that was killed mean nothing.

import { randomBytes } from "node:crypto";
import { closeSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { readdir, rm, symlink, utimes } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { systemErrorCode } from "../model/errors.ts";
import { acquirePipeLock, probePipeLock } from "../system/folder-lock.ts";
import { makeTraverseOnlyFolder, chownAndRemoveTree } from "../system/task-files.ts";

const POLL_MS = 100;
const HEARTBEAT_MS = 60_000;
/** A run's folder with no lock is still being set up, unless it is older than this. */
const SETUP_GRACE_MS = 10_000;

export class CacheSession {
  /** For its drafts, and for what it is removing. */
  readonly folder: string;
  /** When a run before this one was last known to be alive. */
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
    this.#heartbeat = setInterval(
      () => void utimes(alive, new Date(), new Date()).catch(() => {}),
      HEARTBEAT_MS,
    ).unref();
  }

  /** The other runs that live, and the folders of those that do not. */
  otherSessions(): { live: string[]; deadFolders: string[] } {
    const ids = readdirSync(this.#sessionsFolder).filter((id) => id !== this.#id);
    const live = ids.filter((id) => this.#isAlive(id));
    return {
      live,
      deadFolders: ids.filter((id) => !live.includes(id)).map((id) => join(this.#sessionsFolder, id)),
    };
  }

  /** Keeps other runs from removing an entry. Resolves to false if one is doing so already, or has. */
  async pin(entry: string): Promise<boolean> {
    return (await this.#mark(entry, "used")) && !(await this.#isMarkedByOther(entry, "doomed"));
  }

  /** Resolves to whether the entry may be removed. Each side marks before it looks, so they cannot both go ahead. */
  async markForRemoval(entry: string): Promise<boolean> {
    await this.#mark(entry, "doomed").catch(() => {}); // A full disk is when removing matters most.
    if (!(await this.#isMarkedByOther(entry, "used"))) return true;
    for (const mark of ["doomed", "used"]) await rm(join(entry, `${mark}.${this.#id}`), { force: true });
    return false;
  }

  /** Waits while another run is fetching this key. Returns a function that lets the next one in. */
  async acquireFetchLock(key: string, signal: AbortSignal, onWait: () => void): Promise<() => Promise<void>> {
    const mark = (id: string) => join(this.#sessionsFolder, id, `fetching.${key}`);
    const unlock = () => rm(mark(this.#id), { force: true });
    for (;;) {
      await symlink(this.#id, mark(this.#id)).catch(() => {}); // At worst, it is fetched twice.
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
    await utimes(join(this.#sessionsFolder, "../alive"), new Date(), new Date()).catch(() => {});
    await chownAndRemoveTree(this.folder).finally(() => closeSync(this.#lock));
  }

  #isAlive(id: string): boolean {
    const state = probePipeLock(join(this.#sessionsFolder, id, "lock"));
    if (state !== "absent") return state === "held";
    return (
      Date.now() - (statSync(join(this.#sessionsFolder, id), { throwIfNoEntry: false })?.mtimeMs ?? 0) <
      SETUP_GRACE_MS
    );
  }

  async #mark(entry: string, mark: string): Promise<boolean> {
    try {
      await symlink(this.#id, join(entry, `${mark}.${this.#id}`));
    } catch (error) {
      if (systemErrorCode(error) === "ENOENT") return false;
      if (systemErrorCode(error) !== "EEXIST") throw error;
    }
    return true;
  }

  /** It also clears the marks of the dead. */
  async #isMarkedByOther(entry: string, wanted: string): Promise<boolean> {
    let isMarked = false;
    for (const name of await readdir(entry).catch(() => [])) {
      const [, mark, id] = /^(used|doomed)\.(\w+)$/.exec(name) ?? [];
      if (id === undefined || id === this.#id) continue;
      if (this.#isAlive(id)) isMarked ||= mark === wanted;
      else await rm(join(entry, name), { force: true });
    }
    return isMarked;
  }
}
