import { join } from "node:path";
import type { PoolProvider, PoolIdentity, PoolSettings } from "./provider.ts";
import { xdgFolder } from "../system/user.ts";

export async function createPoolProvider(identity: PoolIdentity, settings: PoolSettings): Promise<PoolProvider> {
  if (settings.kind === "kubernetes") {
    const { KubernetesPoolProvider } = await import("./kubernetes/provider.ts");
    return new KubernetesPoolProvider(identity, settings);
  }
  const { SlurmPoolProvider } = await import("./slurm/provider.ts");
  // Logs default to the home folder, which is nearly always shared with the nodes. The tracker's folder is not.
  return new SlurmPoolProvider(identity, settings, join(xdgFolder("state"), "pools"));
}
