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
import type { AttemptRecord, Journal } from "../../tracker/journal.ts";
import { WriteBatch, type DbWrite } from "./write-batch.ts";
import { toStorageError, leadershipLostError } from "./errors.ts";
import { migrate } from "./migrations.ts";
import { runPrepared } from "./prepared.ts";
import type { AuditRow, ClusterRow, JobRow, Tables } from "./tables.ts";
import { beginTerm, findRestoredEpoch, databasePositionOf, type RestoreDetector } from "./terms.ts";

const RETRY_MS = 500;
/** While nothing can be written. Later records reach only the log. */
const MAX_WAITING_AUDIT_RECORDS = 10_000;
const MAX_AUDIT_CHARACTERS = 1000;

export type AuditEntry = Omit<AuditRow, "id" | "at">;

/** A change that may be refused. */
export type RefusableChange = Partial<Pick<WriteBatch, "writes" | "newJobs">> & { audit?: AuditEntry };

class StaleEpochError extends Error {}

/**
 * Writes the tracker's changes in groups, one transaction and one flush for each.
 *
 * A *decision* about a job that was accepted must be stored, so it is tried until it is, and what follows from it
 * waits. An *offer*, such as a new job, has had no effect yet, so if it cannot be stored it is refused.
 */
export class TrackerDatabase implements Journal<JobRecord> {
  /** For reading. It holds only what is durable. */
  readonly db: Kysely<Tables>;
  readonly cluster: ClusterRow;
  /** Dates records, and says which have expired. Its state is stored with each transaction. */
  readonly clock: RetentionClock;
  /** Rejects if another tracker has taken the database over. */
  readonly leadershipLost = deferred<never>();
  onCommitted: (jobs: Set<JobId>) => void = () => {};
  readonly #log: Log;
  readonly #restoreDetector: RestoreDetector | undefined;
  #requiredBatch = new WriteBatch();
  #refusableBatch = new WriteBatch();
  #afterCommitActions: (() => void)[] = [];
  #nextCommit: Deferred<void> | null = null;
  #currentCommit: Deferred<void> | null = null;
  /** Why decisions are waiting, if they are. */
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

  jobIdOf({ term, serial }: Pick<JobRow, "term" | "serial">): JobId {
    return formatJobId(term ?? this.cluster.id, serial);
  }

  /** Returns whether a position that a worker has seen shows more jobs to be from a restored copy than were known to be. */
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

  /** Throws while decisions cannot be stored. */
  checkWritable(): void {
    if (this.#writeError) throw this.#writeError;
  }

  /** Resolves once the change and its audit record are durable. If it rejects, neither was stored. */
  async tryWrite({ writes = [], newJobs = [], audit }: RefusableChange): Promise<void> {
    this.checkWritable();
    this.#refusableBatch.writes.push(...writes);
    this.#refusableBatch.newJobs.push(...newJobs);
    if (audit) this.#refusableBatch.audit.push(this.#toAuditRow(audit));
    return this.flush();
  }

  /** Resolves only if this is still the tracker of the database. For what is done outside it, and cannot be undone. */
  confirmLeadership(): Promise<void> {
    return this.tryWrite({ writes: [async () => {}] });
  }

  /** For what a person asks that takes effect in memory first. If it cannot be stored at once, it will be later. */
  async applyAndAudit(audit: AuditEntry, change: () => void): Promise<void> {
    this.checkWritable();
    change();
    this.audit(audit);
    await new Promise<void>((resolve) => this.whenDurable(resolve));
  }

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

  /** Resolves once all that was written so far is durable, and rejects if that has to wait. */
  async flush(): Promise<void> {
    this.checkWritable();
    this.#scheduleCommit();
    return this.#nextCommit!.promise;
  }

  /** The same, for a caller that goes on either way. */
  async flushIgnoringErrors(): Promise<void> {
    await this.flush().catch(() => {});
  }

  async close(): Promise<void> {
    await this.flushIgnoringErrors();
    this.#isClosed = true;
    this.#restoreDetector?.close();
    await this.db.destroy();
  }

  /** Requests that arrive during one flush are read together after it, and so share the next. */
  #scheduleCommit(): WriteBatch {
    if (!this.#nextCommit) {
      this.#nextCommit = deferred();
      this.#nextCommit.promise.catch(() => {});
      if (!this.#currentCommit) setImmediate(() => void this.#commitPending());
    }
    return this.#requiredBatch;
  }

  async #commitPending(): Promise<void> {
    if (this.#isClosed) return;
    const [required, refusable, actions, outcome] = [
      this.#requiredBatch,
      this.#refusableBatch,
      this.#afterCommitActions,
      this.#nextCommit!,
    ];
    [this.#requiredBatch, this.#refusableBatch, this.#afterCommitActions, this.#nextCommit] = [
      new WriteBatch(),
      new WriteBatch(),
      [],
      null,
    ];
    this.#currentCommit = outcome;
    try {
      if (!required.isEmpty || !refusable.isEmpty) await this.#commit(refusable, required);
    } catch (error) {
      if (error instanceof StaleEpochError) this.stepDown(leadershipLostError());
      if (this.#isClosed) return;
      outcome.reject(this.#requeueAfterFailure(required, actions, error));
      return void setTimeout(() => this.#startNextCommit(), this.#writeError ? RETRY_MS : 0);
    }
    if (this.#isClosed) return;
    if (this.#writeError) this.#log.info("the database can be written again");
    this.#writeError = null;
    for (const action of actions) action();
    this.onCommitted(required.changedJobs());
    outcome.resolve();
    this.#startNextCommit();
  }

  /** Nothing is written or said after this. */
  stepDown(reason: HowdahError): void {
    [this.#writeError, this.#isClosed] = [reason, true];
    this.#currentCommit?.reject(errorFromFailure({ ...reason.failure, isInDoubt: true }));
    for (const waiting of [this.#nextCommit, this.leadershipLost]) waiting?.reject(reason);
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
      const fence = () => db.updateTable("cluster").set({ last_job, commits, clock }).where("epoch", "=", epoch);
      if ((await runPrepared(db, "fence", [last_job, commits, clock, epoch], fence)).numAffectedRows === 0n)
        throw new StaleEpochError();
      for (const write of writes) await write(db);
    });
    Object.assign(this.cluster, { commits, clock });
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
    const sanitize = (text: string) =>
      redactText(text.slice(0, 10 * MAX_AUDIT_CHARACTERS).replace(/\b(hwd_[\da-f]{12}_)[\w.-]+/g, "$1…"))
        .slice(0, MAX_AUDIT_CHARACTERS)
        .replace(/[\0\p{Cs}]/gu, "\ufffd");
    return {
      id: ++this.#lastAuditId,
      at: this.clock.now(),
      ...entry,
      target: sanitize(target),
      detail: sanitize(detail),
    };
  }
}
