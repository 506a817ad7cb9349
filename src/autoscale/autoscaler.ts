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
/** For how long a tracker tries to find the workers of an earlier tracker's pool. */
const INHERITED_POOL_SEARCH_MS = 86_400_000;

/** A pool's problem can quote a worker's log, which may tell of the site and of other users' jobs. */
function redactFor(user: UserInfo, pool: PoolInfo): PoolInfo {
  if (user.isAdministrator || pool.problem === null) return pool;
  return { ...pool, problem: "An administrator can see the reason with `howdah pool list`." };
}

/** A pool that moves to another cluster manager or namespace leaves its workers behind, and so is another pool. */
const poolKeyOf = (name: string, settings: PoolSettings) =>
  [name, settings.kind, settings.kind === "kubernetes" ? settings.namespace : ""].join(" ");

/** Shares the waiting work out among the pools of the settings. The cluster manager knows their workers. */
export class Autoscaler {
  readonly #deps: AutoscalerDependencies;
  /** By place, in the order of the settings. One that they have dropped is kept until its workers have gone. */
  #controllers = new Map<string, PoolController>();
  #timer: NodeJS.Timeout | undefined;

  /** The settings of the pools that have workers, as they are stored. The next tracker's settings may lack those pools. */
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

  /** Once the tracker listens. Returns a function that stops the steering, and leaves the workers to the next tracker. */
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

  /** What the pools are doing for a job that waits for room. */
  explain(job: JobId, user: UserInfo): Reason[] {
    const [controllers, now] = [this.controllers, performance.now()];
    const needs = controllers.length > 0 ? this.#deps.scheduler.nextAttemptResources(job) : null;
    if (!needs) return [];
    const able = controllers.filter((controller) => mayFit(controller.supply(now), needs));
    const texts =
      able.length > 0
        ? able.map((controller) => describePoolProgress(redactFor(user, controller.info(now))))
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
    for (const [place, controller] of this.#controllers) {
      if (controllers.has(place) || controller.isEmpty) continue;
      controller.configure({ ...controller.settings, minWorkers: 0, maxWorkers: 0 });
      controllers.set(place, controller);
    }
    this.#controllers = controllers;
  }

  #storePoolsWithWorkers(): void {
    const { poolStore } = this.#deps;
    for (const [key, { name, settings, workerNames, isEmpty }] of this.#controllers) {
      if (isEmpty && this.#stored.delete(key)) poolStore.delete(key);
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
    let mapOutputHolders: Set<string> | undefined;
    for (const controller of controllers)
      controller.observe(now, () => (mapOutputHolders ??= this.#deps.scheduler.mapOutputHolders()));
    // Until each has looked, any of them may have workers on the way for the same tasks.
    const wanted = controllers.every(({ hasListed }) => hasListed) ? this.#distributeDemand(now) : [];
    controllers.forEach((controller, index) => controller.reconcile(wanted[index] ?? 0, variables, now));
  }

  #distributeDemand(now: number): number[] {
    const demand = this.#deps.scheduler.demand();
    const supplies = this.controllers.map((controller) => controller.supply(now));
    const wanted = computeWantedWorkers(demand, supplies);
    const isStalled =
      demand.freeByWorker.length === 0 &&
      (demand.tasks.length > 0 || demand.needsLifecycleWorker) &&
      !wanted.some(Boolean);
    if (isStalled) for (const controller of this.controllers) controller.releaseDrainingWorkers();
    return wanted;
  }
}
