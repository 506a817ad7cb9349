// What the autoscaler needs from the tracker that runs it. src/server/assembly.ts supplies the implementations.

import type { JobId } from "../model/ids.ts";
import type { ClusterDemand } from "../model/pools.ts";
import type { ResourceVector } from "../model/resources.ts";
import type { Resources } from "../model/spec.ts";
import type { Log } from "../system/log.ts";
import type { PoolSettings } from "./provider.ts";

export interface WorkerUsage {
  isLost: boolean;
  isDraining: boolean;
  resources: Resources;
  /** The number of attempts that are running on the worker. */
  attempts: number;
  /** When the worker last reported on an attempt or served a log, by `performance.now`. */
  usedAtMs: number;
}

/** The tracker's registry of workers. */
export interface PoolWorkerRegistry {
  /** Returns null for a worker that has never joined. */
  usageOf(worker: string): WorkerUsage | null;
  /** Drains a worker, whether or not it has joined. The reason goes to the audit log. */
  retire(worker: string, reason: string): void;
  /** Gives a worker up at once. A worker whose end was planned is removed, so that it is not listed as lost. */
  handleAllocationEnded(worker: string, wasPlanned: boolean): void;
}

/** The scheduler's view of the work that waits. */
export interface DemandSource {
  demand(): ClusterDemand;
  /** What a job's next attempt needs, or null if something other than room keeps it from starting. */
  nextAttemptResources(job: JobId): ResourceVector | null;
  /** The workers that hold map output which a job still needs. */
  mapOutputHolders(): Set<string>;
}

export interface StoredPool {
  name: string;
  settings: PoolSettings;
}

/** Remembers the pools that have workers, so that the next tracker finds those workers even if its settings differ. */
export interface PoolStore {
  /** Resolves to the pools by key. */
  load(): Promise<Map<string, StoredPool>>;
  save(key: string, pool: StoredPool): void;
  delete(key: string): void;
}

export interface PoolControllerDependencies {
  log: Log;
  /** Marks the cluster's allocations, so that clusters which share an account leave one another's workers alone. */
  clusterId: number;
  workers: PoolWorkerRegistry;
  /** Stores an audit record. Only the leader can write, so this rejects in a tracker that has been replaced. */
  audit(action: string, pool: string, detail: string): Promise<void>;
}

export interface AutoscalerDependencies extends PoolControllerDependencies {
  /** The pools of the settings file as it is now, by name. */
  configuredPools(): ReadonlyMap<string, PoolSettings>;
  scheduler: DemandSource;
  poolStore: PoolStore;
}
