// What the tracker needs of a cluster manager.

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
  /** The words that run Howdah on a worker's machine. */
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

/** The variables with which a worker joins. */
export type JoinVariables = Record<"HOWDAH_TRACKER" | "HOWDAH_TOKEN", string>;

/** The room for one worker: a job of Slurm's, or of Kubernetes's. */
export interface PoolAllocation {
  id: string;
  state: "queued" | "running" | "ending" | "ended";
  /** Why it waits, or how it ended. */
  reason: string | null;
  /** It has failed, or will never start; or its machine was taken away, which is nobody's fault. */
  failureKind: "failed" | "evicted" | null;
  /** Null unless it runs under a time limit. */
  time: { limitMs: number; leftMs: number } | null;
}

/** Each call rejects with the cluster manager's own words. */
export interface PoolProvider {
  /** All that are under way, whichever tracker launched them, and any that have just ended. */
  list(): Promise<PoolAllocation[]>;
  /** Returns the allocation's id. */
  launch(variables: JoinVariables): Promise<string>;
  /** One that has already ended is passed over. */
  stop(ids: string[]): Promise<void>;
  /** The end of what a worker wrote, where its allocation's reason does not have that. It never rejects. */
  describeLogTail(id: string): Promise<string>;
}

/** Whether both would launch the same worker. */
export function launchesSameWorker(a: PoolSettings, b: PoolSettings): boolean {
  const scalingSettings = { maxWorkers: 0, minWorkers: 0, idleFor: 0, startTimeout: 0, drainBefore: 0 };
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
