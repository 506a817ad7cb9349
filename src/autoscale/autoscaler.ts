import type { Reason, UserInfo } from "../protocol/api.ts";
import { errorMessage } from "../model/errors.ts";
import type { JobId } from "../model/ids.ts";
import type { PoolInfo } from "../model/pools.ts";
import type { JoinVariables, PoolSettings } from "./provider.ts";
import { mayFit, computeWantedWorkers } from "./sizing.ts";
import type { AutoscalerDependencies } from "./dependencies.ts";
import { describePoolProgress, describePoolTooSmall } from "./explain.ts";
import { PoolController } from "./pool-controller.ts";

const RECONCILE_INTERVAL_MS = 500;
/** How long a new tracker keeps trying to list a pool that an earlier tracker left workers in. */
const INHERITED_POOL_SEARCH_MS = 86_400_000;

/** Hides a pool's problem from ordinary users, because it can quote a worker's log, which mentions others' jobs. */
function redactFor(user: UserInfo, pool: PoolInfo): PoolInfo {
  if (user.isAdministrator || pool.problem === null) return pool;
  return { ...pool, problem: "An administrator can see the reason with `howdah pool list`." };
}

/**
 * Identifies a pool by its name and by where its workers run. A pool that moves to another cluster manager or namespace
 * gets a new key, since its old workers stay behind.
 */
const poolKeyOf = (name: string, settings: PoolSettings) =>
  [name, settings.kind, settings.kind === "kubernetes" ? settings.namespace : ""].join(" ");

/** Divides the waiting work among the configured pools. The cluster manager, not the database, lists their workers. */
export class Autoscaler {
  readonly #deps: AutoscalerDependencies;
  /**
   * By pool key, in the settings' order. A pool that was removed from the settings stays until its workers have gone.
   */
  #controllers = new Map<string, PoolController>();
  #timer: NodeJS.Timeout | undefined;

  /**
   * The settings of the pools that have workers, as they are stored. The next tracker's settings may lack those
   * pools.
   */
  readonly #stored = new Map<string, PoolSettings>();

  static async load(deps: AutoscalerDependencies): Promise<Autoscaler> {
    const pools = new Autoscaler(deps);
    for (const [key, { name, settings }] of await deps.poolStore.load()) {
      const controller = new PoolController(name, settings, deps);
      controller.assumeWorkersUntil = performance.now() + INHERITED_POOL_SEARCH_MS;
      pools.#controllers.set(key, controller);
      pools.#stored.set(key, settings);
    }
    pools.#configure();
    return pools;
  }

  private constructor(deps: AutoscalerDependencies) {
    this.#deps = deps;
  }

  /** Call once the tracker listens. Returns a function that stops autoscaling and leaves the workers running. */
  start({ urls, token }: { urls: readonly string[]; token: string }): () => Promise<void> {
    const variables = { HOWDAH_TRACKER: urls.join(), HOWDAH_TOKEN: token };
    this.#timer = setInterval(() => this.#reconcile(variables), RECONCILE_INTERVAL_MS);
    return async () => {
      clearInterval(this.#timer);
      await Promise.all(this.controllers.map((controller) => controller.close()));
    };
  }

  /** Ends every pool's workers, for a cluster that is not expected back. */
  async stopAllWorkers(): Promise<void> {
    clearInterval(this.#timer);
    const warn = (pool: string) => (error: unknown) =>
      this.#deps.log.warn({ pool, reason: errorMessage(error) }, "a pool's workers could not be stopped");
    await Promise.all(this.controllers.map((controller) => controller.stopAll().catch(warn(controller.name))));
  }

  get controllers(): PoolController[] {
    return [...this.#controllers.values()];
  }

  list(user: UserInfo): PoolInfo[] {
    this.#configure();
    return this.controllers.map((controller) => redactFor(user, controller.info(performance.now())));
  }

  /** Says what the pools are doing for a job that waits for room. */
  explain(job: JobId, user: UserInfo): Reason[] {
    const controllers = this.controllers;
    const now = performance.now();
    const needs = controllers.length > 0 ? this.#deps.scheduler.nextAttemptResources(job) : null;
    if (!needs) return [];
    const largeEnough = controllers.filter((controller) => mayFit(controller.supply(now), needs));
    const texts =
      largeEnough.length > 0
        ? largeEnough.map((controller) => describePoolProgress(redactFor(user, controller.info(now))))
        : controllers.map((controller) => describePoolTooSmall(controller.info(now)));
    return texts.map((text) => ({ code: "POOL", text }));
  }

  #configure(): void {
    const controllers = new Map<string, PoolController>();
    for (const [name, settings] of this.#deps.configuredPools()) {
      const controller =
        this.#controllers.get(poolKeyOf(name, settings)) ?? new PoolController(name, settings, this.#deps);
      controller.configure(settings);
      controllers.set(poolKeyOf(name, settings), controller);
    }
    for (const [key, controller] of this.#controllers) {
      if (controllers.has(key) || controller.isEmpty) continue;
      controller.configure({ ...controller.settings, minWorkers: 0, maxWorkers: 0 });
      controllers.set(key, controller);
    }
    this.#controllers = controllers;
  }

  #storePoolsWithWorkers(): void {
    const { poolStore } = this.#deps;
    for (const [key, { name, settings, workerNames, isEmpty }] of this.#controllers) {
      if (isEmpty && this.#stored.has(key)) {
        this.#stored.delete(key);
        poolStore.delete(key);
      }
      if (workerNames.length === 0 || this.#stored.get(key) === settings) continue;
      this.#stored.set(key, settings);
      poolStore.save(key, { name, settings });
    }
  }

  #reconcile(variables: JoinVariables): void {
    this.#storePoolsWithWorkers();
    this.#configure();
    const { controllers } = this;
    const now = performance.now();
    if (controllers.length === 0) return;
    // Finding the holders scans every map, so it is done at most once, and only if a pool asks.
    let holders: Set<string> | undefined;
    const mapOutputHolders = () => {
      holders ??= this.#deps.scheduler.mapOutputHolders();
      return holders;
    };
    for (const controller of controllers) controller.observe(now, mapOutputHolders);
    // A pool that has not been listed yet may already have workers on the way for the same tasks.
    const wanted = controllers.every(({ hasListed }) => hasListed) ? this.#distributeDemand(now) : [];
    controllers.forEach((controller, index) => controller.reconcile(wanted[index] ?? 0, variables, now));
  }

  #distributeDemand(now: number): number[] {
    const demand = this.#deps.scheduler.demand();
    const supplies = this.controllers.map((controller) => controller.supply(now));
    const wanted = computeWantedWorkers(demand, supplies);
    // Work waits, no worker may take it, and no pool is starting one.
    const isStalled =
      demand.freeByWorker.length === 0 &&
      (demand.tasks.length > 0 || demand.needsLifecycleWorker) &&
      !wanted.some(Boolean);
    if (isStalled) for (const controller of this.controllers) controller.releaseDrainingWorkers();
    return wanted;
  }
}
