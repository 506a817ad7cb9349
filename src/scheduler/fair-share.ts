// The order in which jobs are served, by dominant resource fairness: queues share the cluster by weight, a queue's
// users share it evenly, and a user's jobs go by priority and then by age.

import { ResourceVector } from "../model/resources.ts";
import { assert } from "../util/assert.ts";
import type { FleetWorker } from "./fleet.ts";
import type { DelayScheduling } from "./delay-scheduling.ts";
import { RankedJobList } from "./ranked-job-list.ts";
import type { QueuePolicy, TaskSide } from "./protocol.ts";
import type { ScheduledJob } from "./scheduled-job.ts";

export const UNLIMITED_QUEUE_POLICY: QueuePolicy = {
  weight: 1,
  minimum: {},
  maximum: {},
  runningJobs: Infinity,
  runningJobsPerUser: Infinity,
  preemptAfterMs: Infinity,
};

/** A job with its place in the fair order, and what placement remembers about it. */
export interface SchedulableJob {
  readonly job: ScheduledJob;
  readonly queue: QueueShare;
  readonly user: UserShare;
  rank: number;
  /** The job has launched a map or reduce, and so counts towards the limits on running jobs. */
  hasStarted: boolean;
  /** The kinds of task that the job may launch now. The job is in its user's waiting list only while there are any. */
  launchableSides: readonly TaskSide[];
  /** The job's delay scheduling, while all of its waiting maps can afford to wait for locality. */
  activeDelay: DelayScheduling | null;
  /** The workers on which the job has reserved room, since when, and for which kind of task. */
  reservation: { workers: Set<FleetWorker>; since: number; side: TaskSide } | null;
}

class ShareUsage {
  readonly used = new ResourceVector();
  /** The largest fraction of any one of the cluster's resources that is in `used`. */
  dominantShare = 0;
  /** Breaks ties between equal shares, in favour of whoever has waited longer for a launch. */
  lastLaunchNumber = 0;
  jobs = 0;
  runningJobs = 0;
}

export class UserShare extends ShareUsage {
  readonly waitingJobs = new RankedJobList<SchedulableJob>();
  /** The waiting jobs that have started. When a limit holds back new jobs, placement scans only this list. */
  readonly waitingStartedJobs = new RankedJobList<SchedulableJob>();
}

const compareUsers = (a: UserShare, b: UserShare) =>
  a.dominantShare - b.dominantShare ||
  a.lastLaunchNumber - b.lastLaunchNumber ||
  a.waitingJobs.at(0)!.rank - b.waitingJobs.at(0)!.rank;

export class QueueShare extends ShareUsage {
  readonly name: string;
  readonly users = new Map<string, UserShare>();
  /** The users who have a waiting job, in fair order. */
  readonly waitingUsers: UserShare[] = [];
  policy = UNLIMITED_QUEUE_POLICY;
  /** Null if the queue has no minimum. */
  minimum: ResourceVector | null = null;
  maximum: [name: string, most: number][] = [];
  /** When the queue began to wait for room while below its minimum. */
  starvedSince: number | null = null;

  constructor(name: string) {
    super();
    this.name = name;
  }

  configure(policy: QueuePolicy): void {
    this.policy = policy;
    this.minimum = Object.values(policy.minimum).some((least) => least > 0)
      ? ResourceVector.of(policy.minimum)
      : null;
    this.maximum = Object.entries(policy.maximum);
  }

  /** How much of its minimum the queue uses, by the dominant resource, from 0 to 1. */
  fractionOfMinimum(used = this.used): number {
    return this.minimum ? Math.min(used.dominantShareOf(this.minimum), 1) : 1;
  }

  /** The name of a resource in which one more task of this demand would exceed the queue's maximum. */
  exceededResource(demand: ResourceVector, used = this.used): string | undefined {
    for (const [name, most] of this.maximum)
      if (demand.get(name) > 0 && used.get(name) + demand.get(name) > most) return name;
    return undefined;
  }

  get firstRank(): number {
    return this.waitingUsers[0]?.waitingJobs.at(0)!.rank ?? 0;
  }

  canStartJobOf(user: UserShare): boolean {
    return this.runningJobs < this.policy.runningJobs && user.runningJobs < this.policy.runningJobsPerUser;
  }

  /**
   * Visits jobs in fair order until `visit` returns true. `visit` must return true after a launch, which reorders them.
   */
  visitWaitingJobs(visit: (schedulable: SchedulableJob) => boolean): boolean {
    for (const user of this.waitingUsers) {
      const jobs = this.canStartJobOf(user) ? user.waitingJobs : user.waitingStartedJobs;
      for (let position = 0; ; position++) {
        const schedulable = jobs.at(position);
        if (!schedulable) break;
        if (visit(schedulable)) return true;
      }
    }
    return false;
  }

