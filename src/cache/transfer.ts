import { deferred, unlessAborted, type Deferred } from "../util/deferred.ts";
import { formatBytes } from "../util/text.ts";
import { dataFolderOf, type CacheDisk, type StoredEntry } from "./disk.ts";
import type { FetcherCallbacks, SourceRoute } from "./fetcher/protocol.ts";
import { runFetcher } from "./run-fetcher.ts";
import type { ResolvedCacheFile, FetchSettings } from "./file-resolver.ts";
import { cacheCostBytesOf } from "./folder-scan.ts";

/** The cache, as a transfer sees it. */
export interface TransferOwner {
  roomBytes(): number;
  /** It answers by calling `roomGranted`, perhaps at once. */
  requestSpace(least: number, most: number): void;
  /** Those of the jobs that wait for it now. */
  routes(): SourceRoute[];
  /** Whether this is an earlier copy of its own, on its way out. */
  isTrackedFolder(folder: string): boolean;
  onBytesReceived(bytes: number): void;
  onRetry(reason: string): void;
}

/** One download. It belongs to no task: it uses whichever waiter's credentials work. */
export class CacheTransfer {
  /** What must be removed if it does not end as an entry. */
  folder: string;
  receivedBytes = 0;
  progressedAtMs = performance.now();
  readonly #file: ResolvedCacheFile;
  readonly #disk: CacheDisk;
  readonly #owner: TransferOwner;
  readonly #abortController = new AbortController();
  readonly #refusedRoutes = new Set<string>();
  #route = "";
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
    this.#spaceGrant?.resolve(this.#owner.roomBytes());
  }

  cancel(): void {
    this.#abortController.abort();
  }

  /** When this settles, nothing is writing any more. */
  async run(settings: FetchSettings): Promise<StoredEntry> {
    const { signal } = this.#abortController;
    const unlock = await this.#disk.session.acquireFetchLock(
      this.#file.key,
      signal,
      () => (this.#delayReason = "another run is fetching it"),
    );
    try {
      return (await this.#adoptExisting()) ?? (await this.#fetch(settings));
    } finally {
      await unlock();
    }
  }

  /** Another local run may have fetched it since this one looked at the disk. */
  async #adoptExisting(): Promise<StoredEntry | null> {
    for (const stored of await this.#disk.find(this.#file.key)) {
      if (this.#owner.isTrackedFolder(stored.folder)) continue;
      await this.#requestSpace(cacheCostBytesOf(stored.metadata), cacheCostBytesOf(stored.metadata));
      if (!(await this.#disk.session.pin(stored.folder)) || (await this.#disk.findDamage(stored, true))) continue;
      this.folder = stored.folder;
      return stored;
    }
    return null;
  }

  async #fetch(settings: FetchSettings): Promise<StoredEntry> {
    const { source: label, archive, sha256, version, bytes, isFolder, account, isInline, needsDigest } = this.#file;
    const [draft, writer] = [this.folder, isInline ? null : account];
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
      roomBytes: this.#owner.roomBytes(),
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
      requestSpace: (least, most) => this.#requestSpace(least, most),
      nextRoute: async (lastWasRefused) => {
        this.#abortController.signal.throwIfAborted();
        if (lastWasRefused) this.#refusedRoutes.add(this.#route);
        const route = this.#owner.routes().find((each) => !this.#refusedRoutes.has(JSON.stringify(each))) ?? null;
        this.#route = JSON.stringify(route);
        return route;
      },
      progress: (receivedBytes = this.receivedBytes) => {
        this.#owner.onBytesReceived(Math.max(receivedBytes - this.receivedBytes, 0));
        [this.receivedBytes, this.progressedAtMs, this.#delayReason] = [receivedBytes, performance.now(), null];
      },
      onRetry: (reason) => {
        this.#delayReason = `trying again after: ${reason}`;
        this.#owner.onRetry(reason);
      },
    };
  }

  #requestSpace(least: number, most: number): Promise<number> {
    const grant = (this.#spaceGrant = deferred<number>());
    this.#owner.requestSpace(least, most);
    return unlessAborted(grant.promise, this.#abortController.signal);
  }
}
