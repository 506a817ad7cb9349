import type { AttemptInfo, LogSlice, WorkerInfo, WorkerState } from "../../protocol/api.ts";
import type { WorkerUsage } from "../../autoscale/dependencies.ts";
import type { CacheStats } from "../../model/files/cache-stats.ts";
import { hasErrorCode, howdahError, type Failure } from "../../model/errors.ts";
import { isMapOrReduce } from "../../model/ids.ts";
import { HEARTBEAT_INTERVAL_MS } from "../../protocol/worker-link.ts";
import type { WorkerHealth, HelloMessage, ReadyMessage } from "../../protocol/schemas/worker-link.ts";
import type { LogStream, WorkerCommand } from "../../protocol/messages.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import type { Resources } from "../../model/spec.ts";
import { formatDuration } from "../../util/text.ts";
import { readLogSlice, PeerClient, describeNetworkError } from "../../net/peer-client.ts";
import { hashSecret } from "../../net/secrets.ts";
import { tlsOptionsForCa, workerTlsName } from "../../net/tls-trust.ts";
import type { ScheduledAttempt } from "../../scheduler/protocol.ts";
import { auditEntry, TRACKER_ACTOR, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import type { WorkerRow } from "../db/tables.ts";
import { upsert } from "../db/upsert.ts";
import { RefusalDeduplicator } from "./refusal-deduplicator.ts";

type Needs = Pick<Parts, "log" | "store" | "settings" | "vault" | "authority" | "core">;

const LOG_STALL_MS = 5000;

/** A worker's connection, as the registry sees it. */
export interface WorkerChannel {
  send(command: WorkerCommand): void;
  close(): void;
}

interface RegisteredWorker {
  row: WorkerRow;
  channel?: WorkerChannel | undefined;
  /** Runs until the worker is given up. */
  silenceTimer?: WatchdogTimer;
  peer?: PeerClient;
  health?: WorkerHealth;
  lastHeartbeatAtMs?: number;
  /** The most by which a heartbeat has been overdue. */
  maxHeartbeatDelayMs?: number;
  /** When it last reported on an attempt, or had a log read. */
  usedAtMs?: number;
  /** It is shutting down, and gets no new work. */
  isStopping?: boolean;
  /** Why it was refused when it last tried to rejoin. */
  refusalReason?: string;
}

/** Who the workers are, and whether they are alive. */
export class WorkerRegistry {
  readonly refusals = new RefusalDeduplicator();
  readonly #parts: Needs;
  readonly #workers = new Map<string, RegisteredWorker>();
  /** Those that a pool is ending. One may join at the last moment, and must get no work. */
  readonly #retired = new Set<string>();
  #isStopping = false;

  static async load(parts: Needs): Promise<WorkerRegistry> {
    const registry = new WorkerRegistry(parts);
    for (const row of await parts.store.db.selectFrom("workers").selectAll().execute()) {
      const registered = { row };
      registry.#workers.set(row.name, registered);
      registry.#publishToScheduler(registered);
    }
    return registry;
  }

  private constructor(parts: Needs) {
    this.#parts = parts;
  }

  /** Once the jobs have been taken up. The workers of an earlier tracker get a whole time-out to come back. */
  startTimers(): void {
    for (const registered of this.#workers.values()) this.#startTimer(registered);
  }

  list(): WorkerInfo[] {
    return [...this.#workers.values()]
      .map((registered) => this.#toWorkerInfo(registered))
      .toSorted((a, b) => a.name.localeCompare(b.name));
  }

  diskTroubleOf(name: string): string | null {
    return this.#workers.get(name)?.health?.unhealthyReason ?? null;
  }

  /** Throws if the name is another's. */
  checkNameAvailable({ name, identity, session }: HelloMessage): void {
    const { row, channel } = this.#workers.get(name) ?? {};
    if (!row || row.lost_at !== null || row.session_hash === hashSecret(session)) return;
    const isRestart = row.identity_hash === hashSecret(identity);
    if (isRestart && !channel) return;
    if (!isRestart && channel)
      throw howdahError(
        "JOIN_REFUSED",
        `Another worker is named ${name}, at ${row.url}.`,
        "Choose another --name.",
      );
    throw howdahError(
      "UNAVAILABLE",
      `An earlier worker named ${name} has not been given up yet.`,
      "Wait, or choose another --name.",
    );
  }

  join(hello: HelloMessage, ready: ReadyMessage, channel: WorkerChannel): void {
    this.checkNameAvailable(hello);
    const { name, url, host, rack } = hello;
    const hashes = { identity_hash: hashSecret(hello.identity), session_hash: hashSecret(hello.session) };
    const earlier = this.#workers.get(name);
    if (earlier && earlier.row.session_hash !== hashes.session_hash) this.markLost(name, "was restarted");
    if (earlier) closeConnections(earlier);
    const wasDraining = earlier?.row.identity_hash === hashes.identity_hash && earlier.row.draining === 1;
    const draining = Number(wasDraining || this.#retired.has(name));
    const registered = {
      row: { name, ...hashes, url, host, capacity: JSON.stringify(hello.capacity), rack, draining, lost_at: null },
      channel,
      health: { unhealthyReason: ready.unhealthyReason, cache: ready.cache },
    };
    this.#workers.set(name, registered);
    this.#save(registered);
    this.#publishToScheduler(registered);
    this.#startTimer(registered);
    this.#parts.core.updateCacheHints(name, ready.hints);
    this.#parts.core.connect(name, (command) => channel.send(command), ready);
  }

  recordActivity(name: string, heartbeat?: WorkerHealth): void {
    const registered = this.#workers.get(name)!;
    registered.silenceTimer?.reset();
    if (!heartbeat) return void (registered.usedAtMs = performance.now());
    const [now, wasHealthy] = [performance.now(), !registered.health?.unhealthyReason];
    registered.maxHeartbeatDelayMs = Math.max(
      registered.maxHeartbeatDelayMs ?? 0,
      now - (registered.lastHeartbeatAtMs ?? now) - HEARTBEAT_INTERVAL_MS,
    );
    Object.assign(registered, { health: heartbeat, lastHeartbeatAtMs: now });
    if (wasHealthy !== !heartbeat.unhealthyReason) this.#publishToScheduler(registered);
  }

  /** Of those that are connected. */
  vitals(): { name: string; cache: CacheStats; maxHeartbeatDelayMs: number; silentMs: number }[] {
    const now = performance.now();
    return [...this.#workers].flatMap(
      ([name, { channel, health, maxHeartbeatDelayMs = 0, lastHeartbeatAtMs = now }]) =>
        channel && health
          ? { name, cache: health.cache, maxHeartbeatDelayMs, silentMs: now - lastHeartbeatAtMs }
          : [],
    );
  }

  /** Null for one that was given up. */
  peerOf(name: string): PeerClient | null {
    const registered = this.#workers.get(name);
    return registered?.row.lost_at === null
      ? (registered.peer ??= this.openPeer(registered.row, registered.row.session_hash))
      : null;
  }

  handleDisconnect(name: string, channel: WorkerChannel): void {
    const registered = this.#workers.get(name);
    if (registered?.channel !== channel) return;
    registered.channel = undefined;
    this.#parts.core.disconnect(name);
  }

  /** `what` completes "The worker …". If it may come back, its commands are waited for a while longer. */
  markLost(name: string, reason: string, mayReturn = false): void {
    const registered = this.#workers.get(name)!;
    closeConnections(registered);
    const level = this.#retired.has(name) ? "info" : "warn";
    if (registered.row.lost_at === null) this.#parts.log[level]({ worker: name }, `a worker ${reason}`);
    registered.row.lost_at ??= Date.now();
    this.#save(registered);
    this.#parts.core.markWorkerLost(name, mayReturn ? null : workerLostFailure(name, reason));
    if (mayReturn) this.#startTimer(registered);
  }

  markStopping(name: string): void {
    const registered = this.#workers.get(name)!;
    registered.isStopping = true;
    this.#publishToScheduler(registered);
  }

  /** Only the process that last joined under a name speaks for it. */
  recordRefusal(name: string, session: string, reason: string): void {
    const registered = this.#workers.get(name);
    if (registered?.row.session_hash === hashSecret(session)) registered.refusalReason = reason;
  }

  async setDraining(caller: Caller, name: string, draining: boolean): Promise<WorkerInfo> {
    const registered = this.#workers.get(name);
    if (!registered)
      throw howdahError("NOT_FOUND", `There is no worker named ${name}.`, "`howdah worker list` shows them.");
    await this.#parts.store.applyAndAudit(
      auditEntry(caller, draining ? "worker.drain" : "worker.resume", name),
      () => this.#markDraining(registered, draining),
    );
    return this.#toWorkerInfo(registered);
  }

  /** Null for one that has never joined. */
  usageOf(name: string): WorkerUsage | null {
    const { row, usedAtMs = -Infinity } = this.#workers.get(name) ?? {};
    if (!row) return null;
    return {
      isLost: row.lost_at !== null,
      isDraining: row.draining === 1,
      resources: JSON.parse(row.capacity) as Resources,
      attempts: this.#parts.core.workerLoad(name)?.attempts.size ?? 0,
      usedAtMs,
    };
  }

  /** Drains a pool's worker, whether or not it has joined. */
  retire(name: string, why: string): void {
    const registered = this.#workers.get(name);
    this.#retired.add(name);
    if (!registered || registered.row.draining) return;
    this.#parts.store.audit(auditEntry(TRACKER_ACTOR, "worker.drain", name, why));
    this.#markDraining(registered, true);
  }

  /**
   * For workers that this tracker is about to end as it stops. No worker gets new work, and the tasks that these
   * workers run lose no retry.
   */
  prepareToStop(names: string[]): void {
    this.#isStopping = true;
    for (const registered of this.#workers.values())
      if (registered.row.lost_at === null) this.#publishToScheduler(registered);
    for (const name of names) this.#parts.core.interruptAttemptsOn(name);
  }

  /** Its allocation has ended, so there is no point in waiting for it. If that was the plan, it is not listed as lost. */
  handleAllocationEnded(name: string, wasPlanned: boolean): void {
    if (wasPlanned) this.#retired.add(name);
    if (this.#parts.core.workerLoad(name)) this.markLost(name, "lost its allocation");
    if (wasPlanned && this.#workers.has(name)) this.#remove(name);
    this.#retired.delete(name);
  }

  /** The attempts that were assigned to the worker which has this secret, and have not ended. */
  attemptsOfSession(session: string): ReadonlySet<ScheduledAttempt> {
    const hash = hashSecret(session);
    const name = [...this.#workers.values()].find(({ row }) => row.session_hash === hash)?.row.name;
    const load = name === undefined ? undefined : this.#parts.core.workerLoad(name);
    if (load) return load.attempts;
    throw howdahError(
      "UNAUTHENTICATED",
      "This needs the secret of a worker that has joined.",
      "Only workers call this route.",
    );
  }

  trackerTokenFor(sessionHash: string): string {
    return this.#parts.vault.deriveToken("logs", sessionHash);
  }

  /** The caller must close it. */
  openPeer({ name, url }: { name: string; url: string }, sessionHash: string): PeerClient {
    return new PeerClient(
      url,
      this.trackerTokenFor(sessionHash),
      tlsOptionsForCa(this.#parts.authority.certificate, workerTlsName(name)),
    );
  }

  async readLog(
    { id, worker, state }: Pick<AttemptInfo, "id" | "worker" | "state">,
    stream: LogStream,
    offset: number,
    length: number,
  ): Promise<LogSlice> {
    const logGoneError = (why: string) =>
      howdahError(
        "LOG_GONE",
        `The ${stream} of ${id} is gone: the tracker does not have it, and the worker ${worker} ${why}.`,
        "The tracker keeps a finished attempt's logs for the time that keep.logs sets, unless they are deleted or over the quota.",
      );
    const registered = this.#workers.get(worker);
    const logUnreadableError = () =>
      howdahError(
        "LOG_GONE",
        `The ${stream} of ${id} cannot be read until the worker ${worker} has rejoined. ${registered?.refusalReason ?? "It is not connected."}`,
        "The worker's own log says why it has not. After an upgrade, restart it with the new release.",
      );
    const peer = this.peerOf(worker);
    if (!peer && state === "RUNNING")
      throw howdahError(
        "UNAVAILABLE",
        `The worker ${worker}, which has the log, is lost, and is being waited for.`,
        "Try again in a while.",
      );
    if (!peer) throw registered?.refusalReason ? logUnreadableError() : logGoneError("has left the cluster");
    this.#workers.get(worker)!.usedAtMs = performance.now();
    try {
      return await readLogSlice(
        await peer.send({ path: `/v1/logs/${id}/${stream}`, query: { offset, length }, stallMs: LOG_STALL_MS }),
      );
    } catch (error) {
      // A worker of another release answers in the same way to a request that it does not understand.
      if (hasErrorCode(error, "NOT_FOUND"))
        throw registered?.channel ? logGoneError("no longer has it") : logUnreadableError();
      throw howdahError(
        "UNAVAILABLE",
        `The worker ${worker}, which has the log, does not answer: ${describeNetworkError(error)}`,
        "Try again in a while.",
      );
    }
  }

  removeLostBefore(atMs: number): void {
    for (const [name, { row }] of this.#workers)
      if (row.lost_at !== null && row.lost_at < atMs && !this.#parts.core.workerLoad(name)) this.#remove(name);
  }

  /** After the time-out has been changed. */
  restartTimers(): void {
    for (const registered of this.#workers.values())
      if (registered.row.lost_at === null) this.#startTimer(registered);
  }

  close(): void {
    for (const registered of this.#workers.values()) closeConnections(registered);
  }

  #markDraining(registered: RegisteredWorker, draining: boolean): void {
    registered.row.draining = Number(draining);
    this.#save(registered);
    if (registered.row.lost_at === null) this.#publishToScheduler(registered);
  }

  #remove(name: string): void {
    this.#workers.delete(name);
    this.#parts.store.enqueueWrite((db) => db.deleteFrom("workers").where("name", "=", name).execute());
  }

  #startTimer(registered: RegisteredWorker): void {
    const { workerTimeout, commandWorkerTimeout } = this.#parts.settings.current;
    const isLost = registered.row.lost_at !== null;
    const [limitMs, totalMs] = isLost
      ? [Math.max(commandWorkerTimeout - workerTimeout, 0), Math.max(commandWorkerTimeout, workerTimeout)]
      : [workerTimeout, workerTimeout];
    registered.silenceTimer?.stop();
    registered.silenceTimer = new WatchdogTimer(limitMs, () =>
      this.markLost(registered.row.name, `fell silent for ${formatDuration(totalMs)}`, !isLost),
    );
  }

  #publishToScheduler({ row, health, isStopping }: RegisteredWorker): void {
    const { name, host, rack, url } = row;
    const isDraining = row.draining === 1 || isStopping || this.#isStopping;
    const status =
      row.lost_at !== null ? "lost" : isDraining ? "draining" : health?.unhealthyReason ? "lowDisk" : "open";
    this.#parts.core.updateWorker({
      name,
      host,
      rack,
      url,
      capacity: JSON.parse(row.capacity) as Resources,
      status,
    });
  }

  #save(registered: RegisteredWorker): void {
    this.#parts.store.enqueueWrite(upsert("workers", "name", { ...registered.row }));
  }

  #toWorkerInfo(registered: RegisteredWorker): WorkerInfo {
    const { name, url, host, rack } = registered.row;
    const resources = JSON.parse(registered.row.capacity) as Resources;
    const load = this.#parts.core.workerLoad(name);
    const runningTasks = [...(load?.attempts ?? [])].filter(({ kind }) => isMapOrReduce(kind)).length;
    return {
      name,
      state: workerStateOf(registered, load?.jobs ?? 0, load?.isSetAside ?? false),
      url,
      host,
      rack,
      slots: resources.cpus!,
      memoryBytes: resources.memory ?? 0,
      resources,
      runningTasks,
      trouble: registered.health?.unhealthyReason ?? null,
    };
  }
}

/** `what` completes "The worker …". */
export function workerLostFailure(name: string, reason: string): Failure {
  const remedy = "The command may have done part of its work. Check that, then run it again.";
  return howdahError("WORKER_LOST", `The worker ${name} ${reason} while it ran the task.`, remedy).failure;
}

/** A worker is needed until every job that ran on it has ended, since it may hold their map output. */
function workerStateOf({ row, channel, health }: RegisteredWorker, jobs: number, isSetAside: boolean): WorkerState {
  if (row.lost_at !== null) return "LOST";
  if (!channel) return "DISCONNECTED";
  if (!row.draining) return health?.unhealthyReason ? "LOW_DISK" : isSetAside ? "SET_ASIDE" : "ACTIVE";
  return jobs > 0 ? "DRAINING" : "DRAINED";
}

function closeConnections(registered: RegisteredWorker): void {
  const { channel, silenceTimer, peer } = registered;
  registered.channel = undefined;
  silenceTimer?.stop();
  peer?.close();
  channel?.close();
}