  /** Moves a user to the right place in `waitingUsers`, after a change to that user's share or waiting jobs. */
  reorder(user: UserShare): void {
    const { waitingUsers } = this;
    const from = waitingUsers.indexOf(user);
    if (!user.waitingJobs.at(0)) {
      if (from >= 0) waitingUsers.splice(from, 1);
      return;
    }
    if (from < 0) waitingUsers.push(user);
    let at = from < 0 ? waitingUsers.length - 1 : from;
    // A binary search among the other users, skipping this user's present place.
    let to = 0;
    let high = waitingUsers.length - 1;
    while (to < high) {
      const middle = (to + high) >>> 1;
      const other = waitingUsers[middle < at ? middle : middle + 1]!;
      if (compareUsers(other, user) < 0) to = middle + 1;
      else high = middle;
    }
    // The users in between shift by one place. This runs for every launch, and two splices would allocate.
    const direction = Math.sign(to - at);
    for (; at !== to; at += direction) waitingUsers[at] = waitingUsers[at + direction]!;
    waitingUsers[to] = user;
  }
}

const compareQueues = (a: QueueShare, b: QueueShare) =>
  a.fractionOfMinimum() - b.fractionOfMinimum() ||
  a.dominantShare / a.policy.weight - b.dominantShare / b.policy.weight ||
  a.lastLaunchNumber - b.lastLaunchNumber ||
  a.firstRank - b.firstRank;

export class FairShareTree {
  readonly queues = new Map<string, QueueShare>();
  readonly #totalCapacity: ResourceVector;
  #policies = new Map<string, QueuePolicy>();
  readonly #order: QueueShare[] = [];
  #launches = 0;
  #isStale = false;

  constructor(totalCapacity: ResourceVector) {
    this.#totalCapacity = totalCapacity;
  }

  configure(policies: Map<string, QueuePolicy>): void {
    this.#policies = policies;
    for (const queue of this.queues.values()) queue.configure(policies.get(queue.name) ?? UNLIMITED_QUEUE_POLICY);
  }

  /** Call when the cluster's capacity changes, since every share is a fraction of that. */
  invalidate(): void {
    this.#isStale = true;
  }

  addJob(job: ScheduledJob, rank: number): SchedulableJob {
    const { queue: name, user: userName } = job.requirements;
    const queue = this.queues.get(name) ?? new QueueShare(name);
    const user = queue.users.get(userName) ?? new UserShare();
    if (queue.jobs === 0) {
      queue.configure(this.#policies.get(name) ?? UNLIMITED_QUEUE_POLICY);
      this.#order.push(queue);
    }
    queue.jobs++;
    user.jobs++;
    this.queues.set(name, queue);
    queue.users.set(userName, user);
    return { job, queue, user, rank, hasStarted: false, launchableSides: [], reservation: null, activeDelay: null };
  }

  removeJob({ job, queue, user, hasStarted }: SchedulableJob): void {
    for (const share of [queue, user]) {
      share.jobs--;
      if (hasStarted) share.runningJobs--;
      assert(share.runningJobs >= 0 && share.runningJobs <= share.jobs, "running jobs are counted once");
    }
    if (user.jobs === 0) queue.users.delete(job.requirements.user);
    if (queue.jobs > 0) return;
    this.queues.delete(queue.name);
    this.#order.splice(this.#order.indexOf(queue), 1);
  }

  setLaunchableSides(schedulable: SchedulableJob, launchableSides: readonly TaskSide[]): void {
    const { queue, user } = schedulable;
    const wasWaiting = schedulable.launchableSides.length > 0;
    const isWaiting = launchableSides.length > 0;
    schedulable.launchableSides = launchableSides;
    if (isWaiting === wasWaiting) return;
    user.waitingJobs.setMembership(schedulable, isWaiting);
    user.waitingStartedJobs.setMembership(schedulable, isWaiting && schedulable.hasStarted);
    queue.reorder(user);
  }

  markStarted(schedulable: SchedulableJob): void {
    schedulable.hasStarted = true;
    for (const share of [schedulable.queue, schedulable.user]) share.runningJobs++;
    schedulable.user.waitingStartedJobs.setMembership(schedulable, schedulable.launchableSides.length > 0);
  }

  adjustUsage({ queue, user }: SchedulableJob, demand: ResourceVector, sign: 1 | -1): void {
    queue.used.add(demand, sign);
    user.used.add(demand, sign);
    queue.dominantShare = queue.used.dominantShareOf(this.#totalCapacity);
    user.dominantShare = user.used.dominantShareOf(this.#totalCapacity);
    if (sign === 1) {
      this.#launches++;
      queue.lastLaunchNumber = this.#launches;
      user.lastLaunchNumber = this.#launches;
    }
    queue.reorder(user);
  }

  /** Queues below their minimum come first. The rest go by their share for each unit of weight. */
  queuesInFairOrder(): readonly QueueShare[] {
    this.refresh();
    // An insertion sort is quickest here, since at most two queues are usually out of place.
    const order = this.#order;
    for (let next = 1; next < order.length; next++) {
      const queue = order[next]!;
      let at = next;
      for (; at > 0 && compareQueues(queue, order[at - 1]!) < 0; at--) order[at] = order[at - 1]!;
      order[at] = queue;
    }
    return order;
  }

  /** Recomputes every share if the cluster's capacity has changed. */
  refresh(): void {
    if (!this.#isStale) return;
    this.#isStale = false;
    for (const queue of this.queues.values()) {
      for (const share of [queue, ...queue.users.values()])
        share.dominantShare = share.used.dominantShareOf(this.#totalCapacity);
      queue.waitingUsers.sort(compareUsers);
    }
  }
}
