// The interface to a cluster manager, such as Slurm or Kubernetes, and the settings of a pool on each.

import type { Resources } from "../model/spec.ts";

/** Sizes are bytes and durations are milliseconds. */
export interface CommonPoolSettings {
  maxWorkers: number;
  minWorkers: number;
  idleFor: number;
  startTimeout: number;
  giveUpAfter: number;
  cpus?: number | undefined;
  memory?: number | undefined;
  gpus: number;
  resources: Resources;
  sharedAccount: boolean;
  cacheSize?: number | undefined;
  /** The command that runs Howdah on a worker's machine. */
  command?: string[] | undefined;
}

export interface SlurmPoolSettings extends CommonPoolSettings {
  kind: "slurm";
  account?: string | undefined;
  partition?: string | undefined;
  qos?: string | undefined;
  timeLimit?: number | undefined;
  drainBefore?: number | undefined;
  setup: string[];
  scratch?: string | undefined;
  logs?: string | undefined;
  sbatch: string[];
}

export interface KubernetesPoolSettings extends CommonPoolSettings {
  kind: "kubernetes";
  image: string;
  namespace?: string | undefined;
  secret?: string | undefined;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  pod: Record<string, unknown>;
  container: Record<string, unknown>;
}

export type PoolSettings = SlurmPoolSettings | KubernetesPoolSettings;

export interface PoolIdentity {
  name: string;
  /** Tells this cluster's workers from those of another that uses the same account or namespace. */
  cluster: string;
}

/** The environment variables with which a worker joins the cluster. */
export type JoinVariables = Record<"HOWDAH_TRACKER" | "HOWDAH_TOKEN", string>;

/** The Slurm job or Kubernetes Job in which one worker runs. */
export interface PoolAllocation {
  id: string;
  state: "queued" | "running" | "ending" | "ended";
  /** Why the allocation is queued, or how it ended. */
  reason: string | null;
  /** "failed" includes an allocation that will never start. "evicted" means that its machine was taken away. */
  failureKind: "failed" | "evicted" | null;
  /** Null unless the allocation is running and has a time limit. */
  time: { limitMs: number; leftMs: number } | null;
}

/** A call that fails rejects with the cluster manager's own message. */
export interface PoolProvider {
  /** Lists the pool's allocations, whichever tracker launched them, including those that ended recently. */
  list(): Promise<PoolAllocation[]>;
  /** Returns the allocation's id. */
  launch(variables: JoinVariables): Promise<string>;
  /** Stopping is idempotent: an allocation that has already ended is ignored. */
  stop(ids: string[]): Promise<void>;
  /** Gives the end of a worker's log, or says where to find it. This method never rejects. */
  describeLogTail(id: string): Promise<string>;
}

/** Whether two versions of a pool's settings differ only in when and how many workers are launched. */
export function launchesSameWorker(a: PoolSettings, b: PoolSettings): boolean {
  const scalingSettings = { maxWorkers: 0, minWorkers: 0, idleFor: 0, startTimeout: 0, drainBefore: 0 };
  // The first spread fixes the order of the keys, even of absent ones. The last spread blanks the scaling settings.
  const requestOf = (settings: PoolSettings) =>
    JSON.stringify({ ...scalingSettings, ...settings, ...scalingSettings });
  return requestOf(a) === requestOf(b);
}

export const workerNameOf = (pool: string, id: string): string => `${pool}-${id}`;

/** The options of `howdah worker start` that do not depend on the allocation. */
export function workerStartArgs({
  giveUpAfter,
  sharedAccount,
  cacheSize,
  resources,
}: CommonPoolSettings): string[] {
  return [
    ["--give-up-after", `${giveUpAfter}ms`],
    sharedAccount ? ["--shared-account"] : [],
    cacheSize === undefined ? [] : ["--cache-size", `${cacheSize}B`],
    ...Object.entries(resources).map((pair) => ["--resource", pair.join("=")]),
  ].flat();
}
