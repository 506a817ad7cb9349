import { errorMessage } from "../model/errors.ts";
import { POOL_WORKER_STAGES, type PoolInfo, type PoolWorkerStage } from "../model/pools.ts";
import { ResourceVector } from "../model/resources.ts";
import type { Resources } from "../model/spec.ts";
import { formatDuration } from "../util/text.ts";
import {
  launchesSameWorker,
  workerNameOf,
  type PoolAllocation,
  type JoinVariables,
  type PoolSettings,
} from "./provider.ts";
import { selectSurplusWorkers, timeUntilDrainMs, type PoolSupply } from "./sizing.ts";
import type { PoolControllerDependencies } from "./dependencies.ts";
import { TrackedAllocation } from "./tracked-allocation.ts";
import { createPoolProvider } from "./create-provider.ts";
import { LaunchBackoff } from "./launch-backoff.ts";

/** The interval between listings grows while nothing changes, to spare a busy cluster manager. */
const LIST_INTERVAL_MS = { least: 1000, most: 30_000, growth: 1.3 };
const MAX_LAUNCHES_PER_ROUND = 20;
/** The longest that a drained worker stays after its last use, in case the tracker has yet to collect its logs. */
const LINGER_MS = 30_000;
/** How long a lost worker has to come back, or its allocation to show how it ended. */
const LOST_WORKER_GRACE_MS = 60_000;

/**
 * The control loop of one pool. `observe` and `reconcile` decide synchronously what to launch and stop. The calls to
 * the cluster manager that carry that out run in the background, one at a time.
 */
export class PoolController {
  readonly name: string;
  readonly backoff = new LaunchBackoff();
  settings: PoolSettings;
  launches = 0;
  /** Whether the first listing, which finds an earlier tracker's workers, has been tried. */
  hasListed = false;
  /** Until this time, a pool that cannot be listed is assumed to have an earlier tracker's workers. */
  assumeWorkersUntil = 0;
  readonly #deps: PoolControllerDependencies;
  readonly #allocations = new Map<string, TrackedAllocation>();
  /** The error of the last call to the cluster manager, if that failed. */
  #providerError: string | null = null;
  #observedWorkerSize: Resources | null = null;
  #provider: ReturnType<typeof createPoolProvider> | undefined;
  #listing = { at: -Infinity, gapMs: LIST_INTERVAL_MS.least };
  #activeSync: Promise<void> | null = null;
  #wanted = 0;
  /** How many workers were evicted before joining, since one last joined. A single eviction is not a failure. */
  #earlyEvictions = 0;
  #isClosed = false;

  constructor(name: string, settings: PoolSettings, deps: PoolControllerDependencies) {
    this.name = name;
    this.settings = settings;
    this.#deps = deps;
  }

  get isEmpty(): boolean {
    const isUnsure = this.#providerError !== null && performance.now() < this.assumeWorkersUntil;
    return this.hasListed && !isUnsure && this.#allocations.size === 0 && !this.#activeSync;
  }

