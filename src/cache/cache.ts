import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { unlessAborted } from "../util/deferred.ts";
import { hasCode, HowdahError } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import type { SourceVersion, SourceVersions } from "../model/source-versions.ts";
import { RepeatLog } from "../system/repeat-log.ts";
import { identityOf } from "../storage/walk.ts";
import type { Bounds, Entry } from "./state.ts";
import { CacheDisk, contentOf, type Stored } from "./disk.ts";
import type { FetcherHost } from "./fetchers.ts";
import { Inspector } from "./inspector.ts";
import { Needs, type Need, type Tenant } from "./needs.ts";
import { Shelf, TransferFailed, type ShelfOptions } from "./entry-store.ts";
import { FEW_ITEMS } from "./survey.ts";

export const DEFAULT_TRANSFERS = 4;
export const DEFAULT_STALL_MS = 30_000;
/** Of asking again, because an entry was damaged or a source changed. */
const MAX_ROUNDS = 4;

const OBSTACLES = { turn: "other downloads come first", room: "the cache has no room until other tasks end" };

export interface CacheOptions extends Bounds, FetcherHost, Pick<ShelfOptions, "onHint"> {
  directory: string;
  stallMs: number;
  /** Other folders of Howdah's, which are left out of a shipped folder. */
  avoid: string[];
  log: Record<"info" | "warn", (facts: object, message: string) => void>;
}

export interface Lease {
  /** For each of the job's files: the file, the folder, or the unpacked archive. */
  paths: string[];
  versions: SourceVersions;
  /** Safe to call twice. */
  release(): void;
}

/** What the cache remembers of a job. */
interface Stay {
  /** What was found when each entry was checked for it. */
  checks: WeakMap<Entry, Promise<string | null>>;
  /** Its tasks have had these, so they must not get another version now. */
  usedKeys: Set<string>;
  /** The keys of the entries that go with it. */
  ownKeys: Set<string>;
}

/** Gives tasks their job's files, and keeps them for later tasks. docs/guides/dependency-cache.md has the rules. */
export class DependencyCache {
  readonly inspector: Inspector;
  readonly #disk: CacheDisk;
  readonly #shelf: Shelf;
  readonly #needs: Needs;
  readonly #repeats: RepeatLog;
  readonly #stays = new Map<Tenant, Stay>();

