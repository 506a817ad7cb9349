import type { Fleet, FleetWorker } from "./fleet.ts";
import type { SplitLocations } from "./split-locations.ts";
import type { Locality } from "./protocol.ts";
import type { TaskSet } from "./task-set.ts";

const LOCALITY_LEVELS = ["host", "rack", "elsewhere"] as const;
/** Only the time in which a job is offered workers counts as waiting. A longer gap was its wait for its turn. */
const MAX_OFFER_GAP_MS = 1000;
/** A job that has left workers idle for this many delays has its input on too few hosts, and stops waiting for them. */
const MAX_IDLE_DELAYS = 5;

/**
 * The maps that have never run, by the places that have their input. Placement asks many jobs about one place, and
 * most have nothing there, so all is in one array, which starts with what answers that:
 *
 *     a bit for each place │ for each place, where its list starts │ for each replica, its map and where the list goes on
 */
function indexMapsByLocation(
  { starts, hosts }: SplitLocations,
  locationCount: number,
  locationOf: (host: number) => number,
): Int32Array {
  const heads = Math.ceil(locationCount / 32);
  const index = new Int32Array(heads + locationCount + 2 * hosts.length);
  for (let replica = hosts.length - 1, map = starts.length - 2; replica >= 0; replica--) {
    while (starts[map]! > replica) map--;
    const [location, at] = [locationOf(hosts[replica]!), heads + locationCount + 2 * replica];
    if (location < 0 || location >= locationCount) continue;
    index[at] = map;
    index[at + 1] = index[heads + location]!;
    index[heads + location] = at;
    index[location >> 5]! |= 1 << location;
  }
  return index;
}

/** Those that were launched meanwhile are dropped as they are met. */
function firstPendingMapAt(
  location: number,
  index: Int32Array,
  locationCount: number,
  maps: TaskSet,
): number | undefined {
  if (location < 0 || location >= locationCount || (index[location >> 5]! & (1 << location)) === 0)
    return undefined;
  const head = Math.ceil(locationCount / 32) + location;
  for (let at = index[head]!; at !== 0; at = index[head] = index[at + 1]!)
    if (!maps.hasRun(index[at]!)) return index[at];
  index[location >> 5]! &= ~(1 << location);
  return undefined;
}

/** Host, then rack, then anywhere. A job passes a worker up for a while, in the hope of a better one. */
export class DelayScheduling {
  readonly #plan: SplitLocations;
  readonly #maps: TaskSet;
  readonly #fleet: Fleet;
  /** How many there were when the job was planned. */
  readonly #hostCount: number;
  readonly #rackCount: number;
  #byHost: Int32Array | undefined;
  #byRack: Int32Array | undefined;
  /** How far the last launch went, and for how long the job has passed workers up since. */
  #localityLevel = 0;
  #waitedMs = 0;
  #skippedAt = -1;
  #idleMs = 0;
  #leftIdleAt = -Infinity;

  /** Null if no worker is near any of the input, so that waiting could bring nothing. */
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

  /** The vacant workers that have the input of a map which is still to run, found from whichever are fewer. */
  *dataLocalWorkers(): Generator<FleetWorker> {
    const [fleet, maps, { starts, hosts }] = [this.#fleet, this.#maps, this.#plan];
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

  /** No other job took the workers that it passed up, either. */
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
