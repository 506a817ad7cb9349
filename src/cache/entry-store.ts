// Carries out what the books decide, and tells them what came of it.

import { setTimeout as sleep } from "node:timers/promises";
import type { CacheStats } from "../model/files/cache-stats.ts";
import { Semaphore } from "../util/concurrency.ts";
import { deferred, type Deferred } from "../util/deferred.ts";
import { errorFromFailure, HowdahError, errorMessage, toFailure, type Failure } from "../model/errors.ts";
import { MiB } from "../model/limits.ts";
import { formatSize } from "../util/units.ts";
import type { ThrottledLog } from "../system/throttled-log.ts";
import { CacheState, type CacheLimits, type CacheEffect, type TrackedEntry, type CacheEvent } from "./state.ts";
import type { CacheDisk, StoredEntry } from "./disk.ts";
import type { EntryLabel, ResolvedCacheFile, FetchSettings } from "./file-resolver.ts";
import { cacheCostBytesOf } from "./folder-scan.ts";
import { CacheTransfer } from "./transfer.ts";

const MAX_CONCURRENT_REMOVALS = 2;
const REMOVAL_RETRY_DELAYS_MS = [1000, 10_000];
/** From this size on, it is worth sending a task to where its file is. */
const MIN_HINT_BYTES = MiB;

export interface EntryStoreOptions extends CacheLimits, FetchSettings {
  log: { info(fields: object, message: string): void };
  repeats: ThrottledLog;
  /** With 0 when the last copy goes. */
  onHint?: (hint: string, bytes: number) => void;
}

/** What the books need not know of an entry. */
export interface EntryDetails {
  label: EntryLabel;
  /** While it is DOWNLOADING or CANCELLING, and after that if it left a draft. */
  transfer?: CacheTransfer;
  stored?: StoredEntry;
  failure?: Failure;
  /** Resolves once the books have heard of its transfer's end. */
  transferEnded?: Promise<void>;
}

/** A download failed, and this is the key that it was for. */
export class TransferFailedError extends HowdahError {
  key = "";
}

export class EntryStore {
  readonly state: CacheState;
  /** Every entry that has been started or recovered, and is not yet gone. */
  readonly details = new Map<TrackedEntry, EntryDetails>();
  readonly totals: CacheStats["totals"] = {
    hits: 0,
    misses: 0,
    evictions: 0,
    failures: 0,
    cancellations: 0,
    downloadedBytes: 0,
  };
  /** The large entries, by what a tracker knows them by. */
  readonly hints = new Map<string, Set<TrackedEntry>>();
  readonly transfers = new Map<TrackedEntry, CacheTransfer>();
  readonly #disk: CacheDisk;
  readonly #options: EntryStoreOptions;
  readonly #waiters = new Map<string, { resolvedFiles: ResolvedCacheFile[]; outcome: Deferred<TrackedEntry[]> }>();
  readonly #backgroundWork = new Set<Promise<void>>();
  readonly #removals = new Semaphore(MAX_CONCURRENT_REMOVALS);
  /** Of the entries in the books, and of those being removed. */
  readonly #folders = new Set<string>();
  #recovered: StoredEntry | undefined;

  constructor(disk: CacheDisk, options: EntryStoreOptions) {
    this.#disk = disk;
    this.#options = options;
    this.state = new CacheState(options);
  }

  /** Whatever comes of it, it must be followed by `release`. */
  request(holder: string, resolvedFiles: ResolvedCacheFile[]): Promise<TrackedEntry[]> {
    const outcome = deferred<TrackedEntry[]>();
    for (const { key } of resolvedFiles)
      this.totals[this.state.entryFor(key)?.state === "LOCALIZED" ? "hits" : "misses"]++;
    this.#waiters.set(holder, { resolvedFiles, outcome });
    // An archive may unpack to less than its own size, so only a plain file's is sure to be needed.
    const requests = resolvedFiles.map(({ key, bytes, archive }) => ({
      key,
      bytes: cacheCostBytesOf({ bytes: archive === "tar" ? 0 : (bytes ?? 0), items: 1 }),
    }));
    this.handle({ kind: "request", holder, requests });
    return outcome.promise;
  }

  release(holder: string): void {
    this.#waiters.delete(holder);
    this.handle({ kind: "release", holder });
  }

  /** The longest unused must come first. */
  recover(stored: StoredEntry): void {
    if (this.state.entryFor(stored.metadata.key)) return this.discard(stored.folder);
    this.#recovered = stored;
    this.#folders.add(stored.folder);
    this.handle({ kind: "recover", key: stored.metadata.key, bytes: cacheCostBytesOf(stored.metadata) });
  }

  /** For a folder that is in nobody's books. */
  discard(folder: string): void {
    this.#runInBackground(this.#remove(folder));
  }

  /** For one that is not started yet. */
  resolvedFileFor({ key, holders }: TrackedEntry): ResolvedCacheFile {
    const [holder] = holders;
    return this.#waiters.get(holder!.id)!.resolvedFiles.find((resolved) => resolved.key === key)!;
  }

  handle(event: CacheEvent): void {
    for (const effect of this.state.handle(event)) this.#applyEffect(effect);
  }

