import { isMapOrReduce } from "../../model/ids.ts";
import { ResourceVector } from "../../model/resources.ts";
import { maxRunningTasksOf } from "../../model/spec-queries.ts";
import type { Resources, JobSpec } from "../../model/spec.ts";
import type { QueueShares } from "../../protocol/schemas/monitoring.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import { toClusterDefaults } from "../config/scheduling-policy.ts";
import type { QueueSettings } from "../config/schema.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { WorkerRegistry } from "../workers/registry.ts";
import { computeFairShares } from "./fair-shares.ts";

interface ClusterUsageDependencies {
  settings: SettingsFile;
  liveJobs: LiveJobRegistry;
  workers: WorkerRegistry;
}

/**
 * Works out who uses how much of the cluster. Everything is counted from the jobs on each call, so no figure
 * drifts.
 */
export class ClusterUsage {
  readonly #deps: ClusterUsageDependencies;

  constructor(deps: ClusterUsageDependencies) {
    this.#deps = deps;
  }

  /** Each queue's use, demand and fair share, as fractions of the cluster. */
  queueShares(): Map<string, QueueShares> {
    const { settings, liveJobs, workers } = this.#deps;
    const capacity = new ResourceVector();
    const distinctSizes = new Map<string, ResourceVector>();
    for (const { state, resources } of workers.list()) {
      if (state === "LOST" || state === "DRAINED") continue;
      const size = ResourceVector.of(resources);
      capacity.add(size, 1);
      distinctSizes.set(JSON.stringify(resources), size);
    }
    const workerSizes = [...distinctSizes.values()];
    const jobsByQueue = new Map([...settings.current.queues.keys()].map((name) => [name, [] as JobRecord[]]));
    for (const { record, row } of liveJobs.all()) jobsByQueue.get(row.queue)?.push(record);

    const loads = [...settings.current.queues].map(([name, queue]) => {
      const jobs = this.#filterWithinRunningLimits(jobsByQueue.get(name) ?? [], queue);
      const { used, wanted } = this.#sumResources(jobs, workerSizes);
      return {
        name,
        used: Math.min(used.dominantShareOf(capacity), 1),
        demand: Math.min(fractionWithinMaximum(wanted, queue.maximum) * wanted.dominantShareOf(capacity), 1),
        weight: queue.weight,
        minimum: ResourceVector.of(queue.minimum).dominantShareOf(capacity),
      };
    });
    const fair = computeFairShares(loads);
    return new Map(loads.map(({ name, used, demand }, index) => [name, { used, fair: fair[index]!, demand }]));
  }

  /** The resources that running maps and reduces take on each worker. */
  usageByWorker(): Map<string, Resources> {
    const used = new Map<string, ResourceVector>();
    for (const { record } of this.#deps.liveJobs.all()) {
      for (const { worker, resources } of this.runningTasksOf(record)) {
        const sum = used.get(worker) ?? new ResourceVector();
        sum.add(ResourceVector.of(resources), 1);
        used.set(worker, sum);
      }
    }
    return new Map([...used].map(([worker, amounts]) => [worker, Object.fromEntries(amounts.list())]));
  }

  /** Where a job's running maps and reduces are, and what each of them takes. */
  runningTasksOf(record: JobRecord): { worker: string; resources: Resources }[] {
    return [...record.attempts].flatMap(({ kind, worker }) =>
      isMapOrReduce(kind) ? { worker, resources: this.#taskResourcesOf(record.job.spec, kind) } : [],
    );
  }

  /** Leaves out the jobs that would not start however much room there was. */
  #filterWithinRunningLimits(
    records: JobRecord[],
    { runningJobs = Infinity, runningJobsPerUser = Infinity }: QueueSettings,
  ): JobRecord[] {
    const started = records.filter(({ startedAt }) => startedAt !== null);
    const waiting = records.filter(({ startedAt }) => startedAt === null);
    const countByUser = new Map<string, number>();
    const runnable: JobRecord[] = [];
    for (const record of [...started, ...waiting]) {
      const { user, spec } = record.job;
      const countOfUser = countByUser.get(user) ?? 0;
      const isHeld =
        runnable.length >= runningJobs ||
        countOfUser >= runningJobsPerUser ||
        spec.after.some((job) => this.#deps.liveJobs.get(job));
      if (record.startedAt === null && isHeld) continue;
      countByUser.set(user, countOfUser + 1);
      runnable.push(record);
    }
    return runnable;
  }

  /** `used` is for the tasks that are running, and `wanted` also counts the tasks that are ready to run. */
  #sumResources(
    records: JobRecord[],
    workerSizes: ResourceVector[],
  ): { used: ResourceVector; wanted: ResourceVector } {
    const used = new ResourceVector();
    const wanted = new ResourceVector();
    for (const record of records) {
      for (const { taskKind, running, ready } of countRunningAndReady(record)) {
        if (running + ready === 0) continue;
        const taskResources = ResourceVector.of(this.#taskResourcesOf(record.job.spec, taskKind));
        used.add(taskResources, running);
        // A waiting task that fits no worker is not demand, because a larger share would not start it.
        const fits = workerSizes.some((size) => size.canFit(taskResources));
        wanted.add(taskResources, fits ? running + ready : running);
      }
    }
    return { used, wanted };
  }

  #taskResourcesOf(spec: JobSpec, taskKind: "map" | "reduce"): Resources {
    return toClusterDefaults(this.#deps.settings.current, spec.queue).withDefaultResources(
      spec.resources[taskKind],
    );
  }
}

/** The fraction of its demand that a queue may have before it reaches the first of its maximums. */
function fractionWithinMaximum(wanted: ResourceVector, maximum: Resources): number {
  const fractions = Object.entries(maximum).map(([resource, most]) =>
    wanted.get(resource) > 0 ? most / wanted.get(resource) : 1,
  );
  return Math.min(1, ...fractions);
}

function countRunningAndReady(record: JobRecord): { taskKind: "map" | "reduce"; running: number; ready: number }[] {
  const { maps, reduces } = record.status();
  const areMapsDone = maps.waiting === 0 && maps.running === 0;
  const waiting = { map: maps.waiting, reduce: areMapsDone ? reduces.waiting : 0 };
  return (["map", "reduce"] as const).map((taskKind) => {
    const running = [...record.attempts].filter(({ kind }) => kind === taskKind).length;
    const room = maxRunningTasksOf(record.job.spec, taskKind) - running;
    const ready = record.persisted.stoppingAs ? 0 : Math.max(Math.min(waiting[taskKind], room), 0);
    return { taskKind, running, ready };
  });
}
