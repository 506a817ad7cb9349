// The queries with which maintenance/redact-history.ts removes secrets from the history that release 0.1 stored.

import { sql } from "kysely";
import type { AttemptRow, AuditRow, Db, DbWrite, JobRow } from "./tables.ts";

/** A page of rows, in the order of a numeric key. `after` is the key of the previous page's last row. */
interface KeysetPage {
  after: number;
  limit: number;
}

export function listJobPage(db: Db, { after, limit }: KeysetPage): Promise<JobRow[]> {
  return db.selectFrom("jobs").selectAll().where("serial", ">", after).orderBy("serial").limit(limit).execute();
}

export function listFailurePage(
  db: Db,
  job: number,
  { after, limit }: KeysetPage,
): Promise<(Pick<AttemptRow, "number" | "kind" | "task"> & { failure: string })[]> {
  return db
    .selectFrom("attempts")
    .select(["number", "kind", "task", "failure"])
    .where("job", "=", job)
    .where("number", ">", after)
    .where("failure", "is not", null)
    .$narrowType<{ failure: string }>()
    .orderBy("number")
    .limit(limit)
    .execute();
}

export function listAuditPage(
  db: Db,
  { after, limit }: KeysetPage,
): Promise<Pick<AuditRow, "id" | "target" | "detail">[]> {
  return db
    .selectFrom("audit")
    .select(["id", "target", "detail"])
    .where("id", ">", after)
    .orderBy("id")
    .limit(limit)
    .execute();
}

export function saveRedactedJob(
  serial: number,
  columns: Partial<Pick<JobRow, "name" | "status" | "findings" | "submission">>,
): DbWrite {
  return (db) => db.updateTable("jobs").set(columns).where("serial", "=", serial).execute();
}

export function saveRedactedFailure(job: number, attempt: number, failure: string): DbWrite {
  return (db) =>
    db.updateTable("attempts").set({ failure }).where("job", "=", job).where("number", "=", attempt).execute();
}

export function saveRedactedAuditDetail(id: number, detail: string): DbWrite {
  return (db) => db.updateTable("audit").set({ detail }).where("id", "=", id).execute();
}

export function markHistoryRedacted(): DbWrite {
  return (db) => db.updateTable("cluster").set({ is_redacted: 1 }).execute();
}

/** Erases the old versions of rows, which SQLite otherwise keeps in its free pages and its write-ahead log. */
export async function vacuumSqlite(db: Db): Promise<void> {
  await sql`vacuum`.execute(db);
  await sql`pragma wal_checkpoint(truncate)`.execute(db);
}
