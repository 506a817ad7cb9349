import type { Compilable, CompiledQuery, Kysely, QueryResult } from "kysely";
import type { Tables } from "./tables.ts";

/** Compiled queries by dialect, and then by cache key. */
const compiledQueries = new WeakMap<object, Map<string, CompiledQuery>>();

/**
 * Runs a query that is built only once, since building one costs more than running it. Queries with one `cacheKey` must
 * differ only in their `parameters`, which are in the order in which the SQL names them.
 */
export function runPrepared(
  db: Kysely<Tables>,
  cacheKey: string,
  parameters: unknown[],
  build: () => Compilable,
): Promise<QueryResult<unknown>> {
  const { adapter } = db.getExecutor();
  const known = compiledQueries.get(adapter) ?? new Map<string, CompiledQuery>();
  const query = known.get(cacheKey) ?? build().compile();
  known.set(cacheKey, query);
  compiledQueries.set(adapter, known);
  return db.executeQuery({ ...query, parameters });
}
