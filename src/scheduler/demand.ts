// What the autoscaler needs to know: the tasks that more workers could run, and the workers that must not be stopped.

import type { ClusterDemand, TaskDemand } from "../model/pools.ts";
import { ZERO_RESOURCES, type ResourceVector } from "../model/resources.ts";
import type { Fleet } from "./fleet.ts";
import type { SchedulableJob, QueueShare, UserShare } from "./fair-share.ts";
import { criticalSide } from "./task-selection.ts";

/** Each vector's text form is cached, because demand is computed for every waiting job twice a second. */
const resourceKeys = new WeakMap<ResourceVector, string>();

function resourceKeyOf(needs: ResourceVector): string {
  const cached = resourceKeys.get(needs);
  if (cached !== undefined) return cached;
  const key = String(needs.list());
  resourceKeys.set(needs, key);
  return key;
}

/**
 * Counts the waiting tasks by size. Early reduces and speculative attempts only use spare room, so they are left out.
 */
export function computeDemand(schedulables: Iterable<SchedulableJob>, fleet: Fleet): ClusterDemand {
  const wants = new Map<string, TaskDemand>();
  const limits = new ProjectedQueueUsage();
  let hasWaitingLifecycleTask = false;
  for (const schedulable of schedulables) {
    const { job } = schedulable;
    hasWaitingLifecycleTask ||= job.waitingLifecycleTask !== null;
    const side = criticalSide(job);
    if (side === null) continue;
    const needs = job.demands[side];
    const { waiting, running } = job.tasks[side];
    const launchable = Math.min(waiting, job.requirements.tasks[side].maxRunning - running);
    const count = limits.admit(schedulable, needs, launchable);
    if (count === 0) continue;
    const want = wants.get(resourceKeyOf(needs));
    if (want) want.count += count;
    else wants.set(resourceKeyOf(needs), { needs, count });
  }
  const usable = [...fleet.workers.values()].filter(
    ({ status, isSetAside }) => (status === "open" || status === "away") && !isSetAside,
  );
  return {
    tasks: [...wants.values()],
    needsLifecycleWorker: hasWaitingLifecycleTask && usable.length === 0,
    freeByWorker: usable.map(({ free }) => free.copy()),
  };
}

/** The resources that the job's next attempt needs. Null unless a lack of room is all that keeps it from starting. */
export function nextAttemptResources(schedulable: SchedulableJob, fleet: Fleet): ResourceVector | null {
  const { tasks, needsLifecycleWorker } = computeDemand([schedulable], fleet);
  return tasks[0]?.needs ?? (needsLifecycleWorker ? ZERO_RESOURCES : null);
}

/** The workers that hold map output which a job's reduces still need. */
export function findMapOutputHolders(schedulables: Iterable<SchedulableJob>): Set<string> {
  const holders = new Set<string>();
  for (const { job } of schedulables) {
    if (job.phase === "tasks" && job.tasks.reduce.size > 0) job.tasks.map.collectOutputWorkers(holders);
  }
  return holders;
}

/** The usage that each queue would have if every task admitted so far had started. */
class ProjectedQueueUsage {
  readonly #used = new Map<QueueShare, ResourceVector>();
  readonly #newJobs = new Map<QueueShare | UserShare, number>();

  /** Returns how many of the tasks the queue's limits would allow, and adds those to the projected usage. */
  admit({ queue, user, hasStarted }: SchedulableJob, needs: ResourceVector, count: number): number {
    const countRunningJobs = (share: QueueShare | UserShare) => share.runningJobs + (this.#newJobs.get(share) ?? 0);
    const { runningJobs, runningJobsPerUser } = queue.policy;
    if (!hasStarted && (countRunningJobs(queue) >= runningJobs || countRunningJobs(user) >= runningJobsPerUser))
      return 0;

    const used = this.#used.get(queue) ?? queue.used.copy();
    let admitted = count;
    for (const [name, maximum] of queue.maximum)
      if (needs.get(name) > 0)
        admitted = Math.min(admitted, Math.floor((maximum - used.get(name)) / needs.get(name)));
    if (admitted <= 0) return 0;
    used.add(needs, admitted);
    this.#used.set(queue, used);
    if (!hasStarted)
      for (const share of [queue, user]) this.#newJobs.set(share, (this.#newJobs.get(share) ?? 0) + 1);
    return admitted;
  }
}
