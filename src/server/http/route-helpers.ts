// What every route has to work with.

import type { FastifyInstance, FastifyReply, FastifyRequest, RawServerDefault, FastifyBaseLogger } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { IncomingMessage, ServerResponse } from "node:http";
import { z } from "zod";
import type { ErrorCode } from "../../model/errors.ts";
import { MAX_PAGE_ITEMS, MAX_LONG_POLL_MS } from "../../model/limits.ts";
import type { Actor, Caller } from "../auth/audit.ts";
import { errorReply } from "../../protocol/schemas/api.ts";
import { jobId, name } from "../../protocol/schemas/common.ts";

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
    /** What the audit log calls it. */
    action?: string;
    /** The code for a body that is too large, where there is a better one than the general. */
    tooLargeCode?: ErrorCode;
  }

  interface FastifyRequest {
    actor: Actor;
    /** What a handler has learnt that the audit record of a refusal should say. */
    subject: { action?: string; target?: string; detail?: string; queue?: string } | null;
  }
}

export const callerOf = ({ actor }: FastifyRequest): Caller => actor as Caller;

/** Fires when the caller has gone, so that nothing waits on for them. */
export function disconnectSignalOf({ raw }: FastifyReply): AbortSignal {
  const disconnect = new AbortController();
  raw.once("close", () => raw.writableFinished || disconnect.abort());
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
