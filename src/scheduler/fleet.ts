import { ResourceVector, ZERO_RESOURCES } from "../model/resources.ts";
import type { SchedulerPolicy, SchedulerWorkerInfo, WorkerStatus } from "./protocol.ts";

/** Plan, commit and abort have room of their own, so that a full worker can still start and end jobs. */
export const LIFECYCLE_SLOTS = 3;
const STRIKE_WINDOW_MS = 3 * 3_600_000;

export interface FleetWorker {
  readonly name: string;
  hostNumber: number;
  /** -1 for none. */
  rackNumber: number;
  status: WorkerStatus;
  capacity: ResourceVector;
  /** Below zero if it came back smaller than its attempts. */
  readonly free: ResourceVector;
  attempts: number;
  lifecycleAttempts: number;
  readonly cachedFileBytes: Map<string, number>;
  /** When it failed jobs that succeeded elsewhere. */
  strikes: number[];
  isSetAside: boolean;
}

/** The workers, indexed in each of the ways that placement looks for one. */
export class Fleet {
  readonly workers = new Map<string, FleetWorker>();
  /** Those that may take a task, or a step. Each goes to the back when it is given one, which spreads the work out. */
  readonly available = new Set<FleetWorker>();
  readonly availableForLifecycle = new Set<FleetWorker>();
  /** Of those that are not lost. */
  readonly totalCapacity = new ResourceVector();
  /** Each that was ever named has a number, so that a job can find its input by place in an array. */
  readonly #hostNumbers = new Map<string, number>();
  readonly #rackNumbers = new Map<string, number>();
  readonly #rackOfHost: number[] = [];
  readonly #workersByHost = new Map<number, Set<FleetWorker>>();
  readonly #workersByCachedFile = new Map<string, Set<FleetWorker>>();
  /** How many have each capacity. A cluster has few kinds of machine. */
  readonly #capacityClasses = new Map<string, { capacity: ResourceVector; count: number }>();
  readonly #setAsideUntil = new Map<FleetWorker, number>();
  size = 0;

  get hostCount(): number {
    return this.#hostNumbers.size;
  }

  get rackCount(): number {
    return this.#rackNumbers.size;
  }

  /** Returns the worker, and whether the kinds of worker that there are have changed. */
  updateWorker({ name, host, rack, capacity, status }: SchedulerWorkerInfo): {
    worker: FleetWorker;
    kindsChanged: boolean;
  } {
    const kinds = () => [...this.#capacityClasses.keys()].toSorted().join();
    const kindsBefore = kinds();
    const worker = this.workers.get(name) ?? this.addLostWorker(name);
    this.#adjustCapacity(worker, -1);
    Object.assign(worker, { status, capacity: ResourceVector.of(capacity) });
    worker.hostNumber = this.hostNumberOf(host);
    worker.rackNumber = rack === null ? -1 : internName(this.#rackNumbers, rack);
    this.#rackOfHost[worker.hostNumber] = worker.rackNumber;
    this.#adjustCapacity(worker, 1);
    if (status === "lost") for (const file of worker.cachedFileBytes.keys()) this.updateCachedFile(worker, file, 0);
    this.#updateAvailability(worker);
    return { worker, kindsChanged: kinds() !== kindsBefore };
  }

  /** As one that is lost. */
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

  /** With no demand, it is a step. */
  adjustUsage(worker: FleetWorker, demand: ResourceVector | null, sign: 1 | -1): void {
    worker.attempts += sign;
    if (demand) worker.free.add(demand, sign === 1 ? -1 : 1);
    else worker.lifecycleAttempts += sign;
    const [availableSet, hasRoom] = demand
      ? [this.available, worker.free.cpus > 0]
      : [this.availableForLifecycle, worker.lifecycleAttempts < LIFECYCLE_SLOTS];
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

  /** The vacant workers that have any of these, with most first. */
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

  /** Whether any worker that takes work, or is expected back, could run this and is acceptable. */
  hasUsableWorker(demand: ResourceVector, isAcceptable: (name: string) => boolean): boolean {
    for (const { name, status, capacity, isSetAside } of this.workers.values()) {
      if ((status === "open" || status === "away") && !isSetAside && capacity.canFit(demand) && isAcceptable(name))
        return true;
    }
    return false;
  }

  /** At most half are ever set aside. If more fail, the fault is not theirs. */
  recordStrike(name: string, now: number, { afterJobs, forMs }: SchedulerPolicy["setAside"]): void {
    const worker = this.workers.get(name);
    if (!worker || worker.isSetAside) return;
    worker.strikes = [...worker.strikes.filter((at) => at > now - STRIKE_WINDOW_MS), now];
    if (worker.strikes.length < afterJobs || 2 * (this.#setAsideUntil.size + 1) > this.size) return;
    Object.assign(worker, { strikes: [], isSetAside: true });
    this.#setAsideUntil.set(worker, now + forMs);
    this.#updateAvailability(worker);
  }

  /** Also if the others have gone meanwhile. */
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
    const kind = this.#capacityClasses.get(key) ?? { capacity, count: 0 };
    if ((kind.count += sign) > 0) this.#capacityClasses.set(key, kind);
    else this.#capacityClasses.delete(key);
  }

  #updateAvailability(worker: FleetWorker): void {
    const isAccepting = acceptsWork(worker);
    this.available[isAccepting && worker.free.cpus > 0 ? "add" : "delete"](worker);
    this.availableForLifecycle[isAccepting && worker.lifecycleAttempts < LIFECYCLE_SLOTS ? "add" : "delete"](
      worker,
    );
    if (worker.status === "lost" && worker.attempts === 0 && this.workers.get(worker.name) === worker)
      this.workers.delete(worker.name);
  }
}

export const acceptsWork = ({ status, isSetAside }: FleetWorker) =>
  (status === "open" || status === "lowDisk") && !isSetAside;

function internName(numbers: Map<string, number>, name: string): number {
  let number = numbers.get(name);
  if (number === undefined) numbers.set(name, (number = numbers.size));
  return number;
}

function updateIndex<Key>(
  workers: Map<Key, Set<FleetWorker>>,
  key: Key,
  worker: FleetWorker,
  isMember: boolean,
): void {
  const set = workers.get(key) ?? new Set();
  if (isMember) workers.set(key, set.add(worker));
  else if (set.delete(worker) && set.size === 0) workers.delete(key);
}
