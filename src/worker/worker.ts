import { statfsSync } from "node:fs";
import { join } from "node:path";
import type { CacheOptions, DependencyCache, Lease } from "../cache/cache.ts";
import { unlessAborted } from "../model/deferred.ts";
import { fromFailure, hasCode, HowdahError, systemCode, toFailure } from "../model/errors.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import type { Holdings } from "../model/link.ts";
import { MapBoard } from "../model/map-board.ts";
import type { AttemptNews, Order, Report, ToRunner } from "../model/messages.ts";
import { PhaseClock } from "../model/phases.ts";
import { SilenceTimer } from "../model/silence.ts";
import type { Resources } from "../model/spec.ts";
import { formatDuration } from "../model/wording.ts";
import type { Grant, Job, Outcome, Work } from "../model/work.ts";
import { turnToSpawn } from "../system/processes/turns.ts";
import { JobSite, mapOutputsIn, type Tenancy } from "./job-site.ts";
import { Launchers } from "./launchers.ts";
import { Ledger, type Allotment } from "./ledger.ts";
import { RunnerPool, type PoolLimits } from "./runner-pool.ts";
import type { RunnerProcess } from "./runner-process.ts";

type Launch = Order & { kind: "launch" };

const KILLED = Symbol("killed");
/** So that a step which hangs, on a dead mount for instance, gives its place up. */
const STEP_SILENCE_MS = 30 * 60_000;
/** A spare runner is replaced when an attempt ends, or has run for this long. */
const SHORT_ATTEMPT_MS = 100;
const WAIT_STATUS_MS = 250;
const LAST_WORDS_MS = 500;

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
  readonly #attempts = new Map<AttemptId, { job: JobId; stopper: AbortController; ended: Promise<void> }>();
  readonly #clocks = new Map<AttemptId, PhaseClock>();
  readonly #clearings = new Set<Promise<void>>();
  readonly #ledger: Ledger;
  /** With the runners that have run one of the job's reduces, which hear of each change. */
  readonly #boards = new Map<JobId, { board: MapBoard; listeners: Set<RunnerProcess> }>();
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
        const stopper = new AbortController();
        this.#attempts.set(order.attempt, { job: order.job, stopper, ended: this.#attempt(order, stopper) });
        return;
      }
      case "maps": {
        const { board, listeners } = this.#boards.get(order.job) ?? {};
        for (const runner of listeners ?? []) {
          if (runner.isAlive) runner.send({ kind: "maps", update: order.update });
          else listeners!.delete(runner);
        }
        return board?.apply(order.update);
      }
      case "renewed":
        return void this.#sites.get(order.job)?.then(
          (site) => site.renew(order.stores),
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
    this.#boards.set(job.id, { board: new MapBoard(), listeners: new Set() });
  }

  async #attempt(launch: Launch, stopper: AbortController): Promise<void> {
    let lease: Lease | undefined;
    let allotment: Allotment | undefined;
    const replenisher = setTimeout(() => this.#runners.replenish(), SHORT_ATTEMPT_MS);
    const clock = new PhaseClock();
    this.#clocks.set(launch.attempt, clock);
    let outcome: Outcome;
    try {
      const site = await unlessAborted(this.#sites.get(launch.job)!.catch(blameWorker), stopper.signal);
      if (runsUserCode(site, launch.work) && site.job.spec.files.length > 0) {
        clock.enter("download");
        lease = await this.#acquire(site, launch.attempt, stopper.signal);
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
        stopper,
      );
    } catch (error) {
      outcome = error === KILLED ? { kind: "killed" } : { kind: "failed", failure: toFailure(error) };
    }
    allotment?.giveBack();
    lease?.release(); // Only now: a dying program may still have been reading them.
    this.#attempts.delete(launch.attempt);
    this.#tell(launch.attempt, { kind: "ended", outcome });
    this.#clocks.delete(launch.attempt);
    clearTimeout(replenisher);
    setImmediate(() => this.#runners.replenish());
  }

  /** Meanwhile the attempt's status says what it waits for. No runner is taken yet, so a kill here costs none. */
  async #acquire({ tenant }: JobSite, attempt: AttemptId, signal: AbortSignal): Promise<Lease> {
    const cache = await unlessAborted(this.cache(), signal);
    let told: string | undefined;
    const tell = (waitsFor: string | undefined) => {
      if (waitsFor === told) return;
      told = waitsFor;
      this.#tell(attempt, {
        kind: "progress",
        progress: { fraction: 0, scratchBytes: 0, status: "", stderrTail: "", waitsFor },
      });
    };
    const teller = setInterval(() => tell(cache.waitOf(attempt, tenant)), WAIT_STATUS_MS);
    try {
      return await cache.acquire(attempt, tenant, signal);
    } catch (error) {
      throw hasCode(error, "DISK_FULL") || systemCode(error) ? blameWorker(error) : error;
    } finally {
      clearInterval(teller);
      tell(undefined);
    }
  }

  async #run(site: JobSite, order: ToRunner & { kind: "run" }, stopper: AbortController): Promise<Outcome> {
    const [{ id, spec }, { attempt, work }] = [site.job, order];
    if (!this.#runners.hasOneFor(site)) {
      await turnToSpawn();
      stopper.signal.throwIfAborted();
    }
    const maps = work.kind === "reduce" ? this.#boards.get(id) : undefined;
    const runner = setUp(() => this.#runners.take(site));
    let silence: SilenceTimer | undefined;
    let deadline: SilenceTimer | undefined;
    try {
      if (runsUserCode(site, work)) setUp(() => site.makeFolders(runner));
      const limitMs = isTask(work) ? spec.silenceTimeoutMs : STEP_SILENCE_MS;
      if (limitMs !== null) silence = new SilenceTimer(limitMs, () => stopper.abort(timedOut(limitMs)));
      const timeLimitMs = work.kind === "command" && spec.kind === "command" ? spec.timeLimitMs : null;
      if (timeLimitMs !== null)
        deadline = new SilenceTimer(timeLimitMs, () => stopper.abort(ranTooLong(timeLimitMs)));
      const onNews = (news: AttemptNews) => {
        if (news.kind === "progress") {
          silence?.reset();
          this.#clocks.get(attempt)?.enter(news.progress.phase ?? "work");
        }
        this.#tell(attempt, news);
      };
      if (maps?.listeners.has(runner.process) === false)
        runner.process.send({ kind: "maps", update: maps.board.whole() });
      maps?.listeners.add(runner.process);
      const graceMs = work.kind === "command" && spec.kind === "command" ? (spec.graceMs ?? this.#host.graceMs) : 0;
      const signal =
        graceMs > 0
          ? afterGrace(stopper.signal, graceMs, () => runner.process.send({ kind: "terminate", attempt, graceMs }))
          : stopper.signal;
      const outcome = await runner.process.run(order, onNews, signal);
      stopper.signal.throwIfAborted();
      this.#runners.giveBack(runner);
      return outcome;
    } catch (error) {
      await site.scrap(runner, attempt);
      throw error;
    } finally {
      silence?.stop();
      deadline?.stop();
    }
  }

  #release(job: JobId): void {
    const opening = this.#sites.get(job);
    if (!opening) return;
    this.#sites.delete(job);
    this.#boards.delete(job);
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

  #tell(attempt: AttemptId, news: AttemptNews): void {
    const phases = this.#clocks.get(attempt)?.read();
    this.#host.report({ attempt, news, phases, freeScratchBytes: freeBytesAt(this.#host.directory) });
  }
}

