import type { OutgoingHttpHeaders } from "node:http";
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
import { HttpClient, readResponseBody, type HttpResponse } from "./http-client.ts";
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

/** A client for the HTTP API of one tracker or worker. */
export class PeerClient {
  readonly #url: string;
  readonly #token: string;
  readonly #http: HttpClient;

  constructor(url: string, token: string, tls: TlsOptions) {
    this.#url = url;
    this.#token = token;
    this.#http = new HttpClient(tls);
  }

  /** Rejects with a `HowdahError` if the peer refuses, and with the system's error if it cannot be reached. */
  async send(request: PeerRequest): Promise<HttpResponse> {
    const { method = "GET", query = {}, upload, signal, stallMs = DEFAULT_STALL_MS } = request;
    const url = new URL(this.#url + request.path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, String(value));

    const headers: OutgoingHttpHeaders = { authorization: `Bearer ${this.#token}` };
    let body: string | Readable | undefined;
    if (upload) {
      headers["content-type"] = "application/octet-stream";
      headers["content-length"] = upload.bytes;
      body = upload.stream;
    } else if (request.json !== undefined) {
      headers["content-type"] = "application/json";
      body = JSON.stringify(request.json);
    }

    const idleTimeout = { ms: stallMs, createError: () => new Error("it did not answer") };
    const response = await this.#http.send(url, { method, headers, body, signal, idleTimeout });
    if (response.statusCode < 300) return response;
    const responseError = await readErrorResponse(response, this.#url);
    upload?.stream.destroy(responseError);
    throw responseError;
  }

  close(): void {
    this.#http.close();
  }
}

export async function readLogSlice(response: HttpResponse): Promise<LogSlice> {
  return { offset: Number(response.headers["howdah-offset"]), bytes: await readResponseBody(response) };
}

/** Turns a peer's refusal into the error that it describes. */
export async function readErrorResponse(
  response: Readable & { statusCode?: number | undefined },
  url: string,
): Promise<HowdahError> {
  const body = (await json(response).catch(() => null)) as { error?: Partial<Failure> } | null;
  if (typeof body?.error?.code === "string") return errorFromFailure(body.error as Failure);
  // A reverse proxy answers with these statuses while the server behind it restarts.
  const code = [502, 503, 504].includes(response.statusCode ?? 0) ? "UNAVAILABLE" : "BAD_REQUEST";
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

/** Whether TLS failed because of a certificate or the protocol, which a retry cannot cure. */
export function isTlsMismatch(error: unknown): boolean {
  return /^(ERR_TLS_|ERR_SSL_WRONG_VERSION|EPROTO$|CERT_|UNABLE_TO_|SELF_SIGNED|DEPTH_ZERO)/.test(
    systemErrorCode(error) ?? "",
  );
}
