import { join } from "node:path";
import type { Pool, PoolIdentity, PoolSettings } from "./pool.ts";
import { userFolder } from "../system/user.ts";

export async function openPool(identity: PoolIdentity, settings: PoolSettings): Promise<Pool> {
  if (settings.kind === "kubernetes")
    return new (await import("./kubernetes/pool.ts")).KubernetesPool(identity, settings);
  // The tracker's own folder is on a local disk, and a home is nearly always shared with the nodes.
  const logs = join(userFolder("state"), "pools");
  return new (await import("./slurm/pool.ts")).SlurmPool(identity, settings, logs);
}
