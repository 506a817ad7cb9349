import { setImmediate as nextTurn } from "node:timers/promises";
import { Semaphore } from "../../util/concurrency.ts";
import { errorMessage } from "../../model/errors.ts";
import { isMapOrReduce, jobSerialOf, type JobId } from "../../model/ids.ts";
import type { DatabasePosition } from "../../model/database-position.ts";
import { isFinalState, type FinalJobState } from "../../model/job-status.ts";
import type { SubmittedJob } from "../../model/attempts/task-work.ts";
import { parseStoredSpec } from "../../model/stored-spec.ts";
import { FIRST_ADMINISTRATOR } from "../auth/user-store.ts";
import { JobRecord } from "../../tracker/job-record.ts";
import type { AttemptRecord } from "../../tracker/attempt-record.ts";
import type { Parts } from "../parts.ts";
import { toClusterDefaults } from "../config/scheduling-policy.ts";
import { findJob, readUnfinishedJobs } from "../db/job-queries.ts";
import { durableStateFromRow } from "../db/row-mapping.ts";
import type { JobRow } from "../db/tables.ts";
import { JOBS_PER_BATCH } from "../../tracker/dependencies.ts";

type Needs = Pick<Parts, "log" | "store" | "settings" | "vault" | "directory" | "staging" | "core" | "credentials">;

const RETRY_MS = 1000;

/** A job's place among the waiting, and its hold on its staged files. */
export interface JobReservation {
  stopWaiting(): void;
  cancel(): void;
}

export interface LiveJob {
  record: JobRecord;
  /** As it was first stored or read. The record knows what has changed since. */
  row: JobRow;
  reservation: JobReservation;
}

/** The jobs whose end has not been stored. All others are only in the database. */
export class LiveJobRegistry {
  onEnded: (job: SubmittedJob, state: FinalJobState) => void = () => {};
  readonly #parts: Needs;
  readonly #jobs = new Map<JobId, LiveJob & { revision: number }>();
  readonly #watchers = new Map<JobId, Set<() => void>>();
  readonly #waiting = { byQueue: new Map<string, number>(), byUser: new Map<string, number>() };

  /** Jobs that others wait for, and whose final state has yet to be read from the database. */
  readonly #unresolvedDependencies = new Set<JobId>();
  #isResolvingDependencies = false;
  readonly #restoreCheckMutex = new Semaphore(1);
  /** By user, and under no name for all. */
  readonly #specBytesByUser = new Map<string, number>();

  constructor(parts: Needs) {
    this.#parts = parts;
    parts.store.onCommit((jobs) => jobs.forEach((job) => this.notifyChanged(job)));
  }

  /** Takes up the jobs of an earlier tracker, or one job. Their workers must be known by now. */
  async recover(onlySerial?: number): Promise<void> {
    const { store, vault, core, credentials } = this.#parts;
    const secrets = await credentials.read(onlySerial);
    for await (const { row, sealedSpec, attempts, completionEvents } of readUnfinishedJobs(store.db, onlySerial)) {
      const id = store.jobIdOf(row);
      const text = vault.decrypt(sealedSpec, id);
      const job = { id, nonce: row.nonce, user: row.user_name, spec: parseStoredSpec(text) };
      if (job.spec.stores) job.spec.stores = secrets.get(id);
      secrets.delete(id);
      const reservation = this.reserve(job, text.length);
      if (attempts.some(({ kind }) => isMapOrReduce(kind))) reservation.stopWaiting();
      this.add(
        { record: new JobRecord(job, durableStateFromRow(row, completionEvents)), row, reservation },
        attempts,
      );
      if (row.first_epoch <= store.cluster.restored_epoch) core.markRestored(id);
    }
    for (const [id, stores] of secrets) credentials.cleanUpEndedJob(id, stores);
  }

