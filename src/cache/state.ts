// The cache's decisions: events in, effects out, with no I/O and no clock.

import { CACHE_ENTRY_STATES } from "../model/files/cache-stats.ts";
import { LinkedSet } from "./linked-set.ts";
import {
  acceptsNewHolders,
  FREEING_STATES,
  ENTRY_TRANSITIONS,
  type EntryEvent,
  type EntryLifecycleState,
} from "./transitions.ts";

/** Each download is an entry of its own, so news of an old one can never be taken for a new one's of the same key. */
export interface TrackedEntry {
  readonly key: string;
  state: EntryLifecycleState;
  /** What it has on the disk, or may write. */
  bytes: number;
  /** What it waits to be allowed in all: at least, and if there is room to spare. */
  spaceRequest: { least: number; most: number } | null;
  readonly holders: Set<LeaseHolder>;
}

/** A task. It asks for all of its files at once, so that tasks which each hold some can be told from those that run. */
export interface LeaseHolder {
  readonly id: string;
  readonly requests: EntryRequest[];
  /** In the order of `wants`. Empty while it stands aside. */
  entries: TrackedEntry[];
  /** How many of them are not there yet. */
  missingCount: number;
}

export interface EntryRequest {
  key: string;
  /** As far as is known beforehand. */
  bytes: number;
}

export type CacheEvent =
  | { kind: "request"; holder: string; requests: EntryRequest[] }
  | { kind: "release"; holder: string }
  | { kind: "recover"; key: string; bytes: number }
  | { kind: "needRoom"; entry: TrackedEntry; least: number; most: number }
  | { kind: "finish"; entry: TrackedEntry; bytes: number }
  | { kind: "fail" | "invalidate" | "delete"; entry: TrackedEntry }
  /** Evicts what nobody holds, until this much is on its way out. */
  | { kind: "reclaim"; bytes: number };

export type CacheEffect =
  /** To be DOWNLOADING is to start a transfer, to be CANCELLING to stop it, and FAILED or DELETING to remove its files. */
  | {
      kind: "transition";
      entry: TrackedEntry;
      from: EntryLifecycleState;
      to: EntryLifecycleState;
      event: EntryEvent;
    }
  | { kind: "room"; entry: TrackedEntry }
  | { kind: "ready"; holder: LeaseHolder }
  /** It holds nothing any more. Without an entry, its files do not fit even in an empty cache. */
  | { kind: "refused"; holder: LeaseHolder; failed: TrackedEntry | null };

export interface CacheLimits {
  budgetBytes: number;
  maxTransfers: number;
}

export class CacheState {
  readonly totals = Object.fromEntries(
    [...CACHE_ENTRY_STATES, "GONE"].map((state) => [state, { entries: 0, bytes: 0 }]),
  ) as Record<EntryLifecycleState, { entries: number; bytes: number }>;
  readonly #limits: CacheLimits;
  readonly #current = new Map<string, TrackedEntry>();
  /** In the order of their requests. */
  readonly #holders = new Map<string, LeaseHolder>();
  /** Only those that can be evicted, so that evicting never has to search. */
  readonly #idle = new LinkedSet<TrackedEntry>();
  readonly #unstarted = new Set<TrackedEntry>();
  readonly #waitingForSpace = new Set<TrackedEntry>();
  readonly #effects: CacheEffect[] = [];
  #idleBytes = 0;

  constructor(limits: CacheLimits) {
    this.#limits = limits;
  }

  get usedBytes(): number {
    return CACHE_ENTRY_STATES.reduce((sum, state) => sum + this.totals[state].bytes, 0);
  }

  entryFor(key: string): TrackedEntry | undefined {
    return this.#current.get(key);
  }

  holder(id: string): LeaseHolder | undefined {
    return this.#holders.get(id);
  }

  unstarted(): TrackedEntry[] {
    return [...this.#unstarted];
  }

  /** For an entry that asks for something. */
  waitReasonOf({ state }: TrackedEntry): "turn" | "room" {
    return state === "INIT" && this.totals.DOWNLOADING.entries >= this.#limits.maxTransfers ? "turn" : "room";
  }

  handle(event: CacheEvent): CacheEffect[] {
    this.#apply(event);
    do this.#allocateSpace();
    while (this.#breakDeadlock());
    return this.#effects.splice(0);
  }

  #apply(event: CacheEvent): void {
    switch (event.kind) {
      case "request": {
        if (this.#holders.has(event.holder)) return;
        const holder = { id: event.holder, requests: event.requests, entries: [], missingCount: 1 };
        this.#holders.set(holder.id, holder);
        const bytes = [...new Map(event.requests.map((request) => [request.key, request.bytes])).values()].reduce(
          (a, b) => a + b,
          0,
        );
        return bytes > this.#limits.budgetBytes ? this.#refuse(holder, null) : this.#attachHolder(holder);
      }
      case "release":
        return this.#removeHolder(this.#holders.get(event.holder));
      case "recover": {
        const earlier = this.#current.get(event.key);
        if (earlier) return;
        const entry = this.#create(event);
        this.#resize(entry, event.bytes);
        this.#transition(entry, "recover");
        return this.#reclaim(this.usedBytes - this.#limits.budgetBytes);
      }
      case "needRoom":
        if (event.entry.state !== "DOWNLOADING") return;
        event.entry.spaceRequest = { least: event.least, most: event.most };
        return void this.#waitingForSpace.add(event.entry);
      case "finish":
        if (event.entry.state === "DOWNLOADING")
          this.#resize(event.entry, Math.min(event.bytes, event.entry.bytes));
        return this.#transition(event.entry, "finish");
      case "reclaim":
        return this.#reclaim(event.bytes);
      default:
        return this.#transition(event.entry, event.kind);
    }
  }

  #transition(entry: TrackedEntry, event: EntryEvent): void {
    const [from, to] = [entry.state, ENTRY_TRANSITIONS[entry.state][event]];
    if (to !== null) {
      this.#adjustTotals(entry, -1);
      entry.state = to;
      if (to !== "GONE") this.#adjustTotals(entry, 1);
      this.#effects.push({ kind: "transition", entry, from, to, event });
      entry.spaceRequest = null;
      this.#unstarted.delete(entry);
      this.#waitingForSpace.delete(entry);
      if (!acceptsNewHolders(to) && this.#current.get(entry.key) === entry) this.#current.delete(entry.key);
    }
    this.#updateIdleness(entry);
    if (to === "LOCALIZED") for (const holder of entry.holders) this.#countArrival(holder);
    if (to === "FAILED") for (const holder of Array.from(entry.holders)) this.#refuse(holder, entry);
    if (to === "RETIRED" && entry.holders.size === 0) this.#transition(entry, "abandon");
  }

  #create({ key, bytes }: EntryRequest): TrackedEntry {
    const entry: TrackedEntry = {
      key,
      state: "INIT",
      bytes: 0,
      spaceRequest: { least: bytes, most: bytes },
      holders: new Set(),
    };
    this.#adjustTotals(entry, 1);
    this.#current.set(key, entry);
    this.#unstarted.add(entry);
    return entry;
  }

  #attachHolder(holder: LeaseHolder): void {
    holder.entries = holder.requests.map((request) => this.#current.get(request.key) ?? this.#create(request));
    holder.missingCount = 1;
    for (const entry of new Set(holder.entries)) {
      entry.holders.add(holder);
      this.#updateIdleness(entry);
      if (entry.state !== "LOCALIZED") holder.missingCount++;
    }
    this.#countArrival(holder);
  }

  #countArrival(holder: LeaseHolder): void {
    if (--holder.missingCount === 0) this.#effects.push({ kind: "ready", holder });
  }

