import { sql, type Expression, type Kysely, type SqlBool } from "kysely";
import type { CompletionStatus } from "../../protocol/api.ts";
import { deferred, type Deferred } from "../../util/deferred.ts";
import { errorFromFailure, HowdahError, errorMessage } from "../../model/errors.ts";
import { formatJobId, jobSerialOf, type JobId } from "../../model/ids.ts";
import type { DatabasePosition } from "../../model/database-position.ts";
import { RetentionClock, initialRetentionState, type RetentionClockState } from "../../model/retention-clock.ts";
import { redactText } from "../../model/secrets/detection.ts";
import type { Log } from "../../system/log.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import type { AttemptRecord } from "../../tracker/attempt-record.ts";
import type { Journal } from "../../tracker/journal.ts";
import { assertDefined } from "../../util/assert.ts";
import { WriteBatch } from "./write-batch.ts";
import { toStorageError, leadershipLostError } from "./errors.ts";
import { migrate } from "./migrations.ts";
import { runPrepared } from "./prepared.ts";
import type { AuditRow, ClusterRow, DbWrite, JobRow, Tables } from "./tables.ts";
import { beginTerm, findRestoredEpoch, databasePositionOf, type RestoreDetector } from "./terms.ts";

const RETRY_MS = 500;
/**
 * The most audit records that wait while the database cannot be written. Later records reach only the tracker's
 * log.
 */
const MAX_WAITING_AUDIT_RECORDS = 10_000;
const MAX_AUDIT_CHARACTERS = 1000;

export type AuditEntry = Omit<AuditRow, "id" | "at">;

/** A change that has had no effect yet, and so can be refused if it cannot be stored. */
export type RefusableChange = Partial<Pick<WriteBatch, "writes" | "newJobs">> & { audit?: AuditEntry };

class StaleEpochError extends Error {}

/**
 * Stores the tracker's changes with group commit: all the changes that are waiting share one transaction.
 *
 * A *required* change, such as the launch of an attempt, has already happened in memory. The write is retried until it
 * succeeds, and whatever follows from the change waits in `whenDurable`. A *refusable* change, such as a new job, has
 * had no effect yet, so `tryWrite` rejects if it cannot be stored.
 */
export class TrackerDatabase implements Journal<JobRecord> {
  /** The handle to pass to the functions that read. Reads see only what is durable. */
  readonly db: Kysely<Tables>;
  readonly cluster: ClusterRow;
  /** The clock that dates records and says which have expired. Its state is stored with each transaction. */
  readonly clock: RetentionClock;
  /** Rejects if another tracker has taken the database over. */
  readonly leadershipLost = deferred<never>();
  readonly #commitListeners: ((changedJobs: Set<JobId>) => void)[] = [];
  readonly #log: Log;
  readonly #restoreDetector: RestoreDetector | undefined;
  #requiredBatch = new WriteBatch();
  #refusableBatch = new WriteBatch();
  #afterCommitActions: (() => void)[] = [];
  #nextCommit: Deferred<void> | null = null;
  #currentCommit: Deferred<void> | null = null;
  /** Why required changes cannot be stored, or null if they can. */
  #writeError: HowdahError | null = null;
  #lastAuditId: number;
  #isClosed = false;

  /** Takes a new epoch, after which no earlier tracker can write. */
  static async open(
    db: Kysely<Tables>,
    log: Log,
    mayLead: Expression<SqlBool> = sql`true`,
    restoreDetector?: RestoreDetector,
  ): Promise<TrackerDatabase> {
    await migrate(db);
    const { cluster, restoreReason } = await beginTerm(db, mayLead, restoreDetector);
    const last = await db
      .selectFrom("audit")
      .select(["id", "at"])
      .orderBy("id", "desc")
      .limit(1)
      .executeTakeFirst();
    const database = new TrackerDatabase(db, cluster, last ?? { id: 0, at: Date.now() }, log, restoreDetector);
    if (restoreReason !== null) database.#reportRestore(restoreReason);
    return database;
  }

  private constructor(
    db: Kysely<Tables>,
    cluster: ClusterRow,
    lastAudit: Pick<AuditRow, "id" | "at">,
    log: Log,
    restoreDetector: RestoreDetector | undefined,
  ) {
    this.db = db;
    this.cluster = cluster;
    this.clock = new RetentionClock(
      cluster.clock === null
        ? initialRetentionState(lastAudit.at)
        : (JSON.parse(cluster.clock) as RetentionClockState),
    );
    this.#lastAuditId = lastAudit.id;
    this.#log = log;
    this.#restoreDetector = restoreDetector;
  }