  /** Resolves once no job can start that a worker's memory shows to be from a restored copy of the database. */
  checkForRestore(seen: DatabasePosition, worker: string): Promise<void> {
    const { store, core } = this.#parts;
    return this.#restoreCheckMutex.withPermit(async () => {
      if (!(await store.detectRestoreFromWorker(seen, worker))) return;
      await this.forEachNewestFirst(({ record, row }) => {
        if (row.first_epoch <= store.cluster.restored_epoch) core.markRestored(record.job.id);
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
   * For ending many jobs. The newest come first, or each end would make room for the next job to start.
   * It resolves once what `visit` did is stored, and other requests are answered meanwhile.
   */
  async forEachNewestFirst(visit: (live: LiveJob) => void): Promise<void> {
    for (const jobs = this.all(); jobs.length > 0;) {
      for (const live of jobs.splice(-JOBS_PER_BATCH).toReversed()) visit(live);
      await this.#parts.store.flushIgnoringErrors();
      await nextTurn();
    }
  }

  waitingJobs(queue: string, user: string): { inQueue: number; ofUser: number } {
    return { inQueue: this.#waiting.byQueue.get(queue) ?? 0, ofUser: this.#waiting.byUser.get(user) ?? 0 };
  }

  busyQueues(): string[] {
    return [...new Set([...this.#waiting.byQueue.keys(), ...this.all().map(({ row }) => row.queue)])];
  }

  heldSpecBytes(user: string): { inCluster: number; ofUser: number } {
    return { inCluster: this.#specBytesByUser.get("") ?? 0, ofUser: this.#specBytesByUser.get(user) ?? 0 };
  }

  reserve({ user, spec }: SubmittedJob, specBytes: number): JobReservation {
    const hold = (change: 1 | -1) => {
      for (const owner of ["", user]) addTo(this.#specBytesByUser, owner, change * specBytes);
      this.#parts.staging.adjustReferences(user, spec.files, change);
    };
    const count = (change: 1 | -1) => {
      addTo(this.#waiting.byQueue, spec.queue, change);
      addTo(this.#waiting.byUser, user, change);
    };
    let isWaiting = true;
    const stopWaiting = () => {
      if (isWaiting) count(-1);
      isWaiting = false;
    };
    count(1);
    hold(1);
    return {
      stopWaiting,
      cancel: () => {
        stopWaiting();
        hold(-1);
      },
    };
  }

  /** The job must be durable. */
  add(live: LiveJob, attempts: AttemptRecord[] = []): void {
    const { job } = live.record;
    this.#jobs.set(job.id, { ...live, revision: 0 });
    this.#parts.credentials.startRenewing(job);
    this.#parts.core.add(
      live.record,
      toClusterDefaults(this.#parts.settings.current, job.spec.queue),
      (event) => {
        if (event.kind === "started") live.reservation.stopWaiting();
        if (event.kind !== "ended") return;
        live.reservation.cancel();
        this.#parts.credentials.release(job);
        this.#jobs.delete(job.id);
        this.#parts.log.info({ job: job.id, state: event.result.state }, "job ended");
        this.onEnded(job, event.result.state);
      },
      attempts,
    );
    // The user was removed while the job was being accepted, or the tracker died while it was removing the user.
    if (!this.#parts.directory.hasUser(job.user)) this.#parts.core.kill(job.id, FIRST_ADMINISTRATOR);
    const ended = job.spec.after.filter((other) => !this.#parts.core.has(other));
    if (ended.length > 0) this.#parts.store.whenDurable(() => this.#queueDependencyLookups(ended));
  }

  revisionOf(job: JobId): string {
    return `${this.#parts.store.cluster.epoch}.${this.#jobs.get(job)?.revision ?? "end"}`;
  }

  notifyChanged(job: JobId): void {
    const live = this.#jobs.get(job);
    if (live) live.revision++;
    for (const checkDone of this.#watchers.get(job) ?? []) checkDone();
  }

  /** Resolves once the job has ended, `isEnough` says so after a change, the time is up, or the signal fires. */
  async watch(
    job: JobId,
    waitMs: number,
    signal: AbortSignal,
    isSatisfied: (live: LiveJob) => boolean = () => false,
  ): Promise<void> {
    const isDone = () => !this.#jobs.has(job) || isSatisfied(this.#jobs.get(job)!);
    if (waitMs === 0 || signal.aborted || isDone()) return;
    const watchers = this.#watchers.get(job) ?? new Set();
    await new Promise<void>((resolve) => {
      const stop = () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", stop);
        if (watchers.delete(checkDone) && watchers.size === 0) this.#watchers.delete(job);
        resolve();
      };
      const checkDone = () => isDone() && stop();
      const timer = setTimeout(stop, waitMs);
      signal.addEventListener("abort", stop);
      this.#watchers.set(job, watchers.add(checkDone));
    });
  }

  #queueDependencyLookups(jobs: JobId[]): void {
    for (const job of jobs) this.#unresolvedDependencies.add(job);
    if (!this.#isResolvingDependencies) void this.#resolveDependencies();
  }

  /** A job that has left history had succeeded, since its failure would have ended the jobs that need it long ago. */
  async #resolveDependencies(): Promise<void> {
    const { store, core, log } = this.#parts;
    this.#isResolvingDependencies = true;
    try {
      for (const job of this.#unresolvedDependencies) {
        const state = (await findJob(store.db, jobSerialOf(job)))?.state ?? "SUCCEEDED";
        this.#unresolvedDependencies.delete(job);
        if (isFinalState(state)) core.jobEnded(job, state);
        await nextTurn();
      }
      this.#isResolvingDependencies = false;
    } catch (error) {
      log.error({ reason: errorMessage(error) }, "the ends of jobs that others wait for could not be read");
      setTimeout(() => void this.#resolveDependencies(), RETRY_MS).unref();
    }
  }
}

function addTo(counts: Map<string, number>, name: string, change: number): void {
  const count = (counts.get(name) ?? 0) + change;
  if (count === 0) counts.delete(name);
  else counts.set(name, count);
}
