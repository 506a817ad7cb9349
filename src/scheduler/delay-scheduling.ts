// Delay scheduling, as in Hadoop's fair scheduler: a job skips workers for a short time, to get one near its input.

import type { Fleet, FleetWorker } from "./fleet.ts";
import type { SplitLocations } from "./split-locations.ts";
import type { Locality } from "./protocol.ts";
import type { TaskSet } from "./task-set.ts";

const LOCALITY_LEVELS = ["host", "rack", "elsewhere"] as const;
/**
 * The most of a gap between two offers that counts as locality delay. The rest is the job's wait for its fair share.
 */
const MAX_OFFER_GAP_MS = 1000;
/** A job that has left workers idle for this many delays has its input on too few hosts, and stops waiting for them. */
const MAX_IDLE_DELAYS = 5;

/**
 * Indexes the maps by the locations (hosts or racks) that have their input, as one linked list for each location.
 * Placement asks many jobs about one location, and most have nothing there. So the index is one array whose first
 * few words answer that question:
 *
 *     a bit for each location │ the head of each location's list │ for each replica, its map and the next entry
 */
function indexMapsByLocation(
  { starts, hosts }: SplitLocations,
  locationCount: number,
  locationOf: (host: number) => number,
): Int32Array {
  const headsStart = Math.ceil(locationCount / 32);
  const entriesStart = headsStart + locationCount;
  const index = new Int32Array(entriesStart + 2 * hosts.length);
  // Entries are prepended, so going backwards leaves each list in the order of the maps.
  let map = starts.length - 2;
  for (let replica = hosts.length - 1; replica >= 0; replica--) {
    while (starts[map]! > replica) map--;
    const location = locationOf(hosts[replica]!);
    if (location < 0 || location >= locationCount) continue;
    const entry = entriesStart + 2 * replica;
    index[entry] = map;
    index[entry + 1] = index[headsStart + location]!;
    index[headsStart + location] = entry;
    index[location >> 5]! |= 1 << location;
  }
  return index;
}

/** Finds a map at the location that has never been launched, and unlinks the launched maps that it passes. */
function firstPendingMapAt(
  location: number,
  index: Int32Array,
  locationCount: number,
  maps: TaskSet,
): number | undefined {
  if (location < 0 || location >= locationCount || (index[location >> 5]! & (1 << location)) === 0)
    return undefined;
  const head = Math.ceil(locationCount / 32) + location;
  for (let entry = index[head]!; entry !== 0; entry = index[head]!) {
    if (!maps.hasRun(index[entry]!)) return index[entry];
    index[head] = index[entry + 1]!;
  }
  index[location >> 5]! &= ~(1 << location);
  return undefined;
}

/**
 * Picks one job's maps for workers. It prefers the input's host, after a delay its rack, and after another any
 * worker.
 */
export class DelayScheduling {
  readonly #plan: SplitLocations;
  readonly #maps: TaskSet;
  readonly #fleet: Fleet;
  /** The numbers of hosts and racks when the job was planned, which size the indexes. */
  readonly #hostCount: number;
  readonly #rackCount: number;
  #byHost: Int32Array | undefined;
  #byRack: Int32Array | undefined;
  /** The locality of the last launch, as an index into LOCALITY_LEVELS. */
  #localityLevel = 0;
  /** How long the job has skipped workers since its last launch. */
  #waitedMs = 0;
  #skippedAt = -1;
  /** How long the workers that the job skipped have stayed idle without a break. */
  #idleMs = 0;
  #leftIdleAt = -Infinity;

  /** Returns null if no worker's host has any of the input, since waiting would then gain nothing. */
  static of(plan: SplitLocations, maps: TaskSet, fleet: Fleet): DelayScheduling | null {
    return plan.hosts.some((host) => fleet.workersOnHost(host)) ? new DelayScheduling(plan, maps, fleet) : null;
  }

  private constructor(plan: SplitLocations, maps: TaskSet, fleet: Fleet) {
    this.#plan = plan;
    this.#maps = maps;
    this.#fleet = fleet;
    this.#hostCount = fleet.hostCount;
    this.#rackCount = fleet.rackCount;
  }

  /**
   * Yields the available workers that have the input of a waiting map. Scans the workers or the maps, whichever are
   * fewer.
   */
  *dataLocalWorkers(): Generator<FleetWorker> {
    const fleet = this.#fleet;
    const maps = this.#maps;
    const { starts, hosts } = this.#plan;
    if (fleet.available.size < maps.waiting)
      return yield* [...fleet.available].filter((worker) => this.hostLocalMap(worker) !== undefined);
    for (let index = maps.firstUnlaunched() ?? maps.size; index < maps.size; index++) {
      for (let at = starts[index]!; at < starts[index + 1]! && !maps.hasRun(index); at++)
        for (const worker of fleet.workersOnHost(hosts[at]!) ?? []) if (fleet.available.has(worker)) yield worker;
    }
  }

  hostLocalMap({ hostNumber }: FleetWorker): number | undefined {
    this.#byHost ??= indexMapsByLocation(this.#plan, this.#hostCount, (host) => host);
    return firstPendingMapAt(hostNumber, this.#byHost, this.#hostCount, this.#maps);
  }

  requiresHostLocal(delayMs: number): boolean {
    return this.#localityLevel === 0 && this.#waitedMs < delayMs && this.#idleMs < MAX_IDLE_DELAYS * delayMs;
  }

  pickMap(worker: FleetWorker, delayMs: number): number | undefined {
    const hostLocalMap = this.hostLocalMap(worker);
    if (hostLocalMap !== undefined || this.requiresHostLocal(delayMs)) return hostLocalMap;
    this.#byRack ??= indexMapsByLocation(this.#plan, this.#rackCount, (host) => this.#fleet.rackOf(host));
    // Leaving the rack takes two delays after a host-local launch, one after a rack-local launch, and otherwise none.
    const canRunAnywhere =
      this.#waitedMs >= (2 - this.#localityLevel) * delayMs || this.#idleMs >= MAX_IDLE_DELAYS * delayMs;
    return (
      firstPendingMapAt(worker.rackNumber, this.#byRack, this.#rackCount, this.#maps) ??
      (canRunAnywhere ? this.#maps.firstUnlaunched() : undefined)
    );
  }

  recordSkip(now: number): void {
    if (this.#skippedAt >= 0) this.#waitedMs += Math.min(now - this.#skippedAt, MAX_OFFER_GAP_MS);
    this.#skippedAt = now;
  }

  /** Records a skip of workers that no other job wants either. */
  recordIdleSkip(now: number): void {
    this.#idleMs = now - this.#leftIdleAt > MAX_OFFER_GAP_MS ? 0 : this.#idleMs + now - this.#leftIdleAt;
    this.#leftIdleAt = now;
    this.recordSkip(now);
  }

  recordLaunch(locality: Locality | null): void {
    this.#localityLevel = LOCALITY_LEVELS.indexOf(locality ?? "elsewhere");
    this.#waitedMs = 0;
    this.#skippedAt = -1;
  }
}
