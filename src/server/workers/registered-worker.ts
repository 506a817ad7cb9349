import type { CacheStats } from "../../model/files/cache-stats.ts";
import { isMapOrReduce } from "../../model/ids.ts";
import type { Resources } from "../../model/spec.ts";
import type { PeerClient } from "../../net/peer-client.ts";
import type { WorkerInfo, WorkerState } from "../../protocol/api.ts";
import type { WorkerCommand } from "../../protocol/messages.ts";
import type { WorkerHealth } from "../../protocol/schemas/worker-link.ts";
import { HEARTBEAT_INTERVAL_MS } from "../../protocol/worker-link.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import type { WatchdogTimer } from "../../util/watchdog-timer.ts";
import type { WorkerRow } from "../db/tables.ts";

/** A worker's connection, as the registry sees it. */
export interface WorkerChannel {
  send(command: WorkerCommand): void;
  close(): void;
}

/** What the heartbeats of a connected worker show. */
export interface WorkerVitals {
  name: string;
  cache: CacheStats;
  /** The most by which a heartbeat has been late on this connection. */
  maxHeartbeatDelayMs: number;
  silentMs: number;
}

/** What the tracker knows about one worker. Each time that a worker joins, a new object replaces the old one. */
export class RegisteredWorker {
  /** The part that is stored. */
  readonly row: WorkerRow;
  /** Undefined while the worker is not connected. */
  channel: WorkerChannel | undefined;
  health: WorkerHealth | undefined;
  /** Gives the worker up when it has been silent for too long. */
  silenceTimer: WatchdogTimer | undefined;
  /** The client for requests to the worker, which is opened on first use. */
  peer: PeerClient | undefined;
  /** When the worker last reported on an attempt or served a log, by `performance.now`. */
  usedAtMs = -Infinity;
  /** The worker is shutting down, and gets no new work. */
  isStopping = false;
  /** Why the worker was refused when it last tried to rejoin. */
  refusalReason: string | undefined;
  #lastHeartbeatAtMs: number | undefined;
  #maxHeartbeatDelayMs = 0;

  constructor(row: WorkerRow, channel?: WorkerChannel, health?: WorkerHealth) {
    this.row = row;
    this.channel = channel;
    this.health = health;
  }

  get name(): string {
    return this.row.name;
  }

  get isLost(): boolean {
    return this.row.lost_at !== null;
  }

  get isDraining(): boolean {
    return this.row.draining === 1;
  }

  get unhealthyReason(): string | null {
    return this.health?.unhealthyReason ?? null;
  }

  get resources(): Resources {
    return JSON.parse(this.row.capacity) as Resources;
  }

  recordHeartbeat(health: WorkerHealth): void {
    const now = performance.now();
    const delayMs = now - (this.#lastHeartbeatAtMs ?? now) - HEARTBEAT_INTERVAL_MS;
    this.#maxHeartbeatDelayMs = Math.max(this.#maxHeartbeatDelayMs, delayMs);
    this.#lastHeartbeatAtMs = now;
    this.health = health;
  }

  /** Returns null if the worker is not connected. */
  vitals(nowMs: number): WorkerVitals | null {
    if (!this.channel || !this.health) return null;
    return {
      name: this.name,
      cache: this.health.cache,
      maxHeartbeatDelayMs: this.#maxHeartbeatDelayMs,
      silentMs: nowMs - (this.#lastHeartbeatAtMs ?? nowMs),
    };
  }

  /** Whether the scheduler may give the worker new work, and if not, why. */
  schedulerStatus(isTrackerStopping: boolean): "lost" | "draining" | "lowDisk" | "open" {
    if (this.isLost) return "lost";
    if (this.isDraining || this.isStopping || isTrackerStopping) return "draining";
    return this.unhealthyReason ? "lowDisk" : "open";
  }

  /** `load` is the scheduler's view of the worker. */
  toInfo(load: ReturnType<Tracker["workerLoad"]>): WorkerInfo {
    const { name, url, host, rack } = this.row;
    const { resources } = this;
    return {
      name,
      state: this.#state(load?.jobs ?? 0, load?.isSetAside ?? false),
      url,
      host,
      rack,
      slots: resources.cpus!,
      memoryBytes: resources.memory ?? 0,
      resources,
      runningTasks: [...(load?.attempts ?? [])].filter(({ kind }) => isMapOrReduce(kind)).length,
      trouble: this.unhealthyReason,
    };
  }

  closeConnections(): void {
    const { channel } = this;
    this.channel = undefined; // The channel reports its own closing, which the registry must then ignore.
    this.silenceTimer?.stop();
    this.peer?.close();
    channel?.close();
  }

  #state(unfinishedJobs: number, isBlocklisted: boolean): WorkerState {
    if (this.isLost) return "LOST";
    if (!this.channel) return "DISCONNECTED";
    // A worker is needed until every job that ran on it has ended, because it may hold their map output.
    if (this.isDraining) return unfinishedJobs > 0 ? "DRAINING" : "DRAINED";
    if (this.unhealthyReason) return "LOW_DISK";
    return isBlocklisted ? "SET_ASIDE" : "ACTIVE";
  }
}
