import { setTimeout as sleep } from "node:timers/promises";
import { HowdahError, errorMessage, systemErrorCode } from "../../model/errors.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";
import type { FetcherCallbacks } from "./protocol.ts";

const MAX_TRIES = 5;
/** The codes with which node:http, and undici behind a proxy, report a connection that was cut. */
const CUT_CONNECTION_CODES = ["ECONNRESET", "UND_ERR_SOCKET", "UND_ERR_RES_CONTENT_LENGTH_MISMATCH"];
export const MAX_FETCH_BACKOFF_MS = 20_000;
const BACKOFF: BackoffPolicy = { initialMs: 500, maxMs: MAX_FETCH_BACKOFF_MS, jitter: [0.75, 1.25] };
/** The backoff for a source that is retried forever. */
const ENDLESS_BACKOFF: BackoffPolicy = { ...BACKOFF, maxMs: 1000 };

/** A failure of a server that may not recur on another try. */
export class TransientFetchError extends Error {
  /** The delay that the server asked for in its Retry-After header. */
  readonly retryAfterMs: number;

  constructor(message: string, retryAfterMs = 0) {
    super(message);
    this.retryAfterMs = retryAfterMs;
  }
}

/** A broken download cannot be resumed, because nothing would show that the rest is of the same version. */
export class RestartDownloadError extends Error {}

export function sourceChangedError(label: string): HowdahError {
  return new HowdahError("SOURCE_CHANGED", `${label} changed while the job was using it.`, {
    remedy: "Run the job again once it is complete. To publish a new version meanwhile, give it a new name.",
  });
}

/** Counts the failed tries of one source, and backs off between them. */
export class FetchRetrier {
  readonly #label: string;
  readonly #callbacks: FetcherCallbacks;
  #failures = 0;

  constructor(label: string, callbacks: FetcherCallbacks) {
    this.#label = label;
    this.#callbacks = callbacks;
  }

  /** Called when data arrives, so that only tries that bring nothing count toward the limit. */
  reset(): void {
    this.#failures = 0;
  }

  /** Counts a failure and waits before the next try. Rejects if the error is permanent or the tries are used up. */
  async backOff(error: unknown, shouldRetryForever = false): Promise<void> {
    const { signal } = this.#callbacks;
    signal.throwIfAborted();
    if (error instanceof HowdahError) throw error;
    const code = systemErrorCode(error);
    const reason = CUT_CONNECTION_CODES.includes(code ?? "")
      ? "the connection was cut"
      : (code ?? errorMessage(error));
    this.#failures++;
    if (this.#failures >= MAX_TRIES && !shouldRetryForever) {
      throw new HowdahError(
        "DOWNLOAD_FAILED",
        `${this.#label} could not be fetched in ${MAX_TRIES} tries: ${reason}.`,
        {
          remedy: "Check the address, and that the workers can reach it.",
        },
      );
    }
    this.#callbacks.onRetry(reason);
    const backoffMs = backoffDelayMs(shouldRetryForever ? ENDLESS_BACKOFF : BACKOFF, this.#failures);
    const retryAfterMs = error instanceof TransientFetchError ? error.retryAfterMs : 0;
    await sleep(Math.min(Math.max(backoffMs, retryAfterMs), MAX_FETCH_BACKOFF_MS), undefined, { signal });
  }
}
