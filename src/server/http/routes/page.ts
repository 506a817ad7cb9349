import type { FastifyReply, FastifyRequest } from "fastify";
import { peerOrigins, ServedPage, viewInPlaceOf, VIEWS } from "../page/serving.ts";
import type { Parts } from "../../parts.ts";
import type { Api } from "../api.ts";

const PEERS_MAY = {
  "access-control-allow-headers": "authorization, content-type",
  "access-control-allow-methods": "GET, POST, PUT, DELETE",
  "access-control-expose-headers": "date, howdah-offset",
  "access-control-max-age": "600",
};

export function pageRoutes(api: Api, { endpoint }: Parts): void {
  const page = new ServedPage(endpoint);
  for (const path of VIEWS) {
    api.get(
      path,
      { config: { access: "anyone", action: "page" }, schema: { hide: true } },
      async (request, reply) => {
        const { status, headers, body } = await page.answer(request.headers);
        return reply.code(status).headers(headers).send(body);
      },
    );
  }
}

/** Answers what a browser asks before it can show a token. Undefined if the request is to go on to the gate. */
export function greetBrowser(
  { raw, method, headers: { origin } }: FastifyRequest,
  reply: FastifyReply,
  { endpoint }: Parts,
): FastifyReply | undefined {
  const view = viewInPlaceOf(raw);
  if (view) return reply.redirect(view);
  if (origin === undefined || !peerOrigins(endpoint).includes(origin)) return undefined;
  reply.headers({ ...PEERS_MAY, "access-control-allow-origin": origin });
  return method === "OPTIONS" ? reply.code(204).send() : undefined;
}
