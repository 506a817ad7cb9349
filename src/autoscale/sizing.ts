// Pure functions that decide how many workers each pool should launch, and which workers it should stop.

import type { ClusterDemand, PoolWorkerStage, TaskDemand } from "../model/pools.ts";
import type { ResourceVector } from "../model/resources.ts";
import type { PoolAllocation, CommonPoolSettings } from "./provider.ts";
import { backoffDelayMs, type BackoffPolicy } from "../util/backoff.ts";

/**
 * The fraction of a worker's time limit that is left for draining, if `drainBefore` is unset or not below the limit.
 */
const DRAIN_SHARE = 0.2;
const MAX_DRAIN_MS = 3_600_000;
const LAUNCH_BACKOFF: BackoffPolicy = { initialMs: 5000, maxMs: 10 * 60_000 };

export interface PoolSupply {
  /** The resources that each of the pool's workers offers. */
  size: ResourceVector;
  /** The resources whose amounts in `size` are only lower bounds: the settings omit them, and no worker has joined. */
  unknown: readonly string[];
  /** The workers that have been launched and have not joined yet. */
  pending: number;
  active: number;
  minWorkers: number;
  /** How many more workers the pool may launch now. */
  headroom: number;
}

/** Whether a worker of the pool could run a task with these needs. A resource of unknown amount counts as enough. */
export function mayFit({ size, unknown }: Pick<PoolSupply, "size" | "unknown">, needs: ResourceVector): boolean {
  return needs.list().every(([name, amount]) => amount <= size.get(name) || unknown.includes(name));
}

/**
 * Returns how many pending workers each pool should have. Tasks are packed first into the free room of existing
 * workers, then into the pending workers, and only then into new ones, taking the pools in order.
 */
export function computeWantedWorkers(
  { tasks, freeByWorker, needsLifecycleWorker }: ClusterDemand,
  pools: PoolSupply[],
): number[] {
  // First-fit decreasing: the largest tasks are packed first, so that small ones fill the gaps.
  const left = tasks
    .map((want) => ({ ...want }))
    .sort(({ needs: a }, { needs: b }) => b.gpus - a.gpus || b.cpus - a.cpus || b.memory - a.memory);
  for (const free of freeByWorker) packTasks(free, left);

  const wanted = pools.map(() => 0);
  const assignUpTo = (limitOf: (pool: PoolSupply) => number) =>
    pools.forEach((pool, index) => {
      while (wanted[index]! < limitOf(pool)) {
        const hasWork = packTasks(pool.size, left);
        const isBelowMinimum = pool.active + wanted[index]! < pool.minWorkers;
        if (!hasWork && !isBelowMinimum) break;
        wanted[index]!++;
      }
    });
  assignUpTo(({ pending }) => pending);
  assignUpTo(({ pending, headroom }) => pending + headroom);

  // Makes sure that at least one worker is wanted among the pools that pass the test.
  const wantOne = (isUseful: (pool: PoolSupply) => boolean) => {
    const able = [...pools.keys()].filter((index) => isUseful(pools[index]!));
    if (able.some((index) => wanted[index]! > 0)) return;
    const chosen =
      able.find((index) => pools[index]!.pending > 0) ?? able.find((index) => pools[index]!.headroom > 0);
    if (chosen !== undefined) wanted[chosen] = 1;
  };
  // Where a pool's worker size is not known yet, one worker is launched to find out whether the task fits.
  for (const { needs, count } of left)
    if (count > 0) wantOne((pool) => !pool.size.canFit(needs) && mayFit(pool, needs));
  if (needsLifecycleWorker) wantOne(() => true);
  return wanted;
}

/** Removes from `wants` the tasks that fit in `room`, and returns whether there were any. */
function packTasks(room: ResourceVector, wants: TaskDemand[]): boolean {
  if (room.cpus <= 0) return false;
  const free = room.copy();
  let hasTaken = false;
  for (const want of wants) {
    if (want.count === 0 || !free.canFit(want.needs)) continue;
    const times = want.needs.list().map(([name, amount]) => Math.floor(free.get(name) / amount));
    const taken = Math.min(want.count, ...times);
    free.add(want.needs, -taken);
    want.count -= taken;
    hasTaken = true;
  }
  return hasTaken;
}

export interface WorkerIdleness {
  stage: PoolWorkerStage;
  /** How long the worker has had no work, and no map output that a job needs. */
  idleMs: number;
}

/** Picks the workers that have been idle for too long or exceed the maximum. Those that have not joined go first. */
export function selectSurplusWorkers<T extends WorkerIdleness>(
  workers: T[],
  { minWorkers, maxWorkers, idleFor }: Pick<CommonPoolSettings, "minWorkers" | "maxWorkers" | "idleFor">,
): T[] {
  const order = ["queued", "starting", "active"];
  const staying = workers
    .filter(({ stage }) => stage !== "leaving")
    .sort((a, b) => order.indexOf(a.stage) - order.indexOf(b.stage) || b.idleMs - a.idleMs);
  const surplus: T[] = [];
  for (const worker of staying) {
    const count = staying.length - surplus.length;
    if (count > maxWorkers || (count > minWorkers && worker.idleMs >= idleFor)) surplus.push(worker);
  }
  return surplus;
}

/** How long a worker may still take work before it must drain for its time limit. */
export function timeUntilDrainMs(
  { limitMs, leftMs }: NonNullable<PoolAllocation["time"]>,
  drainBeforeMs = Infinity,
): number {
  return leftMs - (drainBeforeMs < limitMs ? drainBeforeMs : Math.min(DRAIN_SHARE * limitMs, MAX_DRAIN_MS));
}

/** The delay before the next launch, after this many failures in a row. */
export const launchBackoffMs = (failures: number): number => backoffDelayMs(LAUNCH_BACKOFF, failures);
