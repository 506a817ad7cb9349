// The cache's state machine: events in, effects out, with no I/O and no clock. entry-store.ts carries out the effects.

import { CACHE_ENTRY_STATES } from "../model/files/cache-stats.ts";
import { assert, assertDefined } from "../util/assert.ts";
import { LinkedSet } from "./linked-set.ts";
import {
  acceptsNewHolders,
  FREEING_STATES,
  HELD_STATES,
  ENTRY_TRANSITIONS,
  type EntryEvent,
  type EntryLifecycleState,
} from "./transitions.ts";

/** One copy of a file. Each download gets a new entry, so its late events never affect a later download of the key. */
export interface TrackedEntry {
  readonly key: string;
  state: EntryLifecycleState;
  /** The space reserved for the entry: what it has on the disk, or may write. */
  bytes: number;
  /** The reservation that the entry waits for, if it waits. */
  spaceRequest: SpaceRequest | null;
  readonly holders: Set<LeaseHolder>;
}

/** Both sizes are totals for the entry. Anything above `minBytes` is granted only if that needs no eviction. */
export interface SpaceRequest {
  minBytes: number;
  maxBytes: number;
}

/** A task attempt. It asks for all of its files at once, so that the cache can tell waiting tasks from running ones. */
export interface LeaseHolder {
  readonly id: string;
  readonly requests: EntryRequest[];
  /** The entries, in the order of `requests`. Empty while the holder is preempted to break a deadlock. */
  entries: TrackedEntry[];
  /** How many of the entries are not LOCALIZED yet. */
  missingCount: number;
}

export interface EntryRequest {
  key: string;
  /** The entry's size, as far as that is known before the download. */
  bytes: number;
}

export type CacheEvent =
  | { kind: "request"; holder: string; requests: EntryRequest[] }
  | { kind: "release"; holder: string }
  | { kind: "recover"; key: string; bytes: number }
  | ({ kind: "needSpace"; entry: TrackedEntry } & SpaceRequest)
  | { kind: "finish"; entry: TrackedEntry; bytes: number }
  | { kind: "fail" | "invalidate" | "delete"; entry: TrackedEntry }
  /** Evicts entries that have no holder, until this many bytes are being freed. */
  | { kind: "reclaim"; bytes: number };

