// The cache's decisions: events in, effects out, with no I/O and no clock.

import { ENTRY_STATES } from "../model/cache.ts";
import { LinkedSet } from "./linked-set.ts";
import { isCurrent, LEAVING_STATES, TRANSITIONS, type EntryEvent, type State } from "./transitions.ts";

/** Each download is an entry of its own, so news of an old one can never be taken for a new one's of the same key. */
export interface Entry {
  readonly key: string;
  state: State;
  /** What it has on the disk, or may write. */
  bytes: number;
  /** What it waits to be allowed in all: at least, and if there is room to spare. */
  asks: { least: number; most: number } | null;
  readonly holders: Set<Holder>;
}

/** A task. It asks for all of its files at once, so that tasks which each hold some can be told from those that run. */
export interface Holder {
  readonly id: string;
  readonly wants: Want[];
  /** In the order of `wants`. Empty while it stands aside. */
  entries: Entry[];
  /** How many of them are not there yet. */
  lacks: number;
}

export interface Want {
  key: string;
  /** As far as is known beforehand. */
  bytes: number;
}

export type Event =
  | { kind: "request"; holder: string; wants: Want[] }
  | { kind: "release"; holder: string }
  | { kind: "recover"; key: string; bytes: number }
  | { kind: "needRoom"; entry: Entry; least: number; most: number }
  | { kind: "finish"; entry: Entry; bytes: number }
  | { kind: "fail" | "spoil" | "delete"; entry: Entry }
  /** Evicts what nobody holds, until this much is on its way out. */
  | { kind: "shed"; bytes: number };

export type Effect =
  /** To be DOWNLOADING is to start a transfer, to be CANCELLING to stop it, and FAILED or DELETING to remove its files. */
  | { kind: "transition"; entry: Entry; from: State; to: State; event: EntryEvent }
  | { kind: "room"; entry: Entry }
  | { kind: "ready"; holder: Holder }
  /** It holds nothing any more. Without an entry, its files do not fit even in an empty cache. */
  | { kind: "refused"; holder: Holder; failed: Entry | null };

export interface Bounds {
  budgetBytes: number;
  maxTransfers: number;
}

export class CacheBooks {
  readonly totals = Object.fromEntries(
    [...ENTRY_STATES, "GONE"].map((state) => [state, { entries: 0, bytes: 0 }]),
  ) as Record<State, { entries: number; bytes: number }>;
  readonly #bounds: Bounds;
  readonly #current = new Map<string, Entry>();
  /** In the order of their requests. */
  readonly #holders = new Map<string, Holder>();
  /** Only those that can be evicted, so that evicting never has to search. */
  readonly #idle = new LinkedSet<Entry>();
  readonly #unstarted = new Set<Entry>();
  readonly #outOfRoom = new Set<Entry>();
  readonly #effects: Effect[] = [];
  #idleBytes = 0;

  constructor(bounds: Bounds) {
    this.#bounds = bounds;
  }

  get usedBytes(): number {
    return ENTRY_STATES.reduce((sum, state) => sum + this.totals[state].bytes, 0);
  }

  entryFor(key: string): Entry | undefined {
    return this.#current.get(key);
  }

  holder(id: string): Holder | undefined {
    return this.#holders.get(id);
  }

  unstarted(): Entry[] {
    return [...this.#unstarted];
  }

  /** For an entry that asks for something. */
  obstacleFor({ state }: Entry): "turn" | "room" {
    return state === "INIT" && this.totals.DOWNLOADING.entries >= this.#bounds.maxTransfers ? "turn" : "room";
  }

  handle(event: Event): Effect[] {
    this.#apply(event);
    do this.#shareRoom();
    while (this.#breakDeadlock());
    return this.#effects.splice(0);
  }

  #apply(event: Event): void {
    switch (event.kind) {
      case "request": {
        if (this.#holders.has(event.holder)) return;
        const holder = { id: event.holder, wants: event.wants, entries: [], lacks: 1 };
        this.#holders.set(holder.id, holder);
        const bytes = [...new Map(event.wants.map((want) => [want.key, want.bytes])).values()].reduce(
          (a, b) => a + b,
          0,
        );
        return bytes > this.#bounds.budgetBytes ? this.#refuse(holder, null) : this.#take(holder);
      }
      case "release":
        return this.#dismiss(this.#holders.get(event.holder));
      case "recover": {
        const earlier = this.#current.get(event.key);
        if (earlier) return;
        const entry = this.#create(event);
        this.#resize(entry, event.bytes);
        this.#fire(entry, "recover");
        return this.#shed(this.usedBytes - this.#bounds.budgetBytes);
      }
      case "needRoom":
        if (event.entry.state !== "DOWNLOADING") return;
        event.entry.asks = { least: event.least, most: event.most };
        return void this.#outOfRoom.add(event.entry);
      case "finish":
        if (event.entry.state === "DOWNLOADING")
          this.#resize(event.entry, Math.min(event.bytes, event.entry.bytes));
        return this.#fire(event.entry, "finish");
      case "shed":
        return this.#shed(event.bytes);
      default:
        return this.#fire(event.entry, event.kind);
    }
  }

  #fire(entry: Entry, event: EntryEvent): void {
    const [from, to] = [entry.state, TRANSITIONS[entry.state][event]];
    if (to !== null) {
      this.#tally(entry, -1);
      entry.state = to;
      if (to !== "GONE") this.#tally(entry, 1);
      this.#effects.push({ kind: "transition", entry, from, to, event });
      entry.asks = null;
      this.#unstarted.delete(entry);
      this.#outOfRoom.delete(entry);
      if (!isCurrent(to) && this.#current.get(entry.key) === entry) this.#current.delete(entry.key);
    }
    this.#updateIdleness(entry);
    if (to === "LOCALIZED") for (const holder of entry.holders) this.#arrive(holder);
    if (to === "FAILED") for (const holder of Array.from(entry.holders)) this.#refuse(holder, entry);
    if (to === "RETIRED" && entry.holders.size === 0) this.#fire(entry, "abandon");
  }

  #create({ key, bytes }: Want): Entry {
    const entry: Entry = { key, state: "INIT", bytes: 0, asks: { least: bytes, most: bytes }, holders: new Set() };
    this.#tally(entry, 1);
    this.#current.set(key, entry);
    this.#unstarted.add(entry);
    return entry;
  }

  #take(holder: Holder): void {
    holder.entries = holder.wants.map((want) => this.#current.get(want.key) ?? this.#create(want));
    holder.lacks = 1;
    for (const entry of new Set(holder.entries)) {
      entry.holders.add(holder);
      this.#updateIdleness(entry);
      if (entry.state !== "LOCALIZED") holder.lacks++;
    }
    this.#arrive(holder);
  }

  #arrive(holder: Holder): void {
    if (--holder.lacks === 0) this.#effects.push({ kind: "ready", holder });
  }

