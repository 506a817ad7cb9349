import { statfsSync } from "node:fs";
import { join } from "node:path";
import type { CacheOptions, DependencyCache, Lease } from "../cache/cache.ts";
import { unlessAborted } from "../util/deferred.ts";
import { fromFailure, hasCode, systemCode, toFailure } from "../model/errors.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import type { Holdings } from "../protocol/link.ts";
import type { AttemptNews, Order, Report, ToRunner } from "../protocol/messages.ts";
import { PhaseClock } from "../model/phases.ts";
import { Redactor, redactorOf } from "../model/secrets/redactor.ts";
import type { Resources } from "../model/spec.ts";
import type { Grant, Job, Outcome, Work } from "../model/work.ts";
import { turnToSpawn } from "../system/processes/turns.ts";
import { JobSite, mapOutputsIn, type Tenancy } from "./job-site.ts";
import { Launchers } from "./drivers/launchers.ts";
import { Ledger, type Allotment } from "./ledger.ts";
import { MapFeed } from "./map-feed.ts";
import { RunnerPool, type PoolLimits } from "./runner-pool.ts";
import { isTask, limitsOf, supervise, type Attempt } from "./supervision.ts";

type Launch = Order & { kind: "launch" };

const KILLED = Symbol("killed");

/** A spare runner is replaced when an attempt ends, or has run for this long. */
const SHORT_ATTEMPT_MS = 100;
const WAIT_STATUS_MS = 250;

/** What differs between a local run's worker and a cluster's. */
export interface WorkerHost {
  directory: string;
  runners: PoolLimits;
  capacity: Resources;
  /** Null if tasks are to see whatever GPUs their environment says. */
  gpus: string[] | null;
  /** What its tasks' tags start with. */
  tag: string;
  /** For a command that names none. */
  graceMs: number;
  report(report: Report): void;
  /** If this rejects, each of the job's attempts fails with that reason. */
  tenancyFor(job: Job, grant: Grant | undefined): Promise<Tenancy>;
  /** Called once, when it is first needed. */
  openCache(guard: CacheOptions["guard"]): Promise<DependencyCache>;
}

/** Runs and supervises attempts. It does no heavy work itself, so it can always answer. */
export class Worker {
  readonly #host: WorkerHost;
  readonly #launchers = new Launchers();
  readonly #runners: RunnerPool;

  readonly #sites = new Map<JobId, Promise<JobSite>>();
  readonly #attempts = new Map<AttemptId, Attempt & { ended: Promise<void> }>();
  readonly #clearings = new Set<Promise<void>>();
  readonly #ledger: Ledger;
  readonly #feeds = new Map<JobId, MapFeed>();
  readonly #redactors = new Map<JobId, Redactor>();
  #cache: Promise<DependencyCache> | undefined;

  constructor(host: WorkerHost) {
    this.#host = host;
    this.#ledger = new Ledger(host.capacity, host.gpus ?? []);
    this.#runners = new RunnerPool(this.#launchers.own, host.runners);
  }

