// From a tracker's SQLite database to PostgreSQL.

import { createWriteStream, existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { sql, type Kysely } from "kysely";
import { badOptionError, howdahError } from "../../model/errors.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import { Vault } from "../../system/vault.ts";
import { LocalBlobStore } from "../staging/local-blob-store.ts";
import { openSharedBlobStore } from "../staging/shared-blob-store.ts";
import type { BlobStore } from "../staging/blob-store.ts";
import { LeaderLease } from "../db/leader-lease.ts";
import { migrate } from "../db/migrations.ts";
import { openPostgres, redactDatabaseUrl } from "../db/postgres.ts";
import { openSqlite } from "../db/sqlite.ts";
import type { Tables } from "../db/tables.ts";
import { backupMarkerPath, openTrackerFolder } from "../tracker-folder.ts";
import { secretKeyFingerprint } from "../failover/leader-election.ts";

/** A statement may have 65,535 values, and a plan's result may be megabytes. */
const ROWS_PER_STATEMENT = 250;
/** Each may be 1 MiB. */
const LOG_ROWS_PER_STATEMENT = 32;

export interface CopyToPostgresOptions {
  directory: string;
  keys?: string;
  database: string;
  staging?: string;
}

/** The tracker must be stopped, and the database empty. It gets all of the rows or none. Returns how many jobs it has. */
export async function copyToPostgres({
  directory,
  keys,
  database,
  staging,
}: CopyToPostgresOptions): Promise<number> {
  const redactedUrl = redactDatabaseUrl(database);
  if (!existsSync(join(directory, "state/tracker.db")))
    throw badOptionError(
      `${directory} has no tracker's database.`,
      "Give the --dir that the tracker was started with.",
    );
  const folder = openTrackerFolder(directory, { keys, isShared: false });
  const [source, target] = [openSqlite(folder.database), openPostgres(database)];
  const lease = new LeaderLease(database, {
    secret: secretKeyFingerprint(new Vault(folder.secret)),
    authority: "",
  });
  const databaseInUseError = () =>
    howdahError(
      "CONFLICT",
      `The database ${redactedUrl} has a tracker's state already.`,
      "Give an empty one. Nothing was changed.",
    );
  try {
    await migrate(source);
    const hasCluster = (await target.introspection.getTables()).some(({ name }) => name === "cluster");
    if (
      hasCluster &&
      (await target
        .selectFrom("cluster")
        .select("id")
        .executeTakeFirst()
        .catch(() => undefined))
    )
      throw databaseInUseError();
    if ((await lease.tryAcquire("")) !== null) throw databaseInUseError();
    await migrate(target);
    await copyStagedBlobs(new LocalBlobStore(folder.staged), openSharedBlobStore(staging, folder, target));
    await target.transaction().execute(async (transaction) => {
      await sql`lock table cluster`.execute(transaction);
      if (await transaction.selectFrom("cluster").select("id").executeTakeFirst()) throw databaseInUseError();
      const { rows: tables } = await sql<{
        name: keyof Tables;
      }>`select name from sqlite_master where type = 'table' and name != 'schema_version'`.execute(source);
      for (const { name } of tables) await copyRows(name, source, transaction);
      const isBackup = existsSync(backupMarkerPath(folder.state));
      await transaction
        .updateTable("cluster")
        .set((row) => ({ origin: null, restored_epoch: row.ref(isBackup ? "epoch" : "restored_epoch") }))
        .execute();
    });
    // Its workers and clients will look for it where it was.
    const { last_port: port } = await source.selectFrom("cluster").select("last_port").executeTakeFirstOrThrow();
    writePrivateFile(folder.lastPort, String(port));
    return (
      await target
        .selectFrom("jobs")
        .select(({ fn }) => fn.countAll<number>().as("jobs"))
        .executeTakeFirstOrThrow()
    ).jobs;
  } finally {
    await lease.release();
    await Promise.all([lease.close(), source.destroy(), target.destroy()]);
    folder.unlock();
  }
}

async function copyRows(table: keyof Tables, source: Kysely<Tables>, target: Kysely<Tables>): Promise<void> {
  const limit = table === "logs" ? LOG_ROWS_PER_STATEMENT : ROWS_PER_STATEMENT;
  for (let after = -1; ;) {
    const { rows } = await sql<{ row_number: number }>`
      select rowid as row_number, * from ${sql.table(table)} where rowid > ${after} order by rowid limit ${limit}`.execute(
      source,
    );
    if (rows.length === 0) return;
    after = rows.at(-1)!.row_number;
    await target
      .insertInto(table)
      .values(rows.map(({ row_number: _place, ...row }) => convertBlobsToBuffers(row)))
      .execute();
  }
}

/** SQLite's library reads a blob as an ArrayBuffer, which PostgreSQL's would store as JSON. */
function convertBlobsToBuffers(row: object): object {
  return Object.fromEntries(
    Object.entries(row).map(([name, value]) => [name, value instanceof ArrayBuffer ? Buffer.from(value) : value]),
  );
}

async function copyStagedBlobs(from: BlobStore, to: BlobStore): Promise<void> {
  for (const file of await from.list()) {
    const tempPath = join(to.tempFolder, file.hash);
    await pipeline((await from.read(file, 0))!.stream, createWriteStream(tempPath, { mode: 0o600 }));
    await to.put(file, tempPath).finally(() => rm(tempPath, { force: true }));
  }
}
