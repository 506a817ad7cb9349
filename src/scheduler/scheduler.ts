import type { Reason } from "../protocol/api.ts";
import { isMapOrReduce, type JobId } from "../model/ids.ts";
import { assert, assertDefined } from "../util/assert.ts";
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
  AttemptRef,
  ScheduledAttemptOutcome,
  SchedulerEffect,
  SchedulerEvent,
  SchedulerPolicy,
  TaskSide,
  SchedulerWorkerInfo,
} from "./protocol.ts";
import { ScheduledJob, type ScheduledJobContext } from "./scheduled-job.ts";
import { FairShareTree, type QueueShare, type SchedulableJob } from "./fair-share.ts";
import { LifecyclePlacement } from "./lifecycle-placement.ts";
import { isBlockedByReduces, findReduceToPreempt, findLaunchableSides } from "./task-selection.ts";

/** A job's rank is one number that sorts by priority and then by age. Each priority has a range of this size. */
const RANKS_PER_PRIORITY = 2 ** 48;
const DEFAULT_POLICY: SchedulerPolicy = {
  queues: new Map(),
  localityDelayMs: 3000,
  setAside: { afterJobs: 4, forMs: 600_000 },
};

const rankOf = (priority: Priority, submissionNumber: number) =>
  PRIORITIES.indexOf(priority) * RANKS_PER_PRIORITY + submissionNumber;

/** The read-only part of the scheduler that the autoscaler uses. */
export type DemandView = Pick<Scheduler, "demand" | "nextAttemptResources" | "mapOutputHolders">;

