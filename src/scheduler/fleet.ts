import { ResourceVector, ZERO_RESOURCES } from "../model/resources.ts";
import { assert } from "../util/assert.ts";
import type { SchedulerPolicy, SchedulerWorkerInfo, WorkerStatus } from "./protocol.ts";

/** Lifecycle tasks have slots of their own on each worker, so that a full worker can still start and end jobs. */
export const LIFECYCLE_SLOTS = 3;
/** How long a strike counts towards blocklisting a worker. `FleetWorker.strikes` says what a strike is. */
const STRIKE_WINDOW_MS = 3 * 3_600_000;

export interface FleetWorker {
  readonly name: string;
  hostNumber: number;
  /** The number of the worker's rack, or -1 if it has no rack. */
  rackNumber: number;
  status: WorkerStatus;
  capacity: ResourceVector;
  /** The unused capacity. It is negative if the worker reconnected with less capacity than its attempts use. */
  readonly free: ResourceVector;
  attempts: number;
  lifecycleAttempts: number;
  readonly cachedFileBytes: Map<string, number>;
  /** The times at which the worker was blamed for failures in jobs that then succeeded elsewhere. */
  strikes: number[];
  /** The worker is on the cluster-wide blocklist. */
  isSetAside: boolean;
}

/** The workers, indexed in each of the ways that placement looks for one. */
export class Fleet {
  readonly workers = new Map<string, FleetWorker>();
  /** The workers with room for a map or reduce. A launch moves its worker to the back, which spreads the work out. */
  readonly available = new Set<FleetWorker>();
  /** The workers with room for a lifecycle task, in the same round-robin order. */
  readonly availableForLifecycle = new Set<FleetWorker>();
  /** The capacity of all workers that are not lost. */
  readonly totalCapacity = new ResourceVector();
  /** Hosts and racks are interned as numbers, so that a job can index its splits by location in a typed array. */
  readonly #hostNumbers = new Map<string, number>();
  readonly #rackNumbers = new Map<string, number>();
  readonly #rackOfHost: number[] = [];
  readonly #workersByHost = new Map<number, Set<FleetWorker>>();
  readonly #workersByCachedFile = new Map<string, Set<FleetWorker>>();
  /** How many workers have each distinct capacity. A cluster has few kinds of machine, so this is quick to scan. */
  readonly #capacityClasses = new Map<string, { capacity: ResourceVector; count: number }>();
  readonly #setAsideUntil = new Map<FleetWorker, number>();
  /** The number of workers that are not lost. */
  size = 0;

  get hostCount(): number {
    return this.#hostNumbers.size;
  }

  get rackCount(): number {
    return this.#rackNumbers.size;
  }

