import { z } from "zod";
import { KiB, MAX_LOG_READ_BYTES, MAX_PAGE_ITEMS } from "../../../model/limits.ts";
import { arrayIndexesOf } from "../../../model/spec-queries.ts";
import { encodeLogBatch, LOG_STREAMS } from "../../../protocol/log-batch.ts";
import { attemptId, count } from "../../../protocol/schemas/common.ts";
import { formatSize } from "../../../util/units.ts";
import type { JobQueryService } from "../../jobs/query-service.ts";
import type { JobLogService } from "../../logs/log-service.ts";
import { responseSchemas, callerOf, jobParams, pageOffset, type ApiApp } from "../route-helpers.ts";

interface LogRouteDependencies {
  jobQueries: JobQueryService;
  logService: JobLogService;
}

/** Large enough for a request of MAX_PAGE_ITEMS ranges with the longest ids and offsets. */
const MAX_BODY_BYTES = 256 * KiB;

const stream = z.enum(LOG_STREAMS);
const ranges = z
  .array(z.strictObject({ attempt: attemptId, stream, offset: count, length: count }))
  .min(1)
  .max(MAX_PAGE_ITEMS)
  .refine(
    (given) => given.reduce((sum, { length }) => sum + length, 0) <= MAX_LOG_READ_BYTES,
    `must have lengths that add up to at most ${formatSize(MAX_LOG_READ_BYTES)}`,
  );
const indexRange = z.object({ first: count, last: count, step: count });

export function logRoutes(api: ApiApp, { jobQueries, logService }: LogRouteDependencies): void {
  api.get(
    "/attempts/:attempt/logs/:stream",
    {
      config: { action: "job.logs" },
      schema: {
        summary: "A piece of an attempt's log. The header howdah-offset says where it starts",
        params: z.object({ attempt: attemptId, stream }),
        querystring: z.strictObject({ offset: pageOffset }),
      },
    },
    async (request, reply) => {
      const { params, query } = request;
      const piece = await logService.readOne(callerOf(request).user, params.attempt, params.stream, query.offset);
      return reply.header("howdah-offset", piece.offset).type("application/octet-stream").send(piece.bytes);
    },
  );

  api.post(
    "/jobs/:job/logs/read",
    {
      config: { action: "job.logs" },
      bodyLimit: MAX_BODY_BYTES,
      schema: {
        summary: "Ranges of many attempts' logs",
        description:
          "The answer's first line is a JSON array with { offset, length } or { failure } for the first range and for as many of the next as were read. The bytes of those ranges follow it.",
        params: jobParams,
        body: z.strictObject({ ranges }),
      },
    },
    async (request, reply) => {
      const found = await logService.readMany(callerOf(request).user, request.params.job, request.body.ranges);
      return reply.type("application/octet-stream").send(encodeLogBatch(found));
    },
  );

  api.delete(
    "/jobs/:job/logs",
    {
      config: { action: "job.logs.delete" },
      schema: {
        summary: "Delete the stored logs of a job that has ended, which frees its owner's quota",
        params: jobParams,
        response: responseSchemas(z.object({ freedBytes: count })),
      },
    },
    async (request) => ({ freedBytes: await logService.delete(callerOf(request), request.params.job) }),
  );

  api.get(
    "/jobs/:job/indexes",
    {
      config: { action: "job.show" },
      schema: {
        summary: "An array's indexes, in the order of its tasks. Null for any other job",
        params: jobParams,
        response: responseSchemas(z.object({ indexes: z.array(indexRange).nullable() })),
      },
    },
    async (request) => {
      const spec = await jobQueries.readSpec(
        await jobQueries.findAuthorized(callerOf(request).user, "view", request.params.job),
      );
      return { indexes: arrayIndexesOf(spec) };
    },
  );
}
