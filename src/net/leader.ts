// A cluster's address is a comma list of its trackers', of which one leads.

import { HowdahError } from "../model/errors.ts";
import { isTlsMismatch, Peer } from "./peer.ts";
import { trackerTrust, type TlsOptions } from "./trust.ts";

/** A tracker that stands by has this header in its answer to /healthz. */
export const STANDBY_HEADER = "howdah-standby";
/** A tracker that is paused takes connections, and never answers. */
const ASKING_MS = 3000;

export interface Leader {
  url: string;
  tls: TlsOptions;
}

export function standingBy(reason = "another tracker leads, or is about to"): HowdahError {
  return new HowdahError("UNAVAILABLE", `The tracker stands by: ${reason}.`, {
    remedy:
      "Give the addresses of all the trackers, as a comma list. If none leads, an administrator should check their database.",
    isStandby: true,
  });
}

export class Trackers {
  readonly urls: string[];
  readonly #token: string;
  readonly #trusts = new Map<string, TlsOptions>();

  constructor({ url, token }: { url: string; token: string }) {
    this.urls = url.split(",");
    this.#token = token;
  }

  /** Asks them all at once. The only one is taken on trust. */
  async findLeader(): Promise<Leader> {
    if (this.urls.length === 1) return this.#trust(this.urls[0]!);
    const asking = new AbortController();
    const timer = setTimeout(() => asking.abort(new Error("it did not answer")), ASKING_MS);
    try {
      return await Promise.any(this.urls.map((url) => this.#askIfLeader(url, asking.signal)));
    } catch (all) {
      const errors = (all as AggregateError).errors as unknown[];
      const isStandby = (error: unknown) => error instanceof HowdahError && error.failure.isStandby;
      const telling =
        errors.find(isStandby) ?? errors.find((error) => error instanceof HowdahError || isTlsMismatch(error));
      throw telling ?? (asking.signal.aborted ? asking.signal.reason : errors[0]);
    } finally {
      clearTimeout(timer);
      asking.abort();
    }
  }

  async #askIfLeader(url: string, signal: AbortSignal): Promise<Leader> {
    const leader = await this.#trust(url, signal);
    const peer = new Peer(url, this.#token, leader.tls);
    const { headers } = await peer
      .send({ path: "/healthz", signal })
      .then((answer) => answer.on("error", () => {}))
      .finally(() => peer.close());
    if (headers[STANDBY_HEADER]) throw standingBy();
    return leader;
  }

  async #trust(url: string, signal?: AbortSignal): Promise<Leader> {
    const tls = this.#trusts.get(url) ?? (await trackerTrust(url, this.#token, signal));
    this.#trusts.set(url, tls);
    return { url, tls };
  }
}
