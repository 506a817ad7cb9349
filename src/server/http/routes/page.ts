import type { TrackerEndpoint } from "../../endpoint.ts";
import type { ApiApp } from "../route-helpers.ts";
import { WebPageHandler, PAGE_ROUTES } from "../web-page.ts";

export function pageRoutes(api: ApiApp, endpoint: TrackerEndpoint): void {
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
