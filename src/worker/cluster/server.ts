// A worker's HTTP server. Holders of a job's shuffle token get its map output, and the tracker gets logs and cache
// state.

import * as http from "node:http";
import * as https from "node:https";

import type { CacheInspector } from "../../cache/inspector.ts";
import { HowdahError, httpStatusOf, howdahError } from "../../model/errors.ts";
import { isAttemptId, type JobId } from "../../model/ids.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { listen } from "../../net/listen.ts";
import { parseBearerToken, isSameSecret } from "../../net/secrets.ts";
import { ShuffleHandler, shuffleJobOf } from "../../shuffle/server/shuffle-handler.ts";
import type { WorkerLogStore } from "./log-store.ts";

const STALL_TIMEOUT_MS = 60_000;
const CACHE_ACTION_ROUTE = /^POST \/v1\/cache\/(check|prune)$/;
const LOG_ROUTE = /^GET \/v1\/logs\/(\w+)\/(stdout|stderr)\?offset=(\d{1,15})&length=(\d{1,15})$/;

export interface WorkerServerContext {
  /** Shows the tracker that an address leads to the worker that is joining. */
  proofOfIdentity: string;
  logs: WorkerLogStore;
  cache(): CacheInspector;
  trackerToken(): string | undefined;
  /** A job's shuffle token and its folder of map outputs. Undefined unless the job is open on this worker. */
  findShuffleSource(job: JobId): { token: string; folder: string } | undefined;
}

export class WorkerServer {
  readonly #server: http.Server | https.Server;
  readonly #context: WorkerServerContext;
  readonly #shuffle = new ShuffleHandler();

  /** With TLS, nobody can connect until `setCertificate` has been called. */
  constructor(isSecure: boolean, context: WorkerServerContext) {
    this.#context = context;
    this.#server = isSecure ? https.createServer() : http.createServer();
    this.#server.setTimeout(STALL_TIMEOUT_MS);
    this.#server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
      this.#handleRequest(request, response).then(
        () => response.end(),
        (error: unknown) => sendError(response, error),
      );
    });
  }

  listen(host: string, port: number): Promise<number> {
    return listen(this.#server, host, port, "--shuffle-port or --advertise");
  }

  setCertificate(key: string, cert: string): void {
    if (this.#server instanceof https.Server) this.#server.setSecureContext({ key, cert });
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
    this.#shuffle.close();
  }

  async #handleRequest(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const route = `${request.method} ${request.url}`;
    if (route === "GET /healthz") return;

    const job = shuffleJobOf(request);
    if (job !== undefined) return this.#serveMapOutput(job, request, response);

    if (!hasToken(request, this.#context.trackerToken())) throw unauthenticatedError("the tracker's token");
    const [, cacheAction] = CACHE_ACTION_ROUTE.exec(route) ?? [];
    if (route === "GET /v1/identity") {
      response.write(this.#context.proofOfIdentity);
    } else if (cacheAction !== undefined) {
      request.socket.setTimeout(0); // Checking or pruning a large cache can take longer than the stall timeout.
      const cache = this.#context.cache();
      const result = cacheAction === "check" ? await cache.check() : await cache.prune();
      response.write(JSON.stringify(result));
    } else if (route.startsWith("GET /v1/cache?")) {
      const query = new URLSearchParams(route.split("?")[1]);
      const entries = this.#context.cache().list(query.get("user"), Number(query.get("limit")));
      response.write(JSON.stringify(entries));
    } else {
      await this.#serveLog(route, response);
    }
  }

  async #serveMapOutput(job: JobId, request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const source = this.#context.findShuffleSource(job);
    if (!source || !hasToken(request, source.token))
      throw unauthenticatedError("that job's own token, and a job that this worker holds");
    const wasHandled = await this.#shuffle.handle(source.folder, request, response);
    if (!wasHandled) throw notFoundError();
  }

  async #serveLog(route: string, response: http.ServerResponse): Promise<void> {
    const [, attempt = "", stream, offset, length] = LOG_ROUTE.exec(route) ?? [];
    if (!isAttemptId(attempt)) throw notFoundError();
    const slice = await this.#context.logs.read(attempt, stream as LogStream, Number(offset), Number(length));
    if (!slice) throw notFoundError();
    response.writeHead(200, { "howdah-offset": slice.offset, "content-length": slice.bytes.length });
    response.write(slice.bytes);
  }
}

const notFoundError = () => howdahError("NOT_FOUND", "This worker has no such thing.", "Check the address.");

function hasToken(request: http.IncomingMessage, expected: string | undefined): boolean {
  return expected !== undefined && isSameSecret(parseBearerToken(request.headers), expected);
}

function unauthenticatedError(requirement: string): HowdahError {
  return howdahError(
    "UNAUTHENTICATED",
    `This needs ${requirement}.`,
    "Workers are for their tracker and for one another to call.",
  );
}

function sendError(response: http.ServerResponse, error: unknown): void {
  if (response.headersSent || !(error instanceof HowdahError)) {
    response.destroy();
    return;
  }
  response.writeHead(httpStatusOf(error.code), { "content-type": "application/json", connection: "close" });
  response.end(JSON.stringify({ error: error.failure }));
}
