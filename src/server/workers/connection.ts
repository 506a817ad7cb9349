import { setMaxListeners } from "node:events";
import type { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import type { WebSocket } from "ws";
import { hasCode, HowdahError, messageOf, refusal, toFailure } from "../../model/errors.ts";
import { jobOf, type AttemptId } from "../../model/ids.ts";
import {
  LINK_VERSION,
  type Hello,
  type Ready,
  type ReportWithLogs,
  type ToTracker,
  type TrackerMessage,
} from "../../protocol/link.ts";
import type { LogContents } from "../../protocol/log-batch.ts";
import type { AttemptNews, LogStream, Order, Report } from "../../protocol/messages.ts";
import { NAME } from "../../model/names.ts";
import type { Grant, Job, Outcome } from "../../model/work.ts";
import { hostOf, isLoopback } from "../../net/addresses.ts";
import { reasonOf } from "../../net/peer.ts";
import { hashOfSecret } from "../../net/secrets.ts";
import { act, type Actor } from "../auth/audit.ts";
import { FIRST_ADMINISTRATOR } from "../auth/directory.ts";
import type { Parts } from "../parts.ts";
import { describeIssue } from "../../protocol/schemas/common.ts";
import { attemptNews, toTracker } from "../../protocol/schemas/link.ts";
import { positionOf } from "../db/terms.ts";
import { workerLost, type Channel } from "./registry.ts";

const JOIN_MS = 30_000;
const PROBE_MS = 5000;
/** A worker gets a new certificate each time that it connects, so it is made to, long before the old one expires. */
const MAX_AGE_MS = 30 * 86_400_000;
/** A certificate that was made while the clock was ahead is not valid yet, and is replaced in the same way. */
const MIN_AGE_MS = -3_600_000;
/** How much longer than the tracker a reduce waits for a worker that is silent. */
const EXTRA_PATIENCE_MS = 5000;
const SHUT_DOWN = "was shut down";

/** The tracker's end of one worker's connection. `model/link.ts` describes the conversation. */
export class WorkerConnection implements Channel {
  readonly #socket: WebSocket;
  /** What the socket writes to. */
  readonly #wire: Writable;
  readonly #actor: Actor;
  readonly #token: string;
  readonly #parts: Parts;
  readonly #openedAtMs = Date.now();
  readonly #joinTimer = setTimeout(() => this.close(), JOIN_MS).unref();
  readonly #closing = new AbortController();
  #stage: "new" | "introduced" | "probed" | "joined" | "closed" = "new";
  #hello: Hello | undefined;
  #isWorkerStopping = false;
  /** Who it says that it is, even in a hello that cannot be used. */
  #claimed: { name: string; session: string | null } = { name: "", session: null };

  constructor(socket: WebSocket, wire: Writable, actor: Actor, token: string, parts: Parts) {
    this.#socket = socket;
    this.#wire = wire;
    this.#actor = actor;
    this.#token = token;
    this.#parts = parts;
    setMaxListeners(0, this.#closing.signal); // Each attempt whose logs are being fetched listens to it.
  }

  serve(): void {
    this.#socket.on(
      "message",
      (data: Buffer) => void this.#hear(data).catch((error: unknown) => this.#refuse(error)),
    );
    this.#socket.on("error", () => this.close()).on("close", () => this.close());
  }

  send(order: Order): void {
    this.#say({
      kind: "order",
      order: order.kind === "open" ? { ...order, grant: this.#grantFor(order.job) } : order,
    });
  }

  close(): void {
    if (this.#stage === "closed") return;
    this.#stage = "closed";
    this.#closing.abort();
    clearTimeout(this.#joinTimer);
    this.#socket.close();
    setTimeout(() => this.#socket.terminate(), PROBE_MS).unref();
    if (this.#hello) this.#parts.workers.disconnected(this.#hello.name, this);
  }

  async #hear(data: Buffer): Promise<void> {
    if (this.#stage === "closed") return;
    const json = jsonIn(data);
    if (json?.kind === "hello" && this.#stage === "new") this.#claimed = claimsIn(json);
    const message = parse(json);
    const { workers, directory, settings } = this.#parts;
    directory.identify(this.#token);
    if (this.#stage === "joined")
      workers.heardFrom(this.#hello!.name, message.kind === "heartbeat" ? message : undefined);
    if (message.kind === "heartbeat") {
      const ageMs = Date.now() - this.#openedAtMs;
      if (ageMs > MAX_AGE_MS || ageMs < MIN_AGE_MS) return this.close();
      return this.#say({ kind: "heartbeat", keepLogsMs: settings.current.keep.logs });
    }
    if (message.kind === "hello" && this.#stage === "new") return this.#greet(message);
    if (message.kind === "ready" && this.#stage === "introduced") return this.#admit(this.#hello!, message);
    if (message.kind === "report" && this.#stage === "joined") return this.#report(message);
    if (message.kind === "cached" && this.#stage === "joined")
      return this.#parts.core.noteCached(this.#hello!.name, message.hints);
    if (message.kind === "leftoverLogs" && this.#stage === "joined")
      return this.#collectLate(message.attempt, message.sizes);
    if (message.kind === "stopping" && this.#stage === "joined") {
      this.#isWorkerStopping = true;
      return workers.noteStopping(this.#hello!.name);
    }
    if (message.kind === "leave" && this.#stage === "joined") return workers.giveUp(this.#hello!.name, SHUT_DOWN);
    throw malformed(`${message.kind} is out of turn`);
  }

  async #greet(hello: Hello): Promise<void> {
    const { workers, authority, endpoint } = this.#parts;
    [this.#hello, this.#stage] = [hello, "introduced"];
    if (hello.url.startsWith("https:") !== endpoint.isSecure)
      throw malformed("it does not use TLS as the tracker does");
    if (isLoopback(hostOf(hello.url)) && !isLoopback(hostOf(endpoint.url))) {
      throw refusal(
        "JOIN_REFUSED",
        `The worker would serve map output at ${hello.url}, which other machines cannot reach.`,
        "Give --advertise an address that they can.",
      );
    }
    workers.checkName(hello);
    if (hello.seen) await this.#parts.board.checkForRestore(hello.seen, hello.name);
    const certify = () =>
      authority
        .certifyWorker(hello.name, hello.publicKey)
        .catch(() => Promise.reject(malformed("its key is not a public key")));
    const tls = endpoint.isSecure ? { certificate: await certify(), authority: authority.certificate } : null;
    this.#say({ kind: "credentials", tls, trackerToken: workers.tokenFor(hashOfSecret(hello.session)) });
  }

  async #admit(hello: Hello, ready: Ready): Promise<void> {
    const { workers, store, settings, log } = this.#parts;
    this.#stage = "probed";
    await this.#probe(hello);
    if (this.#stage !== "probed") return;
    workers.checkName(hello);
    this.#stage = "joined";
    clearTimeout(this.#joinTimer);
    store.audit(act(this.#actor, "worker.join", hello.name, hello.url));
    store.afterwards(() => this.#say({ kind: "welcome", keepLogsMs: settings.current.keep.logs }));
    workers.join(hello, ready, this);
    log.info({ worker: hello.name, url: hello.url, capacity: hello.capacity }, "a worker joined");
  }

  /** An address that leads nowhere would otherwise show only when the first reduce fails. */
  async #probe(hello: Hello): Promise<void> {
    const proof = hashOfSecret(hello.session);
    const peer = this.#parts.workers.peerAt(hello, proof);
    try {
      const response = await peer.send({ path: "/v1/identity", signal: AbortSignal.timeout(PROBE_MS) });
      if ((await text(response)) !== proof) throw new Error("another program answers there");
    } catch (error) {
      const reason =
        error instanceof HowdahError
          ? "another program answers there"
          : reasonOf(error).replace("ABORT_ERR", "no answer");
      throw refusal(
        "JOIN_REFUSED",
        `The tracker cannot reach the worker ${hello.name} at ${hello.url} (${reason}).`,
        "Set --advertise to an address that other machines can reach, and let --shuffle-port through the firewall.",
      );
    } finally {
      peer.close();
    }
  }

  #report({ report, logContents = {} }: ReportWithLogs): void {
    const { core, board } = this.#parts;
    const news = checkedNews(report.news);
    if (news.kind === "ended") this.#reportEnd(report, news.outcome, logContents);
    else if (core.report(this.#hello!.name, { ...report, news })) board.changed(jobOf(report.attempt));
  }

  /** The end counts only once the attempt's logs are stored. If the connection closes first, the worker repeats it. */
  #reportEnd(report: Report, reported: Outcome, logContents: LogContents): void {
    const { core, store, logCollector } = this.#parts;
    const { attempt, logBytes = { stdout: 0, stderr: 0 } } = report;
    const worker = this.#hello!.name;
    const isRunning = [...(core.loadOf(worker)?.attempts ?? [])].some(({ id }) => id === attempt);
    if (!isRunning) return this.#collectLate(attempt, logBytes);
    const end = (outcome: Outcome) => {
      if (this.#stage === "closed") return;
      core.report(worker, { ...report, news: { kind: "ended", outcome } });
      store.afterwards(() => this.#say({ kind: "acknowledged", attempt, mayRemoveLogs: true }));
    };
    const wasInterrupted = this.#isWorkerStopping && reported.kind !== "succeeded";
    const outcome = wasInterrupted ? core.outcomeAtShutdown(attempt, workerLost(worker, SHUT_DOWN)) : reported;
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
      .then((mayRemoveLogs) => this.#say({ kind: "acknowledged", attempt, mayRemoveLogs }))
      .catch((error: unknown) => this.#refuse(error));
  }

  #grantFor({ user, nonce }: Job): Grant {
    const { directory, vault, settings } = this.#parts;
    const { limits, workerTimeout } = settings.current;
    return {
      osUser: directory.osUserOf(user),
      cacheOwner: directory.cacheOwnerOf(user),
      isFirstAdministrator: user === FIRST_ADMINISTRATOR,
      shuffleToken: vault.tokenFor("shuffle", nonce),
      patienceMs: workerTimeout + EXTRA_PATIENCE_MS,
      maxTasks: limits.tasksPerJob,
      maxLogBytes: limits.logPerAttempt,
      maxStdoutBytes: limits.stdoutPerAttempt,
      publicPrefixes: settings.current.cache.publicPrefixes,
    };
  }

  #refuse(error: unknown): void {
    if (this.#stage === "closed") return;
    const { store, workers, log } = this.#parts;
    const [failure, { name, session }] = [toFailure(error), this.#claimed];
    // A worker that is told to wait asks again every second, and so does one that had joined before.
    const isNews = () => session === null || workers.refusals.isNews(session, failure.message);
    if (!hasCode(error, "UNAVAILABLE") && isNews()) {
      store.audit(act(this.#actor, "worker.join", name, failure.message, failure.code));
      log[error instanceof HowdahError ? "warn" : "error"](
        { worker: name, reason: failure.message },
        "a worker was refused",
      );
    }
    if (session !== null) workers.noteRefused(name, session, failure.message);
    this.#say({ kind: "refused", failure });
    if (this.#stage === "joined" && hasCode(error, "UNAUTHENTICATED")) workers.giveUp(name, "lost its token");
    this.close();
  }

  #say(message: TrackerMessage): void {
    if (this.#stage === "closed") return;
    // All that one commit sets free goes out in one write.
    this.#wire.cork();
    queueMicrotask(() => this.#wire.uncork());
    const { cluster } = this.#parts.store;
    this.#socket.send(JSON.stringify({ ...message, epoch: cluster.epoch, position: positionOf(cluster) }));
  }
}

function malformed(problem: string): HowdahError {
  return refusal(
    "BAD_REQUEST",
    `The worker's message cannot be used: ${problem}.`,
    "Check its options, and that it runs the same release as the tracker.",
  );
}

type Unchecked = Partial<Record<keyof Hello, unknown>>;

function jsonIn(data: Buffer): Unchecked | null {
  try {
    return JSON.parse(data.toString()) as Unchecked | null;
  } catch (error) {
    throw malformed(messageOf(error));
  }
}

const claimsIn = ({ name, session }: Unchecked) => ({
  name: typeof name === "string" && NAME.test(name) ? name : "",
  session: typeof session === "string" ? session : null,
});

function parse(json: Unchecked | null): ToTracker {
  // Another version's hello may differ in any other way too.
  if (json?.kind === "hello" && json.version !== LINK_VERSION) {
    throw refusal(
      "JOIN_REFUSED",
      `The worker speaks ${typeof json.version === "number" ? `version ${json.version}` : "another version"} of the link, and the tracker version ${LINK_VERSION}.`,
      "Run the same release of Howdah on both.",
    );
  }
  const parsed = toTracker.safeParse(json);
  if (!parsed.success) throw malformed(describeIssue(parsed.error.issues));
  return parsed.data;
}

function checkedNews(news: AttemptNews): AttemptNews {
  const parsed = attemptNews.safeParse(news);
  if (parsed.success) return parsed.data;
  const message = `The task's runner sent a report that makes no sense (${describeIssue(parsed.error.issues)}).`;
  if ((news as AttemptNews | null)?.kind !== "ended") return { kind: "warning", text: message };
  return {
    kind: "ended",
    outcome: { kind: "failed", failure: refusal("INTERNAL", message, "Please report this.").failure },
  };
}
