// What the tracker reads back of jobs, and how it forgets them.

import { setImmediate as nextTurn } from "node:timers/promises";
import { sql, type Expression, type ExpressionBuilder, type Kysely, type SqlBool } from "kysely";
import type { AttemptInfo, AuditFilter, AuditRecord, CompletionEvent, JobFilter } from "../../model/api.ts";
import type { AttemptId } from "../../model/ids.ts";
import type { AttemptRecord } from "../journal.ts";
import type { Write } from "./batch.ts";
import { attemptIn, attemptInfoIn, isoTime } from "./rows.ts";
import type { AttemptRow, AuditRow, JobRow, Tables } from "./tables.ts";

type Db = Kysely<Tables>;

const AUDIT_STRETCH = 20_000;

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

export const submissionFor = (key: string): string => `key:${key}`;

export const keyIn = ({ submission }: JobRow): string | null =>
  submission?.startsWith("key:") ? submission.slice("key:".length) : null;

export function findJob(db: Db, serial: number): Promise<JobRow | undefined> {
  return db.selectFrom("jobs").selectAll().where("serial", "=", serial).executeTakeFirst();
}

export function findSubmission(db: Db, user: string, submission: string): Promise<JobRow | undefined> {
  return db
    .selectFrom("jobs")
    .selectAll()
    .where("user_name", "=", user)
    .where("submission", "=", submission)
    .executeTakeFirst();
}

export async function sealedSpecOf(db: Db, serial: number): Promise<string> {
  return (await db.selectFrom("specs").select("sealed").where("job", "=", serial).executeTakeFirstOrThrow()).sealed;
}

/** Of the oldest job in history. */
export async function firstSerial(db: Db): Promise<number> {
  return (
    (await db.selectFrom("jobs").select("serial").orderBy("serial").limit(1).executeTakeFirst())?.serial ?? Infinity
  );
}

/** Newest first, between two serials. With `reader`, it leaves out most of the jobs that this user may not see, but not all. */
export function listJobs(
  db: Db,
  filter: JobFilter & { from: number; below: number; limit: number },
  reader: { name: string; queues: string[] } | null,
): Promise<JobRow[]> {
  const { user, queue, state, key, kind, active, search = "", since, from, below, limit } = filter;
  let query = db
    .selectFrom("jobs")
    .selectAll()
    .where("serial", ">=", from)
    .where("serial", "<", below)
    .orderBy("serial", "desc")
    .limit(limit);
  if (active || state === "PREP" || state === "RUNNING") query = query.where("finished_at", "is", null);
  if (active === false) query = query.where("finished_at", "is not", null);
  if (kind !== undefined) query = query.where("kind", "=", kind);
  if (since !== undefined) query = query.where("submitted_at", ">=", Date.parse(since));
  for (const word of search.split(/\s+/).filter(Boolean)) query = query.where((is) => hasWord(is, word));
  if (user !== undefined) query = query.where("user_name", "=", user);
  if (queue !== undefined) query = query.where("queue", "=", queue);
  if (state !== undefined) query = query.where("state", "=", state);
  if (key !== undefined) query = query.where("submission", "=", submissionFor(key));
  if (!reader) return query.execute();
  return query
    .where((is) =>
      is.or([
        is("user_name", "=", reader.name),
        is("view_acl", "!=", "[]"),
        ...reader.queues.map((name) => is("queue", "=", name)),
      ]),
    )
    .execute();
}

