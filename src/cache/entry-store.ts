// Carries out what the books decide, and tells them what came of it.

import { setTimeout as sleep } from "node:timers/promises";
import type { CacheStats } from "../model/cache.ts";
import { deferred, Gate, type Deferred } from "../util/deferred.ts";
import { fromFailure, HowdahError, messageOf, toFailure, type Failure } from "../model/errors.ts";
import { MiB } from "../model/limits.ts";
import { formatSize } from "../util/units.ts";
import type { RepeatLog } from "../system/repeat-log.ts";
import { CacheBooks, type Bounds, type Effect, type Entry, type Event } from "./state.ts";
import type { CacheDisk, Stored } from "./disk.ts";
import type { Label, Need, ProbeSettings } from "./needs.ts";
import { costOf } from "./survey.ts";
import { Transfer } from "./transfer.ts";

const MAX_REMOVALS = 2;
const REMOVAL_PAUSES_MS = [1000, 10_000];
/** From this size on, it is worth sending a task to where its file is. */
const LARGE_BYTES = MiB;

export interface ShelfOptions extends Bounds, ProbeSettings {
  log: { info(facts: object, message: string): void };
  repeats: RepeatLog;
  /** With 0 when the last copy goes. */
  onHint?: (hint: string, bytes: number) => void;
}

/** What the books need not know of an entry. */
export interface Item {
  label: Label;
  /** While it is DOWNLOADING or CANCELLING, and after that if it left a draft. */
  transfer?: Transfer;
  stored?: Stored;
  failure?: Failure;
  /** Resolves once the books have heard of its transfer's end. */
  ending?: Promise<void>;
}

/** A download failed, and this is the key that it was for. */
export class TransferFailed extends HowdahError {
  key = "";
}

export class Shelf {
  readonly books: CacheBooks;
  /** Every entry that has been started or recovered, and is not yet gone. */
  readonly items = new Map<Entry, Item>();
  readonly totals: CacheStats["totals"] = {
    hits: 0,
    misses: 0,
    evictions: 0,
    failures: 0,
    cancellations: 0,
    downloadedBytes: 0,
  };
  /** The large entries, by what a tracker knows them by. */
  readonly hints = new Map<string, Set<Entry>>();
  readonly transfers = new Map<Entry, Transfer>();
  readonly #disk: CacheDisk;
  readonly #options: ShelfOptions;
  readonly #waiters = new Map<string, { needs: Need[]; outcome: Deferred<Entry[]> }>();
  readonly #chores = new Set<Promise<void>>();
  readonly #removals = new Gate(MAX_REMOVALS);
  /** Of the entries in the books, and of those being removed. */
  readonly #folders = new Set<string>();
  #recovered: Stored | undefined;

  constructor(disk: CacheDisk, options: ShelfOptions) {
    this.#disk = disk;
    this.#options = options;
    this.books = new CacheBooks(options);
  }

  /** Whatever comes of it, it must be followed by `release`. */
  request(holder: string, needs: Need[]): Promise<Entry[]> {
    const outcome = deferred<Entry[]>();
    for (const { key } of needs) this.totals[this.books.entryFor(key)?.state === "LOCALIZED" ? "hits" : "misses"]++;
    this.#waiters.set(holder, { needs, outcome });
    // An archive may unpack to less than its own size, so only a plain file's is sure to be needed.
    const wants = needs.map(({ key, bytes, archive }) => ({
      key,
      bytes: costOf({ bytes: archive === "tar" ? 0 : (bytes ?? 0), items: 1 }),
    }));
    this.handle({ kind: "request", holder, wants });
    return outcome.promise;
  }

  release(holder: string): void {
    this.#waiters.delete(holder);
    this.handle({ kind: "release", holder });
  }

  /** The longest unused must come first. */
  recover(stored: Stored): void {
    if (this.books.entryFor(stored.note.key)) return this.discard(stored.folder);
    this.#recovered = stored;
    this.#folders.add(stored.folder);
    this.handle({ kind: "recover", key: stored.note.key, bytes: costOf(stored.note) });
  }

  /** For a folder that is in nobody's books. */
  discard(folder: string): void {
    this.#doChore(this.#remove(folder));
  }

  /** For one that is not started yet. */
  needFor({ key, holders }: Entry): Need {
    const [holder] = holders;
    return this.#waiters.get(holder!.id)!.needs.find((need) => need.key === key)!;
  }

  handle(event: Event): void {
    for (const effect of this.books.handle(event)) this.#carryOut(effect);
  }

