// Places maps and reduces on workers. Between events, no task that may start fits any worker. So placement looks only
// at what is dirty: a worker that gained room is offered to the jobs in fair order, and a job that gained tasks
// searches for workers. A task that is too large for the free room reserves a worker, so that small tasks cannot
// starve it.

import type { ResourceVector } from "../model/resources.ts";
import { assertDefined } from "../util/assert.ts";
import { acceptsWork, type Fleet, type FleetWorker } from "./fleet.ts";
import type { DelayScheduling } from "./delay-scheduling.ts";
import type { TaskSide } from "./protocol.ts";
import type { SchedulableJob, QueueShare, FairShareTree } from "./fair-share.ts";
import { areReducesStarvingMaps, criticalSide, pickTask } from "./task-selection.ts";

/** A job that is still waiting may reserve one more worker after each such interval. */
const RESERVATION_GROWTH_MS = 10_000;

interface PlacementCheck {
  obstacle: string;
  passes(
    worker: FleetWorker,
    demand: ResourceVector,
    schedulable: SchedulableJob,
    reservedResources: ResourceVector | undefined,
  ): boolean;
}

/** The checks that a worker must pass to get a task. `howdah job why` reports from the same list. */
const PLACEMENT_CHECKS = [
  // A worker that is short of disk still runs the jobs whose map output it holds, since only their end frees space.
  {
    obstacle: "closed",
    passes: ({ status, name }, _demand, { job }) =>
      status === "open" ||
      (status === "lowDisk" && job.tasks.reduce.size > 0 && job.tasks.map.winners(name).length > 0),
  },
  { obstacle: "setAside", passes: (worker) => !worker.isSetAside },
  { obstacle: "tooSmall", passes: (worker, demand) => worker.capacity.canFit(demand) },
  { obstacle: "avoided", passes: (worker, demand, { job }) => !job.blocklist.blocks(worker.name, demand) },
  { obstacle: "busy", passes: (worker, demand) => worker.free.canFit(demand) },
  {
    obstacle: "reserved",
    passes: (worker, demand, _schedulable, reservedResources) =>
      !reservedResources || worker.free.canFit(demand, reservedResources),
  },
] as const satisfies readonly PlacementCheck[];

export type PlacementObstacle =
  (typeof PLACEMENT_CHECKS)[number]["obstacle"] | Exclude<ReturnType<typeof pickTask>, number>;

export interface PlacementContext {
  readonly fleet: Fleet;
  readonly shares: FairShareTree;
  readonly now: number;
  readonly localityDelayMs: number;
  launch(schedulable: SchedulableJob, side: TaskSide, index: number, worker: FleetWorker): void;
}

export class Placement {
  readonly #context: PlacementContext;
  readonly #reservations = new Map<FleetWorker, SchedulableJob>();
  readonly #dirtyWorkers: FleetWorker[] = [];
  #dirtyJobs = new Set<SchedulableJob>();
  #areAllJobsDirty = false;

  constructor(context: PlacementContext) {
    this.#context = context;
  }

  markWorkerDirty(worker: FleetWorker): void {
    this.#dirtyWorkers.push(worker);
  }

  markJobDirty(schedulable: SchedulableJob): void {
    this.#dirtyJobs.add(schedulable);
  }

  markAllJobsDirty(): void {
    this.#areAllJobsDirty = true;
  }

  /** Call after any change to a job. Releases a reservation whose task is no longer waiting. */
  refreshJob(schedulable: SchedulableJob): void {
    const { job, reservation, launchableSides } = schedulable;
    const canDelay = job.tasks.map.waiting > 0 && job.tasks.map.toRetry.size === 0 && !areReducesStarvingMaps(job);
    schedulable.activeDelay = canDelay ? job.delayScheduling : null;
    if (reservation && (launchableSides.length === 0 || reservation.side !== criticalSide(job)))
      this.#unreserve(schedulable);
  }

