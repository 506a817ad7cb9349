// The HTTP client for Howdah's own API, shipped URLs, WebHDFS and Kubernetes. It follows no redirect and repeats no
// request, because each caller has its own rules for those. proxy.ts sends the requests that go through a proxy.
//
// The client uses node:http and not undici, which compiles its parser from WebAssembly in each process. That takes
// about 150 ms of CPU time and 45 MB, and most of Howdah's processes send only a few requests.

import * as http from "node:http";
import * as https from "node:https";
import type { Readable } from "node:stream";
import type { TlsOptions } from "./tls-trust.ts";

export interface HttpRequest {
  method: string;
  headers?: http.OutgoingHttpHeaders | undefined;
  /** A stream is destroyed when the request ends, whether or not all of it was sent. */
  body?: string | Readable | undefined;
  signal?: AbortSignal | undefined;
  /** Fails the request or its response with `createError()` when no byte has moved for `ms`. */
  idleTimeout?: HttpTimeout;
  /** Fails the request with `createError()` unless the response's headers arrive within `ms`. */
  headersTimeout?: HttpTimeout;
}

export interface HttpTimeout {
  ms: number;
  createError: () => Error;
}

/** A response is a stream of its body. The caller must read it to its end, or destroy it. */
export interface HttpResponse extends Readable {
  statusCode: number;
  headers: http.IncomingHttpHeaders;
}

/** Sends requests on a pool of keep-alive connections. */
export class HttpClient {
  readonly #httpAgent: http.Agent;
  readonly #httpsAgent: https.Agent;

  constructor(tls: TlsOptions = {}) {
    this.#httpAgent = new http.Agent({ keepAlive: true });
    this.#httpsAgent = new https.Agent({ keepAlive: true, ...tls });
  }

  send(url: URL, request: HttpRequest): Promise<HttpResponse> {
    return sendHttpRequest(url, request, { agent: url.protocol === "https:" ? this.#httpsAgent : this.#httpAgent });
  }

  /** Closes the connections, and so fails the requests that are in progress. */
  close(): void {
    this.#httpAgent.destroy();
    this.#httpsAgent.destroy();
  }
}

/**
 * Sends one request, and resolves when the response's headers have arrived, whatever its status. `connection` holds
 * Node's options for the agent, TLS and credentials.
 */
export function sendHttpRequest(
  url: URL,
  { method, headers, body, signal, idleTimeout, headersTimeout }: HttpRequest,
  connection: https.RequestOptions,
): Promise<HttpResponse> {
  return new Promise((resolve, reject) => {
    const transport = url.protocol === "https:" ? https : http;
    const request = transport.request(url, {
      ...connection,
      method,
      headers: { ...(connection.headers as http.OutgoingHttpHeaders | undefined), ...headers },
      signal,
      timeout: idleTimeout?.ms,
    });
    if (idleTimeout) request.on("timeout", () => request.destroy(idleTimeout.createError()));
    const headersTimer =
      headersTimeout && setTimeout(() => request.destroy(headersTimeout.createError()), headersTimeout.ms);

    request.on("error", (error) => {
      clearTimeout(headersTimer);
      reject(error);
    });
    request.on("response", (response) => {
      clearTimeout(headersTimer);
      // A failure reaches whoever reads the body, and must not crash the process if nobody does.
      response.on("error", () => {});
      // A server may refuse a request before it has received the whole body.
      response.on("close", () => {
        if (!request.writableEnded) request.destroy();
      });
      resolve(response as HttpResponse);
    });
    writeBody(request, body);
  });
}

function writeBody(request: http.ClientRequest, body: HttpRequest["body"]): void {
  if (body === undefined || typeof body === "string") {
    request.end(body);
    return;
  }
  request.on("close", () => body.destroy());
  body.on("error", (error) => request.destroy(error));
  body.pipe(request);
}

/** Reads a whole body. The `buffer` of node:stream/consumers is slower, because it copies each byte several times. */
export async function readResponseBody(response: Readable): Promise<Buffer> {
  return Buffer.concat((await response.toArray()) as Buffer[]);
}
