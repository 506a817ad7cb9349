import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CacheState } from "../../src/cache/state.ts";
import { ENTRY_TRANSITIONS } from "../../src/cache/transitions.ts";
import { seeded } from "../support/arbitraries.js";

const BOUNDS = { budgetBytes: 100, maxTransfers: 2 };
/** Each file's announced size and its real size. The last file fits in no cache. */
const FILES = [
  [10, 10],
  [1, 25],
  [30, 30],
  [1, 45],
  [20, 20],
  [5, 60],
  [40, 40],
  [1, 130],
];
const pick = ([...items], number) => items[number % items.length];

/** The model of everything outside CacheState: tasks, transfers and a disk, which learn only from its effects. */
class World {
  /** The bytes on disk, by entry. */
  disk = new Map();
  everyEntry = [];
  serial = 0;

  constructor() {
    this.restart();
  }

  restart() {
    const finished = [...this.disk].filter(([entry]) => entry.state === "LOCALIZED");
    Object.assign(this, { cacheState: new CacheState(BOUNDS), disk: new Map(), live: new Set(), everyEntry: [] });
    Object.assign(this, { tasks: new Map(), transfers: new Map(), removals: new Set(), lastUse: [] });
    for (const [{ key }, bytes] of finished) this.handle({ kind: "recover", key, bytes });
  }

  handle(event) {
    for (const effect of this.cacheState.handle(event)) this[effect.kind](effect);
    this.check();
  }

  transition({ entry, from, to, event }) {
    assert.equal(ENTRY_TRANSITIONS[from][event], to);
    if (from === "INIT") this.everyEntry.push(entry);
    this.live[to === "GONE" ? "delete" : "add"](entry);
    if (event === "recover") this.disk.set(entry, entry.bytes);
    if (event === "evict")
      assert.ok(![...this.tasks.values()].some(({ entries }) => entries?.includes(entry)), "evicted in use");
    if (to === "DOWNLOADING") this.transfers.set(entry, { isWaiting: false, isCancelled: false });
    if (to === "CANCELLING") this.transfers.get(entry).isCancelled = true;
    if (to === "FAILED" || to === "DELETING") {
      assert.ok(!this.transfers.has(entry), "removed while it is being written");
      this.removals.add(entry);
    }
  }

  spaceGranted({ entry }) {
    this.transfers.get(entry).isWaiting = false;
  }

  ready({ holder }) {
    const task = this.tasks.get(holder.id);
    assert.equal(task.entries, undefined, "ready twice");
    task.entries = [...holder.entries];
    assert.deepEqual(
      task.entries.map((entry) => this.disk.get(entry)),
      task.keys.map((key) => FILES[key][1]),
    );
  }

  refused({ holder, failed }) {
    const needed = [...new Set(this.tasks.get(holder.id).keys)].reduce((sum, key) => sum + FILES[key][1], 0);
    assert.ok(failed || needed > BOUNDS.budgetBytes, "refused although it would fit");
    this.tasks.delete(holder.id);
  }

  request(keys) {
    const holder = `task ${this.serial++}`;
    this.tasks.set(holder, { keys });
    this.handle({
      kind: "request",
      holder,
      requests: keys.map((key) => ({ key: String(key), bytes: FILES[key][0] })),
    });
  }

  /** A killed task takes this same path. */
  release(holder) {
    this.tasks.delete(holder);
    this.handle({ kind: "release", holder });
  }

  /** A transfer writes what it may, then asks for more or ends. */
  advance(entry, fails = false) {
    const transfer = this.transfers.get(entry);
    const needed = FILES[entry.key][1];
    if (transfer.isWaiting && !transfer.isCancelled && !fails) return;
    this.disk.set(entry, Math.min(entry.bytes, needed));
    if (entry.bytes < needed && !transfer.isCancelled && !fails) {
      transfer.isWaiting = true;
      const minBytes = Math.min(entry.bytes + 15, needed);
      return this.handle({ kind: "needSpace", entry, minBytes, maxBytes: minBytes + 5 });
    }
    this.transfers.delete(entry);
    this.handle(entry.bytes < needed || fails ? { kind: "fail", entry } : { kind: "finish", entry, bytes: needed });
  }

  remove(entry) {
    this.removals.delete(entry);
    this.disk.delete(entry);
    this.handle({ kind: "delete", entry });
  }

