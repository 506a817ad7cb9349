// Copying a whole database: to an SQLite file for a backup, or from SQLite to PostgreSQL.

import { sql } from "kysely";
import { migrate, readSchemaVersion } from "./migrations.ts";
import type { Db, StagedPieceRow, Tables } from "./tables.ts";

/** A row may hold a mebibyte of a log or of a staged file. */
const ROWS_PER_FETCH = 100;
/** A PostgreSQL statement may have 65,535 values, and the result of a plan may be megabytes long. */
const ROWS_PER_INSERT = 250;
/** Each row of a log may hold a mebibyte. */
const LOG_ROWS_PER_INSERT = 32;

export async function countJobs(db: Db): Promise<number> {
  const { jobs } = await db
    .selectFrom("jobs")
    .select(({ fn }) => fn.countAll<number>().as("jobs"))
    .executeTakeFirstOrThrow();
  return jobs;
}

/** Writes a consistent copy of an SQLite database, which a tracker may be using, to a new file. */
export async function copySqliteToFile(source: Db, path: string): Promise<void> {
  await sql`vacuum into ${path}`.execute(source);
}

/** Moves everything from SQLite's write-ahead log into the main file, so that the file is complete by itself. */
export async function checkpointSqlite(db: Db): Promise<void> {
  await sql`pragma journal_mode = delete`.execute(db);
}

/** Runs `work` on a view of a PostgreSQL database that does not change while a tracker goes on writing. */
export function withPostgresSnapshot<T>(db: Db, work: (snapshot: Db) => Promise<T>): Promise<T> {
  return db.transaction().setIsolationLevel("repeatable read").execute(work);
}

/** Resolves to null if no tracker has used this PostgreSQL database. */
export async function matchesSecretFingerprint(db: Db, fingerprint: string): Promise<boolean | null> {
  const tables =
    await sql`select where to_regclass('lease') is not null and to_regclass('cluster') is not null`.execute(db);
  if (tables.rows.length === 0) return null;
  const leases = await sql`select from lease where secret = ${fingerprint}`.execute(db);
  return leases.rows.length > 0;
}

/**
 * Copies every table but `staged` into an empty SQLite database. The copy keeps the snapshot's schema version, so that
 * the release which wrote the snapshot can open it.
 */
export async function copyPostgresToSqlite(snapshot: Db, target: Db): Promise<void> {
  await migrate(target, await readSchemaVersion(snapshot));
  const tables = (await target.introspection.getTables()).map(({ name }) => name as keyof Tables);
  await target.transaction().execute(async (transaction) => {
    for (const table of tables) {
      if (table === "schema_version" || table === "staged") continue;
      for await (const rows of readWithCursor(snapshot, table))
        await transaction.insertInto(table).values(rows).execute();
    }
  });
}

/** Yields the pieces of every staged file in a snapshot. The pieces of each file come in order. */
export async function* readAllStagedPieces(snapshot: Db): AsyncGenerator<StagedPieceRow> {
  for await (const pieces of readWithCursor(snapshot, "staged", "order by user_name, hash, piece")) yield* pieces;
}

async function* readWithCursor<Table extends keyof Tables>(
  snapshot: Db,
  table: Table,
  order = "",
): AsyncGenerator<Tables[Table][]> {
  await sql`declare backup no scroll cursor for select * from ${sql.table(table)} ${sql.raw(order)}`.execute(
    snapshot,
  );
  for (;;) {
    const { rows } = await sql<Tables[Table]>`fetch ${sql.lit(ROWS_PER_FETCH)} from backup`.execute(snapshot);
    if (rows.length === 0) break;
    yield rows;
  }
  await sql`close backup`.execute(snapshot);
}

export async function hasTrackerState(db: Db): Promise<boolean> {
  const tables = await db.introspection.getTables();
  // PostgreSQL also lists the tables of other schemas, so the query may find no such table.
  return tables.some(({ name }) => name === "cluster") && hasClusterRow(db).catch(() => false);
}

async function hasClusterRow(db: Db): Promise<boolean> {
  return (await db.selectFrom("cluster").select("id").executeTakeFirst()) !== undefined;
}

/**
 * Copies every row in one transaction. Both databases must have the current schema. Resolves to false, and changes
 * nothing, if the target already has a tracker's state. The unfinished jobs of a backup are marked as restored.
 */
export function copySqliteToPostgres(
  source: Db,
  target: Db,
  { isBackup }: { isBackup: boolean },
): Promise<boolean> {
  return target.transaction().execute(async (transaction) => {
    await sql`lock table cluster`.execute(transaction);
    if (await hasClusterRow(transaction)) return false;
    const listTables = sql<{
      name: keyof Tables;
    }>`select name from sqlite_master where type = 'table' and name != 'schema_version'`;
    const { rows: tables } = await listTables.execute(source);
    for (const { name } of tables) await copySqliteTable(name, source, transaction);
    await transaction
      .updateTable("cluster")
      .set((row) => ({ origin: null, restored_epoch: row.ref(isBackup ? "epoch" : "restored_epoch") }))
      .execute();
    return true;
  });
}

async function copySqliteTable(table: keyof Tables, source: Db, target: Db): Promise<void> {
  const limit = table === "logs" ? LOG_ROWS_PER_INSERT : ROWS_PER_INSERT;
  let after = -1;
  for (;;) {
    const nextPage = sql<{ row_number: number }>`
      select rowid as row_number, * from ${sql.table(table)} where rowid > ${after} order by rowid limit ${limit}`;
    const { rows } = await nextPage.execute(source);
    const last = rows.at(-1);
    if (!last) return;
    after = last.row_number;
    await target
      .insertInto(table)
      .values(rows.map(({ row_number: _rowId, ...row }) => convertBlobsToBuffers(row)))
      .execute();
  }
}

/** The SQLite driver reads a blob as an ArrayBuffer, which the PostgreSQL driver would store as JSON. */
function convertBlobsToBuffers(row: object): object {
  return Object.fromEntries(
    Object.entries(row).map(([name, value]) => [name, value instanceof ArrayBuffer ? Buffer.from(value) : value]),
  );
}
