// Which of a job's tasks may start now, and which of them a given worker should get.

import { acceptsWork, type Fleet, type FleetWorker } from "./fleet.ts";
import type { RunningAttempt } from "./running-attempt.ts";
import type { TaskSide } from "./protocol.ts";
import type { ScheduledJob } from "./scheduled-job.ts";

/** The most of a job's room that reduces take while maps still wait for some. */
const MAX_EARLY_REDUCE_SHARE = 0.25;
/** After this long, a task goes back to where it failed rather than wait for a busier worker. */
const AVOID_FAILED_WORKER_MS = 60_000;

const SIDES = {
  none: [],
  map: ["map"],
  reduce: ["reduce"],
  mapFirst: ["map", "reduce"],
  reduceFirst: ["reduce", "map"],
} as const;

/** The kind of task without which the job cannot go on, if one is waiting. Room is reserved for no other. */
export function criticalSide({ phase, tasks, shape }: ScheduledJob): TaskSide | null {
  const side = tasks.map.isFinished ? "reduce" : "map";
  return phase === "tasks" && tasks[side].waiting > 0 && tasks[side].running < shape.tasks[side].maxRunning
    ? side
    : null;
}

const canLaunch = ({ tasks, speculation, shape }: ScheduledJob, side: TaskSide) =>
  (tasks[side].waiting > 0 || speculation[side].candidates.length > 0) &&
  tasks[side].running < shape.tasks[side].maxRunning;

/** In the order in which to try them. */
export function findLaunchableSides(job: ScheduledJob): readonly TaskSide[] {
  if (job.phase !== "tasks") return SIDES.none;
  const { map, reduce } = job.tasks;
  const canLaunchReduce =
    map.ended >= job.shape.slowStart * map.size &&
    (map.waiting === 0 ||
      reduce.running + 1 <=
        (map.running + reduce.running + 1) * Math.min(map.ended / map.size, MAX_EARLY_REDUCE_SHARE)) &&
    canLaunch(job, "reduce");
  if (!canLaunch(job, "map")) return canLaunchReduce ? SIDES.reduce : SIDES.none;
  if (!canLaunchReduce) return SIDES.map;
  return map.waiting === 0 || map.toRetry.size > 0 ? SIDES.mapFirst : SIDES.reduceFirst;
}

/** Failed tasks come first, then those that never ran, then second attempts at slow ones. */
export function pickTask(
  job: ScheduledJob,
  side: TaskSide,
  worker: FleetWorker,
  fleet: Fleet,
  now: number,
  delayMs: number,
): number | "failedHere" | "locality" | "slowHere" {
  const tasks = job.tasks[side];
  for (const index of tasks.toRetry) {
    const { failedOn, failedAt } = tasks.at(index);
    const isBetter = (name: string) => !failedOn.includes(name) && !job.blocklist.blocks(name, job.demands[side]);
    if (
      !failedOn.includes(worker.name) ||
      now - failedAt >= AVOID_FAILED_WORKER_MS ||
      !fleet.hasUsableWorker(job.demands[side], isBetter)
    )
      return index;
  }
  const unlaunched = tasks.firstUnlaunched();
  if (unlaunched !== undefined)
    return side === "map" && job.delayScheduling
      ? (job.delayScheduling.pickMap(worker, delayMs) ?? "locality")
      : unlaunched;
  if (tasks.waiting > 0) return "failedHere";
  return pickSpeculativeTask(job, side, worker) ?? "slowHere";
}

function pickSpeculativeTask(
  { speculation, tasks }: ScheduledJob,
  side: TaskSide,
  { name }: FleetWorker,
): number | undefined {
  const { candidates, slowWorkers } = speculation[side];
  return slowWorkers.has(name)
    ? undefined
    : candidates.find((index) => !tasks[side].at(index).failedOn.includes(name));
}

/** Whether reduces wait for maps of which none is running. They hold room meanwhile, so those maps must not be choosy. */
export function areReducesStarvingMaps({ phase, tasks: { map, reduce } }: ScheduledJob): boolean {
  return phase === "tasks" && map.waiting > 0 && map.running === 0 && reduce.running > 0;
}

/** Whether a map that found no room is what the job's reduces are waiting for. */
export const isBlockedByReduces = (job: ScheduledJob): boolean =>
  areReducesStarvingMaps(job) ||
  (job.tasks.reduce.running > 0 &&
    job.speculation.map.candidates.length > 0 &&
    job.phase === "tasks" &&
    canLaunch(job, "map"));

/** The reduce that must give up its room, if any must. One that has begun to merge needs no map, and ends by itself. */
export function findReduceToPreempt(job: ScheduledJob): RunningAttempt | undefined {
  const reduces = isBlockedByReduces(job) ? job.runningAttemptsOf("reduce") : [];
  if (reduces.some(({ isKillRequested }) => isKillRequested)) return undefined;
  // The job could end without a second attempt, so a reduce gives way to one only if that is sure to help.
  const helps = ({ worker }: RunningAttempt) =>
    areReducesStarvingMaps(job) ||
    (worker.status === "open" &&
      acceptsWork(worker) &&
      worker.free.copy().add(job.demands.reduce, 1).canFit(job.demands.map) &&
      !job.blocklist.blocks(worker.name, job.demands.map) &&
      pickSpeculativeTask(job, "map", worker) !== undefined);
  return reduces
    .filter((runningAttempt) => runningAttempt.fraction === 0 && helps(runningAttempt))
    .sort((a, b) => a.startedAt - b.startedAt)
    .at(-1);
}
