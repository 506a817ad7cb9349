import type { PoolWorkerRegistry, WorkerUsage } from "../../autoscale/dependencies.ts";
import { howdahError, type Failure } from "../../model/errors.ts";
import type { PeerClient } from "../../net/peer-client.ts";
import { hashSecret } from "../../net/secrets.ts";
import type { WorkerInfo } from "../../protocol/api.ts";
import type { HelloMessage, ReadyMessage, WorkerHealth } from "../../protocol/schemas/worker-link.ts";
import type { ScheduledAttempt } from "../../scheduler/protocol.ts";
import type { Log } from "../../system/log.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { assertDefined } from "../../util/assert.ts";
import { formatDuration } from "../../util/text.ts";
import { WatchdogTimer } from "../../util/watchdog-timer.ts";
import { auditEntry, TRACKER_ACTOR, type Caller } from "../auth/audit.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { listWorkerRows, saveWorker, deleteWorker } from "../db/cluster-queries.ts";
import type { WorkerRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { WorkerPeers } from "./peers.ts";
import { RegisteredWorker, type WorkerVitals, type WorkerChannel } from "./registered-worker.ts";

interface WorkerRegistryDependencies {
  log: Log;
  database: TrackerDatabase;
  settings: SettingsFile;
  peers: WorkerPeers;
  tracker: Tracker;
}

/** Tracks which workers belong to the cluster and whether they are alive, and keeps the scheduler informed. */
export class WorkerRegistry implements PoolWorkerRegistry {
  readonly #deps: WorkerRegistryDependencies;
  readonly #workers = new Map<string, RegisteredWorker>();
  /**
   * The names of the workers that a pool is ending. Such a worker may join at the last moment, and must get no
   * work.
   */
  readonly #retired = new Set<string>();
  #isTrackerStopping = false;

  static async load(deps: WorkerRegistryDependencies): Promise<WorkerRegistry> {
    const registry = new WorkerRegistry(deps);
    for (const row of await listWorkerRows(deps.database.db)) {
      const worker = new RegisteredWorker(row);
      registry.#workers.set(row.name, worker);
      registry.#publishToScheduler(worker);
    }
    return registry;
  }

  private constructor(deps: WorkerRegistryDependencies) {
    this.#deps = deps;
  }

  /** Gives the workers of an earlier tracker a whole timeout in which to come back. Call it once jobs are recovered. */
  startTimers(): void {
    for (const worker of this.#workers.values()) this.#startTimer(worker);
  }

  /** Applies a `workerTimeout` that has changed. */
  restartTimers(): void {
    for (const worker of this.#workers.values()) if (!worker.isLost) this.#startTimer(worker);
  }

  get(name: string): RegisteredWorker | undefined {
    return this.#workers.get(name);
  }

  list(): WorkerInfo[] {
    return [...this.#workers.values()]
      .map((worker) => this.#infoOf(worker))
      .toSorted((a, b) => a.name.localeCompare(b.name));
  }

  /** The vitals of the workers that are connected. */
  vitals(): WorkerVitals[] {
    const nowMs = performance.now();
    return [...this.#workers.values()].flatMap((worker) => worker.vitals(nowMs) ?? []);
  }

  usageOf(name: string): WorkerUsage | null {
    const worker = this.#workers.get(name);
    if (!worker) return null;
    const { isLost, isDraining, resources, usedAtMs } = worker;
    return {
      isLost,
      isDraining,
      resources,
      attempts: this.#deps.tracker.workerLoad(name)?.attempts.size ?? 0,
      usedAtMs,
    };
  }

  /** The client for requests to a worker, or null if the worker is lost or unknown. */
  peerOf(name: string): PeerClient | null {
    const worker = this.#workers.get(name);
    if (!worker || worker.isLost) return null;
    worker.peer ??= this.#deps.peers.open(worker.row, worker.row.session_hash);
    return worker.peer;
  }

  /** Authenticates a worker by its session secret, and returns the attempts that are running on it. */
  attemptsOfSession(session: string): ReadonlySet<ScheduledAttempt> {
    const hash = hashSecret(session);
    const worker = [...this.#workers.values()].find(({ row }) => row.session_hash === hash);
    const load = worker && this.#deps.tracker.workerLoad(worker.name);
    if (load) return load.attempts;
    throw howdahError(
      "UNAUTHENTICATED",
      "This needs the secret of a worker that has joined.",
      "Only workers call this route.",
    );
  }

  /**
   * Throws if another worker has the name. A worker has two secrets: `identity` outlasts a restart, and `session`
   * is new in each process. Together they tell a reconnection from a restart, and both from a different worker.
   */
  checkNameAvailable({ name, identity, session }: HelloMessage): void {
    const earlier = this.#workers.get(name);
    if (!earlier || earlier.isLost || earlier.row.session_hash === hashSecret(session)) return;
    const isRestart = earlier.row.identity_hash === hashSecret(identity);
    if (isRestart && !earlier.channel) return;
    if (!isRestart && earlier.channel)
      throw howdahError(
        "JOIN_REFUSED",
        `Another worker is named ${name}, at ${earlier.row.url}.`,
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
    const identityHash = hashSecret(hello.identity);
    const sessionHash = hashSecret(hello.session);
    const earlier = this.#workers.get(name);
    if (earlier && earlier.row.session_hash !== sessionHash) this.markLost(name, "was restarted");
    earlier?.closeConnections();
    const wasDraining = earlier?.row.identity_hash === identityHash && earlier.isDraining;
    const row: WorkerRow = {
      name,
      identity_hash: identityHash,
      session_hash: sessionHash,
      url,
      host,
      capacity: JSON.stringify(hello.capacity),
      rack,
      draining: Number(wasDraining || this.#retired.has(name)),
      lost_at: null,
    };
    const worker = new RegisteredWorker(row, channel, {
      unhealthyReason: ready.unhealthyReason,
      cache: ready.cache,
    });
    this.#workers.set(name, worker);
    this.#save(worker);
    this.#publishToScheduler(worker);
    this.#startTimer(worker);
    this.#deps.tracker.updateCacheHints(name, ready.hints);
    this.#deps.tracker.connect(name, (command) => channel.send(command), ready);
  }

  recordHeartbeat(name: string, health: WorkerHealth): void {
    const worker = this.#getJoined(name);
    const wasHealthy = !worker.unhealthyReason;
    worker.silenceTimer?.reset();
    worker.recordHeartbeat(health);
    const isHealthy = !worker.unhealthyReason;
    if (isHealthy !== wasHealthy) this.#publishToScheduler(worker);
  }

  /** Records a message other than a heartbeat, which shows that the worker is both alive and in use. */
  recordActivity(name: string): void {
    const worker = this.#getJoined(name);
    worker.silenceTimer?.reset();
    worker.usedAtMs = performance.now();
  }

  /** Remembers why a worker could not rejoin. Only the process that last joined under the name counts. */
  recordRefusal(name: string, session: string, reason: string): void {
    const worker = this.#workers.get(name);
    if (worker?.row.session_hash === hashSecret(session)) worker.refusalReason = reason;
  }

  handleDisconnect(name: string, channel: WorkerChannel): void {
    const worker = this.#workers.get(name);
    if (worker?.channel !== channel) return;
    worker.channel = undefined;
    this.#deps.tracker.disconnect(name);
  }

  /**
   * Gives a worker up. `reason` completes the sentence "The worker …". If the worker may return, the tasks of its
   * command jobs are waited for until `commandWorkerTimeout`.
   */
  markLost(name: string, reason: string, mayReturn = false): void {
    const worker = this.#getJoined(name);
    worker.closeConnections();
    const level = this.#retired.has(name) ? "info" : "warn";
    if (!worker.isLost) this.#deps.log[level]({ worker: name }, `a worker ${reason}`);
    worker.row.lost_at ??= Date.now();
    this.#save(worker);
    this.#deps.tracker.markWorkerLost(name, mayReturn ? null : workerLostFailure(name, reason));
    if (mayReturn) this.#startTimer(worker);
  }

  markStopping(name: string): void {
    const worker = this.#getJoined(name);
    worker.isStopping = true;
    this.#publishToScheduler(worker);
  }

  async setDraining(caller: Caller, name: string, isDraining: boolean): Promise<WorkerInfo> {
    const worker = this.#workers.get(name);
    if (!worker)
      throw howdahError("NOT_FOUND", `There is no worker named ${name}.`, "`howdah worker list` shows them.");
    const audit = auditEntry(caller, isDraining ? "worker.drain" : "worker.resume", name);
    await this.#deps.database.applyAndAudit(audit, () => this.#markDraining(worker, isDraining));
    return this.#infoOf(worker);
  }

  retire(name: string, reason: string): void {
    const worker = this.#workers.get(name);
    this.#retired.add(name);
    if (!worker || worker.isDraining) return;
    this.#deps.database.audit(auditEntry(TRACKER_ACTOR, "worker.drain", name, reason));
    this.#markDraining(worker, true);
  }

  handleAllocationEnded(name: string, wasPlanned: boolean): void {
    if (wasPlanned) this.#retired.add(name);
    if (this.#deps.tracker.workerLoad(name)) this.markLost(name, "lost its allocation");
    if (wasPlanned && this.#workers.has(name)) this.#remove(name);
    this.#retired.delete(name);
  }

  /**
   * Prepares for the tracker's shutdown, which also ends the named workers. No worker gets new work, and the tasks on
   * the named workers are not charged a retry.
   */
  prepareToStop(names: string[]): void {
    this.#isTrackerStopping = true;
    for (const worker of this.#workers.values()) if (!worker.isLost) this.#publishToScheduler(worker);
    for (const name of names) this.#deps.tracker.interruptAttemptsOn(name);
  }

  removeLostBefore(atMs: number): void {
    for (const [name, { row }] of this.#workers)
      if (row.lost_at !== null && row.lost_at < atMs && !this.#deps.tracker.workerLoad(name)) this.#remove(name);
  }

  close(): void {
    for (const worker of this.#workers.values()) worker.closeConnections();
  }

  #getJoined(name: string): RegisteredWorker {
    return assertDefined(this.#workers.get(name), "a worker that has joined is registered");
  }

  #infoOf(worker: RegisteredWorker): WorkerInfo {
    return worker.toInfo(this.#deps.tracker.workerLoad(worker.name));
  }

  #markDraining(worker: RegisteredWorker, isDraining: boolean): void {
    worker.row.draining = Number(isDraining);
    this.#save(worker);
    if (!worker.isLost) this.#publishToScheduler(worker);
  }

  /** A silent worker is lost after `workerTimeout`, and is given up for good after `commandWorkerTimeout`. */
  #startTimer(worker: RegisteredWorker): void {
    const { workerTimeout, commandWorkerTimeout } = this.#deps.settings.current;
    const wasLost = worker.isLost;
    const totalSilenceMs = wasLost ? Math.max(commandWorkerTimeout, workerTimeout) : workerTimeout;
    const remainingMs = wasLost ? totalSilenceMs - workerTimeout : workerTimeout;
    worker.silenceTimer?.stop();
    worker.silenceTimer = new WatchdogTimer(remainingMs, () =>
      this.markLost(worker.name, `fell silent for ${formatDuration(totalSilenceMs)}`, !wasLost),
    );
  }

  #publishToScheduler(worker: RegisteredWorker): void {
    const { name, host, rack, url } = worker.row;
    const status = worker.schedulerStatus(this.#isTrackerStopping);
    this.#deps.tracker.updateWorker({ name, host, rack, url, capacity: worker.resources, status });
  }

  #save(worker: RegisteredWorker): void {
    this.#deps.database.enqueueWrite(saveWorker(worker.row));
  }

  #remove(name: string): void {
    this.#workers.delete(name);
    this.#deps.database.enqueueWrite(deleteWorker(name));
  }
}

/** `reason` completes the sentence "The worker …". */
export function workerLostFailure(name: string, reason: string): Failure {
  const remedy = "The command may have done part of its work. Check that, then run it again.";
  return howdahError("WORKER_LOST", `The worker ${name} ${reason} while it ran the task.`, remedy).failure;
}
