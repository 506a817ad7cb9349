import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, type ClientOptions } from "ws";
import { API_ROOT } from "../../protocol/api.ts";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";
import { deferred, type Deferred } from "../../util/deferred.ts";
import { errorFromFailure, hasErrorCode, HowdahError, howdahError } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import {
  HEARTBEAT_INTERVAL_MS,
  MAX_LOG_HANDOVER_MS,
  MAX_LINK_MESSAGE_BYTES,
  type CacheHint,
  type CredentialsMessage,
  type ReportWithLogs,
  type TrackerToWorkerMessage,
} from "../../protocol/worker-link.ts";
import type {
  WorkerHealth,
  HelloMessage,
  WorkerInventory,
  WorkerToTrackerMessage,
} from "../../protocol/schemas/worker-link.ts";
import type { InlineLogs } from "../../protocol/log-batch.ts";
import type { LogStream, WorkerCommand, AttemptReport } from "../../protocol/messages.ts";
import type { DatabasePosition } from "../../model/database-position.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import { unmapIpv4Address } from "../../net/addresses.ts";
import { LeaderFinder } from "../../net/leader-finder.ts";
import { isTlsMismatch, describeNetworkError, readErrorResponse } from "../../net/peer-client.ts";
import type { TlsOptions } from "../../net/tls-trust.ts";
import type { Log } from "../../system/log.ts";

const RECONNECT_BACKOFF: BackoffPolicy = { initialMs: 50, maxMs: 1000, jitter: [0.5, 1.5] };
/** A connection that is silent for this long is dropped and made anew, in time to beat the tracker's own time-out. */
const IDLE_TIMEOUT_MS = 8000;

/** The worker, as its link sees it. */
export interface TrackerLinkHandler {
  /** `localAddress` is the one from which this machine reaches the tracker. */
  createHello(localAddress: string, tls: TlsOptions): Promise<HelloMessage>;
  acceptCredentials(credentials: CredentialsMessage): void;
  inventory(): WorkerInventory & { hints: CacheHint[] };
  health(): WorkerHealth;
  handleCommand(command: WorkerCommand): void;
  recordPosition(position: DatabasePosition): void;
  /** The tracker has stored these logs, or has refused them for good. */
  removeLogs(attempt: AttemptId, sizes: Record<LogStream, number>): void;
  onTrackerHeartbeat(heartbeat: { keepLogsMs: number; hasJoined: boolean }): void;
}

/** A worker's one connection to the tracker that leads. It connects again for as long as it takes, and attempts run on meanwhile. */
export class TrackerLink {
  /** Of the tracker that led when it last looked. */
  url: string;
  readonly #leaderFinder: LeaderFinder;
  readonly #token: string;
  readonly #handler: TrackerLinkHandler;
  readonly #log: Log;
  readonly #leaving = new AbortController();
  /** Kept until the tracker has stored them. */
  readonly #unacknowledgedReports = new Map<AttemptId, ReportWithLogs>();
  /** Kept until the tracker has answered it. */
  #orphanedLogsOffer:
    { offer: WorkerToTrackerMessage & { kind: "orphanedLogs" }; answered: Deferred<void> } | undefined;
  /** Set once the worker is stopping. It resolves when no attempt's end is still to be acknowledged. */
  #allAcknowledged: Deferred<void> | undefined;
  #socket: WebSocket | undefined;
  #hasJoined = false;
  #epoch = 0;

  constructor(tracker: { url: string; token: string }, handler: TrackerLinkHandler, log: Log) {
    this.#leaderFinder = new LeaderFinder(tracker);
    this.url = this.#leaderFinder.urls[0]!;
    this.#token = tracker.token;
    this.#handler = handler;
    this.#log = log;
  }

