// The requests and replies of the HTTP API. A type that the package exports is written out in ../api.ts or in the
// model, so that users' programs need no zod, and its schema is checked against it. Other types are inferred here.

import { z } from "zod";
import type * as api from "../api.ts";
import { REASON_CODES, WORKER_STATES } from "../api.ts";
import { CACHE_ENTRY_STATES, type CacheEntry, type CacheReport } from "../../model/files/cache-stats.ts";
import { JOB_STATES, type JobDetails, type JobSummary } from "../../model/job-status.ts";
import { JOB_KINDS } from "../../model/job-kinds.ts";
import {
  acl,
  attemptId,
  count,
  counters,
  failure,
  internal,
  jobId,
  storableText,
  name,
  priority,
  resources,
} from "./common.ts";
import { jobSpec, outputWithProbes } from "./spec.ts";

const { object, strictObject, literal } = z;
const MAX_GROUPS = 200;

export const timestamp = z.string().meta({ format: "date-time" });
const taskKind = z.enum(["plan", "map", "reduce", "commit", "abort"]);
export const jobState = z.enum(JOB_STATES);
export const queueState = z.enum(["RUNNING", "STOPPED"]);
export const idempotencyKey = storableText(256).min(1);

const phaseStatus = object({
  tasks: count,
  waiting: count,
  running: count,
  finished: count,
  failed: count,
  fraction: z.number(),
  bytes: z.number(),
});

export const jobSummary = object({
  id: jobId,
  state: jobState,
  name: z.string(),
  kind: z.enum(JOB_KINDS),
  user: z.string(),
  queue: z.string(),
  priority,
  key: z.string().nullable(),
  submitHost: z.string(),
  submitAddress: z.string(),
  submittedAt: timestamp,
  startedAt: timestamp.nullable(),
  finishedAt: timestamp.nullable(),
  restarts: count,
  trackingUrl: z.string(),
  maps: phaseStatus,
  reduces: phaseStatus,
  failedAttempts: count,
  scratchBytes: z.number(),
  taskStatus: z.string(),
}) satisfies z.ZodType<JobSummary>;

export const jobDetails = jobSummary.extend({
  output: z.string().nullable(),
  acls: object({ view: acl, modify: acl }),
  counters,
  failures: z.array(
    object({
      failure,
      kind: taskKind,
      where: z.string(),
      attempt: attemptId.nullable(),
      attempts: count,
      abandonedTasks: count,
    }),
  ),
  failedIndexes: z.string(),
  after: z.array(jobId),
  steps: z.array(object({ name: z.string(), job: jobId, needs: z.array(z.string()) })),
  intermediate: z.string().nullable(),
  rerunOf: jobId.nullable(),
  rerunAs: jobId.nullable(),
  warnings: z.array(z.string()),
  killedBy: z.string().nullable(),
}) satisfies z.ZodType<JobDetails>;

export const reason = object({ code: z.enum(REASON_CODES), text: z.string() }) satisfies z.ZodType<api.Reason>;

export const jobIdReservation = object({
  id: jobId,
  proof: storableText(256),
}) satisfies z.ZodType<api.JobIdReservation>;

export type SubmitRequest = z.infer<typeof submitRequest>;
export const submitRequest = strictObject({
  spec: jobSpec,
  key: idempotencyKey.optional(),
  /** Identifies this request, so that sending it again is safe even without a key. */
  requestId: idempotencyKey.optional(),
  /** The id that the job is to have. Submitting one reservation twice gives one job. */
  reservation: jobIdReservation.optional(),
  retryFailed: z.boolean().default(false),
  /** With `retryFailed`: the pipeline's output does not exist, so an array that wrote part of it runs every index. */
  isOutputMissing: z.boolean().optional(),
  dryRun: z.boolean().default(false),
  host: storableText(256).default(""),
});

/** The reply to a submission whose key or request id belongs to an earlier job. */
export type DuplicateReply = z.infer<typeof duplicateReply>;
const duplicateReply = object({
  outcome: literal("duplicate"),
  job: jobSummary,
  /** Whether an earlier copy of this very request made the job. */
  isResent: internal(z.boolean()),
  /** The names of the inherited environment variables in which the request differs from the job. */
  changedVariables: z.array(z.string()),
  /** What the client needs in order to check that the job's output is still there. */
  output: internal(outputWithProbes.nullable()),
});

