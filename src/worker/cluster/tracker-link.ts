import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, type ClientOptions } from "ws";
import { API_ROOT } from "../../protocol/api.ts";
import { deferred, type Deferred } from "../../util/deferred.ts";
import { fromFailure, hasCode, HowdahError, refusal } from "../../model/errors.ts";
import type { AttemptId } from "../../model/ids.ts";
import {
  HEARTBEAT_MS,
  MAX_HANDOVER_MS,
  MAX_MESSAGE_BYTES,
  type CacheHint,
  type Credentials,
  type Health,
  type Hello,
  type Holdings,
  type ReportWithLogs,
  type ToTracker,
  type ToWorker,
} from "../../protocol/link.ts";
import type { LogContents } from "../../protocol/log-batch.ts";
import type { LogStream, Order, Report } from "../../protocol/messages.ts";
import type { Position } from "../../model/position.ts";
import { SilenceTimer } from "../../util/silence-timer.ts";
import { plainAddress } from "../../net/addresses.ts";
import { Trackers } from "../../net/leader.ts";
import { isTlsMismatch, reasonOf, refusalIn } from "../../net/peer.ts";
import type { TlsOptions } from "../../net/trust.ts";
import type { Log } from "../../system/log.ts";

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 1000;
/** A connection that is silent for this long is dropped and made anew, in time to beat the tracker's own time-out. */
const SILENCE_MS = 8000;

/** The worker, as its link sees it. */
export interface LinkOwner {
  /** `localAddress` is the one from which this machine reaches the tracker. */
  introduce(localAddress: string, tls: TlsOptions): Promise<Hello>;
  accept(credentials: Credentials): void;
  holdings(): Holdings & { hints: CacheHint[] };
  health(): Health;
  obey(order: Order): void;
  notePosition(position: Position): void;
  /** The tracker has stored these logs, or has refused them for good. */
  removeLogs(attempt: AttemptId, sizes: Record<LogStream, number>): void;
  heardFromTracker(news: { keepLogsMs: number; hasJoined: boolean }): void;
}

/** A worker's one connection to the tracker that leads. It connects again for as long as it takes, and attempts run on meanwhile. */
export class TrackerLink {
  /** Of the tracker that led when it last looked. */
  url: string;
  readonly #trackers: Trackers;
  readonly #token: string;
  readonly #owner: LinkOwner;
  readonly #log: Log;
  readonly #leaving = new AbortController();
  /** Kept until the tracker has stored them. */
  readonly #endings = new Map<AttemptId, ReportWithLogs>();
  /** Kept until the tracker has answered it. */
  #leftover: { offer: ToTracker & { kind: "leftoverLogs" }; answered: Deferred<void> } | undefined;
  /** Set once the worker is stopping. It resolves when no attempt's end is still to be acknowledged. */
  #allAcknowledged: Deferred<void> | undefined;
  #socket: WebSocket | undefined;
  #hasJoined = false;
  #epoch = 0;

  constructor(tracker: { url: string; token: string }, owner: LinkOwner, log: Log) {
    this.#trackers = new Trackers(tracker);
    this.url = this.#trackers.urls[0]!;
    this.#token = tracker.token;
    this.#owner = owner;
    this.#log = log;
  }

