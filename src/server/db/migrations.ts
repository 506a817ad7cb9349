import { sql } from "kysely";
import { howdahError } from "../../model/errors.ts";
import type { Db } from "./tables.ts";

interface Migration {
  /** The schema's version after the statements have run. */
  version: number;
  statements: string[];
}

/**
 * The first migration creates version 2, the schema of release 0.1.0. No release had version 1. A migration that
 * has been released is never changed. `tables.ts` explains the columns.
 */
const MIGRATIONS: Migration[] = [
  {
    version: 2,
    statements: [
      `create table cluster (id bigint not null, epoch bigint not null, last_job bigint not null, last_port integer not null)`,
      `create table users (
      name text primary key, is_administrator integer not null, "groups" text not null, os_user text,
      removed integer not null)`,
      `create table tokens (
      id text primary key, hash text not null, user_name text, created_at bigint not null, expires_at bigint)`,
      `create table queues (name text primary key, state text not null)`,
      `create table workers (
      name text primary key, identity_hash text not null, session_hash text not null, url text not null,
      host text not null, capacity text not null, rack text, draining integer not null, lost_at bigint)`,
      `create table jobs (
      serial integer primary key, nonce text not null, name text not null, kind text not null,
      user_name text not null, queue text not null, submission text, request_id text,
      submit_host text not null, submit_address text not null, submitted_at bigint not null,
      first_epoch bigint not null, output text not null, view_acl text not null, modify_acl text not null,
      state text not null, priority text not null, verdict text, started_at bigint, finished_at bigint,
      last_epoch bigint not null, status text not null, findings text not null)`,
      `create unique index jobs_by_submission on jobs (user_name, submission)`,
      `create index jobs_by_end on jobs (finished_at)`,
      `create table specs (job integer primary key, sealed text not null)`,
      `create table attempts (
      job integer not null, number integer not null, id text not null, kind text not null, task integer not null,
      worker text not null, standing text not null, started_at bigint not null, finished_at bigint,
      stdout_bytes bigint not null, stderr_bytes bigint not null, outcome text, failure text, result text,
      locality text, is_speculative integer not null, phases text, primary key (job, number))`,
      `create unique index attempts_by_id on attempts (id)`,
      `create table events (
      job integer not null, number integer not null, attempt integer not null, status text not null,
      primary key (job, number))`,
      `create table audit (
      id bigint primary key, at bigint not null, user_name text, address text not null, action text not null,
      target text not null, result text not null, detail text not null)`,
      `create index audit_by_time on audit (at)`,

      `create table sessions (
      hash text primary key, token_id text not null, is_link integer not null, expires_at bigint not null)`,
      `create table credentials (job integer primary key, sealed text not null)`,
      `create table secrets (name text primary key, sealed text not null)`,
      `create table staged (
      user_name text not null, hash text not null, piece integer not null, bytes bytea not null,
      primary key (user_name, hash, piece))`,
    ],
  },
  {
    version: 3,
    statements: [
      `create table logs (
      job integer not null, attempt text not null, stream text not null, start bigint not null,
      length integer not null, sealed bytea not null, primary key (job, attempt, stream, start))`,
      `create table log_totals (
      job integer primary key, user_name text not null, stdout_bytes bigint not null, stderr_bytes bigint not null)`,
      `alter table attempts add column may_lack_stdout integer not null default 0`,
      `alter table attempts add column has_commit_grant integer not null default 0`,
      `alter table jobs add column has_deleted_logs integer`,
      `alter table jobs add column rerun_of integer`,
      `create index jobs_by_rerun on jobs (rerun_of) where rerun_of is not null`,
      `alter table cluster add column is_redacted integer not null default 1`,
      `update cluster set is_redacted = 0`,
      `alter table cluster add column term bigint not null default 0`,
      `alter table cluster add column commits bigint not null default 0`,
      `alter table cluster add column origin text`,
      `alter table cluster add column restored_epoch bigint not null default 0`,
      `alter table cluster add column clock text`,
      `update cluster set term = id`,
      `create table terms (term bigint primary key, epoch bigint not null, commits bigint not null)`,
      `alter table jobs add column term bigint`,
      `alter table credentials add column term bigint`,
      `alter table users add column generation integer not null default 0`,
      `create table pools (place text primary key, sealed text not null)`,
    ],
  },
];

const OLDEST_VERSION = Math.min(...MIGRATIONS.map(({ version }) => version));
const LATEST_VERSION = Math.max(...MIGRATIONS.map(({ version }) => version));

/** The table `schema_version` has one row for every number from 1 to the version, and every release counts the rows. */
export async function readSchemaVersion(db: Db): Promise<number> {
  const rows = await db.selectFrom("schema_version").selectAll().execute();
  return rows.length;
}

/** Migrates in one transaction, so that a tracker which is killed halfway starts again from the old schema. */
export async function migrate(db: Db, toVersion = LATEST_VERSION): Promise<void> {
  await db.transaction().execute(async (transaction) => {
    await sql`create table if not exists schema_version (version integer primary key)`.execute(transaction);
    const fromVersion = await readSchemaVersion(transaction);
    checkVersionIsKnown(fromVersion);
    checkVersionIsKnown(toVersion);
    for (const { version, statements } of MIGRATIONS) {
      if (version <= fromVersion || version > toVersion) continue;
      for (const statement of statements) await sql.raw(statement).execute(transaction);
    }
    for (let version = fromVersion + 1; version <= toVersion; version++)
      await transaction.insertInto("schema_version").values({ version }).execute();
  });
}

/** Version 0 is an empty database. */
function checkVersionIsKnown(version: number): void {
  if (version > LATEST_VERSION) {
    throw howdahError(
      "FOLDER_UNUSABLE",
      `The tracker's database has version ${version}, and this release knows only up to ${LATEST_VERSION}.`,
      "Upgrade Howdah. The database was not changed.",
    );
  }
  if (version > 0 && version < OLDEST_VERSION) {
    throw howdahError(
      "FOLDER_UNUSABLE",
      `The tracker's database has version ${version}, which is older than any release of Howdah.`,
      "Start the tracker with a new folder or database. This one was not changed.",
    );
  }
}
