// This machine, as the one worker of a local job.

import { readdirSync } from "node:fs";
import { totalmem } from "node:os";
import { badOptionError } from "../model/errors.ts";
import type { JobSpec, Resources } from "../model/spec.ts";
import { formatPlural } from "../util/text.ts";

/** The GPUs are looked for only if the job asks for some. Named resources are taken to be there, for one task at a time. */
export function detectLocalCapacity(
  specs: Pick<JobSpec, "resources">[],
  slots: number,
): { capacity: Resources; gpus: string[] } {
  const requested: Resources = {};
  for (const [name, amount] of specs.flatMap(({ resources: { map, reduce } }) => [
    ...Object.entries(map),
    ...Object.entries(reduce),
  ]))
    requested[name] = Math.max(requested[name] ?? 0, amount);
  const gpus = requested.gpus ? detectGpus() : [];
  if ((requested.gpus ?? 0) > gpus.length) {
    throw badOptionError(
      `Each task needs ${formatPlural(requested.gpus!, "GPU")}, and this machine has ${gpus.length}.`,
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
