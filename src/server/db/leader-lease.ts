// The lease that elects a leader among the trackers that share a PostgreSQL database. Only the database's clock counts.
//
// The lease only says which tracker should lead. What stops a former leader from writing is the epoch: a number in the
// table `cluster` that each new leader increments, and that every transaction checks.

import { randomUUID } from "node:crypto";
import { sql, type Expression, type Kysely, type SqlBool } from "kysely";
import { howdahError } from "../../model/errors.ts";
import type { Vault } from "../../system/vault.ts";
import { assertDefined } from "../../util/assert.ts";
import { openPostgres } from "./postgres.ts";
import type { Tables } from "./tables.ts";

export const LEASE_DURATION_MS = 6000;
const QUERY_TIMEOUT_MS = 2500;

/** Digests, by which trackers know that they have the same secret key and the same certificate authority. */
interface KeyFingerprints {
  secret: string;
  /** The empty string matches any authority. */
  authority: string;
}

/**
 * Identifies the secret key without revealing it. Databases store the result, so the label "mark" must never change.
 */
export const secretKeyFingerprint = (vault: Vault): string => vault.deriveToken("mark", "");

export class LeaderLease {
  /** Identifies this tracker in the lease, and is the `application_name` of its connections. */
  readonly holder = `howdah ${randomUUID()}`;
  readonly #db: Kysely<Tables>;
  readonly #fingerprints: KeyFingerprints;
  #hasTable = false;

  constructor(url: string, fingerprints: KeyFingerprints) {
    this.#db = openPostgres(url, { name: this.holder, connections: 1, timeoutMs: QUERY_TIMEOUT_MS });
    this.#fingerprints = fingerprints;
  }

  /** An SQL condition that is true from when this tracker acquires the lease until another does, even after expiry. */
  get isHeldCondition(): Expression<SqlBool> {
    return sql`exists (select from lease where holder = ${this.holder})`;
  }

  /** Resolves to null if this tracker now holds the lease, and otherwise to the leader's address. */
  async tryAcquire(url: string): Promise<string | null> {
    const { secret, authority } = this.#fingerprints;
    if (!this.#hasTable) await this.#ensureTable();
    const taken = await sql`
      update lease set holder = ${this.holder}, url = ${url}, authority = ${authority}, expires_at = ${this.#newExpiry}
      where secret = ${secret} and authority in ('', ${authority})
        and (holder = ${this.holder} or expires_at <= clock_timestamp())`.execute(this.#db);
    if (taken.numAffectedRows === 1n) return null;
    const { rows } = await sql<KeyFingerprints & { url: string }>`select url, secret, authority from lease`.execute(
      this.#db,
    );
    const other = assertDefined(rows[0], "the table `lease` has one row");
    if (other.secret === secret && ["", authority].includes(other.authority)) return other.url;
    throw howdahError(
      "FOLDER_UNUSABLE",
      `This tracker's ${other.secret === secret ? "certificate authority" : "secret key"} is not the one that belongs with this database.`,
      "Every tracker of a cluster needs the same keys. Copy the first one's keys folder here, or name it with --keys.",
    );
  }

  /** Resolves to false if another tracker holds the lease. An expired lease that nobody has taken can be renewed. */
  async renew(): Promise<boolean> {
    const { numAffectedRows } =
      await sql`update lease set expires_at = ${this.#newExpiry} where holder = ${this.holder}`.execute(this.#db);
    return numAffectedRows === 1n;
  }

  /**
   * Closes the connections of other trackers that hold a lock on `cluster` or `schema_version`. A former leader that is
   * paused inside a transaction would otherwise keep the new leader from incrementing the epoch.
   */
  async terminateOtherWriters(): Promise<void> {
    await sql`
      select pg_terminate_backend(pid) from pg_locks join pg_stat_activity using (pid)
      where granted and database = (select oid from pg_database where datname = current_database())
        and relation in (to_regclass('cluster'), to_regclass('schema_version'))
        and application_name like 'howdah %' and application_name <> ${this.holder} and usename = current_user
        and ${this.isHeldCondition}`.execute(this.#db);
  }

  /** Ends the lease at once, so that a standby need not wait for it to expire. */
  async release(): Promise<void> {
    await sql`update lease set expires_at = clock_timestamp() where holder = ${this.holder}`
      .execute(this.#db)
      .catch(() => {}); // The lease then expires by itself.
  }

  close(): Promise<void> {
    return this.#db.destroy();
  }

  get #newExpiry() {
    return sql`clock_timestamp() + ${LEASE_DURATION_MS} * interval '1 millisecond'`;
  }

  /** Creates the table `lease`. No migration does so, because a standby needs the table and must not migrate. */
  async #ensureTable(): Promise<void> {
    const { secret, authority } = this.#fingerprints;
    // The block is one statement, so that a tracker which is paused midway cannot keep the advisory lock.
    await sql`do $$ begin
      perform pg_advisory_xact_lock(hashtext('howdah lease'));
      create table if not exists lease (
        version integer primary key, secret text not null, authority text not null,
        holder text not null, url text not null, expires_at timestamptz not null);
    end $$`.execute(this.#db);
    // `version` is the primary key and is always 1, so the table never has a second row.
    await sql`insert into lease values (1, ${secret}, ${authority}, '', '', '-infinity') on conflict do nothing`.execute(
      this.#db,
    );
    this.#hasTable = true;
  }
}
