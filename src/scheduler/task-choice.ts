// Which of a job's tasks may start now, and which of them a given worker should get.

import { takesWork, type Fleet, type Worker } from "./fleet.ts";
import type { Flight } from "./running-attempt.ts";
import type { Side } from "./protocol.ts";
import type { ScheduledJob } from "./scheduled-job.ts";

/** The most of a job's room that reduces take while maps still wait for some. */
const EARLY_REDUCE_SHARE = 0.25;
/** After this long, a task goes back to where it failed rather than wait for a busier worker. */
const SHUN_MS = 60_000;

const SIDES = {
  none: [],
  map: ["map"],
  reduce: ["reduce"],
  mapFirst: ["map", "reduce"],
  reduceFirst: ["reduce", "map"],
} as const;

/** The kind of task without which the job cannot go on, if one is waiting. Room is reserved for no other. */
export function neededSide({ phase, tasks, shape }: ScheduledJob): Side | null {
  const side = tasks.map.settled ? "reduce" : "map";
  return phase === "tasks" && tasks[side].waiting > 0 && tasks[side].running < shape.tasks[side].maxRunning
    ? side
    : null;
}

const wants = ({ tasks, speculation, shape }: ScheduledJob, side: Side) =>
  (tasks[side].waiting > 0 || speculation[side].wanted.length > 0) &&
  tasks[side].running < shape.tasks[side].maxRunning;

/** In the order in which to try them. */
export function wantedSides(job: ScheduledJob): readonly Side[] {
  if (job.phase !== "tasks") return SIDES.none;
  const { map, reduce } = job.tasks;
  const mayReduce =
    map.ended >= job.shape.slowStart * map.size &&
    (map.waiting === 0 ||
      reduce.running + 1 <=
        (map.running + reduce.running + 1) * Math.min(map.ended / map.size, EARLY_REDUCE_SHARE)) &&
    wants(job, "reduce");
  if (!wants(job, "map")) return mayReduce ? SIDES.reduce : SIDES.none;
  if (!mayReduce) return SIDES.map;
  return map.waiting === 0 || map.again.size > 0 ? SIDES.mapFirst : SIDES.reduceFirst;
}

/** Failed tasks come first, then those that never ran, then second attempts at slow ones. */
export function pickTask(
  job: ScheduledJob,
  side: Side,
  worker: Worker,
  fleet: Fleet,
  now: number,
  delayMs: number,
): number | "failedHere" | "locality" | "slowHere" {
  const tasks = job.tasks[side];
  for (const index of tasks.again) {
    const { failedOn, failedAt } = tasks.at(index);
    const isBetter = (name: string) => !failedOn.includes(name) && !job.grudges.avoids(name, job.demands[side]);
    if (
      !failedOn.includes(worker.name) ||
      now - failedAt >= SHUN_MS ||
      !fleet.hasAnother(job.demands[side], isBetter)
    )
      return index;
  }
  const fresh = tasks.fresh();
  if (fresh !== undefined)
    return side === "map" && job.places ? (job.places.pick(worker, delayMs) ?? "locality") : fresh;
  if (tasks.waiting > 0) return "failedHere";
  return secondAttemptFor(job, side, worker) ?? "slowHere";
}

function secondAttemptFor({ speculation, tasks }: ScheduledJob, side: Side, { name }: Worker): number | undefined {
  const { wanted, slowWorkers } = speculation[side];
  return slowWorkers.has(name) ? undefined : wanted.find((index) => !tasks[side].at(index).failedOn.includes(name));
}

/** Whether reduces wait for maps of which none is running. They hold room meanwhile, so those maps must not be choosy. */
export function isGridlocked({ phase, tasks: { map, reduce } }: ScheduledJob): boolean {
  return phase === "tasks" && map.waiting > 0 && map.running === 0 && reduce.running > 0;
}

/** Whether a map that found no room is what the job's reduces are waiting for. */
export const isHeldUp = (job: ScheduledJob): boolean =>
  isGridlocked(job) ||
  (job.tasks.reduce.running > 0 &&
    job.speculation.map.wanted.length > 0 &&
    job.phase === "tasks" &&
    wants(job, "map"));

/** The reduce that must give up its room, if any must. One that has begun to merge needs no map, and ends by itself. */
export function reduceInTheWay(job: ScheduledJob): Flight | undefined {
  const reduces = isHeldUp(job) ? job.flightsOf("reduce") : [];
  if (reduces.some(({ isDoomed }) => isDoomed)) return undefined;
  // The job could end without a second attempt, so a reduce gives way to one only if that is sure to help.
  const helps = ({ worker }: Flight) =>
    isGridlocked(job) ||
    (worker.status === "open" &&
      takesWork(worker) &&
      worker.free.copy().add(job.demands.reduce, 1).cover(job.demands.map) &&
      !job.grudges.avoids(worker.name, job.demands.map) &&
      secondAttemptFor(job, "map", worker) !== undefined);
  return reduces
    .filter((flight) => flight.fraction === 0 && helps(flight))
    .sort((a, b) => a.startedAt - b.startedAt)
    .at(-1);
}
