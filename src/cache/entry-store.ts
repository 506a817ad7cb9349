// Carries out the effects of the cache's state machine, such as downloads and removals, and feeds the results back as
// events.

import { setTimeout as sleep } from "node:timers/promises";
import type { CacheStats } from "../model/files/cache-stats.ts";
import { assert, assertDefined } from "../util/assert.ts";
import { Semaphore } from "../util/concurrency.ts";
import { deferred, type Deferred } from "../util/deferred.ts";
import { errorFromFailure, HowdahError, errorMessage, toFailure, type Failure } from "../model/errors.ts";
import { MiB } from "../model/limits.ts";
import { formatSize } from "../util/units.ts";
import type { ThrottledLog } from "../system/throttled-log.ts";
import { CacheState, type CacheLimits, type CacheEffect, type TrackedEntry, type CacheEvent } from "./state.ts";
import type { CacheDisk, StoredEntry } from "./disk.ts";
import type { EntryLabel, ResolvedCacheFile, FetchSettings } from "./file-resolver.ts";
import { cacheCostBytesOf } from "./fetcher/folder-scan.ts";
import { CacheTransfer } from "./transfer.ts";

const MAX_CONCURRENT_REMOVALS = 2;
const REMOVAL_RETRY_DELAYS_MS = [1000, 10_000];
/** An entry of at least this size is reported to the tracker as a hint, so that tasks are placed where it is cached. */
const MIN_HINT_BYTES = MiB;

export interface EntryStoreOptions extends CacheLimits, FetchSettings {
  log: { info(fields: object, message: string): void };
  throttledLog: ThrottledLog;
  /** Called when a large entry arrives, and with 0 bytes when its last copy goes. */
  onHint?: (hint: string, bytes: number) => void;
}

/** The facts about an entry that the state machine does not need. */
export interface EntryDetails {
  label: EntryLabel;
  /** Set while the entry is DOWNLOADING or CANCELLING, and afterwards if the transfer left a draft. */
  transfer?: CacheTransfer;
  stored?: StoredEntry;
  failure?: Failure;
  /** Resolves once the state machine has handled the end of the transfer. */
  transferEnded?: Promise<void>;
}

export class TransferFailedError extends HowdahError {
  /** The key of the entry whose download failed. */
  readonly key: string;

  constructor({ code, message, ...details }: Failure, key: string) {
    super(code, message, details);
    this.key = key;
  }
}

/** A lease holder's request, from `request` until `release`. */
interface LeaseRequest {
  resolvedFiles: ResolvedCacheFile[];
  outcome: Deferred<TrackedEntry[]>;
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
  /** The large entries, by the hint keys with which the tracker places tasks. */
  readonly hints = new Map<string, Set<TrackedEntry>>();
  readonly transfers = new Map<TrackedEntry, CacheTransfer>();
  readonly #disk: CacheDisk;
  readonly #options: EntryStoreOptions;
  readonly #requests = new Map<string, LeaseRequest>();
  readonly #backgroundWork = new Set<Promise<void>>();
  readonly #removals = new Semaphore(MAX_CONCURRENT_REMOVALS);
  /** The folders of tracked entries, and the folders that are being removed. */
  readonly #folders = new Set<string>();
  /** The entry that `recover` is passing through the state machine. */
  #recovering: StoredEntry | undefined;

  constructor(disk: CacheDisk, options: EntryStoreOptions) {
    this.#disk = disk;
    this.#options = options;
    this.state = new CacheState(options);
  }

  /** Leases the files' entries, and resolves once all are on the disk. `release` must follow, even if this rejects. */
  request(holder: string, resolvedFiles: ResolvedCacheFile[]): Promise<TrackedEntry[]> {
    const outcome = deferred<TrackedEntry[]>();
    for (const { key } of resolvedFiles) {
      if (this.state.entryFor(key)?.state === "LOCALIZED") this.totals.hits++;
      else this.totals.misses++;
    }
    this.#requests.set(holder, { resolvedFiles, outcome });
    // An archive may unpack to less than its own size, so only a plain file's size is sure to be needed.
    const requests = resolvedFiles.map(({ key, bytes, archive }) => ({
      key,
      bytes: cacheCostBytesOf({ bytes: archive === "tar" ? 0 : (bytes ?? 0), items: 1 }),
    }));
    this.handle({ kind: "request", holder, requests });
    return outcome.promise;
  }