function hasWord(is: ExpressionBuilder<Tables, "jobs">, word: string): Expression<SqlBool> {
  const [, serial] = /^(?:(?:job|task|attempt)_\d+_|#)?(\d{1,9})(?:_[a-z]_[\d_]+)?$/.exec(word) ?? [];
  const part = `%${word.replace(/[!%_]/g, "!$&")}%`;
  // PostgreSQL's LIKE tells capitals apart, and SQLite's does not. SQLite's lower() knows only those of ASCII.
  const like = (column: string, pattern: string) =>
    is.or(
      [
        ...new Set(
          [pattern, pattern.toLowerCase(), pattern.toUpperCase()].filter(
            (form) => form === pattern || /\P{ASCII}/u.test(form),
          ),
        ),
      ].map((form) => sql<SqlBool>`lower(${sql.ref(column)}) like lower(${form}) escape '!'`),
    );
  return is.or([
    like("name", part),
    like("user_name", part),
    like("queue", part),
    like("submission", submissionFor(part)),
    ...(serial === undefined ? [] : [is("serial", "=", Number(serial))]),
  ]);
}

export interface UnfinishedJob {
  row: JobRow;
  sealedSpec: string;
  attempts: AttemptRecord[];
  completionEvents: number;
}

/** In order of submission. It costs nothing for the jobs in history. */
export async function unfinishedJobs(db: Db, only?: number): Promise<UnfinishedJob[]> {
  const all = db.selectFrom("jobs").select("serial").where("finished_at", "is", null);
  const serials = only === undefined ? all : all.where("serial", "=", only);
  const rows = await db
    .selectFrom("jobs")
    .innerJoin("specs", "job", "serial")
    .selectAll("jobs")
    .select("sealed")
    .where("serial", "in", serials)
    .orderBy("serial")
    .execute();
  const jobs = new Map<number, UnfinishedJob>(
    rows.map(({ sealed, ...row }) => [row.serial, { row, sealedSpec: sealed, attempts: [], completionEvents: 0 }]),
  );
  const attempts = db
    .selectFrom("attempts")
    .selectAll()
    .where("job", "in", serials)
    .orderBy("job")
    .orderBy("number");
  for (const row of await attempts.execute()) jobs.get(row.job)!.attempts.push(attemptIn(row));
  const lastEvents = db
    .selectFrom("events")
    .select(({ fn }) => ["job", fn.max("number").as("last")])
    .where("job", "in", serials)
    .groupBy("job");
  for (const { job, last } of await lastEvents.execute()) jobs.get(job)!.completionEvents = last + 1;
  return [...jobs.values()];
}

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

export async function findAttempt(db: Db, id: AttemptId): Promise<AttemptInfo | undefined> {
  const row = await db.selectFrom("attempts").select(ATTEMPT_COLUMNS).where("id", "=", id).executeTakeFirst();
  return row && attemptInfoIn(row);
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
    end -= AUDIT_STRETCH
  ) {
    rows.push(
      ...(await query
        .where("id", "<", end)
        .where("id", ">=", end - AUDIT_STRETCH)
        .execute()),
    );
    await nextTurn();
  }
  return rows.slice(0, limit).map(({ at, user_name, ...row }) => ({ ...row, at: isoTime(at), user: user_name }));
}

/** Removes a few of the jobs that ended before a time, so that no transaction is long. Null if there are none. */
export async function forgetJobs(db: Db, beforeMs: number): Promise<Write | null> {
  const rows = await db
    .selectFrom("jobs")
    .select("serial")
    .where("finished_at", "<", beforeMs)
    .limit(200)
    .execute();
  const serials = rows.map(({ serial }) => serial);
  if (serials.length === 0) return null;
  return async (transaction) => {
    for (const table of ["events", "attempts", "specs"] as const)
      await transaction.deleteFrom(table).where("job", "in", serials).execute();
    await transaction.deleteFrom("jobs").where("serial", "in", serials).execute();
  };
}

export async function forgetAudit(db: Db, beforeMs: number): Promise<Write | null> {
  const old = (reader: Db) => reader.selectFrom("audit").select("id").where("at", "<", beforeMs).limit(2000);
  if (!(await old(db).limit(1).executeTakeFirst())) return null;
  return (transaction) => transaction.deleteFrom("audit").where("id", "in", old(transaction)).execute();
}
