// Whose turn it is: queues by weight, a queue's users evenly, and a user's jobs by priority and then by age.

import { ResourceVector } from "../model/resources.ts";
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

/** A job, as one that wants room. */
export interface SchedulableJob {
  readonly job: ScheduledJob;
  readonly queue: QueueShare;
  readonly user: UserShare;
  rank: number;
  /** It has had a task launched, and so counts as a running job. */
  hasStarted: boolean;
  /** What it may launch now. It is in its user's line only while there is something. */
  launchableSides: readonly TaskSide[];
  /** Set while all of its waiting maps may hold out for a host that has their input. */
  activeDelay: DelayScheduling | null;
  /** The workers that hold room for it, since when, and for what. */
  reservation: { workers: Set<FleetWorker>; since: number; side: TaskSide } | null;
}

class ShareUsage {
  readonly used = new ResourceVector();
  /** Of the resource that it has most of, as a part of the cluster's. */
  dominantShare = 0;
  /** Of two with equal shares, the one that has waited longer for a launch goes first. */
  lastLaunchNumber = 0;
  jobs = 0;
  runningJobs = 0;
}

export class UserShare extends ShareUsage {
  readonly waitingJobs = new RankedJobList<SchedulableJob>();
  /** Apart, so that a long line of jobs that a limit holds back costs nothing. */
  readonly waitingStartedJobs = new RankedJobList<SchedulableJob>();
}

const compareUsers = (a: UserShare, b: UserShare) =>
  a.dominantShare - b.dominantShare ||
  a.lastLaunchNumber - b.lastLaunchNumber ||
  a.waitingJobs.at(0)!.rank - b.waitingJobs.at(0)!.rank;

export class QueueShare extends ShareUsage {
  readonly name: string;
  readonly users = new Map<string, UserShare>();
  /** Those who want something, in the order of their turns. */
  readonly waitingUsers: UserShare[] = [];
  policy = UNLIMITED_QUEUE_POLICY;
  /** Null for none. */
  minimum: ResourceVector | null = null;
  maximum: [name: string, most: number][] = [];
  /** Since when it has been kept below its minimum. */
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

  /** How much of its minimum it has, by the resource that it has most of. At most 1. */
  fractionOfMinimum(used = this.used): number {
    return this.minimum ? Math.min(used.dominantShareOf(this.minimum), 1) : 1;
  }

  /** The resource of which it would have too much. */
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

  /** In order, until `visit` returns true. It must return true if it launches anything. */
  visitWaitingJobs(visit: (schedulable: SchedulableJob) => boolean): boolean {
    for (const user of this.waitingUsers) {
      const jobs = this.canStartJobOf(user) ? user.waitingJobs : user.waitingStartedJobs;
      for (let position = 0, schedulable; (schedulable = jobs.at(position)); position++)
        if (visit(schedulable)) return true;
    }
    return false;
  }

  /** After any change to a user's share or line. */
  reorder(user: UserShare): void {
    const { waitingUsers } = this;
    const from = waitingUsers.indexOf(user);
    if (!user.waitingJobs.at(0)) {
      if (from >= 0) waitingUsers.splice(from, 1);
      return;
    }
    let at = from >= 0 ? from : waitingUsers.push(user) - 1;
    let to = 0;
    for (let high = waitingUsers.length - 1; to < high;) {
      const middle = (to + high) >>> 1;
      if (compareUsers(waitingUsers[middle < at ? middle : middle + 1]!, user) < 0) to = middle + 1;
      else high = middle;
    }
    for (const step = Math.sign(to - at); at !== to; at += step) waitingUsers[at] = waitingUsers[at + step]!;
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

  /** The cluster has grown or shrunk. */
  invalidate(): void {
    this.#isStale = true;
  }

  addJob(job: ScheduledJob, rank: number): SchedulableJob {
    const { queue: name, user: userName } = job.shape;
    const queue = this.queues.get(name) ?? new QueueShare(name);
    const user = queue.users.get(userName) ?? new UserShare();
    if (queue.jobs++ === 0) {
      queue.configure(this.#policies.get(name) ?? UNLIMITED_QUEUE_POLICY);
      this.#order.push(queue);
    }
    user.jobs++;
    this.queues.set(name, queue);
    queue.users.set(userName, user);
    return { job, queue, user, rank, hasStarted: false, launchableSides: [], reservation: null, activeDelay: null };
  }

  removeJob({ job, queue, user, hasStarted }: SchedulableJob): void {
    for (const share of [queue, user]) share.runningJobs -= Number(hasStarted);
    if (--user.jobs === 0) queue.users.delete(job.shape.user);
    if (--queue.jobs > 0) return;
    this.queues.delete(queue.name);
    this.#order.splice(this.#order.indexOf(queue), 1);
  }

  setLaunchableSides(schedulable: SchedulableJob, launchableSides: readonly TaskSide[]): void {
    const { queue, user } = schedulable;
    const hasChanged = launchableSides.length > 0 !== schedulable.launchableSides.length > 0;
    schedulable.launchableSides = launchableSides;
    if (!hasChanged) return;
    user.waitingJobs.setMembership(schedulable, launchableSides.length > 0);
    user.waitingStartedJobs.setMembership(schedulable, launchableSides.length > 0 && schedulable.hasStarted);
    queue.reorder(user);
  }

  markStarted(schedulable: SchedulableJob): void {
    schedulable.hasStarted = true;
    for (const share of [schedulable.queue, schedulable.user]) share.runningJobs++;
    schedulable.user.waitingStartedJobs.setMembership(schedulable, schedulable.launchableSides.length > 0);
  }

  adjustUsage({ queue, user }: SchedulableJob, demand: ResourceVector, sign: 1 | -1): void {
    queue.dominantShare = queue.used.add(demand, sign).dominantShareOf(this.#totalCapacity);
    user.dominantShare = user.used.add(demand, sign).dominantShareOf(this.#totalCapacity);
    if (sign === 1) queue.lastLaunchNumber = user.lastLaunchNumber = ++this.#launches;
    queue.reorder(user);
  }

  /** First any that are below their minimum, then by share for each unit of weight. */
  queuesInFairOrder(): readonly QueueShare[] {
    if (this.#isStale) this.#recomputeShares();
    // By insertion, since at most two are out of place.
    const order = this.#order;
    for (let next = 1; next < order.length; next++) {
      const queue = order[next]!;
      let at = next;
      for (; at > 0 && compareQueues(queue, order[at - 1]!) < 0; at--) order[at] = order[at - 1]!;
      order[at] = queue;
    }
    return order;
  }

  #recomputeShares(): void {
    this.#isStale = false;
    for (const queue of this.queues.values()) {
      for (const share of [queue, ...queue.users.values()])
        share.dominantShare = share.used.dominantShareOf(this.#totalCapacity);
      queue.waitingUsers.sort(compareUsers);
    }
  }
}
