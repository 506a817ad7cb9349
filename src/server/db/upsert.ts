import type { Kysely } from "kysely";
import type { DbWrite, Tables } from "./tables.ts";

/** Adds a row, or replaces the one that has its key. */
export function upsert<Table extends keyof Tables>(
  table: Table,
  key: keyof Tables[Table] & string,
  row: Tables[Table],
): DbWrite {
  // Kysely's types cannot handle a generic table, hence the casts. This function's signature checks the row instead.
  const values = row as Record<string, unknown>;
  return (db) =>
    (db as unknown as Kysely<Record<string, Record<string, unknown>>>)
      .insertInto<string>(table)
      .values(values)
      .onConflict((conflict) => conflict.column(key).doUpdateSet(values))
      .execute();
}
