import type { OutgoingHttpHeaders } from "node:http";
import { HowdahError } from "../../model/errors.ts";
import { sourceLabel } from "../../model/files/shipped-files.ts";
import { formatDuration } from "../../util/text.ts";
import { isTlsMismatch, describeNetworkError, readErrorResponse } from "../../net/peer-client.ts";
import { sendHttpRequest, type HttpResponse } from "../../net/http-client.ts";
import { findProxy, sendThroughProxy } from "../../net/proxy.ts";
import { TRACKER_TLS_NAME, tlsOptionsForCa } from "../../net/tls-trust.ts";
import type { SourceRoute } from "./protocol.ts";
import { TransientFetchError } from "./retries.ts";

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];

export interface SourceRequestOptions {
  method: "HEAD" | "GET";
  headers?: OutgoingHttpHeaders;
  stallMs: number;
  signal: AbortSignal;
}

/** The caller must read the response to its end, or destroy it. Either closes the response's own connection. */
export interface SourceResponse {
  response: HttpResponse;
  /** The URL after any redirects. */
  url: URL;
}

export const stallError = (stallMs: number): TransientFetchError =>
  new TransientFetchError(`nothing came for ${formatDuration(stallMs)}`);

export async function requestFollowingRedirects(
  route: SourceRoute,
  options: SourceRequestOptions,
): Promise<SourceResponse> {
  const first = new URL(route.url);
  const refuse = (problem: string, remedy: string) =>
    new HowdahError("DOWNLOAD_FAILED", `${sourceLabel(route.url)} ${problem}.`, { remedy });
  let url = first;
  for (let redirects = 0; ; redirects++) {
    // Credentials go only to the origin that they were given for.
    const routeIfSameOrigin = url.origin === first.origin ? route : null;
    const response = await requestOnce(url, routeIfSameOrigin, options).catch((error: unknown) => {
      if (!isTlsMismatch(error)) throw error;
      throw refuse(
        `cannot be trusted (${describeNetworkError(error)})`,
        "If its authority is your own, name it in the workers' NODE_EXTRA_CA_CERTS.",
      );
    });
    const { location = "" } = response.headers;
    if (!REDIRECT_STATUSES.includes(response.statusCode) || !URL.canParse(location, url.href))
      return { response, url };
    response.destroy();
    const next = new URL(location, url);
    if (redirects === MAX_REDIRECTS)
      throw refuse(`redirects more than ${MAX_REDIRECTS} times`, "Give the address at which it really is.");
    if (next.protocol !== "https:" && next.protocol !== url.protocol)
      throw refuse(`redirects to an ${next.protocol} address`, "Give that address, if you trust it.");
    url = next;
  }
}

async function requestOnce(
  url: URL,
  route: SourceRoute | null,
  { method, headers, stallMs, signal }: SourceRequestOptions,
): Promise<HttpResponse> {
  const request = {
    method,
    signal,
    headers: {
      "user-agent": "howdah",
      "accept-encoding": "identity",
      ...headers,
      ...(route?.authorization && { authorization: route.authorization }),
    },
    headersTimeout: { ms: stallMs, createError: () => stallError(stallMs) },
  };
  const proxy = route?.tracker ? null : findProxy(url);
  if (proxy) return sendThroughProxy(proxy, url, request);
  const authority = route?.tracker?.authority;
  const tls = authority ? tlsOptionsForCa(authority, TRACKER_TLS_NAME) : {};
  return sendHttpRequest(url, request, { agent: false, ...tls });
}

/** The error for a response that does not carry the file. */
export async function toResponseError({ response }: SourceResponse, route: SourceRoute): Promise<Error> {
  const status = response.statusCode;
  const statusText = `HTTP status ${status}`;
  const isTransient = status >= 500 || status === 408 || status === 429;
  if (route.tracker && status === 404) return readErrorResponse(response, route.url);
  response.destroy();
  if (isTransient)
    return new TransientFetchError(statusText, 1000 * (Number(response.headers["retry-after"]) || 0));
  const label = sourceLabel(route.url);
  if (status === 401 || status === 403) {
    return new HowdahError(
      "PERMISSION_DENIED",
      `Access to ${label}, which the job ships, was refused (${statusText}).`,
      {
        remedy:
          "Put the name and password for that host in ~/.netrc. A public prefix is always fetched without them.",
      },
    );
  }
  return new HowdahError("FILE_MISSING", `${label}, which the job ships, cannot be had (${statusText}).`, {
    remedy: "Check the address.",
  });
}
