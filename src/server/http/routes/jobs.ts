import { z } from "zod";
import {
  attemptInfo,
  completionEventPage,
  jobDetails,
  jobState,
  jobSummary,
  idempotencyKey,
  reason,
} from "../../../protocol/schemas/api.ts";
import { attemptId, jobId, storableText, name, priority, sha256 } from "../../../protocol/schemas/common.ts";
import { jobPermissions } from "../../../protocol/schemas/monitoring.ts";
import type { RerunService } from "../../admission/rerun-service.ts";
import type { WaitExplainer } from "../../insight/wait-explainer.ts";
import type { JobControl } from "../../jobs/control.ts";
import type { JobHistory } from "../../jobs/history.ts";
import type { JobQueryService } from "../../jobs/query-service.ts";
import {
  responseSchemas,
  callerOf,
  disconnectSignalOf,
  emptyResponse,
  jobParams,
  pageSize,
  pageOffset,
  waitMs,
  wholeNumber,
  type ApiApp,
} from "../route-helpers.ts";

interface JobRouteDependencies {
  jobQueries: JobQueryService;
  jobControl: JobControl;
  jobHistory: JobHistory;
  reruns: RerunService;
  waitExplainer: WaitExplainer;
}

const MAX_SEARCH_CHARACTERS = 200;
const attemptParams = z.object({ attempt: attemptId });

export function jobRoutes(api: ApiApp, deps: JobRouteDependencies): void {
  const { jobQueries, jobControl, jobHistory, reruns, waitExplainer } = deps;
  api.get(
    "/jobs",
    {
      config: { action: "job.list" },
      schema: {
        summary: "The jobs that the caller may view, newest first",
        querystring: z
          .strictObject({
            user: name,
            queue: name,
            state: jobState,
            key: idempotencyKey,
            kind: jobSummary.shape.kind,
            active: z.stringbool(),
            search: storableText(MAX_SEARCH_CHARACTERS),
            since: z.iso.datetime({ offset: true }),
            before: jobId,
          })
          .partial()
          .extend({ limit: pageSize }),
        response: responseSchemas(z.array(jobSummary)),
      },
    },
    (request) => jobQueries.list(callerOf(request).user, request.query),
  );

  api.get(
    "/jobs/:job",
    {
      config: { action: "job.show" },
      schema: {
        summary: "A job, after waiting up to waitMs for it to end",
        params: jobParams,
        querystring: z.strictObject({ waitMs }),
        response: responseSchemas(jobDetails),
      },
    },
    (request, reply) =>
      jobQueries.waitForDetails(
        callerOf(request).user,
        request.params.job,
        request.query.waitMs,
        disconnectSignalOf(reply),
      ),
  );

  api.get(
    "/jobs/:job/events",
    {
      config: { action: "job.events" },
      schema: {
        summary: "A job's completion events from a position, after waiting up to waitMs for one",
        params: jobParams,
        querystring: z.strictObject({ from: pageOffset, limit: pageSize, waitMs, revision: z.string().optional() }),
        response: responseSchemas(completionEventPage),
      },
    },
    (request, reply) =>
      jobQueries.events(callerOf(request).user, request.params.job, request.query, disconnectSignalOf(reply)),
  );

  api.get(
    "/jobs/:job/attempts",
    {
      config: { action: "job.attempts" },
      schema: {
        summary: "A job's attempts, in order of launch",
        params: jobParams,
        querystring: z.strictObject({ from: pageOffset, limit: pageSize }),
        response: responseSchemas(z.array(attemptInfo)),
      },
    },
    (request) =>
      jobQueries.attempts(callerOf(request).user, request.params.job, request.query.from, request.query.limit),
  );

  api.get(
    "/jobs/:job/recipe",
    {
      config: { action: "job.recipe" },
      schema: {
        summary: "For its owner: what it takes to run a job again, with the work of one map",
        params: jobParams,
        querystring: z.strictObject({ map: wholeNumber.optional() }),
        response: responseSchemas(z.looseObject({ user: z.string(), state: jobState })),
      },
    },
    async (request) => ({
      ...(await jobHistory.readRerunSpec(callerOf(request), request.params.job, request.query.map)),
    }),
  );

  api.get(
    "/jobs/:job/files/:sha256",
    {
      config: { action: "file.fetch" },
      schema: { summary: "For its owner: one of a job's staged files", params: jobParams.extend({ sha256 }) },
    },
    async (request, reply) => {
      const file = await jobHistory.openStagedFile(callerOf(request), request.params.job, request.params.sha256);
      return reply.type("application/octet-stream").send(file);
    },
  );

  api.get(
    "/jobs/:job/why",
    {
      config: { action: "job.why" },
      schema: {
        summary: "Why a job waits or is slow",
        params: jobParams,
        response: responseSchemas(z.array(reason)),
      },
    },
    (request) => waitExplainer.explain(callerOf(request).user, request.params.job),
  );

  api.post(
    "/jobs/:job/kill",
    {
      config: { action: "job.kill" },
      schema: {
        summary: "Kill a job, and wait up to waitMs for it to end",
        params: jobParams,
        querystring: z.strictObject({ waitMs }),
        response: responseSchemas(z.object({ state: jobState })),
      },
    },
    async (request, reply) => ({
      state: await jobControl.kill(
        callerOf(request),
        request.params.job,
        request.query.waitMs,
        disconnectSignalOf(reply),
      ),
    }),
  );

  api.put(
    "/jobs/:job/priority",
    {
      config: { action: "job.priority" },
      schema: {
        summary: "Change a job's priority",
        params: jobParams,
        body: z.strictObject({ priority }),
        response: responseSchemas(emptyResponse),
      },
    },
    (request) =>
      jobControl.setPriority(callerOf(request), request.params.job, request.body.priority).then(() => ({})),
  );

  api.get(
    "/jobs/:job/rights",
    {
      config: { action: "job.rights" },
      schema: {
        summary: "What the caller may do to a job",
        params: jobParams,
        response: responseSchemas(jobPermissions),
      },
    },
    (request) => reruns.permissionsOf(callerOf(request).user, request.params.job),
  );

  api.post(
    "/jobs/:job/rerun",
    {
      config: { action: "job.rerun" },
      schema: {
        summary: "For its owner: submit what did not succeed of a job, with the files that it had",
        params: jobParams,
        querystring: z.strictObject({ requestId: storableText(100).min(1).optional() }),
        response: responseSchemas(jobSummary),
      },
    },
    (request) => reruns.rerun(callerOf(request), request.params.job, request.query.requestId),
  );

  api.get(
    "/attempts/:attempt",
    {
      config: { action: "attempt.show" },
      schema: { summary: "An attempt", params: attemptParams, response: responseSchemas(attemptInfo) },
    },
    (request) => jobQueries.attempt(callerOf(request).user, "view", request.params.attempt),
  );

  for (const verb of ["kill", "fail"] as const) {
    const cost = verb === "kill" ? "which costs its task nothing" : "which uses up one of its task's tries";
    api.post(
      `/attempts/:attempt/${verb}`,
      {
        config: { action: `attempt.${verb}` },
        schema: {
          summary: `Stop an attempt, ${cost}`,
          params: attemptParams,
          response: responseSchemas(emptyResponse),
        },
      },
      (request) => jobControl.stopAttempt(callerOf(request), request.params.attempt, verb).then(() => ({})),
    );
  }
}