  /** Resolves when nothing is being removed or cancelled.  */
  async whenIdle(): Promise<void> {
    while (this.#backgroundWork.size > 0) await Promise.all(this.#backgroundWork);
  }

  #applyEffect(effect: CacheEffect): void {
    if (effect.kind === "transition") return this.#applyTransition(effect);
    if (effect.kind === "room") return this.transfers.get(effect.entry)?.onSpaceGranted();
    const { resolvedFiles, outcome } = this.#waiters.get(effect.holder.id)!;
    if (effect.kind === "ready") return outcome.resolve([...effect.holder.entries]);
    if (!effect.failed) return outcome.reject(cacheTooSmallError(resolvedFiles, this.#options.budgetBytes));
    const { code, message, ...details } = this.details.get(effect.failed)!.failure!;
    outcome.reject(Object.assign(new TransferFailedError(code, message, details), { key: effect.failed.key }));
  }

  #applyTransition({ entry, from, to, event }: CacheEffect & { kind: "transition" }): void {
    if (event === "recover")
      this.details.set(entry, { label: this.#recovered!.metadata, stored: this.#recovered! });
    else if (event === "start") this.#startTransfer(entry);
    const entryDetails = this.details.get(entry);
    if (event !== "recover")
      this.#options.log.info(
        { entry: entry.key.slice(0, 12), source: entryDetails?.label.source, from, to, event },
        "cache entry changed",
      );
    if (event === "evict") this.totals.evictions++;
    if (to === "GONE") return void this.details.delete(entry);
    if (to === "LOCALIZED" || from === "LOCALIZED")
      this.#updateHint(entry, entryDetails!.label.hint, to === "LOCALIZED");
    if (to === "CANCELLING") {
      this.totals.cancellations++;
      entryDetails!.transfer?.cancel();
      this.#runInBackground(entryDetails!.transferEnded!);
    } else if (to === "FAILED" || to === "DELETING") {
      const folder = entryDetails!.stored?.folder ?? entryDetails!.transfer!.folder;
      this.#runInBackground(this.#remove(folder).then(() => this.handle({ kind: "delete", entry })));
    }
  }

  #startTransfer(entry: TrackedEntry): void {
    const resolved = this.resolvedFileFor(entry);
    const { key, hint, source, visibility, user } = resolved;
    const transfer = new CacheTransfer(resolved, this.#disk, {
      roomBytes: () => entry.bytes,
      requestSpace: (least, most) => this.handle({ kind: "needRoom", entry, least, most }),
      routes: () =>
        [...entry.holders].flatMap(
          ({ id }) => this.#waiters.get(id)!.resolvedFiles.find((each) => each.key === key)!.route,
        ),
      isTrackedFolder: (folder) => this.#folders.has(folder),
      onBytesReceived: (bytes) => (this.totals.downloadedBytes += bytes),
      onRetry: (reason) => this.#options.repeats.warn({ source, reason }, "a download will be tried again"),
    });
    const entryDetails: EntryDetails = { label: { key, hint, source, visibility, user }, transfer };
    this.details.set(entry, entryDetails);
    this.transfers.set(entry, transfer);
    // However the transfer ends, the books hear of it exactly once. Nothing else can leave an entry DOWNLOADING.
    const transferEnded = transfer.run(this.#options).then(
      (stored): CacheEvent => {
        this.#folders.add(stored.folder);
        Object.assign(entryDetails, { stored, transfer: undefined }); // With it go the credentials.
        return { kind: "finish", entry, bytes: cacheCostBytesOf(stored.metadata) };
      },
      (error: unknown): CacheEvent => {
        if (entry.state === "DOWNLOADING") this.#recordFailure(entryDetails, error);
        return { kind: "fail", entry };
      },
    );
    entryDetails.transferEnded = transferEnded.then((event) => {
      this.transfers.delete(entry);
      this.handle(event);
    });
  }

  #recordFailure(entryDetails: EntryDetails, error: unknown): void {
    entryDetails.failure = toFailure(error);
    this.totals.failures++;
    this.#options.repeats.warn(
      { source: entryDetails.label.source, reason: entryDetails.failure.message },
      "a download failed",
    );
  }

  /** One that cannot be removed leaves the books all the same, or tasks would wait for its room for ever. */
  async #remove(folder: string): Promise<void> {
    this.#folders.add(folder);
    for (const pauseMs of [...REMOVAL_RETRY_DELAYS_MS, null]) {
      try {
        await this.#removals.withPermit(() => this.#disk.remove(folder));
        break;
      } catch (error) {
        if (pauseMs !== null) await sleep(pauseMs);
        else this.#options.repeats.warn({ reason: errorMessage(error) }, "a cache entry could not be removed");
      }
    }
    this.#folders.delete(folder);
  }

  #updateHint(entry: TrackedEntry, hint: string, isPresent: boolean): void {
    if (entry.bytes < MIN_HINT_BYTES) return;
    const copies = this.hints.get(hint) ?? new Set();
    if (isPresent) this.hints.set(hint, copies.add(entry));
    else if (copies.delete(entry) && copies.size === 0) this.hints.delete(hint);
    if (isPresent || copies.size === 0) this.#options.onHint?.(hint, isPresent ? entry.bytes : 0);
  }

  #runInBackground(work: Promise<void>): void {
    const tracked = work.finally(() => this.#backgroundWork.delete(tracked));
    this.#backgroundWork.add(tracked);
  }
}

function cacheTooSmallError(resolvedFiles: ResolvedCacheFile[], budgetBytes: number): HowdahError {
  const names =
    resolvedFiles.length === 1
      ? `${resolvedFiles[0]!.source} does`
      : `The job's ${resolvedFiles.length} files, together and unpacked, do`;
  return errorFromFailure({
    code: "CACHE_TOO_SMALL",
    message: `${names} not fit in the worker's cache, whose limit is ${formatSize(budgetBytes)}.`,
    remedy: "Ship less, or raise the limit: --cache-size on a worker, and HOWDAH_CACHE_SIZE for a local job.",
  });
}
