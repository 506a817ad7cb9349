// Serves the web page. The page holds no data, so it needs no token, and a standby serves it too.

import { createHash } from "node:crypto";
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { gzipSync } from "node:zlib";
import { isJobId } from "../../model/ids.ts";
import { API_ROOT } from "../../protocol/api.ts";
import { renderPageDocument } from "../../system/page-document.ts";
import type { TrackerEndpoint } from "../endpoint.ts";

export const PAGE_ROUTES = ["/", "/jobs", "/jobs/:job", "/queues", "/workers", "/cache", "/audit"];

interface PageResponse {
  status: number;
  headers: Record<string, string>;
  body?: string | Buffer;
}

/**
 * The origins of all the trackers that share a database, or none for a single tracker. A page that one of them served
 * may call any other, since that one may be the leader.
 */
export function peerOrigins({ urls }: TrackerEndpoint): string[] {
  return urls.includes(",") ? urls.split(",").map((url) => new URL(url).origin) : [];
}

/** A tracking URL is the job's route in the API. A browser that opens it, with no token, is redirected to the page. */
export function findPageRedirect({ method, url = "", headers }: IncomingMessage): string | null {
  if (method !== "GET" || headers.authorization !== undefined || !headers.accept?.includes("text/html"))
    return null;
  const [route, job = ""] = url.split("?")[0]!.split("/jobs/");
  return route === API_ROOT && isJobId(job) ? `/jobs/${job}` : null;
}

export class WebPageHandler {
  readonly #endpoint: TrackerEndpoint;
  #loaded: { html: string; zipped: Buffer; policy: string; tag: string } | undefined;

  constructor(endpoint: TrackerEndpoint) {
    this.#endpoint = endpoint;
  }

  async respond(requestHeaders: IncomingHttpHeaders): Promise<PageResponse> {
    this.#loaded ??= await this.#load();
    const { html, zipped, policy, tag } = this.#loaded;
    const headers = {
      "cache-control": "no-cache",
      "content-security-policy": `${policy}; frame-ancestors 'none'`,
      "content-type": "text/html; charset=utf-8",
      etag: tag,
      vary: "accept-encoding",
    };
    if (requestHeaders["if-none-match"] === tag) return { status: 304, headers };
    if (!/\bgzip\b/.test(requestHeaders["accept-encoding"] ?? "")) return { status: 200, headers, body: html };
    return { status: 200, headers: { ...headers, "content-encoding": "gzip" }, body: zipped };
  }

  /**
   * Answers a browser's request for the page on a standby, which has no routes. Returns false for any other
   * request.
   */
  tryHandle(request: IncomingMessage, response: ServerResponse): boolean {
    const location = findPageRedirect(request);
    if (location) {
      response.writeHead(302, { location }).end();
      return true;
    }
    const path = request.url!.split("?")[0]!.replace(/^\/jobs\/\w+$/, "/jobs/:job");
    if (request.method !== "GET" || !PAGE_ROUTES.includes(path) || !request.headers.accept?.includes("text/html"))
      return false;
    this.respond(request.headers).then(
      ({ status, headers, body }) => response.writeHead(status, headers).end(body),
      () => response.destroy(),
    );
    return true;
  }

  async #load() {
    const { html, policy } = await renderPageDocument({ trackers: peerOrigins(this.#endpoint) });
    return {
      html,
      policy,
      zipped: gzipSync(html),
      tag: `W/"${createHash("sha256").update(html).digest("base64url")}"`,
    };
  }
}
