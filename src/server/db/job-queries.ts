// What the tracker reads back of jobs, and how it forgets them.

import { setImmediate as nextTurn } from "node:timers/promises";
import { sql, type Expression, type ExpressionBuilder, type SqlBool } from "kysely";
import type { JobFilter } from "../../protocol/api.ts";
import { jobSerialOf } from "../../model/ids.ts";
import { redactIdempotencyKey } from "../../model/secrets/redactor.ts";
import type { AttemptRecord } from "../../tracker/journal.ts";
import { loadAttemptsOfJobs } from "./attempt-queries.ts";
import type { DbWrite } from "./write-batch.ts";
import type { Db, JobRow, Tables } from "./tables.ts";

const JOBS_PER_QUERY = 200;
const ROWS_PER_DELETION = 5000;

export const toSubmissionColumn = (key: string): string => `key:${redactIdempotencyKey(key)}`;

export const idempotencyKeyOf = ({ submission }: JobRow): string | null =>
  submission?.startsWith("key:") ? submission.slice("key:".length) : null;

export function findJob(db: Db, serial: number): Promise<JobRow | undefined> {
  return db.selectFrom("jobs").selectAll().where("serial", "=", serial).executeTakeFirst();
}

export function findRerun(db: Db, serial: number): Promise<JobRow | undefined> {
  return db.selectFrom("jobs").selectAll().where("rerun_of", "=", serial).executeTakeFirst();
}

export function findSubmission(db: Db, user: string, submission: string): Promise<JobRow | undefined> {
  return db
    .selectFrom("jobs")
    .selectAll()
    .where("user_name", "=", user)
    .where("submission", "=", submission)
    .executeTakeFirst();
}

export async function readEncryptedSpec(db: Db, serial: number): Promise<string> {
  return (await db.selectFrom("specs").select("sealed").where("job", "=", serial).executeTakeFirstOrThrow()).sealed;
}

/** Of the oldest job in history. */
export async function findOldestSerial(db: Db): Promise<number> {
  return (
    (await db.selectFrom("jobs").select("serial").orderBy("serial").limit(1).executeTakeFirst())?.serial ?? Infinity
  );
}

/** Newest first, between two serials. With `reader`, it leaves out most of the jobs that this user may not see, but not all. */
export function listJobs(
  db: Db,
  filter: JobFilter & { from: number; below: number; limit: number },
  viewer: { name: string; queues: string[] } | null,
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
  for (const word of search.split(/\s+/).filter(Boolean)) query = query.where((is) => matchesSearchWord(is, word));
  if (user !== undefined) query = query.where("user_name", "=", user);
  if (queue !== undefined) query = query.where("queue", "=", queue);
  if (state !== undefined) query = query.where("state", "=", state);
  if (key !== undefined) query = query.where("submission", "=", toSubmissionColumn(key));
  if (!viewer) return query.execute();
  return query
    .where((is) =>
      is.or([
        is("user_name", "=", viewer.name),
        is("view_acl", "!=", "[]"),
        ...viewer.queues.map((name) => is("queue", "=", name)),
      ]),
    )
    .execute();
}

function matchesSearchWord(is: ExpressionBuilder<Tables, "jobs">, word: string): Expression<SqlBool> {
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
    like("submission", toSubmissionColumn(part)),
    ...(serial === undefined ? [] : [is("serial", "=", Number(serial))]),
  ]);
}

export interface UnfinishedJob {
  row: JobRow;
  sealedSpec: string;
  attempts: AttemptRecord[];
  completionEvents: number;
}

/** In order of submission, with other work between two queries. It costs nothing for the jobs in history. */
export async function* readUnfinishedJobs(db: Db, onlySerial?: number): AsyncGenerator<UnfinishedJob> {
  const all = db.selectFrom("jobs").select("serial").where("finished_at", "is", null);
  const rows = await (onlySerial === undefined ? all : all.where("serial", "=", onlySerial)).execute();
  const serials = rows.map(({ serial }) => serial).toSorted((a, b) => a - b);
  for (let start = 0; start < serials.length; start += JOBS_PER_QUERY) {
    if (start > 0) await nextTurn();
    yield* await readJobsWithAttempts(db, serials.slice(start, start + JOBS_PER_QUERY));
  }
}

async function readJobsWithAttempts(db: Db, serials: number[]): Promise<UnfinishedJob[]> {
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
  for (const attempt of await loadAttemptsOfJobs(db, serials))
    jobs.get(jobSerialOf(attempt.job))!.attempts.push(attempt);
  const lastEvents = db
    .selectFrom("events")
    .select(({ fn }) => ["job", fn.max("number").as("last")])
    .where("job", "in", serials)
    .groupBy("job");
  for (const { job, last } of await lastEvents.execute()) jobs.get(job)!.completionEvents = last + 1;
  return [...jobs.values()];
}

/** Removes some rows of the jobs that ended before a time, so that no transaction is long. Null if there are none. */
export async function nextJobDeletion(db: Db, beforeMs: number): Promise<DbWrite | null> {
  const rows = await db
    .selectFrom("jobs")
    .select("serial")
    .where("finished_at", "<", beforeMs)
    .limit(JOBS_PER_QUERY)
    .execute();
  const serials = rows.map(({ serial }) => serial);
  if (serials.length === 0) return null;
  return async (transaction) => {
    for (const table of ["events", "attempts"] as const) {
      const some = transaction
        .selectFrom(table)
        .select(["job", "number"])
        .where("job", "in", serials)
        .limit(ROWS_PER_DELETION);
      const removed = await transaction
        .deleteFrom(table)
        .where(sql<SqlBool>`(job, number) in ${some}`)
        .executeTakeFirst();
      // The job's own row goes last, so that the next call finds what is left of it.
      if (removed.numDeletedRows === BigInt(ROWS_PER_DELETION)) return;
    }
    await transaction.deleteFrom("specs").where("job", "in", serials).execute();
    await transaction.deleteFrom("jobs").where("serial", "in", serials).execute();
  };
}
