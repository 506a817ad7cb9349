// The tables `jobs` and `specs`. write-batch.ts inserts jobs and stores their progress.

import { setImmediate as nextTurn } from "node:timers/promises";
import { sql, type Expression, type ExpressionBuilder, type SqlBool } from "kysely";
import type { JobFilter } from "../../protocol/api.ts";
import { jobSerialOf } from "../../model/ids.ts";
import { redactIdempotencyKey } from "../../model/secrets/redactor.ts";
import type { JobState } from "../../model/job-status.ts";
import type { Acl } from "../../model/spec.ts";
import { assertDefined } from "../../util/assert.ts";
import type { AttemptRecord } from "../../tracker/attempt-record.ts";
import { loadAttemptsOfJobs } from "./attempt-queries.ts";
import type { DbWrite, Db, JobRow, Tables } from "./tables.ts";

const JOBS_PER_QUERY = 200;
const ROWS_PER_DELETION = 5000;

/** The value that the column `submission` has for an idempotency key. */
export const toSubmissionColumn = (key: string): string => `key:${redactIdempotencyKey(key)}`;

export const idempotencyKeyOf = ({ submission }: JobRow): string | null =>
  submission?.startsWith("key:") ? submission.slice("key:".length) : null;

export function findJob(db: Db, serial: number): Promise<JobRow | undefined> {
  return db.selectFrom("jobs").selectAll().where("serial", "=", serial).executeTakeFirst();
}

/** Finds the rerun of the job with this serial. */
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

/** Takes an idempotency key from the job that has it, so that a retry of the job can have it. */
export function releaseIdempotencyKey(serial: number): DbWrite {
  return (db) => db.updateTable("jobs").set({ submission: null }).where("serial", "=", serial).execute();
}

/** Resolves to the serial of the oldest job in history, or to Infinity if there is none. */
export async function findOldestSerial(db: Db): Promise<number> {
  const oldest = await db.selectFrom("jobs").select("serial").orderBy("serial").limit(1).executeTakeFirst();
  return oldest?.serial ?? Infinity;
}

/** Counts all the jobs in each state, and separately the ones that had started. */
export async function countJobsByState(db: Db): Promise<Map<JobState, { all: number; started: number }>> {
  const rows = await db
    .selectFrom("jobs")
    .select(({ fn }) => ["state", fn.countAll().as("all"), fn.count("started_at").as("started")])
    .groupBy("state")
    .execute();
  return new Map(rows.map(({ state, all, started }) => [state, { all: Number(all), started: Number(started) }]));
}

/**
 * Lists the matching jobs in a range of serials, newest first. With a `viewer`, the query leaves out most of the jobs
 * that this user may not see. The caller must still check each job's ACL.
 */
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
  // A word names a job's serial number as `12` or `#12`, or inside the id of a job, a task or an attempt.
  const [, serial] = /^(?:(?:job|task|attempt)_\d+_|#)?(\d{1,9})(?:_[a-z]_[\d_]+)?$/.exec(word) ?? [];
  const part = `%${word.replace(/[!%_]/g, "!$&")}%`;
  // Both sides are lowered, because PostgreSQL's LIKE is case-sensitive. SQLite's lower() changes only ASCII, so a word
  // with other letters is also tried in upper and in lower case.
  const like = (column: string, pattern: string) => {
    const otherCases = [pattern.toLowerCase(), pattern.toUpperCase()].filter((form) => /\P{ASCII}/u.test(form));
    const forms = [...new Set([pattern, ...otherCases])];
    return is.or(forms.map((form) => sql<SqlBool>`lower(${sql.ref(column)}) like lower(${form}) escape '!'`));
  };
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
  encryptedSpec: string;
  attempts: AttemptRecord[];
  completionEvents: number;
}

/**
 * Reads unfinished jobs in order of submission, and yields between queries. An index skips the jobs that have
 * ended.
 */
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
    rows.map(({ sealed, ...row }) => [
      row.serial,
      { row, encryptedSpec: sealed, attempts: [], completionEvents: 0 },
    ]),
  );
  const jobWith = (serial: number) => assertDefined(jobs.get(serial), "an unfinished job has a row and a spec");
  for (const attempt of await loadAttemptsOfJobs(db, serials))
    jobWith(jobSerialOf(attempt.job)).attempts.push(attempt);
  const lastEvents = db
    .selectFrom("events")
    .select(({ fn }) => ["job", fn.max("number").as("last")])
    .where("job", "in", serials)
    .groupBy("job");
  for (const { job, last } of await lastEvents.execute()) jobWith(job).completionEvents = last + 1;
  return [...jobs.values()];
}

type AclColumns = Pick<JobRow, "view_acl" | "modify_acl">;

export function withoutUserInAcls(row: AclColumns, name: string): AclColumns {
  const without = (text: string) => JSON.stringify((JSON.parse(text) as Acl).filter((entry) => entry !== name));
  return { view_acl: without(row.view_acl), modify_acl: without(row.modify_acl) };
}

/** In a range of serials, gives a user's jobs and logs to `newName`, and takes the user off every job's ACLs. */
export function renameUserInJobs(
  { from, below }: { from: number; below: number },
  name: string,
  newName: string,
): DbWrite {
  return async (db) => {
    await db
      .updateTable("jobs")
      .set({ user_name: newName })
      .where("serial", ">=", from)
      .where("serial", "<", below)
      // `|| ''` rules out the index on user_name, with which each range would scan all of the user's jobs.
      .where(sql`user_name || ''`, "=", name)
      .execute();
    await db
      .updateTable("log_totals")
      .set({ user_name: newName })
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
      await db.updateTable("jobs").set(withoutUserInAcls(row, name)).where("serial", "=", row.serial).execute();
  };
}

/**
 * Returns a write that deletes some rows of the jobs that ended before a time, or null if there are none. Each write is
 * bounded, so that no transaction is long.
 */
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
