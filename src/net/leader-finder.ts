// Finds the leader among a cluster's trackers, whose addresses are given as a comma-separated list.

import { HowdahError } from "../model/errors.ts";
import { isTlsMismatch, PeerClient } from "./peer-client.ts";
import { resolveTrackerTls, type TlsOptions } from "./tls-trust.ts";

/** A tracker that stands by has this header in its answer to /healthz. */
export const STANDBY_HEADER = "howdah-standby";
/** A probe needs a time-out, because a paused tracker accepts connections and never answers. */
const LEADER_PROBE_TIMEOUT_MS = 3000;

export interface LeaderEndpoint {
  url: string;
  tls: TlsOptions;
}

export function standbyError(reason = "another tracker leads, or is about to"): HowdahError {
  return new HowdahError("UNAVAILABLE", `The tracker stands by: ${reason}.`, {
    remedy:
      "Give the addresses of all the trackers, as a comma list. If none leads, an administrator should check their database.",
    isStandby: true,
  });
}

export class LeaderFinder {
  readonly urls: string[];
  readonly #token: string;
  readonly #tlsByUrl = new Map<string, TlsOptions>();

  constructor({ url, token }: { url: string; token: string }) {
    this.urls = url.split(",");
    this.#token = token;
  }

  /** Probes all the trackers at once. A single tracker is assumed to be the leader, without a probe. */
  async findLeader(): Promise<LeaderEndpoint> {
    if (this.urls.length === 1) return this.#resolveEndpoint(this.urls[0]!);
    const probing = new AbortController();
    const timer = setTimeout(() => probing.abort(new Error("it did not answer")), LEADER_PROBE_TIMEOUT_MS);
    try {
      return await Promise.any(this.urls.map((url) => this.#probeLeader(url, probing.signal)));
    } catch (all) {
      const errors = (all as AggregateError).errors as unknown[];
      const isStandby = (error: unknown) => error instanceof HowdahError && error.internalFailure.isStandby;
      const mostSpecific =
        errors.find(isStandby) ?? errors.find((error) => error instanceof HowdahError || isTlsMismatch(error));
      throw mostSpecific ?? (probing.signal.aborted ? probing.signal.reason : errors[0]);
    } finally {
      clearTimeout(timer);
      probing.abort();
    }
  }

  async #probeLeader(url: string, signal: AbortSignal): Promise<LeaderEndpoint> {
    const leader = await this.#resolveEndpoint(url, signal);
    const peer = new PeerClient(url, this.#token, leader.tls);
    const { headers } = await peer.send({ path: "/healthz", signal }).finally(() => peer.close());
    if (headers[STANDBY_HEADER]) throw standbyError();
    return leader;
  }

  async #resolveEndpoint(url: string, signal?: AbortSignal): Promise<LeaderEndpoint> {
    const tls = this.#tlsByUrl.get(url) ?? (await resolveTrackerTls(url, this.#token, signal));
    this.#tlsByUrl.set(url, tls);
    return { url, tls };
  }
}
