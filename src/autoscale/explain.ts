// The sentences about pools in `howdah job why`.

import type { PoolInfo } from "../model/pools.ts";
import { describeResources } from "../model/resources.ts";
import { formatDuration, formatPlural } from "../util/text.ts";

export function describePoolProgress({
  name,
  maxWorkers,
  workers,
  waitingFor,
  problem,
  retryAt,
}: PoolInfo): string {
  const { queued, starting, active, leaving } = workers;
  if (problem !== null) {
    const retry =
      retryAt && `, and tries again in ${formatDuration(Math.max(Date.parse(retryAt) - Date.now(), 0))}`;
    return `The pool ${name} cannot start workers${retry ?? ""}. ${problem}`;
  }
  if (queued > 0)
    return `The pool ${name} has ${formatPlural(queued, "worker")} waiting for a machine${waitingFor ? ` (${waitingFor})` : ""}.`;
  if (starting > 0) return `The pool ${name} is starting ${formatPlural(starting, "worker")}.`;
  if (active + leaving < maxWorkers)
    return `The pool ${name} has ${active} of at most ${formatPlural(maxWorkers, "worker")}.`;
  const outgoing = leaving > 0 ? `, with ${leaving} on the way out` : "";
  return `The pool ${name} is at its maximum of ${formatPlural(maxWorkers, "worker")}${outgoing}.`;
}

export function describePoolTooSmall({ name, workerResources }: PoolInfo): string {
  const size = describeResources(Object.entries(workerResources));
  return `The pool ${name} cannot help: its workers have ${size}. Its cpus, memory, gpus and resources set that.`;
}
