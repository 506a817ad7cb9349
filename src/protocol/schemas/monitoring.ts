// The replies that say how a job or a cluster is doing, beyond its state. The web page is drawn from them.

import { z } from "zod";
import type { ShareSample, TimelineRow } from "../monitoring.ts";
import { attemptInfo, jobSummary, timestamp } from "./api.ts";
import { count, resources } from "./common.ts";
import { cacheStats } from "./worker-link.ts";

const { object, array, tuple, number, string, boolean } = z;
const { task, state } = attemptInfo.shape;

const timelineRow: z.ZodType<TimelineRow> = tuple([
  count,
  task,
  count,
  count,
  string(),
  state,
  boolean(),
  count,
  count.nullable(),
  count,
  count,
  count,
]).meta({
  description:
    "number, task, index, the last part of its id, worker, state, isSpeculative, startedAtMs, finishedAtMs, downloadMs, waitMs, shuffleMs",
});

export type TimelinePage = z.infer<typeof timelinePage>;
export const timelinePage = object({
  /** Each row replaces any earlier row that has the same number. */
  rows: array(timelineRow),
  /** The query that returns what has changed since this page. */
  next: object({ from: count, fromEvent: count }),
  hasMore: boolean(),
  nowMs: count,
  /** An array's indexes, in the order of its tasks. Only the reply to a query without `fromEvent` has them. */
  indexes: array(object({ first: number(), last: number(), step: number() })).optional(),
});

export type PartitionStats = z.infer<typeof partitionStats>;
export const partitionStats = object({
  /** The input of each reduce. Until a reduce has succeeded, its figure is only what is known so far. */
  bytes: array(count),
  /** The input records of each reduce. Null for a reduce that has not succeeded. */
  records: array(count.nullable()),
  /** The largest key comes first. The figures are lower bounds. */
  hotKeys: array(object({ key: string(), partition: count, records: count, bytes: count })),
});

export type JobSetting = z.infer<typeof jobSetting>;
export const jobSetting = object({
  group: string(),
  name: string(),
  /** Null if the value is redacted. */
  value: string().nullable(),
});

/** What the caller may do to a job. */
export type JobPermissions = z.infer<typeof jobPermissions>;
export const jobPermissions = object({
  mayModify: boolean(),
  mayRerun: boolean(),
  /** Tells the job's owner why only the `howdah` command can rerun the job. Null if the API can. */
  rerunObstacle: string().nullable(),
});

/** Fractions of the cluster, from 0 to 1, measured by the queue's dominant resource. */
export type QueueShares = z.infer<typeof queueShares>;
const queueShares = object({
  used: number(),
  /** The share to which the queue is entitled by its weight, its limits and the demand of the other queues. */
  fair: number(),
  /** The share that the queue would use if all of its runnable tasks started. */
  demand: number(),
});

const shareSample: z.ZodType<ShareSample> = tuple([count, number(), number(), number()]).meta({
  description: "atMs, used, fair, demand",
});

export type QueueUsage = z.infer<typeof queueUsage>;
export const queueUsage = object({
  name: string(),
  ...queueShares.shape,
  /** The oldest sample comes first. */
  history: array(shareSample),
  /** The number of jobs that have a task waiting or have yet to start. */
  waitingJobs: count,
  /** The oldest of the waiting jobs that the caller may view. */
  waiting: array(jobSummary),
});

export type WorkerStats = z.infer<typeof workerStats>;
export const workerStats = object({
  name: string(),
  /** The resources that the worker's running tasks were given. */
  used: resources,
  /** The time since the worker's last heartbeat. A heartbeat is due each second. */
  silentMs: count,
  cache: cacheStats,
});

/** A browser's credential for the API. A session ends when it expires, or when the token that it came from does. */
export type BrowserSession = z.infer<typeof browserSession>;
export const browserSession = object({ token: string(), expiresAt: timestamp });

export type SignInLink = z.infer<typeof signInLink>;
export const signInLink = object({ url: string(), expiresAt: timestamp });
