import { join } from "node:path";
import type { PoolProvider, PoolIdentity, PoolSettings } from "./provider.ts";
import { xdgFolder } from "../system/user.ts";

export async function createPoolProvider(identity: PoolIdentity, settings: PoolSettings): Promise<PoolProvider> {
  if (settings.kind === "kubernetes")
    return new (await import("./kubernetes/provider.ts")).KubernetesPoolProvider(identity, settings);
  // The tracker's own folder is on a local disk, and a home is nearly always shared with the nodes.
  const logs = join(xdgFolder("state"), "pools");
  return new (await import("./slurm/provider.ts")).SlurmPoolProvider(identity, settings, logs);
}
