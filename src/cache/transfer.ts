import { deferred, unlessAborted, type Deferred } from "../util/deferred.ts";
import { formatBytes } from "../util/text.ts";
import { dataOf, type CacheDisk, type Stored } from "./disk.ts";
import type { FetchLink, Route } from "./fetcher/protocol.ts";
import { runErrand } from "./fetchers.ts";
import type { Need, ProbeSettings } from "./needs.ts";
import { costOf } from "./survey.ts";

/** The cache, as a transfer sees it. */
export interface TransferOwner {
  roomBytes(): number;
  /** It answers by calling `roomGranted`, perhaps at once. */
  askForRoom(least: number, most: number): void;
  /** Those of the jobs that wait for it now. */
  routes(): Route[];
  /** Whether this is an earlier copy of its own, on its way out. */
  knows(folder: string): boolean;
  received(bytes: number): void;
  retrying(reason: string): void;
}

/** One download. It belongs to no task: it uses whichever waiter's credentials work. */
export class Transfer {
  /** What must be removed if it does not end as an entry. */
  folder: string;
  receivedBytes = 0;
  progressedAtMs = performance.now();
  readonly #need: Need;
  readonly #disk: CacheDisk;
  readonly #owner: TransferOwner;
  readonly #stopper = new AbortController();
  readonly #refused = new Set<string>();
  #route = "";
  #room: Deferred<number> | undefined;
  #setback: string | null = null;

  constructor(need: Need, disk: CacheDisk, owner: TransferOwner) {
    this.#need = need;
    this.#disk = disk;
    this.#owner = owner;
    this.folder = disk.newDraft();
  }

  /** Completes "Waiting for NAME: …". */
  describe(): string {
    const { bytes } = this.#need;
    const share = bytes ? ` of ${formatBytes(bytes)} (${Math.floor((100 * this.receivedBytes) / bytes)}%)` : "";
    return `${formatBytes(this.receivedBytes)}${share} downloaded${this.#setback ? `; ${this.#setback}` : ""}`;
  }

  roomGranted(): void {
    this.progressedAtMs = performance.now();
    this.#room?.resolve(this.#owner.roomBytes());
  }

  cancel(): void {
    this.#stopper.abort();
  }

  /** When this settles, nothing is writing any more. */
  async run(settings: ProbeSettings): Promise<Stored> {
    const { signal } = this.#stopper;
    const leave = await this.#disk.run.takeTurn(
      this.#need.key,
      signal,
      () => (this.#setback = "another run is fetching it"),
    );
    try {
      return (await this.#adopt()) ?? (await this.#fetch(settings));
    } finally {
      await leave();
    }
  }

  /** Another local run may have fetched it since this one looked at the disk. */
  async #adopt(): Promise<Stored | null> {
    for (const stored of await this.#disk.find(this.#need.key)) {
      if (this.#owner.knows(stored.folder)) continue;
      await this.#askForRoom(costOf(stored.note), costOf(stored.note));
      if (!(await this.#disk.run.pin(stored.folder)) || (await this.#disk.faultOf(stored, true))) continue;
      this.folder = stored.folder;
      return stored;
    }
    return null;
  }

  async #fetch(settings: ProbeSettings): Promise<Stored> {
    const { source: label, archive, sha256, version, bytes, isFolder, account, isInline, needsDigest } = this.#need;
    const [draft, writer] = [this.folder, isInline ? null : account];
    const { stallMs, avoid } = settings;
    await this.#disk.prepare(draft, writer);
    const order = {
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
    const found = await runErrand(
      { order, folder: dataOf(draft), account: writer, isInline, link: this.#link() },
      settings,
    );
    const stored = await this.#disk.seal(draft, this.#need, found, writer);
    this.#stopper.signal.throwIfAborted();
    await this.#disk.publish(draft, stored, this.#need.reader);
    this.folder = stored.folder;
    return stored;
  }

  #link(): FetchLink {
    return {
      signal: this.#stopper.signal,
      room: (least, most) => this.#askForRoom(least, most),
      route: async (lastWasRefused) => {
        this.#stopper.signal.throwIfAborted();
        if (lastWasRefused) this.#refused.add(this.#route);
        const route = this.#owner.routes().find((each) => !this.#refused.has(JSON.stringify(each))) ?? null;
        this.#route = JSON.stringify(route);
        return route;
      },
      progress: (receivedBytes = this.receivedBytes) => {
        this.#owner.received(Math.max(receivedBytes - this.receivedBytes, 0));
        [this.receivedBytes, this.progressedAtMs, this.#setback] = [receivedBytes, performance.now(), null];
      },
      retrying: (reason) => {
        this.#setback = `trying again after: ${reason}`;
        this.#owner.retrying(reason);
      },
    };
  }

  #askForRoom(least: number, most: number): Promise<number> {
    const room = (this.#room = deferred<number>());
    this.#owner.askForRoom(least, most);
    return unlessAborted(room.promise, this.#stopper.signal);
  }
}
