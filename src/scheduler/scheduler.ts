import type { Reason } from "../protocol/api.ts";
import { isMapOrReduce, type JobId } from "../model/ids.ts";
import type { ClusterDemand } from "../model/pools.ts";
import type { ResourceVector } from "../model/resources.ts";
import { PRIORITIES, type Priority } from "../model/spec.ts";
import { computeDemand, findMapOutputHolders, nextAttemptResources } from "./demand.ts";
import { explainJob, findUnschedulableReason, type DiskProblemLookup } from "./explain.ts";
import { Fleet } from "./fleet.ts";
import type { RunningAttempt } from "./running-attempt.ts";
import { Placement, type PlacementContext } from "./placement.ts";
import { findStarvedJob, selectVictims } from "./preemption.ts";
import type {
  SchedulerEffect,
  SchedulerEvent,
  SchedulerPolicy,
  TaskSide,
  SchedulerWorkerInfo,
} from "./protocol.ts";
import { ScheduledJob, type ScheduledJobContext } from "./scheduled-job.ts";
import { FairShareTree, type SchedulableJob } from "./fair-share.ts";
import { LifecyclePlacement } from "./lifecycle-placement.ts";
import { isBlockedByReduces, findReduceToPreempt, findLaunchableSides } from "./task-selection.ts";

/** A job's rank is its priority's place times this, plus its place in the order of submission. */
const RANKS_PER_PRIORITY = 2 ** 48;
const DEFAULT_POLICY: SchedulerPolicy = {
  queues: new Map(),
  localityDelayMs: 3000,
  setAside: { afterJobs: 4, forMs: 600_000 },
};

const rankOf = (priority: Priority, submissionNumber: number) =>
  PRIORITIES.indexOf(priority) * RANKS_PER_PRIORITY + submissionNumber;

/** What pools ask of the scheduler. None of it changes anything. */
export type DemandView = Pick<Scheduler, "demand" | "nextAttemptResources" | "mapOutputHolders">;