  /** Resolves after `leave`, and rejects if the tracker will not have this worker. */
  async run(): Promise<void> {
    const { signal } = this.#leaving;
    let failures = 0;
    let lastReason = "";
    let hasEverJoined = false;
    while (!signal.aborted) {
      const problem = await this.#connect().catch((error: unknown) => error);
      if (this.#hasJoined) {
        failures = 0;
        lastReason = "";
        hasEverJoined = true;
      }
      this.#hasJoined = false;
      if (signal.aborted || this.#allAcknowledged) return;
      if (isTlsMismatch(problem) && !hasEverJoined) throw tlsMismatchError(this.url, problem);
      // Once it has worked, only a token that has ended is worth giving up its running attempts for.
      const isTransient = hasEverJoined
        ? !hasErrorCode(problem, "UNAUTHENTICATED")
        : hasErrorCode(problem, "UNAVAILABLE", "RATE_LIMITED");
      if (problem instanceof HowdahError && !isTransient) throw problem;
      const reason = problem instanceof HowdahError ? problem.message : describeNetworkError(problem);
      if (reason !== lastReason)
        this.#log.warn({ tracker: this.url, reason }, "no connection to the tracker; trying again");
      lastReason = reason;
      failures++;
      await sleep(backoffDelayMs(RECONNECT_BACKOFF, failures), undefined, { signal }).catch(() => {});
    }
  }

  sendHeartbeat(): void {
    this.#send({ kind: "heartbeat", ...this.#handler.health() });
  }

  /** A hint that is lost only costs a download. */
  sendCacheHint(hint: CacheHint): void {
    if (this.#hasJoined) this.#send({ kind: "cacheHints", hints: [hint] });
  }

  report(original: AttemptReport, logContents?: InlineLogs): void {
    const report = original.event.kind === "ended" ? enforceReportSizeLimit(original) : original;
    if (report.event.kind === "ended") this.#unacknowledgedReports.set(report.attempt, { report, logContents });
    if (this.#hasJoined) this.#send({ kind: "report", report, logContents });
  }

  /** Resolves once the tracker has answered. Only one offer may be open at a time. */
  offerOrphanedLogs(attempt: AttemptId, sizes: Record<LogStream, number>): Promise<void> {
    this.#orphanedLogsOffer = { offer: { kind: "orphanedLogs", attempt, sizes }, answered: deferred() };
    if (this.#hasJoined) this.#send(this.#orphanedLogsOffer.offer);
    return this.#orphanedLogsOffer.answered.promise;
  }

  /**
   * Kills the worker's attempts, and leaves once the tracker has their logs and `otherHandover` has resolved. It leaves
   * sooner if that takes too long, or if there is no connection.
   */
  async stop(otherHandover: Promise<void>): Promise<void> {
    if (!this.#hasJoined) return this.leave();
    this.#allAcknowledged = deferred();
    this.#send({ kind: "stopping" });
    for (const attempt of this.#handler.inventory().attempts)
      this.#handler.handleCommand({ kind: "kill", attempt });
    this.#checkAllAcknowledged();
    const timeUp = sleep(MAX_LOG_HANDOVER_MS, undefined, { signal: this.#leaving.signal }).then(
      () => this.#log.warn("this worker leaves before it has handed all logs over, and does so at its next start"),
      () => {},
    );
    await Promise.race([Promise.all([this.#allAcknowledged.promise, otherHandover]), timeUp]);
    this.leave();
  }

  #checkAllAcknowledged(): void {
    if (
      this.#allAcknowledged &&
      this.#unacknowledgedReports.size === 0 &&
      this.#handler.inventory().attempts.length === 0
    )
      this.#allAcknowledged.resolve();
  }

  /** It obeys and reports nothing after this. */
  leave(): void {
    if (this.#hasJoined) this.#send({ kind: "leave" });
    this.#hasJoined = false;
    this.#leaving.abort();
    this.#socket?.close();
    setTimeout(() => this.#socket?.terminate(), HEARTBEAT_INTERVAL_MS).unref();
  }

  /** One connection, which always ends in a rejection that says why. */
  async #connect(): Promise<never> {
    const { url, tls } = await this.#leaderFinder.findLeader();
    this.url = url;
    this.#leaving.signal.throwIfAborted();
    const end = deferred<never>();
    const socket = (this.#socket = new WebSocket(`${this.url.replace(/^http/, "ws")}${API_ROOT}/worker/link`, {
      ...(tls as ClientOptions),
      headers: { authorization: `Bearer ${this.#token}` },
      maxPayload: MAX_LINK_MESSAGE_BYTES,
      perMessageDeflate: false,
    }));
    const watchdog = new WatchdogTimer(IDLE_TIMEOUT_MS, () => end.reject(new Error("it stopped answering")));
    const heartbeats = setInterval(() => this.sendHeartbeat(), HEARTBEAT_INTERVAL_MS);
    socket.on("error", end.reject).on("close", () => end.reject(new Error("it closed the connection")));
    socket.on(
      "unexpected-response",
      (_request, response) => void readErrorResponse(response, this.url).then(end.reject),
    );
    socket.on("upgrade", ({ socket: raw }: IncomingMessage) => {
      raw.on("data", () => watchdog.reset());
      socket.once("open", () => {
        this.#handler
          .createHello(unmapIpv4Address(raw.localAddress!), tls)
          .then((hello) => socket.send(JSON.stringify(hello)), end.reject);
      });
    });
    socket.on("message", (data: Buffer) => {
      try {
        if (!this.#leaving.signal.aborted)
          this.#handleMessage(JSON.parse(data.toString()) as TrackerToWorkerMessage);
      } catch (error) {
        end.reject(error);
      }
    });
    try {
      return await end.promise;
    } finally {
      watchdog.stop();
      clearInterval(heartbeats);
      socket.removeAllListeners("message").terminate();
    }
  }

  #handleMessage(message: TrackerToWorkerMessage): void {
    if (!Number.isSafeInteger(message.epoch)) throw new Error("it sent a message with no epoch");
    if (message.epoch < this.#epoch) {
      throw new Error(
        `its epoch is ${message.epoch}, and this worker has served ${this.#epoch}. If it was restored from a backup, restart the worker`,
      );
    }
    this.#epoch = message.epoch;
    if (message.position) this.#handler.recordPosition(message.position);
    switch (message.kind) {
      case "credentials": {
        this.#handler.acceptCredentials(message);
        const { attempts, ...inventory } = this.#handler.inventory();
        return this.#send({
          kind: "ready",
          attempts: [...attempts, ...this.#unacknowledgedReports.keys()],
          ...inventory,
          ...this.#handler.health(),
        });
      }
      case "welcome":
        this.#hasJoined = true;
        for (const finalReport of this.#unacknowledgedReports.values())
          this.#send({ kind: "report", ...finalReport });
        if (this.#orphanedLogsOffer) this.#send(this.#orphanedLogsOffer.offer);
        return this.#handler.onTrackerHeartbeat({ keepLogsMs: message.keepLogsMs, hasJoined: true });
      case "heartbeat":
        return this.#handler.onTrackerHeartbeat({ keepLogsMs: message.keepLogsMs, hasJoined: false });
      case "command":
        // The tracker gives up a launch that crossed `stopping` when the worker leaves.
        if (this.#allAcknowledged && message.command.kind === "launch") return;
        return this.#handler.handleCommand(message.command);
      case "acknowledged":
        return this.#handleAcknowledgement(message.attempt, message.mayRemoveLogs);
      case "refused":
        throw errorFromFailure(message.failure);
    }
  }

  #handleAcknowledgement(attempt: AttemptId, mayRemoveLogs: boolean): void {
    const pendingOffer = this.#orphanedLogsOffer?.offer.attempt === attempt ? this.#orphanedLogsOffer : undefined;
    const sizes = pendingOffer?.offer.sizes ?? this.#unacknowledgedReports.get(attempt)?.report.logBytes;
    if (sizes && mayRemoveLogs) this.#handler.removeLogs(attempt, sizes);
    if (pendingOffer) this.#orphanedLogsOffer = undefined;
    pendingOffer?.answered.resolve();
    this.#unacknowledgedReports.delete(attempt);
    this.#checkAllAcknowledged();
  }

  #send(message: WorkerToTrackerMessage): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }
}

/** An ending is sent until it is acknowledged, so one that the tracker would refuse must never be sent. */
function enforceReportSizeLimit(report: AttemptReport): AttemptReport {
  if (JSON.stringify(report).length < MAX_LINK_MESSAGE_BYTES / 3) return report;
  const { failure } = howdahError(
    "TOO_MANY_TASKS",
    "The attempt's result is too large to report.",
    "Have the job make fewer files, splits or counters.",
  );
  return { ...report, event: { kind: "ended", outcome: { kind: "failed", failure } } };
}

function tlsMismatchError(url: string, error: unknown): HowdahError {
  return howdahError(
    "UNTRUSTED",
    `A secure connection to ${url} could not be made (${describeNetworkError(error)}).`,
    "Copy worker.env from the tracker again, and check both machines' clocks.",
  );
}
