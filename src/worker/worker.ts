import { statfsSync } from "node:fs";
import { join } from "node:path";
import type { CacheOptions, DependencyCache, CacheLease } from "../cache/cache.ts";
import { unlessAborted } from "../util/deferred.ts";
import { errorFromFailure, hasErrorCode, systemErrorCode, toFailure } from "../model/errors.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import type { WorkerInventory } from "../protocol/schemas/worker-link.ts";
import type { WorkerCommand, AttemptReport, WorkerToRunnerMessage } from "../protocol/messages.ts";
import { PhaseTimer } from "../model/attempts/phases.ts";
import { Redactor, getRedactor } from "../model/secrets/redactor.ts";
import type { Resources } from "../model/spec.ts";
import type {
  JobGrant,
  SubmittedJob,
  AttemptOutcome,
  TaskWork,
  AttemptEvent,
} from "../model/attempts/task-work.ts";
import { traitsOf } from "../model/job-kinds.ts";
import { waitForSpawnTurn } from "../system/processes/spawn-queue.ts";
import { WorkerJobContext, mapOutputFolderIn, type JobTenancy } from "./jobs/job-context.ts";
import { LauncherPool } from "./launcher/launcher-pool.ts";
import { ResourceAllocator, type ResourceAllocation } from "./jobs/resource-allocator.ts";
import { MapOutputBroadcaster } from "./runners/map-output-broadcaster.ts";
import { RunnerPool, type RunnerPoolLimits } from "./jobs/runner-pool.ts";
import { isUserTask, attemptTimeoutsFor, superviseAttempt, type WorkerAttempt } from "./jobs/supervision.ts";

type LaunchCommand = WorkerCommand & { kind: "launch" };

const KILLED = Symbol("killed");

/** A spare runner is replaced when an attempt ends, or has run for this long. */
const SHORT_ATTEMPT_MS = 100;
const WAIT_STATUS_INTERVAL_MS = 250;

/** What differs between a local run's worker and a cluster's. */
export interface WorkerContext {
  directory: string;
  runners: RunnerPoolLimits;
  capacity: Resources;
  /** Null if tasks are to see whatever GPUs their environment says. */
  gpus: string[] | null;
  /** What its tasks' tags start with. */
  tag: string;
  /** For a command that names none. */
  graceMs: number;
  report(report: AttemptReport): void;
  /** If this rejects, each of the job's attempts fails with that reason. */
  resolveTenancy(job: SubmittedJob, grant: JobGrant | undefined): Promise<JobTenancy>;
  /** Called once, when it is first needed. */
  openCache(guard: CacheOptions["guard"]): Promise<DependencyCache>;
}

/** Runs and supervises attempts. It does no heavy work itself, so it can always answer. */
export class Worker {
  readonly #context: WorkerContext;
  readonly #launchers = new LauncherPool();
  readonly #runners: RunnerPool;

  readonly #jobs = new Map<JobId, Promise<WorkerJobContext>>();
  readonly #attempts = new Map<AttemptId, WorkerAttempt & { ended: Promise<void> }>();
  readonly #pendingCleanups = new Set<Promise<void>>();
  readonly #allocator: ResourceAllocator;
  readonly #broadcasters = new Map<JobId, MapOutputBroadcaster>();
  readonly #redactors = new Map<JobId, Redactor>();
  #cache: Promise<DependencyCache> | undefined;

  constructor(context: WorkerContext) {
    this.#context = context;
    this.#allocator = new ResourceAllocator(context.capacity, context.gpus ?? []);
    this.#runners = new RunnerPool(this.#launchers.workerLauncher, context.runners);
  }

