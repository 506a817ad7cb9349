// Jobs and workers in YARN's words, for its command and its REST routes.

import type { WorkerInfo, WorkerState } from "./api.ts";
import { isJobId, jobSerialOf, type JobId } from "../model/ids.ts";
import { MAX_PAGE_ITEMS } from "../model/limits.ts";
import { PRIORITIES, type Priority } from "../model/spec.ts";
import { isFinalState, JOB_STATES, type JobState, type JobDetails, type JobSummary } from "../model/job-status.ts";
import { traitsOf } from "../model/job-kinds.ts";

export const APPLICATION_STATES = [
  "NEW",
  "NEW_SAVING",
  "SUBMITTED",
  "ACCEPTED",
  "RUNNING",
  "FINISHED",
  "FAILED",
  "KILLED",
] as const;
export type ApplicationState = (typeof APPLICATION_STATES)[number];

export const FINAL_STATUSES = ["UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED"] as const;
export const NODE_STATES = [
  "NEW",
  "RUNNING",
  "UNHEALTHY",
  "DECOMMISSIONING",
  "DECOMMISSIONED",
  "LOST",
  "REBOOTED",
  "SHUTDOWN",
] as const;

export const NODE_STATE_BY_WORKER_STATE: Record<WorkerState, (typeof NODE_STATES)[number]> = {
  ACTIVE: "RUNNING",
  LOW_DISK: "UNHEALTHY",
  SET_ASIDE: "UNHEALTHY",
  DISCONNECTED: "UNHEALTHY",
  DRAINING: "DECOMMISSIONING",
  DRAINED: "DECOMMISSIONED",
  LOST: "LOST",
};

/** The most that one listing gives. */
export const MAX_APPLICATIONS = 10_000;

/** What a job in each state may be to YARN. */
const APPLICATION_STATES_BY_JOB_STATE: Record<JobState, ApplicationState[]> = {
  PREP: ["ACCEPTED"],
  RUNNING: ["ACCEPTED", "RUNNING"],
  SUCCEEDED: ["FINISHED"],
  FAILED: ["FINISHED", "FAILED"],
  KILLED: ["KILLED"],
};

export const applicationIdOf = (job: JobId): string => job.replace(/^job/, "application");

export function applicationIdToJobId(id: string): JobId | null {
  const job = id.replace(/^application/, "job");
  return job !== id && isJobId(job) ? job : null;
}

/** As with Hadoop's MapReduce, a job whose tasks failed has FINISHED. One that never got to run a task has FAILED. */
export function applicationStateOf({ state, startedAt }: JobSummary): ApplicationState {
  return APPLICATION_STATES_BY_JOB_STATE[state].at(
    state === "FAILED" ? Number(startedAt === null) : startedAt === null ? 0 : -1,
  )!;
}

export const finalStatusOf = ({ state }: JobSummary): string => (isFinalState(state) ? state : "UNDEFINED");

export const applicationTypeOf = (job: JobSummary): string => traitsOf(job).yarnApplicationType;

/** From 1 for VERY_LOW to 5. */
export const priorityNumberOf = (priority: Priority): number => PRIORITIES.length - PRIORITIES.indexOf(priority);

/** From 0 to 100. */
export function progressPercentOf({ state, maps, reduces }: JobSummary): number {
  if (isFinalState(state)) return 100;
  return Math.floor(10_000 * (reduces.tasks > 0 ? (maps.fraction + reduces.fraction) / 2 : maps.fraction)) / 100;
}

export const isoToUnixMs = (iso: string | null): number => (iso === null ? 0 : Date.parse(iso));

export function diagnosticsOf({ state, failures, killedBy }: JobDetails): string {
  if (state === "KILLED") return `Application killed by user${killedBy ? ` ${killedBy}` : ""}.`;
  return state === "FAILED" ? (failures[0]?.failure.message ?? "") : "";
}

export const nodeAddressOf = ({ url }: WorkerInfo): string => url.replace(/^\w+:\/\/|\/$/g, "");

/** `name:port`, since several workers may share a host. */
export const nodeIdOf = (worker: WorkerInfo): string =>
  `${worker.name}:${/:(\d+)$/.exec(nodeAddressOf(worker))?.[1] ?? 0}`;

export interface ApplicationSearch {
  /** Empty for any. */
  states: readonly string[];
  matches?: (job: JobSummary) => boolean;
  limit?: number;
}

/** Newest first. Asking for those that run costs nothing for the jobs in history. */
export async function findApplications(
  list: (filter: { state?: JobState; before?: JobId; limit: number }) => Promise<JobSummary[]>,
  { states, matches = () => true, limit = MAX_APPLICATIONS }: ApplicationSearch,
): Promise<JobSummary[]> {
  const isWanted = (state: string) => states.length === 0 || states.includes(state);
  const found = new Map<JobId, JobSummary>();
  for (const state of states.length > 0
    ? JOB_STATES.filter((each) => APPLICATION_STATES_BY_JOB_STATE[each].some(isWanted))
    : [undefined]) {
    for (let [count, before] = [0, undefined as JobId | undefined]; count < limit;) {
      const page = await list({ state, before, limit: MAX_PAGE_ITEMS });
      const wanted = page.filter((job) => isWanted(applicationStateOf(job)) && matches(job));
      for (const job of wanted) found.set(job.id, job);
      // The local history has no pages, and gives all that it has at once.
      if (page.length !== MAX_PAGE_ITEMS || page.at(-1)!.id === before) break;
      [count, before] = [count + wanted.length, page.at(-1)!.id];
    }
  }
  const newestFirst = (a: JobSummary, b: JobSummary) =>
    isoToUnixMs(b.submittedAt) - isoToUnixMs(a.submittedAt) || jobSerialOf(b.id) - jobSerialOf(a.id);
  return [...found.values()].toSorted(newestFirst).slice(0, limit);
}