  #detachHolder(holder: LeaseHolder): void {
    for (const entry of holder.entries.splice(0)) {
      if (entry.holders.delete(holder) && entry.holders.size === 0) this.#transition(entry, "abandon");
    }
  }

  /** Each holder that leaves lets one that stood aside try again. */
  #removeHolder(holder: LeaseHolder | undefined): void {
    if (!holder || !this.#holders.delete(holder.id)) return;
    this.#detachHolder(holder);
    const next = [...this.#holders.values()].find(
      ({ entries, missingCount }) => entries.length === 0 && missingCount > 0,
    );
    if (next) this.#attachHolder(next);
  }

  #refuse(holder: LeaseHolder, failed: TrackedEntry | null): void {
    this.#effects.push({ kind: "refused", holder, failed });
    this.#removeHolder(holder);
  }

  /** Transfers under way come first. One that cannot fit until some task ends is passed over, and costs no eviction. */
  #allocateSpace(): void {
    const { budgetBytes, maxTransfers } = this.#limits;
    for (const queue of [this.#waitingForSpace, this.#unstarted]) {
      for (const entry of queue) {
        if (entry.state === "INIT" && this.totals.DOWNLOADING.entries >= maxTransfers) return;
        const { least, most } = entry.spaceRequest!;
        const room = budgetBytes - this.usedBytes + entry.bytes;
        if (least > budgetBytes) {
          for (const holder of Array.from(entry.holders)) this.#refuse(holder, null);
          return this.#allocateSpace();
        }
        if (least <= room) this.#grant(entry, Math.max(Math.min(most, room), least, entry.bytes));
        else if (least <= room + this.#bytesBeingFreed + this.#idleBytes) return this.#reclaim(least - room);
      }
    }
  }

  #grant(entry: TrackedEntry, bytes: number): void {
    this.#resize(entry, bytes);
    if (entry.state === "INIT") return this.#transition(entry, "start");
    entry.spaceRequest = null;
    this.#waitingForSpace.delete(entry);
    this.#effects.push({ kind: "room", entry });
  }

  #reclaim(bytes: number): void {
    for (let entry; this.#bytesBeingFreed < bytes && (entry = this.#idle.oldest);) this.#transition(entry, "evict");
  }

  /** If all that hold anything wait for room, none would ever end. So the latest stands aside, or the only one fails. */
  #breakDeadlock(): boolean {
    if (
      this.#unstarted.size + this.#waitingForSpace.size === 0 ||
      this.totals.DOWNLOADING.entries > this.#waitingForSpace.size
    )
      return false;
    if (FREEING_STATES.some((state) => this.totals[state].entries > 0)) return false;
    const holding = [...this.#holders.values()].filter(({ entries }) => entries.length > 0);
    if (holding.some(({ missingCount }) => missingCount === 0)) return false;
    if (holding.length === 1) this.#refuse(holding[0]!, null);
    else this.#detachHolder(holding.at(-1)!);
    return true;
  }

  get #bytesBeingFreed(): number {
    return FREEING_STATES.reduce((sum, state) => sum + this.totals[state].bytes, 0);
  }

  #updateIdleness(entry: TrackedEntry): void {
    const isIdle = entry.state === "LOCALIZED" && entry.holders.size === 0;
    if (isIdle ? this.#idle.add(entry) : this.#idle.delete(entry))
      this.#idleBytes += isIdle ? entry.bytes : -entry.bytes;
  }

  #resize(entry: TrackedEntry, bytes: number): void {
    this.totals[entry.state].bytes += bytes - entry.bytes;
    entry.bytes = bytes;
  }

  #adjustTotals({ state, bytes }: TrackedEntry, sign: 1 | -1): void {
    this.totals[state].entries += sign;
    this.totals[state].bytes += sign * bytes;
  }
}
