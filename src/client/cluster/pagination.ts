import { MAX_PAGE_ITEMS } from "../../model/limits.ts";
import type { TrackerConnection } from "./connection.ts";

/** Reads up to `limit` items of a list. `queryAfter` gives the query for the page after the items found so far. */
export async function fetchPaginated<T>(
  connection: TrackerConnection,
  path: string,
  limit: number,
  queryAfter: (found: T[]) => object,
): Promise<T[]> {
  const found: T[] = [];
  while (found.length < limit) {
    const query = { ...queryAfter(found), limit: Math.min(limit - found.length, MAX_PAGE_ITEMS) };
    const page = await connection.json<T[]>({ path, query });
    found.push(...page);
    if (page.length < query.limit) break;
  }
  return found;
}
