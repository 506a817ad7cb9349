import { sql, type Expression, type Kysely, type SqlBool } from "kysely";
import type { CompletionStatus } from "../../protocol/api.ts";
import { deferred, type Deferred } from "../../util/deferred.ts";
import { fromFailure, HowdahError, messageOf } from "../../model/errors.ts";
import { jobId, serialOf, type JobId } from "../../model/ids.ts";
import type { Position } from "../../model/position.ts";
import { RetentionClock, retentionSince, type RetentionState } from "../../model/retention-clock.ts";
import { redactText } from "../../model/secrets/recognition.ts";
import type { Log } from "../../system/log.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import type { AttemptRecord, Journal } from "../../tracker/journal.ts";
import { Batch, type Write } from "./batch.ts";
import { storageFailure, takenOver } from "./failures.ts";
import { migrate } from "./migrations.ts";
import { runPrepared } from "./prepared.ts";
import type { AuditRow, ClusterRow, JobRow, Tables } from "./tables.ts";
import { beginTerm, epochRestoredTo, positionOf, type RestoreEvidence } from "./terms.ts";

const RETRY_MS = 500;
/** While nothing can be written. Later records reach only the log. */
const MAX_WAITING_AUDIT_RECORDS = 10_000;
const MAX_AUDIT_CHARACTERS = 1000;

export type AuditEntry = Omit<AuditRow, "id" | "at">;

/** A change that may be refused. */
export type Offer = Partial<Pick<Batch, "writes" | "newJobs">> & { audit?: AuditEntry };

class Deposed extends Error {}

/**
 * Writes the tracker's changes in groups, one transaction and one flush for each.
 *
 * A *decision* about a job that was accepted must be stored, so it is tried until it is, and what follows from it
 * waits. An *offer*, such as a new job, has had no effect yet, so if it cannot be stored it is refused.
 */
export class Store implements Journal<JobRecord> {
  /** For reading. It holds only what is durable. */
  readonly db: Kysely<Tables>;
  readonly cluster: ClusterRow;
  /** Dates records, and says which have expired. Its state is stored with each transaction. */
  readonly clock: RetentionClock;
  /** Rejects if another tracker has taken the database over. */
  readonly deposed = deferred<never>();
  onStored: (jobs: Set<JobId>) => void = () => {};
  readonly #log: Log;
  readonly #evidence: RestoreEvidence | undefined;
  #decisions = new Batch();
  #offers = new Batch();
  #actions: (() => void)[] = [];
  #next: Deferred<void> | null = null;
  #writing: Deferred<void> | null = null;
  /** Why decisions are waiting, if they are. */
  #stall: HowdahError | null = null;
  #lastAuditId: number;
  #isClosed = false;

  /** Takes a new epoch, after which no earlier tracker can write. */
  static async open(
    db: Kysely<Tables>,
    log: Log,
    mayLead: Expression<SqlBool> = sql`true`,
    evidence?: RestoreEvidence,
  ): Promise<Store> {
    await migrate(db);
    const { cluster, restoreReason } = await beginTerm(db, mayLead, evidence);
    const last = await db
      .selectFrom("audit")
      .select(["id", "at"])
      .orderBy("id", "desc")
      .limit(1)
      .executeTakeFirst();
    const store = new Store(db, cluster, last ?? { id: 0, at: Date.now() }, log, evidence);
    if (restoreReason !== null) store.#reportRestore(restoreReason);
    return store;
  }

  private constructor(
    db: Kysely<Tables>,
    cluster: ClusterRow,
    lastAudit: Pick<AuditRow, "id" | "at">,
    log: Log,
    evidence: RestoreEvidence | undefined,
  ) {
    this.db = db;
    this.cluster = cluster;
    this.clock = new RetentionClock(
      cluster.clock === null ? retentionSince(lastAudit.at) : (JSON.parse(cluster.clock) as RetentionState),
    );
    this.#lastAuditId = lastAudit.id;
    this.#log = log;
    this.#evidence = evidence;
  }

  jobIdOf({ term, serial }: Pick<JobRow, "term" | "serial">): JobId {
    return jobId(term ?? this.cluster.id, serial);
  }

