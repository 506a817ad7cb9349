// What a worker serves: map output to whoever has that job's token, and its logs and its cache's books to its tracker.

import * as http from "node:http";
import * as https from "node:https";
import { json } from "node:stream/consumers";
import type { CacheInspector } from "../../cache/inspector.ts";
import { HowdahError, httpStatusOf, howdahError } from "../../model/errors.ts";
import { isAttemptId, type AttemptId, type JobId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { listen } from "../../net/listen.ts";
import { parseBearerToken, isSameSecret } from "../../net/secrets.ts";
import type { WorkerLogStore } from "./log-store.ts";
import { sendPartition, sendRange } from "../../shuffle/server/send-map-output.ts";
import { SegmentPacker } from "../../shuffle/server/packer/packer.ts";

/** Room for the name of every map of the largest job. */
const MAX_BODY_BYTES = 16 * MiB;
const STALL_TIMEOUT_MS = 60_000;

export interface WorkerServerContext {
  /** Shows the tracker that an address leads to the worker that is joining. */
  proofOfIdentity: string;
  logs: WorkerLogStore;
  cache(): CacheInspector;
  trackerToken(): string | undefined;
  findShuffleSource(job: JobId): { token: string; folder: string } | undefined;
}

export class WorkerServer {
  readonly #server: http.Server | https.Server;
  readonly #context: WorkerServerContext;
  readonly #packer = new SegmentPacker();

  /** With TLS, nobody can connect until it has been given a certificate. */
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
    this.#packer.close();
  }

  async #handleRequest(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const route = `${request.method} ${request.url}`;
    if (route === "GET /healthz") return;

    const [, job] = /^\w+ \/v1\/jobs\/(job_\d+_\d+)\//.exec(route) ?? [];
    if (job !== undefined) {
      const shuffle = this.#context.findShuffleSource(job as JobId);
      requireToken(request, shuffle?.token, "that job's own token, and a job that this worker holds");
      return sendMapOutput(this.#packer, shuffle!.folder, route.replace(`/v1/jobs/${job}`, ""), request, response);
    }

    requireToken(request, this.#context.trackerToken(), "the tracker's token");
    if (route === "GET /v1/identity") return void response.write(this.#context.proofOfIdentity);
    const cache = this.#context.cache();
    const writeJson = (value: unknown) => void response.write(JSON.stringify(value));
    const [, action] = /^POST \/v1\/cache\/(check|prune)$/.exec(route) ?? [];
    if (action !== undefined) request.socket.setTimeout(0);
    if (action !== undefined) return writeJson(await (action === "check" ? cache.check() : cache.prune()));
    if (route.startsWith("GET /v1/cache?")) {
      const query = new URLSearchParams(route.split("?")[1]);
      return writeJson(cache.list(query.get("user"), Number(query.get("limit"))));
    }
    const [, attempt = "", stream, offset, length] =
      /^GET \/v1\/logs\/(\w+)\/(stdout|stderr)\?offset=(\d{1,15})&length=(\d{1,15})$/.exec(route) ?? [];
    const piece =
      isAttemptId(attempt) &&
      (await this.#context.logs.read(attempt, stream as LogStream, Number(offset), Number(length)));
    if (!piece) throw notFoundError();
    response
      .writeHead(200, { "howdah-offset": piece.offset, "content-length": piece.bytes.length })
      .write(piece.bytes);
  }
}

async function sendMapOutput(
  packer: SegmentPacker,
  folder: string,
  route: string,
  request: http.IncomingMessage,
  response: http.ServerResponse,
): Promise<void> {
  const [, partition, upTo = Infinity] = /^POST \/partitions\/(\d{1,5})(?:\?upTo=(\d{1,15}))?$/.exec(route) ?? [];
  if (partition !== undefined) {
    return sendPartition(
      packer,
      folder,
      { maps: await readMapIds(request), partition: Number(partition), upToBytes: Number(upTo) },
      response,
    );
  }
  const [, map = "", offset, length] = /^GET \/maps\/(\w+)\?offset=(\d{1,15})&length=(\d{1,15})$/.exec(route) ?? [];
  if (!isAttemptId(map)) throw notFoundError();
  return sendRange(folder, map, Number(offset), Number(length), response);
}

const notFoundError = () => howdahError("NOT_FOUND", "This worker has no such thing.", "Check the address.");

function requireToken(request: http.IncomingMessage, expected: string | undefined, what: string): void {
  if (expected !== undefined && isSameSecret(parseBearerToken(request.headers), expected)) return;
  throw howdahError(
    "UNAUTHENTICATED",
    `This needs ${what}.`,
    "Workers are for their tracker and for one another to call.",
  );
}

async function readMapIds(request: http.IncomingMessage): Promise<AttemptId[]> {
  const fits = Number(request.headers["content-length"] ?? Infinity) <= MAX_BODY_BYTES;
  const maps = fits && (await json(request).catch(() => null));
  if (Array.isArray(maps) && maps.every((map) => typeof map === "string" && isAttemptId(map))) return maps;
  throw howdahError(
    "BAD_REQUEST",
    "The body is not a list of attempts, with its length stated.",
    "Send a JSON array of ids.",
  );
}

function sendError(response: http.ServerResponse, error: unknown): void {
  if (response.headersSent || !(error instanceof HowdahError)) return void response.destroy();
  response.writeHead(httpStatusOf(error.code), { "content-type": "application/json", connection: "close" });
  response.end(JSON.stringify({ error: error.failure }));
}
