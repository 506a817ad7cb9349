// The types, schemas and helpers that all routes share.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { FastifyInstance, FastifyReply, FastifyRequest, RawServerDefault, FastifyBaseLogger } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import { z } from "zod";
import type { ErrorCode } from "../../model/errors.ts";
import { MAX_PAGE_ITEMS, MAX_LONG_POLL_MS } from "../../model/limits.ts";
import { errorReply } from "../../protocol/schemas/api.ts";
import { jobId, name } from "../../protocol/schemas/common.ts";
import type { Actor, Caller } from "../auth/audit.ts";

export type ApiApp = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;

/** Whose token a route needs. A route that does not say needs a user's. */
export type RouteAccess = "anyone" | "user" | "administrator" | "worker" | "workerSession";

declare module "fastify" {
  interface FastifyContextConfig {
    access?: RouteAccess;
    /** The route's name in the audit log. */
    action?: string;
    /** The error code for a body that is too large, if it is not REQUEST_TOO_LARGE. */
    tooLargeCode?: ErrorCode;
  }

  interface FastifyRequest {
    actor: Actor;
    /** Details that a handler sets for the audit record, in case the request is refused. */
    subject: { action?: string; target?: string; detail?: string; queue?: string } | null;
  }
}

/** The user behind a request, on a route whose `access` is `user` or `administrator`. */
export const callerOf = ({ actor }: FastifyRequest): Caller => actor as Caller;

/** A signal that fires when the client disconnects, so that a long poll can stop waiting. */
export function disconnectSignalOf({ raw }: FastifyReply): AbortSignal {
  const disconnect = new AbortController();
  raw.once("close", () => {
    if (!raw.writableFinished) disconnect.abort();
  });
  return disconnect.signal;
}

export const responseSchemas = <Schema extends z.ZodType>(schema: Schema) => ({ 200: schema, default: errorReply });
export const emptyResponse = z.object({});

export const jobParams = z.object({ job: jobId });
export const nameParams = z.object({ name });

export const wholeNumber = z.coerce.number().int().min(0);
export const pageOffset = wholeNumber.default(0);
export const pageSize = wholeNumber.min(1).max(MAX_PAGE_ITEMS).default(100);
export const waitMs = wholeNumber.max(MAX_LONG_POLL_MS).default(0);
