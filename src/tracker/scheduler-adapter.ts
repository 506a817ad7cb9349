// Converts specs and attempt outcomes to the scheduler's own types, which know nothing of job kinds or paths.

import { isWorkerSetupFailure, isRetryableFailure } from "../model/errors.ts";
import { computeCacheHintKey } from "../model/files/shipped-files.ts";
import type { JobSpec, Resources } from "../model/spec.ts";
import { totalSplitBytes, type SubmittedJob, type AttemptOutcome } from "../model/attempts/task-work.ts";
import { isDataJob, type DataJobSpec } from "../model/job-kinds.ts";
import { countDeclaredTasks, maxRunningTasksOf } from "../model/spec-queries.ts";
import type {
  ScheduledAttemptResult,
  ScheduledAttemptOutcome,
  JobRequirements,
  TaskSide,
} from "../scheduler/protocol.ts";

const COMMAND_FAILURES_PER_WORKER = 3;

/** What a cluster, or the local machine, adds to each job's spec. */
export interface ClusterDefaults {
  /** Shipped files under these prefixes are cached once for all users. */
  publicPrefixes: string[];
  /** Fills in the resources that a task did not ask for. */
  withDefaultResources: (requested: Resources) => Resources;
  /** A local job has no map output to fetch, so its reduces gain nothing by starting early. */
  isLocal: boolean;
}

export function toJobRequirements(
  { user, spec }: SubmittedJob,
  { publicPrefixes, withDefaultResources, isLocal }: ClusterDefaults,
): JobRequirements {
  const common = {
    user,
    queue: spec.queue,
    files: spec.files.map((file) => computeCacheHintKey(file, user, publicPrefixes)),
  };
  if (isDataJob(spec)) {
    const { retries, tactics, resources } = spec;
    const side = (name: TaskSide) => ({
      ...retries[name],
      resources: withDefaultResources(resources[name]),
      isSpeculative: tactics.speculative[name],
      maxRunning: maxRunningTasksOf(spec, name),
    });
    const { maxFailuresPerWorker, slowStart } = tactics;
    return {
      ...common,
      hasLifecycleTasks: true,
      maps: null,
      reduces: spec.reduces ?? 1,
      tasks: { map: side("map"), reduce: side("reduce") },
      slowStart: isLocal ? 1 : slowStart,
      maxFailuresPerWorker,
      finishAfterFailure: false,
      isPreemptible: true,
    };
  }
  const { retries, hasFolderToManage } = unplannedJobSettingsOf(spec);
  // A command may have side effects, so it runs twice only if the user asked for retries.
  const task = {
    maxAttempts: 1 + retries,
    toleratedFailurePercent: 0,
    resources: withDefaultResources(spec.resources.map),
    isSpeculative: false,
    maxRunning: maxRunningTasksOf(spec, "map"),
  };
  return {
    ...common,
    hasLifecycleTasks: hasFolderToManage || !!spec.neededOutputs?.length,
    maps: countDeclaredTasks(spec),
    reduces: 0,
    tasks: { map: task, reduce: task },
    slowStart: 1,
    maxFailuresPerWorker: COMMAND_FAILURES_PER_WORKER,
    finishAfterFailure: true,
    isPreemptible: retries > 0,
  };
}

/** The settings of a job whose tasks are known from its spec, with no plan to find them. */
function unplannedJobSettingsOf(spec: Exclude<JobSpec, DataJobSpec>): {
  retries: number;
  hasFolderToManage: boolean;
} {
  switch (spec.kind) {
    case "command":
      return { retries: spec.retries, hasFolderToManage: spec.output !== null };
    case "pipeline":
      return { retries: 0, hasFolderToManage: spec.intermediate !== null };
  }
}

/** Hosts are compared by their first label, because a NameNode gives full names and a machine may not know its own. */
export const shortHostName = (host: string): string =>
  /^[\d.]+$/.test(host) ? host : host.split(".", 1)[0]!.toLowerCase();

export function toScheduledResult(outcome: AttemptOutcome | null): ScheduledAttemptResult {
  if (outcome?.kind !== "succeeded") return {};
  const { plan, layout, mapOutput, wasPublished } = outcome.result;
  return {
    plan: plan?.map((splits) => ({
      bytes: totalSplitBytes(splits),
      hosts: splits[0]!.hosts?.map(shortHostName) ?? [],
    })),
    reduces: layout?.reduces,
    digest: mapOutput?.digest,
    wasPublished,
  };
}

export function toScheduledOutcome(outcome: AttemptOutcome, stale: number[]): ScheduledAttemptOutcome {
  if (outcome.kind === "killed") return outcome;
  if (outcome.kind === "succeeded") return { kind: "succeeded", stale, ...toScheduledResult(outcome) };
  const { failure } = outcome;
  if (failure.damagedMap) return { kind: "damagedInput", map: failure.damagedMap };
  if (isWorkerSetupFailure(failure)) return { kind: "unfit" };
  return { kind: "failed", retry: isRetryableFailure(failure), fatal: failure.code === "TOO_MANY_COUNTERS" };
}
