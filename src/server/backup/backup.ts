// A backup is a tracker's folder with an SQLite database, whichever database the tracker uses.

import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { sql, type Kysely } from "kysely";
import { badOptionError, HowdahError, errorMessage, howdahError, systemErrorCode } from "../../model/errors.ts";
import { flushToDisk } from "../../storage/local-fs/file-operations.ts";
import { Vault } from "../../system/vault.ts";
import { encodeUserFolder } from "../staging/blob-store.ts";
import { migrate } from "../db/migrations.ts";
import { openPostgres, redactDatabaseUrl } from "../db/postgres.ts";
import { openSqlite } from "../db/sqlite.ts";
import type { Db, Tables } from "../db/tables.ts";
import { backupMarkerPath, checkFolderSupportsLocking } from "../tracker-folder.ts";
import { secretKeyFingerprint } from "../failover/leader-election.ts";

/** A row may hold a mebibyte of a log or of a staged file. */
const ROWS_PER_FETCH = 100;
const SMALL_FILES = ["config.yaml", "admin.env", "worker.env", "state/port"];

export interface BackupOptions {
  directory: string;
  keys?: string;
  database?: string;
  target: string;
}

/** The tracker may be running. The target appears whole or not at all. Returns how many jobs the backup holds. */
export async function createBackup(options: BackupOptions): Promise<number> {
  const { directory, database } = options;
  const keys = resolve(options.keys ?? join(directory, "keys"));
  const target = resolve(options.target);
  if (database === undefined && !fs.existsSync(join(directory, "state/tracker.db")))
    throw badOptionError(
      `${directory} has no tracker's database.`,
      "Give the --dir that the tracker was started with, and its --db if it has one.",
    );
  if (database === undefined) checkFolderSupportsLocking(directory);
  if (!fs.existsSync(join(keys, "secret")))
    throw badOptionError(
      `${keys} has no secret key.`,
      "Give the --dir and the --keys that the tracker was started with.",
    );
  if (fs.existsSync(target) && (!fs.statSync(target).isDirectory() || fs.readdirSync(target).length > 0))
    throw howdahError("CONFLICT", `${target} exists already.`, "Give each backup a new folder.");

  let partialFolder: string | undefined;
  try {
    fs.mkdirSync(dirname(target), { recursive: true });
    partialFolder = fs.mkdtempSync(`${target}.partial-`);
    const jobs = await writeBackup(partialFolder, { ...options, keys });
    fs.renameSync(partialFolder, target);
    flushToDisk(dirname(target));
    return jobs;
  } catch (error) {
    if (partialFolder) fs.rmSync(partialFolder, { recursive: true, force: true });
    if (error instanceof HowdahError) throw error;
    throw howdahError(
      "FOLDER_UNUSABLE",
      `The backup ${target} could not be made: ${errorMessage(error)}`,
      "Run it as the tracker's user or as root, and check that the disk has room.",
    );
  }
}

async function writeBackup(partialFolder: string, { directory, keys, database }: BackupOptions & { keys: string }) {
  const state = join(partialFolder, "state");
  const file = join(state, "tracker.db");
  fs.mkdirSync(state, { mode: 0o700 });
  fs.cpSync(keys, join(partialFolder, "keys"), { recursive: true, dereference: true });
  for (const name of SMALL_FILES) copyIfPresent(join(directory, name), join(partialFolder, name));

  let jobs: number;
  if (database === undefined) {
    jobs = await snapshotSqlite(join(directory, "state/tracker.db"), file);
    copyStagedFiles(join(directory, "state/staged"), join(state, "staged"));
  } else {
    jobs = await snapshotPostgres(database, new Vault(fs.readFileSync(join(keys, "secret"), "utf8").trim()), state);
  }
  // If the backup is copied over a tracker's folder, this replaces a log that belongs to another database.
  fs.writeFileSync(`${file}-wal`, "");
  fs.writeFileSync(backupMarkerPath(state), `${new Date().toISOString()}\n`);
  for (const name of fs.readdirSync(partialFolder, { recursive: true, encoding: "utf8" }))
    flushToDisk(join(partialFolder, name));
  flushToDisk(partialFolder);
  return jobs;
}

