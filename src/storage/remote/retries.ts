import { setTimeout as sleep } from "node:timers/promises";
import { HowdahError, messageOf, systemCode } from "../../model/errors.ts";
import { formatDuration } from "../../util/text.ts";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 10_000;

export interface Patience {
  /** How long to keep trying a store that fails. */
  retryMs: number;
  /** How long one request may be silent. */
  stallMs: number;
  /** How long after its check a commit's delete on S3 is valid, in whole seconds. */
  deleteLifeMs: number;
  onRetry(reason: string): void;
}

/** Long enough for a NameNode's fail-over. */
export const USUAL_PATIENCE: Patience = { retryMs: 60_000, stallMs: 60_000, deleteLifeMs: 10_000, onRetry() {} };

/** A refusal that another try may better, with the error to give if none does. */
export class Passing extends Error {
  readonly atLast: HowdahError | undefined;

  constructor(reason: string, atLast?: HowdahError) {
    super(reason);
    this.atLast = atLast;
  }
}

/** Spaces the tries of one request. A `HowdahError` is final, and anything else is the network's doing. */
export class Backoff {
  readonly #path: string;
  readonly #patience: Patience;
  #failures = 0;
  #firstAtMs = 0;

  constructor(path: string, patience: Patience) {
    this.#path = path;
    this.#patience = patience;
  }

  /** Only tries that bring nothing count. */
  madeProgress(): void {
    this.#failures = 0;
  }

  /** Rejects if there should be no other try. */
  async pause(error: unknown): Promise<void> {
    if (error instanceof HowdahError) throw error;
    if (this.#failures++ === 0) this.#firstAtMs = performance.now();
    const { retryMs } = this.#patience;
    const leftMs = this.#firstAtMs + retryMs - performance.now();
    const reason = (systemCode(error) ?? messageOf(error)).replace(/\.$/, "");
    if (leftMs <= 0) {
      if (error instanceof Passing && error.atLast) throw error.atLast;
      const tried = retryMs > 0 ? ` in ${formatDuration(retryMs)} of trying` : "";
      throw new HowdahError("STORE_UNAVAILABLE", `${this.#path} could not be reached${tried}: ${reason}.`, {
        remedy: "Check the store's address, that it is up, and that this machine and the workers can reach it.",
      });
    }
    this.#patience.onRetry(reason);
    const spacedMs = Math.min(FIRST_PAUSE_MS * 2 ** (this.#failures - 1), LONGEST_PAUSE_MS);
    await sleep(Math.min(spacedMs * (0.5 + Math.random() / 2), leftMs));
  }
}

export async function retrying<T>(path: string, patience: Patience, request: () => Promise<T>): Promise<T> {
  for (const backoff = new Backoff(path, patience); ;) {
    try {
      return await request();
    } catch (error) {
      await backoff.pause(error);
    }
  }
}

export function untrusted(server: string, error: unknown): HowdahError | null {
  const code = systemCode(error) ?? "";
  if (!/^(ERR_TLS_CERT|ERR_SSL_WRONG_VERSION|EPROTO$|CERT_|UNABLE_TO_|SELF_SIGNED|DEPTH_ZERO)/.test(code))
    return null;
  return new HowdahError("STORE_REFUSED", `A secure connection to ${server} could not be made (${code}).`, {
    remedy:
      "Check whether it speaks http or https. If its authority is your own, name it in NODE_EXTRA_CA_CERTS, here and on the workers.",
  });
}
