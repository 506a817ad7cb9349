// What administrators see of a cache, and do to it.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import {
  ENTRY_STATES,
  type CacheEntry,
  type CacheReport,
  type CacheStats,
  type EntryState,
} from "../model/cache.ts";
import { pathsIn, type CacheDisk } from "./disk.ts";
import type { Shelf } from "./entry-store.ts";

const MAX_PROBLEMS = 100;

type OwnReport = Omit<CacheReport, "worker">;

export class Inspector {
  readonly #shelf: Shelf;
  readonly #disk: CacheDisk;
  readonly #budgetBytes: number;

  constructor(shelf: Shelf, disk: CacheDisk, budgetBytes: number) {
    this.#shelf = shelf;
    this.#disk = disk;
    this.#budgetBytes = budgetBytes;
  }

  /** Those that are not at rest first, then the latest used. With `user`, only theirs and the public ones. */
  list(user: string | null, limit: number): Omit<CacheEntry, "worker">[] {
    const { items, books } = this.#shelf;
    const unstarted = books.unstarted().map((entry) => [entry, { label: this.#shelf.needFor(entry) }] as const);
    const all = [...items, ...unstarted].map(([entry, item]) => ({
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
        state: each.entry.state as EntryState,
        holders: [...each.entry.holders].map(({ id }) => id),
        bytes: each.stored?.note.bytes ?? each.transfer?.receivedBytes ?? 0,
        reservedBytes: each.entry.bytes,
        source: each.label.source,
        visibility: each.label.visibility,
        user: each.label.user,
        lastUsedAt: new Date(usedAtOf(each)).toISOString(),
      }));
  }

  hints(): [hint: string, bytes: number][] {
    return [...this.#shelf.hints].map(([hint, [entry]]) => [hint, entry!.bytes]);
  }

  stats(): CacheStats {
    const { books, totals, transfers } = this.#shelf;
    const moving = [...transfers].filter(([entry]) => !entry.asks);
    return {
      budgetBytes: this.#budgetBytes,
      reservedBytes: books.usedBytes,
      entries: Object.fromEntries(
        ENTRY_STATES.map((state) => [state, books.totals[state].entries]),
      ) as CacheStats["entries"],
      longestStallMs: Math.round(
        Math.max(0, ...moving.map(([, { progressedAtMs }]) => performance.now() - progressedAtMs)),
      ),
      totals,
    };
  }

  /** Holds the books against the disk. It changes nothing, and what is on its way in or out meanwhile is no problem. */
  async check(): Promise<OwnReport> {
    const { books, items, transfers } = this.#shelf;
    const problems: string[] = [];
    await this.#shelf.settled();
    const reserved = [...items.keys()].reduce((sum, { bytes }) => sum + bytes, 0);
    if (reserved !== books.usedBytes)
      problems.push(`The entries add up to ${reserved} bytes, and the books say ${books.usedBytes}.`);
    const report = { entries: items.size, bytes: reserved };
    for (const [entry, { label, stored }] of Array.from(items)) {
      const isOrphan = entry.state === "DOWNLOADING" && (!transfers.has(entry) || entry.holders.size === 0);
      const fault = isOrphan
        ? "nothing is fetching it, or waits for it"
        : stored && (await this.#disk.faultOf(stored, true));
      if (fault && (isOrphan || entry.state === "LOCALIZED"))
        problems.push(`${label.source} is ${entry.state}, but ${fault}.`);
    }
    for (const path of await this.#strays()) problems.push(`${path} is on the disk, and not in the books.`);
    return { ...report, problems: problems.slice(0, MAX_PROBLEMS) };
  }

  /** Removes all that no task holds, and resolves once it is gone. */
  async prune(): Promise<OwnReport> {
    const before = [...this.#shelf.items.keys()].filter(({ state }) => state === "LOCALIZED");
    this.shed(Infinity);
    const evicted = before.filter(({ state }) => state !== "LOCALIZED");
    await this.#shelf.settled();
    for (const path of await this.#strays()) this.#shelf.discard(path);
    await this.#shelf.settled();
    return { entries: evicted.length, bytes: evicted.reduce((sum, { bytes }) => sum + bytes, 0), problems: [] };
  }

  /** Starts to free this much, as far as no task holds it. */
  shed(bytes: number): void {
    this.#shelf.handle({ kind: "shed", bytes });
  }

  async #strays(): Promise<string[]> {
    const { run } = this.#disk;
    const drafts = (await pathsIn(run.folder)).filter((path) => /^\d+$/.test(basename(path)));
    const found = [...(await this.#disk.folders()), ...drafts];
    const unknownOf = (paths: string[]) => {
      const items = [...this.#shelf.items.values()];
      const known = new Set(items.map(({ stored, transfer }) => stored?.folder ?? transfer?.folder));
      // One that is being published is there a moment before its transfer knows.
      const arriving = [...this.#shelf.transfers.keys()].map(({ key }) => key);
      return paths.filter((path) => !known.has(path) && !arriving.some((key) => basename(path).startsWith(key)));
    };
    const suspects = unknownOf(found);
    await this.#shelf.settled();
    const { live, litter } = run.others();
    // What another local run has added is in that run's books.
    const strays = unknownOf(suspects).filter((path) => live.length === 0 || drafts.includes(path));
    return [...strays, ...litter].filter((path) => existsSync(path));
  }
}
