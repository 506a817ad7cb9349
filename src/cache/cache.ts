import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { assert, assertDefined } from "../util/assert.ts";
import { unlessAborted } from "../util/deferred.ts";
import { hasErrorCode, HowdahError } from "../model/errors.ts";
import type { AttemptId } from "../model/ids.ts";
import type { SourceVersion, SourceVersions } from "../model/files/source-versions.ts";
import { ThrottledLog } from "../system/throttled-log.ts";
import { inodeKeyOf } from "../storage/local-fs/walk-folder.ts";
import type { CacheLimits, TrackedEntry } from "./state.ts";
import { CacheDisk, contentPathOf, type StoredEntry } from "./disk.ts";
import type { FetcherProcessOptions } from "./fetcher/run-fetcher.ts";
import { CacheInspector } from "./inspector.ts";
import { FileResolver, type ResolvedCacheFile, type CacheJobContext } from "./file-resolver.ts";
import { EntryStore, TransferFailedError, type EntryStoreOptions } from "./entry-store.ts";
import { SMALL_ENTRY_MAX_ITEMS } from "./fetcher/folder-scan.ts";

export const DEFAULT_MAX_TRANSFERS = 4;
export const DEFAULT_STALL_MS = 30_000;
/** The most tries of one `acquire`, which starts again when an entry was damaged or a source changed. */
const MAX_ACQUIRE_TRIES = 4;

const WAIT_DESCRIPTIONS = {
  turn: "other downloads come first",
  space: "the cache has no room until other tasks end",
};

export interface CacheOptions extends CacheLimits, FetcherProcessOptions, Pick<EntryStoreOptions, "onHint"> {
  directory: string;
  stallMs: number;
  /** Other folders of Howdah's, which are left out of a shipped folder. */
  avoid: string[];
  log: Record<"info" | "warn", (fields: object, message: string) => void>;
}

export interface CacheLease {
  /** For each of the job's files: the file, the folder, or the unpacked archive. */
  paths: string[];
  versions: SourceVersions;
  /** Gives the lease back. Idempotent. */
  release(): void;
}

/** What the cache remembers of a job. */
interface JobCacheState {
  /** The damage, or null, that was found when each entry was first checked for the job. */
  checks: WeakMap<TrackedEntry, Promise<string | null>>;
  /** The keys of entries that the job's tasks have used. Later tasks must not get another version of these. */
  usedKeys: Set<string>;
  /** The keys of the entries that are removed when the job ends. */
  jobScopedKeys: Set<string>;
}

/** Gives tasks their job's files, and keeps them for later tasks. docs/guides/dependency-cache.md has the rules. */
export class DependencyCache {
  readonly inspector: CacheInspector;
  readonly #disk: CacheDisk;
  readonly #entryStore: EntryStore;
  readonly #resolver: FileResolver;
  readonly #throttledLog: ThrottledLog;
  readonly #jobStates = new Map<CacheJobContext, JobCacheState>();

  /** Keeps the entries that earlier processes finished, and removes the rest in the background. */
  static async open(options: CacheOptions): Promise<DependencyCache> {
    const cache = new DependencyCache(options);
    const disk = cache.#disk;
    const entryStore = cache.#entryStore;
    const found = [];
    for (const folder of await disk.listEntryFolders()) {
      const stored = disk.read(folder);
      if (stored && stored.metadata.visibility !== "job") found.push(stored);
      else entryStore.discard(folder);
    }
    for (const stored of found.toSorted((a, b) => a.usedAtMs - b.usedAtMs)) entryStore.recover(stored);
    for (const folder of disk.session.otherSessions().deadFolders) entryStore.discard(folder);
    return cache;
  }

