// How jobs, queues and workers are doing.

import { z } from "zod";
import { traitsOf } from "../../../model/job-kinds.ts";
import { MAX_TIMELINE_PAGE, type ShareSample } from "../../../protocol/monitoring.ts";
import {
  partitionStats,
  queueUsage,
  jobSetting,
  timelinePage,
  workerStats,
  type QueueUsage,
} from "../../../protocol/schemas/monitoring.ts";
import type { ClusterUsage } from "../../insight/cluster-usage.ts";
import type { JobInsight } from "../../insight/job-insight.ts";
import { SHARE_RETENTION_MS, type ShareHistory } from "../../insight/share-history.ts";
import type { LiveJob, LiveJobRegistry } from "../../jobs/live-jobs.ts";
import type { JobQueryService } from "../../jobs/query-service.ts";
import type { WorkerRegistry } from "../../workers/registry.ts";
import { responseSchemas, callerOf, jobParams, wholeNumber, type ApiApp } from "../route-helpers.ts";

interface InsightRouteDependencies {
  jobInsight: JobInsight;
  jobQueries: JobQueryService;
  liveJobs: LiveJobRegistry;
  workers: WorkerRegistry;
  usage: ClusterUsage;
  shareHistory: ShareHistory;
}

const MAX_LISTED_WAITING_JOBS = 10;

const ordinal = wholeNumber.max(2 ** 30);

export function insightRoutes(api: ApiApp, deps: InsightRouteDependencies): void {
  const { jobInsight, jobQueries, liveJobs, workers, usage, shareHistory } = deps;
  jobInsightRoutes(api, jobInsight);

  api.get(
    "/queues/usage",
    {
      config: { action: "queue.usage" },
      schema: {
        summary: "Each queue's share and use, now and over the last spanMs, and the jobs that wait in it",
        querystring: z.strictObject({ spanMs: wholeNumber.min(1000).max(SHARE_RETENTION_MS).default(3_600_000) }),
        response: responseSchemas(z.array(queueUsage)),
      },
    },
    (request): QueueUsage[] => {
      const { user } = callerOf(request);
      const nowMs = Date.now();
      const allWaiting = liveJobs.all().filter(isWaiting);
      return [...usage.queueShares()].map(([name, shares]) => {
        const waiting = allWaiting.filter(({ row }) => row.queue === name);
        const latest: ShareSample = [nowMs, shares.used, shares.fair, shares.demand];
        return {
          name,
          ...shares,
          history: [...shareHistory.samplesOf(name, request.query.spanMs, nowMs), latest],
          waitingJobs: waiting.length,
          waiting: waiting
            .filter(({ row }) => jobQueries.hasRight(user, "view", row))
            .slice(0, MAX_LISTED_WAITING_JOBS)
            .map(({ row }) => jobQueries.summaryOf(row)),
        };
      });
    },
  );

  api.get(
    "/workers/vitals",
    {
      config: { action: "worker.vitals" },
      schema: {
        summary: "The load, heartbeat and cache of each connected worker",
        response: responseSchemas(z.array(workerStats)),
      },
    },
    () => {
      const used = usage.usageByWorker();
      return workers.vitals().map(({ name, cache, silentMs }) => ({
        name,
        used: used.get(name) ?? {},
        silentMs: Math.round(silentMs),
        cache,
      }));
    },
  );
}

function jobInsightRoutes(api: ApiApp, insight: JobInsight): void {
  api.get(
    "/jobs/:job/timeline",
    {
      config: { action: "job.timeline" },
      schema: {
        summary:
          "A job's attempts with their phases, in short. Send an answer's `next` to get what has changed since",
        params: jobParams,
        querystring: z.strictObject({
          from: ordinal.default(0),
          fromEvent: ordinal.optional(),
          limit: wholeNumber.min(1).max(MAX_TIMELINE_PAGE).default(MAX_TIMELINE_PAGE),
        }),
        response: responseSchemas(timelinePage),
      },
    },
    (request) => insight.timeline(callerOf(request).user, request.params.job, request.query),
  );

  api.get(
    "/jobs/:job/partitions",
    {
      config: { action: "job.partitions" },
      schema: {
        summary: "How much each of a job's reduces gets, and its hot keys",
        params: jobParams,
        response: responseSchemas(partitionStats),
      },
    },
    (request) => insight.partitions(callerOf(request).user, request.params.job),
  );

  api.get(
    "/jobs/:job/settings",
    {
      config: { action: "job.settings" },
      schema: {
        summary: "A job's settings, with secrets hidden",
        params: jobParams,
        response: responseSchemas(z.array(jobSetting)),
      },
    },
    (request) => insight.settings(callerOf(request).user, request.params.job),
  );
}

/** Whether a job waits for room. A pipeline has no tasks, and a reduce that waits for maps does not count. */
function isWaiting({ record }: LiveJob): boolean {
  if (!traitsOf(record.job.spec).hasOwnTasks || record.persisted.stoppingAs !== null) return false;
  const { maps, reduces } = record.status();
  return record.startedAt === null || maps.waiting > 0 || (maps.running === 0 && reduces.waiting > 0);
}
