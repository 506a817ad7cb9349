// Who uses how much of the cluster, worked out from the jobs themselves.

import { isTask } from "../../model/ids.ts";
import type { Shares } from "../../protocol/insight.ts";
import { Amounts } from "../../model/resources.ts";
import { hasData, type JobSpec, type Resources } from "../../model/spec.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import type { Parts } from "../parts.ts";
import { venueOf } from "../config/policy.ts";
import { fairShares } from "./fair-shares.ts";

export type UsageNeeds = Pick<Parts, "settings" | "board" | "workers">;
type Side = "map" | "reduce";

export function sharesByQueue(parts: UsageNeeds): Map<string, Shares> {
  const present = parts.workers.list().filter(({ state }) => state !== "LOST" && state !== "DRAINED");
  const totals = present.reduce((sum, { resources }) => sum.add(Amounts.of(resources), 1), new Amounts());
  const sizes = [
    ...new Map(present.map(({ resources }) => [JSON.stringify(resources), Amounts.of(resources)])).values(),
  ];
  const records = new Map([...parts.settings.current.queues.keys()].map((name) => [name, [] as JobRecord[]]));
  for (const { record, row } of parts.board.all()) records.get(row.queue)?.push(record);

  const loads = [...parts.settings.current.queues].map(([name, queue]) => {
    const [used, wanted] = [new Amounts(), new Amounts()];
    for (const record of withinLimits(records.get(name)!, queue, parts)) {
      for (const [side, { running, ready }] of tasksOf(record)) {
        if (running + ready === 0) continue;
        const needs = needsOf(record.job.spec, side, parts);
        used.add(needs, running);
        // No share would start a task that fits no worker.
        const fits = sizes.some((size) => size.cover(needs));
        wanted.add(needs, fits ? running + ready : running);
      }
    }
    // It stops at whichever of its maximums it meets first.
    const allowed = Math.min(
      1,
      ...Object.entries(queue.maximum).map(([resource, most]) =>
        wanted.get(resource) > 0 ? most / wanted.get(resource) : 1,
      ),
    );
    const demand = Math.min(allowed * wanted.partOf(totals), 1);
    return {
      name,
      used: Math.min(used.partOf(totals), 1),
      demand,
      weight: queue.weight,
      minimum: Amounts.of(queue.minimum).partOf(totals),
    };
  });
  const fair = fairShares(loads);
  return new Map(loads.map(({ name, used, demand }, index) => [name, { used, fair: fair[index]!, demand }]));
}

export function useByWorker(parts: UsageNeeds): Map<string, Resources> {
  const used = new Map<string, Amounts>();
  for (const { record } of parts.board.all()) {
    for (const { kind, worker } of record.attempts)
      if (isTask(kind))
        used.set(worker, (used.get(worker) ?? new Amounts()).add(needsOf(record.job.spec, kind, parts), 1));
  }
  return new Map([...used].map(([worker, amounts]) => [worker, Object.fromEntries(amounts.list())]));
}

/** Leaves out the jobs that no amount of room would start. */
function withinLimits(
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

function tasksOf(record: JobRecord): [Side, { running: number; ready: number }][] {
  const [{ spec }, { maps, reduces }] = [record.job, record.status()];
  const waiting = { map: maps.waiting, reduce: maps.waiting === 0 && maps.running === 0 ? reduces.waiting : 0 };
  return (["map", "reduce"] as const).map((side) => {
    const running = [...record.attempts].filter(({ kind }) => kind === side).length;
    const most =
      (hasData(spec) ? spec.tactics.maxRunning[side] : spec.kind === "command" ? spec.maxRunning : null) ??
      Infinity;
    return [
      side,
      { running, ready: record.facts.verdict ? 0 : Math.max(Math.min(waiting[side], most - running), 0) },
    ];
  });
}

function needsOf(spec: JobSpec, side: Side, { settings }: UsageNeeds): Amounts {
  return Amounts.of(venueOf(settings.current, spec.queue).allot(spec.resources[side]));
}
