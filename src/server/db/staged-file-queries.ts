// The table `staged`, which holds staged files in numbered pieces when trackers share a PostgreSQL database.

import { sql } from "kysely";
import type { Db, StagedPieceRow } from "./tables.ts";

interface StagedFileKey {
  user: string;
  hash: string;
}

const TOTAL_BYTES = sql<number>`sum(octet_length(bytes))`.as("bytes");

function selectPieces(db: Db, { user, hash }: StagedFileKey) {
  return db.selectFrom("staged").where("user_name", "=", user).where("hash", "=", hash);
}

export async function listStagedFiles(db: Db): Promise<(StagedFileKey & { bytes: number })[]> {
  const rows = await db
    .selectFrom("staged")
    .select(["user_name", "hash", TOTAL_BYTES])
    .groupBy(["user_name", "hash"])
    .execute();
  return rows.map(({ user_name: user, hash, bytes }) => ({ user, hash, bytes }));
}

/** Resolves to null if there is no such file, because SQL's sum of no rows is null. */
export async function readStagedFileSize(db: Db, key: StagedFileKey): Promise<number | null> {
  const { bytes } = await selectPieces(db, key).select(TOTAL_BYTES).executeTakeFirstOrThrow();
  return bytes;
}

export async function readStagedPiece(db: Db, key: StagedFileKey, piece: number): Promise<Buffer> {
  const { bytes } = await selectPieces(db, key)
    .select("bytes")
    .where("piece", "=", piece)
    .executeTakeFirstOrThrow();
  return bytes;
}

/** Stores all the pieces of one file in a transaction of their own. */
export async function insertStagedFile(db: Db, pieces: AsyncIterable<StagedPieceRow>): Promise<void> {
  await db.transaction().execute(async (transaction) => {
    for await (const row of pieces) {
      await transaction
        .insertInto("staged")
        .values(row)
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
  });
}

export async function deleteStagedFile(db: Db, { user, hash }: StagedFileKey): Promise<void> {
  await db.deleteFrom("staged").where("user_name", "=", user).where("hash", "=", hash).execute();
}
