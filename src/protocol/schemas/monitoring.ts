import { z } from "zod";
import type * as insight from "../monitoring.ts";
import { attemptInfo, jobSummary, timestamp } from "./api.ts";
import { count, resources } from "./common.ts";
import { cacheStats } from "./worker-link.ts";

const { object, array, tuple, number, string, boolean } = z;
const { task, state } = attemptInfo.shape;

const timelineRow = tuple([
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

export const timelinePage = object({
  rows: array(timelineRow),
  next: object({ from: count, fromEvent: count }),
  hasMore: boolean(),
  nowMs: count,
  indexes: array(object({ first: number(), last: number(), step: number() })).optional(),
}) satisfies z.ZodType<insight.TimelinePage>;

export const partitionStats = object({
  bytes: array(count),
  records: array(count.nullable()),
  hotKeys: array(object({ key: string(), partition: count, records: count, bytes: count })),
}) satisfies z.ZodType<insight.PartitionStats>;

export const jobSetting = object({
  group: string(),
  name: string(),
  value: string().nullable(),
}) satisfies z.ZodType<insight.JobSetting>;

export const jobPermissions = object({
  mayModify: boolean(),
  mayRerun: boolean(),
  rerunObstacle: string().nullable(),
}) satisfies z.ZodType<insight.JobPermissions>;

export const queueUsage = object({
  name: string(),
  used: number(),
  fair: number(),
  demand: number(),
  history: array(tuple([count, number(), number(), number()]).meta({ description: "atMs, used, fair, demand" })),
  waitingJobs: count,
  waiting: array(jobSummary),
}) satisfies z.ZodType<insight.QueueUsage>;

export const workerStats = object({
  name: string(),
  used: resources,
  silentMs: count,
  cache: cacheStats,
}) satisfies z.ZodType<insight.WorkerStats>;

export const browserSession = object({
  token: string(),
  expiresAt: timestamp,
}) satisfies z.ZodType<insight.BrowserSession>;
export const signInLink = object({ url: string(), expiresAt: timestamp }) satisfies z.ZodType<insight.SignInLink>;