async function snapshotSqlite(from: string, to: string): Promise<number> {
  await withDatabase(openSqlite(from), (source) => sql`vacuum into ${to}`.execute(source));
  return withDatabase(openSqlite(to), checkpointAndCountJobs);
}

/** All tables as they were at one instant, in the schema that the database has, so that an older release can open them. */
function snapshotPostgres(url: string, vault: Vault, state: string): Promise<number> {
  const copyTables = async (source: Db, target: Db) => {
    await checkSecretKeyMatches(source, vault, url);
    await migrate(target, (await source.selectFrom("schema_version").selectAll().execute()).length);
    const tables = (await target.introspection.getTables()).map(({ name }) => name as keyof Tables);
    await target.transaction().execute(async (transaction) => {
      for (const table of tables.filter((name) => name !== "schema_version" && name !== "staged"))
        for await (const rows of readRowBatches(source, table))
          await transaction.insertInto(table).values(rows).execute();
    });
    for await (const pieces of readRowBatches(source, "staged", "order by user_name, hash, piece")) {
      for (const { user_name: user, hash, bytes } of pieces) {
        const folder = join(state, "staged", encodeUserFolder(user));
        fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
        fs.appendFileSync(join(folder, hash), bytes, { mode: 0o600 });
      }
    }
    const port = join(state, "port");
    if (fs.existsSync(port))
      await target
        .updateTable("cluster")
        .set({ last_port: Number(fs.readFileSync(port, "utf8")) })
        .execute();
    return checkpointAndCountJobs(target);
  };
  return withDatabase(openPostgres(url), (source) =>
    source
      .transaction()
      .setIsolationLevel("repeatable read")
      .execute((snapshot) =>
        withDatabase(openSqlite(join(state, "tracker.db")), (target) => copyTables(snapshot, target)),
      ),
  );
}

async function checkSecretKeyMatches(source: Db, vault: Vault, url: string): Promise<void> {
  const found =
    await sql`select where to_regclass('lease') is not null and to_regclass('cluster') is not null`.execute(source);
  if (found.rows.length === 0)
    throw badOptionError(
      `The database ${redactDatabaseUrl(url)} has no tracker's state.`,
      "Give the --db that the tracker was started with.",
    );
  const { rows } = await sql`select from lease where secret = ${secretKeyFingerprint(vault)}`.execute(source);
  if (rows.length === 0)
    throw badOptionError(
      `The secret key is not the one that belongs with the database ${redactDatabaseUrl(url)}.`,
      "Give the --dir and the --keys that the tracker was started with.",
    );
}

async function* readRowBatches<Table extends keyof Tables>(
  source: Db,
  table: Table,
  order = "",
): AsyncGenerator<Tables[Table][]> {
  await sql`declare backup no scroll cursor for select * from ${sql.table(table)} ${sql.raw(order)}`.execute(
    source,
  );
  for (;;) {
    const { rows } = await sql<Tables[Table]>`fetch ${sql.lit(ROWS_PER_FETCH)} from backup`.execute(source);
    if (rows.length === 0) break;
    yield rows;
  }
  await sql`close backup`.execute(source);
}

/** Moves all that was written into the database's main file, and counts its jobs. */
async function checkpointAndCountJobs(copy: Db): Promise<number> {
  const { jobs } = await copy
    .selectFrom("jobs")
    .select(({ fn }) => fn.countAll<number>().as("jobs"))
    .executeTakeFirstOrThrow();
  await sql`pragma journal_mode = delete`.execute(copy);
  return jobs;
}

async function withDatabase<T>(db: Kysely<Tables>, work: (db: Db) => Promise<T>): Promise<T> {
  return work(db).finally(() => db.destroy());
}

function copyStagedFiles(from: string, to: string): void {
  const users = fs.existsSync(from) ? fs.readdirSync(from).filter((name) => name !== "transit") : [];
  for (const user of users) {
    fs.mkdirSync(join(to, user), { recursive: true, mode: 0o700 });
    for (const hash of fs.readdirSync(join(from, user)))
      copyIfPresent(join(from, user, hash), join(to, user, hash));
  }
}

/** A running tracker removes the staged files that no job needs. */
function copyIfPresent(from: string, to: string): void {
  try {
    fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
  } catch (error) {
    if (systemErrorCode(error) !== "ENOENT") throw error;
  }
}
