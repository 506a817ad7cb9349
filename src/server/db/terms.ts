// A term begins each time that a tracker starts to lead. The list of terms shows when a database was restored from a
// backup.

import { sql, type Expression, type SqlBool } from "kysely";
import type { DatabasePosition } from "../../model/database-position.ts";
import { leadershipLostError } from "./errors.ts";
import type { ClusterRow, Db } from "./tables.ts";

/** Detects a restore by what the tracker's machine has recorded about the database, outside the database. */
export interface RestoreDetector {
  /** Names the folder or table that holds the database. A copy has another name. */
  origin(db: Db): Promise<string>;
  /** Says why the database is taken for an older copy, or returns null. `isCopy` means that its origin has changed. */
  reasonForRestore(last: DatabasePosition, isCopy: boolean): string | null;
  /** Called once the new term is stored. */
  onTermStarted(last: DatabasePosition, first: DatabasePosition): void;
  onCommitted(position: DatabasePosition): void;
  close(): void;
}

export const databasePositionOf = ({ id, term, commits }: ClusterRow): DatabasePosition => ({
  cluster: id,
  term,
  commits,
});

/** Takes a new epoch, after which no earlier tracker can write, and a term that no copy of the database has had. */
export async function beginTerm(
  db: Db,
  mayLead: Expression<SqlBool>,
  restoreDetector: RestoreDetector | undefined,
): Promise<{ cluster: ClusterRow; restoreReason: string | null }> {
  const earlier = await incrementEpoch(db, mayLead);
  const { epoch } = earlier;
  const isFirst = epoch === 1;
  if (!isFirst) {
    await db
      .insertInto("terms")
      .values({ term: earlier.term, epoch: epoch - 1, commits: earlier.commits })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
  const origin = (await restoreDetector?.origin(db)) ?? null;
  const isCopy = earlier.origin !== null && earlier.origin !== origin;
  const restoreReason = restoreDetector?.reasonForRestore(databasePositionOf(earlier), isCopy) ?? null;
  const cluster = await db
    .updateTable("cluster")
    .set({
      term: isFirst ? earlier.term : await findUnusedTerm(db),
      commits: 0,
      origin,
      restored_epoch: restoreReason === null ? earlier.restored_epoch : epoch - 1,
    })
    .where("epoch", "=", epoch)
    .returningAll()
    .executeTakeFirst();
  if (!cluster) throw leadershipLostError();
  restoreDetector?.onTermStarted(databasePositionOf(earlier), databasePositionOf(cluster));
  return { cluster, restoreReason };
}

/**
 * Names a database by the object id of its table `cluster`. Replication and pg_upgrade keep that id, but pg_restore
 * assigns a new one.
 */
export async function readPostgresOrigin(db: Db): Promise<string> {
  const { rows } = await sql<{ oid: string }>`select 'cluster'::regclass::oid::text as oid`.execute(db);
  return `table ${rows[0]!.oid}`;
}

/**
 * Compares the database with a position that a worker has seen. If the database lacks that position, it was restored,
 * and the result is the last epoch that it may share with the lost history. Otherwise the result is null.
 */
export async function findRestoredEpoch(
  db: Db,
  cluster: ClusterRow,
  seen: DatabasePosition,
): Promise<number | null> {
  if (seen.cluster !== cluster.id || seen.term === cluster.term) return null;
  const last = await db
    .selectFrom("terms")
    .selectAll()
    .where("term", "<=", seen.term)
    .orderBy("term", "desc")
    .limit(1)
    .executeTakeFirst();
  if (!last) return null;
  const hasPosition = last.term === seen.term && last.commits >= seen.commits;
  return hasPosition ? null : last.epoch;
}

async function incrementEpoch(db: Db, mayLead: Expression<SqlBool>): Promise<ClusterRow> {
  const id = sql.lit(Date.now());
  const first = sql`select ${id}, ${id}, 0, 0, 0 where ${mayLead} and not exists (select 1 from cluster)`;
  await db
    .insertInto("cluster")
    .columns(["id", "term", "epoch", "last_job", "last_port"])
    .expression(first)
    .execute();
  // The update is one statement, so that no two trackers can take the same epoch, wherever one of them is paused.
  const cluster = await db
    .updateTable("cluster")
    .set((row) => ({ epoch: row("epoch", "+", 1) }))
    .where(mayLead)
    .returningAll()
    .executeTakeFirst();
  if (!cluster) throw leadershipLostError();
  return cluster;
}

/** Numbers a new term by the clock. With a counter, two copies of a database would choose the same number. */
async function findUnusedTerm(db: Db): Promise<number> {
  let term = Date.now();
  while (await db.selectFrom("terms").select("term").where("term", "=", term).executeTakeFirst()) term++;
  return term;
}
