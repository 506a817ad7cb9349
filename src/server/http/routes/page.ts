import type { FastifyReply, FastifyRequest } from "fastify";
import { peerOrigins, WebPageHandler, findPageRedirect, PAGE_ROUTES } from "../page/handler.ts";
import type { Parts } from "../../parts.ts";
import type { ApiApp } from "../route-helpers.ts";

const PEER_CORS_HEADERS = {
  "access-control-allow-headers": "authorization, content-type",
  "access-control-allow-methods": "GET, POST, PUT, DELETE",
  "access-control-expose-headers": "date, howdah-offset",
  "access-control-max-age": "600",
};

export function pageRoutes(api: ApiApp, { endpoint }: Parts): void {
  const page = new WebPageHandler(endpoint);
  for (const path of PAGE_ROUTES) {
    api.get(
      path,
      { config: { access: "anyone", action: "page" }, schema: { hide: true } },
      async (request, reply) => {
        const { status, headers, body } = await page.respond(request.headers);
        return reply.code(status).headers(headers).send(body);
      },
    );
  }
}

/** Answers what a browser asks before it can show a token. Undefined if the request is to go on to the gate. */
export function handleRedirectOrPreflight(
  { raw, method, headers: { origin } }: FastifyRequest,
  reply: FastifyReply,
  { endpoint }: Parts,
): FastifyReply | undefined {
  const view = findPageRedirect(raw);
  if (view) return reply.redirect(view);
  if (origin === undefined || !peerOrigins(endpoint).includes(origin)) return undefined;
  reply.headers({ ...PEER_CORS_HEADERS, "access-control-allow-origin": origin });
  return method === "OPTIONS" ? reply.code(204).send() : undefined;
}
