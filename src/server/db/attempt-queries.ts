// Reads of the tables `attempts` and `events`. write-batch.ts writes them.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { AttemptInfo, CompletionEvent } from "../../protocol/api.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { AttemptRecord } from "../../tracker/attempt-record.ts";
import { attemptFromRow, attemptInfoFromRow } from "./row-mapping.ts";
import type { AttemptRow, Db } from "./tables.ts";

const ATTEMPTS_PER_QUERY = 2000;

/** The columns of an `AttemptInfo`. The result is left out, because a plan's may be megabytes long. */
const ATTEMPT_COLUMNS = [
  "attempts.job",
  "attempts.number",
  "id",
  "kind",
  "task",
  "worker",
  "locality",
  "is_speculative",
  "standing",
  "started_at",
  "finished_at",
  "stdout_bytes",
  "stderr_bytes",
  "may_lack_stdout",
  "outcome",
  "failure",
] as const;

const TIMING_COLUMNS = [
  "number",
  "id",
  "kind",
  "task",
  "worker",
  "standing",
  "is_speculative",
  "started_at",
  "finished_at",
  "phases",
] as const;

export type AttemptTimingRow = Pick<AttemptRow, (typeof TIMING_COLUMNS)[number]>;

export const loadAttemptsOfJob = (db: Db, job: number): Promise<AttemptRecord[]> => loadAttemptsOfJobs(db, [job]);

/** Loads attempts by job and then in order of launch, and yields between queries. `jobs` must be in ascending order. */
export async function loadAttemptsOfJobs(db: Db, jobs: number[]): Promise<AttemptRecord[]> {
  const attempts: AttemptRecord[] = [];
  const query = db.selectFrom("attempts").selectAll().orderBy("job").orderBy("number").limit(ATTEMPTS_PER_QUERY);
  let remaining = jobs;
  let from = 0;
  while (remaining.length > 0) {
    // If the last query stopped inside a job, the rest of that job is read alone, because `from` applies only to it.
    const wanted = from > 0 ? remaining.slice(0, 1) : remaining;
    const rows = await query.where("job", "in", wanted).where("number", ">=", from).execute();
    for (const row of rows) attempts.push(attemptFromRow(row));
    const last = rows[ATTEMPTS_PER_QUERY - 1];
    remaining = remaining.slice(last ? remaining.indexOf(last.job) : wanted.length);
    from = last ? last.number + 1 : 0;
    if (last) await nextTurn();
  }
  return attempts;
}

export async function listAttempts(db: Db, job: number, from: number, limit: number): Promise<AttemptInfo[]> {
  const query = db
    .selectFrom("attempts")
    .select(ATTEMPT_COLUMNS)
    .where("job", "=", job)
    .where("number", ">=", from);
  return (await query.orderBy("number").limit(limit).execute()).map(attemptInfoFromRow);
}

export async function findAttempt(db: Db, id: AttemptId): Promise<AttemptInfo | undefined> {
  const row = await db.selectFrom("attempts").select(ATTEMPT_COLUMNS).where("id", "=", id).executeTakeFirst();
  return row && attemptInfoFromRow(row);
}

export async function findAttempts(db: Db, job: number, ids: AttemptId[]): Promise<AttemptInfo[]> {
  // The job is compared outside the query, so that SQLite searches by id and does not read all of the job's attempts.
  const rows = await db.selectFrom("attempts").select(ATTEMPT_COLUMNS).where("id", "in", ids).execute();
  return rows.filter((row) => row.job === job).map(attemptInfoFromRow);
}

export function listTimings(db: Db, job: number, from: number, limit: number): Promise<AttemptTimingRow[]> {
  return db
    .selectFrom("attempts")
    .select(TIMING_COLUMNS)
    .where("job", "=", job)
    .where("number", ">=", from)
    .orderBy("number")
    .limit(limit)
    .execute();
}

/** Lists the attempts numbered below `before` that have a completion event from `fromEvent` up to `nextEvent`. */
export function listChangedTimings(
  db: Db,
  job: number,
  { fromEvent, nextEvent, before }: { fromEvent: number; nextEvent: number; before: number },
): Promise<AttemptTimingRow[]> {
  const numbers = db
    .selectFrom("events")
    .select("attempt")
    .where("job", "=", job)
    .where("number", ">=", fromEvent)
    .where("number", "<", nextEvent)
    .where("attempt", "<", before);
  return db
    .selectFrom("attempts")
    .select(TIMING_COLUMNS)
    .where("job", "=", job)
    .where("number", "in", numbers)
    .execute();
}

/** Lists the results of a job's successful maps and reduces, starting at the attempt numbered `from`. */
export function listSuccessfulAttempts(
  db: Db,
  job: number,
  from: number,
  limit: number,
): Promise<Pick<AttemptRow, "number" | "kind" | "task" | "result">[]> {
  return db
    .selectFrom("attempts")
    .select(["number", "kind", "task", "result"])
    .where("job", "=", job)
    .where("number", ">=", from)
    .where("standing", "=", "won")
    .where("kind", "in", ["map", "reduce"])
    .orderBy("number")
    .limit(limit)
    .execute();
}

export async function countEvents(db: Db, job: number): Promise<number> {
  const last = await db
    .selectFrom("events")
    .select("number")
    .where("job", "=", job)
    .orderBy("number", "desc")
    .limit(1)
    .executeTakeFirst();
  return (last?.number ?? -1) + 1;
}

export async function listEvents(db: Db, job: number, from: number, limit: number): Promise<CompletionEvent[]> {
  const rows = await db
    .selectFrom("events")
    .innerJoin("attempts", (join) =>
      join.onRef("attempts.job", "=", "events.job").onRef("attempts.number", "=", "events.attempt"),
    )
    .select([...ATTEMPT_COLUMNS, "events.number as event", "status"])
    .where("events.job", "=", job)
    .where("events.number", ">=", from)
    .orderBy("events.number")
    .limit(limit)
    .execute();
  return rows.map((row) => ({ number: row.event, status: row.status, attempt: attemptInfoFromRow(row) }));
}
