// What the API tells of how a job or a cluster is doing, beyond its state. The web page is drawn from these.

import type { AttemptInfo, AttemptState } from "./api.ts";
import type { JobDetails, JobSummary } from "../model/job-status.ts";
import type { CacheStats } from "../model/files/cache-stats.ts";
import type { JobId, TaskKind } from "../model/ids.ts";
import type { PhaseTimes } from "../model/attempts/phases.ts";
import type { IndexRange, Resources } from "../model/spec.ts";

export const MAX_TIMELINE_PAGE = 5000;
/** Of each job, a report keeps this many failed attempts' own messages and stderr. */
export const MAX_REPORTED_FAILURES = 200;

/** An attempt, without names for its fields, since a job may have 100,000. Times are milliseconds since 1970. */
export type TimelineRow = [
  /** Its place among the job's launches, from 0. */
  number: number,
  task: TaskKind,
  index: number,
  /** The last part of its id. */
  serial: number,
  worker: string,
  state: AttemptState,
  isSpeculative: boolean,
  startedAtMs: number,
  finishedAtMs: number | null,
  ...PhaseTimes,
];

export interface TimelineQuery {
  from: number;
  /** Also give the earlier attempts that have had an event since this one. */
  fromEvent?: number;
  limit: number;
}

export interface TimelinePage {
  /** Each replaces any earlier row with its number. */
  rows: TimelineRow[];
  /** The `from` and `fromEvent` that get what has changed since. */
  next: { from: number; fromEvent: number };
  hasMore: boolean;
  nowMs: number;
  /** Of an array, in the answer to a query without `fromEvent`. Its tasks are numbered from 0, in their order. */
  indexes?: IndexRange[];
}

export interface PartitionStats {
  /** By reduce. */
  bytes: number[];
  /** Null for a reduce that has not succeeded. Its bytes are then only what is known so far. */
  records: (number | null)[];
  /** The largest first. Each figure is the least that the key has. */
  hotKeys: { key: string; partition: number; records: number; bytes: number }[];
}

export interface JobSetting {
  group: string;
  name: string;
  /** Null if it is hidden. */
  value: string | null;
}

/** What the caller may do to a job. */
export interface JobPermissions {
  mayModify: boolean;
  mayRerun: boolean;
  /** For the owner of a job that only the command can run again: why that is. */
  rerunObstacle: string | null;
}

/** The three are parts of the cluster, from 0 to 1, by the resource of which a queue has most. */
export interface QueueShares {
  used: number;
  /** What its weight, its limits and the other queues' demand entitle it to. */
  fair: number;
  /** What it would use if all of its tasks that could start did. */
  demand: number;
}

export type ShareSample = [atMs: number, used: number, fair: number, demand: number];

export interface QueueUsage extends QueueShares {
  name: string;
  /** Oldest first. */
  history: ShareSample[];
  /** Jobs that have a task waiting, or have yet to start. */
  waitingJobs: number;
  /** The oldest of those that the caller may view. */
  waiting: JobSummary[];
}

export interface WorkerStats {
  name: string;
  /** What its running tasks were given. */
  used: Resources;
  /** Since its last heartbeat. One is due each second. */
  silentMs: number;
  cache: CacheStats;
}

/** Opens the API to a browser. It ends when its time is up, or when the token that it came from does. */
export interface BrowserSession {
  token: string;
  expiresAt: string;
}

export interface SignInLink {
  url: string;
  expiresAt: string;
}

export interface JobSnapshot {
  details: JobDetails;
  timeline: TimelineRow[];
  indexes?: IndexRange[];
  partitions: PartitionStats;
  settings: JobSetting[];
  /** The first of those that failed. */
  failedAttempts: AttemptInfo[];
}

/** What `--report` puts in its file, beside the page that shows it. */
export interface JobReport {
  version: 1;
  writtenAtMs: number;
  job: JobId;
  /** The job, and a pipeline's steps. */
  snapshots: JobSnapshot[];
}
