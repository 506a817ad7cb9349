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
const IN_DOUBT_RETRY_TIMEOUT_MS = 10 * 60_000;
const RETRY_BACKOFF: BackoffPolicy = { initialMs: 50, maxMs: 1000, jitter: [0.5, 1.5] };
/** Beyond what the request itself asks the tracker to wait. */
const RESPONSE_TIMEOUT_MS = 15_000;
/** While a call waits, it looks this often whether another tracker has taken over. */
const LEADER_CHECK_INTERVAL_MS = 2000;
/** With these, the request cannot have arrived. */
const NEVER_SENT_ERROR_CODES = ["ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "EAI_AGAIN"];

export interface RetryOptions {
  /** How long a call keeps trying a tracker that does not answer. 30 s by default. */
  patienceMs?: number;
  /** Called when a call has been trying for a second. */
  onDelay?: (reason: string) => void;
}

export interface TrackerRequest extends Omit<PeerRequest, "upload"> {
  query?: { waitMs?: number; [name: string]: unknown };
  /** Called for each try. */
  upload?: () => PeerRequest["upload"];
  retry?:
    /** For a request that does harm if it arrives twice. */
    | "ifNeverSent"
    /** For one that follows a job, which must outlast a restart of any length. */
    | "forever"
    /** For a submission, whose fate must be learnt once it may have arrived. */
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
    let [failedAtMs, hasReportedDelay, mayHaveArrived] = [Infinity, false, false];
    for (let tries = 1; ; tries++) {
      let peer: PeerClient | undefined;
      const leaderCheckTimer =
        this.#trackers.urls.length > 1
          ? setInterval(() => void this.#findLeader().catch(() => {}), LEADER_CHECK_INTERVAL_MS)
          : undefined;
      try {
        peer = (failedAtMs === Infinity ? this.#leader?.peer : undefined) ?? (await this.#findLeader());
        const result = await read(
          await peer.send({ ...call, path: API_ROOT + call.path, upload: upload?.(), stallMs }),
        );
        this.#hasEverConnected = true;
        return result;
      } catch (error) {
        call.signal?.throwIfAborted();
        const problem = this.#toHowdahError(error);
        failedAtMs = Math.min(failedAtMs, performance.now());
        const triedMs = performance.now() - failedAtMs;
        const isUnsent =
          !peer ||
          problem.internalFailure.isStandby ||
          hasErrorCode(error, "RATE_LIMITED") ||
          NEVER_SENT_ERROR_CODES.includes(systemErrorCode(error) ?? "");
        const isSafeToRetry = retry !== "ifNeverSent" || isUnsent;
        mayHaveArrived ||=
          retry === "untilOutcomeKnown" &&
          !isUnsent &&
          (!(error instanceof HowdahError) || error.internalFailure.isInDoubt === true);
        const isWithinRetryTimeout =
          triedMs < (mayHaveArrived ? Math.max(patienceMs, IN_DOUBT_RETRY_TIMEOUT_MS) : patienceMs) ||
          (retry === "forever" && this.#hasEverConnected);
        if (!hasErrorCode(problem, "UNAVAILABLE", "RATE_LIMITED")) throw problem;
        if (!isSafeToRetry || !isWithinRetryTimeout)
          throw mayHaveArrived ? submissionInDoubtError(problem) : problem;
        if (triedMs >= 1000 && !hasReportedDelay) onDelay?.(problem.message);
        hasReportedDelay ||= triedMs >= 1000;
        const stop = call.signal ?? retrySignal;
        await sleep(backoffDelayMs(RETRY_BACKOFF, tries), undefined, { signal: stop }).catch(() =>
          Promise.reject(mayHaveArrived ? submissionInDoubtError(problem) : stop!.reason),
        );
      } finally {
        clearInterval(leaderCheckTimer);
      }
    }
  }

  close(): void {
    this.#leader?.peer.close();
  }

  /** Calls that wait for a former leader are cut off, and so come here too. */
  #findLeader(): Promise<PeerClient> {
    return (this.#leaderLookup ??= this.#trackers
      .findLeader()
      .then(({ url, tls }) => {
        if (this.#leader?.url === url) return this.#leader.peer;
        this.#leader?.peer.close();
        return (this.#leader = { url, peer: new PeerClient(url, this.#token, tls) }).peer;
      })
      .finally(() => (this.#leaderLookup = undefined)));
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

function submissionInDoubtError({ message }: HowdahError): HowdahError {
  return howdahError(
    "UNAVAILABLE",
    `${message} It may have accepted the job.`,
    "Look in `howdah job list` before you submit again. With --key, submitting again is always safe.",
  );
}

/** For a name in a path, which must not be able to lead to another route. */
export function encodePathSegment(name: string): string {
  if (!/^\.{0,2}$/.test(name)) return encodeURIComponent(name);
  throw howdahError("BAD_REQUEST", `"${name}" is not a name or an id.`, "Check for a variable that is not set.");
}
