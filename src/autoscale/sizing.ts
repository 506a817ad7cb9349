// How many workers each pool should have on the way, and which it should let go. There is no I/O or clock here.

import type { ClusterDemand, PoolWorkerStage, TaskDemand } from "../model/pools.ts";
import type { ResourceVector } from "../model/resources.ts";
import type { PoolAllocation, CommonPoolSettings } from "./provider.ts";
import { backoffDelayMs, type BackoffPolicy } from "../util/backoff.ts";

/** Of the time limit, where the settings name no time that fits in it. */
const DRAIN_SHARE = 0.2;
const MAX_DRAIN_MS = 3_600_000;
const LAUNCH_BACKOFF: BackoffPolicy = { initialMs: 5000, maxMs: 10 * 60_000 };

export interface PoolSupply {
  /** What each of its workers has for tasks. */
  size: ResourceVector;
  /** The resources of which a worker may turn out to have more, because the site decides and none has joined yet. */
  unknown: readonly string[];
  /** Launched, and not yet joined. */
  pending: number;
  active: number;
  minWorkers: number;
  /** How many more it may launch now. */
  headroom: number;
}

/** Whether a worker of the pool could run such a task, as far as is known. */
export function mayFit({ size, unknown }: Pick<PoolSupply, "size" | "unknown">, needs: ResourceVector): boolean {
  return needs.list().every(([name, amount]) => amount <= size.get(name) || unknown.includes(name));
}

/**
 * For each pool, how many workers that have not joined there is work for. Work goes first to the room that workers have,
 * then to the workers that are coming, and only then to new ones, from the pools in order.
 */
export function computeWantedWorkers(
  { tasks, freeByWorker: spare, needsLifecycleWorker: lacksWorker }: ClusterDemand,
  pools: PoolSupply[],
): number[] {
  // The largest first, so that small ones fill the gaps.
  const left = tasks
    .map((want) => ({ ...want }))
    .sort(({ needs: a }, { needs: b }) => b.gpus - a.gpus || b.cpus - a.cpus || b.memory - a.memory);
  for (const headroom of spare) packTasks(headroom, left);

  const wanted = pools.map(() => 0);
  const assignUpTo = (limitOf: (pool: PoolSupply) => number) =>
    pools.forEach((pool, index) => {
      const isShort = () => pool.active + wanted[index]! < pool.minWorkers;
      while (wanted[index]! < limitOf(pool) && (packTasks(pool.size, left) || isShort())) wanted[index]!++;
    });
  assignUpTo(({ pending }) => pending);
  assignUpTo(({ pending, headroom }) => pending + headroom);

  const wantOne = (isUseful: (pool: PoolSupply) => boolean) => {
    const able = [...pools.keys()].filter((index) => isUseful(pools[index]!));
    if (able.some((index) => wanted[index]! > 0)) return;
    const chosen =
      able.find((index) => pools[index]!.pending > 0) ?? able.find((index) => pools[index]!.headroom > 0);
    if (chosen !== undefined) wanted[chosen] = 1;
  };
  // One worker will show whether the site's are large enough.
  for (const { needs, count } of left)
    if (count > 0) wantOne((pool) => !pool.size.canFit(needs) && mayFit(pool, needs));
  if (lacksWorker) wantOne(() => true);
  return wanted;
}

/** Takes from the wants what fits in the room, and returns whether anything did. */
function packTasks(headroom: ResourceVector, wants: TaskDemand[]): boolean {
  if (headroom.cpus <= 0) return false;
  const free = headroom.copy();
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
  /** For how long there has been no work for it, and no job has needed what it holds. */
  idleMs: number;
}

/** Those that have been idle for long enough, and any over the maximum. Those that have not joined go first. */
export function selectSurplusWorkers<T extends WorkerIdleness>(
  workers: T[],
  { minWorkers, maxWorkers, idleFor }: Pick<CommonPoolSettings, "minWorkers" | "maxWorkers" | "idleFor">,
): T[] {
  const order = ["queued", "starting", "active"];
  const staying = workers
    .filter(({ stage }) => stage !== "leaving")
    .sort((a, b) => order.indexOf(a.stage) - order.indexOf(b.stage) || b.idleMs - a.idleMs);
  let count = staying.length;
  return staying.filter(({ idleMs }) => {
    const isSurplus = count > maxWorkers || (count > minWorkers && idleMs >= idleFor);
    count -= Number(isSurplus);
    return isSurplus;
  });
}

/** How long it may still take work before its time limit. */
export function timeUntilDrainMs(
  { limitMs, leftMs }: NonNullable<PoolAllocation["time"]>,
  drainBeforeMs = Infinity,
): number {
  return leftMs - (drainBeforeMs < limitMs ? drainBeforeMs : Math.min(DRAIN_SHARE * limitMs, MAX_DRAIN_MS));
}

/** After this many failures in a row. */
export const launchBackoffMs = (failures: number): number => backoffDelayMs(LAUNCH_BACKOFF, failures);