export type CacheEffect =
  /** Entering DOWNLOADING starts a transfer, CANCELLING stops it, and FAILED or DELETING removes the entry's files. */
  | {
      kind: "transition";
      entry: TrackedEntry;
      from: EntryLifecycleState;
      to: EntryLifecycleState;
      event: EntryEvent;
    }
  | { kind: "spaceGranted"; entry: TrackedEntry }
  | { kind: "ready"; holder: LeaseHolder }
  /** The holder has lost its leases. `failed` is null if the holder's files would not fit even in an empty cache. */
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
  /** The entry that a new request for each key would get. */
  readonly #current = new Map<string, TrackedEntry>();
  /** The holders, in the order of their requests. */
  readonly #holders = new Map<string, LeaseHolder>();
  /** The evictable entries, least recently used first, so that an eviction never has to search. */
  readonly #idle = new LinkedSet<TrackedEntry>();
  readonly #unstarted = new Set<TrackedEntry>();
  readonly #waitingForSpace = new Set<TrackedEntry>();
  readonly #effects: CacheEffect[] = [];
  /**
   * The entries that the current event has affected. Checking only these keeps an event's cost independent of the
   * cache's size.
   */
  readonly #affected: TrackedEntry[] = [];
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

  /** Why an entry's space request has not been granted. */
  waitReasonOf({ state }: TrackedEntry): "turn" | "space" {
    return state === "INIT" && this.totals.DOWNLOADING.entries >= this.#limits.maxTransfers ? "turn" : "space";
  }

  handle(event: CacheEvent): CacheEffect[] {
    this.#apply(event);
    this.#allocateSpace();
    while (this.#isDeadlocked()) {
      this.#breakDeadlock();
      this.#allocateSpace();
    }
    this.#assertInvariants();
    return this.#effects.splice(0);
  }

  #assertInvariants(): void {
    for (const { state, holders } of this.#affected.splice(0)) {
      if (HELD_STATES.includes(state))
        assert(holders.size > 0, "a waiting, downloading or retired entry has a holder");
      else if (state !== "LOCALIZED") assert(holders.size === 0, "no task holds an entry that is being removed");
    }
    const { INIT, DOWNLOADING, LOCALIZED } = this.totals;
    assert(INIT.entries === this.#unstarted.size, "every entry in INIT is queued to start");
    assert(DOWNLOADING.entries <= this.#limits.maxTransfers, "downloads stay within their limit");
    assert(DOWNLOADING.entries >= this.#waitingForSpace.size, "only a download waits for more space");
    assert(isAtMost(this.#idleBytes, LOCALIZED.bytes), "only localized entries are evictable");
  }

  #apply(event: CacheEvent): void {
    switch (event.kind) {
      case "request":
        return this.#addHolder(event.holder, event.requests);
      case "release":
        return this.#removeHolder(this.#holders.get(event.holder));
      case "recover":
        return this.#recover(event);
      case "needSpace":
        return this.#queueSpaceRequest(event.entry, event);
      case "finish":
        if (event.entry.state === "DOWNLOADING")
          this.#resize(event.entry, Math.min(event.bytes, event.entry.bytes));
        return this.#transition(event.entry, "finish");
      case "reclaim":
        return this.#reclaim(event.bytes);
      case "fail":
      case "invalidate":
      case "delete":
        return this.#transition(event.entry, event.kind);
      default:
        return event satisfies never;
    }
  }

  #addHolder(id: string, requests: EntryRequest[]): void {
    if (this.#holders.has(id)) return;
    const holder = { id, requests, entries: [], missingCount: 1 };
    this.#holders.set(id, holder);
    const bytesByKey = new Map(requests.map(({ key, bytes }) => [key, bytes]));
    const totalBytes = [...bytesByKey.values()].reduce((sum, bytes) => sum + bytes, 0);
    if (totalBytes > this.#limits.budgetBytes) this.#refuse(holder, null);
    else this.#attachHolder(holder);
  }

  #recover(found: EntryRequest): void {
    if (this.#current.has(found.key)) return;
    const entry = this.#create(found);
    this.#resize(entry, found.bytes);
    this.#transition(entry, "recover");
    this.#reclaim(this.usedBytes - this.#limits.budgetBytes); // An earlier process may have had a larger budget.
  }

  #queueSpaceRequest(entry: TrackedEntry, { minBytes, maxBytes }: SpaceRequest): void {
    if (entry.state !== "DOWNLOADING") return;
    entry.spaceRequest = { minBytes, maxBytes };
    this.#waitingForSpace.add(entry);
  }

  /** The only place where an entry's state changes, so every change is one that the table allows. */
  #transition(entry: TrackedEntry, event: EntryEvent): void {
    const from = entry.state;
    const to = ENTRY_TRANSITIONS[from][event];
    // A late or repeated event is normal. The events that this class raises itself are never late.
    if (event === "start" || event === "recover" || event === "evict")
      assert(to !== null, "the cache starts, recovers or evicts an entry only in a state that allows it");
    this.#affected.push(entry);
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
    assert(!this.#current.has(key), "a key has one current entry");
    const entry: TrackedEntry = {
      key,
      state: "INIT",
      bytes: 0,
      spaceRequest: { minBytes: bytes, maxBytes: bytes },
      holders: new Set(),
    };
    this.#adjustTotals(entry, 1);
    this.#current.set(key, entry);
    this.#unstarted.add(entry);
    return entry;
  }

  #attachHolder(holder: LeaseHolder): void {
    holder.entries = holder.requests.map((request) => this.#current.get(request.key) ?? this.#create(request));
    // The count starts at 1, so that the final `#countArrival` readies a holder whose entries are all LOCALIZED
    // already.
    holder.missingCount = 1;
    for (const entry of new Set(holder.entries)) {
      assert(acceptsNewHolders(entry.state), "a new lease is on a current entry");
      entry.holders.add(holder);
      this.#updateIdleness(entry);
      if (entry.state !== "LOCALIZED") holder.missingCount++;
    }
    this.#countArrival(holder);
  }

  #countArrival(holder: LeaseHolder): void {
    assert(holder.missingCount > 0, "a holder becomes ready once");
    holder.missingCount--;
    if (holder.missingCount === 0) this.#effects.push({ kind: "ready", holder });
  }

  #detachHolder(holder: LeaseHolder): void {
    for (const entry of new Set(holder.entries.splice(0))) {
      entry.holders.delete(holder);
      if (entry.holders.size === 0) this.#transition(entry, "abandon");
    }
  }

  /** Releases a holder's entries, and lets one preempted holder try again. */
  #removeHolder(holder: LeaseHolder | undefined): void {
    if (!holder || !this.#holders.has(holder.id)) return;
    this.#holders.delete(holder.id);
    this.#detachHolder(holder);
    const preempted = [...this.#holders.values()].find(
      ({ entries, missingCount }) => entries.length === 0 && missingCount > 0,
    );
    if (preempted) this.#attachHolder(preempted);
  }

  #refuse(holder: LeaseHolder, failed: TrackedEntry | null): void {
    this.#effects.push({ kind: "refused", holder, failed });
    this.#removeHolder(holder);
  }

  /**
   * Grants space requests, those of running downloads first, and evicts idle entries to make room. An entry that cannot
   * fit until some task ends is skipped, and causes no eviction.
   */
  #allocateSpace(): void {
    const { budgetBytes, maxTransfers } = this.#limits;
    for (const queue of [this.#waitingForSpace, this.#unstarted]) {
      for (const entry of queue) {
        if (entry.state === "INIT" && this.totals.DOWNLOADING.entries >= maxTransfers) return;
        const { minBytes, maxBytes } = assertDefined(entry.spaceRequest, "a queued entry has a space request");
        const availableBytes = budgetBytes - this.usedBytes + entry.bytes;
        if (minBytes > budgetBytes) {
          for (const holder of Array.from(entry.holders)) this.#refuse(holder, null);
          return this.#allocateSpace();
        }
        if (minBytes <= availableBytes) {
          this.#grant(entry, Math.max(Math.min(maxBytes, availableBytes), minBytes, entry.bytes));
        } else if (minBytes <= availableBytes + this.#bytesBeingFreed + this.#idleBytes) {
          return this.#reclaim(minBytes - availableBytes);
        }
      }
    }
  }

  #grant(entry: TrackedEntry, bytes: number): void {
    const isGrowing = bytes > entry.bytes;
    this.#resize(entry, bytes);
    assert(!isGrowing || isAtMost(this.usedBytes, this.#limits.budgetBytes), "space is granted within the budget");
    if (entry.state === "INIT") return this.#transition(entry, "start");
    entry.spaceRequest = null;
    this.#waitingForSpace.delete(entry);
    this.#effects.push({ kind: "spaceGranted", entry });
  }

  #reclaim(bytes: number): void {
    while (this.#bytesBeingFreed < bytes) {
      const entry = this.#idle.oldest;
      if (!entry) return;
      assert(entry.holders.size === 0, "a leased entry is never evicted");
      this.#transition(entry, "evict");
    }
  }

  /**
   * Whether entries wait for space that nothing will free: no download can go on, nothing is being removed, and no
   * task runs.
   */
  #isDeadlocked(): boolean {
    if (this.#unstarted.size + this.#waitingForSpace.size === 0) return false;
    if (this.totals.DOWNLOADING.entries > this.#waitingForSpace.size) return false;
    if (FREEING_STATES.some((state) => this.totals[state].entries > 0)) return false;
    return this.#attachedHolders().every(({ missingCount }) => missingCount > 0);
  }

  /** Preempts the latest holder, or refuses it if it is the only one. */
  #breakDeadlock(): void {
    const holders = this.#attachedHolders();
    const latest = assertDefined(holders.at(-1), "an entry that waits for space has a holder");
    if (holders.length === 1) this.#refuse(latest, null);
    else this.#detachHolder(latest);
  }

  #attachedHolders(): LeaseHolder[] {
    return [...this.#holders.values()].filter(({ entries }) => entries.length > 0);
  }

  get #bytesBeingFreed(): number {
    return FREEING_STATES.reduce((sum, state) => sum + this.totals[state].bytes, 0);
  }

  #updateIdleness(entry: TrackedEntry): void {
    if (entry.state === "LOCALIZED" && entry.holders.size === 0) {
      const wasAdded = this.#idle.add(entry);
      if (wasAdded) this.#idleBytes += entry.bytes;
    } else {
      const wasRemoved = this.#idle.delete(entry);
      if (wasRemoved) this.#idleBytes -= entry.bytes;
    }
  }

  #resize(entry: TrackedEntry, bytes: number): void {
    assert(entry.state === "INIT" || entry.state === "DOWNLOADING", "an entry's size is fixed once it is complete");
    this.totals[entry.state].bytes += bytes - entry.bytes;
    entry.bytes = bytes;
  }

  #adjustTotals({ state, bytes }: TrackedEntry, sign: 1 | -1): void {
    const total = this.totals[state];
    total.entries += sign;
    total.bytes += sign * bytes;
    assert(total.entries >= 0 && isAtMost(0, total.bytes), "a state's totals are never negative");
    assert(total.entries > 0 || isAtMost(total.bytes, 0), "a state with no entries has no bytes");
  }
}

/** Ignores differences below one byte, because a budget need not be whole, and sums of fractions are rounded. */
function isAtMost(bytes: number, limitBytes: number): boolean {
  return bytes < limitBytes + 1;
}
