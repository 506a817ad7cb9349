// Who uses how much of the cluster, worked out from the jobs themselves.

import { isMapOrReduce } from "../../model/ids.ts";
import type { QueueShares } from "../../protocol/schemas/monitoring.ts";
import { ResourceVector } from "../../model/resources.ts";
import type { JobSpec, Resources } from "../../model/spec.ts";
import { maxRunningTasksOf } from "../../model/spec-queries.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import type { Parts } from "../parts.ts";
import { toClusterDefaults } from "../config/scheduling-policy.ts";
import { computeFairShares } from "./fair-shares.ts";

export type UsageNeeds = Pick<Parts, "settings" | "board" | "workers">;
type MapOrReduce = "map" | "reduce";

export function computeQueueShares(parts: UsageNeeds): Map<string, QueueShares> {
  const present = parts.workers.list().filter(({ state }) => state !== "LOST" && state !== "DRAINED");
  const totals = present.reduce(
    (sum, { resources }) => sum.add(ResourceVector.of(resources), 1),
    new ResourceVector(),
  );
  const sizes = [
    ...new Map(present.map(({ resources }) => [JSON.stringify(resources), ResourceVector.of(resources)])).values(),
  ];
  const records = new Map([...parts.settings.current.queues.keys()].map((name) => [name, [] as JobRecord[]]));
  for (const { record, row } of parts.board.all()) records.get(row.queue)?.push(record);

  const loads = [...parts.settings.current.queues].map(([name, queue]) => {
    const [used, wanted] = [new ResourceVector(), new ResourceVector()];
    for (const record of filterWithinRunningLimits(records.get(name)!, queue, parts)) {
      for (const [taskKind, { running, ready }] of countRunningAndReady(record)) {
        if (running + ready === 0) continue;
        const taskResources = taskResourcesOf(record.job.spec, taskKind, parts);
        used.add(taskResources, running);
        // No share would start a task that fits no worker.
        const fits = sizes.some((size) => size.canFit(taskResources));
        wanted.add(taskResources, fits ? running + ready : running);
      }
    }
    // It stops at whichever of its maximums it meets first.
    const allowed = Math.min(
      1,
      ...Object.entries(queue.maximum).map(([resource, most]) =>
        wanted.get(resource) > 0 ? most / wanted.get(resource) : 1,
      ),
    );
    const demand = Math.min(allowed * wanted.dominantShareOf(totals), 1);
    return {
      name,
      used: Math.min(used.dominantShareOf(totals), 1),
      demand,
      weight: queue.weight,
      minimum: ResourceVector.of(queue.minimum).dominantShareOf(totals),
    };
  });
  const fair = computeFairShares(loads);
  return new Map(loads.map(({ name, used, demand }, index) => [name, { used, fair: fair[index]!, demand }]));
}

export function computeWorkerUsage(parts: UsageNeeds): Map<string, Resources> {
  const used = new Map<string, ResourceVector>();
  for (const { record } of parts.board.all()) {
    for (const { kind, worker } of record.attempts)
      if (isMapOrReduce(kind))
        used.set(
          worker,
          (used.get(worker) ?? new ResourceVector()).add(taskResourcesOf(record.job.spec, kind, parts), 1),
        );
  }
  return new Map([...used].map(([worker, amounts]) => [worker, Object.fromEntries(amounts.list())]));
}

/** Leaves out the jobs that no amount of room would start. */
function filterWithinRunningLimits(
  records: JobRecord[],
  { runningJobs = Infinity, runningJobsPerUser = Infinity }: { runningJobs?: number; runningJobsPerUser?: number },
  { board }: UsageNeeds,
): JobRecord[] {
  const byUser = new Map<string, number>();
  const admitted: JobRecord[] = [];
  for (const record of [
    ...records.filter(({ startedAt }) => startedAt !== null),
    ...records.filter(({ startedAt }) => startedAt === null),
  ]) {
    const { user, spec } = record.job;
    const isHeld =
      admitted.length >= runningJobs ||
      (byUser.get(user) ?? 0) >= runningJobsPerUser ||
      spec.after.some((job) => board.get(job));
    if (record.startedAt === null && isHeld) continue;
    byUser.set(user, (byUser.get(user) ?? 0) + 1);
    admitted.push(record);
  }
  return admitted;
}

function countRunningAndReady(record: JobRecord): [MapOrReduce, { running: number; ready: number }][] {
  const [{ spec }, { maps, reduces }] = [record.job, record.status()];
  const waiting = { map: maps.waiting, reduce: maps.waiting === 0 && maps.running === 0 ? reduces.waiting : 0 };
  return (["map", "reduce"] as const).map((taskKind) => {
    const running = [...record.attempts].filter(({ kind }) => kind === taskKind).length;
    const most = maxRunningTasksOf(spec, taskKind);
    return [
      taskKind,
      {
        running,
        ready: record.persisted.stoppingAs ? 0 : Math.max(Math.min(waiting[taskKind], most - running), 0),
      },
    ];
  });
}

function taskResourcesOf(spec: JobSpec, taskKind: MapOrReduce, { settings }: UsageNeeds): ResourceVector {
  return ResourceVector.of(
    toClusterDefaults(settings.current, spec.queue).withDefaultResources(spec.resources[taskKind]),
  );
}
