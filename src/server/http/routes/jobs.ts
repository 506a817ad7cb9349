import { z } from "zod";
import { openStagedFile, readRecipe } from "../../jobs/recipes.ts";
import { rerun, rightsOf } from "../../jobs/rerun.ts";
import type { Parts } from "../../parts.ts";
import {
  attemptInfo,
  eventPage,
  jobDetails,
  jobState,
  jobSummary,
  key,
  reason,
} from "../../../protocol/schemas/api.ts";
import { attemptId, jobId, label, name, priority, sha256 } from "../../../protocol/schemas/common.ts";
import { jobRights } from "../../../protocol/schemas/insight.ts";
import {
  answers,
  callerOf,
  departureOf,
  nothing,
  ofJob,
  pageSize,
  position,
  waitMs,
  wholeNumber,
  type Api,
} from "../api.ts";

const { strictObject: only } = z;
const MAX_SEARCH_CHARACTERS = 200;
const ofAttempt = z.object({ attempt: attemptId });

export function jobRoutes(api: Api, parts: Parts): void {
  const { views, control } = parts;
  api.get(
    "/jobs",
    {
      config: { action: "job.list" },
      schema: {
        summary: "The jobs that the caller may view, newest first",
        querystring: only({
          user: name,
          queue: name,
          state: jobState,
          key,
          kind: jobSummary.shape.kind,
          active: z.stringbool(),
          search: label(MAX_SEARCH_CHARACTERS),
          since: z.iso.datetime({ offset: true }),
          before: jobId,
        })
          .partial()
          .extend({ limit: pageSize }),
        response: answers(z.array(jobSummary)),
      },
    },
    (request) => views.list(callerOf(request).user, request.query),
  );

  api.get(
    "/jobs/:job",
    {
      config: { action: "job.show" },
      schema: {
        summary: "A job, after waiting up to waitMs for it to end",
        params: ofJob,
        querystring: only({ waitMs }),
        response: answers(jobDetails),
      },
    },
    (request, reply) =>
      views.show(callerOf(request).user, request.params.job, request.query.waitMs, departureOf(reply)),
  );

  api.get(
    "/jobs/:job/events",
    {
      config: { action: "job.events" },
      schema: {
        summary: "A job's completion events from a position, after waiting up to waitMs for one",
        params: ofJob,
        querystring: only({ from: position, limit: pageSize, waitMs, revision: z.string().optional() }),
        response: answers(eventPage),
      },
    },
    (request, reply) => views.events(callerOf(request).user, request.params.job, request.query, departureOf(reply)),
  );

  api.get(
    "/jobs/:job/attempts",
    {
      config: { action: "job.attempts" },
      schema: {
        summary: "A job's attempts, in order of launch",
        params: ofJob,
        querystring: only({ from: position, limit: pageSize }),
        response: answers(z.array(attemptInfo)),
      },
    },
    (request) =>
      views.attempts(callerOf(request).user, request.params.job, request.query.from, request.query.limit),
  );

  api.get(
    "/jobs/:job/recipe",
    {
      config: { action: "job.recipe" },
      schema: {
        summary: "For its owner: what it takes to run a job again, with the work of one map",
        params: ofJob,
        querystring: only({ map: wholeNumber.optional() }),
        response: answers(z.looseObject({ user: z.string(), state: jobState })),
      },
    },
    async (request) => ({ ...(await readRecipe(parts, callerOf(request), request.params.job, request.query.map)) }),
  );

  api.get(
    "/jobs/:job/files/:sha256",
    {
      config: { action: "file.fetch" },
      schema: { summary: "For its owner: one of a job's staged files", params: ofJob.extend({ sha256 }) },
    },
    async (request, reply) => {
      const file = await openStagedFile(parts, callerOf(request), request.params.job, request.params.sha256);
      return reply.type("application/octet-stream").send(file);
    },
  );

  api.get(
    "/jobs/:job/why",
    {
      config: { action: "job.why" },
      schema: { summary: "Why a job waits or is slow", params: ofJob, response: answers(z.array(reason)) },
    },
    (request) => views.why(callerOf(request).user, request.params.job),
  );

  api.post(
    "/jobs/:job/kill",
    {
      config: { action: "job.kill" },
      schema: {
        summary: "Kill a job, and wait up to waitMs for it to end",
        params: ofJob,
        querystring: only({ waitMs }),
        response: answers(z.object({ state: jobState })),
      },
    },
    async (request, reply) => ({
      state: await control.kill(callerOf(request), request.params.job, request.query.waitMs, departureOf(reply)),
    }),
  );

  api.put(
    "/jobs/:job/priority",
    {
      config: { action: "job.priority" },
      schema: {
        summary: "Change a job's priority",
        params: ofJob,
        body: only({ priority }),
        response: answers(nothing),
      },
    },
    (request) => control.setPriority(callerOf(request), request.params.job, request.body.priority).then(() => ({})),
  );

  api.get(
    "/jobs/:job/rights",
    {
      config: { action: "job.rights" },
      schema: { summary: "What the caller may do to a job", params: ofJob, response: answers(jobRights) },
    },
    (request) => rightsOf(parts, callerOf(request).user, request.params.job),
  );

  api.post(
    "/jobs/:job/rerun",
    {
      config: { action: "job.rerun" },
      schema: {
        summary: "For its owner: submit what did not succeed of a job, with the files that it had",
        params: ofJob,
        querystring: only({ requestId: label(100).min(1).optional() }),
        response: answers(jobSummary),
      },
    },
    (request) => rerun(parts, callerOf(request), request.params.job, request.query.requestId),
  );

  api.get(
    "/attempts/:attempt",
    {
      config: { action: "attempt.show" },
      schema: { summary: "An attempt", params: ofAttempt, response: answers(attemptInfo) },
    },
    (request) => views.attempt(callerOf(request).user, "view", request.params.attempt),
  );

  for (const how of ["kill", "fail"] as const) {
    const cost = how === "kill" ? "which costs its task nothing" : "which uses up one of its task's tries";
    api.post(
      `/attempts/:attempt/${how}`,
      {
        config: { action: `attempt.${how}` },
        schema: { summary: `Stop an attempt, ${cost}`, params: ofAttempt, response: answers(nothing) },
      },
      (request) => control.stopAttempt(callerOf(request), request.params.attempt, how).then(() => ({})),
    );
  }
}
