import { setMaxListeners } from "node:events";
import type { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import type { WebSocket } from "ws";
import type { JobGrant, SubmittedJob, AttemptOutcome } from "../../model/attempts/task-work.ts";
import { hasErrorCode, HowdahError, howdahError, toFailure } from "../../model/errors.ts";
import { jobIdOfAttempt, type AttemptId } from "../../model/ids.ts";
import { hostOf, isLoopback } from "../../net/addresses.ts";
import { describeNetworkError } from "../../net/peer-client.ts";
import { hashSecret } from "../../net/secrets.ts";
import type { InlineLogs } from "../../protocol/log-batch.ts";
import type { LogStream, WorkerCommand, AttemptReport } from "../../protocol/messages.ts";
import type {
  HelloMessage,
  ReadyMessage,
  WorkerToTrackerMessage,
  WorkerHealth,
} from "../../protocol/schemas/worker-link.ts";
import type { ReportWithLogs, TrackerMessageBody } from "../../protocol/worker-link.ts";
import type { Log } from "../../system/log.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { assertDefined } from "../../util/assert.ts";
import { auditEntry, type Actor } from "../auth/audit.ts";
import type { CertificateAuthority } from "../auth/certificate-authority.ts";
import type { UserStore } from "../auth/user-store.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { databasePositionOf } from "../db/terms.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { TrackerEndpoint } from "../endpoint.ts";
import type { LiveJobRegistry } from "../jobs/live-jobs.ts";
import type { LogCollector } from "../logs/collector.ts";
import type { WorkerPeers } from "../workers/peers.ts";
import type { WorkerChannel } from "../workers/registered-worker.ts";
import { workerLostFailure, type WorkerRegistry } from "../workers/registry.ts";
import type { RefusalDeduplicator } from "./refusal-deduplicator.ts";
import {
  parseJson,
  claimedIdentityOf,
  validateMessage,
  malformedMessageError,
  validateAttemptEvent,
} from "./validation.ts";

export interface WorkerConnectionDependencies {
  log: Log;
  database: TrackerDatabase;
  settings: SettingsFile;
  endpoint: TrackerEndpoint;
  authority: CertificateAuthority;
  users: UserStore;
  tracker: Tracker;
  workers: WorkerRegistry;
  peers: WorkerPeers;
  liveJobs: LiveJobRegistry;
  logCollector: LogCollector;
  refusals: RefusalDeduplicator;
  grantFor: (job: SubmittedJob) => JobGrant;
}

/** A WebSocket that was opened with a worker's token. */
export interface AcceptedSocket {
  socket: WebSocket;
  /** The stream under the WebSocket. */
  rawSocket: Writable;
  actor: Actor;
  token: string;
}

const JOIN_TIMEOUT_MS = 30_000;
const PROBE_TIMEOUT_MS = 5000;
/** A connection is closed at this age, so that its worker reconnects and gets a new certificate before expiry. */
const MAX_CONNECTION_AGE_MS = 30 * 86_400_000;
/** A connection is also closed if the clock goes back this far, since the worker's certificate may not be valid yet. */
const MIN_CONNECTION_AGE_MS = -3_600_000;

const SHUTDOWN_REASON = "was shut down";

/** The tracker's end of one worker's connection. src/protocol/worker-link.ts describes the conversation. */
export class WorkerConnection implements WorkerChannel {
  readonly #socket: WebSocket;
  readonly #rawSocket: Writable;
  readonly #actor: Actor;
  readonly #token: string;
  readonly #deps: WorkerConnectionDependencies;
  readonly #openedAtMs = Date.now();
  readonly #joinTimer = setTimeout(() => this.close(), JOIN_TIMEOUT_MS).unref();
  readonly #closing = new AbortController();
  /** A hello makes the connection `introduced`, and a `ready` message makes it `probed` until the worker has joined. */
  #stage: "new" | "introduced" | "probed" | "joined" | "closed" = "new";
  #hello: HelloMessage | undefined;
  #isWorkerStopping = false;
  /** Who the worker says that it is, which the record of a refusal needs even if the hello is invalid. */
  #claimedIdentity: { name: string; session: string | null } = { name: "", session: null };

  constructor({ socket, rawSocket, actor, token }: AcceptedSocket, deps: WorkerConnectionDependencies) {
    this.#socket = socket;
    this.#rawSocket = rawSocket;
    this.#actor = actor;
    this.#token = token;
    this.#deps = deps;
    setMaxListeners(0, this.#closing.signal); // Each transfer of an attempt's logs listens to this signal.
  }

  serve(): void {
    this.#socket.on("message", (data: Buffer) => {
      this.#handleMessage(data).catch((error: unknown) => this.#refuse(error));
    });
    this.#socket.on("error", () => this.close());
    this.#socket.on("close", () => this.close());
  }

  send(command: WorkerCommand): void {
    this.#sendMessage({
      kind: "command",
      command: command.kind === "open" ? { ...command, grant: this.#deps.grantFor(command.job) } : command,
    });
  }

  close(): void {
    if (this.#stage === "closed") return;
    this.#stage = "closed";
    this.#closing.abort();
    clearTimeout(this.#joinTimer);
    this.#socket.close();
    setTimeout(() => this.#socket.terminate(), PROBE_TIMEOUT_MS).unref();
    if (this.#hello) this.#deps.workers.handleDisconnect(this.#hello.name, this);
  }

  get #validHello(): HelloMessage {
    return assertDefined(this.#hello, "a connection that is past the stage `new` has a hello");
  }

  async #handleMessage(data: Buffer): Promise<void> {
    if (this.#stage === "closed") return;
    const json = parseJson(data);
    if (json?.kind === "hello" && this.#stage === "new") this.#claimedIdentity = claimedIdentityOf(json);
    const message = validateMessage(json);
    this.#deps.users.authenticate(this.#token); // The token may have been revoked since the connection opened.
    if (message.kind === "heartbeat") return this.#handleHeartbeat(message);
    if (this.#stage === "joined") return this.#handleMessageAfterJoin(message);
    if (message.kind === "hello" && this.#stage === "new") return this.#handleHello(message);
    if (message.kind === "ready" && this.#stage === "introduced")
      return this.#handleReady(this.#validHello, message);
    throw malformedMessageError(`${message.kind} is out of turn`);
  }

  #handleHeartbeat(health: WorkerHealth): void {
    const { workers, settings } = this.#deps;
    if (this.#stage === "joined") workers.recordHeartbeat(this.#validHello.name, health);
    const ageMs = Date.now() - this.#openedAtMs;
    if (ageMs > MAX_CONNECTION_AGE_MS || ageMs < MIN_CONNECTION_AGE_MS) return this.close();
    this.#sendMessage({ kind: "heartbeat", keepLogsMs: settings.current.keep.logs });
  }

  #handleMessageAfterJoin(message: WorkerToTrackerMessage): void {
    const { workers, tracker } = this.#deps;
    const { name } = this.#validHello;
    workers.recordActivity(name);
    switch (message.kind) {
      case "report":
        return this.#handleReport(message);
      case "cacheHints":
        return tracker.updateCacheHints(name, message.hints);
      case "orphanedLogs":
        return this.#collectLate(message.attempt, message.sizes);
      case "stopping":
        this.#isWorkerStopping = true;
        return workers.markStopping(name);
      case "leave":
        return workers.markLost(name, SHUTDOWN_REASON);
      default:
        throw malformedMessageError(`${message.kind} is out of turn`);
    }
  }

  async #handleHello(hello: HelloMessage): Promise<void> {
    const { workers, peers, authority, endpoint } = this.#deps;
    this.#hello = hello;
    this.#stage = "introduced";
    if (hello.url.startsWith("https:") !== endpoint.isSecure)
      throw malformedMessageError("it does not use TLS as the tracker does");
    if (isLoopback(hostOf(hello.url)) && !isLoopback(hostOf(endpoint.url))) {
      throw howdahError(
        "JOIN_REFUSED",
        `The worker would serve map output at ${hello.url}, which other machines cannot reach.`,
        "Give --advertise an address that they can.",
      );
    }
    workers.checkNameAvailable(hello);
    if (hello.lastSeenPosition) await this.#deps.liveJobs.checkForRestore(hello.lastSeenPosition, hello.name);
    const certify = () =>
      authority
        .issueWorkerCertificate(hello.name, hello.publicKey)
        .catch(() => Promise.reject(malformedMessageError("its key is not a public key")));
    const tls = endpoint.isSecure ? { certificate: await certify(), authority: authority.certificate } : null;
    this.#sendMessage({
      kind: "credentials",
      tls,
      trackerToken: peers.trackerTokenFor(hashSecret(hello.session)),
    });
  }

  async #handleReady(hello: HelloMessage, ready: ReadyMessage): Promise<void> {
    const { workers, database, settings, log } = this.#deps;
    this.#stage = "probed";
    await this.#probeWorkerAddress(hello);
    if (this.#stage !== "probed") return;
    workers.checkNameAvailable(hello);
    this.#stage = "joined";
    clearTimeout(this.#joinTimer);
    database.audit(auditEntry(this.#actor, "worker.join", hello.name, hello.url));
    database.whenDurable(() => this.#sendMessage({ kind: "welcome", keepLogsMs: settings.current.keep.logs }));
    workers.join(hello, ready, this);
    log.info({ worker: hello.name, url: hello.url, capacity: hello.capacity }, "a worker joined");
  }

  /** Calls the worker at its advertised address, because a wrong one would otherwise show only when a reduce fails. */
  async #probeWorkerAddress(hello: HelloMessage): Promise<void> {
    const proof = hashSecret(hello.session);
    const peer = this.#deps.peers.open(hello, proof);
    try {
      const response = await peer.send({ path: "/v1/identity", signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
      if ((await text(response)) !== proof) throw new Error("another program answers there");
    } catch (error) {
      const reason =
        error instanceof HowdahError
          ? "another program answers there"
          : describeNetworkError(error).replace("ABORT_ERR", "no answer");
      throw howdahError(
        "JOIN_REFUSED",
        `The tracker cannot reach the worker ${hello.name} at ${hello.url} (${reason}).`,
        "Set --advertise to an address that other machines can reach, and let --shuffle-port through the firewall.",
      );
    } finally {
      peer.close();
    }
  }

  #handleReport({ report, logContents = {} }: ReportWithLogs): void {
    const { tracker, liveJobs } = this.#deps;
    const event = validateAttemptEvent(report.event);
    if (event.kind === "ended") return this.#handleAttemptEnded(report, event.outcome, logContents);
    const hasChanged = tracker.handleReport(this.#validHello.name, { ...report, event });
    if (hasChanged) liveJobs.notifyChanged(jobIdOfAttempt(report.attempt));
  }

  /** Stores an attempt's logs, and then records its end. If the connection closes first, the worker reports again. */
  #handleAttemptEnded(report: AttemptReport, reported: AttemptOutcome, logContents: InlineLogs): void {
    const { tracker, database, logCollector } = this.#deps;
    const { attempt, logBytes = { stdout: 0, stderr: 0 } } = report;
    const worker = this.#validHello.name;
    const isRunning = [...(tracker.workerLoad(worker)?.attempts ?? [])].some(({ id }) => id === attempt);
    if (!isRunning) return this.#collectLate(attempt, logBytes);
    const end = (outcome: AttemptOutcome) => {
      if (this.#stage === "closed") return;
      tracker.handleReport(worker, { ...report, event: { kind: "ended", outcome } });
      database.whenDurable(() => this.#sendMessage({ kind: "acknowledged", attempt, mayRemoveLogs: true }));
    };
    const wasInterrupted = this.#isWorkerStopping && reported.kind !== "succeeded";
    const outcome = wasInterrupted
      ? tracker.outcomeAtShutdown(attempt, workerLostFailure(worker, SHUTDOWN_REASON))
      : reported;
    const ended = { id: attempt, worker, outcome, sizes: logBytes, logContents };
    if (logCollector.storeInline(ended)) return end(outcome);
    logCollector
      .collect(ended, this.#closing.signal)
      .then(end)
      .catch((error: unknown) => this.#refuse(error));
  }

  /** Collects the logs of an attempt that the tracker has already ended. */
  #collectLate(attempt: AttemptId, sizes: Record<LogStream, number>): void {
    this.#deps.logCollector
      .collectLate({ id: attempt, worker: this.#validHello.name, sizes }, this.#closing.signal)
      .then((mayRemoveLogs) => this.#sendMessage({ kind: "acknowledged", attempt, mayRemoveLogs }))
      .catch((error: unknown) => this.#refuse(error));
  }

  #refuse(error: unknown): void {
    if (this.#stage === "closed") return;
    const { database, workers, refusals, log } = this.#deps;
    const failure = toFailure(error);
    const { name, session } = this.#claimedIdentity;
    // A refused worker may retry every second. So UNAVAILABLE is never audited, and other refusals are deduplicated.
    const isFirstRefusal = () => session === null || refusals.recordIfNew(session, failure.message);
    if (!hasErrorCode(error, "UNAVAILABLE") && isFirstRefusal()) {
      database.audit(auditEntry(this.#actor, "worker.join", name, failure.message, failure.code));
      const level = error instanceof HowdahError ? "warn" : "error";
      log[level]({ worker: name, reason: failure.message }, "a worker was refused");
    }
    if (session !== null) workers.recordRefusal(name, session, failure.message);
    this.#sendMessage({ kind: "refused", failure });
    if (this.#stage === "joined" && hasErrorCode(error, "UNAUTHENTICATED"))
      workers.markLost(name, "lost its token");
    this.close();
  }

  #sendMessage(message: TrackerMessageBody): void {
    if (this.#stage === "closed") return;
    // Corking sends all the messages that waited for one commit in a single write.
    this.#rawSocket.cork();
    queueMicrotask(() => this.#rawSocket.uncork());
    const { cluster } = this.#deps.database;
    this.#socket.send(JSON.stringify({ ...message, epoch: cluster.epoch, position: databasePositionOf(cluster) }));
  }
}
