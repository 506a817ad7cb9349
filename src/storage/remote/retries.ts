import { setTimeout as sleep } from "node:timers/promises";
import { HowdahError, errorMessage, systemErrorCode } from "../../model/errors.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";
import { formatDuration } from "../../util/text.ts";

const BACKOFF: BackoffPolicy = { initialMs: 100, maxMs: 10_000, jitter: [0.5, 1] };

export interface StoreRetryPolicy {
  /** How long to keep trying a store that fails. */
  retryMs: number;
  /** How long one request may go without receiving or sending a byte. */
  stallMs: number;
  /** How long a commit's delete on S3 stays valid after its check. The value must be a whole number of seconds. */
  deleteExpiryMs: number;
  onRetry(reason: string): void;
}

/** The default retry time is long enough for a NameNode's failover. */
export const DEFAULT_STORE_RETRY_POLICY: StoreRetryPolicy = {
  retryMs: 60_000,
  stallMs: 60_000,
  deleteExpiryMs: 10_000,
  onRetry() {},
};

/** A failure that a retry may cure. `finalError` is the error to report if no retry does. */
export class TransientStoreError extends Error {
  readonly finalError: HowdahError | undefined;

  constructor(reason: string, finalError?: HowdahError) {
    super(reason);
    this.finalError = finalError;
  }
}

/** The backoff between the tries of one request. A `HowdahError` is final, and any other error counts as transient. */
export class StoreBackoff {
  readonly #path: string;
  readonly #retryPolicy: StoreRetryPolicy;
  #failures = 0;
  #firstFailureAtMs = 0;

  constructor(path: string, retryPolicy: StoreRetryPolicy) {
    this.#path = path;
    this.#retryPolicy = retryPolicy;
  }

  /** Starts the count of failures again, after a try that made progress. */
  reset(): void {
    this.#failures = 0;
  }

  /** Waits before the next try, or rejects if there should be none. */
  async waitOrThrow(error: unknown): Promise<void> {
    if (error instanceof HowdahError) throw error;
    if (this.#failures === 0) this.#firstFailureAtMs = performance.now();
    this.#failures++;
    const { retryMs } = this.#retryPolicy;
    const remainingMs = this.#firstFailureAtMs + retryMs - performance.now();
    const reason = (systemErrorCode(error) ?? errorMessage(error)).replace(/\.$/, "");
    if (remainingMs <= 0) {
      if (error instanceof TransientStoreError && error.finalError) throw error.finalError;
      const tried = retryMs > 0 ? ` in ${formatDuration(retryMs)} of trying` : "";
      throw new HowdahError("STORE_UNAVAILABLE", `${this.#path} could not be reached${tried}: ${reason}.`, {
        remedy: "Check the store's address, that it is up, and that this machine and the workers can reach it.",
      });
    }
    this.#retryPolicy.onRetry(reason);
    await sleep(Math.min(backoffDelayMs(BACKOFF, this.#failures), remainingMs));
  }
}

export async function withStoreRetries<T>(
  path: string,
  retryPolicy: StoreRetryPolicy,
  request: () => Promise<T>,
): Promise<T> {
  const backoff = new StoreBackoff(path, retryPolicy);
  for (;;) {
    try {
      return await request();
    } catch (error) {
      await backoff.waitOrThrow(error);
    }
  }
}

/** Returns a final error for a refused certificate or a failed TLS handshake, and null for any other error. */
export function toTlsError(server: string, error: unknown): HowdahError | null {
  const code = systemErrorCode(error) ?? "";
  if (!/^(ERR_TLS_CERT|ERR_SSL_WRONG_VERSION|EPROTO$|CERT_|UNABLE_TO_|SELF_SIGNED|DEPTH_ZERO)/.test(code))
    return null;
  return new HowdahError("STORE_REFUSED", `A secure connection to ${server} could not be made (${code}).`, {
    remedy:
      "Check whether it speaks http or https. If its authority is your own, name it in NODE_EXTRA_CA_CERTS, here and on the workers.",
  });
}
