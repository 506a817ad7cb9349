// A backup is a tracker's folder with an SQLite database, whichever database the tracker uses.

import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { badOptionError, HowdahError, errorMessage, howdahError, systemErrorCode } from "../../model/errors.ts";
import { flushToDisk } from "../../storage/local-fs/file-operations.ts";
import { Vault } from "../../system/vault.ts";
import { encodeUserFolder } from "../staging/blob-store.ts";
import { saveLastPort } from "../db/cluster-queries.ts";
import { secretKeyFingerprint } from "../db/leader-lease.ts";
import { openPostgres, redactDatabaseUrl } from "../db/postgres.ts";
import { openSqlite } from "../db/sqlite.ts";
import type { Db } from "../db/tables.ts";
import {
  checkpointSqlite,
  copyPostgresToSqlite,
  copySqliteToFile,
  countJobs,
  matchesSecretFingerprint,
  readAllStagedPieces,
  withPostgresSnapshot,
} from "../db/transfer.ts";
import { backupMarkerPath, checkFolderSupportsLocking } from "../tracker-folder.ts";

const SMALL_FILES = ["config.yaml", "admin.env", "worker.env", "state/port"];

export interface BackupOptions {
  directory: string;
  keys?: string;
  database?: string;
  target: string;
}

/** Backs up a tracker, which may be running. The target appears whole or not at all. Returns the number of jobs. */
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
    const vault = new Vault(fs.readFileSync(join(keys, "secret"), "utf8").trim());
    jobs = await snapshotPostgres(database, vault, state);
  }
  // If the backup is copied over a tracker's folder, this empty file replaces the write-ahead log of the old database.
  fs.writeFileSync(`${file}-wal`, "");
  fs.writeFileSync(backupMarkerPath(state), `${new Date().toISOString()}\n`);
  for (const name of fs.readdirSync(partialFolder, { recursive: true, encoding: "utf8" }))
    flushToDisk(join(partialFolder, name));
  flushToDisk(partialFolder);
  return jobs;
}

async function snapshotSqlite(from: string, to: string): Promise<number> {
  await withDatabase(openSqlite(from), (source) => copySqliteToFile(source, to));
  return withDatabase(openSqlite(to), checkpointAndCountJobs);
}

/**
 * Copies a PostgreSQL database into the layout of a tracker on SQLite: the tables go to `tracker.db`, and the staged
 * files to the folder `staged`.
 */
function snapshotPostgres(url: string, vault: Vault, state: string): Promise<number> {
  const copy = async (snapshot: Db, target: Db) => {
    await checkSecretKeyMatches(snapshot, vault, url);
    await copyPostgresToSqlite(snapshot, target);
    for await (const { user_name: user, hash, bytes } of readAllStagedPieces(snapshot)) {
      const folder = join(state, "staged", encodeUserFolder(user));
      fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
      fs.appendFileSync(join(folder, hash), bytes, { mode: 0o600 });
    }
    const portFile = join(state, "port");
    if (fs.existsSync(portFile)) {
      const writePort = saveLastPort(Number(fs.readFileSync(portFile, "utf8")));
      await writePort(target);
    }
    return checkpointAndCountJobs(target);
  };
  const copyToNewFile = (snapshot: Db) =>
    withDatabase(openSqlite(join(state, "tracker.db")), (target) => copy(snapshot, target));
  return withDatabase(openPostgres(url), (source) => withPostgresSnapshot(source, copyToNewFile));
}

async function checkSecretKeyMatches(source: Db, vault: Vault, url: string): Promise<void> {
  const matches = await matchesSecretFingerprint(source, secretKeyFingerprint(vault));
  if (matches === null)
    throw badOptionError(
      `The database ${redactDatabaseUrl(url)} has no tracker's state.`,
      "Give the --db that the tracker was started with.",
    );
  if (!matches)
    throw badOptionError(
      `The secret key is not the one that belongs with the database ${redactDatabaseUrl(url)}.`,
      "Give the --dir and the --keys that the tracker was started with.",
    );
}

async function checkpointAndCountJobs(copy: Db): Promise<number> {
  const jobs = await countJobs(copy);
  await checkpointSqlite(copy);
  return jobs;
}

async function withDatabase<T>(db: Db, work: (db: Db) => Promise<T>): Promise<T> {
  return work(db).finally(() => db.destroy());
}

function copyStagedFiles(from: string, to: string): void {
  // The folder `transit` holds unfinished uploads. Every other folder is a user's.
  const users = fs.existsSync(from) ? fs.readdirSync(from).filter((name) => name !== "transit") : [];
  for (const user of users) {
    fs.mkdirSync(join(to, user), { recursive: true, mode: 0o700 });
    for (const hash of fs.readdirSync(join(from, user)))
      copyIfPresent(join(from, user, hash), join(to, user, hash));
  }
}

/** Ignores a missing file. A running tracker may remove a staged file during the backup, once no job needs it. */
function copyIfPresent(from: string, to: string): void {
  try {
    fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
  } catch (error) {
    if (systemErrorCode(error) !== "ENOENT") throw error;
  }
}