/** Decides what runs where. The scheduler has no I/O, clock or randomness, so the same events give the same effects. */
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

  /** The jobs that have launched a map or reduce. A tick or a lost worker affects no other job. */
  readonly #started = new Set<SchedulableJob>();
  /** The jobs whose running reduces may be taking the room that their maps need. */
  readonly #jobsBlockedByReduces: SchedulableJob[] = [];
  readonly #warnedUnschedulable = new WeakSet<SchedulableJob>();
  #effects: SchedulerEffect[] = [];
  #policy = DEFAULT_POLICY;
  #submissionCount = 0;

  handle(event: SchedulerEvent, nowMs: number): SchedulerEffect[] {
    this.#context.now = nowMs;
    this.#apply(event);
    this.#placeLifecycleTasks();
    this.#placement.run();
    this.#preemptBlockingReduces();
    const effects = this.#effects;
    this.#effects = [];
    return effects;
  }

  /** Says why a job is waiting or slow. */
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
        if (worker) this.#fleet.updateCachedFile(worker, event.file, event.bytes);
        return;
      }
      case "jobSubmitted":
        return this.#addJob(event);
      case "jobReleased":
        return this.#updateJobIfLive(event.job, (job) => job.release());
      case "priorityChanged":
        return this.#setPriority(event.job, event.priority);
      case "stopRequested":
        return this.#updateJobIfLive(event.job, (job) => job.requestStop(event.state));
      case "progressed":
        return this.#recordProgress(event.attempt, event.fraction);
      case "attemptEnded":
        return this.#endAttempt(event.attempt, event.outcome);
      default:
        event satisfies never;
    }
  }

  #addJob({ job: id, requirements, priority, ...event }: SchedulerEvent & { kind: "jobSubmitted" }): void {
    assert(!this.#jobs.has(id), "a job is submitted to the scheduler once");
    const rank = rankOf(priority, this.#submissionCount);
    this.#submissionCount++;
    const schedulable = this.#shares.addJob(new ScheduledJob(id, requirements, this.#context), rank);
    const recovered = event.recovered ?? { attempts: [], stoppingAs: null };
    this.#jobs.set(id, schedulable);
    if (recovered.attempts.some(({ attempt }) => isMapOrReduce(attempt.kind))) this.#markStarted(schedulable);
    this.#updateJob(schedulable, (job) => job.recover(recovered, event.isHeld ?? false));
  }

  #setPriority(id: JobId, priority: Priority): void {
    const schedulable = this.#jobs.get(id);
    if (!schedulable) return;
    // The waiting lists are sorted by rank, so the job leaves them while its rank changes.
    this.#shares.setLaunchableSides(schedulable, []);
    this.#lifecyclePlacement.setWaiting(schedulable, false);
    schedulable.rank = rankOf(priority, schedulable.rank % RANKS_PER_PRIORITY);
    this.#updateJob(schedulable, () => {});
  }

  #recordProgress(attempt: AttemptRef, fraction: number): void {
    const runningAttempt = this.#jobs.get(attempt.job)?.job.tasks[attempt.kind].findRunningAttempt(attempt);
    if (!runningAttempt || fraction <= runningAttempt.fraction) return;
    runningAttempt.fraction = Math.min(fraction, 1);
    runningAttempt.progressedAt = this.#context.now;
  }

  #endAttempt(attempt: AttemptRef, outcome: ScheduledAttemptOutcome): void {
    const schedulable = this.#jobs.get(attempt.job);
    const runningAttempt = schedulable?.job.tasks[attempt.kind].findRunningAttempt(attempt);
    if (!schedulable || !runningAttempt) return; // Late and repeated reports are normal.
    const mayNeedPlacement = outcome.kind !== "succeeded";
    this.#updateJob(schedulable, (job) => job.attemptEnded(runningAttempt, outcome), mayNeedPlacement);
  }

  #updateWorker(info: SchedulerWorkerInfo): void {
    const wasRegistered = (this.#fleet.workers.get(info.name)?.status ?? "lost") !== "lost";
    const { worker, haveCapacitiesChanged } = this.#fleet.updateWorker(info);
    this.#shares.invalidate();
    this.#placement.markWorkerDirty(worker);
    if (info.status === "lost" && wasRegistered)
      for (const schedulable of this.#started) this.#updateJob(schedulable, (job) => job.workerLost(info.name));
    if (haveCapacitiesChanged) this.#refreshAllJobs();
    // A task that avoided other workers in favour of this one may now have to take them.
    if (info.status !== "open") this.#placement.markAllJobsDirty();
  }

  #tick(): void {
    this.#fleet.reinstateWorkers(this.#context.now);
    for (const schedulable of this.#started) this.#reviewStragglers(schedulable);
    for (const queue of this.#shares.queues.values()) this.#preemptIfStarved(queue);
    this.#placement.markAllJobsDirty(); // Any job's locality delay may have run out.
  }

  /** Picks the job's slow tasks for speculative attempts, once it has no task left to start. */
  #reviewStragglers(schedulable: SchedulableJob): void {
    const { now } = this.#context;
    const { job } = schedulable;
    const side: TaskSide = job.tasks.map.isFinished ? "reduce" : "map";
    const speculator = job.speculation[side];
    const maySpeculate =
      job.phase === "tasks" && job.requirements.tasks[side].isSpeculative && this.#fleet.size > 1;
    if (!maySpeculate || job.tasks[side].waiting > 0 || !speculator.isReviewDue(now)) return;
    this.#updateJob(schedulable, () =>
      speculator.selectCandidates(job.runningAttemptsOf(side), job.tasks[side], now),
    );
  }

  /** Kills other queues' attempts for a queue that has been below its minimum for too long. */
  #preemptIfStarved(queue: QueueShare): void {
    const { now } = this.#context;
    const starved = findStarvedJob(queue);
    if (!starved) {
      queue.starvedSince = null;
      return;
    }
    queue.starvedSince ??= now;
    if (now - queue.starvedSince < queue.policy.preemptAfterMs) return;
    for (const { runningAttempt, schedulable } of selectVictims(starved, this.#started))
      this.#updateJob(schedulable, (job) => job.requestKill(runningAttempt));
  }

  #placeLifecycleTasks(): void {
    for (let next = this.#lifecyclePlacement.next(); next; next = this.#lifecyclePlacement.next()) {
      const { schedulable, worker } = next;
      const kind = assertDefined(schedulable.job.waitingLifecycleTask, "a listed job has a waiting lifecycle task");
      this.#updateJob(schedulable, (job) => job.launch(kind, 0, worker));
    }
  }

  /**
   * Kills a reduce in each job whose maps need its room. This runs after placement, because only then is it known that
   * the maps found no other room.
   */
  #preemptBlockingReduces(): void {
    const blocked = this.#jobsBlockedByReduces;
    for (let schedulable = blocked.pop(); schedulable; schedulable = blocked.pop()) {
      const reduce = findReduceToPreempt(schedulable.job);
      if (reduce) schedulable.job.requestKill(reduce);
    }
  }

  #refreshAllJobs(): void {
    for (const schedulable of this.#jobs.values()) this.#updateJob(schedulable, () => {}, false);
    this.#placement.markAllJobsDirty();
  }

  #updateJobIfLive(id: JobId, change: (job: ScheduledJob) => void): void {
    const schedulable = this.#jobs.get(id);
    if (schedulable) this.#updateJob(schedulable, change);
  }

  /**
   * Applies a change to a job, and then brings the waiting lists up to date. With `mayNeedPlacement`, the job searches
   * for workers again even if it has gained no task.
   */
  #updateJob(schedulable: SchedulableJob, change: (job: ScheduledJob) => void, mayNeedPlacement = true): void {
    const { job } = schedulable;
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
    if (job.phase === "ended") this.#removeJob(schedulable);
  }

  #removeJob(schedulable: SchedulableJob): void {
    const { job, queue } = schedulable;
    assert(job.runningAttempts.length === 0, "a job that has ended has no running attempt");
    this.#jobs.delete(job.id);
    this.#started.delete(schedulable);
    this.#shares.removeJob(schedulable);
    const limitsRunningJobs = Math.min(queue.policy.runningJobs, queue.policy.runningJobsPerUser) < Infinity;
    if (limitsRunningJobs) this.#placement.markAllJobsDirty();
    if (job.finalState !== "SUCCEEDED") return;
    for (const worker of job.blocklist.workersToBlame())
      this.#fleet.recordStrike(worker, this.#context.now, this.#policy.setAside);
  }

  /** Leaves out the kinds of task that no worker could ever fit, which would only hold up the jobs behind them. */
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
    const schedulable = assertDefined(this.#jobs.get(job), "a running attempt belongs to a live job");
    const demand = isMapOrReduce(kind) ? schedulable.job.demands[kind] : null;
    this.#fleet.adjustUsage(worker, demand, sign);
    if (!demand) return this.#lifecyclePlacement.adjustRunning(schedulable.job.requirements.user, sign);
    if (!schedulable.hasStarted) this.#markStarted(schedulable);
    this.#shares.adjustUsage(schedulable, demand, sign);
    if (sign === 1) return;
    this.#placement.markWorkerDirty(worker);
    // A job that its queue's maximum held back may now start on any worker.
    if (schedulable.queue.maximum.length > 0) this.#placement.markAllJobsDirty();
  }

  #markStarted(schedulable: SchedulableJob): void {
    this.#shares.markStarted(schedulable);
    this.#started.add(schedulable);
  }
}
