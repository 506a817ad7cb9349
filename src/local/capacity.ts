// Describes this machine as the only worker of a local job.

import { readdirSync } from "node:fs";
import { totalmem } from "node:os";
import { badOptionError } from "../model/errors.ts";
import type { JobSpec, Resources } from "../model/spec.ts";
import { formatPlural } from "../util/text.ts";

export const LOCAL_WORKER_NAME = "local";

export interface LocalCapacity {
  capacity: Resources;
  /** The GPUs' names, as CUDA_VISIBLE_DEVICES has them. */
  gpus: string[];
}

/**
 * GPUs are looked for only if a job asks for some. The machine is assumed to have enough of each named resource for
 * one task.
 */
export function detectLocalCapacity(specs: Pick<JobSpec, "resources">[], slots: number): LocalCapacity {
  const requested: Resources = {};
  for (const taskResources of specs.flatMap(({ resources }) => [resources.map, resources.reduce])) {
    for (const [name, amount] of Object.entries(taskResources))
      requested[name] = Math.max(requested[name] ?? 0, amount);
  }
  const requestedGpus = requested.gpus ?? 0;
  const gpus = requestedGpus > 0 ? detectGpus() : [];
  if (requestedGpus > gpus.length) {
    throw badOptionError(
      `Each task needs ${formatPlural(requestedGpus, "GPU")}, and this machine has ${gpus.length}.`,
      "Run it on a cluster, or name the GPUs in CUDA_VISIBLE_DEVICES.",
    );
  }
  return {
    capacity: { ...requested, cpus: slots, memory: Math.max(totalmem(), requested.memory ?? 0), gpus: gpus.length },
    gpus,
  };
}

function detectGpus(): string[] {
  const named = process.env.CUDA_VISIBLE_DEVICES;
  if (named !== undefined) return named.split(",").filter(Boolean);
  return readdirSync("/dev")
    .filter((name) => /^nvidia\d+$/.test(name))
    .map((_, index) => String(index));
}
