// Which of the trackers that share a database leads. Only the database's clock counts.
//
// The lease says who should lead. What stops a former leader is the epoch, which every write checks.

import { randomUUID } from "node:crypto";
import { sql, type Expression, type Kysely, type SqlBool } from "kysely";
import { howdahError } from "../../model/errors.ts";
import { openPostgres } from "./postgres.ts";
import type { Tables } from "./tables.ts";

export const LEASE_DURATION_MS = 6000;
const QUERY_TIMEOUT_MS = 2500;

/** Digests, by which trackers know that they have the same secret key and the same certificate authority. */
interface KeyFingerprints {
  secret: string;
  /** Empty for any. */
  authority: string;
}

export class LeaderLease {
  /** What this tracker's connections are called. */
  readonly holder = `howdah ${randomUUID()}`;
  readonly #db: Kysely<Tables>;
  readonly #fingerprints: KeyFingerprints;
  #hasTable = false;

  constructor(url: string, fingerprints: KeyFingerprints) {
    this.#db = openPostgres(url, { name: this.holder, connections: 1, timeoutMs: QUERY_TIMEOUT_MS });
    this.#fingerprints = fingerprints;
  }

  /** For a statement that only the holder may make. */
  get isHeldCondition(): Expression<SqlBool> {
    return sql`exists (select from lease where holder = ${this.holder})`;
  }

  /** Resolves to null if this tracker has it now, and otherwise to the leader's address. */
  async tryAcquire(url: string): Promise<string | null> {
    const { secret, authority } = this.#fingerprints;
    if (!this.#hasTable) await this.#ensureTable();
    const taken = await sql`
      update lease set holder = ${this.holder}, url = ${url}, authority = ${authority}, expires_at = ${this.#newExpiry}
      where secret = ${secret} and authority in ('', ${authority})
        and (holder = ${this.holder} or expires_at <= clock_timestamp())`.execute(this.#db);
    if (taken.numAffectedRows === 1n) return null;
    const [other] = (
      await sql<KeyFingerprints & { url: string }>`select url, secret, authority from lease`.execute(this.#db)
    ).rows;
    if (other!.secret === secret && ["", authority].includes(other!.authority)) return other!.url;
    throw howdahError(
      "FOLDER_UNUSABLE",
      `This tracker's ${other!.secret === secret ? "certificate authority" : "secret key"} is not the one that belongs with this database.`,
      "Every tracker of a cluster needs the same keys. Copy the first one's keys folder here, or name it with --keys.",
    );
  }

  /** Resolves to false if another tracker has it. One that has run out, and that nobody took, is still good. */
  async renew(): Promise<boolean> {
    const { numAffectedRows } =
      await sql`update lease set expires_at = ${this.#newExpiry} where holder = ${this.holder}`.execute(this.#db);
    return numAffectedRows === 1n;
  }

  /** A former leader that is paused inside a transaction would otherwise keep the new one from taking its epoch. */
  async terminateOtherWriters(): Promise<void> {
    await sql`
      select pg_terminate_backend(pid) from pg_locks join pg_stat_activity using (pid)
      where granted and database = (select oid from pg_database where datname = current_database())
        and relation in (to_regclass('cluster'), to_regclass('schema_version'))
        and application_name like 'howdah %' and application_name <> ${this.holder} and usename = current_user
        and ${this.isHeldCondition}`.execute(this.#db);
  }

  /** So that another need not wait for it to run out. */
  async release(): Promise<void> {
    await sql`update lease set expires_at = clock_timestamp() where holder = ${this.holder}`
      .execute(this.#db)
      .catch(() => {});
  }

  close(): Promise<void> {
    return this.#db.destroy();
  }

  get #newExpiry() {
    return sql`clock_timestamp() + ${LEASE_DURATION_MS} * interval '1 millisecond'`;
  }

  /** This table is no migration's, since a tracker that stands by must leave the schema as the leader knows it. */
  async #ensureTable(): Promise<void> {
    const { secret, authority } = this.#fingerprints;
    // One statement, so that a tracker which is paused here holds no lock.
    await sql`do $$ begin
      perform pg_advisory_xact_lock(hashtext('howdah lease'));
      create table if not exists lease (
        version integer primary key, secret text not null, authority text not null,
        holder text not null, url text not null, expires_at timestamptz not null);
    end $$`.execute(this.#db);
    await sql`insert into lease values (1, ${secret}, ${authority}, '', '', '-infinity') on conflict do nothing`.execute(
      this.#db,
    );
    this.#hasTable = true;
  }
}
