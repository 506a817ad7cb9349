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

/** The most applications that one listing returns. */
export const MAX_APPLICATIONS = 10_000;

/** The YARN states that a job in each state can have. */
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

/** As in Hadoop's MapReduce, a job whose tasks failed is FINISHED. Only a job that never ran a task is FAILED. */
export function applicationStateOf({ state, startedAt }: JobSummary): ApplicationState {
  const hasStarted = startedAt !== null;
  switch (state) {
    case "PREP":
      return "ACCEPTED";
    case "RUNNING":
      return hasStarted ? "RUNNING" : "ACCEPTED";
    case "SUCCEEDED":
      return "FINISHED";
    case "FAILED":
      return hasStarted ? "FINISHED" : "FAILED";
    case "KILLED":
      return "KILLED";
  }
}

export const finalStatusOf = ({ state }: JobSummary): string => (isFinalState(state) ? state : "UNDEFINED");

export const applicationTypeOf = (job: JobSummary): string => traitsOf(job).yarnApplicationType;

/** YARN's number for a priority, from 1 for VERY_LOW to 5 for VERY_HIGH. */
export const priorityNumberOf = (priority: Priority): number => PRIORITIES.length - PRIORITIES.indexOf(priority);

/** The job's progress, from 0 to 100. */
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

/** A node's id is `name:port`, because several workers may share a host. */
export const nodeIdOf = (worker: WorkerInfo): string =>
  `${worker.name}:${/:(\d+)$/.exec(nodeAddressOf(worker))?.[1] ?? 0}`;

export interface ApplicationSearch {
  /** The YARN states to look for. An empty list matches every state. */
  states: readonly string[];
  matches?: (job: JobSummary) => boolean;
  limit?: number;
}

/** Lists matching jobs, newest first. A search for running jobs does not read the jobs in history. */
export async function findApplications(
  list: (filter: { state?: JobState; before?: JobId; limit: number }) => Promise<JobSummary[]>,
  { states, matches = () => true, limit = MAX_APPLICATIONS }: ApplicationSearch,
): Promise<JobSummary[]> {
  const isWanted = (state: string) => states.length === 0 || states.includes(state);
  const found = new Map<JobId, JobSummary>();
  const wantedJobStates = JOB_STATES.filter((each) => APPLICATION_STATES_BY_JOB_STATE[each].some(isWanted));
  const stateFilters = states.length > 0 ? wantedJobStates : [undefined];
  for (const state of stateFilters) {
    let count = 0;
    let before: JobId | undefined;
    while (count < limit) {
      const page = await list({ state, before, limit: MAX_PAGE_ITEMS });
      const wanted = page.filter((job) => isWanted(applicationStateOf(job)) && matches(job));
      for (const job of wanted) found.set(job.id, job);
      // Local history has no pages, and returns all of its jobs at once.
      if (page.length !== MAX_PAGE_ITEMS || page.at(-1)!.id === before) break;
      count += wanted.length;
      before = page.at(-1)!.id;
    }
  }
  const newestFirst = (a: JobSummary, b: JobSummary) =>
    isoToUnixMs(b.submittedAt) - isoToUnixMs(a.submittedAt) || jobSerialOf(b.id) - jobSerialOf(a.id);
  return [...found.values()].toSorted(newestFirst).slice(0, limit);
}