  check() {
    const { cacheState, live, disk, transfers, removals, tasks } = this;
    const all = [...live, ...cacheState.unstarted()];
    const inState = (...states) => all.filter(({ state }) => states.includes(state));
    const sum = (entries) => entries.reduce((bytes, entry) => bytes + entry.bytes, 0);
    assert.deepEqual(
      new Set(inState("DOWNLOADING", "CANCELLING")),
      new Set(transfers.keys()),
      "each has a live transfer",
    );
    assert.deepEqual(new Set(inState("FAILED", "DELETING")), removals, "each is being removed");
    assert.ok(
      inState("INIT", "DOWNLOADING", "RETIRED").every(({ holders }) => holders.size > 0),
      "each has a holder",
    );
    assert.ok(
      inState("FAILED", "CANCELLING", "DELETING").every(({ holders }) => holders.size === 0),
      "nobody holds these",
    );
    assert.ok(inState("DOWNLOADING").length <= BOUNDS.maxTransfers);
    const current = inState("INIT", "DOWNLOADING", "LOCALIZED");
    assert.equal(new Set(current.map(({ key }) => key)).size, current.length, "one download for each key");

    for (const [state, total] of Object.entries(cacheState.totals))
      assert.deepEqual(total, { entries: inState(state).length, bytes: sum(inState(state)) });
    assert.ok(cacheState.usedBytes === sum(all) && cacheState.usedBytes <= BOUNDS.budgetBytes, "within the budget");
    for (const [entry, bytes] of disk)
      assert.ok(live.has(entry) && bytes <= entry.bytes, "all on the disk is counted");
    for (const entry of inState("LOCALIZED", "RETIRED")) assert.equal(disk.get(entry), entry.bytes);
    for (const entry of all) {
      const holding = [...tasks.keys()].filter((id) => cacheState.holder(id).entries.includes(entry));
      assert.deepEqual([...entry.holders].map(({ id }) => id).toSorted(), holding.toSorted());
    }
  }

  /** Without further faults or tasks, some step must always be possible until every task has ended. */
  drain() {
    for (let steps = 0; this.tasks.size + this.transfers.size + this.removals.size > 0; steps++) {
      const [moving] =
        [...this.transfers].find(([, { isWaiting, isCancelled }]) => !isWaiting || isCancelled) ?? [];
      const [running] = [...this.tasks].find(([, { entries }]) => entries) ?? [];
      const [removal] = this.removals;
      assert.ok(steps < 5000 && (moving || removal || running), "it is stuck");
      if (moving) this.advance(moving);
      else if (removal) this.remove(removal);
      else this.release(running);
    }
  }
}

const MOVES = [
  [
    5,
    (world, a, b) => world.request([a, b, a + b].slice(0, 1 + (b % 3)).map((number) => number % (a % 11 ? 7 : 8))),
  ],
  [3, (world, a) => world.tasks.size > 0 && world.release(pick(world.tasks.keys(), a))],
  [9, (world, a, b) => world.transfers.size > 0 && world.advance(pick(world.transfers.keys(), a), b % 9 === 0)],
  [3, (world, a) => world.removals.size > 0 && world.remove(pick(world.removals, a))],
  [
    1,
    (world, a) =>
      world.everyEntry.length > 0 && world.handle({ kind: "invalidate", entry: pick(world.everyEntry, a) }),
  ],
  [1, (world, a, b) => (b % 4 === 0 ? world.restart() : world.handle({ kind: "reclaim", bytes: a % 100 }))],
  [
    2,
    function lateOrRepeated(world, a, b) {
      const entry = pick(world.everyEntry, a);
      const kind = ["finish", "fail", "needSpace", "delete"][b % 4];
      if (!entry || world.transfers.has(entry) || (kind === "delete" && world.removals.has(entry))) return;
      assert.deepEqual(world.cacheState.handle({ kind, entry, bytes: 7, minBytes: 7, maxBytes: 7 }), []);
      world.handle({ kind: "release", holder: "a task that has gone" });
    },
  ],
].flatMap(([weight, move]) => Array(weight).fill(move));

test("through requests, kills, failures, evictions and restarts, the totals add up and nothing is ever stuck", () => {
  const number = fc.noBias(fc.nat(9999));
  const property = fc.property(
    fc.array(fc.tuple(number, number, number), { maxLength: 150, size: "max" }),
    (script) => {
      const world = new World();
      for (const [move, a, b] of script) pick(MOVES, move)(world, a, b);
      world.drain();
      expect([...world.live].filter(({ state, holders }) => state !== "LOCALIZED" || holders.size > 0)).toEqual([]);
    },
  );
  fc.assert(property, seeded(600));
});

test("the longest unused goes first, and only as much as is needed", () => {
  const world = new World();
  const run = (...keys) => {
    world.request(keys);
    world.drain();
    return [...world.live].map(({ key }) => Number(key)).toSorted();
  };
  for (const key of [0, 2, 4, 0]) run(key);
  expect([run(6), run(1), run(2)]).toEqual([
    [0, 2, 4, 6],
    [0, 1, 4, 6],
    [1, 2, 6],
  ]);
});
