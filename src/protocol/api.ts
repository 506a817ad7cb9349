// The types of the tracker's HTTP API that the package's declarations use. Times are ISO 8601, in UTC.
//
// These types are written out so that users' programs need no zod. The other types are inferred in schemas/.

import type { Failure } from "../model/errors.ts";
import type { AttemptId, JobId, TaskKind } from "../model/ids.ts";
import type { LogStream } from "./messages.ts";
import type { Acl, JobSpec, Resources } from "../model/spec.ts";
import type { JobState } from "../model/job-status.ts";

export const API_ROOT = "/api/v1";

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

/**
 * An id for a job that has not been submitted yet. Hadoop's client needs one before it writes a job's files.
 * @internal
 */
export interface JobIdReservation {
  id: JobId;
  /** Shows a tracker that it issued the id to this user. */
  proof: string;
}

export interface JobFilter {
  user?: string;
  queue?: string;
  state?: JobState;
  key?: string;
  kind?: JobSpec["kind"];
  /** With true, only jobs that wait or run. With false, only those that have ended. */
  active?: boolean;
  /** Words of which each must be part of the job's name, user, queue or key, or be the job's id or number. */
  search?: string;
  /** Only jobs submitted at this time or later. */
  since?: string;
  /** Only jobs older than this job. Use it to get the next page. */
  before?: JobId;
  limit?: number;
}

/** An obsolete attempt succeeded, and then its result was lost or outdated. */
export type AttemptState = "RUNNING" | "SUCCEEDED" | "FAILED" | "KILLED" | "OBSOLETE";

export interface AttemptInfo {
  id: AttemptId;
  task: TaskKind;
  /** The number of the attempt's task, from 0. */
  index: number;
  worker: string;
  state: AttemptState;
  isSpeculative: boolean;
  startedAt: string;
  finishedAt: string | null;
  stdoutBytes: number;
  stderrBytes: number;
  /** True if the attempt's worker was lost, and has not reported since how much the attempt had printed by its end. */
  mayLackStdout?: boolean;
  /** For a running attempt: what it waits for, or its program's last status line. */
  status: string;
  failure: Failure | null;
}

/** TIPFAILED is Hadoop's word for the failure after which a task is given up. */
export type CompletionStatus = Exclude<AttemptState, "RUNNING"> | "TIPFAILED";

export interface CompletionEvent {
  /** Events are numbered from 0, without gaps. An event never changes, but a later event may overrule it. */
  number: number;
  status: CompletionStatus;
  attempt: AttemptInfo;
}

export interface CompletionEventQuery {
  from: number;
  limit: number;
  /** How long to wait for an event, if there is none yet. */
  waitMs: number;
  /** Also ends the wait once the job's revision differs from this one. */
  revision?: string;
}

/** A part of an attempt's stdout or stderr. */
export interface LogSlice {
  /** The offset of `bytes` in the log. It is later than the requested offset if earlier bytes are no longer kept. */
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

/** The bytes of a range, or the reason why they cannot be read. */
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
  /** The address at which the worker serves map output. */
  url: string;
  rack: string | null;
  host: string;
  slots: number;
  memoryBytes: number;
  /** All the resources that the worker offers to tasks. Its slots are listed as `cpus`. */
  resources: Resources;
  runningTasks: number;
  /** The worker's own explanation of why it takes no work. */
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
  /** The token is shown only this once. The tracker keeps only its hash. */
  token: string;
}

export interface AuditRecord {
  id: number;
  at: string;
  /** Null if the request was not authenticated as a user. */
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
  /** Only records with a lower id than this. Use it to get the next page. */
  before?: number;
  limit?: number;
}
