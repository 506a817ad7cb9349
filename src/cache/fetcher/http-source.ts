// Files at http: and https: URLs, which include the files that are staged on the tracker.

import { hasErrorCode } from "../../model/errors.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import { sourceLabel } from "../../model/files/shipped-files.ts";
import { requestFollowingRedirects, toResponseError, stallError, type SourceResponse } from "./http-request.ts";
import type { FetcherCallbacks, FetchRequest, SourceProbe, SourceRoute } from "./protocol.ts";
import { FetchRetrier, TransientFetchError, sourceChangedError, RestartDownloadError } from "./retries.ts";
import { findStrongValidator } from "./http-validators.ts";
import type { HttpResponse } from "../../net/http-client.ts";

/** After these answers to HEAD, a probe tries GET. Many servers, and presigned URLs, allow only GET. */
const HEAD_UNSUPPORTED_STATUSES = [400, 403, 405, 501];

/** Checks that this route may have the file, and which version it would get. */
export async function probeUrl(
  route: SourceRoute,
  stallMs: number,
  callbacks: FetcherCallbacks,
): Promise<SourceProbe> {
  const requestHeaders = async (method: "HEAD" | "GET"): Promise<SourceResponse> => {
    const result = await requestFollowingRedirects(route, { method, stallMs, signal: callbacks.signal });
    result.response.destroy();
    if (result.response.statusCode === 200) return result;
    if (method === "HEAD" && HEAD_UNSUPPORTED_STATUSES.includes(result.response.statusCode))
      return requestHeaders("GET");
    throw await toResponseError(result, route);
  };
  const retries = new FetchRetrier(sourceLabel(route.url), callbacks);
  for (;;) {
    try {
      const result = await requestHeaders("HEAD");
      const { response } = result;
      const isCacheable = !/no-store/i.test(response.headers["cache-control"] ?? "");
      callbacks.progress();
      return { version: isCacheable ? versionOf(result) : null, bytes: sizeOf(response), isFolder: false };
    } catch (error) {
      await retries.backOff(error);
    }
  }
}

/**
 * Reads a URL as one unbroken stream. It resumes after a broken connection, and tries each waiting job's
 * credentials.
 */
export async function* readHttpSource(request: FetchRequest, callbacks: FetcherCallbacks): AsyncGenerator<Buffer> {
  const retries = new FetchRetrier(request.label, callbacks);
  let offset = 0;
  let refusal: unknown;
  let wasRefused = false;
  for (;;) {
    const route = await callbacks.nextRoute(wasRefused);
    if (!route) throw refusal;
    wasRefused = false;
    try {
      const { response, start, size } = await openAt(offset, route, request, callbacks);
      let position = start;
      for await (const chunk of readWithStallTimeout(response, request.stallMs)) {
        // A server that ignores the Range header sends the file from its start, so bytes already yielded are skipped.
        const fresh = chunk.subarray(Math.max(offset - position, 0));
        position += chunk.length;
        offset += fresh.length;
        callbacks.progress(offset);
        if (fresh.length === 0) continue;
        retries.reset();
        yield fresh;
      }
      if (position < (size ?? offset)) throw new TransientFetchError("the answer was cut short");
      return;
    } catch (error) {
      if (hasErrorCode(error, "PERMISSION_DENIED")) {
        refusal = error;
        wasRefused = true;
      } else if (offset > 0 && request.version === null && request.sha256 === null) {
        throw new RestartDownloadError("", { cause: error });
      } else {
        await retries.backOff(error, route.tracker !== undefined);
      }
    }
  }
}

async function openAt(
  offset: number,
  route: SourceRoute,
  { version, sha256, stallMs, label, bytes }: FetchRequest,
  { signal }: FetcherCallbacks,
) {
  const result = await requestFollowingRedirects(route, {
    method: "GET",
    headers: offset > 0 ? { range: `bytes=${offset}-` } : {},
    stallMs,
    signal,
  });
  const { response } = result;
  if (response.statusCode !== 200 && response.statusCode !== 206) throw await toResponseError(result, route);
  const start =
    response.statusCode === 200
      ? 0
      : Number(/^bytes (\d+)-/.exec(response.headers["content-range"] ?? "")?.[1] ?? Infinity);
  const hasChanged = sha256 === null && version !== null && versionOf(result) !== version;
  if (hasChanged || start > offset) {
    response.destroy();
    throw hasChanged
      ? sourceChangedError(label)
      : new TransientFetchError("the server sent another range than was asked for");
  }
  return { response, start, size: sizeOf(response) ?? (version === null ? null : bytes) };
}

/** Yields a body, and fails if the server stalls. Time in which the consumer is busy or waits for space is no stall. */
async function* readWithStallTimeout(response: HttpResponse, stallMs: number): AsyncGenerator<Buffer> {
  let isWaiting = true;
  const watchdog: WatchdogTimer = new WatchdogTimer(stallMs, () => {
    if (isWaiting) response.destroy(stallError(stallMs));
    else watchdog.reset();
  });
  try {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      isWaiting = false;
      yield chunk;
      isWaiting = true;
      watchdog.reset();
    }
  } finally {
    watchdog.stop();
    response.destroy();
  }
}

/** The response's version, or null. It includes the path after redirects, since a redirect may lead elsewhere later. */
function versionOf({ response, url }: SourceResponse): string | null {
  const validator = findStrongValidator(response.headers, sizeOf(response));
  return validator && `${url.pathname} ${validator}`;
}

function sizeOf({ statusCode, headers }: HttpResponse): number | null {
  const text =
    statusCode === 206 ? /\/(\d+)$/.exec(headers["content-range"] ?? "")?.[1] : headers["content-length"];
  return text === undefined ? null : Number(text);
}
