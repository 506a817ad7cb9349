import { generateKeyPairSync } from "node:crypto";
import { hostname } from "node:os";
import { DEFAULT_STALL_MS, DEFAULT_MAX_TRANSFERS, DependencyCache, type CacheOptions } from "../../cache/cache.ts";
import { API_ROOT } from "../../protocol/api.ts";
import { errorMessage } from "../../model/errors.ts";
import { jobIdOfAttempt, type AttemptId } from "../../model/ids.ts";
import { DEFAULT_CACHE_BYTES, DEFAULT_GRACE_MS } from "../../model/limits.ts";
import { LINK_VERSION, type CacheHint, type CredentialsMessage } from "../../protocol/worker-link.ts";
import type { WorkerHealth, HelloMessage, WorkerInventory } from "../../protocol/schemas/worker-link.ts";
import type { LogStream, WorkerCommand, AttemptReport } from "../../protocol/messages.ts";
import type { DatabasePosition } from "../../model/database-position.ts";
import type { Resources, StagedFile } from "../../model/spec.ts";
import type { JobGrant, SubmittedJob } from "../../model/attempts/task-work.ts";
import type { HostPort } from "../../net/addresses.ts";
import { hashSecret, generateSecret } from "../../net/secrets.ts";
import type { TlsOptions } from "../../net/tls-trust.ts";
import { isRoot } from "../../system/accounts.ts";
import type { Log } from "../../system/log.ts";
import { DatabasePositionFile } from "../../system/database-position-file.ts";
import { advanceRetentionClock } from "../../system/retention-clock-file.ts";
import { assertDefined } from "../../util/assert.ts";
import { inheritedTaskEnvironment } from "../environment.ts";
import type { JobTenancy } from "../jobs/job-context.ts";
import { Worker } from "../worker.ts";
import { DiskMonitor } from "./disk-monitor.ts";
import { openWorkerFolder, type WorkerFolder } from "./folder.ts";
import { handOverOrphanedLogs } from "./orphaned-logs.ts";
import { WorkerLogStore } from "./log-store.ts";
import { LogSweeper } from "./log-sweeper.ts";
import { WorkerServer } from "./server.ts";
import { chooseServerAddress } from "./server-address.ts";
import { resolveTaskAccount } from "./task-account.ts";
import { TrackerLink, type TrackerLinkHandler } from "./tracker-link.ts";

const SPARE_RUNNERS = 2;
/** How many idle runners are kept beyond one for each slot. */
const EXTRA_IDLE_RUNNERS = 2;
const LOW_DISK_SWEEP_INTERVAL_MS = 5000;
const MAX_SWEEP_INTERVAL_MS = 10 * 60_000;

export interface ClusterWorkerOptions {
  tracker: { url: string; token: string };
  directory: string;
  /** By default the host's name, with a suffix that stays the same for this folder. */
  name: string | null;
  /** The resources on offer, apart from GPUs. */
  resources: Resources;
  gpus: string[];
  rack: string | null;
  /** Where others reach the worker. By default, the address from which the worker reaches the tracker. */
  advertise: HostPort | null;
  /** 0 for any free port. */
  shufflePort: number;
  sharedAccount: boolean;
  cache: Partial<Pick<CacheOptions, "budgetBytes" | "maxTransfers" | "stallMs">>;
  minFreeBytes: number | null;
  log: Log;
  onJoined: () => void;
  /** Called with each of the tracker's heartbeats. */
  onTrackerHeartbeat?: () => void;
}

/** Serves a tracker until the signal fires, or until the tracker refuses this worker. */
export async function runClusterWorker(options: ClusterWorkerOptions, signal: AbortSignal): Promise<void> {
  const folder = await openWorkerFolder(options.directory);
  try {
    if (!signal.aborted) await new ClusterWorker(options, folder).run(signal);
  } finally {
    folder.unlock();
  }
}

/** Connects a `Worker` to what a cluster needs: the tracker link, the HTTP server, logs and the disk monitor. */
class ClusterWorker implements TrackerLinkHandler {
  readonly #options: ClusterWorkerOptions;
  readonly #folder: WorkerFolder;
  readonly #name: string;
  readonly #worker: Worker;
  readonly #logs: WorkerLogStore;
  readonly #logSweeper: LogSweeper;
  readonly #server: WorkerServer;
  readonly #link: TrackerLink;
  readonly #diskMonitor: DiskMonitor;
  readonly #positionFile: DatabasePositionFile;
  /** The grants of the jobs that are open on this worker. */
  readonly #grants = new Map<string, JobGrant>();
  readonly #sessionSecret = generateSecret();
  /** The private key never leaves this process. */
  readonly #keys = generateKeyPairSync("ec", {
    namedCurve: "P-256",
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  #url: Promise<string> | undefined;
  /** Set by `run`, before anything that uses the cache starts. */
  #cache!: DependencyCache;
  /** The cluster's own certificate authority, if the tracker is verified with that. */
  #trackerAuthority: string | null = null;
  #credentials: CredentialsMessage | undefined;
  #sweptAtMs = -Infinity;

