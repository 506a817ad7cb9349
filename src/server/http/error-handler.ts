// Turns the error of a failed request into its HTTP response, and counts and audits it.

import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { hasErrorCode, HowdahError, httpStatusOf, howdahError } from "../../model/errors.ts";
import type { Log } from "../../system/log.ts";
import { formatSize } from "../../util/units.ts";
import { auditEntry } from "../auth/audit.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { TrackerMetrics } from "../metrics/metrics.ts";
import { RepeatedRateLimitError, type RequestGuard } from "./request-guard.ts";

interface ErrorHandlerDependencies {
  log: Log;
  database: TrackerDatabase;
  guard: RequestGuard;
  metrics: TrackerMetrics;
}

export type RequestErrorHandler = (
  thrown: unknown,
  request: FastifyRequest,
  reply: FastifyReply,
) => Promise<FastifyReply>;

export function createErrorHandler(deps: ErrorHandlerDependencies): RequestErrorHandler {
  return (thrown, request, reply) => sendErrorResponse(thrown, request, reply, deps);
}

async function sendErrorResponse(
  thrown: unknown,
  request: FastifyRequest,
  reply: FastifyReply,
  { database, metrics, log, guard }: ErrorHandlerDependencies,
): Promise<FastifyReply> {
  const error = thrown instanceof HowdahError ? thrown : translateFastifyError(thrown as FastifyError, request);
  const { action = request.routeOptions.config.action ?? "request", target, detail, queue } = request.subject ?? {};
  if (error.code === "INTERNAL") log.error({ err: thrown, action }, "a request failed");
  if (action === "job.submit") metrics.countRefused(queue, error.code);

  // A read that found nothing or met an outage is not a refusal of access, so it is not audited.
  const isMiss =
    request.method === "GET" && hasErrorCode(error, "NOT_FOUND", "LOG_GONE", "UNAVAILABLE", "TRACKER_DISK_FULL");
  if (
    !isMiss &&
    !(error instanceof RepeatedRateLimitError) &&
    (request.actor?.user || guard.canAuditUnauthenticated())
  ) {
    const [firstParameter = ""] = request.is404
      ? []
      : Object.values((request.params ?? {}) as Record<string, string>);
    const actor = request.actor ?? { user: null, address: request.socket.remoteAddress ?? "" };
    database.audit(
      auditEntry(
        actor,
        action,
        target ?? firstParameter,
        [error.message, detail].filter(Boolean).join(" "),
        error.code,
      ),
    );
    await database.flushIgnoringErrors();
  }

  if (error.code === "RATE_LIMITED") reply.header("retry-after", "1");
  if (error.code === "UNAUTHENTICATED") reply.header("www-authenticate", "Bearer");
  // A user's connection stays open, because closing it during an upload could lose the response. Any other connection
  // is closed, so that the tracker does not wait for its body.
  if (request.actor?.user) reply.removeHeader("connection");
  else reply.header("connection", "close");
  request.raw.resume();
  return reply
    .code(httpStatusOf(error.code))
    .type("application/json")
    .send(JSON.stringify({ error: error.failure }));
}

function translateFastifyError(
  { statusCode = 500, message, cause }: FastifyError,
  { routeOptions }: FastifyRequest,
): HowdahError {
  if (cause instanceof HowdahError) return cause;
  if (statusCode === 413) {
    const problem = `The request is larger than the limit of ${formatSize(routeOptions.bodyLimit)}.`;
    return howdahError(
      routeOptions.config.tooLargeCode ?? "REQUEST_TOO_LARGE",
      problem,
      "Send less. Large data belongs in a shipped file.",
    );
  }
  if (statusCode < 500) return badRequestError(message.slice(0, 300));
  return howdahError(
    "INTERNAL",
    "The tracker failed to answer this request.",
    "This is a bug. Please report it, with the tracker's log.",
  );
}

export function badRequestError(problem: string): HowdahError {
  return howdahError(
    "BAD_REQUEST",
    `The request cannot be used: ${problem.replace(/\.$/, "")}.`,
    "The API is described at /api/v1/openapi.json.",
  );
}
