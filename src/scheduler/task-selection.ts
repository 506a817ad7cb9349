// Which of a job's tasks may start now, and which of them a given worker should get.

import { acceptsWork, type Fleet, type FleetWorker } from "./fleet.ts";
import type { RunningAttempt } from "./running-attempt.ts";
import type { TaskSide } from "./protocol.ts";
import type { ScheduledJob } from "./scheduled-job.ts";

/** The largest fraction of a job's running attempts that may be reduces while maps are still waiting. */
const MAX_EARLY_REDUCE_SHARE = 0.25;
/** How long a failed task waits for another worker before it may run again where it failed. */
const AVOID_FAILED_WORKER_MS = 60_000;

/** Shared constants, so that a launch allocates no array. */
const SIDES = {
  none: [],
  map: ["map"],
  reduce: ["reduce"],
  mapFirst: ["map", "reduce"],
  reduceFirst: ["reduce", "map"],
} as const;

/** The kind of task without which the job cannot go on, if one is waiting. Room is reserved for no other. */
export function criticalSide({ phase, tasks, requirements }: ScheduledJob): TaskSide | null {
  const side = tasks.map.isFinished ? "reduce" : "map";
  return phase === "tasks" && tasks[side].waiting > 0 && tasks[side].running < requirements.tasks[side].maxRunning
    ? side
    : null;
}

const canLaunch = ({ tasks, speculation, requirements }: ScheduledJob, side: TaskSide) =>
  (tasks[side].waiting > 0 || speculation[side].candidates.length > 0) &&
  tasks[side].running < requirements.tasks[side].maxRunning;

/** Whether the job's maps have come far enough for one more reduce to start. */
function mayStartReduce({ tasks: { map, reduce }, requirements }: ScheduledJob): boolean {
  if (map.ended < requirements.slowStart * map.size) return false;
  if (map.waiting === 0) return true;
  const allowedShare = Math.min(map.ended / map.size, MAX_EARLY_REDUCE_SHARE);
  return reduce.running + 1 <= (map.running + reduce.running + 1) * allowedShare;
}

/** The kinds of task that the job may launch now, in the order in which to try them. */
export function findLaunchableSides(job: ScheduledJob): readonly TaskSide[] {
  if (job.phase !== "tasks") return SIDES.none;
  const { map } = job.tasks;
  const canLaunchReduce = mayStartReduce(job) && canLaunch(job, "reduce");
  if (!canLaunch(job, "map")) return canLaunchReduce ? SIDES.reduce : SIDES.none;
  if (!canLaunchReduce) return SIDES.map;
  return map.waiting === 0 || map.toRetry.size > 0 ? SIDES.mapFirst : SIDES.reduceFirst;
}

/** Returns a task's index, or why the worker gets none. Retries go first, then new tasks, then speculative attempts. */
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

/** Whether reduces occupy workers while every map that they need is waiting. Those maps must not wait for locality. */
export function areReducesStarvingMaps({ phase, tasks: { map, reduce } }: ScheduledJob): boolean {
  return phase === "tasks" && map.waiting > 0 && map.running === 0 && reduce.running > 0;
}

/** Whether the job's running reduces wait for a map, or a speculative map, that has not been launched. */
export const isBlockedByReduces = (job: ScheduledJob): boolean =>
  areReducesStarvingMaps(job) ||
  (job.tasks.reduce.running > 0 &&
    job.speculation.map.candidates.length > 0 &&
    job.phase === "tasks" &&
    canLaunch(job, "map"));

/** The newest reduce that should be killed to make room for a map. A reduce that has made progress is never chosen. */
export function findReduceToPreempt(job: ScheduledJob): RunningAttempt | undefined {
  const reduces = isBlockedByReduces(job) ? job.runningAttemptsOf("reduce") : [];
  if (reduces.some(({ isKillRequested }) => isKillRequested)) return undefined;
  // A speculative map is optional, so a reduce is killed for one only if that map would then get the worker.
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