  /** Launches tasks until nothing is dirty. A launch can release a reservation, which makes more workers dirty. */
  run(): void {
    for (;;) {
      for (const worker of this.#dirtyWorkers) this.#fillWorker(worker);
      this.#dirtyWorkers.length = 0;
      if (this.#dirtyJobs.size === 0 && !this.#areAllJobsDirty) return;
      this.#placeDirtyJobs();
    }
  }

  /** Returns the index of the task that the worker would get, or why it would get none. */
  evaluate(schedulable: SchedulableJob, side: TaskSide, worker: FleetWorker): number | PlacementObstacle {
    const { job, queue } = schedulable;
    const { fleet, now } = this.#context;
    const reserver = this.#reservations.get(worker);
    const reservedResources = reserver && reserver !== schedulable ? reservedResourcesOf(reserver) : undefined;
    for (const check of PLACEMENT_CHECKS)
      if (!(check as PlacementCheck).passes(worker, job.demands[side], schedulable, reservedResources))
        return check.obstacle;
    const ignoresLocality = reserver === schedulable || areReducesStarvingMaps(job);
    return pickTask(job, side, worker, fleet, now, ignoresLocality ? 0 : this.#localityDelayMsFor(queue));
  }

  #fillWorker(worker: FleetWorker): void {
    let hasLaunched = true;
    while (hasLaunched) hasLaunched = this.#offerWorker(worker);
  }

  /** Offers a worker to the job that reserved it, and then to all jobs. Returns whether a task was launched. */
  #offerWorker(worker: FleetWorker): boolean {
    const reserver = this.#reservations.get(worker);
    if (reserver) {
      const { queue, user, job, hasStarted } = reserver;
      const { side } = reservationOf(reserver);
      const isHeldBack =
        queue.exceededResource(job.demands[side]) !== undefined || !(hasStarted || queue.canStartJobOf(user));
      const obstacle = isHeldBack ? "closed" : this.#tryLaunch(reserver, side, worker);
      if (obstacle === null) return true;
      if (obstacle !== "busy") this.#unreserve(reserver);
    }
    if (!this.#hasRoom(worker)) return false;
    let hasLaunched = false;
    this.#visitInFairOrder((schedulable, side) => {
      const delay = this.#hostLocalDelay(schedulable, side);
      if (delay && delay.hostLocalMap(worker) === undefined) {
        delay.recordSkip(this.#context.now);
        return false;
      }
      const obstacle = this.#tryLaunch(schedulable, side, worker);
      if (obstacle === "busy") this.#reserve(schedulable, side, worker);
      hasLaunched = obstacle === null;
      return hasLaunched || (obstacle === "busy" && !this.#hasRoom(worker));
    });
    return hasLaunched;
  }

  /**
   * Finds workers for the dirty jobs. Each launch may change the fair order, so the order is walked again after it, and
   * each job's search for workers resumes where it stopped.
   */
  #placeDirtyJobs(): void {
    const { available } = this.#context.fleet;
    const dirtyJobs = this.#dirtyJobs;
    const areAllDirty = this.#areAllJobsDirty;
    this.#dirtyJobs = new Set();
    this.#areAllJobsDirty = false;
    const searches = {
      map: new Map<SchedulableJob, Iterator<FleetWorker>>(),
      reduce: new Map<SchedulableJob, Iterator<FleetWorker>>(),
    };
    const launchOne = (schedulable: SchedulableJob, side: TaskSide) => {
      if (!areAllDirty && !dirtyJobs.has(schedulable)) return false;
      const search = searches[side].get(schedulable) ?? this.#candidateWorkers(schedulable, side);
      searches[side].set(schedulable, search);
      // A for-of loop would close the iterator on return.
      for (let next = search.next(); !next.done; next = search.next())
        if (this.#tryLaunch(schedulable, side, next.value) === null) return true;
      return false;
    };
    let hasLaunched = true;
    while (hasLaunched && available.size > 0) hasLaunched = this.#visitInFairOrder(launchOne);
  }

  /**
   * Yields the workers that have the job's input, or else those that have cached its files, for as long as they take
   * tasks. Then yields all other available workers.
   */
  *#candidateWorkers(schedulable: SchedulableJob, side: TaskSide): Generator<FleetWorker> {
    const { job } = schedulable;
    const { fleet, now } = this.#context;
    const delayScheduling = side === "map" ? job.delayScheduling : null;
    let runningBefore;
    do {
      runningBefore = job.runningAttempts.length;
      if (delayScheduling) yield* delayScheduling.dataLocalWorkers();
      else if (job.requirements.files.length > 0) yield* fleet.workersWithCachedFiles(job.requirements.files);
    } while (job.runningAttempts.length !== runningBefore);
    if (fleet.available.size > 0) this.#hostLocalDelay(schedulable, side)?.recordIdleSkip(now);
    // The delay is checked again, because the skip that was just recorded may have used it up.
    if (!this.#hostLocalDelay(schedulable, side)) yield* fleet.available;
  }

  /** Returns the job's delay scheduling if only a host with its input will do. Cheaper than `evaluate`. */
  #hostLocalDelay({ activeDelay, queue }: SchedulableJob, side: TaskSide): DelayScheduling | null {
    return side === "map" && activeDelay?.requiresHostLocal(this.#localityDelayMsFor(queue)) ? activeDelay : null;
  }

  /**
   * The locality delay of a queue's jobs. It is 0 while the queue preempts others, or the freed room would stay idle.
   */
  #localityDelayMsFor({ starvedSince, policy }: QueueShare): number {
    const { now, localityDelayMs } = this.#context;
    return starvedSince !== null && now - starvedSince >= policy.preemptAfterMs ? 0 : localityDelayMs;
  }

  /** Visits each job's launchable kinds of task in fair order, until `visit` returns true. Returns whether it did. */
  #visitInFairOrder(visit: (schedulable: SchedulableJob, side: TaskSide) => boolean): boolean {
    for (const queue of this.#context.shares.queuesInFairOrder()) if (visitQueue(queue, visit)) return true;
    return false;
  }

  /** Launches a task on the worker and returns null, or returns why the worker gets none. */

  #tryLaunch(schedulable: SchedulableJob, side: TaskSide, worker: FleetWorker): PlacementObstacle | null {
    const choice = this.evaluate(schedulable, side, worker);
    if (choice === "locality") schedulable.job.delayScheduling?.recordSkip(this.#context.now);
    if (typeof choice === "string") return choice;
    if (schedulable.reservation) this.#unreserve(schedulable);
    this.#context.launch(schedulable, side, choice, worker);
    return null;
  }

  #hasRoom(worker: FleetWorker): boolean {
    const reserver = this.#reservations.get(worker);
    const reservedCpus = reserver ? reservedResourcesOf(reserver).cpus : 0;
    return worker.free.cpus > reservedCpus && acceptsWork(worker);
  }

