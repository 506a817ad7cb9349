import type { Compilable, CompiledQuery, Kysely, QueryResult } from "kysely";
import type { Tables } from "./tables.ts";

/** By dialect, and then by shape. */
const compiled = new WeakMap<object, Map<string, CompiledQuery>>();

/**
 * Runs a query that is built only once, since building one costs more than running it. Queries of one `shape` must
 * differ only in their `parameters`, which are in the order in which the SQL names them.
 */
export function runPrepared(
  db: Kysely<Tables>,
  shape: string,
  parameters: unknown[],
  build: () => Compilable,
): Promise<QueryResult<unknown>> {
  const { adapter } = db.getExecutor();
  const known = compiled.get(adapter) ?? new Map<string, CompiledQuery>();
  const query = known.get(shape) ?? build().compile();
  compiled.set(adapter, known.set(shape, query));
  return db.executeQuery({ ...query, parameters });
}
