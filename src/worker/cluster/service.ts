import { generateKeyPairSync } from "node:crypto";
import { hostname } from "node:os";
import { DEFAULT_STALL_MS, DEFAULT_TRANSFERS, DependencyCache, type CacheOptions } from "../../cache/cache.ts";
import { API_ROOT } from "../../protocol/api.ts";
import { badOption, messageOf } from "../../model/errors.ts";
import { jobOf, type AttemptId } from "../../model/ids.ts";
import { DEFAULT_CACHE_BYTES, DEFAULT_GRACE_MS } from "../../model/limits.ts";
import {
  LINK_VERSION,
  type CacheHint,
  type Credentials,
  type Health,
  type Hello,
  type Holdings,
} from "../../protocol/link.ts";
import type { LogStream, Order, Report } from "../../protocol/messages.ts";
import type { Position } from "../../model/position.ts";
import type { Resources, StagedFile } from "../../model/spec.ts";
import type { Grant, Job } from "../../model/work.ts";
import { hostOf, isLoopback, ownAddresses, urlFor, type Address } from "../../net/addresses.ts";

import { hashOfSecret, newSecret } from "../../net/secrets.ts";
import type { TlsOptions } from "../../net/trust.ts";
import { isRoot } from "../../system/accounts.ts";
import type { Log } from "../../system/log.ts";
import { PositionFile } from "../../system/position-file.ts";
import { advanceRetentionClock } from "../../system/retention-file.ts";

import { allowedEnvironment } from "../environment.ts";
import type { Tenancy } from "../job-site.ts";
import { Worker } from "../worker.ts";
import { DiskWatch } from "./disk-watch.ts";
import { openWorkerFolder, type WorkerFolder } from "./folder.ts";
import { handOverLeftovers } from "./leftover-logs.ts";
import { AttemptLogs } from "./logs.ts";
import { WorkerServer } from "./server.ts";
import { accountFor } from "./tenancy.ts";
import { TrackerLink, type LinkOwner } from "./tracker-link.ts";

const SPARE_RUNNERS = 2;
/** Beyond one for each slot. */
const EXTRA_IDLE_RUNNERS = 2;
const SHORT_SWEEP_GAP_MS = 5000;
const LONGEST_SWEEP_GAP_MS = 10 * 60_000;

export interface WorkerOptions {
  tracker: { url: string; token: string };
  directory: string;
  /** By default the host's, with a suffix that stays the same for this folder. */
  name: string | null;
  /** Without the GPUs. */
  resources: Resources;
  gpus: string[];
  rack: string | null;
  /** Where others reach it. By default, the address from which it reaches the tracker. */
  advertise: Address | null;
  /** 0 for any. */
  shufflePort: number;
  sharedAccount: boolean;
  cache: Partial<Pick<CacheOptions, "budgetBytes" | "maxTransfers" | "stallMs">>;
  minFreeBytes: number | null;
  log: Log;
  onJoined: () => void;
  /** With each of the tracker's heartbeats. */
  onHeard?: () => void;
}

/** Serves a tracker until the signal fires, or until the tracker refuses this worker. */
export async function serveAsWorker(options: WorkerOptions, signal: AbortSignal): Promise<void> {
  const folder = await openWorkerFolder(options.directory);
  try {
    if (!signal.aborted) await new ClusterWorker(options, folder).run(signal);
  } finally {
    folder.unlock();
  }
}

/** A worker, with all that it needs to be part of a cluster. */
class ClusterWorker implements LinkOwner {
  readonly #options: WorkerOptions;
  readonly #folder: WorkerFolder;
  readonly #name: string;
  readonly #worker: Worker;
  readonly #logs: AttemptLogs;
  readonly #server: WorkerServer;
  readonly #link: TrackerLink;
  readonly #disk: DiskWatch;
  readonly #position: PositionFile;
  readonly #grants = new Map<string, Grant>();
  readonly #session = newSecret();
  /** The private key never leaves this process. */
  readonly #keys = generateKeyPairSync("ec", {
    namedCurve: "P-256",
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  #url: Promise<string> | undefined;
  #cache!: DependencyCache;
  /** What its tracker is known by, if by a certificate of the cluster's own. */
  #trackerAuthority: string | null = null;
  #credentials: Credentials | undefined;
  #sweptAtMs = -Infinity;

