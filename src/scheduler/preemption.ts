import { isMapOrReduce } from "../model/ids.ts";
import type { ResourceVector } from "../model/resources.ts";
import type { FleetWorker } from "./fleet.ts";
import type { RunningAttempt } from "./running-attempt.ts";
import type { SchedulableJob, QueueShare } from "./fair-share.ts";
import { criticalSide } from "./task-selection.ts";

interface PreemptionCandidate {
  runningAttempt: RunningAttempt;
  schedulable: SchedulableJob;
}

/** The job whose turn it is in a queue that is below its minimum, if it has a task that could start. */
export function findStarvedJob(queue: QueueShare): SchedulableJob | undefined {
  let found: SchedulableJob | undefined;
  const isStarved = (schedulable: SchedulableJob) => {
    const side = criticalSide(schedulable.job);
    return side !== null && queue.exceededResource(schedulable.job.demands[side]) === undefined;
  };
  if (queue.fractionOfMinimum() < 1)
    queue.visitWaitingJobs((schedulable) => isStarved(schedulable) && Boolean((found = schedulable)));
  return found;
}

/**
 * The attempts to kill so that a job can bring its queue up to the minimum. The newest lose least. None is taken
 * unless that makes room for a whole task, or if it would leave its own queue below a minimum.
 */
export function selectVictims(
  { job, queue }: SchedulableJob,
  started: Iterable<SchedulableJob>,
): PreemptionCandidate[] {
  const newestFirst = [...started]
    .flatMap((schedulable) =>
      schedulable.queue === queue
        ? []
        : schedulable.job.runningAttempts.map((runningAttempt) => ({ runningAttempt, schedulable })),
    )
    .sort((a, b) => b.runningAttempt.startedAt - a.runningAttempt.startedAt);
  const side = criticalSide(job)!;
  const demand = job.demands[side];
  const projectedUsage = queue.used.copy();
  const usageAfterPreemption = new Map<QueueShare, ResourceVector>();
  const cleared = new Map<FleetWorker, { free: ResourceVector; occupants: PreemptionCandidate[] }>();
  const victims = [];
  let tasks = Math.min(job.tasks[side].waiting, job.shape.tasks[side].maxRunning - job.tasks[side].running);
  for (const candidate of newestFirst) {
    const {
      runningAttempt: { attempt, worker, isKillRequested: isBeingKilled },
      schedulable: other,
    } = candidate;
    if (
      tasks === 0 ||
      queue.fractionOfMinimum(projectedUsage) >= 1 ||
      queue.exceededResource(demand, projectedUsage) !== undefined
    )
      break;
    if (!isMapOrReduce(attempt.kind)) continue;

    if (
      !(isBeingKilled || other.job.shape.isPreemptible) ||
      worker.status !== "open" ||
      worker.isSetAside ||
      job.blocklist.blocks(worker.name, demand)
    )
      continue;

    const held = other.job.demands[attempt.kind];
    const rest = (usageAfterPreemption.get(other.queue) ?? other.queue.used).copy().add(held, -1);
    if (!isBeingKilled && other.queue.fractionOfMinimum(rest) < 1) continue;
    usageAfterPreemption.set(other.queue, rest);
    const room = cleared.get(worker) ?? { free: worker.free.copy(), occupants: [] };
    cleared.set(worker, room);
    room.free.add(held, 1);
    room.occupants.push(candidate);
    for (; tasks > 0 && room.free.canFit(demand); tasks--) {
      victims.push(...room.occupants.splice(0));
      room.free.add(demand, -1);
      projectedUsage.add(demand, 1);
    }
  }
  return victims;
}
