import type { AttemptInfo, LogPiece, WorkerInfo, WorkerState } from "../../protocol/api.ts";
import type { CacheStats } from "../../model/cache.ts";
import { hasCode, refusal, type Failure } from "../../model/errors.ts";
import { isTask } from "../../model/ids.ts";
import { HEARTBEAT_MS, type Health, type Hello, type Ready } from "../../protocol/link.ts";
import type { LogStream, Order } from "../../protocol/messages.ts";
import { SilenceTimer } from "../../util/silence-timer.ts";
import type { Resources } from "../../model/spec.ts";
import { formatDuration } from "../../util/text.ts";
import { logPieceIn, Peer, reasonOf } from "../../net/peer.ts";
import { hashOfSecret } from "../../net/secrets.ts";
import { trusting, workerIdentity } from "../../net/trust.ts";
import type { Attempt } from "../../scheduler/protocol.ts";
import { act, THE_TRACKER, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import type { WorkerRow } from "../db/tables.ts";
import { upsert } from "../db/upsert.ts";
import { RecentRefusals } from "./refusals.ts";

type Needs = Pick<Parts, "log" | "store" | "settings" | "vault" | "authority" | "core">;

const LOG_STALL_MS = 5000;

/** A worker's connection, as the registry sees it. */
export interface Channel {
  send(order: Order): void;
  close(): void;
}

interface Member {
  row: WorkerRow;
  channel?: Channel | undefined;
  /** Runs until the worker is given up. */
  silence?: SilenceTimer;
  peer?: Peer;
  health?: Health;
  beatAtMs?: number;
  /** The most by which a heartbeat has been overdue. */
  latestBeatMs?: number;
  /** When it last reported on an attempt, or had a log read. */
  usedAt?: number;
  /** It is shutting down, and gets no new work. */
  isStopping?: boolean;
  /** Why it was refused when it last tried to rejoin. */
  refusedBecause?: string;
}

export interface Usage {
  isLost: boolean;
  isDraining: boolean;
  resources: Resources;
  attempts: number;
  /** By `performance.now`. */
  usedAt: number;
}

/** Who the workers are, and whether they are alive. */
export class WorkerRegistry {
  readonly refusals = new RecentRefusals();
  readonly #parts: Needs;
  readonly #members = new Map<string, Member>();
  /** Those that a pool is ending. One may join at the last moment, and must get no work. */
  readonly #retired = new Set<string>();
  #isStopping = false;

  static async load(parts: Needs): Promise<WorkerRegistry> {
    const registry = new WorkerRegistry(parts);
    for (const row of await parts.store.db.selectFrom("workers").selectAll().execute()) {
      const member = { row };
      registry.#members.set(row.name, member);
      registry.#describe(member);
    }
    return registry;
  }

  private constructor(parts: Needs) {
    this.#parts = parts;
  }

  /** Once the jobs have been taken up. The workers of an earlier tracker get a whole time-out to come back. */
  startTimers(): void {
    for (const member of this.#members.values()) this.#startTimer(member);
  }

  list(): WorkerInfo[] {
    return [...this.#members.values()]
      .map((member) => this.#infoOf(member))
      .toSorted((a, b) => a.name.localeCompare(b.name));
  }

  diskTroubleOf(name: string): string | null {
    return this.#members.get(name)?.health?.trouble ?? null;
  }

  /** Throws if the name is another's. */
  checkName({ name, identity, session }: Hello): void {
    const { row, channel } = this.#members.get(name) ?? {};
    if (!row || row.lost_at !== null || row.session_hash === hashOfSecret(session)) return;
    const isRestart = row.identity_hash === hashOfSecret(identity);
    if (isRestart && !channel) return;
    if (!isRestart && channel)
      throw refusal("JOIN_REFUSED", `Another worker is named ${name}, at ${row.url}.`, "Choose another --name.");
    throw refusal(
      "UNAVAILABLE",
      `An earlier worker named ${name} has not been given up yet.`,
      "Wait, or choose another --name.",
    );
  }

  join(hello: Hello, ready: Ready, channel: Channel): void {
    this.checkName(hello);
    const { name, url, host, rack } = hello;
    const hashes = { identity_hash: hashOfSecret(hello.identity), session_hash: hashOfSecret(hello.session) };
    const earlier = this.#members.get(name);
    if (earlier && earlier.row.session_hash !== hashes.session_hash) this.giveUp(name, "was restarted");
    if (earlier) hangUp(earlier);
    const wasDraining = earlier?.row.identity_hash === hashes.identity_hash && earlier.row.draining === 1;
    const draining = Number(wasDraining || this.#retired.has(name));
    const member = {
      row: { name, ...hashes, url, host, capacity: JSON.stringify(hello.capacity), rack, draining, lost_at: null },
      channel,
      health: { trouble: ready.trouble, cache: ready.cache },
    };
    this.#members.set(name, member);
    this.#save(member);
    this.#describe(member);
    this.#startTimer(member);
    this.#parts.core.noteCached(name, ready.hints);
    this.#parts.core.connect(name, (order) => channel.send(order), ready);
  }

  heardFrom(name: string, heartbeat?: Health): void {
    const member = this.#members.get(name)!;
    member.silence?.reset();
    if (!heartbeat) return void (member.usedAt = performance.now());
    const [now, wasWell] = [performance.now(), !member.health?.trouble];
    member.latestBeatMs = Math.max(member.latestBeatMs ?? 0, now - (member.beatAtMs ?? now) - HEARTBEAT_MS);
    Object.assign(member, { health: heartbeat, beatAtMs: now });
    if (wasWell !== !heartbeat.trouble) this.#describe(member);
  }

  /** Of those that are connected. */
  vitals(): { name: string; cache: CacheStats; latestBeatMs: number; silentMs: number }[] {
    const now = performance.now();
    return [...this.#members].flatMap(([name, { channel, health, latestBeatMs = 0, beatAtMs = now }]) =>
      channel && health ? { name, cache: health.cache, latestBeatMs, silentMs: now - beatAtMs } : [],
    );
  }

  /** Null for one that was given up. */
  peerOf(name: string): Peer | null {
    const member = this.#members.get(name);
    return member?.row.lost_at === null ? (member.peer ??= this.peerAt(member.row, member.row.session_hash)) : null;
  }

  disconnected(name: string, channel: Channel): void {
    const member = this.#members.get(name);
    if (member?.channel !== channel) return;
    member.channel = undefined;
    this.#parts.core.disconnect(name);
  }

  /** `what` completes "The worker …". If it may come back, its commands are waited for a while longer. */
  giveUp(name: string, what: string, mayReturn = false): void {
    const member = this.#members.get(name)!;
    hangUp(member);
    const level = this.#retired.has(name) ? "info" : "warn";
    if (member.row.lost_at === null) this.#parts.log[level]({ worker: name }, `a worker ${what}`);
    member.row.lost_at ??= Date.now();
    this.#save(member);
    this.#parts.core.lose(name, mayReturn ? null : workerLost(name, what));
    if (mayReturn) this.#startTimer(member);
  }

  noteStopping(name: string): void {
    const member = this.#members.get(name)!;
    member.isStopping = true;
    this.#describe(member);
  }

  /** Only the process that last joined under a name speaks for it. */
  noteRefused(name: string, session: string, reason: string): void {
    const member = this.#members.get(name);
    if (member?.row.session_hash === hashOfSecret(session)) member.refusedBecause = reason;
  }

  async setDraining(caller: Caller, name: string, draining: boolean): Promise<WorkerInfo> {
    const member = this.#members.get(name);
    if (!member)
      throw refusal("NOT_FOUND", `There is no worker named ${name}.`, "`howdah worker list` shows them.");
    await this.#parts.store.carryOut(act(caller, draining ? "worker.drain" : "worker.resume", name), () =>
      this.#markDraining(member, draining),
    );
    return this.#infoOf(member);
  }

  /** Null for one that has never joined. */
  usageOf(name: string): Usage | null {
    const { row, usedAt = -Infinity } = this.#members.get(name) ?? {};
    if (!row) return null;
    return {
      isLost: row.lost_at !== null,
      isDraining: row.draining === 1,
      resources: JSON.parse(row.capacity) as Resources,
      attempts: this.#parts.core.loadOf(name)?.attempts.size ?? 0,
      usedAt,
    };
  }

  /** Drains a pool's worker, whether or not it has joined. */
  retire(name: string, why: string): void {
    const member = this.#members.get(name);
    this.#retired.add(name);
    if (!member || member.row.draining) return;
    this.#parts.store.audit(act(THE_TRACKER, "worker.drain", name, why));
    this.#markDraining(member, true);
  }

  /**
   * For workers that this tracker is about to end as it stops. No worker gets new work, and the tasks that these
   * workers run lose no retry.
   */
  prepareToStop(names: string[]): void {
    this.#isStopping = true;
    for (const member of this.#members.values()) if (member.row.lost_at === null) this.#describe(member);
    for (const name of names) this.#parts.core.interruptAttemptsOn(name);
  }

  /** Its allocation has ended, so there is no point in waiting for it. If that was the plan, it is not listed as lost. */
  noteGone(name: string, wasPlanned: boolean): void {
    if (wasPlanned) this.#retired.add(name);
    if (this.#parts.core.loadOf(name)) this.giveUp(name, "lost its allocation");
    if (wasPlanned && this.#members.has(name)) this.#forget(name);
    this.#retired.delete(name);
  }

  /** The attempts that were assigned to the worker which has this secret, and have not ended. */
  attemptsOf(session: string): ReadonlySet<Attempt> {
    const hash = hashOfSecret(session);
    const name = [...this.#members.values()].find(({ row }) => row.session_hash === hash)?.row.name;
    const load = name === undefined ? undefined : this.#parts.core.loadOf(name);
    if (load) return load.attempts;
    throw refusal(
      "UNAUTHENTICATED",
      "This needs the secret of a worker that has joined.",
      "Only workers call this route.",
    );
  }

  tokenFor(sessionHash: string): string {
    return this.#parts.vault.tokenFor("logs", sessionHash);
  }

  /** The caller must close it. */
  peerAt({ name, url }: { name: string; url: string }, sessionHash: string): Peer {
    return new Peer(
      url,
      this.tokenFor(sessionHash),
      trusting(this.#parts.authority.certificate, workerIdentity(name)),
    );
  }

  async readLog(
    { id, worker, state }: Pick<AttemptInfo, "id" | "worker" | "state">,
    stream: LogStream,
    offset: number,
    length: number,
  ): Promise<LogPiece> {
    const gone = (why: string) =>
      refusal(
        "LOG_GONE",
        `The ${stream} of ${id} is gone: the tracker does not have it, and the worker ${worker} ${why}.`,
        "The tracker keeps a finished attempt's logs for the time that keep.logs sets, unless they are deleted or over the quota.",
      );
    const member = this.#members.get(worker);
    const unreadable = () =>
      refusal(
        "LOG_GONE",
        `The ${stream} of ${id} cannot be read until the worker ${worker} has rejoined. ${member?.refusedBecause ?? "It is not connected."}`,
        "The worker's own log says why it has not. After an upgrade, restart it with the new release.",
      );
    const peer = this.peerOf(worker);
    if (!peer && state === "RUNNING")
      throw refusal(
        "UNAVAILABLE",
        `The worker ${worker}, which has the log, is lost, and is being waited for.`,
        "Try again in a while.",
      );
    if (!peer) throw member?.refusedBecause ? unreadable() : gone("has left the cluster");
    this.#members.get(worker)!.usedAt = performance.now();
    try {
      return await logPieceIn(
        await peer.send({ path: `/v1/logs/${id}/${stream}`, query: { offset, length }, stallMs: LOG_STALL_MS }),
      );
    } catch (error) {
      // A worker of another release answers in the same way to a request that it does not understand.
      if (hasCode(error, "NOT_FOUND")) throw member?.channel ? gone("no longer has it") : unreadable();
      throw refusal(
        "UNAVAILABLE",
        `The worker ${worker}, which has the log, does not answer: ${reasonOf(error)}`,
        "Try again in a while.",
      );
    }
  }

  forgetLostBefore(atMs: number): void {
    for (const [name, { row }] of this.#members)
      if (row.lost_at !== null && row.lost_at < atMs && !this.#parts.core.loadOf(name)) this.#forget(name);
  }

  /** After the time-out has been changed. */
  restartTimers(): void {
    for (const member of this.#members.values()) if (member.row.lost_at === null) this.#startTimer(member);
  }

  close(): void {
    for (const member of this.#members.values()) hangUp(member);
  }

  #markDraining(member: Member, draining: boolean): void {
    member.row.draining = Number(draining);
    this.#save(member);
    if (member.row.lost_at === null) this.#describe(member);
  }

  #forget(name: string): void {
    this.#members.delete(name);
    this.#parts.store.decide((db) => db.deleteFrom("workers").where("name", "=", name).execute());
  }

  #startTimer(member: Member): void {
    const { workerTimeout, commandWorkerTimeout } = this.#parts.settings.current;
    const isLost = member.row.lost_at !== null;
    const [limitMs, inAllMs] = isLost
      ? [Math.max(commandWorkerTimeout - workerTimeout, 0), Math.max(commandWorkerTimeout, workerTimeout)]
      : [workerTimeout, workerTimeout];
    member.silence?.stop();
    member.silence = new SilenceTimer(limitMs, () =>
      this.giveUp(member.row.name, `fell silent for ${formatDuration(inAllMs)}`, !isLost),
    );
  }

  #describe({ row, health, isStopping }: Member): void {
    const { name, host, rack, url } = row;
    const isDraining = row.draining === 1 || isStopping || this.#isStopping;
    const status = row.lost_at !== null ? "lost" : isDraining ? "draining" : health?.trouble ? "lowDisk" : "open";
    this.#parts.core.describe({ name, host, rack, url, capacity: JSON.parse(row.capacity) as Resources, status });
  }

  #save(member: Member): void {
    this.#parts.store.decide(upsert("workers", "name", { ...member.row }));
  }

  #infoOf(member: Member): WorkerInfo {
    const { name, url, host, rack } = member.row;
    const resources = JSON.parse(member.row.capacity) as Resources;
    const load = this.#parts.core.loadOf(name);
    const runningTasks = [...(load?.attempts ?? [])].filter(({ kind }) => isTask(kind)).length;
    return {
      name,
      state: stateOf(member, load?.jobs ?? 0, load?.isSetAside ?? false),
      url,
      host,
      rack,
      slots: resources.cpus!,
      memoryBytes: resources.memory ?? 0,
      resources,
      runningTasks,
      trouble: member.health?.trouble ?? null,
    };
  }
}

/** `what` completes "The worker …". */
export function workerLost(name: string, what: string): Failure {
  const remedy = "The command may have done part of its work. Check that, then run it again.";
  return refusal("WORKER_LOST", `The worker ${name} ${what} while it ran the task.`, remedy).failure;
}

/** A worker is needed until every job that ran on it has ended, since it may hold their map output. */
function stateOf({ row, channel, health }: Member, jobs: number, isSetAside: boolean): WorkerState {
  if (row.lost_at !== null) return "LOST";
  if (!channel) return "DISCONNECTED";
  if (!row.draining) return health?.trouble ? "LOW_DISK" : isSetAside ? "SET_ASIDE" : "ACTIVE";
  return jobs > 0 ? "DRAINING" : "DRAINED";
}

function hangUp(member: Member): void {
  const { channel, silence, peer } = member;
  member.channel = undefined;
  silence?.stop();
  peer?.close();
  channel?.close();
}