  private constructor(options: CacheOptions) {
    this.#disk = new CacheDisk(options.directory);
    const throttledLog = new ThrottledLog(options.log);
    this.#throttledLog = throttledLog;
    const avoid = [options.directory, ...options.avoid].map((folder) => inodeKeyOf(statSync(folder)));
    const settings = {
      ...options,
      avoid,
      throttledLog,
      onRetry: (reason: string) => throttledLog.warn({ reason }, "a source will be asked again"),
    };
    this.#entryStore = new EntryStore(this.#disk, settings);
    this.#resolver = new FileResolver(settings);
    this.inspector = new CacheInspector(this.#entryStore, this.#disk, options.budgetBytes);
  }

  /** Leases all of the job's files for one attempt. If this rejects, nothing is held. */
  async acquire(attempt: AttemptId, context: CacheJobContext, signal: AbortSignal): Promise<CacheLease> {
    const jobState = this.#jobStates.get(context) ?? {
      checks: new WeakMap(),
      usedKeys: new Set(),
      jobScopedKeys: new Set(),
    };
    this.#jobStates.set(context, jobState);
    for (let round = 1; ; round++) {
      const resolvedFiles = await this.#resolver.resolveFiles(context, signal);
      let copies: StoredEntry[] | null = null;
      try {
        copies = await unlessAborted(this.#tryLease(attempt, resolvedFiles, jobState), signal);
        if (copies) {
          const { files } = context.job.spec;
          return {
            paths: copies.map(({ folder }) => contentPathOf(folder)),
            versions: copies.map((copy, index) =>
              files[index]!.staged ? null : toSourceVersion(resolvedFiles[index]!, copy),
            ),
            release: () => this.#entryStore.release(attempt),
          };
        }
        if (round === MAX_ACQUIRE_TRIES) throw repeatedDamageError();
      } catch (error) {
        const isSourceChange = error instanceof TransferFailedError && hasErrorCode(error, "SOURCE_CHANGED");
        if (!isSourceChange || jobState.usedKeys.has(error.key) || round === MAX_ACQUIRE_TRIES) throw error;
        // A source that keeps changing, such as a folder that holds the job's output, is copied as it is for this job.
        await this.#resolver.refresh(context, resolvedFiles, round > 1 ? error.key : null);
      } finally {
        if (!copies) this.#entryStore.release(attempt);
      }
    }
  }

  /** Says what an attempt that is inside `acquire` is waiting for. */
  describeWait(attempt: AttemptId, { job }: CacheJobContext): string {
    const holder = this.#entryStore.state.holder(attempt);
    if (!holder) return "Checking the sources of the job's files";
    if (holder.entries.length === 0) return "Waiting for room in the cache, which other tasks need";
    const indexInState = (wanted: string) => holder.entries.findIndex(({ state }) => state === wanted);
    const downloadingIndex = indexInState("DOWNLOADING");
    const index = downloadingIndex >= 0 ? downloadingIndex : indexInState("INIT");
    const entry = holder.entries[index];
    if (!entry) return "Checking the cache's copies of the job's files";
    const progress = entry.spaceRequest
      ? WAIT_DESCRIPTIONS[this.#entryStore.state.waitReasonOf(entry)]
      : assertDefined(this.#entryStore.transfers.get(entry), "a downloading entry has a transfer").describe();
    return `Waiting for ${job.spec.files[index]!.name}: ${progress}`;
  }

  /** Forgets a job, and removes the entries that were for it alone. The job's leases must have been released. */
  releaseJob(context: CacheJobContext): void {
    for (const key of this.#jobStates.get(context)?.jobScopedKeys ?? []) {
      const entry = this.#entryStore.state.entryFor(key);
      if (entry) this.#entryStore.handle({ kind: "invalidate", entry });
    }
    this.#jobStates.delete(context);
    this.#resolver.releaseJob(context);
  }

  /** Waits for background work, and ends the session. Every lease and every job must have been released. */
  async close(): Promise<void> {
    await this.#entryStore.whenIdle();
    assert(this.#entryStore.transfers.size === 0, "no download outlives the last lease");
    this.#throttledLog.flush();
    await this.#disk.session.close();
  }

  /**
   * Leases and checks the entries. Resolves to null if one is damaged, and invalidates it, so the next try fetches it.
   */
  async #tryLease(
    attempt: AttemptId,
    resolvedFiles: ResolvedCacheFile[],
    jobState: JobCacheState,
  ): Promise<StoredEntry[] | null> {
    for (const { key, visibility } of resolvedFiles) if (visibility === "job") jobState.jobScopedKeys.add(key);
    const isFreshDownload = resolvedFiles.map(
      ({ key }) => this.#entryStore.state.entryFor(key)?.state !== "LOCALIZED",
    );
    const entries = await this.#entryStore.request(attempt, resolvedFiles);
    const copies = entries.map((entry) => this.#entryStore.details.get(entry)?.stored);
    let isIntact = true;
    for (const [index, entry] of entries.entries()) {
      if (isFreshDownload[index]) jobState.checks.set(entry, Promise.resolve(null));
      const damage = await this.#findDamage(entry, jobState);
      if (damage === null) continue;
      isIntact = false;
      if (entry.state === "LOCALIZED")
        this.#throttledLog.warn(
          { source: resolvedFiles[index]!.source, reason: damage },
          "a cache entry is damaged, and will be fetched again",
        );
      this.#entryStore.handle({ kind: "invalidate", entry });
    }
    if (!isIntact) return null;
    for (const { key } of resolvedFiles) jobState.usedKeys.add(key);
    return copies as StoredEntry[];
  }

  /**
   * Describes an entry's damage, or resolves to null. A small entry is checked in full for each task, and a large entry
   * only once for each job.
   */
  async #findDamage(entry: TrackedEntry, { checks }: JobCacheState): Promise<string | null> {
    const stored = this.#entryStore.details.get(entry)?.stored;
    if (!stored || entry.state !== "LOCALIZED") return "it was set aside";
    stored.usedAtMs = Date.now();
    const isSmall = stored.metadata.items <= SMALL_ENTRY_MAX_ITEMS;
    if (!checks.has(entry)) checks.set(entry, this.#checkFirstUse(stored, isSmall));
    return (await checks.get(entry)) ?? this.#disk.findDamage(stored, isSmall);
  }

  async #checkFirstUse(stored: StoredEntry, isSmall: boolean): Promise<string | null> {
    this.#disk.touch(stored);
    // A pin that cannot be written, as on a full disk, is no sign of damage.
    const isPinned = await this.#disk.session.pin(stored.folder).catch(() => true);
    if (!isPinned) return "its files are missing";
    return isSmall ? null : this.#disk.findDamage(stored, true);
  }
}

function toSourceVersion({ sha256, version }: ResolvedCacheFile, { metadata }: StoredEntry): SourceVersion | null {
  if (sha256 !== null) return null;
  return {
    digest: metadata.digest ?? null,
    validator: version && createHash("sha256").update(version).digest("hex"),
  };
}

function repeatedDamageError(): HowdahError {
  return new HowdahError("SYSTEM", "The cache's copies of the job's files keep being damaged.", {
    remedy: "Check that no task writes to its shipped files, and that nothing cleans the cache's folder.",
  });
}
