// What the tracker reads back of a job's attempts and events.

import type { AttemptInfo, CompletionEvent } from "../../model/api.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { AttemptRecord } from "../journal.ts";
import { attemptIn, attemptInfoIn } from "./rows.ts";
import type { AttemptRow, Db } from "./tables.ts";

/** All but its result, which for a plan may be megabytes. */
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

export type TimingRow = Pick<AttemptRow, (typeof TIMING_COLUMNS)[number]>;

export async function allAttempts(db: Db, job: number): Promise<AttemptRecord[]> {
  return (await db.selectFrom("attempts").selectAll().where("job", "=", job).orderBy("number").execute()).map(
    attemptIn,
  );
}

export async function listAttempts(db: Db, job: number, from: number, limit: number): Promise<AttemptInfo[]> {
  const query = db
    .selectFrom("attempts")
    .select(ATTEMPT_COLUMNS)
    .where("job", "=", job)
    .where("number", ">=", from);
  return (await query.orderBy("number").limit(limit).execute()).map(attemptInfoIn);
}

export async function findAttempt(db: Db, id: AttemptId): Promise<AttemptInfo | undefined> {
  const row = await db.selectFrom("attempts").select(ATTEMPT_COLUMNS).where("id", "=", id).executeTakeFirst();
  return row && attemptInfoIn(row);
}

export function listTimings(db: Db, job: number, from: number, limit: number): Promise<TimingRow[]> {
  return db
    .selectFrom("attempts")
    .select(TIMING_COLUMNS)
    .where("job", "=", job)
    .where("number", ">=", from)
    .orderBy("number")
    .limit(limit)
    .execute();
}

/** Of the attempts before a number, those that had one of a range of events. */
export function changedTimings(
  db: Db,
  job: number,
  { fromEvent, nextEvent, before }: { fromEvent: number; nextEvent: number; before: number },
): Promise<TimingRow[]> {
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

/** The results of a job's maps and reduces, from the attempt with a number. */
export function listWins(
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
  return rows.map((row) => ({ number: row.event, status: row.status, attempt: attemptInfoIn(row) }));
}
