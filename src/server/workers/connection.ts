import { setMaxListeners } from "node:events";
import type { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import type { WebSocket } from "ws";
import { hasErrorCode, HowdahError, errorMessage, howdahError, toFailure } from "../../model/errors.ts";
import { jobIdOfAttempt, type AttemptId } from "../../model/ids.ts";
import { LINK_VERSION, type ReportWithLogs, type TrackerMessageBody } from "../../protocol/worker-link.ts";
import type { InlineLogs } from "../../protocol/log-batch.ts";
import type { LogStream, WorkerCommand, AttemptReport } from "../../protocol/messages.ts";
import { NAME_PATTERN } from "../../model/name-patterns.ts";
import type { JobGrant, SubmittedJob, AttemptOutcome, AttemptEvent } from "../../model/attempts/task-work.ts";
import { hostOf, isLoopback } from "../../net/addresses.ts";
import { describeNetworkError } from "../../net/peer-client.ts";
import { hashSecret } from "../../net/secrets.ts";
import { auditEntry, type Actor } from "../auth/audit.ts";
import { FIRST_ADMINISTRATOR } from "../auth/user-store.ts";
import type { Parts } from "../parts.ts";
import { describeIssue } from "../../protocol/schemas/common.ts";
import {
  attemptEvent,
  workerToTrackerMessage,
  type HelloMessage,
  type ReadyMessage,
  type WorkerToTrackerMessage,
} from "../../protocol/schemas/worker-link.ts";
import { databasePositionOf } from "../db/terms.ts";
import { workerLostFailure, type WorkerChannel } from "./registry.ts";

const JOIN_TIMEOUT_MS = 30_000;
const PROBE_TIMEOUT_MS = 5000;
/** A worker gets a new certificate each time that it connects, so it is made to, long before the old one expires. */
const MAX_CONNECTION_AGE_MS = 30 * 86_400_000;
/** A certificate that was made while the clock was ahead is not valid yet, and is replaced in the same way. */
const MIN_CONNECTION_AGE_MS = -3_600_000;
/** How much longer than the tracker a reduce waits for a worker that is silent. */
const EXTRA_FETCH_TIMEOUT_MS = 5000;
const SHUTDOWN_REASON = "was shut down";

/** The tracker's end of one worker's connection. `model/link.ts` describes the conversation. */
export class WorkerConnection implements WorkerChannel {
  readonly #socket: WebSocket;
  /** What the socket writes to. */
  readonly #rawSocket: Writable;
  readonly #actor: Actor;
  readonly #token: string;
  readonly #parts: Parts;
  readonly #openedAtMs = Date.now();
  readonly #joinTimer = setTimeout(() => this.close(), JOIN_TIMEOUT_MS).unref();
  readonly #closing = new AbortController();
  #stage: "new" | "introduced" | "probed" | "joined" | "closed" = "new";
  #hello: HelloMessage | undefined;
  #isWorkerStopping = false;
  /** Who it says that it is, even in a hello that cannot be used. */
  #claimedIdentity: { name: string; session: string | null } = { name: "", session: null };

  constructor(socket: WebSocket, rawSocket: Writable, actor: Actor, token: string, parts: Parts) {
    this.#socket = socket;
    this.#rawSocket = rawSocket;
    this.#actor = actor;
    this.#token = token;
    this.#parts = parts;
    setMaxListeners(0, this.#closing.signal); // Each attempt whose logs are being fetched listens to it.
  }

  serve(): void {
    this.#socket.on(
      "message",
      (data: Buffer) => void this.#handleMessage(data).catch((error: unknown) => this.#refuse(error)),
    );
    this.#socket.on("error", () => this.close()).on("close", () => this.close());
  }

  send(command: WorkerCommand): void {
    this.#sendMessage({
      kind: "command",
      command: command.kind === "open" ? { ...command, grant: this.#buildGrant(command.job) } : command,
    });
  }

  close(): void {
    if (this.#stage === "closed") return;
    this.#stage = "closed";
    this.#closing.abort();
    clearTimeout(this.#joinTimer);
    this.#socket.close();
    setTimeout(() => this.#socket.terminate(), PROBE_TIMEOUT_MS).unref();
    if (this.#hello) this.#parts.workers.handleDisconnect(this.#hello.name, this);
  }

  async #handleMessage(data: Buffer): Promise<void> {
    if (this.#stage === "closed") return;
    const json = parseJson(data);
    if (json?.kind === "hello" && this.#stage === "new") this.#claimedIdentity = claimedIdentityOf(json);
    const message = validateMessage(json);
    const { workers, directory, settings } = this.#parts;
    directory.authenticate(this.#token);
    if (this.#stage === "joined")
      workers.recordActivity(this.#hello!.name, message.kind === "heartbeat" ? message : undefined);
    if (message.kind === "heartbeat") {
      const ageMs = Date.now() - this.#openedAtMs;
      if (ageMs > MAX_CONNECTION_AGE_MS || ageMs < MIN_CONNECTION_AGE_MS) return this.close();
      return this.#sendMessage({ kind: "heartbeat", keepLogsMs: settings.current.keep.logs });
    }
    if (message.kind === "hello" && this.#stage === "new") return this.#handleHello(message);
    if (message.kind === "ready" && this.#stage === "introduced") return this.#handleReady(this.#hello!, message);
    if (message.kind === "report" && this.#stage === "joined") return this.#handleReport(message);
    if (message.kind === "cacheHints" && this.#stage === "joined")
      return this.#parts.core.updateCacheHints(this.#hello!.name, message.hints);
    if (message.kind === "orphanedLogs" && this.#stage === "joined")
      return this.#collectLate(message.attempt, message.sizes);
    if (message.kind === "stopping" && this.#stage === "joined") {
      this.#isWorkerStopping = true;
      return workers.markStopping(this.#hello!.name);
    }
    if (message.kind === "leave" && this.#stage === "joined")
      return workers.markLost(this.#hello!.name, SHUTDOWN_REASON);
    throw malformedMessageError(`${message.kind} is out of turn`);
  }

  async #handleHello(hello: HelloMessage): Promise<void> {
    const { workers, authority, endpoint } = this.#parts;
    [this.#hello, this.#stage] = [hello, "introduced"];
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
    if (hello.lastSeenPosition) await this.#parts.board.checkForRestore(hello.lastSeenPosition, hello.name);
    const certify = () =>
      authority
        .issueWorkerCertificate(hello.name, hello.publicKey)
        .catch(() => Promise.reject(malformedMessageError("its key is not a public key")));
    const tls = endpoint.isSecure ? { certificate: await certify(), authority: authority.certificate } : null;
    this.#sendMessage({
      kind: "credentials",
      tls,
      trackerToken: workers.trackerTokenFor(hashSecret(hello.session)),
    });
  }

  async #handleReady(hello: HelloMessage, ready: ReadyMessage): Promise<void> {
    const { workers, store, settings, log } = this.#parts;
    this.#stage = "probed";
    await this.#probeWorkerAddress(hello);
    if (this.#stage !== "probed") return;
    workers.checkNameAvailable(hello);
    this.#stage = "joined";
    clearTimeout(this.#joinTimer);
    store.audit(auditEntry(this.#actor, "worker.join", hello.name, hello.url));
    store.whenDurable(() => this.#sendMessage({ kind: "welcome", keepLogsMs: settings.current.keep.logs }));
    workers.join(hello, ready, this);
    log.info({ worker: hello.name, url: hello.url, capacity: hello.capacity }, "a worker joined");
  }

  /** An address that leads nowhere would otherwise show only when the first reduce fails. */
  async #probeWorkerAddress(hello: HelloMessage): Promise<void> {
    const proof = hashSecret(hello.session);
    const peer = this.#parts.workers.openPeer(hello, proof);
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
    const { core, board } = this.#parts;
    const event = validateAttemptEvent(report.event);
    if (event.kind === "ended") this.#handleAttemptEnded(report, event.outcome, logContents);
    else if (core.handleReport(this.#hello!.name, { ...report, event }))
      board.notifyChanged(jobIdOfAttempt(report.attempt));
  }

  /** The end counts only once the attempt's logs are stored. If the connection closes first, the worker repeats it. */
  #handleAttemptEnded(report: AttemptReport, reported: AttemptOutcome, logContents: InlineLogs): void {
    const { core, store, logCollector } = this.#parts;
    const { attempt, logBytes = { stdout: 0, stderr: 0 } } = report;
    const worker = this.#hello!.name;
    const isRunning = [...(core.workerLoad(worker)?.attempts ?? [])].some(({ id }) => id === attempt);
    if (!isRunning) return this.#collectLate(attempt, logBytes);
    const end = (outcome: AttemptOutcome) => {
      if (this.#stage === "closed") return;
      core.handleReport(worker, { ...report, event: { kind: "ended", outcome } });
      store.whenDurable(() => this.#sendMessage({ kind: "acknowledged", attempt, mayRemoveLogs: true }));
    };
    const wasInterrupted = this.#isWorkerStopping && reported.kind !== "succeeded";
    const outcome = wasInterrupted
      ? core.outcomeAtShutdown(attempt, workerLostFailure(worker, SHUTDOWN_REASON))
      : reported;
    const ended = { id: attempt, worker, outcome, sizes: logBytes, logContents };
    if (logCollector.storeInline(ended)) return end(outcome);
    logCollector
      .collect(ended, this.#closing.signal)
      .then(end)
      .catch((error: unknown) => this.#refuse(error));
  }

  /** For an attempt that has ended already. */
  #collectLate(attempt: AttemptId, sizes: Record<LogStream, number>): void {
    this.#parts.logCollector
      .collectLate({ id: attempt, worker: this.#hello!.name, sizes }, this.#closing.signal)
      .then((mayRemoveLogs) => this.#sendMessage({ kind: "acknowledged", attempt, mayRemoveLogs }))
      .catch((error: unknown) => this.#refuse(error));
  }

  #buildGrant({ user, nonce }: SubmittedJob): JobGrant {
    const { directory, vault, settings } = this.#parts;
    const { limits, workerTimeout } = settings.current;
    return {
      osUser: directory.osUserOf(user),
      cacheOwner: directory.cacheOwnerOf(user),
      isFirstAdministrator: user === FIRST_ADMINISTRATOR,
      shuffleToken: vault.deriveToken("shuffle", nonce),
      patienceMs: workerTimeout + EXTRA_FETCH_TIMEOUT_MS,
      maxTasks: limits.tasksPerJob,
      maxLogBytes: limits.logPerAttempt,
      maxStdoutBytes: limits.stdoutPerAttempt,
      publicPrefixes: settings.current.cache.publicPrefixes,
    };
  }

  #refuse(error: unknown): void {
    if (this.#stage === "closed") return;
    const { store, workers, log } = this.#parts;
    const [failure, { name, session }] = [toFailure(error), this.#claimedIdentity];
    // A worker that is told to wait asks again every second, and so does one that had joined before.
    const isFirstRefusal = () => session === null || workers.refusals.recordIfNew(session, failure.message);
    if (!hasErrorCode(error, "UNAVAILABLE") && isFirstRefusal()) {
      store.audit(auditEntry(this.#actor, "worker.join", name, failure.message, failure.code));
      log[error instanceof HowdahError ? "warn" : "error"](
        { worker: name, reason: failure.message },
        "a worker was refused",
      );
    }
    if (session !== null) workers.recordRefusal(name, session, failure.message);
    this.#sendMessage({ kind: "refused", failure });
    if (this.#stage === "joined" && hasErrorCode(error, "UNAUTHENTICATED"))
      workers.markLost(name, "lost its token");
    this.close();
  }

  #sendMessage(message: TrackerMessageBody): void {
    if (this.#stage === "closed") return;
    // All that one commit sets free goes out in one write.
    this.#rawSocket.cork();
    queueMicrotask(() => this.#rawSocket.uncork());
    const { cluster } = this.#parts.store;
    this.#socket.send(JSON.stringify({ ...message, epoch: cluster.epoch, position: databasePositionOf(cluster) }));
  }
}

function malformedMessageError(problem: string): HowdahError {
  return howdahError(
    "BAD_REQUEST",
    `The worker's message cannot be used: ${problem}.`,
    "Check its options, and that it runs the same release as the tracker.",
  );
}

type UnvalidatedMessage = Partial<Record<keyof HelloMessage, unknown>>;

function parseJson(data: Buffer): UnvalidatedMessage | null {
  try {
    return JSON.parse(data.toString()) as UnvalidatedMessage | null;
  } catch (error) {
    throw malformedMessageError(errorMessage(error));
  }
}

const claimedIdentityOf = ({ name, session }: UnvalidatedMessage) => ({
  name: typeof name === "string" && NAME_PATTERN.test(name) ? name : "",
  session: typeof session === "string" ? session : null,
});

function validateMessage(json: UnvalidatedMessage | null): WorkerToTrackerMessage {
  // Another version's hello may differ in any other way too.
  if (json?.kind === "hello" && json.version !== LINK_VERSION) {
    throw howdahError(
      "JOIN_REFUSED",
      `The worker speaks ${typeof json.version === "number" ? `version ${json.version}` : "another version"} of the link, and the tracker version ${LINK_VERSION}.`,
      "Run the same release of Howdah on both.",
    );
  }
  const parsed = workerToTrackerMessage.safeParse(json);
  if (!parsed.success) throw malformedMessageError(describeIssue(parsed.error.issues));
  return parsed.data;
}

function validateAttemptEvent(event: AttemptEvent): AttemptEvent {
  const parsed = attemptEvent.safeParse(event);
  if (parsed.success) return parsed.data;
  const message = `The task's runner sent a report that makes no sense (${describeIssue(parsed.error.issues)}).`;
  if ((event as AttemptEvent | null)?.kind !== "ended") return { kind: "warning", text: message };
  return {
    kind: "ended",
    outcome: { kind: "failed", failure: howdahError("INTERNAL", message, "Please report this.").failure },
  };
}
