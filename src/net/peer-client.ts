import * as http from "node:http";
import * as https from "node:https";
import type { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import type { LogSlice } from "../protocol/api.ts";
import {
  errorFromFailure,
  errorMessage,
  howdahError,
  systemErrorCode,
  type Failure,
  type HowdahError,
} from "../model/errors.ts";
import type { TlsOptions } from "./tls-trust.ts";

const DEFAULT_STALL_MS = 15_000;

export interface PeerRequest {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: object;
  json?: unknown;
  upload?: { stream: Readable; bytes: number };
  signal?: AbortSignal | undefined;
  /** The call fails when no byte has moved for this long. */
  stallMs?: number;
}

/** A tracker or a worker, as seen by whoever calls it. */
export class PeerClient {
  readonly #url: string;
  readonly #token: string;
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(url: string, token: string, tls: TlsOptions) {
    this.#url = url;
    this.#token = token;
    this.#transport = url.startsWith("https:") ? https : http;
    this.#agent = new this.#transport.Agent({ keepAlive: true, ...tls });
  }

  /** Rejects with a `HowdahError` if the peer refuses, and with the system's error if it cannot be reached. */
  async send({
    method = "GET",
    path,
    query = {},
    json: body,
    upload,
    signal,
    stallMs,
  }: PeerRequest): Promise<http.IncomingMessage> {
    const url = new URL(this.#url + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, String(value));
    const headers: http.OutgoingHttpHeaders = { authorization: `Bearer ${this.#token}` };
    if (body !== undefined) headers["content-type"] = "application/json";
    if (upload)
      Object.assign(headers, { "content-type": "application/octet-stream", "content-length": upload.bytes });

    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const options = { method, headers, signal, agent: this.#agent, timeout: stallMs ?? DEFAULT_STALL_MS };
      const request = this.#transport.request(url, options, resolve).on("error", reject);
      request.on("timeout", () => request.destroy(new Error("it did not answer")));
      if (!upload) return void request.end(body === undefined ? undefined : JSON.stringify(body));
      request.on("close", () => upload.stream.destroy());
      upload.stream.on("error", (error) => request.destroy(error)).pipe(request);
    });
    if (response.statusCode! < 300) return response;
    const responseError = await readErrorResponse(response, this.#url);
    upload?.stream.destroy(responseError);
    throw responseError;
  }

  close(): void {
    this.#agent.destroy();
  }
}

export async function readLogSlice(response: http.IncomingMessage): Promise<LogSlice> {
  return { offset: Number(response.headers["howdah-offset"]), bytes: await readResponseBody(response) };
}

/** The `buffer` of node:stream/consumers goes through a Blob, and copies each byte several times. */
export async function readResponseBody(response: http.IncomingMessage): Promise<Buffer> {
  return Buffer.concat((await response.toArray()) as Buffer[]);
}

export async function readErrorResponse(response: http.IncomingMessage, url: string): Promise<HowdahError> {
  const body = (await json(response).catch(() => null)) as { error?: Partial<Failure> } | null;
  if (typeof body?.error?.code === "string") return errorFromFailure(body.error as Failure);
  // A proxy answers like this while what is behind it restarts.
  const code = response.statusCode! >= 502 && response.statusCode! <= 504 ? "UNAVAILABLE" : "BAD_REQUEST";
  return howdahError(
    code,
    `${url} answered with HTTP status ${response.statusCode}, and not as Howdah does.`,
    "Check the address.",
  );
}

/** Why a peer could not be reached, in a few words. */
export function describeNetworkError(error: unknown): string {
  return systemErrorCode(error) ?? errorMessage(error);
}

/** Trying again cannot cure these. */
export function isTlsMismatch(error: unknown): boolean {
  return /^(ERR_TLS_|ERR_SSL_WRONG_VERSION|EPROTO$|CERT_|UNABLE_TO_|SELF_SIGNED|DEPTH_ZERO)/.test(
    systemErrorCode(error) ?? "",
  );
}
