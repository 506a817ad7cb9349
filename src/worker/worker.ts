import { statfsSync } from "node:fs";
import { join } from "node:path";
import type { CacheOptions, DependencyCache } from "../cache/cache.ts";
import { PhaseTimer } from "../model/attempts/phases.ts";
import type { AttemptEvent, JobGrant, SubmittedJob } from "../model/attempts/task-work.ts";
import type { AttemptId, JobId } from "../model/ids.ts";
import { Redactor, getRedactor } from "../model/secrets/redactor.ts";
import type { Resources } from "../model/spec.ts";
import type { AttemptReport, WorkerCommand } from "../protocol/messages.ts";
import type { WorkerInventory } from "../protocol/schemas/worker-link.ts";
import { WorkerJobContext, mapOutputFolderIn, type JobTenancy } from "./jobs/job-context.ts";
import { ResourceAllocator } from "./jobs/resource-allocator.ts";
import { KILLED, runAttempt, type AttemptServices, type LaunchCommand, type OpenJob } from "./jobs/run-attempt.ts";
import { RunnerPool, type RunnerPoolLimits } from "./jobs/runner-pool.ts";
import type { WorkerAttempt } from "./jobs/supervision.ts";
import { LauncherPool } from "./launcher/launcher-pool.ts";
import { MapOutputBroadcaster } from "./runners/map-output-broadcaster.ts";

import { deferred } from "../util/deferred.ts";

/** A spare runner is replaced when an attempt ends, or has run for this long. */
const SHORT_ATTEMPT_MS = 100;

/** What differs between a local job's worker and a cluster's. */
export interface WorkerContext {
  directory: string;
  runners: RunnerPoolLimits;
  capacity: Resources;
  /** Null if the worker does not assign GPUs, so that a task's environment decides which GPUs it sees. */
  gpus: string[] | null;
  /** The prefix of the process tags of all the worker's tasks. */
  tag: string;
  /** The time between SIGTERM and SIGKILL, for a command that sets none. */
  graceMs: number;
  report(report: AttemptReport): void;
  /** If this rejects, each of the job's attempts fails with that reason. */
  resolveTenancy(job: SubmittedJob, grant: JobGrant | undefined): Promise<JobTenancy>;
  /** Called once, when the cache is first needed. */
  openCache(guard: CacheOptions["guard"]): Promise<DependencyCache>;
}

/** Carries out the tracker's commands. All heavy work happens in other processes, so the worker can always answer. */
export class Worker {
  readonly #context: WorkerContext;
  readonly #launchers = new LauncherPool();
  readonly #runners: RunnerPool;
  readonly #services: AttemptServices;
  readonly #jobs = new Map<JobId, OpenJob & { redactor: Redactor }>();
  readonly #attempts = new Map<AttemptId, WorkerAttempt & { ended: Promise<void> }>();
  readonly #pendingCleanups = new Set<Promise<void>>();
  #cache: Promise<DependencyCache> | undefined;

  constructor(context: WorkerContext) {
    this.#context = context;
    this.#runners = new RunnerPool(this.#launchers.workerLauncher, context.runners);
    this.#services = {
      runners: this.#runners,
      allocator: new ResourceAllocator(context.capacity, context.gpus ?? []),
      cache: () => this.cache(),
      assignsGpus: context.gpus !== null,
      defaultGraceMs: context.graceMs,
    };
  }

  cache(): Promise<DependencyCache> {
    this.#cache ??= this.#context.openCache(this.#launchers.workerLauncher);
    return this.#cache;
  }

  handleCommand(command: WorkerCommand): void {
    switch (command.kind) {
      case "open":
        return this.#openJob(command.job, command.grant);
      case "launch":
        return this.#launch(command);
      case "updateMapOutputs":
        return this.#jobs.get(command.job)?.mapOutputs.apply(command.update);
      case "renewCredentials":
        return this.#whenJobIsReady(command.job, (jobContext) => jobContext.renewCredentials(command.stores));
      case "pinSources":
        return this.#whenJobIsReady(command.job, (jobContext) => jobContext.versionPin.pin(command.versions));
      case "grantCommit":
        return this.#attempts.get(command.attempt)?.commitGrant.resolve();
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
    const cache = await this.#cache?.catch(() => undefined);
    await Promise.all([sparesClosed, cache?.close()]);
    await this.#launchers.close();
  }

  #openJob(job: SubmittedJob, grant: JobGrant | undefined): void {
    if (this.#jobs.has(job.id)) return;
    const directory = join(this.#context.directory, job.id);
    const context = this.#context.resolveTenancy(job, grant).then((tenancy) => {
      const launcher = this.#launchers.acquire(tenancy.account);
      return new WorkerJobContext(job, tenancy, directory, launcher, this.#context.tag);
    });
    context.catch(() => {}); // The job's attempts report the error.
    this.#jobs.set(job.id, { context, mapOutputs: new MapOutputBroadcaster(), redactor: getRedactor(job.spec) });
  }

  /** Does nothing for a job that is not open, or that cannot run here. */
  #whenJobIsReady(job: JobId, action: (jobContext: WorkerJobContext) => void): void {
    this.#jobs.get(job)?.context.then(action, () => {});
  }

  #launch(command: LaunchCommand): void {
    const attempt = this.#createAttempt(command);
    const ended = this.#runAndReport(command, attempt);
    this.#attempts.set(attempt.id, { ...attempt, ended });
  }

  #createAttempt({ attempt: id, job, work }: LaunchCommand): WorkerAttempt {
    const phaseTimer = new PhaseTimer();
    const jobRedactor = this.#jobs.get(job)?.redactor ?? new Redactor({});
    const redactor = work.kind === "command" ? jobRedactor.forTask(work.index) : jobRedactor;
    const emit = (event: AttemptEvent) =>
      this.#context.report({
        attempt: id,
        event: redactor.redactEvent(event),
        phases: phaseTimer.read(),
        freeScratchBytes: freeBytesAt(this.#context.directory),
      });
    return { id, job, phaseTimer, abortController: new AbortController(), commitGrant: deferred(), emit };
  }

  async #runAndReport(command: LaunchCommand, attempt: WorkerAttempt): Promise<void> {
    const replenishTimer = setTimeout(() => this.#runners.replenish(), SHORT_ATTEMPT_MS);
    const outcome = await runAttempt(this.#services, this.#jobs.get(command.job), command, attempt);
    this.#attempts.delete(attempt.id);
    attempt.emit({ kind: "ended", outcome });
    clearTimeout(replenishTimer);
    setImmediate(() => this.#runners.replenish());
  }

  #releaseJob(job: JobId): void {
    const openJob = this.#jobs.get(job);
    if (!openJob) return;
    this.#jobs.delete(job);
    // What cannot be removed here is removed with the worker's folder, whose owner reports any failure.
    const cleanup = this.#cleanUpJob(job, openJob)
      .catch(() => {})
      .finally(() => this.#pendingCleanups.delete(cleanup));
    this.#pendingCleanups.add(cleanup);
  }

  async #cleanUpJob(job: JobId, { context }: OpenJob): Promise<void> {
    const attempts = [...this.#attempts.values()].filter((attempt) => attempt.job === job);
    for (const { abortController } of attempts) abortController.abort(KILLED);
    await Promise.all(attempts.map(({ ended }) => ended));
    const jobContext = await context;
    try {
      await jobContext.dispose(this.#runners.removeIdleRunners(jobContext));
    } finally {
      this.#launchers.release(jobContext.tenancy.account);
      const cache = await this.#cache;
      cache?.releaseJob(jobContext.cacheContext);
    }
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
