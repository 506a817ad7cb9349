// Requests through the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY describe. Only the downloads of shipped URLs use
// a proxy. A cluster's own traffic is always direct, so that those variables cannot break it.

import { unlessAborted } from "../util/deferred.ts";
import { systemErrorCode } from "../model/errors.ts";
import { hostOf, isLoopback } from "./addresses.ts";
import type { HttpRequest, HttpResponse } from "./http-client.ts";

const PROXY_VARIABLE = /^(https?_proxy|no_proxy|HTTPS?_PROXY|NO_PROXY)$/;

/** Returns this process's proxy variables, for a child process that downloads. */
export function proxyEnvironment(): Record<string, string> {
  const variables = Object.entries(process.env).filter(([name]) => PROXY_VARIABLE.test(name));
  return Object.fromEntries(variables) as Record<string, string>;
}

/** Returns the proxy for a URL's protocol, or null. `sendThroughProxy` applies NO_PROXY. */
export function findProxy(url: URL): string | null {
  if (isLoopback(hostOf(url.href))) return null;
  const { http_proxy, HTTP_PROXY, https_proxy, HTTPS_PROXY } = process.env;
  const proxy = url.protocol === "https:" ? https_proxy || HTTPS_PROXY : http_proxy || HTTP_PROXY;
  if (!proxy) return null;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

const loadUndici = () => import("../vendor/undici.ts");

/**
 * Loads the proxy library. Call it before changing accounts, because the new account may not be able to read
 * Howdah's code.
 */
export async function preloadProxySupport(): Promise<void> {
  if (Object.keys(proxyEnvironment()).length > 0) await loadUndici();
}

/** Like `sendHttpRequest`, on a connection of its own, which closes with the response. */
export async function sendThroughProxy(
  proxy: string,
  url: URL,
  { method, headers, signal, headersTimeout }: Omit<HttpRequest, "body" | "idleTimeout">,
): Promise<HttpResponse> {
  const { EnvHttpProxyAgent } = await loadUndici();
  const agent = new EnvHttpProxyAgent({
    httpProxy: proxy,
    httpsProxy: proxy,
    // Most proxies allow CONNECT only to port 443, so a plain HTTP request is not tunnelled.
    proxyTunnel: false,
    // The caller has its own time-outs.
    headersTimeout: 0,
    bodyTimeout: 0,
  });
  const closeAgent = () => agent.destroy().catch(() => {});
  const timeout = new AbortController();
  const timer = headersTimeout && setTimeout(() => timeout.abort(headersTimeout.createError()), headersTimeout.ms);
  const stop = AbortSignal.any(signal ? [signal, timeout.signal] : [timeout.signal]);
  try {
    const pendingResponse = agent.request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers: headers as Record<string, string>,
      signal,
    });
    // undici does not notice a signal while it connects.
    const response = await unlessAborted(pendingResponse, stop);
    response.body.on("error", () => {}); // The body's reader gets the error. Without a reader it must not crash Node.
    response.body.on("close", () => void closeAgent());
    return Object.assign(response.body, {
      statusCode: response.statusCode,
      headers: joinRepeatedHeaders(response.headers),
    });
  } catch (error) {
    void closeAgent();
    throw toReadableError(error);
  } finally {
    clearTimeout(timer);
  }
}

function joinRepeatedHeaders(headers: Record<string, string | string[] | undefined>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value].flat().join(", ")]));
}

/** Replaces an undici error by its cause or its message. Users are shown an error's code, and undici's mean little. */
function toReadableError(error: unknown): unknown {
  if (!systemErrorCode(error)?.startsWith("UND_ERR_")) return error;
  const { cause, message } = error as Error;
  return cause ? toReadableError(cause) : new Error(message, { cause: error });
}
