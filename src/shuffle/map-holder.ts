import { setTimeout as sleep } from "node:timers/promises";
import type { IncomingMessage } from "node:http";
import { HowdahError, systemCode } from "../model/errors.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import type { ClusterFacts } from "../protocol/messages.ts";
import type { RemoteOutputs } from "../model/work.ts";
import { Peer, reasonOf, type Call } from "../net/peer.ts";
import { RangeClient } from "../net/range-client.ts";
import { trusting, workerIdentity } from "../net/trust.ts";
import type { Reporter } from "../runner/reporter.ts";

const RETRY_MS = 500;
const MAX_KEPT_PEERS = 16;

/** Connections wait here for the runner's next reduce, since a handshake costs more than a small partition. */
const keptPeers = new Map<string, Peer>();

interface Asker {
  reporter: Reporter;
  /** Ends every call. */
  signal: AbortSignal;
  isCurrent: (map: AttemptId) => boolean;
}

/** Another worker, which holds map output that a reduce needs. */
export class MapHolder {
  readonly #source: RemoteOutputs;
  readonly #peer: Peer;
  readonly #isPeerKept: boolean;
  readonly #ranges: RangeClient;
  readonly #patienceMs: number;
  readonly #reporter: Reporter;
  readonly #signal: AbortSignal;
  readonly #isCurrent: Asker["isCurrent"];

  constructor(source: RemoteOutputs, { grant, authority }: ClusterFacts, { reporter, signal, isCurrent }: Asker) {
    const tls = authority ? trusting(authority, workerIdentity(source.worker)) : {};
    this.#source = source;
    const name = `${source.worker} ${source.url}`;
    this.#peer = keptPeers.get(name) ?? new Peer(source.url, grant.shuffleToken, tls);
    if (keptPeers.size < MAX_KEPT_PEERS) keptPeers.set(name, this.#peer);
    this.#isPeerKept = keptPeers.has(name);
    this.#ranges = new RangeClient(source.url, grant.shuffleToken, tls);
    this.#patienceMs = grant.patienceMs;
    this.#reporter = reporter;
    this.#signal = signal;
    this.#isCurrent = isCurrent;
    signal.addEventListener("abort", this.close);
  }

  readonly close = (): void => {
    this.#signal.removeEventListener("abort", this.close);
    if (!this.#isPeerKept) this.#peer.close();
    this.#ranges.close();
  };

  ask<T>(call: Call, read: (response: IncomingMessage) => Promise<T>): Promise<T> {
    return this.#patiently(this.#source.maps[0]!, async () =>
      read(await this.#peer.send({ ...call, signal: this.#signal })),
    );
  }

  readRange(job: JobId, map: AttemptId, offset: number, into: Buffer): Promise<void> {
    return this.#patiently(map, () =>
      this.#ranges.get(`/v1/jobs/${job}/maps/${map}?offset=${offset}&length=${into.length}`, into),
    );
  }

  /** One that is down is waited for until the tracker has given it up, so that `map` is not charged for it. */
  async #patiently<T>(map: AttemptId, call: () => Promise<T>): Promise<T> {
    const signal = this.#signal;
    for (let deadline: number | undefined; ; await sleep(RETRY_MS, undefined, { signal })) {
      try {
        return await call();
      } catch (error) {
        if (signal.aborted || isOwnDisksFault(error)) throw error;
        deadline ??= performance.now() + this.#patienceMs;
        if (error instanceof HowdahError || performance.now() > deadline || !this.#isCurrent(map))
          throw this.#unreachable(map, error);
      }
      this.#reporter.touch();
    }
  }

  #unreachable(map: AttemptId, error: unknown): HowdahError {
    const { worker, url } = this.#source;
    return new HowdahError(
      "FETCH_FAILED",
      `Map output could not be fetched from the worker ${worker}, at ${url}: ${reasonOf(error)}`,
      {
        remedy: "Check that workers can reach one another at the addresses that `howdah worker list` shows.",
        damagedMap: map,
      },
    );
  }
}

const isOwnDisksFault = (error: unknown) => systemCode(error) !== undefined && "path" in (error as Error);
