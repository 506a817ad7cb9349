// Searching the audit log, and forgetting its oldest records.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { AuditFilter, AuditRecord } from "../../protocol/api.ts";
import type { DbWrite } from "./write-batch.ts";
import { epochMsToIso } from "./row-mapping.ts";
import type { AuditRow, Db } from "./tables.ts";

const IDS_PER_SCAN = 20_000;

/** Newest first. */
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
  const [first, rows] = [await idAt("asc"), [] as AuditRow[]];
  // No index helps a filter, so the tracker does other work between stretches.
  for (
    let end = Math.min(before ?? Infinity, (await idAt("desc")) + 1);
    end > first && rows.length < limit;
    end -= IDS_PER_SCAN
  ) {
    rows.push(
      ...(await query
        .where("id", "<", end)
        .where("id", ">=", end - IDS_PER_SCAN)
        .execute()),
    );
    await nextTurn();
  }
  return rows
    .slice(0, limit)
    .map(({ at, user_name, ...row }) => ({ ...row, at: epochMsToIso(at), user: user_name }));
}

export async function nextAuditDeletion(db: Db, beforeMs: number): Promise<DbWrite | null> {
  const old = (reader: Db) => reader.selectFrom("audit").select("id").where("at", "<", beforeMs).limit(2000);
  if (!(await old(db).limit(1).executeTakeFirst())) return null;
  return (transaction) => transaction.deleteFrom("audit").where("id", "in", old(transaction)).execute();
}