  cache(): Promise<DependencyCache> {
    return (this.#cache ??= this.#context.openCache(this.#launchers.workerLauncher));
  }

  handleCommand(command: WorkerCommand): void {
    switch (command.kind) {
      case "open":
        return this.#openJob(command.job, command.grant);
      case "launch": {
        const attempt = this.#createAttempt(command);
        this.#attempts.set(attempt.id, { ...attempt, ended: this.#runAttempt(command, attempt) });
        return;
      }
      case "updateMapOutputs":
        return this.#broadcasters.get(command.job)?.apply(command.update);
      case "renewCredentials":
        return void this.#jobs.get(command.job)?.then(
          (jobContext) => jobContext.renewCredentials(command.stores),
          () => {},
        );
      case "pinSources":
        return void this.#jobs.get(command.job)?.then(
          (jobContext) => jobContext.versionPin.pin(command.versions),
          () => {},
        );
      case "kill":
        return this.#attempts.get(command.attempt)?.abortController.abort(KILLED);
      case "release":
        return this.#releaseJob(command.job);
    }
  }

  inventory(): WorkerInventory {
    return { attempts: [...this.#attempts.keys()], jobs: [...this.#jobs.keys()] };
  }

  mapOutputFolderOf(job: JobId): string {
    return mapOutputFolderIn(join(this.#context.directory, job));
  }

  /** When this settles, no process of the worker's is left. */
  async close(): Promise<void> {
    const sparesClosed = this.#runners.close();
    while (this.#jobs.size + this.#pendingCleanups.size > 0) {
      for (const job of this.#jobs.keys()) this.#releaseJob(job);
      await Promise.all(this.#pendingCleanups);
    }
    await Promise.all([
      sparesClosed,
      this.#cache?.then(
        (cache) => cache.close(),
        () => {},
      ),
    ]);
    await this.#launchers.close();
  }

  #openJob(job: SubmittedJob, grant: JobGrant | undefined): void {
    if (this.#jobs.has(job.id)) return;
    const directory = join(this.#context.directory, job.id);
    const jobContext = this.#context
      .resolveTenancy(job, grant)
      .then(
        (tenancy) =>
          new WorkerJobContext(
            job,
            tenancy,
            directory,
            this.#launchers.acquire(tenancy.account),
            this.#context.tag,
          ),
      );
    jobContext.catch(() => {}); // Its attempts report it.
    this.#jobs.set(job.id, jobContext);
    this.#broadcasters.set(job.id, new MapOutputBroadcaster());
    this.#redactors.set(job.id, getRedactor(job.spec));
  }

  #createAttempt({ attempt: id, job, work }: LaunchCommand): WorkerAttempt {
    const [context, phaseTimer] = [this.#context, new PhaseTimer()];
    const jobRedactor = this.#redactors.get(job) ?? new Redactor({});
    const redactor = work.kind === "command" ? jobRedactor.forTask(work.index) : jobRedactor;
    const emit = (event: AttemptEvent) =>
      context.report({
        attempt: id,
        event: redactor.redactEvent(event),
        phases: phaseTimer.read(),
        freeScratchBytes: freeBytesAt(context.directory),
      });
    return { id, job, phaseTimer, abortController: new AbortController(), emit };
  }

  async #runAttempt(launch: LaunchCommand, attempt: WorkerAttempt): Promise<void> {
    const { phaseTimer, abortController } = attempt;
    let lease: CacheLease | undefined;
    let allocation: ResourceAllocation | undefined;
    const replenishTimer = setTimeout(() => this.#runners.replenish(), SHORT_ATTEMPT_MS);
    let outcome: AttemptOutcome;
    try {
      const jobContext = await unlessAborted(
        this.#jobs.get(launch.job)!.catch(throwAsWorkerFault),
        abortController.signal,
      );
      if (runsUserCode(jobContext, launch.work) && jobContext.job.spec.files.length > 0) {
        phaseTimer.enter("download");
        lease = await this.#acquireFiles(jobContext, attempt);
        await checkSourceVersions(jobContext, lease, attempt);
        phaseTimer.enter("wait");
      }
      allocation = await this.#allocator.allocate(launch.resources, abortController.signal);
      phaseTimer.enter("work");
      const variables: Record<string, string> = this.#context.gpus
        ? { CUDA_VISIBLE_DEVICES: allocation.gpus.join(",") }
        : {};
      const files = (lease?.paths ?? []).map((path, index) => ({
        name: jobContext.job.spec.files[index]!.name,
        path,
      }));
      const attemptAllocation = { memoryBytes: launch.resources.memory || null, variables };
      outcome = await this.#runInRunner(
        jobContext,
        { kind: "run", attempt: launch.attempt, work: launch.work, files, allocation: attemptAllocation },
        attempt,
      );
    } catch (error) {
      outcome = error === KILLED ? { kind: "killed" } : { kind: "failed", failure: toFailure(error) };
    }
    allocation?.release();
    lease?.release(); // Only now: a dying program may still have been reading them.
    this.#attempts.delete(launch.attempt);
    attempt.emit({ kind: "ended", outcome });
    clearTimeout(replenishTimer);
    setImmediate(() => this.#runners.replenish());
  }

  /** Meanwhile the attempt's status says what it waits for. No runner is taken yet, so a kill here costs none. */
  async #acquireFiles({ tenant }: WorkerJobContext, attempt: WorkerAttempt): Promise<CacheLease> {
    const { signal } = attempt.abortController;
    const cache = await unlessAborted(this.cache(), signal);
    let lastReported: string | undefined;
    const reportWait = (waitsFor: string | undefined) => {
      if (waitsFor === lastReported) return;
      lastReported = waitsFor;
      attempt.emit({
        kind: "progress",
        progress: { fraction: 0, scratchBytes: 0, status: "", stderrTail: "", waitsFor },
      });
    };
    const waitStatusTimer = setInterval(
      () => reportWait(cache.describeWait(attempt.id, tenant)),
      WAIT_STATUS_INTERVAL_MS,
    );
    try {
      return await cache.acquire(attempt.id, tenant, signal);
    } catch (error) {
      throw hasErrorCode(error, "DISK_FULL") || systemErrorCode(error) ? throwAsWorkerFault(error) : error;
    } finally {
      clearInterval(waitStatusTimer);
      reportWait(undefined);
    }
  }

  async #runInRunner(
    jobContext: WorkerJobContext,
    command: WorkerToRunnerMessage & { kind: "run" },
    attempt: WorkerAttempt,
  ): Promise<AttemptOutcome> {
    const { signal } = attempt.abortController;
    if (!this.#runners.hasRunnerFor(jobContext)) {
      await waitForSpawnTurn();
      signal.throwIfAborted();
    }
    const runner = runSetupAction(() => this.#runners.acquire(jobContext));
    try {
      if (runsUserCode(jobContext, command.work)) runSetupAction(() => jobContext.makeFolders(runner));
      if (command.work.kind === "reduce") this.#broadcasters.get(jobContext.job.id)?.subscribe(runner.process);
      const outcome = await superviseAttempt(
        runner.process,
        command,
        attempt,
        attemptTimeoutsFor(jobContext.job.spec, command.work, this.#context.graceMs),
      );
      signal.throwIfAborted();
      this.#runners.release(runner);
      return outcome;
    } catch (error) {
      await jobContext.disposeRunner(runner, attempt.id);
      throw error;
    }
  }

  #releaseJob(job: JobId): void {
    const opening = this.#jobs.get(job);
    if (!opening) return;
    this.#jobs.delete(job);
    this.#broadcasters.delete(job);
    this.#redactors.delete(job);
    // What cannot be removed now goes with the worker's folder, whose owner reports it.
    const cleanup = this.#cleanUpJob(job, opening)
      .catch(() => {})
      .finally(() => this.#pendingCleanups.delete(cleanup));
    this.#pendingCleanups.add(cleanup);
  }

  async #cleanUpJob(job: JobId, opening: Promise<WorkerJobContext>): Promise<void> {
    const attempts = [...this.#attempts.values()].filter((attempt) => attempt.job === job);
    for (const { abortController } of attempts) abortController.abort(KILLED);
    await Promise.all(attempts.map(({ ended }) => ended));
    const jobContext = await opening;
    try {
      await jobContext.dispose(this.#runners.removeIdleRunners(jobContext));
    } finally {
      this.#launchers.release(jobContext.tenancy.account);
      await this.#cache?.then((cache) => cache.releaseJob(jobContext.tenant));
    }
  }
}

/** A local job has no other worker to agree with, but an entry that is evicted may come back changed. */
function checkSourceVersions(
  { versionPin, tenancy }: WorkerJobContext,
  { versions }: CacheLease,
  attempt: WorkerAttempt,
): Promise<void> {
  const propose = () => (tenancy.cluster ? attempt.emit({ kind: "sources", versions }) : versionPin.pin(versions));
  return versionPin.check(versions, propose, attempt.abortController.signal);
}

const runsUserCode = ({ job }: WorkerJobContext, work: TaskWork) =>
  isUserTask(work) || (work.kind === "plan" && traitsOf(job.spec).planRunsUserCode);

/** Nothing of the attempt has run, so another worker may take it, and this one should get no more of the job. */
function throwAsWorkerFault(error: unknown): never {
  throw errorFromFailure({ ...toFailure(error), isWorkersFault: true });
}

function runSetupAction<T>(action: () => T): T {
  try {
    return action();
  } catch (error) {
    return throwAsWorkerFault(error);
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
