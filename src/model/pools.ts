// The status of pools, which start workers on Slurm or Kubernetes, and the demand that they respond to.

import type { ResourceVector } from "./resources.ts";
import type { Resources } from "./spec.ts";

export const POOL_KINDS = ["slurm", "kubernetes"] as const;

/** The stages of a pool's worker: waiting for a machine, starting on it, taking work, and shutting down. */
export const POOL_WORKER_STAGES = ["queued", "starting", "active", "leaving"] as const;
export type PoolWorkerStage = (typeof POOL_WORKER_STAGES)[number];

export interface PoolInfo {
  name: string;
  kind: (typeof POOL_KINDS)[number];
  minWorkers: number;
  maxWorkers: number;
  /** The number of workers in each stage. Every stage counts towards `maxWorkers`. */
  workers: Record<PoolWorkerStage, number>;
  /**
   * The resources that the pool's latest worker offered. Until a worker has joined, the resources that the pool
   * requests.
   */
  workerResources: Resources;
  /** Why a worker has not started yet, in the cluster manager's words. */
  waitingFor: string | null;
  /** Why the last launch failed, or why the cluster manager cannot be asked. */
  problem: string | null;
  /** When the pool may launch again, if it is backing off. */
  retryAt: string | null;
}

export interface TaskDemand {
  /** The resources that each task needs. */
  needs: ResourceVector;
  count: number;
}

/** The work that would start if the cluster had more resources. */
export interface ClusterDemand {
  tasks: TaskDemand[];
  /** Whether a plan, a commit or an abort has no worker to run on. */
  needsLifecycleWorker: boolean;
  /** The free resources of each worker that takes work or is expected to reconnect. */
  freeByWorker: ResourceVector[];
}
