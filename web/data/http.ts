import { API_ROOT } from "../../src/protocol/api.ts";
import type { Failure } from "../../src/model/errors.ts";
import { withQueryParams, type QueryParams } from "./router.ts";

const RESPONSE_TIMEOUT_MS = 20_000;
/** The Date header has only whole seconds, so a smaller difference means nothing. */
const MIN_CLOCK_SKEW_MS = 3000;

/** The status of an `ApiError` when no tracker answered, or only a standby did. */
const NO_LEADER_STATUS = 0;

/**
 * The origins of all the trackers that share a database, any of which may become the leader. Empty for a single one.
 */
const peers = JSON.parse(document.getElementById("trackers")?.textContent ?? "[]") as string[];
const trackers = [...new Set([location.origin, ...peers])];
let leader = location.origin;
let skewMs = 0;

/** The current time by the tracker's clock, which is the clock of every time that the API returns. */
export const trackerNowMs = (): number => Date.now() + skewMs;

export class ApiError extends Error {
  readonly status: number;
  readonly remedy: string;

  constructor(status: number, { message, remedy }: Pick<Failure, "message" | "remedy">) {
    super(message);
    this.status = status;
    this.remedy = remedy;
  }

  /** Whether a retry may help. Retrying a refused request would only fill the audit log. */
  get isTransient(): boolean {
    return this.status === NO_LEADER_STATUS || this.status === 429 || this.status >= 500;
  }
}

export interface ApiCallOptions {
  method?: "POST" | "PUT" | "DELETE";
  params?: QueryParams;
  body?: unknown;
  signal?: AbortSignal;
}

interface ApiResponse {
  headers: Headers;
  bytes: ArrayBuffer;
}

/**
 * Tries each tracker in turn, starting with the last known leader. Repeating any of the page's requests is harmless.
 */
export async function sendToLeader(token: string, path: string, call: ApiCallOptions): Promise<ApiResponse> {
  const candidates = [leader, ...trackers.filter((tracker) => tracker !== leader)];
  let lastError: unknown;
  for (const tracker of candidates) {
    try {
      const received = await sendToTracker(tracker, token, path, call);
      leader = tracker;
      return received;
    } catch (error) {
      if ((error as ApiError).status !== NO_LEADER_STATUS || call.signal?.aborted) throw error;
      lastError = error;
    }
  }
  throw lastError;
}

async function sendToTracker(
  tracker: string,
  token: string,
  path: string,
  { method, params = {}, body, signal }: ApiCallOptions,
): Promise<ApiResponse> {
  const deadline = AbortSignal.timeout(RESPONSE_TIMEOUT_MS);
  const [response, bytes] = await fetch(withQueryParams(tracker + API_ROOT + path, params), {
    method,
    headers: {
      authorization: `Bearer ${token}`,
      ...(body !== undefined && { "content-type": "application/json" }),
    },
    ...(body !== undefined && { body: JSON.stringify(body) }),
    signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
  })
    .then(async (received) => [received, await received.arrayBuffer()] as const)
    .catch(() => {
      throw new ApiError(NO_LEADER_STATUS, {
        message: "The tracker does not answer.",
        remedy: "Check that it is running, and your network.",
      });
    });
  if (!response.ok)
    throw new ApiError(
      response.headers.has("howdah-standby") ? NO_LEADER_STATUS : response.status,
      decodeFailure(bytes, response.status),
    );
  const difference = Date.parse(response.headers.get("date") ?? "") - Date.now();
  skewMs = Math.abs(difference) > MIN_CLOCK_SKEW_MS ? difference : 0;
  return { headers: response.headers, bytes };
}

export const decodeJsonBody = <T>(bytes: ArrayBuffer): T => JSON.parse(new TextDecoder().decode(bytes)) as T;

/** Reads the tracker's error from a response. A proxy in front of the tracker may send any other body. */
function decodeFailure(bytes: ArrayBuffer, status: number): Pick<Failure, "message" | "remedy"> {
  try {
    const { message, remedy } = decodeJsonBody<{ error: Failure }>(bytes).error;
    if (message) return { message, remedy };
  } catch {
    // The body is not one of the tracker's errors.
  }
  return { message: `The tracker’s address answered with the status ${status}.`, remedy: "Try again in a while." };
}