const isTask = ({ kind }: Work) => kind === "map" || kind === "reduce" || kind === "command";

const runsUserCode = ({ job }: JobSite, work: Work) =>
  isTask(work) || (work.kind === "plan" && job.spec.kind === "typescript");

/** Nothing of the attempt has run, so another worker may take it, and this one should get no more of the job. */
function blameWorker(error: unknown): never {
  throw fromFailure({ ...toFailure(error), isWorkersFault: true });
}

/** Fires a while after `stop`, in which the command may end by itself. */
function afterGrace(stop: AbortSignal, graceMs: number, warn: () => void): AbortSignal {
  stop.throwIfAborted();
  const kill = new AbortController();
  stop.addEventListener("abort", () => {
    warn();
    setTimeout(() => kill.abort(stop.reason), graceMs + LAST_WORDS_MS).unref();
  });
  return kill.signal;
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

function ranTooLong(limitMs: number): HowdahError {
  return new HowdahError("TIME_LIMIT", `The command was stopped at its time limit of ${formatDuration(limitMs)}.`, {
    remedy: "If it is only slow, raise --time-limit.",
  });
}

function timedOut(limitMs: number): HowdahError {
  const message = `The task timed out: it read, wrote and reported nothing for ${formatDuration(limitMs)}.`;
  return new HowdahError("TIMED_OUT", message, {
    remedy: "If it is only slow, have it write to stderr now and then, or raise the time-out.",
  });
}
