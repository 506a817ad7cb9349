// Chooses the attempts to kill so that a queue gets its minimum.

import { isMapOrReduce } from "../model/ids.ts";
import type { ResourceVector } from "../model/resources.ts";
import { assertDefined } from "../util/assert.ts";
import type { FleetWorker } from "./fleet.ts";
import type { RunningAttempt } from "./running-attempt.ts";
import type { SchedulableJob, QueueShare } from "./fair-share.ts";
import { criticalSide } from "./task-selection.ts";

interface PreemptionCandidate {
  runningAttempt: RunningAttempt;
  schedulable: SchedulableJob;
}

/** The first job, in a queue that is below its minimum, that has a task which only lacks room. */
export function findStarvedJob(queue: QueueShare): SchedulableJob | undefined {
  if (queue.fractionOfMinimum() >= 1) return undefined;
  let starved: SchedulableJob | undefined;
  queue.visitWaitingJobs((schedulable) => {
    const side = criticalSide(schedulable.job);
    if (side !== null && queue.exceededResource(schedulable.job.demands[side]) === undefined) starved = schedulable;
    return starved !== undefined;
  });
  return starved;
}

/** The running attempts of other queues, newest first, since those have the least work to lose. */
function listCandidates(queue: QueueShare, started: Iterable<SchedulableJob>): PreemptionCandidate[] {
  return [...started]
    .filter((schedulable) => schedulable.queue !== queue)
    .flatMap((schedulable) =>
      schedulable.job.runningAttempts.map((runningAttempt) => ({ runningAttempt, schedulable })),
    )
    .sort((a, b) => b.runningAttempt.startedAt - a.runningAttempt.startedAt);
}

/**
 * Returns the attempts to kill so that a starved job can bring its queue up to the minimum. Attempts are chosen only if
 * together they make room for a whole task, and never if that would put their own queue below its minimum.
 */
export function selectVictims(
  { job, queue }: SchedulableJob,
  started: Iterable<SchedulableJob>,
): PreemptionCandidate[] {
  const side = assertDefined(criticalSide(job), "a starved job has a waiting task");
  const demand = job.demands[side];
  const projectedUsage = queue.used.copy();
  const usageAfterPreemption = new Map<QueueShare, ResourceVector>();
  /** What each worker would have free without its candidates so far. */
  const roomByWorker = new Map<FleetWorker, { free: ResourceVector; candidates: PreemptionCandidate[] }>();
  const victims = [];
  const { waiting, running } = job.tasks[side];
  let tasksToPlace = Math.min(waiting, job.requirements.tasks[side].maxRunning - running);
  for (const candidate of listCandidates(queue, started)) {
    const isSatisfied = tasksToPlace === 0 || queue.fractionOfMinimum(projectedUsage) >= 1;
    if (isSatisfied || queue.exceededResource(demand, projectedUsage) !== undefined) break;

    const { attempt, worker, isKillRequested } = candidate.runningAttempt;
    const owner = candidate.schedulable;
    if (!isMapOrReduce(attempt.kind)) continue;
    // An attempt that is already being killed counts as room, so that a later tick does not kill another for it.
    if (!isKillRequested && !owner.job.requirements.isPreemptible) continue;
    if (worker.status !== "open" || worker.isSetAside || job.blocklist.blocks(worker.name, demand)) continue;

    const freed = owner.job.demands[attempt.kind];
    const ownerUsage = (usageAfterPreemption.get(owner.queue) ?? owner.queue.used).copy().add(freed, -1);
    if (!isKillRequested && owner.queue.fractionOfMinimum(ownerUsage) < 1) continue;
    usageAfterPreemption.set(owner.queue, ownerUsage);

    const room = roomByWorker.get(worker) ?? { free: worker.free.copy(), candidates: [] };
    roomByWorker.set(worker, room);
    room.free.add(freed, 1);
    room.candidates.push(candidate);
    for (; tasksToPlace > 0 && room.free.canFit(demand); tasksToPlace--) {
      victims.push(...room.candidates);
      room.candidates = [];
      room.free.add(demand, -1);
      projectedUsage.add(demand, 1);
    }
  }
  return victims;
}
