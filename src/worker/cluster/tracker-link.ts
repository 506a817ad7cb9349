import { setTimeout as sleep } from "node:timers/promises";
import { backoffDelayMs, type BackoffPolicy } from "../../util/backoff.ts";
import { deferred, type Deferred } from "../../util/deferred.ts";
import { errorFromFailure, hasErrorCode, HowdahError, howdahError } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import {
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
import { LeaderFinder } from "../../net/leader-finder.ts";
import { isTlsMismatch, describeNetworkError } from "../../net/peer-client.ts";
import type { TlsOptions } from "../../net/tls-trust.ts";
import type { Log } from "../../system/log.ts";
import { TrackerSocket } from "./tracker-socket.ts";

const RECONNECT_BACKOFF: BackoffPolicy = { initialMs: 50, maxMs: 1000, jitter: [0.5, 1.5] };

/** The worker, as its link sees it. */
export interface TrackerLinkHandler {
  /** `localAddress` is the address from which this machine reaches the tracker. */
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

/**
 * A worker's link to the leading tracker. The link reconnects for as long as it takes, and attempts run on
 * meanwhile.
 */
export class TrackerLink {
  /** The URL of the tracker that was last found to lead. */
  url: string;
  readonly #leaderFinder: LeaderFinder;
  readonly #token: string;
  readonly #handler: TrackerLinkHandler;
  readonly #log: Log;
  readonly #leaving = new AbortController();
  /** The final reports of attempts. Each is sent again on every connection until the tracker has stored it. */
  readonly #unacknowledgedReports = new Map<AttemptId, ReportWithLogs>();
  /** The open offer of orphaned logs, which is sent again on every connection until the tracker answers. */
  #orphanedLogsOffer:
    { offer: WorkerToTrackerMessage & { kind: "orphanedLogs" }; answered: Deferred<void> } | undefined;
  /** Set once the worker is stopping, and resolved when every attempt has ended and been acknowledged. */
  #allAcknowledged: Deferred<void> | undefined;
  #socket: TrackerSocket | undefined;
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
      // Once the worker has joined, only a token that is no longer valid is worth giving up its running attempts for.
      const isTransient = hasEverJoined
        ? !hasErrorCode(problem, "UNAUTHENTICATED")
        : hasErrorCode(problem, "UNAVAILABLE", "RATE_LIMITED");
      if (problem instanceof HowdahError && !isTransient) throw problem;
      const reason = problem instanceof HowdahError ? problem.message : describeNetworkError(problem);
      if (reason !== lastReason)
        this.#log.warn({ tracker: this.url, reason }, "no connection to the tracker; trying again");
      lastReason = reason;
      failures++;
      // The sleep rejects only on `leave`, which ends the loop.
      await sleep(backoffDelayMs(RECONNECT_BACKOFF, failures), undefined, { signal }).catch(() => {});
    }
  }

  sendHeartbeat(): void {
    this.#send({ kind: "heartbeat", ...this.#handler.health() });
  }

  /** Tells the tracker of a change in the cache, if connected. A lost hint costs at most a download. */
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

  /** Closes the link for good. It then handles no command and sends no report. */
  leave(): void {
    if (this.#hasJoined) this.#send({ kind: "leave" });
    this.#hasJoined = false;
    this.#leaving.abort();
    this.#socket?.close();
  }

  /** Runs one connection, which always ends in a rejection that says why. */
  async #connect(): Promise<never> {
    const { url, tls } = await this.#leaderFinder.findLeader();
    this.url = url;
    this.#leaving.signal.throwIfAborted();
    this.#socket = new TrackerSocket(
      { url, tls, token: this.#token },
      {
        createHello: (localAddress) => this.#handler.createHello(localAddress, tls),
        onMessage: (message) => this.#handleMessage(message),
        onHeartbeatDue: () => this.sendHeartbeat(),
      },
    );
    return this.#socket.ended;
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
        // A launch that the tracker sent before it got `stopping` is ignored. The tracker abandons that attempt when
        // the worker leaves.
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
    this.#socket?.send(message);
  }
}

/**
 * Replaces a final report that is too large with a failure, because the tracker would refuse each resend for ever. The
 * limit is divided by 3, since a character may take three bytes of UTF-8.
 */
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