  cache(): Promise<DependencyCache> {
    return (this.#cache ??= this.#host.openCache(this.#launchers.own));
  }

  obey(order: Order): void {
    switch (order.kind) {
      case "open":
        return this.#open(order.job, order.grant);
      case "launch": {
        const attempt = this.#begin(order);
        this.#attempts.set(attempt.id, { ...attempt, ended: this.#attempt(order, attempt) });
        return;
      }
      case "maps":
        return this.#feeds.get(order.job)?.apply(order.update);
      case "renewed":
        return void this.#sites.get(order.job)?.then(
          (site) => site.renew(order.stores),
          () => {},
        );
      case "pinned":
        return void this.#sites.get(order.job)?.then(
          (site) => site.sources.settle(order.versions),
          () => {},
        );
      case "kill":
        return this.#attempts.get(order.attempt)?.stopper.abort(KILLED);
      case "release":
        return this.#release(order.job);
    }
  }

  holdings(): Holdings {
    return { attempts: [...this.#attempts.keys()], jobs: [...this.#sites.keys()] };
  }

  mapOutputsOf(job: JobId): string {
    return mapOutputsIn(join(this.#host.directory, job));
  }

  /** When this settles, no process of the worker's is left. */
  async close(): Promise<void> {
    const sparesGone = this.#runners.close();
    while (this.#sites.size + this.#clearings.size > 0) {
      for (const job of this.#sites.keys()) this.#release(job);
      await Promise.all(this.#clearings);
    }
    await Promise.all([
      sparesGone,
      this.#cache?.then(
        (cache) => cache.close(),
        () => {},
      ),
    ]);
    await this.#launchers.close();
  }

  #open(job: Job, grant: Grant | undefined): void {
    if (this.#sites.has(job.id)) return;
    const directory = join(this.#host.directory, job.id);
    const site = this.#host
      .tenancyFor(job, grant)
      .then(
        (tenancy) => new JobSite(job, tenancy, directory, this.#launchers.take(tenancy.account), this.#host.tag),
      );
    site.catch(() => {}); // Its attempts report it.
    this.#sites.set(job.id, site);
    this.#feeds.set(job.id, new MapFeed());
    this.#redactors.set(job.id, redactorOf(job.spec));
  }

  #begin({ attempt: id, job, work }: Launch): Attempt {
    const [host, clock] = [this.#host, new PhaseClock()];
    const jobRedactor = this.#redactors.get(job) ?? new Redactor({});
    const redactor = work.kind === "command" ? jobRedactor.forTask(work.index) : jobRedactor;
    const tell = (news: AttemptNews) =>
      host.report({
        attempt: id,
        news: redactor.news(news),
        phases: clock.read(),
        freeScratchBytes: freeBytesAt(host.directory),
      });
    return { id, job, clock, stopper: new AbortController(), tell };
  }

  async #attempt(launch: Launch, attempt: Attempt): Promise<void> {
    const { clock, stopper } = attempt;
    let lease: Lease | undefined;
    let allotment: Allotment | undefined;
    const replenisher = setTimeout(() => this.#runners.replenish(), SHORT_ATTEMPT_MS);
    let outcome: Outcome;
    try {
      const site = await unlessAborted(this.#sites.get(launch.job)!.catch(blameWorker), stopper.signal);
      if (runsUserCode(site, launch.work) && site.job.spec.files.length > 0) {
        clock.enter("download");
        lease = await this.#acquire(site, attempt);
        await checkSources(site, lease, attempt);
        clock.enter("wait");
      }
      allotment = await this.#ledger.take(launch.resources, stopper.signal);
      clock.enter("work");
      const variables: Record<string, string> = this.#host.gpus
        ? { CUDA_VISIBLE_DEVICES: allotment.gpus.join(",") }
        : {};
      const files = (lease?.paths ?? []).map((path, index) => ({ name: site.job.spec.files[index]!.name, path }));
      const allowance = { memoryBytes: launch.resources.memory || null, variables };
      outcome = await this.#run(
        site,
        { kind: "run", attempt: launch.attempt, work: launch.work, files, allowance },
        attempt,
      );
    } catch (error) {
      outcome = error === KILLED ? { kind: "killed" } : { kind: "failed", failure: toFailure(error) };
    }
    allotment?.giveBack();
    lease?.release(); // Only now: a dying program may still have been reading them.
    this.#attempts.delete(launch.attempt);
    attempt.tell({ kind: "ended", outcome });
    clearTimeout(replenisher);
    setImmediate(() => this.#runners.replenish());
  }

  /** Meanwhile the attempt's status says what it waits for. No runner is taken yet, so a kill here costs none. */
  async #acquire({ tenant }: JobSite, attempt: Attempt): Promise<Lease> {
    const { signal } = attempt.stopper;
    const cache = await unlessAborted(this.cache(), signal);
    let told: string | undefined;
    const tell = (waitsFor: string | undefined) => {
      if (waitsFor === told) return;
      told = waitsFor;
      attempt.tell({
        kind: "progress",
        progress: { fraction: 0, scratchBytes: 0, status: "", stderrTail: "", waitsFor },
      });
    };
    const teller = setInterval(() => tell(cache.waitOf(attempt.id, tenant)), WAIT_STATUS_MS);
    try {
      return await cache.acquire(attempt.id, tenant, signal);
    } catch (error) {
      throw hasCode(error, "DISK_FULL") || systemCode(error) ? blameWorker(error) : error;
    } finally {
      clearInterval(teller);
      tell(undefined);
    }
  }

  async #run(site: JobSite, order: ToRunner & { kind: "run" }, attempt: Attempt): Promise<Outcome> {
    const { signal } = attempt.stopper;
    if (!this.#runners.hasOneFor(site)) {
      await turnToSpawn();
      signal.throwIfAborted();
    }
    const runner = setUp(() => this.#runners.take(site));
    try {
      if (runsUserCode(site, order.work)) setUp(() => site.makeFolders(runner));
      if (order.work.kind === "reduce") this.#feeds.get(site.job.id)?.subscribe(runner.process);
      const outcome = await supervise(
        runner.process,
        order,
        attempt,
        limitsOf(site.job.spec, order.work, this.#host.graceMs),
      );
      signal.throwIfAborted();
      this.#runners.giveBack(runner);
      return outcome;
    } catch (error) {
      await site.scrap(runner, attempt.id);
      throw error;
    }
  }

  #release(job: JobId): void {
    const opening = this.#sites.get(job);
    if (!opening) return;
    this.#sites.delete(job);
    this.#feeds.delete(job);
    this.#redactors.delete(job);
    // What cannot be removed now goes with the worker's folder, whose owner reports it.
    const clearing = this.#clear(job, opening)
      .catch(() => {})
      .finally(() => this.#clearings.delete(clearing));
    this.#clearings.add(clearing);
  }

  async #clear(job: JobId, opening: Promise<JobSite>): Promise<void> {
    const attempts = [...this.#attempts.values()].filter((attempt) => attempt.job === job);
    for (const { stopper } of attempts) stopper.abort(KILLED);
    await Promise.all(attempts.map(({ ended }) => ended));
    const site = await opening;
    try {
      await site.clear(this.#runners.takeAllOf(site));
    } finally {
      this.#launchers.giveBack(site.tenancy.account);
      await this.#cache?.then((cache) => cache.forget(site.tenant));
    }
  }
}

/** A local job has no other worker to agree with, but an entry that is evicted may come back changed. */
function checkSources({ sources, tenancy }: JobSite, { versions }: Lease, attempt: Attempt): Promise<void> {
  const propose = () => (tenancy.cluster ? attempt.tell({ kind: "sources", versions }) : sources.settle(versions));
  return sources.check(versions, propose, attempt.stopper.signal);
}

const runsUserCode = ({ job }: JobSite, work: Work) =>
  isTask(work) || (work.kind === "plan" && job.spec.kind === "typescript");

/** Nothing of the attempt has run, so another worker may take it, and this one should get no more of the job. */
function blameWorker(error: unknown): never {
  throw fromFailure({ ...toFailure(error), isWorkersFault: true });
}

function setUp<T>(step: () => T): T {
  try {
    return step();
  } catch (error) {
    return blameWorker(error);
  }
}

function freeBytesAt(path: string): number {
  try {
    const { bavail, bsize } = statfsSync(path);
    return bavail * bsize;
  } catch {
    return Number.MAX_SAFE_INTEGER; // A folder that is gone will be reported by the attempt that needs it.
  }
}
