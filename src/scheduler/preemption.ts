import { isTask } from "../model/ids.ts";
import type { Amounts } from "../model/resources.ts";
import type { Worker } from "./fleet.ts";
import type { Flight } from "./running-attempt.ts";
import type { Applicant, QueueShare } from "./shares.ts";
import { neededSide } from "./task-choice.ts";

interface Occupant {
  flight: Flight;
  applicant: Applicant;
}

/** The job whose turn it is in a queue that is below its minimum, if it has a task that could start. */
export function starvedJobOf(queue: QueueShare): Applicant | undefined {
  let found: Applicant | undefined;
  const isStarved = (applicant: Applicant) => {
    const side = neededSide(applicant.job);
    return side !== null && queue.excessWith(applicant.job.demands[side]) === undefined;
  };
  if (queue.fullness() < 1) queue.some((applicant) => isStarved(applicant) && Boolean((found = applicant)));
  return found;
}

/**
 * The attempts to kill so that a job can bring its queue up to the minimum. The newest lose least. None is taken
 * unless that makes room for a whole task, or if it would leave its own queue below a minimum.
 */
export function victimsFor({ job, queue }: Applicant, started: Iterable<Applicant>): Occupant[] {
  const newestFirst = [...started]
    .flatMap((applicant) =>
      applicant.queue === queue ? [] : applicant.job.flights.map((flight) => ({ flight, applicant })),
    )
    .sort((a, b) => b.flight.startedAt - a.flight.startedAt);
  const side = neededSide(job)!;
  const demand = job.demands[side];
  const gained = queue.used.copy();
  const left = new Map<QueueShare, Amounts>();
  const cleared = new Map<Worker, { free: Amounts; occupants: Occupant[] }>();
  const victims = [];
  let tasks = Math.min(job.tasks[side].waiting, job.shape.tasks[side].maxRunning - job.tasks[side].running);
  for (const occupant of newestFirst) {
    const {
      flight: { attempt, worker, isDoomed: isGoing },
      applicant: other,
    } = occupant;
    if (tasks === 0 || queue.fullness(gained) >= 1 || queue.excessWith(demand, gained) !== undefined) break;
    if (!isTask(attempt.kind)) continue;

    if (
      !(isGoing || other.job.shape.isPreemptible) ||
      worker.status !== "open" ||
      worker.isSetAside ||
      job.grudges.avoids(worker.name, demand)
    )
      continue;

    const held = other.job.demands[attempt.kind];
    const rest = (left.get(other.queue) ?? other.queue.used).copy().add(held, -1);
    if (!isGoing && other.queue.fullness(rest) < 1) continue;
    left.set(other.queue, rest);
    const room = cleared.get(worker) ?? { free: worker.free.copy(), occupants: [] };
    cleared.set(worker, room);
    room.free.add(held, 1);
    room.occupants.push(occupant);
    for (; tasks > 0 && room.free.cover(demand); tasks--) {
      victims.push(...room.occupants.splice(0));
      room.free.add(demand, -1);
      gained.add(demand, 1);
    }
  }
  return victims;
}
