// The tracker's state. Only types that SQLite and PostgreSQL share are used: times are milliseconds, flags are 0 or 1,
// and anything nested is JSON text. docs/internals/stored-data.md says what each table is for.

import type { Kysely } from "kysely";
import type { CompletionStatus, QueueState } from "../../protocol/api.ts";
import type { AttemptId, TaskKind } from "../../model/ids.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { JobSpec, Priority } from "../../model/spec.ts";
import type { FinalJobState, JobState } from "../../model/job-status.ts";
import type { Locality, ScheduledAttemptState } from "../../scheduler/protocol.ts";

/** One row. */
export interface ClusterRow {
  id: number;
  epoch: number;
  last_job: number;
  last_port: number;
  /** With `commits`, the database's position. */
  term: number;
  commits: number;
  /** Where the database was when a tracker last opened it. */
  origin: string | null;
  /** A job that was accepted in this epoch or earlier comes from a restored copy, and may have run since. */
  restored_epoch: number;
  /** The state of the retention clock. */
  clock: string | null;
  /** 0 until the secrets have been removed from the history that release 0.1 stored. */
  is_redacted: number;
}

export interface UserRow {
  name: string;
  is_administrator: number;
  groups: string;
  os_user: string | null;
  removed: number;
  /** How many removed users had the name before. */
  generation: number;
}

export interface TokenRow {
  id: string;
  hash: string;
  user_name: string | null;
  created_at: number;
  expires_at: number | null;
}

/** A browser that is signed in, or a link with which one may. */
export interface SessionRow {
  hash: string;
  token_id: string;
  is_link: number;
  expires_at: number;
}

export interface WorkerRow {
  name: string;
  identity_hash: string;
  session_hash: string;
  url: string;
  host: string;
  capacity: string;
  rack: string | null;
  draining: number;
  lost_at: number | null;
}

/** The columns of a job that change as it runs. */
export interface JobProgressRow {
  state: JobState;
  priority: Priority;
  verdict: FinalJobState | null;
  started_at: number | null;
  finished_at: number | null;
  last_epoch: number;
  status: string;
  findings: string;
}

export interface JobRow extends JobProgressRow {
  serial: number;
  /** The middle of its id. Null stands for the cluster's id. */
  term: number | null;
  nonce: string;
  name: string;
  kind: JobSpec["kind"];
  user_name: string;
  queue: string;
  /** `key:` and the user's key, or `request:` and the request's id. Null once another job has taken the key over. */
  submission: string | null;
  request_id: string | null;
  /** The serial of the job that this one runs again. */
  rerun_of: number | null;
  /** 1 once a user has deleted its logs. */
  has_deleted_logs?: number | null;
  submit_host: string;
  submit_address: string;
  submitted_at: number;
  first_epoch: number;
  output: string;
  view_acl: string;
  modify_acl: string;
}

export interface AttemptRow {
  job: number;
  number: number;
  id: AttemptId;
  kind: TaskKind;
  task: number;
  worker: string;
  locality: Locality | null;
  is_speculative: number;
  standing: ScheduledAttemptState;
  started_at: number;
  finished_at: number | null;
  stdout_bytes: number;
  stderr_bytes: number;
  may_lack_stdout: number;
  outcome: "succeeded" | "failed" | "killed" | null;
  failure: string | null;
  result: string | null;
  phases: string | null;
}

export interface EventRow {
  job: number;
  number: number;
  /** The attempt's number. */
  attempt: number;
  status: CompletionStatus;
}

/** A piece of a finished attempt's stdout or stderr. */
export interface LogRow {
  job: number;
  attempt: AttemptId;
  stream: LogStream;
  /** The offset in the stream of its first byte. */
  start: number;
  /** Before it was sealed. */
  length: number;
  /** SQLite's library reads it as an ArrayBuffer. */
  sealed: Buffer | ArrayBuffer;
}

/** How much a job has in `logs`. */
export interface LogTotalsRow {
  job: number;
  user_name: string;
  stdout_bytes: number;
  stderr_bytes: number;
}

export interface AuditRow {
  id: number;
  at: number;
  user_name: string | null;
  address: string;
  action: string;
  target: string;
  result: string;
  detail: string;
}

export interface Tables {
  schema_version: { version: number };
  cluster: ClusterRow;
  /** The terms that have ended. */
  terms: { term: number; epoch: number; commits: number };
  pools: { place: string; sealed: string };
  users: UserRow;
  tokens: TokenRow;
  sessions: SessionRow;
  queues: { name: string; state: QueueState };
  workers: WorkerRow;
  jobs: JobRow;
  specs: { job: number; sealed: string };
  credentials: { job: number; term: number | null; sealed: string };
  /** These two are only for a database that trackers share. */
  secrets: { name: string; sealed: string };
  staged: { user_name: string; hash: string; piece: number; bytes: Buffer };
  attempts: AttemptRow;
  events: EventRow;
  logs: LogRow;
  log_totals: LogTotalsRow;
  audit: AuditRow;
}

export type Db = Kysely<Tables>;