  release(holder: string): void {
    this.#requests.delete(holder);
    this.handle({ kind: "release", holder });
  }

  /** Tracks an entry that was found on the disk. The least recently used must be recovered first. */
  recover(stored: StoredEntry): void {
    if (this.state.entryFor(stored.metadata.key)) return this.discard(stored.folder);
    this.#recovering = stored;
    this.#folders.add(stored.folder);
    this.handle({ kind: "recover", key: stored.metadata.key, bytes: cacheCostBytesOf(stored.metadata) });
  }

  /** Removes a folder that belongs to no tracked entry. */
  discard(folder: string): void {
    this.#runInBackground(this.#remove(folder));
  }

  /** The file as the entry's first holder asked for it. An entry that has not started has no details of its own. */
  resolvedFileFor({ key, holders }: TrackedEntry): ResolvedCacheFile {
    const [holder] = holders;
    return this.#fileRequestedBy(assertDefined(holder, "an entry that has not started has a holder").id, key);
  }

  handle(event: CacheEvent): void {
    for (const effect of this.state.handle(event)) this.#applyEffect(effect);
  }

  /** Resolves when nothing is being removed or cancelled. */
  async whenIdle(): Promise<void> {
    while (this.#backgroundWork.size > 0) await Promise.all(this.#backgroundWork);
  }

  #requestOf(holder: string): LeaseRequest {
    return assertDefined(this.#requests.get(holder), "a lease holder has a request");
  }

  #fileRequestedBy(holder: string, key: string): ResolvedCacheFile {
    const file = this.#requestOf(holder).resolvedFiles.find((resolved) => resolved.key === key);
    return assertDefined(file, "a task holds only entries that it asked for");
  }

