import { setTimeout as sleep } from "node:timers/promises";
import { HowdahError, errorMessage, systemErrorCode } from "../../model/errors.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";
import type { FetcherCallbacks } from "./protocol.ts";

const MAX_TRIES = 5;
/** The codes of node:http, and of undici behind a proxy. */
const CUT_CONNECTION_CODES = ["ECONNRESET", "UND_ERR_SOCKET", "UND_ERR_RES_CONTENT_LENGTH_MISMATCH"];
export const MAX_FETCH_BACKOFF_MS = 20_000;
const BACKOFF: BackoffPolicy = { initialMs: 500, maxMs: MAX_FETCH_BACKOFF_MS, jitter: [0.75, 1.25] };
/** The backoff for a source that is retried forever. */
const ENDLESS_BACKOFF: BackoffPolicy = { ...BACKOFF, maxMs: 1000 };

/** A server's answer that another try may better. */
export class TransientFetchError extends Error {
  retryAfterMs = 0;
}

/** What has arrived cannot be continued, because nothing would show that the rest belongs to it. */
export class RestartDownloadError extends Error {}

export function sourceChangedError(label: string): HowdahError {
  return new HowdahError("SOURCE_CHANGED", `${label} changed while the job was using it.`, {
    remedy: "Run the job again once it is complete. To publish a new version meanwhile, give it a new name.",
  });
}

/** Spaces the tries of one source. */
export class FetchRetrier {
  readonly #label: string;
  readonly #callbacks: FetcherCallbacks;
  #failures = 0;

  constructor(label: string, callbacks: FetcherCallbacks) {
    this.#label = label;
    this.#callbacks = callbacks;
  }

  /** Only tries that bring nothing count. */
  reset(): void {
    this.#failures = 0;
  }

  /** Rejects if there should be no other try. */
  async backOff(error: unknown, shouldRetryForever = false): Promise<void> {
    const { signal } = this.#callbacks;
    signal.throwIfAborted();
    if (error instanceof HowdahError) throw error;
    const code = systemErrorCode(error);
    const reason = CUT_CONNECTION_CODES.includes(code ?? "")
      ? "the connection was cut"
      : (code ?? errorMessage(error));
    if (++this.#failures >= MAX_TRIES && !shouldRetryForever) {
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
