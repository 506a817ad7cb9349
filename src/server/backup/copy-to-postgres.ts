// Moves a tracker's state from its SQLite database to PostgreSQL.

import { createWriteStream, existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { badOptionError, howdahError } from "../../model/errors.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import { Vault } from "../../system/vault.ts";
import { LocalBlobStore } from "../staging/local-blob-store.ts";
import { openSharedBlobStore } from "../staging/shared-blob-store.ts";
import type { BlobStore } from "../staging/blob-store.ts";
import { readLastPort } from "../db/cluster-queries.ts";
import { LeaderLease, secretKeyFingerprint } from "../db/leader-lease.ts";
import { migrate } from "../db/migrations.ts";
import { openPostgres, redactDatabaseUrl } from "../db/postgres.ts";
import { openSqlite } from "../db/sqlite.ts";
import { copySqliteToPostgres, countJobs, hasTrackerState } from "../db/transfer.ts";
import { backupMarkerPath, openTrackerFolder } from "../tracker-folder.ts";

export interface CopyToPostgresOptions {
  directory: string;
  keys?: string;
  database: string;
  staging?: string;
}

/** Copies all or nothing, and returns the number of jobs. The tracker must be stopped, and PostgreSQL empty. */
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
  const source = openSqlite(folder.database);
  const target = openPostgres(database);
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
    if (await hasTrackerState(target)) throw databaseInUseError();
    if ((await lease.tryAcquire("")) !== null) throw databaseInUseError();
    await migrate(target);
    await copyStagedBlobs(new LocalBlobStore(folder.staged), openSharedBlobStore(staging, folder, target));
    const wasCopied = await copySqliteToPostgres(source, target, {
      isBackup: existsSync(backupMarkerPath(folder.state)),
    });
    if (!wasCopied) throw databaseInUseError();
    // Workers and clients will look for the tracker on the port that it had.
    writePrivateFile(folder.lastPort, String(await readLastPort(source)));
    return await countJobs(target);
  } finally {
    await lease.release();
    await Promise.all([lease.close(), source.destroy(), target.destroy()]);
    folder.unlock();
  }
}

async function copyStagedBlobs(from: BlobStore, to: BlobStore): Promise<void> {
  for (const file of await from.list()) {
    const tempPath = join(to.tempFolder, file.hash);
    const blob = await from.read(file, 0);
    await pipeline(blob!.stream, createWriteStream(tempPath, { mode: 0o600 }));
    await to.put(file, tempPath).finally(() => rm(tempPath, { force: true }));
  }
}