  /** Resolves when nothing is being removed or cancelled.  */
  async settled(): Promise<void> {
    while (this.#chores.size > 0) await Promise.all(this.#chores);
  }

  #carryOut(effect: Effect): void {
    if (effect.kind === "transition") return this.#transition(effect);
    if (effect.kind === "room") return this.transfers.get(effect.entry)?.roomGranted();
    const { needs, outcome } = this.#waiters.get(effect.holder.id)!;
    if (effect.kind === "ready") return outcome.resolve([...effect.holder.entries]);
    if (!effect.failed) return outcome.reject(doesNotFit(needs, this.#options.budgetBytes));
    const { code, message, ...details } = this.items.get(effect.failed)!.failure!;
    outcome.reject(Object.assign(new TransferFailed(code, message, details), { key: effect.failed.key }));
  }

  #transition({ entry, from, to, event }: Effect & { kind: "transition" }): void {
    if (event === "recover") this.items.set(entry, { label: this.#recovered!.note, stored: this.#recovered! });
    else if (event === "start") this.#start(entry);
    const item = this.items.get(entry);
    if (event !== "recover")
      this.#options.log.info(
        { entry: entry.key.slice(0, 12), source: item?.label.source, from, to, event },
        "cache entry changed",
      );
    if (event === "evict") this.totals.evictions++;
    if (to === "GONE") return void this.items.delete(entry);
    if (to === "LOCALIZED" || from === "LOCALIZED") this.#hint(entry, item!.label.hint, to === "LOCALIZED");
    if (to === "CANCELLING") {
      this.totals.cancellations++;
      item!.transfer?.cancel();
      this.#doChore(item!.ending!);
    } else if (to === "FAILED" || to === "DELETING") {
      const folder = item!.stored?.folder ?? item!.transfer!.folder;
      this.#doChore(this.#remove(folder).then(() => this.handle({ kind: "delete", entry })));
    }
  }

  #start(entry: Entry): void {
    const need = this.needFor(entry);
    const { key, hint, source, visibility, user } = need;
    const transfer = new Transfer(need, this.#disk, {
      roomBytes: () => entry.bytes,
      askForRoom: (least, most) => this.handle({ kind: "needRoom", entry, least, most }),
      routes: () =>
        [...entry.holders].flatMap(
          ({ id }) => this.#waiters.get(id)!.needs.find((each) => each.key === key)!.route,
        ),
      knows: (folder) => this.#folders.has(folder),
      received: (bytes) => (this.totals.downloadedBytes += bytes),
      retrying: (reason) => this.#options.repeats.warn({ source, reason }, "a download will be tried again"),
    });
    const item: Item = { label: { key, hint, source, visibility, user }, transfer };
    this.items.set(entry, item);
    this.transfers.set(entry, transfer);
    // However the transfer ends, the books hear of it exactly once. Nothing else can leave an entry DOWNLOADING.
    const ending = transfer.run(this.#options).then(
      (stored): Event => {
        this.#folders.add(stored.folder);
        Object.assign(item, { stored, transfer: undefined }); // With it go the credentials.
        return { kind: "finish", entry, bytes: costOf(stored.note) };
      },
      (error: unknown): Event => {
        if (entry.state === "DOWNLOADING") this.#noteFailure(item, error);
        return { kind: "fail", entry };
      },
    );
    item.ending = ending.then((event) => {
      this.transfers.delete(entry);
      this.handle(event);
    });
  }

  #noteFailure(item: Item, error: unknown): void {
    item.failure = toFailure(error);
    this.totals.failures++;
    this.#options.repeats.warn({ source: item.label.source, reason: item.failure.message }, "a download failed");
  }

  /** One that cannot be removed leaves the books all the same, or tasks would wait for its room for ever. */
  async #remove(folder: string): Promise<void> {
    this.#folders.add(folder);
    for (const pauseMs of [...REMOVAL_PAUSES_MS, null]) {
      try {
        await this.#removals.pass(() => this.#disk.remove(folder));
        break;
      } catch (error) {
        if (pauseMs !== null) await sleep(pauseMs);
        else this.#options.repeats.warn({ reason: messageOf(error) }, "a cache entry could not be removed");
      }
    }
    this.#folders.delete(folder);
  }

  #hint(entry: Entry, hint: string, isThere: boolean): void {
    if (entry.bytes < LARGE_BYTES) return;
    const copies = this.hints.get(hint) ?? new Set();
    if (isThere) this.hints.set(hint, copies.add(entry));
    else if (copies.delete(entry) && copies.size === 0) this.hints.delete(hint);
    if (isThere || copies.size === 0) this.#options.onHint?.(hint, isThere ? entry.bytes : 0);
  }

  #doChore(work: Promise<void>): void {
    const chore = work.finally(() => this.#chores.delete(chore));
    this.#chores.add(chore);
  }
}

function doesNotFit(needs: Need[], budgetBytes: number): HowdahError {
  const names =
    needs.length === 1 ? `${needs[0]!.source} does` : `The job's ${needs.length} files, together and unpacked, do`;
  return fromFailure({
    code: "CACHE_TOO_SMALL",
    message: `${names} not fit in the worker's cache, whose limit is ${formatSize(budgetBytes)}.`,
    remedy: "Ship less, or raise the limit: --cache-size on a worker, and HOWDAH_CACHE_SIZE for a local job.",
  });
}
