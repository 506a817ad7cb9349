import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { API_ROOT } from "../../protocol/api.ts";
import { hasCode, HowdahError, refusal, systemCode } from "../../model/errors.ts";
import { Trackers } from "../../net/leader.ts";
import { isTlsMismatch, Peer, reasonOf, type Call } from "../../net/peer.ts";
import type { TrackerAccess } from "../../system/env-file.ts";

const DEFAULT_PATIENCE_MS = 30_000;
const DOUBT_MS = 10 * 60_000;
const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 1000;
/** Beyond what the request itself asks the tracker to wait. */
const ANSWER_MS = 15_000;
/** While a call waits, it looks this often whether another tracker has taken over. */
const LOOK_AROUND_MS = 2000;
/** With these, the request cannot have arrived. */
const NEVER_SENT = ["ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "EAI_AGAIN"];

export interface RetryOptions {
  /** How long a call keeps trying a tracker that does not answer. 30 s by default. */
  patienceMs?: number;
  /** Called when a call has been trying for a second. */
  onDelay?: (reason: string) => void;
}

export interface Request extends Omit<Call, "upload"> {
  query?: { waitMs?: number; [name: string]: unknown };
  /** Called for each try. */
  upload?: () => Call["upload"];
  retry?:
    /** For a request that does harm if it arrives twice. */
    | "ifNeverSent"
    /** For one that follows a job, which must outlast a restart of any length. */
    | "forEver"
    /** For a submission, whose fate must be learnt once it may have arrived. */
    | "untilSure";
  /** Stops the retries, but never a try that is under way and may succeed. */
  giveUp?: AbortSignal | undefined;
}

/** Calls the tracker that leads, and tries again where that is safe. */
export class Connection {
  readonly url: string;
  readonly #token: string;
  readonly #options: RetryOptions;
  readonly #trackers: Trackers;
  #leader: { url: string; peer: Peer } | undefined;
  #search: Promise<Peer> | undefined;
  #hasAnswered = false;

  constructor({ url, token }: TrackerAccess, options: RetryOptions) {
    this.url = url;
    this.#token = token;
    this.#options = options;
    this.#trackers = new Trackers({ url, token });
  }

  json<T>(request: Request): Promise<T> {
    return this.call(request, async (response) => {
      if (response.headers["content-type"]?.startsWith("application/json")) return json(response) as Promise<T>;
      response.destroy();
      throw refusal("BAD_REQUEST", `${this.url} does not answer as a tracker does.`, "Check the address.");
    });
  }

  async call<T>(
    { upload, retry, giveUp, ...call }: Request,
    read: (response: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const { patienceMs = DEFAULT_PATIENCE_MS, onDelay } = this.#options;
    const stallMs = call.stallMs ?? ANSWER_MS + (call.query?.waitMs ?? 0);
    let [failedAtMs, hasTold, mayHaveArrived] = [Infinity, false, false];
    for (let delayMs = FIRST_RETRY_MS; ; delayMs = Math.min(2 * delayMs, LONGEST_RETRY_MS)) {
      let peer: Peer | undefined;
      const lookout =
        this.#trackers.urls.length > 1
          ? setInterval(() => void this.#findLeader().catch(() => {}), LOOK_AROUND_MS)
          : undefined;
      try {
        peer = (failedAtMs === Infinity ? this.#leader?.peer : undefined) ?? (await this.#findLeader());
        const answer = await read(
          await peer.send({ ...call, path: API_ROOT + call.path, upload: upload?.(), stallMs }),
        );
        this.#hasAnswered = true;
        return answer;
      } catch (error) {
        call.signal?.throwIfAborted();
        const problem = this.#explain(error);
        failedAtMs = Math.min(failedAtMs, performance.now());
        const triedMs = performance.now() - failedAtMs;
        const isUnsent =
          !peer ||
          problem.failure.isStandby ||
          hasCode(error, "RATE_LIMITED") ||
          NEVER_SENT.includes(systemCode(error) ?? "");
        const isSafe = retry !== "ifNeverSent" || isUnsent;
        mayHaveArrived ||=
          retry === "untilSure" &&
          !isUnsent &&
          (!(error instanceof HowdahError) || error.failure.isInDoubt === true);
        const isPatient =
          triedMs < (mayHaveArrived ? Math.max(patienceMs, DOUBT_MS) : patienceMs) ||
          (retry === "forEver" && this.#hasAnswered);
        if (!hasCode(problem, "UNAVAILABLE", "RATE_LIMITED")) throw problem;
        if (!isSafe || !isPatient) throw mayHaveArrived ? inDoubt(problem) : problem;
        if (triedMs >= 1000 && !hasTold) onDelay?.(problem.message);
        hasTold ||= triedMs >= 1000;
        const stop = call.signal ?? giveUp;
        await sleep(delayMs * (0.5 + Math.random()), undefined, { signal: stop }).catch(() =>
          Promise.reject(mayHaveArrived ? inDoubt(problem) : stop!.reason),
        );
      } finally {
        clearInterval(lookout);
      }
    }
  }

  close(): void {
    this.#leader?.peer.close();
  }

  /** Calls that wait for a former leader are cut off, and so come here too. */
  #findLeader(): Promise<Peer> {
    return (this.#search ??= this.#trackers
      .findLeader()
      .then(({ url, tls }) => {
        if (this.#leader?.url === url) return this.#leader.peer;
        this.#leader?.peer.close();
        return (this.#leader = { url, peer: new Peer(url, this.#token, tls) }).peer;
      })
      .finally(() => (this.#search = undefined)));
  }

  #explain(error: unknown): HowdahError {
    if (error instanceof HowdahError) return error;
    if (isTlsMismatch(error)) {
      return refusal(
        "UNTRUSTED",
        `A secure connection to ${this.url} could not be made (${reasonOf(error)}).`,
        "Check the address, that the token is whole, and this machine's clock.",
      );
    }
    const mayNeedTls = this.url.startsWith("http:") && systemCode(error) === "ECONNRESET";
    return refusal(
      "UNAVAILABLE",
      `The tracker at ${this.url} cannot be reached (${reasonOf(error)}).`,
      `Check that it is running, and the address${mayNeedTls ? ", which may need https" : ""}.`,
    );
  }
}

function inDoubt({ message }: HowdahError): HowdahError {
  return refusal(
    "UNAVAILABLE",
    `${message} It may have accepted the job.`,
    "Look in `howdah job list` before you submit again. With --key, submitting again is always safe.",
  );
}

/** For a name in a path, which must not be able to lead to another route. */
export function segment(name: string): string {
  if (!/^\.{0,2}$/.test(name)) return encodeURIComponent(name);
  throw refusal("BAD_REQUEST", `"${name}" is not a name or an id.`, "Check for a variable that is not set.");
}