  #letGo(holder: Holder): void {
    for (const entry of holder.entries.splice(0)) {
      if (entry.holders.delete(holder) && entry.holders.size === 0) this.#fire(entry, "abandon");
    }
  }

  /** Each holder that leaves lets one that stood aside try again. */
  #dismiss(holder: Holder | undefined): void {
    if (!holder || !this.#holders.delete(holder.id)) return;
    this.#letGo(holder);
    const next = [...this.#holders.values()].find(({ entries, lacks }) => entries.length === 0 && lacks > 0);
    if (next) this.#take(next);
  }

  #refuse(holder: Holder, failed: Entry | null): void {
    this.#effects.push({ kind: "refused", holder, failed });
    this.#dismiss(holder);
  }

  /** Transfers under way come first. One that cannot fit until some task ends is passed over, and costs no eviction. */
  #shareRoom(): void {
    const { budgetBytes, maxTransfers } = this.#bounds;
    for (const queue of [this.#outOfRoom, this.#unstarted]) {
      for (const entry of queue) {
        if (entry.state === "INIT" && this.totals.DOWNLOADING.entries >= maxTransfers) return;
        const { least, most } = entry.asks!;
        const room = budgetBytes - this.usedBytes + entry.bytes;
        if (least > budgetBytes) {
          for (const holder of Array.from(entry.holders)) this.#refuse(holder, null);
          return this.#shareRoom();
        }
        if (least <= room) this.#grant(entry, Math.max(Math.min(most, room), least, entry.bytes));
        else if (least <= room + this.#leavingBytes + this.#idleBytes) return this.#shed(least - room);
      }
    }
  }

  #grant(entry: Entry, bytes: number): void {
    this.#resize(entry, bytes);
    if (entry.state === "INIT") return this.#fire(entry, "start");
    entry.asks = null;
    this.#outOfRoom.delete(entry);
    this.#effects.push({ kind: "room", entry });
  }

  #shed(bytes: number): void {
    for (let entry; this.#leavingBytes < bytes && (entry = this.#idle.oldest);) this.#fire(entry, "evict");
  }

  /** If all that hold anything wait for room, none would ever end. So the latest stands aside, or the only one fails. */
  #breakDeadlock(): boolean {
    if (this.#unstarted.size + this.#outOfRoom.size === 0 || this.totals.DOWNLOADING.entries > this.#outOfRoom.size)
      return false;
    if (LEAVING_STATES.some((state) => this.totals[state].entries > 0)) return false;
    const holding = [...this.#holders.values()].filter(({ entries }) => entries.length > 0);
    if (holding.some(({ lacks }) => lacks === 0)) return false;
    if (holding.length === 1) this.#refuse(holding[0]!, null);
    else this.#letGo(holding.at(-1)!);
    return true;
  }

  get #leavingBytes(): number {
    return LEAVING_STATES.reduce((sum, state) => sum + this.totals[state].bytes, 0);
  }

  #updateIdleness(entry: Entry): void {
    const isIdle = entry.state === "LOCALIZED" && entry.holders.size === 0;
    if (isIdle ? this.#idle.add(entry) : this.#idle.delete(entry))
      this.#idleBytes += isIdle ? entry.bytes : -entry.bytes;
  }

  #resize(entry: Entry, bytes: number): void {
    this.totals[entry.state].bytes += bytes - entry.bytes;
    entry.bytes = bytes;
  }

  #tally({ state, bytes }: Entry, sign: 1 | -1): void {
    this.totals[state].entries += sign;
    this.totals[state].bytes += sign * bytes;
  }
}
