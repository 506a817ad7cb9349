import { setTimeout as sleep } from "node:timers/promises";
import { HowdahError, errorMessage, systemErrorCode } from "../../model/errors.ts";
import type { FetcherCallbacks } from "./protocol.ts";

const MAX_TRIES = 5;
const INITIAL_BACKOFF_MS = 500;
export const MAX_FETCH_BACKOFF_MS = 20_000;
/** For a source that is waited for without end. */
const UNLIMITED_RETRY_BACKOFF_MS = 1000;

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
    const reason =
      systemErrorCode(error) === "ECONNRESET"
        ? "the connection was cut"
        : (systemErrorCode(error) ?? errorMessage(error));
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
    const backoffMs =
      Math.min(
        INITIAL_BACKOFF_MS * 2 ** (this.#failures - 1),
        shouldRetryForever ? UNLIMITED_RETRY_BACKOFF_MS : Infinity,
      ) *
      (0.75 + Math.random() / 2);
    await sleep(
      Math.min(
        Math.max(backoffMs, error instanceof TransientFetchError ? error.retryAfterMs : 0),
        MAX_FETCH_BACKOFF_MS,
      ),
      undefined,
      { signal },
    );
  }
}
