import { deferred, unlessAborted, type Deferred } from "../util/deferred.ts";
import { formatBytes } from "../util/text.ts";
import { dataFolderOf, type CacheDisk, type StoredEntry } from "./disk.ts";
import type { FetcherCallbacks, SourceRoute } from "./fetcher/protocol.ts";
import { runFetcher } from "./fetcher/run-fetcher.ts";
import type { ResolvedCacheFile, FetchSettings } from "./file-resolver.ts";
import { cacheCostBytesOf } from "./fetcher/folder-scan.ts";

/** The cache, as a transfer sees it. */
export interface TransferOwner {
  reservedBytes(): number;
  /** The owner answers by calling `onSpaceGranted`, perhaps at once. */
  requestSpace(minBytes: number, maxBytes: number): void;
  /** The routes of the jobs that are waiting for the download. */
  routes(): SourceRoute[];
  /** Whether the cache already tracks a folder, such as an earlier copy that is being removed. */
  isTrackedFolder(folder: string): boolean;
  onBytesReceived(bytes: number): void;
  onRetry(reason: string): void;
}

/**
 * One download. A download belongs to no task, and uses the credentials of whichever waiting task has some that
 * work.
 */
export class CacheTransfer {
  /** The folder to remove if the transfer does not end as an entry. */
  folder: string;
  receivedBytes = 0;
  progressedAtMs = performance.now();
  readonly #file: ResolvedCacheFile;
  readonly #disk: CacheDisk;
  readonly #owner: TransferOwner;
  readonly #abortController = new AbortController();
  /** The routes whose credentials the source has refused, as JSON. */
  readonly #refusedRoutes = new Set<string>();
  #lastRouteJson = "";
  #spaceGrant: Deferred<number> | undefined;
  #delayReason: string | null = null;

  constructor(file: ResolvedCacheFile, disk: CacheDisk, owner: TransferOwner) {
    this.#file = file;
    this.#disk = disk;
    this.#owner = owner;
    this.folder = disk.newDraftPath();
  }

  /** Completes "Waiting for NAME: …". */
  describe(): string {
    const { bytes } = this.#file;
    const share = bytes ? ` of ${formatBytes(bytes)} (${Math.floor((100 * this.receivedBytes) / bytes)}%)` : "";
    return `${formatBytes(this.receivedBytes)}${share} downloaded${this.#delayReason ? `; ${this.#delayReason}` : ""}`;
  }

  onSpaceGranted(): void {
    this.progressedAtMs = performance.now();
    this.#spaceGrant?.resolve(this.#owner.reservedBytes());
  }

  cancel(): void {
    this.#abortController.abort();
  }

  /** Downloads the entry, or adopts another session's copy. Nothing is writing any more once the promise settles. */
  async run(settings: FetchSettings): Promise<StoredEntry> {
    const { signal } = this.#abortController;
    const unlock = await this.#disk.session.acquireFetchLock(this.#file.key, signal, () => {
      this.#delayReason = "another run is fetching it";
    });
    try {
      return (await this.#adoptExisting()) ?? (await this.#fetch(settings));
    } finally {
      await unlock();
    }
  }

  /** Finds an intact copy that another session has fetched since this session opened the cache. */
  async #adoptExisting(): Promise<StoredEntry | null> {
    for (const stored of await this.#disk.find(this.#file.key)) {
      if (this.#owner.isTrackedFolder(stored.folder)) continue;
      const costBytes = cacheCostBytesOf(stored.metadata);
      await this.#requestSpace(costBytes, costBytes);
      const isPinned = await this.#disk.session.pin(stored.folder);
      if (!isPinned || (await this.#disk.findDamage(stored, true))) continue;
      this.folder = stored.folder;
      return stored;
    }
    return null;
  }

  async #fetch(settings: FetchSettings): Promise<StoredEntry> {
    const { source: label, archive, sha256, version, bytes, isFolder, account, isInline, needsDigest } = this.#file;
    const draft = this.folder;
    const writer = isInline ? null : account;
    const { stallMs, avoid } = settings;
    await this.#disk.createDraft(draft, writer);
    const request = {
      kind: "fetch",
      label,
      archive,
      sha256,
      needsDigest,
      version,
      bytes,
      isFolder,
      stallMs,
      avoid,
      reservedBytes: this.#owner.reservedBytes(),
    } as const;
    const scan = await runFetcher(
      { request, folder: dataFolderOf(draft), account: writer, isInline, callbacks: this.#createCallbacks() },
      settings,
    );
    const stored = await this.#disk.finalizeDraft(draft, this.#file, scan, writer);
    this.#abortController.signal.throwIfAborted();
    await this.#disk.publish(draft, stored, this.#file.reader);
    this.folder = stored.folder;
    return stored;
  }

  #createCallbacks(): FetcherCallbacks {
    return {
      signal: this.#abortController.signal,
      requestSpace: (minBytes, maxBytes) => this.#requestSpace(minBytes, maxBytes),
      nextRoute: async (lastWasRefused) => {
        this.#abortController.signal.throwIfAborted();
        if (lastWasRefused) this.#refusedRoutes.add(this.#lastRouteJson);
        const route = this.#owner.routes().find((each) => !this.#refusedRoutes.has(JSON.stringify(each))) ?? null;
        this.#lastRouteJson = JSON.stringify(route);
        return route;
      },
      progress: (receivedBytes = this.receivedBytes) => {
        this.#owner.onBytesReceived(Math.max(receivedBytes - this.receivedBytes, 0));
        this.receivedBytes = receivedBytes;
        this.progressedAtMs = performance.now();
        this.#delayReason = null;
      },
      onRetry: (reason) => {
        this.#delayReason = `trying again after: ${reason}`;
        this.#owner.onRetry(reason);
      },
    };
  }

  #requestSpace(minBytes: number, maxBytes: number): Promise<number> {
    const grant = deferred<number>();
    this.#spaceGrant = grant;
    this.#owner.requestSpace(minBytes, maxBytes);
    return unlessAborted(grant.promise, this.#abortController.signal);
  }
}
