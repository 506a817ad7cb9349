import { availableParallelism } from "node:os";
import type { JobSpec } from "../../model/spec.ts";
import { detectLocalCapacity } from "../capacity.ts";
import { LocalCluster, type LocalClusterOptions } from "../cluster.ts";

export interface ClusterLease {
  cluster: LocalCluster;
  /** Closes the cluster, unless another job is using it. */
  release(): Promise<void>;
}

interface SharedCluster {
  cluster: Promise<LocalCluster>;
  leaseCount: number;
}

type Specs = Pick<JobSpec, "resources" | "stores">[];

/** Gives local jobs their clusters. Jobs that share a cluster take turns at its slots, and do not each use every core. */
export class LocalClusterPool {
  /** Each key describes a cluster's folder and its worker's capacity, which is fixed when the cluster starts. */
  readonly #shared = new Map<string, SharedCluster>();

  async acquire(options: LocalClusterOptions & { sharesSlots?: boolean }, specs: Specs): Promise<ClusterLease> {
    if (options.sharesSlots) return this.#acquireShared(options, specs);
    const cluster = await LocalCluster.start(options, specs);
    return { cluster, release: () => cluster.close() };
  }

  async #acquireShared(options: LocalClusterOptions, specs: Specs): Promise<ClusterLease> {
    const machine = detectLocalCapacity(specs, options.slots ?? availableParallelism());
    const key = JSON.stringify([options.scratch, Object.entries(machine.capacity).map(String).toSorted()]);
    const shared = this.#shared.get(key) ?? { cluster: LocalCluster.start(options, specs), leaseCount: 0 };
    this.#shared.set(key, shared);
    shared.leaseCount++;
    const cluster = await shared.cluster.catch((error: unknown) => {
      this.#shared.delete(key);
      throw error;
    });
    const release = async () => {
      shared.leaseCount--;
      if (shared.leaseCount > 0) return;
      this.#shared.delete(key);
      await cluster.close();
    };
    return { cluster, release };
  }
}
