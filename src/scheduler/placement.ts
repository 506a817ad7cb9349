// Puts tasks on workers. Between events no task that may start fits any worker, so only what has changed is looked at:
// a worker that has gained room is offered to the jobs in turn, and a job that has gained tasks looks for a worker.

import type { ResourceVector } from "../model/resources.ts";
import { acceptsWork, type Fleet, type FleetWorker } from "./fleet.ts";
import type { TaskSide } from "./protocol.ts";
import type { SchedulableJob, QueueShare, FairShareTree } from "./fair-share.ts";
import { areReducesStarvingMaps, criticalSide, pickTask } from "./task-selection.ts";

/** A job whose room is slow to come free gets a reservation on one more worker each time that this has passed. */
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

/** What stands between a task and a worker. `howdah job why` reads the same list. */
const PLACEMENT_CHECKS = [
  // A worker that is short of disk goes on with the jobs that fill it, or it might never have room again.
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
    passes: (worker, demand, _applicant, reservedResources) =>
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

  /** With no job, something has changed for all of them. */
  markJobDirty(schedulable?: SchedulableJob): void {
    if (schedulable) this.#dirtyJobs.add(schedulable);
    else this.#areAllJobsDirty = true;
  }

  /** After any change to a job. What was held for a task that is no longer waiting is given back. */
  refreshJob(schedulable: SchedulableJob): void {
    const { job } = schedulable;
    const canDelay = job.tasks.map.waiting > 0 && job.tasks.map.toRetry.size === 0 && !areReducesStarvingMaps(job);
    schedulable.activeDelay = canDelay ? job.delayScheduling : null;
    if (
      schedulable.reservation &&
      (schedulable.launchableSides.length === 0 || schedulable.reservation.side !== criticalSide(schedulable.job))
    )
      this.#unreserve(schedulable);
  }

  run(): void {
    for (;;) {
      for (const worker of this.#dirtyWorkers) while (this.#offerWorker(worker));
      this.#dirtyWorkers.length = 0;
      if (this.#dirtyJobs.size === 0 && !this.#areAllJobsDirty) return;
      this.#placeDirtyJobs();
    }
  }

  /** The task that the worker would get, or why it would get none. */
  evaluate(schedulable: SchedulableJob, side: TaskSide, worker: FleetWorker): number | PlacementObstacle {
    const { job } = schedulable;
    const { fleet, now } = this.#context;
    const reserver = this.#reservations.get(worker);
    const reservedResources =
      reserver && reserver !== schedulable ? reserver.job.demands[reserver.reservation!.side] : undefined;
    for (const check of PLACEMENT_CHECKS)
      if (!(check as PlacementCheck).passes(worker, job.demands[side], schedulable, reservedResources))
        return check.obstacle;
    return pickTask(
      job,
      side,
      worker,
      fleet,
      now,
      reserver === schedulable || areReducesStarvingMaps(job) ? 0 : this.#localityDelayMsFor(schedulable.queue),
    );
  }

  /** Returns whether it launched anything. */
  #offerWorker(worker: FleetWorker): boolean {
    const reserver = this.#reservations.get(worker);
    if (reserver) {
      const { queue, user, job, hasStarted } = reserver;
      const { side } = reserver.reservation!;
      const isHeldBack =
        queue.exceededResource(job.demands[side]) !== undefined || !(hasStarted || queue.canStartJobOf(user));
      const outcome = isHeldBack ? "closed" : this.#tryLaunch(reserver, side, worker);
      if (outcome === null) return true;
      if (outcome !== "busy") this.#unreserve(reserver);
    }
    if (!this.#hasRoom(worker)) return false;
    let hasLaunched = false;
    this.#visitInFairOrder((schedulable, side) => {
      if (
        side === "map" &&
        this.#requiresHostLocal(schedulable) &&
        schedulable.activeDelay!.hostLocalMap(worker) === undefined
      ) {
        schedulable.activeDelay!.recordSkip(this.#context.now);
        return false;
      }
      const obstacle = this.#tryLaunch(schedulable, side, worker);
      if (obstacle === "busy") this.#reserve(schedulable, side, worker);
      hasLaunched = obstacle === null;
      return hasLaunched || (obstacle === "busy" && !this.#hasRoom(worker));
    });
    return hasLaunched;
  }

  /** After each launch the turn may be another's. Each job keeps its place among the workers meanwhile. */
  #placeDirtyJobs(): void {
    const { available: vacant } = this.#context.fleet;
    const [dirtyJobs, areAllDirty] = [this.#dirtyJobs, this.#areAllJobsDirty];
    [this.#dirtyJobs, this.#areAllJobsDirty] = [new Set(), false];
    const searches = {
      map: new Map<SchedulableJob, Iterator<FleetWorker>>(),
      reduce: new Map<SchedulableJob, Iterator<FleetWorker>>(),
    };
    const launchOne = (schedulable: SchedulableJob, side: TaskSide) => {
      if (!areAllDirty && !dirtyJobs.has(schedulable)) return false;
      const search = searches[side].get(schedulable) ?? this.#candidateWorkers(schedulable, side);
      searches[side].set(schedulable, search);
      for (let next; !(next = search.next()).done;)
        if (this.#tryLaunch(schedulable, side, next.value) === null) return true;
      return false;
    };
    while (vacant.size > 0 && this.#visitInFairOrder(launchOne));
  }

  /** Those near its input, then those that have its files, then any. A worker that takes a task comes up again. */
  *#candidateWorkers(schedulable: SchedulableJob, side: TaskSide): Generator<FleetWorker> {
    const [{ job }, { fleet, now }] = [schedulable, this.#context];
    const delayScheduling = side === "map" ? job.delayScheduling : null;
    for (let before = -1; before !== job.runningAttempts.length;) {
      before = job.runningAttempts.length;
      if (delayScheduling) yield* delayScheduling.dataLocalWorkers();
      else if (job.shape.files.length > 0) yield* fleet.workersWithCachedFiles(job.shape.files);
    }
    const requiresHostLocal = () => side === "map" && this.#requiresHostLocal(schedulable);
    if (fleet.available.size > 0 && requiresHostLocal()) delayScheduling!.recordIdleSkip(now);
    if (!requiresHostLocal()) yield* fleet.available;
  }

  /** Whether a worker without any of its input is sure to be passed up. That is quicker to tell than all that `consider` does. */
  #requiresHostLocal({ activeDelay, queue }: SchedulableJob): boolean {
    return activeDelay !== null && activeDelay.requiresHostLocal(this.#localityDelayMsFor(queue));
  }

  #localityDelayMsFor({ starvedSince, policy }: QueueShare): number {
    const { now, localityDelayMs } = this.#context;
    return starvedSince !== null && now - starvedSince >= policy.preemptAfterMs ? 0 : localityDelayMs;
  }

  /** Visits what each job may launch, in the order of their turns, until `visit` returns true. */
  #visitInFairOrder(visit: (schedulable: SchedulableJob, side: TaskSide) => boolean): boolean {
    let isDone = false;
    const visitQueue = (queue: QueueShare) => {
      // What a task lacks under its queue's maximum goes to nobody behind it, or small tasks would starve it.
      let exhaustedResource: string | undefined;
      return queue.visitWaitingJobs((schedulable) => {
        for (const side of schedulable.launchableSides) {
          if (queue.maximum.length === 0) {
            if ((isDone = visit(schedulable, side))) return true;
            continue;
          }
          const demand = schedulable.job.demands[side];
          const excess = queue.exceededResource(demand);
          if (excess !== undefined && side === criticalSide(schedulable.job)) exhaustedResource ??= excess;
          else if (
            excess === undefined &&
            (exhaustedResource === undefined || demand.get(exhaustedResource) === 0) &&
            (isDone = visit(schedulable, side))
          )
            return true;
        }
        return exhaustedResource === "cpus";
      });
    };
    for (const queue of this.#context.shares.queuesInFairOrder()) if (visitQueue(queue) && isDone) break;
    return isDone;
  }

  #tryLaunch(schedulable: SchedulableJob, side: TaskSide, worker: FleetWorker): PlacementObstacle | null {
    const choice = this.evaluate(schedulable, side, worker);
    if (choice === "locality") schedulable.job.delayScheduling!.recordSkip(this.#context.now);
    if (typeof choice === "string") return choice;
    if (schedulable.reservation) this.#unreserve(schedulable);
    this.#context.launch(schedulable, side, choice, worker);
    return null;
  }

  #hasRoom(worker: FleetWorker): boolean {
    const reserver = this.#reservations.get(worker);
    const reservedResources = reserver ? reserver.job.demands[reserver.reservation!.side].cpus : 0;
    return worker.free.cpus > reservedResources && acceptsWork(worker);
  }

  /** Only what the task needs is held, so one that waits for a GPU leaves the worker's other CPUs to others. */
  #reserve(schedulable: SchedulableJob, side: TaskSide, worker: FleetWorker): void {
    const { now } = this.#context;
    const reserved = schedulable.reservation ?? { workers: new Set(), since: now, side };
    if (
      this.#reservations.has(worker) ||
      side !== criticalSide(schedulable.job) ||
      reserved.workers.size > (now - reserved.since) / RESERVATION_GROWTH_MS
    )
      return;
    reserved.workers.add(worker);
    schedulable.reservation = reserved;
    this.#reservations.set(worker, schedulable);
  }

  #unreserve(schedulable: SchedulableJob): void {
    for (const worker of schedulable.reservation!.workers) {
      this.#reservations.delete(worker);
      this.#dirtyWorkers.push(worker);
    }
    schedulable.reservation = null;
  }
}
