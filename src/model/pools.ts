// Pools, which start workers on a cluster manager when tasks wait.

import type { ResourceVector } from "./resources.ts";
import type { Resources } from "./spec.ts";

export const POOL_KINDS = ["slurm", "kubernetes"] as const;

/** A worker waits for a machine, starts on it, takes work, and is on its way out. */
export const POOL_WORKER_STAGES = ["queued", "starting", "active", "leaving"] as const;
export type PoolWorkerStage = (typeof POOL_WORKER_STAGES)[number];

export interface PoolInfo {
  name: string;
  kind: (typeof POOL_KINDS)[number];
  minWorkers: number;
  maxWorkers: number;
  /** All four count towards `maxWorkers`. */
  workers: Record<PoolWorkerStage, number>;
  /** What its last worker had for tasks, or until one has joined, what it asks for. */
  workerResources: Resources;
  /** Why a worker has not started yet, in the cluster manager's words. */
  waitingFor: string | null;
  /** Why the last launch failed, or why the cluster manager cannot be asked. */
  problem: string | null;
  /** When it may launch again, while it is backing off. */
  retryAt: string | null;
}

export interface TaskDemand {
  /** What each task needs. */
  needs: ResourceVector;
  count: number;
}

/** The work that only room keeps from starting. */
export interface ClusterDemand {
  tasks: TaskDemand[];
  /** Whether a plan, a commit or an abort has no worker to run on. */
  needsLifecycleWorker: boolean;
  /** What is free on each worker that takes work, or is expected back. */
  freeByWorker: ResourceVector[];
}
