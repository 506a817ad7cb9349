import { Kysely, SqliteDialect, type SqliteStatement } from "kysely";
import Database from "libsql";
import type { Tables } from "./tables.ts";

const MAX_CACHED_STATEMENTS = 500;

/** Opens a database whose commits return only once they are on the disk. */
export function openSqlite(path: string): Kysely<Tables> {
  const sqlite = new Database(path);
  sqlite.exec(
    "pragma busy_timeout = 2000; pragma journal_mode = wal; pragma synchronous = full; pragma fullfsync = on",
  );

  // Preparing costs more than most statements take to run, and the driver frees a statement only on garbage collection.
  const statements = new Map<string, SqliteStatement>();
  const prepare = (sql: string): SqliteStatement => {
    const statement =
      statements.get(sql) ?? evictOnError(sqlite.prepare(sql) as SqliteStatement, () => statements.delete(sql));
    if (statements.size === MAX_CACHED_STATEMENTS) statements.clear();
    statements.set(sql, statement);
    return statement;
  };
  const database = {
    prepare,
    close() {
      sqlite.close();
    },
    get inTransaction() {
      return sqlite.inTransaction;
    },
  };
  return new Kysely<Tables>({ dialect: new SqliteDialect({ database }) });
}

/** Wraps a statement so that a failure calls `evict`. The driver does not reset a failed statement for another use. */
function evictOnError(statement: SqliteStatement, evict: () => void): SqliteStatement {
  const guarded =
    <T>(run: (parameters: readonly unknown[]) => T) =>
    (parameters: readonly unknown[]) => {
      try {
        return run(parameters);
      } catch (error) {
        evict();
        throw error;
      }
    };
  return {
    reader: statement.reader,
    all: guarded((parameters) => statement.all(parameters)),
    run: guarded((parameters) => statement.run(parameters)),
    iterate: (parameters) => statement.iterate(parameters),
  };
}
