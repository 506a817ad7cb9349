import { setTimeout as sleep } from "node:timers/promises";
import { HowdahError, systemErrorCode } from "../../model/errors.ts";
import type { AttemptId, JobId } from "../../model/ids.ts";
import type { RunnerClusterInfo } from "../../protocol/messages.ts";
import type { RemoteMapOutputs } from "../../model/attempts/task-work.ts";
import { PeerClient, describeNetworkError, type PeerRequest } from "../../net/peer-client.ts";
import { RangeClient } from "../../net/range-client.ts";
import { tlsOptionsForCa, workerTlsName } from "../../net/tls-trust.ts";
import type { ShuffleReporter } from "../reporter.ts";
import type { HttpResponse } from "../../net/http-client.ts";

const RETRY_DELAY_MS = 500;
const MAX_POOLED_PEERS = 16;

/** Connections are kept for the runner's next reduce, since a TLS handshake costs more than a small partition does. */
const peerPool = new Map<string, PeerClient>();

interface ShuffleClientOptions {
  reporter: ShuffleReporter;
  /** Cancels every request, and closes the client. */
  signal: AbortSignal;
  /** Returns false once the tracker has declared that map's output lost. */
  isCurrent: (map: AttemptId) => boolean;
}

/** Requests map output from one other worker, with retries. */
export class ShuffleClient {
  readonly #source: RemoteMapOutputs;
  readonly #peer: PeerClient;
  readonly #isPeerPooled: boolean;
  readonly #rangeClient: RangeClient;
  readonly #retryTimeoutMs: number;
  readonly #reporter: ShuffleReporter;
  readonly #signal: AbortSignal;
  readonly #isCurrent: ShuffleClientOptions["isCurrent"];

  constructor(
    source: RemoteMapOutputs,
    { grant, authority }: RunnerClusterInfo,
    { reporter, signal, isCurrent }: ShuffleClientOptions,
  ) {
    const tls = authority ? tlsOptionsForCa(authority, workerTlsName(source.worker)) : {};
    this.#source = source;
    const name = `${source.worker} ${source.url}`;
    this.#peer = peerPool.get(name) ?? new PeerClient(source.url, grant.shuffleToken, tls);
    if (peerPool.size < MAX_POOLED_PEERS) peerPool.set(name, this.#peer);
    this.#isPeerPooled = peerPool.has(name);
    this.#rangeClient = new RangeClient(source.url, grant.shuffleToken, tls);
    this.#retryTimeoutMs = grant.patienceMs;
    this.#reporter = reporter;
    this.#signal = signal;
    this.#isCurrent = isCurrent;
    signal.addEventListener("abort", this.close);
  }

  readonly close = (): void => {
    this.#signal.removeEventListener("abort", this.close);
    if (!this.#isPeerPooled) this.#peer.close();
    this.#rangeClient.close();
  };

  request<T>(call: PeerRequest, read: (response: HttpResponse) => Promise<T>): Promise<T> {
    return this.#withRetries(this.#source.maps[0]!, async () =>
      read(await this.#peer.send({ ...call, signal: this.#signal })),
    );
  }

  readRange(job: JobId, map: AttemptId, offset: number, into: Buffer): Promise<void> {
    return this.#withRetries(map, () =>
      this.#rangeClient.get(`/v1/jobs/${job}/maps/${map}?offset=${offset}&length=${into.length}`, into),
    );
  }

  /**
   * Retries network errors until the tracker has had time to declare the worker lost. Failing sooner would count a
   * worker that is down as a failure of `map`.
   */
  async #withRetries<T>(map: AttemptId, call: () => Promise<T>): Promise<T> {
    const signal = this.#signal;
    let deadlineMs: number | undefined;
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (signal.aborted || isLocalDiskError(error)) throw error;
        deadlineMs ??= performance.now() + this.#retryTimeoutMs;
        if (error instanceof HowdahError || performance.now() > deadlineMs || !this.#isCurrent(map))
          throw this.#fetchFailedError(map, error);
      }
      this.#reporter.reportProgress();
      await sleep(RETRY_DELAY_MS, undefined, { signal });
    }
  }

  #fetchFailedError(map: AttemptId, error: unknown): HowdahError {
    const { worker, url } = this.#source;
    return new HowdahError(
      "FETCH_FAILED",
      `Map output could not be fetched from the worker ${worker}, at ${url}: ${describeNetworkError(error)}`,
      {
        remedy: "Check that workers can reach one another at the addresses that `howdah worker list` shows.",
        damagedMap: map,
      },
    );
  }
}

const isLocalDiskError = (error: unknown) => systemErrorCode(error) !== undefined && "path" in (error as Error);
