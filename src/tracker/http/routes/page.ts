// The web page. It holds no data, so it needs no token: it gets all that it shows from the API.

import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import type { FastifyRequest } from "fastify";
import { API_ROOT } from "../../../model/api.ts";
import { isJobId } from "../../../model/ids.ts";
import { pageDocument } from "../../page/document.ts";
import type { Api } from "../api.ts";

const VIEWS = ["/", "/jobs", "/jobs/:job", "/queues", "/workers", "/cache", "/audit"];

export function pageRoutes(api: Api): void {
  let page: Awaited<ReturnType<typeof load>> | undefined;
  for (const path of VIEWS) {
    api.get(
      path,
      { config: { access: "anyone", action: "page" }, schema: { hide: true } },
      async ({ headers }, reply) => {
        const { html, zipped, policy, tag } = (page ??= await load());
        reply.headers({
          "cache-control": "no-cache",
          "content-security-policy": `${policy}; frame-ancestors 'none'`,
          etag: tag,
          vary: "accept-encoding",
        });
        if (headers["if-none-match"] === tag) return reply.code(304).send();
        reply.type("text/html; charset=utf-8");
        return /\bgzip\b/.test(headers["accept-encoding"] ?? "")
          ? reply.header("content-encoding", "gzip").send(zipped)
          : reply.send(html);
      },
    );
  }
}

/** A tracking URL is the job's route in the API. A browser that opens it, with no token, is sent here instead. */
export function pageFor({ method, routeOptions, params, headers }: FastifyRequest): string | null {
  if (method !== "GET" || routeOptions.url !== `${API_ROOT}/jobs/:job`) return null;
  const { job } = params as { job: string };
  return headers.authorization === undefined && headers.accept?.includes("text/html") && isJobId(job)
    ? `/jobs/${job}`
    : null;
}

async function load() {
  const { html, policy } = await pageDocument();
  return {
    html,
    policy,
    zipped: gzipSync(html),
    tag: `W/"${createHash("sha256").update(html).digest("base64url")}"`,
  };
}
