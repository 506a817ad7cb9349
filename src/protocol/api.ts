// What the tracker's HTTP API takes and gives. Times are ISO 8601, in UTC.

import type { Failure } from "../model/errors.ts";
import type { AttemptId, JobId, TaskKind } from "../model/ids.ts";
import type { LogStream } from "./messages.ts";
import type { Acl, JobSpec, Resources } from "../model/spec.ts";
import type { JobState } from "../model/job-status.ts";

export const API_ROOT = "/api/v1";

export type { JobSummary, JobDetails } from "../model/job-status.ts";
export type { RerunSpec } from "../model/resubmission/rerun.ts";

/** Why a job waits or is slow. Later releases may add codes. */
export interface Reason {
  code: (typeof REASON_CODES)[number];
  text: string;
}

export const REASON_CODES = [
  "NO_WORKERS",
  "POOL",
  "NEVER_FITS",
  "LIMIT",
  "NO_ROOM",
  "SHARE",
  "STEP",
  "DEPENDENCY",
  "DOWNLOAD",
  "UNSPLITTABLE",
  "HOT_KEY",
  "SLOW_WORKER",
  "NONE",
] as const;

export interface JobFilter {
  user?: string;
  queue?: string;
  state?: JobState;
  key?: string;
  kind?: JobSpec["kind"];
  /** With true, only jobs that wait or run. With false, only those that have ended. */
  active?: boolean;
  /** Each of its words must be part of the job's name, user, queue or key, or be its id or its number. */
  search?: string;
  /** Only jobs submitted at this time or later. */
  since?: string;
  /** Only jobs older than this one, which is how to get the next page. */
  before?: JobId;
  limit?: number;
}

/** An obsolete attempt succeeded, and then its result was lost or outdated. */
export type AttemptState = "RUNNING" | "SUCCEEDED" | "FAILED" | "KILLED" | "OBSOLETE";

export interface AttemptInfo {
  id: AttemptId;
  task: TaskKind;
  /** Its task's number, from 0. */
  index: number;
  worker: string;
  state: AttemptState;
  isSpeculative: boolean;
  startedAt: string;
  finishedAt: string | null;
  stdoutBytes: number;
  stderrBytes: number;
  /** True if its worker was lost, and has not said since how much the attempt had printed by its end. */
  mayLackStdout?: boolean;
  /** While it runs: what it waits for, or its program's last status line. */
  status: string;
  failure: Failure | null;
}

/** TIPFAILED is Hadoop's word for the failure after which a task is given up. */
export type CompletionStatus = Exclude<AttemptState, "RUNNING"> | "TIPFAILED";

export interface CompletionEvent {
  /** From 0, without gaps. An event never changes: a later one may overrule it. */
  number: number;
  status: CompletionStatus;
  attempt: AttemptInfo;
}

export interface CompletionEventQuery {
  from: number;
  limit: number;
  /** How long to wait for an event, if there is none yet. */
  waitMs: number;
  /** Also stop waiting once the revision is another than this. */
  revision?: string;
}

/** A part of an attempt's stdout or stderr. */
export interface LogSlice {
  /** Later than was asked for, if the bytes before it are no longer kept. */
  offset: number;
  bytes: Buffer;
}

/** At most `length` bytes of a log, from an offset. */
export interface LogRange {
  attempt: AttemptId;
  stream: LogStream;
  offset: number;
  length: number;
}

/** What a range holds, or why it cannot be read. */
export type LogReadResult = LogSlice | { failure: Failure };

export type QueueState = "RUNNING" | "STOPPED";

export interface QueueInfo {
  name: string;
  state: QueueState;
  weight: number;
  minimum: Resources;
  maximum: Resources;
  submit: Acl;
  administer: Acl;
  /** Jobs of which no task has been launched. */
  waitingJobs: number;
  runningJobs: number;
  waitingTasks: number;
  runningTasks: number;
}

export const WORKER_STATES = [
  "ACTIVE",
  "LOW_DISK",
  "SET_ASIDE",
  "DRAINING",
  "DRAINED",
  "DISCONNECTED",
  "LOST",
] as const;
export type WorkerState = (typeof WORKER_STATES)[number];

export interface WorkerInfo {
  name: string;
  state: WorkerState;
  /** Where it serves map output. */
  url: string;
  rack: string | null;
  host: string;
  slots: number;
  memoryBytes: number;
  /** All that it has for tasks, the slots as `cpus`. */
  resources: Resources;
  runningTasks: number;
  /** Why it takes no work, in its own words. */
  trouble: string | null;
}

export interface UserSettings {
  isAdministrator: boolean;
  groups: string[];
  /** The account under which a root worker runs this user's tasks. */
  osUser: string | null;
}

export interface UserInfo extends UserSettings {
  name: string;
}

export interface TokenInfo {
  id: string;
  /** Null for a worker's token. */
  user: string | null;
  createdAt: string;
  expiresAt: string | null;
}

export interface NewToken extends TokenInfo {
  /** Shown this once. The tracker keeps only its hash. */
  token: string;
}

export interface AuditRecord {
  id: number;
  at: string;
  /** Null when the request proved no user. */
  user: string | null;
  address: string;
  action: string;
  target: string;
  /** `OK`, `DUPLICATE`, or the code of the refusal. */
  result: string;
  detail: string;
}

export interface AuditFilter {
  user?: string;
  action?: string;
  target?: string;
  result?: string;
  since?: string;
  /** Only records with a lower id, which is how to get the next page. */
  before?: number;
  limit?: number;
}