  /** Reserves only one task's room on a worker, so a task that waits for a GPU leaves the other CPUs to other jobs. */
  #reserve(schedulable: SchedulableJob, side: TaskSide, worker: FleetWorker): void {
    if (this.#reservations.has(worker) || side !== criticalSide(schedulable.job)) return;
    const { now } = this.#context;
    const reservation = schedulable.reservation ?? { workers: new Set(), since: now, side };
    if (reservation.workers.size > (now - reservation.since) / RESERVATION_GROWTH_MS) return;
    reservation.workers.add(worker);
    schedulable.reservation = reservation;
    this.#reservations.set(worker, schedulable);
  }

  #unreserve(schedulable: SchedulableJob): void {
    for (const worker of reservationOf(schedulable).workers) {
      this.#reservations.delete(worker);
      this.#dirtyWorkers.push(worker);
    }
    schedulable.reservation = null;
  }
}

const reservationOf = ({ reservation }: SchedulableJob) =>
  assertDefined(reservation, "a job that has reserved a worker has a reservation");

const reservedResourcesOf = (reserver: SchedulableJob) => reserver.job.demands[reservationOf(reserver).side];

/** Visits the tasks that the queue's maximum allows, until `visit` returns true. Returns whether it did. */
function visitQueue(queue: QueueShare, visit: (schedulable: SchedulableJob, side: TaskSide) => boolean): boolean {
  let isDone = false;
  // Once the maximum denies a task some resource, no later job gets any of it, or small tasks would starve that task.
  let exhaustedResource: string | undefined;
  queue.visitWaitingJobs((schedulable) => {
    for (const side of schedulable.launchableSides) {
      if (queue.maximum.length > 0) {
        const demand = schedulable.job.demands[side];
        const exceeded = queue.exceededResource(demand);
        if (exceeded !== undefined && side === criticalSide(schedulable.job)) exhaustedResource ??= exceeded;
        if (exceeded !== undefined) continue;
        if (exhaustedResource !== undefined && demand.get(exhaustedResource) !== 0) continue;
      }
      isDone = visit(schedulable, side);
      if (isDone) return true;
    }
    return exhaustedResource === "cpus"; // Every task needs CPU, so no later job could start.
  });
  return isDone;
}
