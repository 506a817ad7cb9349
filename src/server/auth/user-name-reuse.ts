// A removed user's name may be given to somebody else, who must inherit nothing with it.

import { sql } from "kysely";
import { howdahError } from "../../model/errors.ts";
import type { Acl } from "../../model/spec.ts";
import { formatPlural } from "../../util/text.ts";
import type { Parts } from "../parts.ts";
import { findOldestSerial } from "../db/job-queries.ts";
import type { Db, JobRow } from "../db/tables.ts";

type Needs = Pick<Parts, "store" | "board" | "staging" | "logs">;
type AclColumns = Pick<JobRow, "view_acl" | "modify_acl">;

const JOBS_PER_TRANSACTION = 2000;

/**
 * Gives the removed user's history, keys and logs to `formerName`, which no user can have. It also takes the name off
 * other jobs' access lists, and deletes the staged files. If it is interrupted, it can be run again.
 */
export async function releaseUserName(parts: Needs, name: string, formerName: string): Promise<void> {
  const { store, board, staging, logs } = parts;
  const unfinished = board.all().filter(({ row }) => row.user_name === name);
  if (unfinished.length > 0)
    throw howdahError(
      "CONFLICT",
      `The removed user ${name} still has ${formatPlural(unfinished.length, "job")} whose clean-up needs a worker.`,
      `Add the user once \`howdah job list --user ${name}\` shows that all have ended, or choose another name.`,
    );
  for (let from = await findOldestSerial(store.db); from <= store.cluster.last_job; from += JOBS_PER_TRANSACTION) {
    const range = { from, below: from + JOBS_PER_TRANSACTION };
    await store.tryWrite({ writes: [(db) => renameInJobs(db, range, name, formerName)] });
  }
  for (const { row } of board.all()) Object.assign(row, removeUserFromAcls(row, name));
  logs.usage.renameUser(name, formerName);
  await staging.removeAllOf(name);
}

async function renameInJobs(
  db: Db,
  { from, below }: { from: number; below: number },
  name: string,
  formerName: string,
): Promise<void> {
  await db
    .updateTable("jobs")
    .set({ user_name: formerName })
    .where("serial", ">=", from)
    .where("serial", "<", below)
    // The expression keeps the database from walking all of the user's jobs for each range.
    .where(sql`user_name || ''`, "=", name)
    .execute();
  await db
    .updateTable("log_totals")
    .set({ user_name: formerName })
    .where("job", ">=", from)
    .where("job", "<", below)
    .where("user_name", "=", name)
    .execute();
  const pattern = `%"${name}"%`;
  const shared = await db
    .selectFrom("jobs")
    .select(["serial", "view_acl", "modify_acl"])
    .where("serial", ">=", from)
    .where("serial", "<", below)
    .where((is) => is.or([is("view_acl", "like", pattern), is("modify_acl", "like", pattern)]))
    .execute();
  for (const row of shared)
    await db.updateTable("jobs").set(removeUserFromAcls(row, name)).where("serial", "=", row.serial).execute();
}

function removeUserFromAcls(row: AclColumns, name: string): AclColumns {
  const without = (text: string) => JSON.stringify((JSON.parse(text) as Acl).filter((entry) => entry !== name));
  return { view_acl: without(row.view_acl), modify_acl: without(row.modify_acl) };
}
