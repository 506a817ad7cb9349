import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { API_ROOT } from "../../protocol/api.ts";
import { hasErrorCode, HowdahError, howdahError, systemErrorCode } from "../../model/errors.ts";
import { LeaderFinder } from "../../net/leader-finder.ts";
import { isTlsMismatch, PeerClient, describeNetworkError, type PeerRequest } from "../../net/peer-client.ts";
import type { TrackerAccess } from "../../system/env-file.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";
import type { HttpResponse } from "../../net/http-client.ts";

const DEFAULT_RETRY_TIMEOUT_MS = 30_000;
/** How long a submission that may have arrived keeps trying to learn its outcome. */
const IN_DOUBT_RETRY_TIMEOUT_MS = 10 * 60_000;
const RETRY_BACKOFF: BackoffPolicy = { initialMs: 50, maxMs: 1000, jitter: [0.5, 1.5] };
const REPORT_DELAY_AFTER_MS = 1000;
/** How long a response may take, on top of the `waitMs` that the request asks for. */
const RESPONSE_TIMEOUT_MS = 15_000;
/** While a call waits, the connection checks this often whether another tracker has taken over. */
const LEADER_CHECK_INTERVAL_MS = 2000;
/** The system errors after which a request cannot have arrived. */
const NEVER_SENT_ERROR_CODES = ["ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "EAI_AGAIN"];

export interface RetryOptions {
  /** How long a call keeps trying a tracker that does not answer. The default is 30 seconds. */
  patienceMs?: number;
  /** Called when a call has been trying for a second. */
  onDelay?: (reason: string) => void;
}

export interface TrackerRequest extends Omit<PeerRequest, "upload"> {
  query?: { waitMs?: number; [name: string]: unknown };
  /** Opens the body anew for each try. */
  upload?: () => PeerRequest["upload"];
  /** By default a request is idempotent, and is retried for `patienceMs`. */
  retry?:
    /** For a request that is not idempotent. */
    | "ifNeverSent"
    /** For a request that follows a job, and so must outlast a restart of any length. */
    | "forever"
    /** For a submission, whose outcome must be learnt once it may have arrived. */
    | "untilOutcomeKnown";
  /** Stops the retries, but never a try that is under way and may succeed. */
  retrySignal?: AbortSignal | undefined;
}

/** Calls the tracker that leads, and tries again where that is safe. */
export class TrackerConnection {
  readonly url: string;
  readonly #token: string;
  readonly #options: RetryOptions;
  readonly #trackers: LeaderFinder;
  #leader: { url: string; peer: PeerClient } | undefined;
  #leaderLookup: Promise<PeerClient> | undefined;
  #hasEverConnected = false;

  constructor({ url, token }: TrackerAccess, options: RetryOptions) {
    this.url = url;
    this.#token = token;
    this.#options = options;
    this.#trackers = new LeaderFinder({ url, token });
  }

  json<T>(request: TrackerRequest): Promise<T> {
    return this.call(request, async (response) => {
      if (response.headers["content-type"]?.startsWith("application/json")) return json(response) as Promise<T>;
      response.destroy();
      throw howdahError("BAD_REQUEST", `${this.url} does not answer as a tracker does.`, "Check the address.");
    });
  }

  async call<T>(
    { upload, retry, retrySignal, ...call }: TrackerRequest,
    read: (response: HttpResponse) => Promise<T>,
  ): Promise<T> {
    const { patienceMs = DEFAULT_RETRY_TIMEOUT_MS, onDelay } = this.#options;
    const stallMs = call.stallMs ?? RESPONSE_TIMEOUT_MS + (call.query?.waitMs ?? 0);
    let firstFailureMs: number | undefined;
    let hasReportedDelay = false;
    let isInDoubt = false;
    for (let tries = 1; ; tries++) {
      let peer: PeerClient | undefined;
      const leaderCheckTimer = this.#startLeaderChecks();
      try {
        // A retry looks for the leader again, in case another tracker has taken over.
        peer = tries === 1 && this.#leader ? this.#leader.peer : await this.#findLeader();
        const response = await peer.send({ ...call, path: API_ROOT + call.path, upload: upload?.(), stallMs });
        const result = await read(response);
        this.#hasEverConnected = true;
        return result;
      } catch (error) {
        call.signal?.throwIfAborted();
        const problem = this.#toHowdahError(error);
        if (!hasErrorCode(problem, "UNAVAILABLE", "RATE_LIMITED")) throw problem;

        const wasNeverSent = !peer || provesNeverSent(error);
        if (retry === "untilOutcomeKnown" && !wasNeverSent && leavesOutcomeUnknown(error)) isInDoubt = true;
        firstFailureMs ??= performance.now();
        const triedMs = performance.now() - firstFailureMs;
        const timeoutMs = isInDoubt ? Math.max(patienceMs, IN_DOUBT_RETRY_TIMEOUT_MS) : patienceMs;
        const hasTimeLeft = triedMs < timeoutMs || (retry === "forever" && this.#hasEverConnected);
        const isSafeToRetry = retry !== "ifNeverSent" || wasNeverSent;
        if (!isSafeToRetry || !hasTimeLeft) throw isInDoubt ? submissionInDoubtError(problem) : problem;

        if (triedMs >= REPORT_DELAY_AFTER_MS && !hasReportedDelay) {
          hasReportedDelay = true;
          onDelay?.(problem.message);
        }
        const stop = call.signal ?? retrySignal;
        await sleep(backoffDelayMs(RETRY_BACKOFF, tries), undefined, { signal: stop }).catch(() => {
          throw isInDoubt ? submissionInDoubtError(problem) : stop?.reason;
        });
      } finally {
        clearInterval(leaderCheckTimer);
      }
    }
  }

  close(): void {
    this.#leader?.peer.close();
  }

  #startLeaderChecks(): NodeJS.Timeout | undefined {
    if (this.#trackers.urls.length === 1) return undefined;
    return setInterval(() => void this.#findLeader().catch(() => {}), LEADER_CHECK_INTERVAL_MS);
  }

  /** Concurrent calls share one lookup. */
  #findLeader(): Promise<PeerClient> {
    this.#leaderLookup ??= this.#connectToLeader().finally(() => {
      this.#leaderLookup = undefined;
    });
    return this.#leaderLookup;
  }

  /**
   * Closing the former leader's client cuts off the calls that wait for it, and they then retry with the new
   * leader.
   */
  async #connectToLeader(): Promise<PeerClient> {
    const { url, tls } = await this.#trackers.findLeader();
    if (this.#leader?.url === url) return this.#leader.peer;
    this.#leader?.peer.close();
    this.#leader = { url, peer: new PeerClient(url, this.#token, tls) };
    return this.#leader.peer;
  }

  #toHowdahError(error: unknown): HowdahError {
    if (error instanceof HowdahError) return error;
    if (isTlsMismatch(error)) {
      return howdahError(
        "UNTRUSTED",
        `A secure connection to ${this.url} could not be made (${describeNetworkError(error)}).`,
        "Check the address, that the token is whole, and this machine's clock.",
      );
    }
    const mayNeedTls = this.url.startsWith("http:") && systemErrorCode(error) === "ECONNRESET";
    return howdahError(
      "UNAVAILABLE",
      `The tracker at ${this.url} cannot be reached (${describeNetworkError(error)}).`,
      `Check that it is running, and the address${mayNeedTls ? ", which may need https" : ""}.`,
    );
  }
}

/** Whether the error shows that no tracker has acted on the request. */
function provesNeverSent(error: unknown): boolean {
  if (error instanceof HowdahError && (error.internalFailure.isStandby || error.code === "RATE_LIMITED"))
    return true;
  return NEVER_SENT_ERROR_CODES.includes(systemErrorCode(error) ?? "");
}

/**
 * A broken connection leaves the outcome unknown, and so does a tracker that cannot tell whether its write was
 * stored.
 */
function leavesOutcomeUnknown(error: unknown): boolean {
  return !(error instanceof HowdahError) || error.internalFailure.isInDoubt === true;
}

function submissionInDoubtError({ message }: HowdahError): HowdahError {
  return howdahError(
    "UNAVAILABLE",
    `${message} It may have accepted the job.`,
    "Look in `howdah job list` before you submit again. With --key, submitting again is always safe.",
  );
}

/**
 * Encodes a name or an id for a request's path. Refuses `.`, `..` and an empty name, which would lead to another
 * route.
 */
export function encodePathSegment(name: string): string {
  if (!/^\.{0,2}$/.test(name)) return encodeURIComponent(name);
  throw howdahError("BAD_REQUEST", `"${name}" is not a name or an id.`, "Check for a variable that is not set.");
}