  constructor(options: ClusterWorkerOptions, folder: WorkerFolder) {
    this.#options = options;
    this.#folder = folder;
    this.#positionFile = new DatabasePositionFile(folder.positionPath);
    this.#name = options.name ?? defaultName(folder.identity);
    this.#logs = new WorkerLogStore(folder.logs);
    this.#logSweeper = new LogSweeper(folder.logs);
    this.#link = new TrackerLink(options.tracker, this, options.log);
    this.#worker = new Worker({
      directory: folder.work,
      runners: {
        spares: SPARE_RUNNERS,
        idle: assertDefined(options.resources.cpus, "a worker has CPUs") + EXTRA_IDLE_RUNNERS,
      },
      capacity: this.#capacity,
      gpus: options.gpus,
      tag: folder.tag,
      graceMs: DEFAULT_GRACE_MS.cluster,
      report: (report) => this.#report(report),
      resolveTenancy: (job, grant) => this.#resolveTenancy(job, grant),
      openCache: (guard) => this.#openCache(guard),
    });
    this.#diskMonitor = new DiskMonitor(folder.root, options.minFreeBytes, {
      reclaimSpace: (bytes) => this.#cache.inspector.reclaim(bytes),
      onProblemChanged: (problem) => {
        if (problem === null) options.log.info("there is room on the disk again, so this worker takes work");
        else options.log.warn({ reason: problem }, "this worker is short of disk, and takes no work");
        this.#link.sendHeartbeat();
      },
    });
    this.#server = new WorkerServer(this.#isSecure, {
      proofOfIdentity: hashSecret(this.#sessionSecret),
      logs: this.#logs,
      cache: () => this.#cache.inspector,
      trackerToken: () => this.#credentials?.trackerToken,
      findShuffleSource: (job) => {
        const token = this.#grants.get(job)?.shuffleToken;
        return token === undefined ? undefined : { token, folder: this.#worker.mapOutputFolderOf(job) };
      },
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { log, sharedAccount } = this.#options;
    const whose = sharedAccount ? "of every user who has no account of their own" : "of the first administrator";
    if (isRoot()) log.warn(`this worker is root, and the tasks ${whose} will run as root`);
    let orphanedLogsHandedOver = Promise.resolve();
    signal.addEventListener("abort", () => void this.#link.stop(orphanedLogsHandedOver));
    if (isRoot() && this.#folder.isWritableByOthers)
      log.warn("other accounts may write to this worker's folder, and so could mislead it");
    try {
      this.#cache = await this.#worker.cache();
      await this.#diskMonitor.poll();
      // Orphaned logs are listed before any attempt runs, so that none of them is still being written.
      orphanedLogsHandedOver = handOverOrphanedLogs(await this.#logs.list(), this.#logs, this.#link);
      await this.#link.run();
    } finally {
      this.#diskMonitor.stop();
      this.#link.leave();
      this.#positionFile.close();
      this.#server.close();
      await this.#worker.close();
    }
  }

  async createHello(localAddress: string, tls: TlsOptions): Promise<HelloMessage> {
    const { rack } = this.#options;
    this.#trackerAuthority = typeof tls.ca === "string" ? tls.ca : null;
    this.#url ??= this.#listen(localAddress);
    const url = await this.#url;
    const secrets = { identity: this.#folder.identity, session: this.#sessionSecret };
    return {
      kind: "hello",
      version: LINK_VERSION,
      name: this.#name,
      url,
      host: hostname(),
      capacity: this.#capacity,
      rack,
      publicKey: this.#keys.publicKey,
      lastSeenPosition: this.#positionFile.read() ?? undefined,
      ...secrets,
    };
  }

  acceptCredentials(credentials: CredentialsMessage): void {
    this.#credentials = credentials;
    const { tls } = credentials;
    if (tls) this.#server.setCertificate(this.#keys.privateKey, tls.certificate);
  }

  inventory(): WorkerInventory & { hints: CacheHint[] } {
    return { ...this.#worker.inventory(), hints: this.#cache.inspector.hints() };
  }

  health(): WorkerHealth {
    return { unhealthyReason: this.#diskMonitor.problem, cache: this.#cache.inspector.stats() };
  }

  handleCommand(command: WorkerCommand): void {
    if (command.kind === "open" && command.grant) this.#grants.set(command.job.id, command.grant);
    if (command.kind === "release" && this.#grants.has(command.job)) {
      this.#grants.delete(command.job);
      void this.#logs.markJobEnded(command.job);
    }
    this.#worker.handleCommand(command);
  }

  removeLogs(attempt: AttemptId, sizes: Record<LogStream, number>): void {
    this.#logs
      .remove(attempt, sizes, (job) => this.#grants.has(job))
      .catch((error: unknown) =>
        this.#options.log.warn({ attempt, reason: errorMessage(error) }, "a log could not be removed"),
      );
  }

  recordPosition(position: DatabasePosition): void {
    this.#positionFile.write(position);
  }

  onTrackerHeartbeat({ keepLogsMs, hasJoined }: { keepLogsMs: number; hasJoined: boolean }): void {
    const { log, onJoined } = this.#options;
    this.#options.onTrackerHeartbeat?.();
    if (hasJoined) {
      log.info({ tracker: this.#link.url, worker: this.#name }, "joined");
      onJoined();
    }
    this.#sweepLogsIfDue(keepLogsMs);
  }

  #sweepLogsIfDue(keepLogsMs: number): void {
    const { log } = this.#options;
    const intervalMs = this.#diskMonitor.problem ? LOW_DISK_SWEEP_INTERVAL_MS : MAX_SWEEP_INTERVAL_MS;
    if (performance.now() - this.#sweptAtMs < Math.min(keepLogsMs, intervalMs)) return;
    this.#sweptAtMs = performance.now();
    const clock = advanceRetentionClock(this.#folder.retentionClockPath, Date.now());
    this.#logSweeper
      .sweep(clock.cutoffMs(keepLogsMs), (job) => this.#grants.has(job))
      .catch((error: unknown) => log.warn({ reason: errorMessage(error) }, "old logs could not be removed"));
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
    const trackerUrl = this.#link.url;
    const address = chooseServerAddress({
      trackerUrl,
      isSecure: this.#isSecure,
      localAddress,
      advertise,
      shufflePort,
    });
    const port = await this.#server.listen(address.listenHost, address.listenPort);
    return address.advertisedUrl(port);
  }

  async #resolveTenancy({ id, user }: SubmittedJob, sentGrant: JobGrant | undefined): Promise<JobTenancy> {
    const grant = assertDefined(sentGrant, "a cluster's tracker opens a job with a grant");
    const worker = this.#name;
    const link = this.#link;
    const { sharedAccount } = this.#options;
    const account = await resolveTaskAccount(user, grant, { worker, sharedAccount, directory: this.#folder.root });
    const cluster = {
      worker,
      grant,
      authority: this.#credentials?.tls?.authority ?? null,
      minFreeBytes: this.#diskMonitor.minFreeBytes,
    };
    const routeTo = ({ sha256 }: StagedFile) => ({
      // A download asks for its route at each try, and so follows the leader.
      get url() {
        return `${link.url}${API_ROOT}/worker/jobs/${id}/files/${sha256}`;
      },
      authorization: `Bearer ${this.#sessionSecret}`,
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
      maxTransfers = DEFAULT_MAX_TRANSFERS,
      stallMs = DEFAULT_STALL_MS,
    } = this.#options.cache;
    return DependencyCache.open({
      directory: this.#folder.cache,
      avoid: [this.#folder.root],
      budgetBytes,
      maxTransfers,
      stallMs,
      environment: inheritedTaskEnvironment(),
      guard,
      log: this.#options.log,
      onHint: (...hint) => this.#link.sendCacheHint(hint),
    });
  }

  #report(report: AttemptReport): void {
    const { attempt, event } = report;
    if (event.kind === "stderr") {
      const maxBytes = this.#grants.get(jobIdOfAttempt(attempt))?.maxLogBytes;
      if (maxBytes !== undefined) this.#logs.appendStderr(attempt, Buffer.from(event.bytes, "latin1"), maxBytes);
      return;
    }
    const logBytes = this.#logs.readSizes(attempt);
    if (event.kind !== "ended") return this.#link.report({ ...report, logBytes });
    this.#link.report({ ...report, logBytes }, this.#logs.readInlineLogs(attempt, logBytes));
    this.#logs.close(attempt);
    const failure = event.outcome.kind === "failed" ? event.outcome.failure.code : undefined;
    const level = failure ? "info" : "debug";
    this.#options.log[level]({ attempt, outcome: event.outcome.kind, failure }, "attempt ended");
  }
}

function defaultName(identity: string): string {
  const host = /[a-z\d][\w-]{0,50}/i.exec(hostname())?.[0] ?? "worker";
  return `${host}-${hashSecret(identity).slice(-4)}`;
}