  /** Resolves after `leave`, and rejects if the tracker will not have this worker. */
  async run(): Promise<void> {
    const { signal } = this.#leaving;
    let [delayMs, lastReason, hasEverJoined] = [FIRST_RETRY_MS, "", false];
    while (!signal.aborted) {
      const problem = await this.#connect().catch((error: unknown) => error);
      if (this.#hasJoined) [delayMs, lastReason, hasEverJoined] = [FIRST_RETRY_MS, "", true];
      this.#hasJoined = false;
      if (signal.aborted || this.#allAcknowledged) return;
      if (isTlsMismatch(problem) && !hasEverJoined) throw tlsMismatch(this.url, problem);
      // Once it has worked, only a token that has ended is worth giving up its running attempts for.
      const isPassing = hasEverJoined
        ? !hasCode(problem, "UNAUTHENTICATED")
        : hasCode(problem, "UNAVAILABLE", "RATE_LIMITED");
      if (problem instanceof HowdahError && !isPassing) throw problem;
      const reason = problem instanceof HowdahError ? problem.message : reasonOf(problem);
      if (reason !== lastReason)
        this.#log.warn({ tracker: this.url, reason }, "no connection to the tracker; trying again");
      lastReason = reason;
      await sleep(delayMs * (0.5 + Math.random()), undefined, { signal }).catch(() => {});
      delayMs = Math.min(2 * delayMs, LONGEST_RETRY_MS);
    }
  }

  beat(): void {
    this.#send({ kind: "heartbeat", ...this.#owner.health() });
  }

  /** A hint that is lost only costs a download. */
  tellCached(hint: CacheHint): void {
    if (this.#hasJoined) this.#send({ kind: "cached", hints: [hint] });
  }

  report(whole: Report, logContents?: LogContents): void {
    const report = whole.news.kind === "ended" ? fitting(whole) : whole;
    if (report.news.kind === "ended") this.#endings.set(report.attempt, { report, logContents });
    if (this.#hasJoined) this.#send({ kind: "report", report, logContents });
  }

  /** Resolves once the tracker has answered. Only one offer may be open at a time. */
  offerLeftover(attempt: AttemptId, sizes: Record<LogStream, number>): Promise<void> {
    this.#leftover = { offer: { kind: "leftoverLogs", attempt, sizes }, answered: deferred() };
    if (this.#hasJoined) this.#send(this.#leftover.offer);
    return this.#leftover.answered.promise;
  }

  /**
   * Kills the worker's attempts, and leaves once the tracker has their logs and `otherHandover` has resolved. It leaves
   * sooner if that takes too long, or if there is no connection.
   */
  async stop(otherHandover: Promise<void>): Promise<void> {
    if (!this.#hasJoined) return this.leave();
    this.#allAcknowledged = deferred();
    this.#send({ kind: "stopping" });
    for (const attempt of this.#owner.holdings().attempts) this.#owner.obey({ kind: "kill", attempt });
    this.#checkAllAcknowledged();
    const timeUp = sleep(MAX_HANDOVER_MS, undefined, { signal: this.#leaving.signal }).then(
      () => this.#log.warn("this worker leaves before it has handed all logs over, and does so at its next start"),
      () => {},
    );
    await Promise.race([Promise.all([this.#allAcknowledged.promise, otherHandover]), timeUp]);
    this.leave();
  }

  #checkAllAcknowledged(): void {
    if (this.#allAcknowledged && this.#endings.size === 0 && this.#owner.holdings().attempts.length === 0)
      this.#allAcknowledged.resolve();
  }

  /** It obeys and reports nothing after this. */
  leave(): void {
    if (this.#hasJoined) this.#send({ kind: "leave" });
    this.#hasJoined = false;
    this.#leaving.abort();
    this.#socket?.close();
    setTimeout(() => this.#socket?.terminate(), HEARTBEAT_MS).unref();
  }

  /** One connection, which always ends in a rejection that says why. */
  async #connect(): Promise<never> {
    const { url, tls } = await this.#trackers.findLeader();
    this.url = url;
    this.#leaving.signal.throwIfAborted();
    const end = deferred<never>();
    const socket = (this.#socket = new WebSocket(`${this.url.replace(/^http/, "ws")}${API_ROOT}/worker/link`, {
      ...(tls as ClientOptions),
      headers: { authorization: `Bearer ${this.#token}` },
      maxPayload: MAX_MESSAGE_BYTES,
      perMessageDeflate: false,
    }));
    const silence = new SilenceTimer(SILENCE_MS, () => end.reject(new Error("it stopped answering")));
    const heartbeats = setInterval(() => this.beat(), HEARTBEAT_MS);
    socket.on("error", end.reject).on("close", () => end.reject(new Error("it closed the connection")));
    socket.on("unexpected-response", (_request, response) => void refusalIn(response, this.url).then(end.reject));
    socket.on("upgrade", ({ socket: raw }: IncomingMessage) => {
      raw.on("data", () => silence.reset());
      socket.once("open", () => {
        this.#owner
          .introduce(plainAddress(raw.localAddress!), tls)
          .then((hello) => socket.send(JSON.stringify(hello)), end.reject);
      });
    });
    socket.on("message", (data: Buffer) => {
      try {
        if (!this.#leaving.signal.aborted) this.#hear(JSON.parse(data.toString()) as ToWorker);
      } catch (error) {
        end.reject(error);
      }
    });
    try {
      return await end.promise;
    } finally {
      silence.stop();
      clearInterval(heartbeats);
      socket.removeAllListeners("message").terminate();
    }
  }

  #hear(message: ToWorker): void {
    if (!Number.isSafeInteger(message.epoch)) throw new Error("it sent a message with no epoch");
    if (message.epoch < this.#epoch) {
      throw new Error(
        `its epoch is ${message.epoch}, and this worker has served ${this.#epoch}. If it was restored from a backup, restart the worker`,
      );
    }
    this.#epoch = message.epoch;
    if (message.position) this.#owner.notePosition(message.position);
    switch (message.kind) {
      case "credentials": {
        this.#owner.accept(message);
        const { attempts, ...holdings } = this.#owner.holdings();
        return this.#send({
          kind: "ready",
          attempts: [...attempts, ...this.#endings.keys()],
          ...holdings,
          ...this.#owner.health(),
        });
      }
      case "welcome":
        this.#hasJoined = true;
        for (const ending of this.#endings.values()) this.#send({ kind: "report", ...ending });
        if (this.#leftover) this.#send(this.#leftover.offer);
        return this.#owner.heardFromTracker({ keepLogsMs: message.keepLogsMs, hasJoined: true });
      case "heartbeat":
        return this.#owner.heardFromTracker({ keepLogsMs: message.keepLogsMs, hasJoined: false });
      case "order":
        // The tracker gives up a launch that crossed `stopping` when the worker leaves.
        if (this.#allAcknowledged && message.order.kind === "launch") return;
        return this.#owner.obey(message.order);
      case "acknowledged":
        return this.#acknowledged(message.attempt, message.mayRemoveLogs);
      case "refused":
        throw fromFailure(message.failure);
    }
  }

  #acknowledged(attempt: AttemptId, mayRemoveLogs: boolean): void {
    const leftover = this.#leftover?.offer.attempt === attempt ? this.#leftover : undefined;
    const sizes = leftover?.offer.sizes ?? this.#endings.get(attempt)?.report.logBytes;
    if (sizes && mayRemoveLogs) this.#owner.removeLogs(attempt, sizes);
    if (leftover) this.#leftover = undefined;
    leftover?.answered.resolve();
    this.#endings.delete(attempt);
    this.#checkAllAcknowledged();
  }

  #send(message: ToTracker): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }
}

/** An ending is sent until it is acknowledged, so one that the tracker would refuse must never be sent. */
function fitting(report: Report): Report {
  if (JSON.stringify(report).length < MAX_MESSAGE_BYTES / 3) return report;
  const { failure } = refusal(
    "TOO_MANY_TASKS",
    "The attempt's result is too large to report.",
    "Have the job make fewer files, splits or counters.",
  );
  return { ...report, news: { kind: "ended", outcome: { kind: "failed", failure } } };
}

function tlsMismatch(url: string, error: unknown): HowdahError {
  return refusal(
    "UNTRUSTED",
    `A secure connection to ${url} could not be made (${reasonOf(error)}).`,
    "Copy worker.env from the tracker again, and check both machines' clocks.",
  );
}
