import swagger from "@fastify/swagger";
import websocket from "@fastify/websocket";
import { fastify, type FastifyReply, type FastifyRequest } from "fastify";

import type { ZodType } from "zod";
import { API_ROOT } from "../../protocol/api.ts";
import { howdahError, type HowdahError } from "../../model/errors.ts";
import { KiB } from "../../model/limits.ts";
import { MAX_LINK_MESSAGE_BYTES } from "../../protocol/worker-link.ts";
import { quoteExcerpt } from "../../util/text.ts";
import { BrowserSessionStore } from "../auth/browser-sessions.ts";
import type { Parts } from "../parts.ts";
import { describeIssue } from "../../protocol/schemas/common.ts";
import { resourceManagerRoutes } from "./yarn/routes.ts";
import type { ApiApp } from "./route-helpers.ts";
import { RequestGuard } from "./request-guard.ts";
import { describeRoute } from "./openapi.ts";
import { addBoundedJsonParser } from "./json-body.ts";
import { badRequestError, sendErrorResponse } from "./error-handler.ts";
import { cacheRoutes } from "./routes/cache.ts";
import { clusterRoutes } from "./routes/cluster.ts";
import { healthRoutes } from "./routes/health.ts";
import { insightRoutes } from "./routes/insight.ts";
import { jobRoutes } from "./routes/jobs.ts";
import { logRoutes } from "./routes/logs.ts";
import { handleRedirectOrPreflight, pageRoutes } from "./routes/page.ts";
import { sessionRoutes } from "./routes/sessions.ts";
import { submissionRoutes } from "./routes/submission.ts";
import { userRoutes } from "./routes/users.ts";
import { workerRoutes } from "./routes/worker-link.ts";

const MAX_BODY_BYTES = 64 * KiB;

const SECURITY_HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

/** Makes the endpoint's server answer the API. */
export async function serveApi(parts: Parts): Promise<void> {
  const sessions = await BrowserSessionStore.load(parts);
  const guard = new RequestGuard(parts, sessions);
  const onError = (error: unknown, request: FastifyRequest, reply: FastifyReply) =>
    sendErrorResponse(error, request, reply, parts, guard);
  const app: ApiApp = fastify({
    serverFactory: (handler) => parts.endpoint.server.on("request", handler),
    bodyLimit: MAX_BODY_BYTES,
    exposeHeadRoutes: false,
    // An address that is too odd to route skips the hooks, and must not skip the gate.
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
  // The types hold answers to their schemas, so they are not checked again.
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
    return handleRedirectOrPreflight(request, reply, parts) ?? guard.check(request);
  });

  healthRoutes(app, parts);
  pageRoutes(app, parts);
  for (const routes of [
    submissionRoutes,
    jobRoutes,
    logRoutes,
    insightRoutes,
    clusterRoutes,
    cacheRoutes,
    userRoutes,
    workerRoutes,
  ]) {
    await app.register(async (api: ApiApp) => routes(api, parts), { prefix: API_ROOT });
  }
  await app.register(async (api: ApiApp) => sessionRoutes(api, parts, sessions), { prefix: API_ROOT });
  await resourceManagerRoutes(app, parts);
  await app.ready();
}

/** Fastify writes its own code onto the error that it is given, so the refusal travels as that error's cause. */
function validate(schema: ZodType, data: unknown): { value: unknown } | { error: Error } {
  const refused = (cause: HowdahError) => ({ error: new Error(cause.message, { cause }) });
  const parsed = schema.safeParse(data ?? {});
  return parsed.success ? { value: parsed.data } : refused(badRequestError(describeIssue(parsed.error.issues)));
}
