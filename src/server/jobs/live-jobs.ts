import { setImmediate as nextTurn } from "node:timers/promises";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import type { DatabasePosition } from "../../model/database-position.ts";
import { isMapOrReduce, type JobId } from "../../model/ids.ts";
import type { FinalJobState } from "../../model/job-status.ts";
import { parseStoredSpec } from "../../model/stored-spec.ts";
import type { Log } from "../../system/log.ts";
import type { Vault } from "../../system/vault.ts";
import type { AttemptRecord } from "../../tracker/attempt-record.ts";
import { JOBS_PER_BATCH } from "../../tracker/dependencies.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import type { Tracker } from "../../tracker/tracker.ts";
import { Semaphore } from "../../util/concurrency.ts";
import { FIRST_ADMINISTRATOR, type UserStore } from "../auth/user-store.ts";
import { toClusterDefaults } from "../config/scheduling-policy.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import type { CredentialManager } from "../credentials/credential-manager.ts";
import { readUnfinishedJobs } from "../db/job-queries.ts";
import { persistedStateFromRow } from "../db/row-mapping.ts";
import type { JobRow } from "../db/tables.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import { DependencyLookup } from "./dependency-lookup.ts";
import type { JobReservations, JobReservation } from "./reservations.ts";

interface LiveJobRegistryDependencies {
  log: Log;
  database: TrackerDatabase;
  settings: SettingsFile;
  vault: Vault;
  users: UserStore;
  reservations: JobReservations;
  tracker: Tracker;
  credentials: CredentialManager;
}

export interface LiveJob {
  record: JobRecord;
  /** The job's row as it was first stored or read. `record` has the progress since then. */
  row: JobRow;
  reservation: JobReservation;
}

/**
 * Holds the jobs whose end is not yet durable, and lets requests wait for them. All other jobs are only in the
 * database.
 */
export class LiveJobRegistry {
  readonly #deps: LiveJobRegistryDependencies;
  readonly #jobs = new Map<JobId, LiveJob & { revision: number }>();
  readonly #watchers = new Map<JobId, Set<() => void>>();
  readonly #endListeners: ((job: SubmittedJob, state: FinalJobState) => void)[] = [];
  readonly #dependencyLookup: DependencyLookup;
  readonly #restoreCheckMutex = new Semaphore(1);

