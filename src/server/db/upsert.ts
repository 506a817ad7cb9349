import type { Kysely } from "kysely";
import type { DbWrite, Tables } from "./tables.ts";

/** Adds a row, or replaces the one that has its key. */
export function upsert<Table extends keyof Tables>(
  table: Table,
  key: keyof Tables[Table] & string,
  row: Tables[Table],
): DbWrite {
  // The signature holds the row to its table. Kysely's own types cannot follow a table that is a parameter.
  const values = row as Record<string, unknown>;
  return (db) =>
    (db as unknown as Kysely<Record<string, Record<string, unknown>>>)
      .insertInto<string>(table)
      .values(values)
      .onConflict((conflict) => conflict.column(key).doUpdateSet(values))
      .execute();
}
