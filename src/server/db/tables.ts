// The rows of the tracker's database. Column names are stored data, so they never change. A `sealed` column is
// encrypted.
//
// Only types that SQLite and PostgreSQL share are used: times are milliseconds, flags are 0 or 1, and anything nested
// is JSON text. docs/internals/stored-data.md says what each table is for.

import type { Kysely } from "kysely";
import type { CompletionStatus, QueueState } from "../../protocol/api.ts";
import type { AttemptId, TaskKind } from "../../model/ids.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { JobSpec, Priority } from "../../model/spec.ts";
import type { FinalJobState, JobState } from "../../model/job-status.ts";
import type { Locality, ScheduledAttemptState } from "../../scheduler/protocol.ts";

/** The only row of the table `cluster`. */
export interface ClusterRow {
  id: number;
  epoch: number;
  last_job: number;
  last_port: number;
  /** `term` and `commits` together are the database's position, by which a restored copy is detected. */
  term: number;
  commits: number;
  /** Identifies the folder or table that held the database when a tracker last opened it. */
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

/** A signed-in browser, or a one-time sign-in link. */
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
  /** The state in which a job that is being stopped will end. */
  verdict: FinalJobState | null;
  started_at: number | null;
  finished_at: number | null;
  last_epoch: number;
  /** A `JobStatus`, as JSON. */
  status: string;
  /** A `StoredJobDiagnostics`, as JSON. */
  findings: string;
}

export interface JobRow extends JobProgressRow {
  serial: number;
  /** The middle part of the job's id. Null stands for the cluster's id, which release 0.1 used there. */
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
  /** 1 once a user has deleted the job's logs. */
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
  /** The attempt's state. "doomed" is the stored spelling of "killing". */
  standing: Exclude<ScheduledAttemptState, "killing"> | "doomed";
  started_at: number;
  finished_at: number | null;
  stdout_bytes: number;
  stderr_bytes: number;
  may_lack_stdout: number;
  has_commit_grant: number;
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
  /** The offset of the piece's first byte in the stream. */
  start: number;
  /** The piece's length before encryption. */
  length: number;
  /** The SQLite driver reads a blob as an ArrayBuffer. */
  sealed: Buffer | ArrayBuffer;
}

/** The number of bytes that a job has in the table `logs`. */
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

export interface PoolRow {
  /** The autoscaler's key for the pool. */
  place: string;
  sealed: string;
}

export interface CredentialsRow {
  job: number;
  /** The middle part of the job's id, as in `JobRow`. */
  term: number | null;
  sealed: string;
}

export interface StagedPieceRow {
  user_name: string;
  hash: string;
  piece: number;
  bytes: Buffer;
}

export interface Tables {
  schema_version: { version: number };
  cluster: ClusterRow;
  /** The terms that have ended. */
  terms: { term: number; epoch: number; commits: number };
  pools: PoolRow;
  users: UserRow;
  tokens: TokenRow;
  sessions: SessionRow;
  queues: { name: string; state: QueueState };
  workers: WorkerRow;
  jobs: JobRow;
  specs: { job: number; sealed: string };
  credentials: CredentialsRow;
  /** The bootstrap tokens of trackers that share the database. */
  secrets: { name: string; sealed: string };
  /** The staged files of trackers that share the database. */
  staged: StagedPieceRow;
  attempts: AttemptRow;
  events: EventRow;
  logs: LogRow;
  log_totals: LogTotalsRow;
  audit: AuditRow;
}

/** A connection or a transaction. Code outside this folder only passes one to the query functions here. */
export type Db = Kysely<Tables>;

/** A change to the database, which `TrackerDatabase` runs inside one of its transactions. */
export type DbWrite = (db: Db) => Promise<unknown>;
