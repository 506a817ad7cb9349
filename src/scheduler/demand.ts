// What more workers would be good for, and which ones cannot be done without.

import type { ClusterDemand, TaskDemand } from "../model/pools.ts";
import { ZERO_RESOURCES, type ResourceVector } from "../model/resources.ts";
import type { Fleet } from "./fleet.ts";
import type { SchedulableJob, QueueShare, UserShare } from "./fair-share.ts";
import { criticalSide } from "./task-selection.ts";

/** Every waiting job is looked at each second, so what its tasks need is spelt out only once. */
const resourceKeys = new WeakMap<ResourceVector, string>();

function resourceKeyOf(needs: ResourceVector): string {
  let key = resourceKeys.get(needs);
  if (key === undefined) resourceKeys.set(needs, (key = String(needs.list())));
  return key;
}

/** Early reduces and second attempts only use room that is there anyway, so they ask for none. */
export function computeDemand(schedulables: Iterable<SchedulableJob>, fleet: Fleet): ClusterDemand {
  const wants = new Map<string, TaskDemand>();
  const limits = new ProjectedQueueUsage();
  let hasWaitingLifecycleTask = false;
  for (const schedulable of schedulables) {
    const { job } = schedulable;
    hasWaitingLifecycleTask ||= job.waitingLifecycleTask !== null;
    const side = criticalSide(job);
    if (side === null) continue;
    const [needs, { waiting, running }] = [job.demands[side], job.tasks[side]];
    const count = limits.admit(schedulable, needs, Math.min(waiting, job.shape.tasks[side].maxRunning - running));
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

/** What the job's next attempt needs, if only room keeps it from starting. */
export function nextAttemptResources(schedulable: SchedulableJob, fleet: Fleet): ResourceVector | null {
  const { tasks, needsLifecycleWorker: lacksWorker } = computeDemand([schedulable], fleet);
  return tasks[0]?.needs ?? (lacksWorker ? ZERO_RESOURCES : null);
}

/** The workers that hold map output which a job's reduces still need. */
export function findMapOutputHolders(schedulables: Iterable<SchedulableJob>): Set<string> {
  const holders = new Set<string>();
  for (const { job } of schedulables) {
    if (job.phase === "tasks" && job.tasks.reduce.size > 0) job.tasks.map.collectOutputWorkers(holders);
  }
  return holders;
}

/** The queues' limits, as they would stand if all that was admitted so far had started. */
class ProjectedQueueUsage {
  readonly #used = new Map<QueueShare, ResourceVector>();
  readonly #newJobs = new Map<QueueShare | UserShare, number>();

  /** Returns how many of the tasks could start. */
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
    this.#used.set(queue, used.add(needs, admitted));
    if (!hasStarted)
      for (const share of [queue, user]) this.#newJobs.set(share, (this.#newJobs.get(share) ?? 0) + 1);
    return admitted;
  }
}