  /** Returns whether a position that a worker has seen shows more jobs to be from a restored copy than were known to be. */
  async noteSeen(seen: Position, worker: string): Promise<boolean> {
    const epoch = await epochRestoredTo(this.db, this.cluster, seen);
    if (epoch === null || epoch <= this.cluster.restored_epoch) return false;
    this.cluster.restored_epoch = epoch;
    this.decide((db) => db.updateTable("cluster").set({ restored_epoch: epoch }).execute());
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
    if (this.#stall) throw this.#stall;
  }

  /** Resolves once the change and its audit record are durable. If it rejects, neither was stored. */
  async offer({ writes = [], newJobs = [], audit }: Offer): Promise<void> {
    this.checkWritable();
    this.#offers.writes.push(...writes);
    this.#offers.newJobs.push(...newJobs);
    if (audit) this.#offers.audit.push(this.#auditRow(audit));
    return this.stored();
  }

  /** Resolves only if this is still the tracker of the database. For what is done outside it, and cannot be undone. */
  confirm(): Promise<void> {
    return this.offer({ writes: [async () => {}] });
  }

  /** For what a person asks that takes effect in memory first. If it cannot be stored at once, it will be later. */
  async carryOut(audit: AuditEntry, change: () => void): Promise<void> {
    this.checkWritable();
    change();
    this.audit(audit);
    await new Promise<void>((resolve) => this.afterwards(resolve));
  }

  decide(write: Write): void {
    this.#pending().writes.push(write);
  }

  audit(entry: AuditEntry): void {
    if (this.#decisions.audit.length < MAX_WAITING_AUDIT_RECORDS) this.#pending().audit.push(this.#auditRow(entry));
    else this.#log.warn(entry, "an audit record could not be stored");
  }

  jobChanged(job: JobRecord): void {
    this.#pending().jobs.add(job);
  }

  attemptChanged(attempt: AttemptRecord): void {
    this.#pending().attempts.add(attempt);
  }

  attemptCompleted(attempt: AttemptRecord, number: number, status: CompletionStatus): void {
    this.#pending().events.push({ job: serialOf(attempt.job), number, attempt: attempt.number, status });
  }

  afterwards(action: () => void): void {
    this.#pending();
    this.#actions.push(action);
  }

  /** Resolves once all that was written so far is durable, and rejects if that has to wait. */
  async stored(): Promise<void> {
    this.checkWritable();
    this.#pending();
    return this.#next!.promise;
  }

  /** The same, for a caller that goes on either way. */
  async settled(): Promise<void> {
    await this.stored().catch(() => {});
  }

  async close(): Promise<void> {
    await this.settled();
    this.#isClosed = true;
    this.#evidence?.close();
    await this.db.destroy();
  }

  /** Requests that arrive during one flush are read together after it, and so share the next. */
  #pending(): Batch {
    if (!this.#next) {
      this.#next = deferred();
      this.#next.promise.catch(() => {});
      if (!this.#writing) setImmediate(() => void this.#writeAll());
    }
    return this.#decisions;
  }

  async #writeAll(): Promise<void> {
    if (this.#isClosed) return;
    const [decisions, offers, actions, outcome] = [this.#decisions, this.#offers, this.#actions, this.#next!];
    [this.#decisions, this.#offers, this.#actions, this.#next] = [new Batch(), new Batch(), [], null];
    this.#writing = outcome;
    try {
      if (!decisions.isEmpty || !offers.isEmpty) await this.#commit(offers, decisions);
    } catch (error) {
      if (error instanceof Deposed) this.abdicate(takenOver());
      if (this.#isClosed) return;
      outcome.reject(this.#holdBack(decisions, actions, error));
      return void setTimeout(() => this.#goOn(), this.#stall ? RETRY_MS : 0);
    }
    if (this.#isClosed) return;
    if (this.#stall) this.#log.info("the database can be written again");
    this.#stall = null;
    for (const action of actions) action();
    this.onStored(decisions.changedJobs());
    outcome.resolve();
    this.#goOn();
  }

  /** Nothing is written or said after this. */
  abdicate(reason: HowdahError): void {
    [this.#stall, this.#isClosed] = [reason, true];
    this.#writing?.reject(fromFailure({ ...reason.failure, isInDoubt: true }));
    for (const waiting of [this.#next, this.deposed]) waiting?.reject(reason);
  }

  #goOn(): void {
    this.#writing = null;
    if (this.#next) setImmediate(() => void this.#writeAll());
  }

  async #commit(...batches: Batch[]): Promise<void> {
    const { epoch, last_job } = this.cluster;
    const commits = this.cluster.commits + 1;
    const clock = JSON.stringify(this.clock.state());
    const writes = batches.map((batch) => batch.snapshot(epoch));
    await this.db.transaction().execute(async (db) => {
      const fence = () => db.updateTable("cluster").set({ last_job, commits, clock }).where("epoch", "=", epoch);
      if ((await runPrepared(db, "fence", [last_job, commits, clock, epoch], fence)).numAffectedRows === 0n)
        throw new Deposed();
      for (const write of writes) await write(db);
    });
    Object.assign(this.cluster, { commits, clock });
    this.#evidence?.committed(positionOf(this.cluster));
  }

  #holdBack(decisions: Batch, actions: (() => void)[], error: unknown): HowdahError {
    const problem = storageFailure(error);
    if (!this.#stall) this.#log.error({ reason: messageOf(error) }, "the database cannot be written");
    if (!decisions.isEmpty) this.#stall = problem;
    this.#decisions = decisions.absorb(this.#decisions);
    this.#actions = actions.concat(this.#actions);
    this.#pending();
    return problem;
  }

  #auditRow({ target, detail, ...entry }: AuditEntry): AuditRow {
    const clean = (text: string) =>
      redactText(text.slice(0, 10 * MAX_AUDIT_CHARACTERS).replace(/\b(hwd_[\da-f]{12}_)[\w.-]+/g, "$1…"))
        .slice(0, MAX_AUDIT_CHARACTERS)
        .replace(/[\0\p{Cs}]/gu, "\ufffd");
    return {
      id: ++this.#lastAuditId,
      at: this.clock.now(),
      ...entry,
      target: clean(target),
      detail: clean(detail),
    };
  }
}
