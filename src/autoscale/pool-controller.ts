import { messageOf } from "../model/errors.ts";
import { POOL_STAGES, type PoolInfo, type PoolStage } from "../model/pools.ts";
import { Amounts } from "../model/resources.ts";
import type { Resources } from "../model/spec.ts";
import { formatDuration } from "../util/text.ts";
import { asksForSame, workerNameOf, type Allocation, type JoinVariables, type PoolSettings } from "./pool.ts";
import { surplusOf, workingTimeMs, type Supply } from "./sizing.ts";
import { act, THE_TRACKER } from "../server/auth/audit.ts";
import type { Parts } from "../server/parts.ts";
import { Berth } from "./allocation-state.ts";
import { openPool } from "./open.ts";
import { Setbacks } from "./launch-backoff.ts";

export type KeeperNeeds = Pick<Parts, "log" | "store" | "workers">;

/** A busy site's controller must not be asked every second, so the gap grows while nothing happens. */
const LISTING_GAP_MS = { least: 1000, most: 30_000, growth: 1.3 };
const MAX_LAUNCHES_IN_A_ROUND = 20;
/** A drained worker stays this long after its last use, since it may have logs that the tracker never took. */
const LINGER_MS = 30_000;
/** For a lost worker to come back, or for its allocation to show how it ended. */
const LOST_PATIENCE_MS = 60_000;

/** Keeps one pool at the size that it is told. Its decisions never wait; the calls that carry them out go one at a time. */
export class PoolKeeper {
  readonly name: string;
  readonly setbacks = new Setbacks();
  settings: PoolSettings;
  launches = 0;
  /** Whether it has yet tried to find the workers of an earlier tracker. */
  hasLooked = false;
  /** Until then, a pool that cannot be listed is taken to have an earlier tracker's workers. */
  searchUntil = 0;
  readonly #parts: KeeperNeeds;
  readonly #berths = new Map<string, Berth>();
  /** Why the cluster manager cannot be asked, if it cannot. */
  #outage: string | null = null;
  #seenSize: Resources | null = null;
  #pool: ReturnType<typeof openPool> | undefined;
  #listing = { at: -Infinity, gapMs: LISTING_GAP_MS.least };
  #errand: Promise<void> | null = null;
  #wanted = 0;
  /** Since a worker last joined. One is bad luck. */
  #earlyEvictions = 0;
  #isClosed = false;

  constructor(name: string, settings: PoolSettings, parts: KeeperNeeds) {
    this.name = name;
    this.settings = settings;
    this.#parts = parts;
  }

  get isEmpty(): boolean {
    const isUnsure = this.#outage !== null && performance.now() < this.searchUntil;
    return this.hasLooked && !isUnsure && this.#berths.size === 0 && !this.#errand;
  }