/** Decides what runs where. It has no I/O, clock or randomness: the same events always give the same effects. */
export class Scheduler {
  readonly #fleet = new Fleet();
  readonly #shares = new FairShareTree(this.#fleet.totalCapacity);
  readonly #lifecyclePlacement = new LifecyclePlacement(this.#fleet);
  readonly #context: PlacementContext & ScheduledJobContext & { now: number; localityDelayMs: number } = {
    fleet: this.#fleet,
    shares: this.#shares,
    now: 0,
    localityDelayMs: DEFAULT_POLICY.localityDelayMs,
    emit: (effect) => this.#effects.push(effect),
    adjustUsage: (runningAttempt, sign) => this.#adjustUsage(runningAttempt, sign),
    launch: (schedulable, side, index, worker) =>
      this.#updateJob(schedulable, (job) => job.launch(side, index, worker), false),
  };
  readonly #placement = new Placement(this.#context);
  readonly #jobs = new Map<JobId, SchedulableJob>();

  /** The jobs that have had a task launched, which are all that time alone, or a worker's loss, can change. */
  readonly #started = new Set<SchedulableJob>();
  /** Those whose reduces may be in the way of their maps. */
  readonly #jobsBlockedByReduces: SchedulableJob[] = [];
  readonly #warnedUnschedulable = new WeakSet<SchedulableJob>();
  #effects: SchedulerEffect[] = [];
  #policy = DEFAULT_POLICY;
  #submissionCount = 0;

  handle(event: SchedulerEvent, nowMs: number): SchedulerEffect[] {
    this.#context.now = nowMs;
    this.#apply(event);
    for (let lifecycleLaunch; (lifecycleLaunch = this.#lifecyclePlacement.next());) {
      const { schedulable, worker } = lifecycleLaunch;
      this.#updateJob(schedulable, (job) => job.launch(job.waitingLifecycleTask!, 0, worker));
    }
    this.#placement.run();
    // Only now is it known that their maps found no room.
    for (let schedulable; (schedulable = this.#jobsBlockedByReduces.pop());) {
      const reduce = findReduceToPreempt(schedulable.job);
      if (reduce) schedulable.job.requestKill(reduce);
    }
    const effects = this.#effects;
    this.#effects = [];
    return effects;
  }

  explain(job: JobId, getDiskProblem: DiskProblemLookup = () => null): Reason[] {
    const schedulable = this.#jobs.get(job);
    return schedulable
      ? explainJob(schedulable, this.#context, this.#placement, this.#lifecyclePlacement, getDiskProblem)
      : [];
  }

  demand(): ClusterDemand {
    return computeDemand(this.#jobs.values(), this.#fleet);
  }

  nextAttemptResources(job: JobId): ResourceVector | null {
    const schedulable = this.#jobs.get(job);
    return schedulable ? nextAttemptResources(schedulable, this.#fleet) : null;
  }

  mapOutputHolders(): Set<string> {
    return findMapOutputHolders(this.#started);
  }

  isSetAside(worker: string): boolean {
    return this.#fleet.workers.get(worker)?.isSetAside ?? false;
  }

  #apply(event: SchedulerEvent): void {
    switch (event.kind) {
      case "configured":
        this.#policy = event.policy;
        this.#context.localityDelayMs = event.policy.localityDelayMs;
        this.#shares.configure(event.policy.queues);
        return this.#refreshAllJobs();
      case "tick":
        return this.#tick();
      case "workerChanged":
        return this.#updateWorker(event.worker);
      case "fileCached": {
        const worker = this.#fleet.workers.get(event.worker);
        return worker && this.#fleet.updateCachedFile(worker, event.file, event.bytes);
      }
      case "jobSubmitted": {
        const schedulable = this.#shares.addJob(
          new ScheduledJob(event.job, event.shape, this.#context),
          rankOf(event.priority, this.#submissionCount++),
        );
        const recovered = event.recovered ?? { attempts: [], stoppingAs: null };
        this.#jobs.set(event.job, schedulable);
        if (recovered.attempts.some(({ attempt }) => isMapOrReduce(attempt.kind))) this.#markStarted(schedulable);
        return this.#updateJob(schedulable, (job) => job.recover(recovered, event.isHeld ?? false));
      }
      case "jobReleased": {
        const schedulable = this.#jobs.get(event.job);
        return schedulable && this.#updateJob(schedulable, (job) => job.release());
      }
      case "priorityChanged": {
        const schedulable = this.#jobs.get(event.job);
        if (!schedulable) return;
        this.#shares.setLaunchableSides(schedulable, []);
        this.#lifecyclePlacement.setWaiting(schedulable, false);
        schedulable.rank = rankOf(event.priority, schedulable.rank % RANKS_PER_PRIORITY);
        return this.#updateJob(schedulable, () => {});
      }
      case "stopRequested": {
        const schedulable = this.#jobs.get(event.job);
        return schedulable && this.#updateJob(schedulable, (job) => job.requestStop(event.state));
      }
      case "progressed": {
        const runningAttempt = this.#jobs
          .get(event.attempt.job)
          ?.job.tasks[event.attempt.kind].findRunningAttempt(event.attempt);
        if (!runningAttempt || event.fraction <= runningAttempt.fraction) return;
        runningAttempt.fraction = Math.min(event.fraction, 1);
        runningAttempt.progressedAt = this.#context.now;
        return;
      }
      case "attemptEnded": {
        const schedulable = this.#jobs.get(event.attempt.job);
        const runningAttempt = schedulable?.job.tasks[event.attempt.kind].findRunningAttempt(event.attempt); // A repeated report finds none.
        const hasSucceeded = event.outcome.kind === "succeeded";
        return (
          runningAttempt &&
          this.#updateJob(schedulable!, (job) => job.attemptEnded(runningAttempt, event.outcome), !hasSucceeded)
        );
      }
      default:
        event satisfies never;
    }
  }

  #updateWorker(shape: SchedulerWorkerInfo): void {
    const wasRegistered = (this.#fleet.workers.get(shape.name)?.status ?? "lost") !== "lost";
    const { worker, kindsChanged } = this.#fleet.updateWorker(shape);
    this.#shares.invalidate();
    this.#placement.markWorkerDirty(worker);
    if (shape.status === "lost" && wasRegistered)
      for (const schedulable of this.#started) this.#updateJob(schedulable, (job) => job.workerLost(shape.name));
    if (kindsChanged) this.#refreshAllJobs();
    // Tasks that were keeping away from other workers may have nowhere else now.
    if (shape.status !== "open") this.#placement.markJobDirty();
  }

  #tick(): void {
    const { now } = this.#context;
    this.#fleet.reinstateWorkers(now);
    for (const schedulable of this.#started) {
      const { job } = schedulable;
      const side: TaskSide = job.tasks.map.isFinished ? "reduce" : "map";
      if (
        job.phase === "tasks" &&
        job.shape.tasks[side].isSpeculative &&
        job.tasks[side].waiting === 0 &&
        job.speculation[side].isReviewDue(now) &&
        this.#fleet.size > 1
      ) {
        this.#updateJob(schedulable, () =>
          job.speculation[side].selectCandidates(job.runningAttemptsOf(side), job.tasks[side], now),
        );
      }
    }
    for (const queue of this.#shares.queues.values()) {
      const starved = findStarvedJob(queue);
      queue.starvedSince = starved ? (queue.starvedSince ?? now) : null;
      if (!starved || now - queue.starvedSince! < queue.policy.preemptAfterMs) continue;
      for (const { runningAttempt, schedulable } of selectVictims(starved, this.#started))
        this.#updateJob(schedulable, (job) => job.requestKill(runningAttempt));
    }
    this.#placement.markJobDirty(); // Delays run out.
  }

  #refreshAllJobs(): void {
    for (const schedulable of this.#jobs.values()) this.#updateJob(schedulable, () => {}, false);
    this.#placement.markJobDirty();
  }

  /** Every change to a job goes through here, which keeps the lines true. `mayWantMore` has it look for workers anew. */
  #updateJob(schedulable: SchedulableJob, change: (job: ScheduledJob) => void, mayNeedPlacement = true): void {
    const { job, queue } = schedulable;
    const sidesBefore = schedulable.launchableSides;
    const waitingBefore = job.tasks.reduce.waiting;
    change(job);
    const sides = this.#schedulableSides(schedulable, findLaunchableSides(job));
    this.#shares.setLaunchableSides(schedulable, sides);
    this.#lifecyclePlacement.setWaiting(schedulable, job.waitingLifecycleTask !== null);
    this.#placement.refreshJob(schedulable);
    const hasNewWork =
      mayNeedPlacement ||
      job.tasks.reduce.waiting > waitingBefore ||
      sides.some((side) => !sidesBefore.includes(side));
    if (hasNewWork && sides.length > 0) this.#placement.markJobDirty(schedulable);
    if (isBlockedByReduces(job)) this.#jobsBlockedByReduces.push(schedulable);
    if (job.phase !== "ended") return;

    this.#jobs.delete(job.id);
    this.#started.delete(schedulable);
    this.#shares.removeJob(schedulable);
    if (Math.min(queue.policy.runningJobs, queue.policy.runningJobsPerUser) < Infinity)
      this.#placement.markJobDirty();
    for (const worker of job.finalState === "SUCCEEDED" ? job.blocklist.workersToBlame() : [])
      this.#fleet.recordStrike(worker, this.#context.now, this.#policy.setAside);
  }

  /** A task that could never start is kept out of the lines, where it would only be in the way. */
  #schedulableSides(schedulable: SchedulableJob, sides: readonly TaskSide[]): readonly TaskSide[] {
    for (const side of sides) {
      const reason = findUnschedulableReason(schedulable, side, this.#context);
      if (!reason) continue;
      if (!this.#warnedUnschedulable.has(schedulable))
        this.#effects.push({ kind: "warning", job: schedulable.job.id, text: reason.text });
      this.#warnedUnschedulable.add(schedulable);
      return this.#schedulableSides(
        schedulable,
        sides.filter((other) => other !== side),
      );
    }
    return sides;
  }

  #adjustUsage({ attempt: { job, kind }, worker }: RunningAttempt, sign: 1 | -1): void {
    const schedulable = this.#jobs.get(job)!;
    const demand = isMapOrReduce(kind) ? schedulable.job.demands[kind] : null;
    this.#fleet.adjustUsage(worker, demand, sign);
    if (!demand) return this.#lifecyclePlacement.adjustRunning(schedulable.job.shape.user, sign);
    if (!schedulable.hasStarted) this.#markStarted(schedulable);
    this.#shares.adjustUsage(schedulable, demand, sign);
    if (sign === 1) return;
    this.#placement.markWorkerDirty(worker);
    if (schedulable.queue.maximum.length > 0) this.#placement.markJobDirty();
  }

  #markStarted(schedulable: SchedulableJob): void {
    this.#shares.markStarted(schedulable);
    this.#started.add(schedulable);
  }
}