export type SubmitReply = z.infer<typeof submitReply>;
export const submitReply = z.discriminatedUnion("outcome", [
  object({ outcome: literal("accepted"), job: jobSummary }),
  duplicateReply,
  // The job of a dry run passed every check.
  object({ outcome: literal("admissible") }),
  // The job passed every check. The client must stage the files with these hashes, and send the job again.
  object({ outcome: literal("needsFiles"), missing: z.array(z.string()) }),
]);

export const attemptInfo = object({
  id: attemptId,
  task: taskKind,
  index: count,
  worker: z.string(),
  state: z.enum(["RUNNING", "SUCCEEDED", "FAILED", "KILLED", "OBSOLETE"]),
  isSpeculative: z.boolean(),
  startedAt: timestamp,
  finishedAt: timestamp.nullable(),
  stdoutBytes: count,
  stderrBytes: count,
  mayLackStdout: z.boolean().optional(),
  status: z.string(),
  failure: failure.nullable(),
}) satisfies z.ZodType<api.AttemptInfo>;

const completionEvent = object({
  number: count,
  status: z.enum(["SUCCEEDED", "FAILED", "KILLED", "OBSOLETE", "TIPFAILED"]),
  attempt: attemptInfo,
}) satisfies z.ZodType<api.CompletionEvent>;

export type CompletionEventPage = z.infer<typeof completionEventPage>;
export const completionEventPage = object({
  events: z.array(completionEvent),
  /** The attempts of the job's maps and reduces that are running. */
  running: z.array(attemptInfo),
  /** Changes whenever an attempt starts, ends or writes to its logs. */
  revision: z.string(),
  /** Whether the job has ended and has no events after these. */
  done: z.boolean(),
});

export const queueInfo = object({
  name: z.string(),
  state: queueState,
  weight: z.number(),
  minimum: resources,
  maximum: resources,
  submit: acl,
  administer: acl,
  waitingJobs: count,
  runningJobs: count,
  waitingTasks: count,
  runningTasks: count,
}) satisfies z.ZodType<api.QueueInfo>;

export const workerInfo = object({
  name: z.string(),
  state: z.enum(WORKER_STATES),
  url: z.string(),
  rack: z.string().nullable(),
  host: z.string(),
  resources,
  slots: count,
  memoryBytes: count,
  runningTasks: count,
  trouble: z.string().nullable(),
}) satisfies z.ZodType<api.WorkerInfo>;

export const cacheEntry = object({
  worker: z.string(),
  state: z.enum(CACHE_ENTRY_STATES),
  holders: z.array(z.string()),
  bytes: count,
  reservedBytes: count,
  source: z.string(),
  visibility: z.enum(["public", "private", "job"]),
  user: z.string().nullable(),
  lastUsedAt: timestamp,
}) satisfies z.ZodType<CacheEntry>;

export const cacheReport = object({
  worker: z.string(),
  entries: count,
  bytes: count,
  problems: z.array(z.string()),
}) satisfies z.ZodType<CacheReport>;

export const userSettings = strictObject({
  isAdministrator: z.boolean(),
  groups: z.array(name).max(MAX_GROUPS),
  osUser: name.refine((account) => account !== "root", "must be an ordinary account, and never root").nullable(),
}) satisfies z.ZodType<api.UserSettings>;

export const userInfo = object({ name: z.string(), ...userSettings.shape }) satisfies z.ZodType<api.UserInfo>;

export const tokenInfo = object({
  id: z.string(),
  user: z.string().nullable(),
  createdAt: timestamp,
  expiresAt: timestamp.nullable(),
}) satisfies z.ZodType<api.TokenInfo>;

export const newToken = tokenInfo.extend({ token: z.string() }) satisfies z.ZodType<api.NewToken>;

export const auditRecord = object({
  id: count,
  at: timestamp,
  user: z.string().nullable(),
  address: z.string(),
  action: z.string(),
  target: z.string(),
  result: z.string(),
  detail: z.string(),
}) satisfies z.ZodType<api.AuditRecord>;

export const errorReply = object({ error: failure });
