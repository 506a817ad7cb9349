import type { Reason, UserInfo } from "../protocol/api.ts";
import { messageOf } from "../model/errors.ts";
import type { JobId } from "../model/ids.ts";
import type { PoolInfo } from "../model/pools.ts";
import type { JoinVariables, PoolSettings } from "./pool.ts";
import { mayFit, wantedOf } from "./sizing.ts";
import type { Parts } from "../server/parts.ts";
import { upsert } from "../server/db/upsert.ts";
import { describeDelay, describeMisfit } from "./explain.ts";
import { PoolKeeper, type KeeperNeeds } from "./pool-controller.ts";

type Needs = KeeperNeeds & Pick<Parts, "settings" | "core" | "vault">;

const ROUND_MS = 500;
/** For how long a tracker tries to find the workers of an earlier tracker's pool. */
const SEARCH_MS = 86_400_000;

/** A pool's problem can quote a worker's log, which may tell of the site and of other users' jobs. */
function shownTo(user: UserInfo, pool: PoolInfo): PoolInfo {
  if (user.isAdministrator || pool.problem === null) return pool;
  return { ...pool, problem: "An administrator can see the reason with `howdah pool list`." };
}

/** A pool that moves to another cluster manager or namespace leaves its workers behind, and so is another pool. */
const placeOf = (name: string, settings: PoolSettings) =>
  [name, settings.kind, settings.kind === "kubernetes" ? settings.namespace : ""].join(" ");

const ownerOf = (place: string) => `the pool ${place}`;

interface StoredPool {
  name: string;
  settings: PoolSettings;
}

/** Shares the waiting work out among the pools of the settings. The cluster manager knows their workers. */
export class Pools {
  readonly #parts: Needs;
  /** By place, in the order of the settings. One that they have dropped is kept until its workers have gone. */
  #keepers = new Map<string, PoolKeeper>();
  #timer: NodeJS.Timeout | undefined;

  /** The settings of the pools that have workers, as they are stored. The next tracker's settings may lack those pools. */
  readonly #stored = new Map<string, PoolSettings>();

  static async load(parts: Needs): Promise<Pools> {
    const pools = new Pools(parts);
    for (const { place, sealed } of await parts.store.db.selectFrom("pools").selectAll().execute()) {
      const { name, settings } = JSON.parse(parts.vault.open(sealed, ownerOf(place))) as StoredPool;
      const keeper = new PoolKeeper(name, settings, parts);
      keeper.searchUntil = performance.now() + SEARCH_MS;
      pools.#keepers.set(place, keeper);
      pools.#stored.set(place, settings);
    }
    pools.#configure();
    return pools;
  }

  private constructor(parts: Needs) {
    this.#parts = parts;
  }

  /** Once the tracker listens. Returns a function that stops the steering, and leaves the workers to the next tracker. */
  start({ urls, token }: { urls: readonly string[]; token: string }): () => Promise<void> {
    const variables = { HOWDAH_TRACKER: urls.join(), HOWDAH_TOKEN: token };
    this.#timer = setInterval(() => this.#steer(variables), ROUND_MS);
    return async () => {
      clearInterval(this.#timer);
      await Promise.all(this.keepers.map((keeper) => keeper.close()));
    };
  }

  /** Ends every pool's workers, for a cluster that is not expected back. */
  async dismiss(): Promise<void> {
    clearInterval(this.#timer);
    const warn = (pool: string) => (error: unknown) =>
      this.#parts.log.warn({ pool, reason: messageOf(error) }, "a pool's workers could not be stopped");
    await Promise.all(this.keepers.map((keeper) => keeper.dismissAll().catch(warn(keeper.name))));
  }

  get keepers(): PoolKeeper[] {
    return [...this.#keepers.values()];
  }

  list(user: UserInfo): PoolInfo[] {
    this.#configure();
    return this.keepers.map((keeper) => shownTo(user, keeper.info(performance.now())));
  }

  /** What the pools are doing for a job that waits for room. */
  why(job: JobId, user: UserInfo): Reason[] {
    const [keepers, now] = [this.keepers, performance.now()];
    const needs = keepers.length > 0 ? this.#parts.core.outlook.needsOf(job) : null;
    if (!needs) return [];
    const able = keepers.filter((keeper) => mayFit(keeper.supply(now), needs));
    const texts =
      able.length > 0
        ? able.map((keeper) => describeDelay(shownTo(user, keeper.info(now))))
        : keepers.map((keeper) => describeMisfit(keeper.info(now)));
    return texts.map((text) => ({ code: "POOL", text }));
  }

  #configure(): void {
    const keepers = new Map<string, PoolKeeper>();
    for (const [name, settings] of this.#parts.settings.current.pools) {
      const keeper = this.#keepers.get(placeOf(name, settings)) ?? new PoolKeeper(name, settings, this.#parts);
      keeper.configure(settings);
      keepers.set(placeOf(name, settings), keeper);
    }
    for (const [place, keeper] of this.#keepers) {
      if (keepers.has(place) || keeper.isEmpty) continue;
      keeper.configure({ ...keeper.settings, minWorkers: 0, maxWorkers: 0 });
      keepers.set(place, keeper);
    }
    this.#keepers = keepers;
  }

  #storePoolsWithWorkers(): void {
    const { store, vault } = this.#parts;
    for (const [place, { name, settings, workerNames, isEmpty }] of this.#keepers) {
      if (isEmpty && this.#stored.delete(place))
        store.decide((db) => db.deleteFrom("pools").where("place", "=", place).execute());
      if (workerNames.length === 0 || this.#stored.get(place) === settings) continue;
      this.#stored.set(place, settings);
      const sealed = vault.seal(JSON.stringify({ name, settings } satisfies StoredPool), ownerOf(place));
      store.decide(upsert("pools", "place", { place, sealed }));
    }
  }

  #steer(variables: JoinVariables): void {
    this.#storePoolsWithWorkers();
    this.#configure();
    const [keepers, now, { outlook }] = [this.keepers, performance.now(), this.#parts.core];
    if (keepers.length === 0) return;
    let holders: Set<string> | undefined;
    for (const keeper of keepers) keeper.observe(now, () => (holders ??= outlook.holders()));
    // Until each has looked, any of them may have workers on the way for the same tasks.
    const wanted = keepers.every(({ hasLooked }) => hasLooked) ? this.#shareOut(now) : [];
    keepers.forEach((keeper, index) => keeper.steer(wanted[index] ?? 0, variables, now));
  }

  #shareOut(now: number): number[] {
    const demand = this.#parts.core.outlook.demand();
    const supplies = this.keepers.map((keeper) => keeper.supply(now));
    const wanted = wantedOf(demand, supplies);
    const isStalled =
      demand.spare.length === 0 && (demand.tasks.length > 0 || demand.lacksWorker) && !wanted.some(Boolean);
    if (isStalled) for (const keeper of this.keepers) keeper.makeWay();
    return wanted;
  }
}