  /** Keeps the entries that earlier processes finished, and removes the rest in the background. */
  static async open(options: CacheOptions): Promise<DependencyCache> {
    const cache = new DependencyCache(options);
    const [disk, shelf] = [cache.#disk, cache.#shelf];
    const found = [];
    for (const folder of await disk.folders()) {
      const stored = disk.read(folder);
      if (stored && stored.note.visibility !== "job") found.push(stored);
      else shelf.discard(folder);
    }
    for (const stored of found.toSorted((a, b) => a.usedAtMs - b.usedAtMs)) shelf.recover(stored);
    for (const folder of disk.run.others().litter) shelf.discard(folder);
    return cache;
  }

  private constructor(options: CacheOptions) {
    this.#disk = new CacheDisk(options.directory);
    const repeats = (this.#repeats = new RepeatLog(options.log));
    const avoid = [options.directory, ...options.avoid].map((folder) => identityOf(statSync(folder)));
    const settings = {
      ...options,
      avoid,
      repeats,
      onRetry: (reason: string) => repeats.warn({ reason }, "a source will be asked again"),
    };
    this.#shelf = new Shelf(this.#disk, settings);
    this.#needs = new Needs(settings);
    this.inspector = new Inspector(this.#shelf, this.#disk, options.budgetBytes);
  }

  /** All of the job's files, for one attempt. If this rejects, nothing is held. */
  async acquire(attempt: AttemptId, tenant: Tenant, signal: AbortSignal): Promise<Lease> {
    const stay = this.#stays.get(tenant) ?? { checks: new WeakMap(), usedKeys: new Set(), ownKeys: new Set() };
    this.#stays.set(tenant, stay);
    for (let round = 1; ; round++) {
      const needs = await this.#needs.of(tenant, signal);
      let copies: Stored[] | null = null;
      try {
        copies = await unlessAborted(this.#lease(attempt, needs, stay), signal);
        if (copies) {
          const { files } = tenant.job.spec;
          return {
            paths: copies.map(({ folder }) => contentOf(folder)),
            versions: copies.map((copy, index) => (files[index]!.staged ? null : versionOf(needs[index]!, copy))),
            release: () => this.#shelf.release(attempt),
          };
        }
        if (round === MAX_ROUNDS) throw keepsSpoiling();
      } catch (error) {
        if (
          !(error instanceof TransferFailed) ||
          !hasCode(error, "SOURCE_CHANGED") ||
          stay.usedKeys.has(error.key) ||
          round === MAX_ROUNDS
        )
          throw error;
        // A source that never keeps still, such as a folder that holds the job's output, is copied as it is for this job.
        await this.#needs.renew(tenant, needs, round > 1 ? error.key : null);
      } finally {
        if (!copies) this.#shelf.release(attempt);
      }
    }
  }

  /** What an attempt that has asked is waiting for, in words. */
  waitOf(attempt: AttemptId, { job }: Tenant): string {
    const holder = this.#shelf.books.holder(attempt);
    if (!holder) return "Checking the sources of the job's files";
    if (holder.entries.length === 0) return "Waiting for room in the cache, which other tasks need";
    const index =
      [...holder.entries.keys()].find((each) => holder.entries[each]!.state === "DOWNLOADING") ??
      holder.entries.findIndex(({ state }) => state === "INIT");
    const entry = holder.entries[index];
    if (!entry) return "Checking the cache's copies of the job's files";
    const progress = entry.asks
      ? OBSTACLES[this.#shelf.books.obstacleFor(entry)]
      : this.#shelf.transfers.get(entry)!.describe();
    return `Waiting for ${job.spec.files[index]!.name}: ${progress}`;
  }

  /** Its leases must have been released. */
  forget(tenant: Tenant): void {
    for (const key of this.#stays.get(tenant)?.ownKeys ?? []) {
      const entry = this.#shelf.books.entryFor(key);
      if (entry) this.#shelf.handle({ kind: "spoil", entry });
    }
    this.#stays.delete(tenant);
    this.#needs.forget(tenant);
  }

  /** Every job must have been forgotten. */
  async close(): Promise<void> {
    await this.#shelf.settled();
    this.#repeats.flush();
    await this.#disk.run.end();
  }

  /** Null if a copy was found damaged. It has been set aside, so asking again fetches it anew. */
  async #lease(attempt: AttemptId, needs: Need[], stay: Stay): Promise<Stored[] | null> {
    for (const { key, visibility } of needs) if (visibility === "job") stay.ownKeys.add(key);
    const fetched = needs.map(({ key }) => this.#shelf.books.entryFor(key)?.state !== "LOCALIZED");
    const entries = await this.#shelf.request(attempt, needs);
    const copies = entries.map((entry) => this.#shelf.items.get(entry)?.stored);
    let isSound = true;
    for (const [index, entry] of entries.entries()) {
      if (fetched[index]) stay.checks.set(entry, Promise.resolve(null));
      const fault = await this.#faultOf(entry, stay);
      if (fault === null) continue;
      isSound = false;
      if (entry.state === "LOCALIZED")
        this.#repeats.warn(
          { source: needs[index]!.source, reason: fault },
          "a cache entry is damaged, and will be fetched again",
        );
      this.#shelf.handle({ kind: "spoil", entry });
    }
    if (!isSound) return null;
    for (const { key } of needs) stay.usedKeys.add(key);
    return copies as Stored[];
  }

  async #faultOf(entry: Entry, { checks }: Stay): Promise<string | null> {
    const stored = this.#shelf.items.get(entry)?.stored;
    if (!stored || entry.state !== "LOCALIZED") return "it was set aside";
    stored.usedAtMs = Date.now();
    const isSmall = stored.note.items <= FEW_ITEMS;
    if (!checks.has(entry)) {
      this.#disk.touch(stored);
      const pinned = this.#disk.run.pin(stored.folder).catch(() => true);
      checks.set(
        entry,
        pinned.then((isPinned) =>
          !isPinned ? "its files are missing" : isSmall ? null : this.#disk.faultOf(stored, true),
        ),
      );
    }
    return (await checks.get(entry)) ?? this.#disk.faultOf(stored, isSmall);
  }
}

function versionOf({ sha256, version }: Need, { note }: Stored): SourceVersion | null {
  if (sha256 !== null) return null;
  return { digest: note.digest ?? null, validator: version && createHash("sha256").update(version).digest("hex") };
}

function keepsSpoiling(): HowdahError {
  return new HowdahError("SYSTEM", "The cache's copies of the job's files keep being damaged.", {
    remedy: "Check that no task writes to its shipped files, and that nothing cleans the cache's folder.",
  });
}
