import swagger from "@fastify/swagger";
import websocket from "@fastify/websocket";
import { fastify, type FastifyReply, type FastifyRequest } from "fastify";
import type { ZodType } from "zod";
import { howdahError, type HowdahError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { API_ROOT } from "../../protocol/api.ts";
import { describeIssue } from "../../protocol/schemas/common.ts";
import { MAX_LINK_MESSAGE_BYTES } from "../../protocol/worker-link.ts";
import { quoteExcerpt } from "../../util/text.ts";
import type { TrackerEndpoint } from "../endpoint.ts";
import { badRequestError, type RequestErrorHandler } from "./error-handler.ts";
import { addBoundedJsonParser } from "./json-body.ts";
import { describeRoute } from "./openapi.ts";
import type { RequestGuard } from "./request-guard.ts";
import type { ApiApp } from "./route-helpers.ts";
import { findPageRedirect, peerOrigins } from "./web-page.ts";

/** Groups of routes by the prefix of their paths. Each group gets a Fastify scope of its own. */
export type RoutesByPrefix = Record<string, ((api: ApiApp) => void)[]>;

interface ApiServerDependencies {
  endpoint: TrackerEndpoint;
  guard: RequestGuard;
  onError: RequestErrorHandler;
  routesByPrefix: RoutesByPrefix;
}

const MAX_BODY_BYTES = 64 * KiB;

const SECURITY_HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

const PEER_CORS_HEADERS = {
  "access-control-allow-headers": "authorization, content-type",
  "access-control-allow-methods": "GET, POST, PUT, DELETE",
  "access-control-expose-headers": "date, howdah-offset",
  "access-control-max-age": "600",
};

/** Makes the endpoint's server answer the routes. A request must pass the guard before it reaches a route. */
export async function serveApi({ endpoint, guard, onError, routesByPrefix }: ApiServerDependencies): Promise<void> {
  const app: ApiApp = fastify({
    serverFactory: (handler) => endpoint.server.on("request", handler),
    bodyLimit: MAX_BODY_BYTES,
    exposeHeadRoutes: false,
    // A URL that is too malformed to route skips the hooks, and must not skip the guard.
    frameworkErrors(error, request, reply) {
      try {
        guard.check(request);
        void onError(error, request, reply);
      } catch (refused) {
        void onError(refused, request, reply);
      }
    },
  }).withTypeProvider();

  app.decorateRequest("actor").decorateRequest("subject", null);
  app.removeContentTypeParser("text/plain");
  addBoundedJsonParser(app);
  app.setValidatorCompiler<ZodType>(
    ({ schema }) =>
      (data) =>
        validate(schema, data),
  );
  // TypeScript checks replies against their schemas at build time, so they are not validated at run time.
  app.setSerializerCompiler(() => (data) => JSON.stringify(data));
  app.setErrorHandler(onError);
  app.setNotFoundHandler(({ method, url }) => {
    throw howdahError(
      "NOT_FOUND",
      `There is no route ${method} ${quoteExcerpt(url.split("?")[0]!)}.`,
      `The API is described at ${API_ROOT}/openapi.json.`,
    );
  });

  await app.register(websocket, { options: { maxPayload: MAX_LINK_MESSAGE_BYTES } });
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Howdah tracker", version: "1" },
      components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
      security: [{ token: [] }],
    },
    transform: describeRoute,
  });
  app.addHook("onRequest", async (request, reply) => {
    reply.headers(SECURITY_HEADERS);
    return handleRedirectOrPreflight(request, reply, endpoint) ?? guard.check(request);
  });

  for (const [prefix, groups] of Object.entries(routesByPrefix)) {
    for (const addRoutes of groups) await app.register(async (api: ApiApp) => addRoutes(api), { prefix });
  }
  await app.ready();
}

/**
 * Answers the requests that a browser sends without a token. Returns undefined for a request that goes on to the
 * guard.
 */
function handleRedirectOrPreflight(
  { raw, method, headers: { origin } }: FastifyRequest,
  reply: FastifyReply,
  endpoint: TrackerEndpoint,
): FastifyReply | undefined {
  const pagePath = findPageRedirect(raw);
  if (pagePath) return reply.redirect(pagePath);
  if (origin === undefined || !peerOrigins(endpoint).includes(origin)) return undefined;
  reply.headers({ ...PEER_CORS_HEADERS, "access-control-allow-origin": origin });
  return method === "OPTIONS" ? reply.code(204).send() : undefined;
}

/** Validates a part of a request. Fastify overwrites the `code` of the error, so the `HowdahError` is its cause. */
function validate(schema: ZodType, data: unknown): { value: unknown } | { error: Error } {
  const refused = (cause: HowdahError) => ({ error: new Error(cause.message, { cause }) });
  const parsed = schema.safeParse(data ?? {});
  return parsed.success ? { value: parsed.data } : refused(badRequestError(describeIssue(parsed.error.issues)));
}
