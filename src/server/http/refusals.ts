// The one place where a refusal is counted, audited and put into words.

import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { hasCode, HowdahError, httpStatusOf, refusal } from "../../model/errors.ts";
import { formatSize } from "../../util/units.ts";
import { act } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { RepeatedRefusal, type Gate } from "./gate.ts";

export async function refuse(
  thrown: unknown,
  request: FastifyRequest,
  reply: FastifyReply,
  parts: Parts,
  gate: Gate,
): Promise<FastifyReply> {
  const { store, metrics, log } = parts;
  const error = thrown instanceof HowdahError ? thrown : translate(thrown as FastifyError, request);
  const { action = request.routeOptions.config.action ?? "request", target, detail, queue } = request.subject ?? {};
  if (error.code === "INTERNAL") log.error({ err: thrown, action }, "a request failed");
  if (action === "job.submit") metrics.refused(queue, error.code);

  // A reading that found nothing, or came at a bad moment, refuses nobody anything.
  const isMiss =
    request.method === "GET" && hasCode(error, "NOT_FOUND", "LOG_GONE", "UNAVAILABLE", "TRACKER_DISK_FULL");
  if (!isMiss && !(error instanceof RepeatedRefusal) && (request.actor?.user || gate.mayRecordStranger())) {
    const [named = ""] = request.is404 ? [] : Object.values((request.params ?? {}) as Record<string, string>);
    const actor = request.actor ?? { user: null, address: request.socket.remoteAddress ?? "" };
    store.audit(act(actor, action, target ?? named, [error.message, detail].filter(Boolean).join(" "), error.code));
    await store.settled();
  }

  if (error.code === "RATE_LIMITED") reply.header("retry-after", "1");
  if (error.code === "UNAUTHENTICATED") reply.header("www-authenticate", "Bearer");
  // Closing on a user who is still sending could cost them the answer. A stranger's body is not worth waiting for.
  if (request.actor?.user) reply.removeHeader("connection");
  else reply.header("connection", "close");
  request.raw.resume();
  return reply
    .code(httpStatusOf(error.code))
    .type("application/json")
    .send(JSON.stringify({ error: error.failure }));
}

function translate(
  { statusCode = 500, message, cause }: FastifyError,
  { routeOptions }: FastifyRequest,
): HowdahError {
  if (cause instanceof HowdahError) return cause;
  if (statusCode === 413) {
    const problem = `The request is larger than the limit of ${formatSize(routeOptions.bodyLimit)}.`;
    return refusal(
      routeOptions.config.tooLarge ?? "REQUEST_TOO_LARGE",
      problem,
      "Send less. Large data belongs in a shipped file.",
    );
  }
  if (statusCode < 500) return badRequest(message.slice(0, 300));
  return refusal(
    "INTERNAL",
    "The tracker failed to answer this request.",
    "This is a bug. Please report it, with the tracker's log.",
  );
}

export function badRequest(problem: string): HowdahError {
  return refusal(
    "BAD_REQUEST",
    `The request cannot be used: ${problem.replace(/\.$/, "")}.`,
    "The API is described at /api/v1/openapi.json.",
  );
}
