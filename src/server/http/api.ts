// What every route has to work with.

import type { FastifyInstance, FastifyReply, FastifyRequest, RawServerDefault, FastifyBaseLogger } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { IncomingMessage, ServerResponse } from "node:http";
import { z } from "zod";
import type { ErrorCode } from "../../model/errors.ts";
import { MAX_PAGE_ITEMS, MAX_WAIT_MS } from "../../model/limits.ts";
import type { Actor, Caller } from "../auth/audit.ts";
import { errorReply } from "../../protocol/schemas/api.ts";
import { jobId, name } from "../../protocol/schemas/common.ts";

export type Api = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;

/** Whose token a route needs. A route that does not say needs a user's. */
export type Access = "anyone" | "user" | "administrator" | "worker" | "workerSession";

declare module "fastify" {
  interface FastifyContextConfig {
    access?: Access;
    /** What the audit log calls it. */
    action?: string;
    /** The code for a body that is too large, where there is a better one than the general. */
    tooLarge?: ErrorCode;
  }

  interface FastifyRequest {
    actor: Actor;
    /** What a handler has learnt that the audit record of a refusal should say. */
    subject: { action?: string; target?: string; detail?: string; queue?: string } | null;
  }
}

export const callerOf = ({ actor }: FastifyRequest): Caller => actor as Caller;

/** Fires when the caller has gone, so that nothing waits on for them. */
export function departureOf({ raw }: FastifyReply): AbortSignal {
  const departure = new AbortController();
  raw.once("close", () => raw.writableFinished || departure.abort());
  return departure.signal;
}

export const answers = <Schema extends z.ZodType>(schema: Schema) => ({ 200: schema, default: errorReply });
export const nothing = z.object({});

export const ofJob = z.object({ job: jobId });
export const named = z.object({ name });

export const wholeNumber = z.coerce.number().int().min(0);
export const position = wholeNumber.default(0);
export const pageSize = wholeNumber.min(1).max(MAX_PAGE_ITEMS).default(100);
export const waitMs = wholeNumber.max(MAX_WAIT_MS).default(0);
