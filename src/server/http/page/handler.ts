// The page holds no data, so it needs no token, and a tracker that stands by serves it too.

import { createHash } from "node:crypto";
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { gzipSync } from "node:zlib";
import { API_ROOT } from "../../../protocol/api.ts";
import { isJobId } from "../../../model/ids.ts";
import type { TrackerEndpoint } from "../../endpoint.ts";
import { renderPageDocument } from "../../../system/page-document.ts";

export const PAGE_ROUTES = ["/", "/jobs", "/jobs/:job", "/queues", "/workers", "/cache", "/audit"];

interface PageResponse {
  status: number;
  headers: Record<string, string>;
  body?: string | Buffer;
}

/** Of trackers that take turns. A page from one of them calls whichever leads. Empty for a tracker that is alone. */
export function peerOrigins({ urls }: TrackerEndpoint): string[] {
  return urls.includes(",") ? urls.split(",").map((url) => new URL(url).origin) : [];
}

/** A tracking URL is the job's route in the API. A browser that opens it, with no token, is sent here instead. */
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
    const { html, zipped, policy, tag } = (this.#loaded ??= await this.#load());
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

  /** For a server with no routes. Returns whether the request is a browser's for the page, and is being answered. */
  tryHandle(request: IncomingMessage, response: ServerResponse): boolean {
    const [location, path] = [
      findPageRedirect(request),
      request.url!.split("?")[0]!.replace(/^\/jobs\/\w+$/, "/jobs/:job"),
    ];
    if (location) return Boolean(response.writeHead(302, { location }).end());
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