  constructor(deps: LiveJobRegistryDependencies) {
    this.#deps = deps;
    this.#dependencyLookup = new DependencyLookup({
      log: deps.log,
      database: deps.database,
      tracker: deps.tracker,
    });
    deps.database.onCommit((jobs) => jobs.forEach((job) => this.notifyChanged(job)));
  }

  /** Calls the listener once each job's end is durable. */
  onJobEnded(listener: (job: SubmittedJob, state: FinalJobState) => void): void {
    this.#endListeners.push(listener);
  }

  /** Loads all the unfinished jobs from the database, or one job. The workers must have been loaded first. */
  async recover(onlySerial?: number): Promise<void> {
    const { database, vault, tracker, credentials, reservations } = this.#deps;
    const secrets = await credentials.read(onlySerial);
    for await (const { row, encryptedSpec, attempts, completionEvents } of readUnfinishedJobs(
      database.db,
      onlySerial,
    )) {
      const id = database.jobIdOf(row);
      const text = vault.decrypt(encryptedSpec, id);
      const job = { id, nonce: row.nonce, user: row.user_name, spec: parseStoredSpec(text) };
      if (job.spec.stores) job.spec.stores = secrets.get(id);
      secrets.delete(id);
      const reservation = reservations.reserve(job, Buffer.byteLength(text));
      if (attempts.some(({ kind }) => isMapOrReduce(kind))) reservation.stopWaiting();
      this.add(
        { record: new JobRecord(job, persistedStateFromRow(row, completionEvents)), row, reservation },
        attempts,
      );
      if (row.first_epoch <= database.cluster.restored_epoch) tracker.markRestored(id);
    }
    // The credentials that are left belong to jobs that have ended.
    for (const [id, stores] of secrets) credentials.cleanUpEndedJob(id, stores);
  }

  /** If the position that a worker has seen proves a restore, holds back the jobs that came from the restored copy. */
  checkForRestore(seen: DatabasePosition, worker: string): Promise<void> {
    const { database, tracker } = this.#deps;
    return this.#restoreCheckMutex.withPermit(async () => {
      if (!(await database.detectRestoreFromWorker(seen, worker))) return;
      await this.forEachNewestFirst(({ record, row }) => {
        if (row.first_epoch <= database.cluster.restored_epoch) tracker.markRestored(record.job.id);
      });
    });
  }

  get(job: JobId): LiveJob | undefined {
    return this.#jobs.get(job);
  }

  all(): LiveJob[] {
    return [...this.#jobs.values()];
  }

  /**
   * Visits every job in batches, for a caller that ends many of them. The newest come first, or each end would make
   * room for a waiting job to start. Other requests run between batches, and each batch waits for its commit.
   */
  async forEachNewestFirst(visit: (live: LiveJob) => void): Promise<void> {
    const jobs = this.all();
    while (jobs.length > 0) {
      for (const live of jobs.splice(-JOBS_PER_BATCH).toReversed()) visit(live);
      await this.#deps.database.flushIgnoringErrors();
      await nextTurn();
    }
  }

  /** The queues that have unfinished jobs, including jobs that are still being stored. */
  busyQueues(): string[] {
    return [
      ...new Set([...this.#deps.reservations.queuesWithWaitingJobs(), ...this.all().map(({ row }) => row.queue)]),
    ];
  }

  /** Hands a job to the tracker's core. The job must be durable. */
  add(live: LiveJob, attempts: AttemptRecord[] = []): void {
    const { credentials, tracker, settings, users, database } = this.#deps;
    const { job } = live.record;
    this.#jobs.set(job.id, { ...live, revision: 0 });
    credentials.startRenewing(job);
    tracker.add(
      live.record,
      toClusterDefaults(settings.current, job.spec.queue),
      (event) => {
        if (event.kind === "started") live.reservation.stopWaiting();
        if (event.kind === "ended") this.#remove(live, event.result.state);
      },
      attempts,
    );
    // The user was removed while the job was being accepted, or the tracker died while it was removing the user.
    if (!users.hasUser(job.user)) tracker.kill(job.id, FIRST_ADMINISTRATOR);
    const endedDependencies = job.spec.after.filter((other) => !tracker.has(other));
    if (endedDependencies.length > 0) database.whenDurable(() => this.#dependencyLookup.enqueue(endedDependencies));
  }

  /** A text that changes whenever the job does, by which a long poll tells whether it has missed anything. */
  revisionOf(job: JobId): string {
    return `${this.#deps.database.cluster.epoch}.${this.#jobs.get(job)?.revision ?? "end"}`;
  }

  notifyChanged(job: JobId): void {
    const live = this.#jobs.get(job);
    if (live) live.revision++;
    for (const checkDone of this.#watchers.get(job) ?? []) checkDone();
  }

  /** Resolves once the job has ended, `isSatisfied` is true after a change, the time is up, or the signal fires. */
  async watch(
    job: JobId,
    waitMs: number,
    signal: AbortSignal,
    isSatisfied: (live: LiveJob) => boolean = () => false,
  ): Promise<void> {
    const isDone = () => {
      const live = this.#jobs.get(job);
      return !live || isSatisfied(live);
    };
    if (waitMs === 0 || signal.aborted || isDone()) return;
    const watchers = this.#watchers.get(job) ?? new Set();
    await new Promise<void>((resolve) => {
      const stop = () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", stop);
        const wasWatching = watchers.delete(checkDone);
        if (wasWatching && watchers.size === 0) this.#watchers.delete(job);
        resolve();
      };
      const checkDone = () => {
        if (isDone()) stop();
      };
      const timer = setTimeout(stop, waitMs);
      signal.addEventListener("abort", stop);
      watchers.add(checkDone);
      this.#watchers.set(job, watchers);
    });
  }

  #remove({ record: { job }, reservation }: LiveJob, state: FinalJobState): void {
    reservation.release();
    this.#deps.credentials.release(job);
    this.#jobs.delete(job.id);
    this.#deps.log.info({ job: job.id, state }, "job ended");
    for (const listener of this.#endListeners) listener(job, state);
  }
}
