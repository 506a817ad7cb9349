// The administrative side of a cache: listing, statistics, checking and pruning.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import {
  CACHE_ENTRY_STATES,
  type CacheEntry,
  type CacheReport,
  type CacheStats,
  type CacheEntryState,
} from "../model/files/cache-stats.ts";
import { listPaths, type CacheDisk } from "./disk.ts";
import type { EntryStore } from "./entry-store.ts";

const MAX_PROBLEMS = 100;

type WorkerCacheReport = Omit<CacheReport, "worker">;

export class CacheInspector {
  readonly #entryStore: EntryStore;
  readonly #disk: CacheDisk;
  readonly #budgetBytes: number;

  constructor(entryStore: EntryStore, disk: CacheDisk, budgetBytes: number) {
    this.#entryStore = entryStore;
    this.#disk = disk;
    this.#budgetBytes = budgetBytes;
  }

  /**
   * Lists active entries first, then the most recently used. With `user`, lists only that user's and the public
   * ones.
   */
  list(user: string | null, limit: number): Omit<CacheEntry, "worker">[] {
    const { details, state: cacheState } = this.#entryStore;
    const unstarted = cacheState
      .unstarted()
      .map((entry) => [entry, { label: this.#entryStore.resolvedFileFor(entry) }] as const);
    const all = [...details, ...unstarted].map(([entry, item]) => ({
      entry,
      stored: undefined,
      transfer: undefined,
      ...item,
    }));
    const usedAtOf = ({ entry, stored }: (typeof all)[number]) =>
      stored && entry.holders.size === 0 ? stored.usedAtMs : Date.now();
    return all
      .filter(({ label }) => user === null || label.user === null || label.user === user)
      .toSorted((a, b) => usedAtOf(b) - usedAtOf(a))
      .slice(0, limit)
      .map((each) => ({
        state: each.entry.state as CacheEntryState,
        holders: [...each.entry.holders].map(({ id }) => id),
        bytes: each.stored?.metadata.bytes ?? each.transfer?.receivedBytes ?? 0,
        reservedBytes: each.entry.bytes,
        source: each.label.source,
        visibility: each.label.visibility,
        user: each.label.user,
        lastUsedAt: new Date(usedAtOf(each)).toISOString(),
      }));
  }

  hints(): [hint: string, bytes: number][] {
    return [...this.#entryStore.hints].map(([hint, [entry]]) => [hint, entry!.bytes]);
  }

  stats(): CacheStats {
    const { state: cacheState, totals, transfers } = this.#entryStore;
    const active = [...transfers].filter(([entry]) => !entry.spaceRequest);
    return {
      budgetBytes: this.#budgetBytes,
      reservedBytes: cacheState.usedBytes,
      entries: Object.fromEntries(
        CACHE_ENTRY_STATES.map((state) => [state, cacheState.totals[state].entries]),
      ) as CacheStats["entries"],
      longestStallMs: Math.round(
        Math.max(0, ...active.map(([, { progressedAtMs }]) => performance.now() - progressedAtMs)),
      ),
      totals,
    };
  }

  /**
   * Compares the cache's state with the disk, and changes nothing. Entries that come or go meanwhile are not
   * problems.
   */
  async check(): Promise<WorkerCacheReport> {
    const { state: cacheState, details, transfers } = this.#entryStore;
    const problems: string[] = [];
    await this.#entryStore.whenIdle();
    const reserved = [...details.keys()].reduce((sum, { bytes }) => sum + bytes, 0);
    if (reserved !== cacheState.usedBytes)
      problems.push(`The entries add up to ${reserved} bytes, but the cache counts ${cacheState.usedBytes}.`);
    const report = { entries: details.size, bytes: reserved };
    for (const [entry, { label, stored }] of Array.from(details)) {
      const isOrphan = entry.state === "DOWNLOADING" && (!transfers.has(entry) || entry.holders.size === 0);
      const damage = isOrphan
        ? "nothing is fetching it, or waits for it"
        : stored && (await this.#disk.findDamage(stored, true));
      if (damage && (isOrphan || entry.state === "LOCALIZED"))
        problems.push(`${label.source} is ${entry.state}, but ${damage}.`);
    }
    for (const path of await this.#findOrphans())
      problems.push(`${path} is on the disk, but the cache has no record of it.`);
    return { ...report, problems: problems.slice(0, MAX_PROBLEMS) };
  }

  /** Removes every entry that no task holds, and resolves once those are gone. */
  async prune(): Promise<WorkerCacheReport> {
    const before = [...this.#entryStore.details.keys()].filter(({ state }) => state === "LOCALIZED");
    this.reclaim(Infinity);
    const evicted = before.filter(({ state }) => state !== "LOCALIZED");
    await this.#entryStore.whenIdle();
    for (const path of await this.#findOrphans()) this.#entryStore.discard(path);
    await this.#entryStore.whenIdle();
    return { entries: evicted.length, bytes: evicted.reduce((sum, { bytes }) => sum + bytes, 0), problems: [] };
  }

  /** Starts to evict this many bytes, or as many as no task holds. */
  reclaim(bytes: number): void {
    this.#entryStore.handle({ kind: "reclaim", bytes });
  }

  /** The folders on the disk that belong to no entry and no live session. */
  async #findOrphans(): Promise<string[]> {
    const { session } = this.#disk;
    // A draft's name is a serial number, which tells it from the session's lock and marks.
    const drafts = (await listPaths(session.folder)).filter((path) => /^\d+$/.test(basename(path)));
    const found = [...(await this.#disk.listEntryFolders()), ...drafts];
    const filterUntracked = (paths: string[]) => {
      const details = [...this.#entryStore.details.values()];
      const known = new Set(details.map(({ stored, transfer }) => stored?.folder ?? transfer?.folder));
      // An entry that is being published is on the disk a moment before its transfer knows.
      const arriving = [...this.#entryStore.transfers.keys()].map(({ key }) => key);
      return paths.filter((path) => !known.has(path) && !arriving.some((key) => basename(path).startsWith(key)));
    };
    const suspects = filterUntracked(found);
    await this.#entryStore.whenIdle();
    const { live, deadFolders } = session.otherSessions();
    // Another live session tracks the entries that it has added.
    const orphans = filterUntracked(suspects).filter((path) => live.length === 0 || drafts.includes(path));
    return [...orphans, ...deadFolders].filter((path) => existsSync(path));
  }
}