  get workerNames(): string[] {
    return [...this.#berths.values()].map(({ worker }) => worker);
  }

  /** New settings may be the cure, so they are tried at once. */
  configure(settings: PoolSettings): void {
    if (JSON.stringify(settings) === JSON.stringify(this.settings)) return;
    if (!asksForSame(settings, this.settings)) {
      this.#seenSize = null;
      for (const berth of this.#berths.values()) berth.origin = "outdated";
    }
    [this.settings, this.#pool] = [settings, undefined];
    this.setbacks.clear();
    this.#lookSoon();
  }

  supply(now: number): Supply {
    const { maxWorkers, minWorkers, cpus, memory } = this.settings;
    const { queued, starting, active } = this.#counts();
    const coming = queued + starting;
    const allowed = this.#outage === null ? this.setbacks.mostLaunches(coming, now) : 0;
    const unstated = Object.entries({ cpus, memory }).flatMap(([name, amount]) => (amount ? [] : name));
    return {
      size: Amounts.of(this.#size),
      unknown: this.#seenSize ? [] : unstated,
      coming,
      active,
      minWorkers,
      room: Math.max(Math.min(maxWorkers - this.#berths.size, allowed), 0),
    };
  }

  info(now: number): PoolInfo {
    const { kind, minWorkers, maxWorkers } = this.settings;
    const { retryAt, reason } = this.setbacks;
    const waiting = [...this.#berths.values()].find(
      ({ stage, allocation }) => stage === "queued" && allocation.reason,
    );
    return {
      name: this.name,
      kind,
      minWorkers,
      maxWorkers,
      workers: this.#counts(),
      workerResources: Object.fromEntries(Amounts.of(this.#size).list()),
      waitingFor: waiting?.allocation.reason ?? null,
      problem: this.#outage ?? reason,
      retryAt: retryAt > now ? new Date(Date.now() + retryAt - now).toISOString() : null,
    };
  }

  /** Catches up with what its workers have done, and drains those that are near their time limit. */
  observe(now: number, holders: () => ReadonlySet<string>): void {
    const { workers } = this.#parts;
    for (const berth of this.#berths.values()) {
      const { state, time } = berth.allocation;
      const worker = workers.usageOf(berth.worker);
      if (worker && !worker.isLost && !berth.hasJoined) this.#welcome(berth, worker.resources, now);
      const mayHold = berth.expiry !== "released" && !worker?.isLost;
      if (worker?.attempts || (mayHold && holders().has(berth.worker))) berth.neededAt = now;
      else if (worker) berth.neededAt = Math.max(berth.neededAt, worker.usedAt);

      let stage: PoolStage = berth.hasJoined ? "active" : state === "queued" ? "queued" : "starting";
      if (berth.dismissal || state === "ending" || worker?.isLost || worker?.isDraining) stage = "leaving";
      const drainBefore = this.settings.kind === "slurm" ? this.settings.drainBefore : undefined;
      if (berth.hasJoined && time && workingTimeMs(time, drainBefore) <= now - berth.listedAt) {
        workers.retire(berth.worker, "its time limit is near");
        berth.expiry ??= "near";
        stage = "leaving";
      }
      if (berth.enter(stage, now)) this.#lookSoon();
    }
  }

  /**
   * For when work waits and no worker can take it or be launched. No job could then end, so those that are leaving make
   * way although they hold map output.
   */
  makeWay(): void {
    const berths = [...this.#berths.values()];
    if (berths.some(({ worker }) => this.#parts.workers.usageOf(worker)?.attempts)) return;
    for (const berth of berths) if (berth.stage === "leaving") berth.expiry = "released";
  }

  /** `wanted` is how many workers that have not joined there is work for. */
  steer(wanted: number, variables: JoinVariables, now: number): void {
    const { workers } = this.#parts;
    const berths = [...this.#berths.values()];
    this.#wanted = wanted;
    // The oldest have the best places in the queue.
    for (const berth of berths.filter(({ isComing }) => isComing).slice(0, wanted)) berth.neededAt = now;

    const tenures = berths.map((berth) => ({ berth, stage: berth.stage, idleMs: now - berth.neededAt }));
    for (const { berth } of surplusOf(tenures, this.settings)) {
      if (berth.hasJoined) workers.retire(berth.worker, "its pool has no need of it");
      else this.#cancel(berth, "there is no work for it");
      berth.enter("leaving", now);
    }
    for (const berth of berths) {
      // What it asked for may be the reason that it waits.
      if (berth.isComing && !berth.dismissal && berth.origin === "outdated")
        this.#cancel(berth, "the settings have changed");
      if (berth.stage !== "leaving" || berth.dismissal || berth.allocation.state === "ending") continue;
      const isLost = workers.usageOf(berth.worker)?.isLost ?? true;
      const patienceMs = isLost ? LOST_PATIENCE_MS : Math.min(this.settings.idleFor, LINGER_MS);
      const since = isLost ? Math.max(berth.neededAt, berth.stageSince) : berth.neededAt;
      if (now - since >= patienceMs) berth.dismissal = isLost ? "its worker is lost" : "it is drained";
    }
    this.#errand ??= this.#runErrands(variables).finally(() => (this.#errand = null));
  }

  /** Nothing is launched or stopped after this. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#errand;
  }

  /** Ends every allocation, whatever runs in it. */
  async dismissAll(): Promise<void> {
    await this.close();
    const pool = await this.#open();
    const ids = (await pool.list()).filter(({ state }) => state !== "ended").map(({ id }) => id);
    if (ids.length === 0) return;
    await this.#record("pool.stop", "the cluster is shutting down");
    const names = ids.map((id) => workerNameOf(this.name, id));
    for (const name of names) this.#parts.workers.retire(name, "the cluster is shutting down");
    await pool.stop(ids);
    for (const name of names) this.#parts.workers.noteGone(name, true);
  }

  get #size(): Resources {
    const { cpus = 1, memory = 0, gpus, resources } = this.settings;
    return this.#seenSize ?? { ...resources, cpus, memory, gpus };
  }

  #counts(): Record<PoolStage, number> {
    const counts = Object.fromEntries(POOL_STAGES.map((stage) => [stage, 0])) as Record<PoolStage, number>;
    for (const { stage } of this.#berths.values()) counts[stage]++;
    return counts;
  }

  #welcome(berth: Berth, resources: Resources, now: number): void {
    [berth.hasJoined, berth.neededAt, this.#earlyEvictions] = [true, now, 0];
    // One from before the settings changed says nothing of the next.
    if (berth.origin === "outdated") return;
    // Nor does an earlier tracker's, unless it is at least what they ask for now.
    if (berth.origin === "launched" || Amounts.of(resources).cover(Amounts.of(this.#size)))
      this.#seenSize = resources;
    this.setbacks.clear();
  }

  #cancel(berth: Berth, why: string): void {
    berth.dismissal = why;
    this.#parts.workers.retire(berth.worker, why);
  }

  #lookSoon(): void {
    this.#listing.gapMs = LISTING_GAP_MS.least;
  }

  #open(): ReturnType<typeof openPool> {
    const identity = { name: this.name, cluster: this.#parts.store.cluster.id.toString(36) };
    return (this.#pool ??= openPool(identity, this.settings));
  }

  async #runErrands(variables: JoinVariables): Promise<void> {
    const isListingDue = performance.now() - this.#listing.at >= this.#listing.gapMs;
    if (this.#outage !== null && !isListingDue) return;
    try {
      if (isListingDue) await this.#list();
      await this.#stopDismissed();
      this.#outage = null;
      await this.#launchWanted(variables);
    } catch (error) {
      const reason = messageOf(error);
      if (reason !== this.#outage) this.#parts.log.warn({ pool: this.name, reason }, "a pool cannot be managed");
      this.#outage = reason;
    } finally {
      this.hasLooked = true;
    }
  }

  async #list(): Promise<void> {
    const { most, growth } = LISTING_GAP_MS;
    const now = performance.now();
    this.#listing = { at: now, gapMs: Math.min(this.#listing.gapMs * growth, most) };
    const listed = new Map((await (await this.#open()).list()).map((allocation) => [allocation.id, allocation]));
    for (const [id, allocation] of listed) {
      const berth = this.#berths.get(id) ?? (allocation.state === "ended" ? null : this.#add(allocation));
      if (berth) Object.assign(berth, { allocation, listedAt: now });
    }
    for (const [id, berth] of this.#berths) {
      const isOver = !listed.has(id) || berth.allocation.state === "ended";
      const fault = berth.dismissal ? null : this.#faultOf(berth, listed.get(id), now);
      if (fault !== null) {
        if (!isOver) this.#cancel(berth, "it failed to start");
        this.#fail(`${fault} ${await (await this.#open()).lastWords(id)}`);
      }
      if (!isOver) continue;
      this.#berths.delete(id);
      this.#parts.workers.noteGone(berth.worker, berth.dismissal !== null);
    }
  }

  #faultOf(berth: Berth, allocation: Allocation | undefined, now: number): string | null {
    if (allocation?.fate === "failed") return allocation.reason;
    if (this.#parts.workers.usageOf(berth.worker)) return null;
    if (allocation?.fate === "evicted") {
      if (berth.hasJoined || berth.wasEvicted) return null;
      berth.wasEvicted = true;
      const reason = `Workers are being evicted before they join. ${allocation.reason ?? ""}`.trim();
      return ++this.#earlyEvictions > 1 ? reason : null;
    }
    // Without this, whatever removes workers as fast as they come would be sent more for ever.
    if (!allocation || allocation.state === "ended")
      return `The worker ${berth.worker} ended before it joined. ${allocation?.reason ?? ""}`.trim();
    const { startTimeout } = this.settings;
    const isLate = berth.stage === "starting" && now - berth.stageSince >= startTimeout;
    return isLate ? `The worker ${berth.worker} did not join in ${formatDuration(startTimeout)}.` : null;
  }

  async #stopDismissed(): Promise<void> {
    const berths = [...this.#berths.values()].filter(({ dismissal, isStopped }) => dismissal && !isStopped);
    if (berths.length === 0 || this.#isClosed) return;
    const pool = await this.#open();
    await this.#record("pool.stop", berths.map(({ worker, dismissal }) => `${worker}: ${dismissal}`).join("; "));
    await pool.stop(berths.map(({ allocation }) => allocation.id));
    for (const berth of berths) berth.isStopped = true;
    this.#lookSoon();
  }

  async #launchWanted(variables: JoinVariables): Promise<void> {
    for (let count = 0; count < MAX_LAUNCHES_IN_A_ROUND && !this.#isClosed; count++) {
      const { coming, room } = this.supply(performance.now());
      if (!this.hasLooked || coming >= this.#wanted || room === 0) return;
      const [settings, pool] = [this.settings, await this.#open()];
      await this.#record("pool.launch");
      this.#lookSoon();
      try {
        const id = await pool.launch(variables);
        this.#add({ id, state: "queued", reason: null, fate: null, time: null }).origin = asksForSame(
          settings,
          this.settings,
        )
          ? "launched"
          : "outdated";
        this.launches++;
      } catch (error) {
        this.#fail(messageOf(error)); // If it was launched all the same, the next listing finds it.
      }
    }
  }

  /** Only the leader can write, so a tracker that has been replaced gets no further than this. */
  #record(action: string, detail = ""): Promise<void> {
    return this.#parts.store.offer({ audit: act(THE_TRACKER, action, this.name, detail) });
  }

  #add(allocation: Allocation): Berth {
    const berth = new Berth(workerNameOf(this.name, allocation.id), allocation, performance.now());
    this.#berths.set(allocation.id, berth);
    return berth;
  }

  #fail(reason: string): void {
    if (reason !== this.setbacks.reason)
      this.#parts.log.warn({ pool: this.name, reason }, "a pool's worker failed");
    this.setbacks.note(reason, performance.now());
  }
}