  get workerNames(): string[] {
    return [...this.#allocations.values()].map(({ worker }) => worker);
  }

  /** Applies the pool's settings. A change resets the backoff, since it may be the fix for the failures. */
  configure(settings: PoolSettings): void {
    if (JSON.stringify(settings) === JSON.stringify(this.settings)) return;
    if (!launchesSameWorker(settings, this.settings)) {
      this.#observedWorkerSize = null;
      for (const tracked of this.#allocations.values()) tracked.origin = "outdated";
    }
    this.settings = settings;
    this.#provider = undefined;
    this.backoff.reset();
    this.#resetListInterval();
  }

  supply(now: number): PoolSupply {
    const { maxWorkers, minWorkers, cpus, memory } = this.settings;
    const { queued, starting, active } = this.#countByStage();
    const pending = queued + starting;
    const allowed = this.#providerError === null ? this.backoff.allowedLaunches(pending, now) : 0;
    const unstated = Object.entries({ cpus, memory }).flatMap(([name, amount]) => (amount ? [] : name));
    return {
      size: ResourceVector.of(this.#workerSize),
      unknown: this.#observedWorkerSize ? [] : unstated,
      pending,
      active,
      minWorkers,
      headroom: Math.max(Math.min(maxWorkers - this.#allocations.size, allowed), 0),
    };
  }

  info(now: number): PoolInfo {
    const { kind, minWorkers, maxWorkers } = this.settings;
    const { retryAt, reason } = this.backoff;
    const waiting = [...this.#allocations.values()].find(
      ({ stage, allocation }) => stage === "queued" && allocation.reason,
    );
    return {
      name: this.name,
      kind,
      minWorkers,
      maxWorkers,
      workers: this.#countByStage(),
      workerResources: Object.fromEntries(ResourceVector.of(this.#workerSize).list()),
      waitingFor: waiting?.allocation.reason ?? null,
      problem: this.#providerError ?? reason,
      retryAt: retryAt > now ? new Date(Date.now() + retryAt - now).toISOString() : null,
    };
  }

  /**
   * Updates each allocation's stage from the worker registry, and drains the workers that are near their time limit.
   */
  observe(now: number, mapOutputHolders: () => ReadonlySet<string>): void {
    const { workers } = this.#deps;
    for (const tracked of this.#allocations.values()) {
      const { state, time } = tracked.allocation;
      const worker = workers.usageOf(tracked.worker);
      if (worker && !worker.isLost && !tracked.hasJoined) this.#markJoined(tracked, worker.resources, now);
      const mayHoldOutput = tracked.expiry !== "released" && !worker?.isLost;
      if (worker?.attempts || (mayHoldOutput && mapOutputHolders().has(tracked.worker))) tracked.neededAt = now;
      else if (worker) tracked.neededAt = Math.max(tracked.neededAt, worker.usedAtMs);

      let stage: PoolWorkerStage = state === "queued" ? "queued" : "starting";
      if (tracked.hasJoined) stage = "active";
      if (tracked.stopReason || state === "ending" || worker?.isLost || worker?.isDraining) stage = "leaving";
      const drainBefore = this.settings.kind === "slurm" ? this.settings.drainBefore : undefined;
      if (tracked.hasJoined && time && timeUntilDrainMs(time, drainBefore) <= now - tracked.listedAt) {
        workers.retire(tracked.worker, "its time limit is near");
        tracked.expiry ??= "near";
        stage = "leaving";
      }
      if (tracked.enterStage(stage, now)) this.#resetListInterval();
    }
  }

  /**
   * Lets draining workers go even though they hold map output. This breaks the deadlock in which work is waiting, no
   * worker may take it, and the draining workers keep the pool at its maximum.
   */
  releaseDrainingWorkers(): void {
    const trackedAllocations = [...this.#allocations.values()];
    if (trackedAllocations.some(({ worker }) => this.#deps.workers.usageOf(worker)?.attempts)) return;
    for (const tracked of trackedAllocations) if (tracked.stage === "leaving") tracked.expiry = "released";
  }

  /** Moves the pool towards `wanted` pending workers, which are those that are launched and have not joined yet. */
  reconcile(wanted: number, variables: JoinVariables, now: number): void {
    const { workers } = this.#deps;
    const trackedAllocations = [...this.#allocations.values()];
    this.#wanted = wanted;
    // The oldest pending allocations are kept, since they have the best places in the cluster manager's queue.
    for (const tracked of trackedAllocations.filter(({ isPending }) => isPending).slice(0, wanted))
      tracked.neededAt = now;

    const idleness = trackedAllocations.map((tracked) => ({
      tracked,
      stage: tracked.stage,
      idleMs: now - tracked.neededAt,
    }));
    for (const { tracked } of selectSurplusWorkers(idleness, this.settings)) {
      if (tracked.hasJoined) workers.retire(tracked.worker, "its pool has no need of it");
      else this.#cancel(tracked, "there is no work for it");
      tracked.enterStage("leaving", now);
    }
    for (const tracked of trackedAllocations) {
      // A pending allocation from older settings is cancelled, because those settings may be why it still waits.
      if (tracked.isPending && !tracked.stopReason && tracked.origin === "outdated")
        this.#cancel(tracked, "the settings have changed");
      if (tracked.stage !== "leaving" || tracked.stopReason || tracked.allocation.state === "ending") continue;
      const isLost = workers.usageOf(tracked.worker)?.isLost ?? true;
      const graceMs = isLost ? LOST_WORKER_GRACE_MS : Math.min(this.settings.idleFor, LINGER_MS);
      const since = isLost ? Math.max(tracked.neededAt, tracked.stageSince) : tracked.neededAt;
      if (now - since >= graceMs) tracked.stopReason = isLost ? "its worker is lost" : "it is drained";
    }
    this.#activeSync ??= this.#syncWithProvider(variables).finally(() => {
      this.#activeSync = null;
    });
  }

  /** Stops the control loop, and waits for a call to the cluster manager that is under way. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#activeSync;
  }

  /** Ends every allocation, whatever runs in it. */
  async stopAll(): Promise<void> {
    await this.close();
    const provider = await this.#getProvider();
    const ids = (await provider.list()).filter(({ state }) => state !== "ended").map(({ id }) => id);
    if (ids.length === 0) return;
    await this.#audit("pool.stop", "the cluster is shutting down");
    const names = ids.map((id) => workerNameOf(this.name, id));
    for (const name of names) this.#deps.workers.retire(name, "the cluster is shutting down");
    await provider.stop(ids);
    for (const name of names) this.#deps.workers.handleAllocationEnded(name, true);
  }

  get #workerSize(): Resources {
    const { cpus = 1, memory = 0, gpus, resources } = this.settings;
    return this.#observedWorkerSize ?? { ...resources, cpus, memory, gpus };
  }

  #countByStage(): Record<PoolWorkerStage, number> {
    const counts = Object.fromEntries(POOL_WORKER_STAGES.map((stage) => [stage, 0])) as Record<
      PoolWorkerStage,
      number
    >;
    for (const { stage } of this.#allocations.values()) counts[stage]++;
    return counts;
  }

  #markJoined(tracked: TrackedAllocation, resources: Resources, now: number): void {
    tracked.hasJoined = true;
    tracked.neededAt = now;
    this.#earlyEvictions = 0;
    // A worker that was launched under older settings says nothing about the size or the health of the next.
    if (tracked.origin === "outdated") return;
    // An earlier tracker's worker gives the size only if it is at least what the settings ask for.
    if (tracked.origin === "launched" || ResourceVector.of(resources).canFit(ResourceVector.of(this.#workerSize)))
      this.#observedWorkerSize = resources;
    this.backoff.reset();
  }

  #cancel(tracked: TrackedAllocation, why: string): void {
    tracked.stopReason = why;
    this.#deps.workers.retire(tracked.worker, why);
  }

  #resetListInterval(): void {
    this.#listing.gapMs = LIST_INTERVAL_MS.least;
  }

  #getProvider(): ReturnType<typeof createPoolProvider> {
    const identity = { name: this.name, cluster: this.#deps.clusterId.toString(36) };
    this.#provider ??= createPoolProvider(identity, this.settings);
    return this.#provider;
  }

  async #syncWithProvider(variables: JoinVariables): Promise<void> {
    const isListingDue = performance.now() - this.#listing.at >= this.#listing.gapMs;
    if (this.#providerError !== null && !isListingDue) return;
    try {
      if (isListingDue) await this.#refreshAllocations();
      await this.#stopMarkedAllocations();
      this.#providerError = null;
      await this.#launchWanted(variables);
    } catch (error) {
      const reason = errorMessage(error);
      if (reason !== this.#providerError)
        this.#deps.log.warn({ pool: this.name, reason }, "a pool cannot be managed");
      this.#providerError = reason;
    } finally {
      this.hasListed = true;
    }
  }

  async #refreshAllocations(): Promise<void> {
    const { most, growth } = LIST_INTERVAL_MS;
    const now = performance.now();
    this.#listing = { at: now, gapMs: Math.min(this.#listing.gapMs * growth, most) };
    const provider = await this.#getProvider();
    const listed = new Map((await provider.list()).map((allocation) => [allocation.id, allocation]));
    for (const [id, allocation] of listed) {
      if (allocation.state === "ended" && !this.#allocations.has(id)) continue;
      const tracked = this.#allocations.get(id) ?? this.#track(allocation);
      tracked.allocation = allocation;
      tracked.listedAt = now;
    }
    for (const [id, tracked] of this.#allocations) {
      const isOver = !listed.has(id) || tracked.allocation.state === "ended";
      const failure = tracked.stopReason ? null : this.#findLaunchFailure(tracked, listed.get(id), now);
      if (failure !== null) {
        if (!isOver) this.#cancel(tracked, "it failed to start");
        this.#recordLaunchFailure(`${failure} ${await provider.describeLogTail(id)}`);
      }
      if (!isOver) continue;
      this.#allocations.delete(id);
      this.#deps.workers.handleAllocationEnded(tracked.worker, tracked.stopReason !== null);
    }
  }

  #findLaunchFailure(
    tracked: TrackedAllocation,
    allocation: PoolAllocation | undefined,
    now: number,
  ): string | null {
    if (allocation?.failureKind === "failed") return allocation.reason;
    if (this.#deps.workers.usageOf(tracked.worker)) return null;
    if (allocation?.failureKind === "evicted") {
      if (tracked.hasJoined || tracked.wasEvicted) return null;
      tracked.wasEvicted = true;
      const reason = `Workers are being evicted before they join. ${allocation.reason ?? ""}`.trim();
      this.#earlyEvictions++;
      return this.#earlyEvictions > 1 ? reason : null;
    }
    // An allocation that vanishes counts as a failure, or the pool would replace such workers for ever without backoff.
    if (!allocation || allocation.state === "ended")
      return `The worker ${tracked.worker} ended before it joined. ${allocation?.reason ?? ""}`.trim();
    const { startTimeout } = this.settings;
    const isLate = tracked.stage === "starting" && now - tracked.stageSince >= startTimeout;
    return isLate ? `The worker ${tracked.worker} did not join in ${formatDuration(startTimeout)}.` : null;
  }

  async #stopMarkedAllocations(): Promise<void> {
    const trackedAllocations = [...this.#allocations.values()].filter(
      ({ stopReason, isStopped }) => stopReason && !isStopped,
    );
    if (trackedAllocations.length === 0 || this.#isClosed) return;
    const provider = await this.#getProvider();
    await this.#audit(
      "pool.stop",
      trackedAllocations.map(({ worker, stopReason }) => `${worker}: ${stopReason}`).join("; "),
    );
    await provider.stop(trackedAllocations.map(({ allocation }) => allocation.id));
    for (const tracked of trackedAllocations) tracked.isStopped = true;
    this.#resetListInterval();
  }

  async #launchWanted(variables: JoinVariables): Promise<void> {
    for (let count = 0; count < MAX_LAUNCHES_PER_ROUND && !this.#isClosed; count++) {
      const { pending, headroom } = this.supply(performance.now());
      if (!this.hasListed || pending >= this.#wanted || headroom === 0) return;
      const settings = this.settings;
      const provider = await this.#getProvider();
      await this.#audit("pool.launch");
      this.#resetListInterval();
      try {
        const id = await provider.launch(variables);
        const tracked = this.#track({ id, state: "queued", reason: null, failureKind: null, time: null });
        tracked.origin = launchesSameWorker(settings, this.settings) ? "launched" : "outdated";
        this.launches++;
      } catch (error) {
        // If the worker was launched despite the error, the next listing finds it.
        this.#recordLaunchFailure(errorMessage(error));
      }
    }
  }

  /**
   * Stores an audit record before a call to the cluster manager. The write rejects in a tracker that no longer leads,
   * which keeps that tracker from making the call.
   */
  #audit(action: string, detail = ""): Promise<void> {
    return this.#deps.audit(action, this.name, detail);
  }

  #track(allocation: PoolAllocation): TrackedAllocation {
    const tracked = new TrackedAllocation(workerNameOf(this.name, allocation.id), allocation, performance.now());
    this.#allocations.set(allocation.id, tracked);
    return tracked;
  }

  #recordLaunchFailure(reason: string): void {
    if (reason !== this.backoff.reason) this.#deps.log.warn({ pool: this.name, reason }, "a pool's worker failed");
    this.backoff.recordFailure(reason, performance.now());
  }
}
