// Searching the audit log, and deleting its oldest records.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { AuditFilter, AuditRecord } from "../../protocol/api.ts";
import type { DbWrite, AuditRow, Db } from "./tables.ts";
import { epochMsToIso } from "./row-mapping.ts";

const IDS_PER_SCAN = 20_000;
const ROWS_PER_DELETION = 2000;

/** Lists the matching records, newest first. */
export async function listAudit(db: Db, filter: AuditFilter & { limit: number }): Promise<AuditRecord[]> {
  const { user, action, target, result, since, before, limit } = filter;
  let query = db.selectFrom("audit").selectAll().orderBy("id", "desc").limit(limit);
  if (user !== undefined) query = query.where("user_name", "=", user);
  if (action !== undefined) query = query.where("action", "=", action);
  if (target !== undefined) query = query.where("target", "=", target);
  if (result !== undefined) query = query.where("result", "=", result);
  if (since !== undefined) query = query.where("at", ">=", Date.parse(since));
  const idAt = async (end: "asc" | "desc") =>
    (await db.selectFrom("audit").select("id").orderBy("id", end).limit(1).executeTakeFirst())?.id ?? 0;
  const firstId = await idAt("asc");
  let end = Math.min(before ?? Infinity, (await idAt("desc")) + 1);
  const rows: AuditRow[] = [];
  // No index helps a filter, so the table is scanned one range of ids at a time, with other work in between.
  while (end > firstId && rows.length < limit) {
    const start = end - IDS_PER_SCAN;
    const found = await query.where("id", "<", end).where("id", ">=", start).execute();
    rows.push(...found);
    end = start;
    await nextTurn();
  }
  return rows
    .slice(0, limit)
    .map(({ at, user_name, ...row }) => ({ ...row, at: epochMsToIso(at), user: user_name }));
}

/** Returns a write that deletes some of the records from before a time, or null if there are none. */
export async function nextAuditDeletion(db: Db, beforeMs: number): Promise<DbWrite | null> {
  const old = (reader: Db) =>
    reader.selectFrom("audit").select("id").where("at", "<", beforeMs).limit(ROWS_PER_DELETION);
  if (!(await old(db).limit(1).executeTakeFirst())) return null;
  return (transaction) => transaction.deleteFrom("audit").where("id", "in", old(transaction)).execute();
}