  constructor(options: WorkerOptions, folder: WorkerFolder) {
    this.#options = options;
    this.#folder = folder;
    this.#position = new PositionFile(folder.position);
    this.#name = options.name ?? defaultName(folder.identity);
    this.#logs = new AttemptLogs(folder.logs);
    this.#link = new TrackerLink(options.tracker, this, options.log);
    this.#worker = new Worker({
      directory: folder.work,
      runners: { spares: SPARE_RUNNERS, idle: options.resources.cpus! + EXTRA_IDLE_RUNNERS },
      capacity: this.#capacity,
      gpus: options.gpus,
      tag: folder.tag,
      graceMs: DEFAULT_GRACE_MS.cluster,
      report: (report) => this.#report(report),
      tenancyFor: (job, grant) => this.#tenancyFor(job, grant!),
      openCache: (guard) => this.#openCache(guard),
    });
    this.#disk = new DiskWatch(folder.root, options.minFreeBytes, {
      makeRoom: (bytes) => this.#cache.inspector.shed(bytes),
      troubleChanged: (trouble) => {
        if (trouble === null) options.log.info("there is room on the disk again, so this worker takes work");
        else options.log.warn({ reason: trouble }, "this worker is short of disk, and takes no work");
        this.#link.beat();
      },
    });
    this.#server = new WorkerServer(this.#isSecure, {
      proofOfIdentity: hashOfSecret(this.#session),
      logs: this.#logs,
      cache: () => this.#cache.inspector,
      trackerToken: () => this.#credentials?.trackerToken,
      shuffleOf: (job) => {
        const token = this.#grants.get(job)?.shuffleToken;
        return token === undefined ? undefined : { token, folder: this.#worker.mapOutputsOf(job) };
      },
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { log, sharedAccount } = this.#options;
    const whose = sharedAccount ? "of every user who has no account of their own" : "of the first administrator";
    if (isRoot()) log.warn(`this worker is root, and the tasks ${whose} will run as root`);
    let leftoversHandedOver = Promise.resolve();
    signal.addEventListener("abort", () => void this.#link.stop(leftoversHandedOver));
    if (isRoot() && this.#folder.isExposed)
      log.warn("other accounts may write to this worker's folder, and so could mislead it");
    try {
      this.#cache = await this.#worker.cache();
      await this.#disk.watch();
      // Leftover logs are listed before any attempt runs, so that none of them is still being written.
      leftoversHandedOver = handOverLeftovers(await this.#logs.list(), this.#logs, this.#link);
      await this.#link.run();
    } finally {
      this.#disk.stop();
      this.#link.leave();
      this.#position.close();
      this.#server.close();
      await this.#worker.close();
    }
  }

  async introduce(localAddress: string, tls: TlsOptions): Promise<Hello> {
    const { rack } = this.#options;
    this.#trackerAuthority = typeof tls.ca === "string" ? tls.ca : null;
    const url = await (this.#url ??= this.#listen(localAddress));
    const secrets = { identity: this.#folder.identity, session: this.#session };
    return {
      kind: "hello",
      version: LINK_VERSION,
      name: this.#name,
      url,
      host: hostname(),
      capacity: this.#capacity,
      rack,
      publicKey: this.#keys.publicKey,
      seen: this.#position.read() ?? undefined,
      ...secrets,
    };
  }

  accept(credentials: Credentials): void {
    this.#credentials = credentials;
    const { tls } = credentials;
    if (tls) this.#server.certify(this.#keys.privateKey, tls.certificate);
  }

  holdings(): Holdings & { hints: CacheHint[] } {
    return { ...this.#worker.holdings(), hints: this.#cache.inspector.hints() };
  }

  health(): Health {
    return { trouble: this.#disk.trouble, cache: this.#cache.inspector.stats() };
  }

  obey(order: Order): void {
    if (order.kind === "open") this.#grants.set(order.job.id, order.grant!);
    if (order.kind === "release" && this.#grants.delete(order.job)) void this.#logs.jobEnded(order.job);
    this.#worker.obey(order);
  }

  removeLogs(attempt: AttemptId, sizes: Record<LogStream, number>): void {
    this.#logs
      .remove(attempt, sizes, (job) => this.#grants.has(job))
      .catch((error: unknown) =>
        this.#options.log.warn({ attempt, reason: messageOf(error) }, "a log could not be removed"),
      );
  }

  notePosition(position: Position): void {
    this.#position.write(position);
  }

  heardFromTracker({ keepLogsMs, hasJoined }: { keepLogsMs: number; hasJoined: boolean }): void {
    const { log, onJoined } = this.#options;
    this.#options.onHeard?.();
    if (hasJoined) {
      log.info({ tracker: this.#link.url, worker: this.#name }, "joined");
      onJoined();
    }
    if (
      performance.now() - this.#sweptAtMs <
      Math.min(keepLogsMs, this.#disk.trouble ? SHORT_SWEEP_GAP_MS : LONGEST_SWEEP_GAP_MS)
    )
      return;
    this.#sweptAtMs = performance.now();
    const clock = advanceRetentionClock(this.#folder.clock, Date.now());
    this.#logs
      .sweep(clock.cutoff(keepLogsMs), (job) => this.#grants.has(job))
      .catch((error: unknown) => log.warn({ reason: messageOf(error) }, "old logs could not be removed"));
  }

  get #capacity(): Resources {
    const { resources, gpus } = this.#options;
    return gpus.length > 0 ? { ...resources, gpus: gpus.length } : resources;
  }

  get #isSecure(): boolean {
    return this.#options.tracker.url.startsWith("https:");
  }

  async #listen(localAddress: string): Promise<string> {
    const { advertise, shufflePort } = this.#options;
    const trackerHost = hostOf(this.#link.url);
    // Debian points a machine's own name at loopback. Then the tracker is here, and others know this machine by its name.
    const ownHost =
      this.#isSecure && isLoopback(localAddress) && !isLoopback(trackerHost) ? trackerHost : localAddress;
    const host = advertise?.host ?? ownHost;
    if (!this.#isSecure && !isLoopback(host) && isLoopback(trackerHost)) {
      throw badOption(
        `Map output would be served at ${host} without TLS, since the tracker has none.`,
        "Leave --advertise out, or start the tracker with --tls.",
      );
    }
    // A name, or the outside of a NAT, may lead to any of this machine's addresses.
    const isOwn = isLoopback(host) || ownAddresses().includes(host);
    const everywhere = localAddress.includes(":") ? "::" : "0.0.0.0";
    const port = await this.#server.listen(isOwn ? host : everywhere, shufflePort || (advertise?.port ?? 0));
    return urlFor(this.#isSecure, host, advertise?.port || port);
  }

  async #tenancyFor({ id, user }: Job, grant: Grant): Promise<Tenancy> {
    const [worker, link, { sharedAccount }] = [this.#name, this.#link, this.#options];
    const account = await accountFor(user, grant, { worker, sharedAccount, directory: this.#folder.root });
    const cluster = {
      worker,
      grant,
      authority: this.#credentials?.tls?.authority ?? null,
      minFreeBytes: this.#disk.minFreeBytes,
    };
    const routeTo = ({ sha256 }: StagedFile) => ({
      // A download asks for its route at each try, and so follows the leader.
      get url() {
        return `${link.url}${API_ROOT}/worker/jobs/${id}/files/${sha256}`;
      },
      authorization: `Bearer ${this.#session}`,
      tracker: { authority: this.#trackerAuthority },
    });
    return {
      account,
      cluster,
      commandOutputs: this.#logs.stdoutFolderOf(id),
      publicPrefixes: grant.publicPrefixes,
      cacheOwner: grant.cacheOwner,
      routeTo,
    };
  }

  #openCache(guard: CacheOptions["guard"]): Promise<DependencyCache> {
    const {
      budgetBytes = DEFAULT_CACHE_BYTES,
      maxTransfers = DEFAULT_TRANSFERS,
      stallMs = DEFAULT_STALL_MS,
    } = this.#options.cache;
    return DependencyCache.open({
      directory: this.#folder.cache,
      avoid: [this.#folder.root],
      budgetBytes,
      maxTransfers,
      stallMs,
      environment: allowedEnvironment(),
      guard,
      log: this.#options.log,
      onHint: (...hint) => this.#link.tellCached(hint),
    });
  }

  #report(report: Report): void {
    const { attempt, news } = report;
    if (news.kind === "stderr") {
      const maxBytes = this.#grants.get(jobOf(attempt))?.maxLogBytes;
      if (maxBytes !== undefined) this.#logs.appendStderr(attempt, Buffer.from(news.bytes, "latin1"), maxBytes);
      return;
    }
    const logBytes = this.#logs.sizesOf(attempt);
    if (news.kind !== "ended") return this.#link.report({ ...report, logBytes });
    this.#link.report({ ...report, logBytes }, this.#logs.smallContentsOf(attempt, logBytes));
    this.#logs.close(attempt);
    const failure = news.outcome.kind === "failed" ? news.outcome.failure.code : undefined;
    this.#options.log[failure ? "info" : "debug"](
      { attempt, outcome: news.outcome.kind, failure },
      "attempt ended",
    );
  }
}

function defaultName(identity: string): string {
  const host = /[a-z\d][\w-]{0,50}/i.exec(hostname())?.[0] ?? "worker";
  return `${host}-${hashOfSecret(identity).slice(-4)}`;
}
