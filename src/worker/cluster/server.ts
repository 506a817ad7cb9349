// What a worker serves: map output to whoever has that job's token, and its logs and its cache's books to its tracker.

import * as http from "node:http";
import * as https from "node:https";
import { json } from "node:stream/consumers";
import type { Inspector } from "../../cache/inspector.ts";
import { HowdahError, httpStatusOf, refusal } from "../../model/errors.ts";
import { isAttemptId, type AttemptId, type JobId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import type { LogStream } from "../../protocol/messages.ts";
import { listen } from "../../net/listen.ts";
import { bearerIn, isSameSecret } from "../../net/secrets.ts";
import type { AttemptLogs } from "./logs.ts";
import { sendPartition, sendRange } from "../../shuffle/server/map-outputs.ts";
import { Packer } from "../../shuffle/server/packer/packer.ts";

/** Room for the name of every map of the largest job. */
const MAX_BODY_BYTES = 16 * MiB;
const STALL_MS = 60_000;

export interface Served {
  /** Shows the tracker that an address leads to the worker that is joining. */
  proofOfIdentity: string;
  logs: AttemptLogs;
  cache(): Inspector;
  trackerToken(): string | undefined;
  shuffleOf(job: JobId): { token: string; folder: string } | undefined;
}

export class WorkerServer {
  readonly #server: http.Server | https.Server;
  readonly #served: Served;
  readonly #packer = new Packer();

  /** With TLS, nobody can connect until it has been given a certificate. */
  constructor(secure: boolean, served: Served) {
    this.#served = served;
    this.#server = secure ? https.createServer() : http.createServer();
    this.#server.setTimeout(STALL_MS);
    this.#server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
      this.#answer(request, response).then(
        () => response.end(),
        (error: unknown) => refuse(response, error),
      );
    });
  }

  listen(host: string, port: number): Promise<number> {
    return listen(this.#server, host, port, "--shuffle-port or --advertise");
  }

  certify(key: string, cert: string): void {
    if (this.#server instanceof https.Server) this.#server.setSecureContext({ key, cert });
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
    this.#packer.close();
  }

  async #answer(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const route = `${request.method} ${request.url}`;
    if (route === "GET /healthz") return;

    const [, job] = /^\w+ \/v1\/jobs\/(job_\d+_\d+)\//.exec(route) ?? [];
    if (job !== undefined) {
      const shuffle = this.#served.shuffleOf(job as JobId);
      demandToken(request, shuffle?.token, "that job's own token, and a job that this worker holds");
      return sendMapOutput(this.#packer, shuffle!.folder, route.replace(`/v1/jobs/${job}`, ""), request, response);
    }

    demandToken(request, this.#served.trackerToken(), "the tracker's token");
    if (route === "GET /v1/identity") return void response.write(this.#served.proofOfIdentity);
    const cache = this.#served.cache();
    const answer = (value: unknown) => void response.write(JSON.stringify(value));
    const [, chore] = /^POST \/v1\/cache\/(check|prune)$/.exec(route) ?? [];
    if (chore !== undefined) request.socket.setTimeout(0);
    if (chore !== undefined) return answer(await (chore === "check" ? cache.check() : cache.prune()));
    if (route.startsWith("GET /v1/cache?")) {
      const query = new URLSearchParams(route.split("?")[1]);
      return answer(cache.list(query.get("user"), Number(query.get("limit"))));
    }
    const [, attempt = "", stream, offset, length] =
      /^GET \/v1\/logs\/(\w+)\/(stdout|stderr)\?offset=(\d{1,15})&length=(\d{1,15})$/.exec(route) ?? [];
    const piece =
      isAttemptId(attempt) &&
      (await this.#served.logs.read(attempt, stream as LogStream, Number(offset), Number(length)));
    if (!piece) throw notFound();
    response
      .writeHead(200, { "howdah-offset": piece.offset, "content-length": piece.bytes.length })
      .write(piece.bytes);
  }
}

async function sendMapOutput(
  packer: Packer,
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
      { maps: await mapsIn(request), partition: Number(partition), upToBytes: Number(upTo) },
      response,
    );
  }
  const [, map = "", offset, length] = /^GET \/maps\/(\w+)\?offset=(\d{1,15})&length=(\d{1,15})$/.exec(route) ?? [];
  if (!isAttemptId(map)) throw notFound();
  return sendRange(folder, map, Number(offset), Number(length), response);
}

const notFound = () => refusal("NOT_FOUND", "This worker has no such thing.", "Check the address.");

function demandToken(request: http.IncomingMessage, expected: string | undefined, what: string): void {
  if (expected !== undefined && isSameSecret(bearerIn(request.headers), expected)) return;
  throw refusal(
    "UNAUTHENTICATED",
    `This needs ${what}.`,
    "Workers are for their tracker and for one another to call.",
  );
}

async function mapsIn(request: http.IncomingMessage): Promise<AttemptId[]> {
  const fits = Number(request.headers["content-length"] ?? Infinity) <= MAX_BODY_BYTES;
  const maps = fits && (await json(request).catch(() => null));
  if (Array.isArray(maps) && maps.every((map) => typeof map === "string" && isAttemptId(map))) return maps;
  throw refusal(
    "BAD_REQUEST",
    "The body is not a list of attempts, with its length stated.",
    "Send a JSON array of ids.",
  );
}

function refuse(response: http.ServerResponse, error: unknown): void {
  if (response.headersSent || !(error instanceof HowdahError)) return void response.destroy();
  response.writeHead(httpStatusOf(error.code), { "content-type": "application/json", connection: "close" });
  response.end(JSON.stringify({ error: error.failure }));
}