  /** Calls the listener after each commit, with the jobs whose progress or attempts it stored. */
  onCommit(listener: (changedJobs: Set<JobId>) => void): void {
    this.#commitListeners.push(listener);
  }

  jobIdOf({ term, serial }: Pick<JobRow, "term" | "serial">): JobId {
    return formatJobId(term ?? this.cluster.id, serial);
  }

  /**
   * Returns true if a position that a worker has seen proves that more jobs come from a restored copy than was
   * known.
   */
  async detectRestoreFromWorker(seen: DatabasePosition, worker: string): Promise<boolean> {
    const epoch = await findRestoredEpoch(this.db, this.cluster, seen);
    if (epoch === null || epoch <= this.cluster.restored_epoch) return false;
    this.cluster.restored_epoch = epoch;
    this.enqueueWrite((db) => db.updateTable("cluster").set({ restored_epoch: epoch }).execute());
    this.#reportRestore(`the worker ${worker} has seen a later state of its database`);
    return true;
  }

  #reportRestore(reason: string): void {
    this.#log.warn({ reason }, "this tracker was restored, so it does not start the jobs that were unfinished");
    this.audit({
      user_name: null,
      address: "",
      action: "tracker.restore",
      target: "",
      result: "OK",
      detail: reason,
    });
  }

  /** Throws while required changes cannot be stored. */
  checkWritable(): void {
    if (this.#writeError) throw this.#writeError;
  }

  /**
   * Resolves once the change and its audit record are durable. If it rejects, neither was stored, unless the error is
   * marked `isInDoubt`.
   */
  async tryWrite({ writes = [], newJobs = [], audit }: RefusableChange): Promise<void> {
    this.checkWritable();
    this.#refusableBatch.writes.push(...writes);
    this.#refusableBatch.newJobs.push(...newJobs);
    if (audit) this.#refusableBatch.audit.push(this.#toAuditRow(audit));
    return this.flush();
  }

  /** Resolves only if this tracker still leads. Call it before an action outside the database that cannot be undone. */
  confirmLeadership(): Promise<void> {
    return this.tryWrite({ writes: [async () => {}] });
  }

  /** Makes a user's change in memory, and resolves once the change and its audit record are durable, however late. */
  async applyAndAudit(audit: AuditEntry, change: () => void): Promise<void> {
    this.checkWritable();
    change();
    this.audit(audit);
    await new Promise<void>((resolve) => this.whenDurable(resolve));
  }

  /** Adds a required change to the next transaction. */
  enqueueWrite(write: DbWrite): void {
    this.#scheduleCommit().writes.push(write);
  }

  audit(entry: AuditEntry): void {
    if (this.#requiredBatch.audit.length < MAX_WAITING_AUDIT_RECORDS)
      this.#scheduleCommit().audit.push(this.#toAuditRow(entry));
    else this.#log.warn(entry, "an audit record could not be stored");
  }

  jobChanged(job: JobRecord): void {
    this.#scheduleCommit().jobs.add(job);
  }

  attemptChanged(attempt: AttemptRecord): void {
    this.#scheduleCommit().attempts.add(attempt);
  }

  attemptCompleted(attempt: AttemptRecord, number: number, status: CompletionStatus): void {
    this.#scheduleCommit().events.push({ job: jobSerialOf(attempt.job), number, attempt: attempt.number, status });
  }

  whenDurable(action: () => void): void {
    this.#scheduleCommit();
    this.#afterCommitActions.push(action);
  }

  /** Resolves once all that was written so far is durable, and rejects if the commit fails. */
  async flush(): Promise<void> {
    this.checkWritable();
    this.#scheduleCommit();
    return assertDefined(this.#nextCommit, "a commit is scheduled").promise;
  }

  /** Waits like `flush`, for a caller that carries on whether or not the commit succeeds. */
  async flushIgnoringErrors(): Promise<void> {
    await this.flush().catch(() => {});
  }

  async close(): Promise<void> {
    await this.flushIgnoringErrors();
    this.#isClosed = true;
    this.#restoreDetector?.close();
    await this.db.destroy();
  }

  /**
   * Returns the batch of required changes. The commit waits for one turn, so that requests which arrive together
   * share it.
   */
  #scheduleCommit(): WriteBatch {
    if (!this.#nextCommit) {
      this.#nextCommit = deferred();
      this.#nextCommit.promise.catch(() => {}); // A commit may fail while no caller waits for it.
      if (!this.#currentCommit) setImmediate(() => void this.#commitPending());
    }
    return this.#requiredBatch;
  }

  async #commitPending(): Promise<void> {
    if (this.#isClosed) return;
    const required = this.#requiredBatch;
    const refusable = this.#refusableBatch;
    const actions = this.#afterCommitActions;
    const outcome = assertDefined(this.#nextCommit, "a commit is scheduled");
    this.#requiredBatch = new WriteBatch();
    this.#refusableBatch = new WriteBatch();
    this.#afterCommitActions = [];
    this.#nextCommit = null;
    this.#currentCommit = outcome;
    try {
      if (!required.isEmpty || !refusable.isEmpty) await this.#commit(refusable, required);
    } catch (error) {
      if (error instanceof StaleEpochError) this.stepDown(leadershipLostError());
      if (this.#isClosed) return;
      outcome.reject(this.#requeueAfterFailure(required, actions, error));
      setTimeout(() => this.#startNextCommit(), this.#writeError ? RETRY_MS : 0);
      return;
    }
    if (this.#isClosed) return;
    if (this.#writeError) this.#log.info("the database can be written again");
    this.#writeError = null;
    for (const action of actions) action();
    const changedJobs = required.changedJobs();
    for (const listener of this.#commitListeners) listener(changedJobs);
    outcome.resolve();
    this.#startNextCommit();
  }

  /** Ends this tracker's leadership. Afterwards nothing is written, and no `whenDurable` action runs. */
  stepDown(reason: HowdahError): void {
    this.#writeError = reason;
    this.#isClosed = true;
    this.#currentCommit?.reject(errorFromFailure({ ...reason.failure, isInDoubt: true }));
    this.#nextCommit?.reject(reason);
    this.leadershipLost.reject(reason);
  }

  #startNextCommit(): void {
    this.#currentCommit = null;
    if (this.#nextCommit) setImmediate(() => void this.#commitPending());
  }

  async #commit(...batches: WriteBatch[]): Promise<void> {
    const { epoch, last_job } = this.cluster;
    const commits = this.cluster.commits + 1;
    const clock = JSON.stringify(this.clock.state());
    const writes = batches.map((batch) => batch.snapshot(epoch));
    await this.db.transaction().execute(async (db) => {
      // The epoch is a fencing token: once another tracker has taken a newer one, this update matches no row.
      const fence = () => db.updateTable("cluster").set({ last_job, commits, clock }).where("epoch", "=", epoch);
      const { numAffectedRows } = await runPrepared(db, "fence", [last_job, commits, clock, epoch], fence);
      if (numAffectedRows === 0n) throw new StaleEpochError();
      for (const write of writes) await write(db);
    });
    this.cluster.commits = commits;
    this.cluster.clock = clock;
    this.#restoreDetector?.onCommitted(databasePositionOf(this.cluster));
  }

  #requeueAfterFailure(required: WriteBatch, actions: (() => void)[], error: unknown): HowdahError {
    const problem = toStorageError(error);
    if (!this.#writeError) this.#log.error({ reason: errorMessage(error) }, "the database cannot be written");
    if (!required.isEmpty) this.#writeError = problem;
    this.#requiredBatch = required.merge(this.#requiredBatch);
    this.#afterCommitActions = actions.concat(this.#afterCommitActions);
    this.#scheduleCommit();
    return problem;
  }

  #toAuditRow({ target, detail, ...entry }: AuditEntry): AuditRow {
    this.#lastAuditId++;
    return {
      id: this.#lastAuditId,
      at: this.clock.now(),
      ...entry,
      target: sanitizeAuditText(target),
      detail: sanitizeAuditText(detail),
    };
  }
}

/** Removes secrets, bounds the length, and replaces the characters that PostgreSQL cannot store. */
function sanitizeAuditText(text: string): string {
  // The first cut bounds the cost of redaction. A token keeps `hwd_ID_`, and loses the secret that follows.
  const withoutTokens = text.slice(0, 10 * MAX_AUDIT_CHARACTERS).replace(/\b(hwd_[\da-f]{12}_)[\w.-]+/g, "$1…");
  return redactText(withoutTokens)
    .slice(0, MAX_AUDIT_CHARACTERS)
    .replace(/[\0\p{Cs}]/gu, "\ufffd");
}
