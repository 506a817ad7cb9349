// The tables `logs` and `log_totals`.

import { sql, type SqlBool } from "kysely";
import type { AttemptId } from "../../model/ids.ts";
import { MiB } from "../../model/limits.ts";
import type { LogStream } from "../../protocol/messages.ts";
import type { DbWrite, Db, LogRow, LogTotalsRow } from "./tables.ts";
import { runPrepared } from "./prepared.ts";

/** Bounds on one deletion, so that no transaction is long. */
const DELETION_LIMITS = { jobs: 200, rows: 1000, bytes: 16 * MiB };

export type LogKey = Pick<LogRow, "job" | "attempt" | "stream">;

/** Stores a piece of a log, with its job's totals as they are when the write runs. */
export function insertLogPiece(row: LogRow, totals: LogTotalsRow): DbWrite {
  return async (db) => {
    await insertLogRow(db, row);
    await saveLogTotals(db, totals);
  };
}

/** Inserts a row unless it exists, because a commit that reported an error may have happened all the same. */
function insertLogRow(db: Db, row: LogRow): Promise<unknown> {
  const build = () =>
    db
      .insertInto("logs")
      .values(row)
      .onConflict((conflict) => conflict.doNothing());
  return runPrepared(db, `logs ${Object.keys(row).join()}`, Object.values(row), build);
}

function saveLogTotals(db: Db, row: LogTotalsRow): Promise<unknown> {
  const build = () =>
    db
      .insertInto("log_totals")
      .values(row)
      .onConflict((conflict) =>
        conflict.column("job").doUpdateSet((update) => ({
          stdout_bytes: update.ref("excluded.stdout_bytes"),
          stderr_bytes: update.ref("excluded.stderr_bytes"),
        })),
      );
  return runPrepared(db, `log_totals ${Object.keys(row).join()}`, Object.values(row), build);
}

/** Corrects the sizes of an attempt that ended before its worker said how much it had written. */
export function saveFinalLogSizes(attempt: AttemptId, sizes: Record<LogStream, number>): DbWrite {
  return (db) =>
    db
      .updateTable("attempts")
      .set({ stdout_bytes: sizes.stdout, stderr_bytes: sizes.stderr, may_lack_stdout: 0 })
      .where("id", "=", attempt)
      .execute();
}

export function markLogsDeleted(job: number): DbWrite {
  return (db) => db.updateTable("jobs").set({ has_deleted_logs: 1 }).where("serial", "=", job).execute();
}

export function listLogTotals(db: Db): Promise<LogTotalsRow[]> {
  return db.selectFrom("log_totals").selectAll().execute();
}

function selectLogRows(db: Db, { job, attempt, stream }: LogKey) {
  return db.selectFrom("logs").where("job", "=", job).where("attempt", "=", attempt).where("stream", "=", stream);
}

/** The offset after the last stored byte of a log. */
export async function readStoredLogEnd(db: Db, key: LogKey): Promise<number> {
  const last = await selectLogRows(db, key)
    .select(["start", "length"])
    .orderBy("start", "desc")
    .limit(1)
    .executeTakeFirst();
  return last ? last.start + last.length : 0;
}

/** The first row that holds bytes at or after an offset. */
export function findLogRow(db: Db, key: LogKey, offset: number, maxRowBytes: number): Promise<LogRow | undefined> {
  return selectLogRows(db, key)
    .selectAll()
    .where("start", ">", offset - maxRowBytes)
    .where(sql<SqlBool>`start + length > ${offset}`)
    .orderBy("start")
    .limit(1)
    .executeTakeFirst();
}

/** The row at offset 0 of one stream of each attempt. */
export function listFirstLogRows(db: Db, job: number, stream: LogStream, attempts: AttemptId[]): Promise<LogRow[]> {
  return db
    .selectFrom("logs")
    .selectAll()
    .where("job", "=", job)
    .where("attempt", "in", attempts)
    .where("stream", "=", stream)
    .where("start", "=", 0)
    .execute();
}

/**
 * Lists one batch of the jobs whose logs have expired: the job ended before `beforeMs`, or is no longer in the
 * history.
 */
export async function listJobsWithExpiredLogs(db: Db, beforeMs: number): Promise<number[]> {
  const rows = await db
    .selectFrom("log_totals")
    .leftJoin("jobs", "serial", "job")
    .select("job")
    .where((is) => is.or([is("serial", "is", null), is("finished_at", "<", beforeMs)]))
    .limit(DELETION_LIMITS.jobs)
    .execute();
  return rows.map(({ job }) => job);
}

/** Returns a write that deletes some of these jobs' logs. The last write also deletes their totals. */
export async function nextLogDeletion(db: Db, jobs: number[]): Promise<{ write: DbWrite; isLast: boolean }> {
  const rows = await db
    .selectFrom("logs")
    .select(["job", "attempt", "stream", "start", "length"])
    .where("job", "in", jobs)
    .orderBy("job")
    .orderBy("attempt")
    .orderBy("stream")
    .orderBy("start")
    .limit(DELETION_LIMITS.rows)
    .execute();
  const bound = findLastRowToDelete(rows);
  const write = async (transaction: Db) => {
    const removal = transaction.deleteFrom("logs").where("job", "in", jobs);
    if (bound) {
      const { job, attempt, stream, start } = bound;
      const isUpToBound = sql<SqlBool>`(job, attempt, stream, start) <= (${job}, ${attempt}, ${stream}, ${start})`;
      await removal.where(isUpToBound).execute();
      return;
    }
    await removal.execute();
    await transaction.deleteFrom("log_totals").where("job", "in", jobs).execute();
  };
  return { write, isLast: !bound };
}

/** Finds the row at which one deletion reaches a limit. Returns undefined if all the rows fit within the limits. */
function findLastRowToDelete<Row extends { length: number }>(rows: Row[]): Row | undefined {
  let bytes = 0;
  for (const row of rows) {
    bytes += row.length;
    if (bytes >= DELETION_LIMITS.bytes) return row;
  }
  return rows[DELETION_LIMITS.rows - 1];
}

/** The size of SQLite's free pages. Its file never shrinks, but new rows reuse the pages of deleted ones. */
export async function reusableSqliteBytes(db: Db): Promise<number> {
  const query = sql<{ bytes: number }>`
    select freelist_count * page_size as bytes from pragma_freelist_count(), pragma_page_size()`;
  return (await query.execute(db)).rows[0]?.bytes ?? 0;
}