  #detailsOf(entry: TrackedEntry): EntryDetails {
    return assertDefined(this.details.get(entry), "an entry that was started or recovered has details");
  }

  #applyEffect(effect: CacheEffect): void {
    switch (effect.kind) {
      case "transition":
        return this.#applyTransition(effect);
      case "spaceGranted":
        return this.transfers.get(effect.entry)?.onSpaceGranted();
      case "ready":
        return this.#requestOf(effect.holder.id).outcome.resolve([...effect.holder.entries]);
      case "refused":
        return this.#rejectRequest(this.#requestOf(effect.holder.id), effect.failed);
      default:
        return effect satisfies never;
    }
  }

  #rejectRequest({ resolvedFiles, outcome }: LeaseRequest, failed: TrackedEntry | null): void {
    if (!failed) return outcome.reject(cacheTooSmallError(resolvedFiles, this.#options.budgetBytes));
    const failure = assertDefined(this.#detailsOf(failed).failure, "a failed download has a cause");
    outcome.reject(new TransferFailedError(failure, failed.key));
  }

  #applyTransition({ entry, from, to, event }: CacheEffect & { kind: "transition" }): void {
    if (event === "recover") {
      const stored = assertDefined(this.#recovering, "a recovered entry was found on the disk");
      this.details.set(entry, { label: stored.metadata, stored });
    } else {
      if (event === "start") this.#startTransfer(entry);
      const source = this.details.get(entry)?.label.source;
      this.#options.log.info({ entry: entry.key.slice(0, 12), source, from, to, event }, "cache entry changed");
    }
    if (event === "evict") this.totals.evictions++;
    if (to === "GONE") {
      this.details.delete(entry);
      return;
    }
    const { label, stored, transfer, transferEnded } = this.#detailsOf(entry);
    const isTransferring = to === "DOWNLOADING" || to === "CANCELLING";
    assert(
      this.transfers.has(entry) === isTransferring,
      "a transfer runs only while its entry downloads or cancels",
    );
    if (to === "LOCALIZED") this.#addHint(entry, label.hint);
    if (from === "LOCALIZED") this.#removeHint(entry, label.hint);
    if (to === "CANCELLING") {
      this.totals.cancellations++;
      transfer?.cancel(); // The transfer may have succeeded a moment ago.
      this.#runInBackground(assertDefined(transferEnded, "a cancelled entry had a transfer"));
    } else if (to === "FAILED" || to === "DELETING") {
      const folder = assertDefined(stored?.folder ?? transfer?.folder, "a started entry has a folder or a draft");
      this.#runInBackground(this.#remove(folder).then(() => this.handle({ kind: "delete", entry })));
    }
  }

  #startTransfer(entry: TrackedEntry): void {
    const resolved = this.resolvedFileFor(entry);
    const { key, hint, source, visibility, user } = resolved;
    const transfer = new CacheTransfer(resolved, this.#disk, {
      reservedBytes: () => entry.bytes,
      requestSpace: (minBytes, maxBytes) => this.handle({ kind: "needSpace", entry, minBytes, maxBytes }),
      routes: () => [...entry.holders].map(({ id }) => this.#fileRequestedBy(id, key).route),
      isTrackedFolder: (folder) => this.#folders.has(folder),
      onBytesReceived: (bytes) => {
        this.totals.downloadedBytes += bytes;
      },
      onRetry: (reason) => this.#options.throttledLog.warn({ source, reason }, "a download will be tried again"),
    });
    const entryDetails: EntryDetails = { label: { key, hint, source, visibility, user }, transfer };
    this.details.set(entry, entryDetails);
    this.transfers.set(entry, transfer);
    // However the transfer ends, the state machine gets exactly one event, so no entry stays DOWNLOADING.
    const endEvent = transfer.run(this.#options).then(
      (stored): CacheEvent => {
        this.#folders.add(stored.folder);
        entryDetails.stored = stored;
        entryDetails.transfer = undefined; // The transfer holds credentials, which must not be kept.
        return { kind: "finish", entry, bytes: cacheCostBytesOf(stored.metadata) };
      },
      (error: unknown): CacheEvent => {
        if (entry.state === "DOWNLOADING") this.#recordFailure(entryDetails, error);
        return { kind: "fail", entry };
      },
    );
    entryDetails.transferEnded = endEvent.then((event) => {
      this.transfers.delete(entry);
      this.handle(event);
      const hasEnded = entry.state !== "DOWNLOADING" && entry.state !== "CANCELLING";
      assert(hasEnded, "every download ends as ready, failed or cancelled");
    });
  }

  #recordFailure(entryDetails: EntryDetails, error: unknown): void {
    entryDetails.failure = toFailure(error);
    this.totals.failures++;
    this.#options.throttledLog.warn(
      { source: entryDetails.label.source, reason: entryDetails.failure.message },
      "a download failed",
    );
  }

  /**
   * Removes a folder, with retries, and never rejects. If the folder cannot be removed, its space still counts as free,
   * or tasks would wait for that space for ever.
   */
  async #remove(folder: string): Promise<void> {
    this.#folders.add(folder);
    for (const pauseMs of [...REMOVAL_RETRY_DELAYS_MS, null]) {
      try {
        await this.#removals.withPermit(() => this.#disk.remove(folder));
        break;
      } catch (error) {
        if (pauseMs !== null) await sleep(pauseMs);
        else this.#options.throttledLog.warn({ reason: errorMessage(error) }, "a cache entry could not be removed");
      }
    }
    this.#folders.delete(folder);
  }

  #addHint(entry: TrackedEntry, hint: string): void {
    if (entry.bytes < MIN_HINT_BYTES) return;
    const copies = this.hints.get(hint) ?? new Set();
    copies.add(entry);
    this.hints.set(hint, copies);
    this.#options.onHint?.(hint, entry.bytes);
  }

  #removeHint(entry: TrackedEntry, hint: string): void {
    if (entry.bytes < MIN_HINT_BYTES) return;
    const copies = assertDefined(this.hints.get(hint), "a large localized entry has a hint");
    copies.delete(entry);
    if (copies.size > 0) return;
    this.hints.delete(hint);
    this.#options.onHint?.(hint, 0);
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