  /** Adds or changes a worker. If the set of distinct capacities changed, so may the set of tasks that can ever fit. */
  updateWorker({ name, host, rack, capacity, status }: SchedulerWorkerInfo): {
    worker: FleetWorker;
    haveCapacitiesChanged: boolean;
  } {
    const listCapacities = () => [...this.#capacityClasses.keys()].toSorted().join();
    const capacitiesBefore = listCapacities();
    const worker = this.workers.get(name) ?? this.addLostWorker(name);
    this.#adjustCapacity(worker, -1);
    worker.status = status;
    worker.capacity = ResourceVector.of(capacity);
    worker.hostNumber = this.hostNumberOf(host);
    worker.rackNumber = rack === null ? -1 : internName(this.#rackNumbers, rack);
    this.#rackOfHost[worker.hostNumber] = worker.rackNumber;
    this.#adjustCapacity(worker, 1);
    if (status === "lost") for (const file of worker.cachedFileBytes.keys()) this.updateCachedFile(worker, file, 0);
    this.#updateAvailability(worker);
    return { worker, haveCapacitiesChanged: listCapacities() !== capacitiesBefore };
  }

  /** Adds a worker in the state "lost", which has no capacity. */
  addLostWorker(name: string): FleetWorker {
    const worker: FleetWorker = {
      name,
      hostNumber: -1,
      rackNumber: -1,
      status: "lost",
      capacity: ZERO_RESOURCES,
      free: new ResourceVector(),
      attempts: 0,
      lifecycleAttempts: 0,
      cachedFileBytes: new Map(),
      strikes: [],
      isSetAside: false,
    };
    this.workers.set(name, worker);
    return worker;
  }

  /** Charges an attempt to a worker (1) or releases it (-1). A lifecycle task has a null demand. */
  adjustUsage(worker: FleetWorker, demand: ResourceVector | null, sign: 1 | -1): void {
    worker.attempts += sign;
    assert(worker.attempts >= 0, "a worker releases only attempts that it was charged");
    if (demand) worker.free.add(demand, sign === 1 ? -1 : 1);
    else worker.lifecycleAttempts += sign;
    const availableSet = demand ? this.available : this.availableForLifecycle;
    const hasRoom = demand ? worker.free.cpus > 0 : worker.lifecycleAttempts < LIFECYCLE_SLOTS;
    if (sign === 1) availableSet.delete(worker);
    if (hasRoom && acceptsWork(worker)) availableSet.add(worker);
    if (worker.status === "lost") this.#updateAvailability(worker);
  }

  updateCachedFile(worker: FleetWorker, file: string, bytes: number): void {
    if (bytes > 0) worker.cachedFileBytes.set(file, bytes);
    else worker.cachedFileBytes.delete(file);
    updateIndex(this.#workersByCachedFile, file, worker, bytes > 0);
  }

  hostNumberOf(host: string): number {
    const number = internName(this.#hostNumbers, host);
    this.#rackOfHost[number] ??= -1;
    return number;
  }

  workersOnHost(host: number): ReadonlySet<FleetWorker> | undefined {
    return this.#workersByHost.get(host);
  }

  rackOf(host: number): number {
    return this.#rackOfHost[host]!;
  }

  /** The available workers that have cached any of the files, ordered by cached bytes from most to least. */
  workersWithCachedFiles(files: string[]): FleetWorker[] {
    const cachedBytesOf = ({ cachedFileBytes }: FleetWorker) =>
      files.reduce((bytes, file) => bytes + (cachedFileBytes.get(file) ?? 0), 0);
    const warm = new Set(files.flatMap((file) => [...(this.#workersByCachedFile.get(file) ?? [])]));
    return [...warm]
      .filter((worker) => this.available.has(worker))
      .toSorted((a, b) => cachedBytesOf(b) - cachedBytesOf(a));
  }

  couldEverFit(demand: ResourceVector): boolean {
    for (const { capacity } of this.#capacityClasses.values()) if (capacity.canFit(demand)) return true;
    return false;
  }

  /** Whether an acceptable worker that is open, or is expected back, is large enough for the demand. */
  hasUsableWorker(demand: ResourceVector, isAcceptable: (name: string) => boolean): boolean {
    for (const { name, status, capacity, isSetAside } of this.workers.values()) {
      if ((status === "open" || status === "away") && !isSetAside && capacity.canFit(demand) && isAcceptable(name))
        return true;
    }
    return false;
  }

  /**
   * Blames a worker for failures in a job that succeeded, and blocklists the worker once it has enough strikes. At most
   * half of the workers are blocklisted, since wider failures suggest that the jobs are at fault.
   */
  recordStrike(name: string, now: number, { afterJobs, forMs }: SchedulerPolicy["setAside"]): void {
    const worker = this.workers.get(name);
    if (!worker || worker.isSetAside) return;
    worker.strikes = [...worker.strikes.filter((at) => at > now - STRIKE_WINDOW_MS), now];
    if (worker.strikes.length < afterJobs || 2 * (this.#setAsideUntil.size + 1) > this.size) return;
    worker.strikes = [];
    worker.isSetAside = true;
    this.#setAsideUntil.set(worker, now + forMs);
    this.#updateAvailability(worker);
  }

  /**
   * Takes workers off the blocklist when their time is up, or early if they have become more than half of the fleet.
   */
  reinstateWorkers(now: number): void {
    for (const [worker, until] of this.#setAsideUntil) {
      if (until > now && 2 * this.#setAsideUntil.size <= this.size) continue;
      worker.isSetAside = false;
      this.#setAsideUntil.delete(worker);
      this.#updateAvailability(worker);
    }
  }

  #adjustCapacity(worker: FleetWorker, sign: 1 | -1): void {
    const { capacity } = worker;
    worker.free.add(capacity, sign);
    if (worker.status === "lost") return;
    this.size += sign;
    this.totalCapacity.add(capacity, sign);
    updateIndex(this.#workersByHost, worker.hostNumber, worker, sign === 1);
    const key = String(capacity.list());
    const capacityClass = this.#capacityClasses.get(key) ?? { capacity, count: 0 };
    capacityClass.count += sign;
    if (capacityClass.count > 0) this.#capacityClasses.set(key, capacityClass);
    else this.#capacityClasses.delete(key);
  }

  #updateAvailability(worker: FleetWorker): void {
    const isAccepting = acceptsWork(worker);
    setMembership(this.available, worker, isAccepting && worker.free.cpus > 0);
    setMembership(this.availableForLifecycle, worker, isAccepting && worker.lifecycleAttempts < LIFECYCLE_SLOTS);
    if (worker.status === "lost" && worker.attempts === 0 && this.workers.get(worker.name) === worker)
      this.workers.delete(worker.name);
  }
}

export const acceptsWork = ({ status, isSetAside }: FleetWorker) =>
  (status === "open" || status === "lowDisk") && !isSetAside;

function internName(numbers: Map<string, number>, name: string): number {
  const known = numbers.get(name);
  if (known !== undefined) return known;
  const number = numbers.size;
  numbers.set(name, number);
  return number;
}

function setMembership(workers: Set<FleetWorker>, worker: FleetWorker, isMember: boolean): void {
  if (isMember) workers.add(worker);
  else workers.delete(worker);
}

function updateIndex<Key>(
  workers: Map<Key, Set<FleetWorker>>,
  key: Key,
  worker: FleetWorker,
  isMember: boolean,
): void {
  const set = workers.get(key) ?? new Set();
  setMembership(set, worker, isMember);
  if (set.size > 0) workers.set(key, set);
  else workers.delete(key);
}
