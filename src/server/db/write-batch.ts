import { setImmediate as nextTurn } from "node:timers/promises";
import type { Insertable, InsertQueryBuilder, Kysely } from "kysely";
import { jobSerialOf, type JobId } from "../../model/ids.ts";
import type { JobRecord } from "../../tracker/job-record.ts";
import type { AttemptRecord } from "../../tracker/attempt-record.ts";
import { runPrepared } from "./prepared.ts";
import { toAttemptRow, toJobProgressRow } from "./row-mapping.ts";
import type { AuditRow, DbWrite, EventRow, JobRow, Tables } from "./tables.ts";

const ROWS_PER_STATEMENT = 64;
/** SQLite's calls block, so a large transaction yields to the event loop this often, to keep heartbeats answered. */
const ROWS_PER_YIELD = 16 * ROWS_PER_STATEMENT;
/** The columns that change after an attempt's row is inserted. `standing` is the stored name of the attempt's state. */
const MUTABLE_ATTEMPT_COLUMNS = [
  "standing",
  "finished_at",
  "stdout_bytes",
  "stderr_bytes",
  "may_lack_stdout",
  "has_commit_grant",
  "outcome",
  "failure",
  "result",
  "phases",
] as const;

/** Changes that wait for a transaction. A job or an attempt that changes twice meanwhile is written once. */
export class WriteBatch {
  /** Arbitrary writes, which run in order before the rows below are written. */
  writes: DbWrite[] = [];
  /** Submissions, which `TrackerDatabase` never retries. The column `sealed` of `specs` takes the encrypted spec. */
  newJobs: { row: JobRow; encryptedSpec: string }[] = [];
  events: EventRow[] = [];
  audit: AuditRow[] = [];
  readonly jobs = new Set<JobRecord>();
  readonly attempts = new Set<AttemptRecord>();

  get isEmpty(): boolean {
    const { writes, newJobs, events, audit, jobs, attempts } = this;
    return writes.length + newJobs.length + events.length + audit.length + jobs.size + attempts.size === 0;
  }

  changedJobs(): Set<JobId> {
    const changed = new Set<JobId>();
    for (const record of this.jobs) changed.add(record.job.id);
    for (const attempt of this.attempts) changed.add(attempt.job);
    return changed;
  }

  merge(later: WriteBatch): this {
    this.writes = this.writes.concat(later.writes);
    this.newJobs = this.newJobs.concat(later.newJobs);
    this.events = this.events.concat(later.events);
    this.audit = this.audit.concat(later.audit);
    for (const job of later.jobs) this.jobs.add(job);
    for (const attempt of later.attempts) this.attempts.add(attempt);
    return this;
  }

  /**
   * Converts the records to rows at one instant, and returns the write that stores those rows. `epoch` is the number of
   * this tracker's term as leader.
   */
  snapshot(epoch: number): DbWrite {
    const jobs = [...this.jobs].map((record) => ({
      serial: jobSerialOf(record.job.id),
      row: toJobProgressRow(record, epoch),
    }));
    const attempts = [...this.attempts].map(toAttemptRow);
    return async (db) => {
      for (const write of this.writes) await write(db);
      for await (const chunk of inChunks(this.newJobs)) {
        await db
          .insertInto("jobs")
          .values(chunk.map(({ row }) => row))
          .execute();
        await db
          .insertInto("specs")
          .values(chunk.map(({ row, encryptedSpec }) => ({ job: row.serial, sealed: encryptedSpec })))
          .execute();
      }
      for await (const chunk of inChunks(jobs))
        for (const { serial, row } of chunk)
          await db.updateTable("jobs").set(row).where("serial", "=", serial).execute();
      await insertAll(db, "attempts", attempts, (conflict) =>
        conflict
          .columns(["job", "number"])
          .doUpdateSet((build) =>
            Object.fromEntries(MUTABLE_ATTEMPT_COLUMNS.map((column) => [column, build.ref(`excluded.${column}`)])),
          ),
      );
      // A commit that reported an error may have happened all the same, so a retry may find its events and audit rows.
      await insertAll(db, "events", this.events, (conflict) => conflict.doNothing());
      await insertAll(db, "audit", this.audit, (conflict) => conflict.doNothing());
    };
  }
}

async function insertAll<Table extends "attempts" | "events" | "audit">(
  db: Kysely<Tables>,
  table: Table,
  rows: Insertable<Tables[Table]>[],
  onConflict: Parameters<InsertQueryBuilder<Tables, Table, unknown>["onConflict"]>[0],
): Promise<void> {
  for await (const chunk of inChunks(rows)) {
    const columns = Object.keys(chunk[0]!) as (keyof Insertable<Tables[Table]>)[];
    const values = chunk.flatMap((row) => columns.map((column) => row[column]));
    const build = () => db.insertInto(table).values(chunk).onConflict(onConflict);
    await runPrepared(db, `${table} ${chunk.length} ${columns.join()}`, values, build);
  }
}

async function* inChunks<T>(rows: T[]): AsyncGenerator<T[]> {
  for (let start = 0; start < rows.length; start += ROWS_PER_STATEMENT) {
    if (start > 0 && start % ROWS_PER_YIELD === 0) await nextTurn();
    yield rows.slice(start, start + ROWS_PER_STATEMENT);
  }
}
