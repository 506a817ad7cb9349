import { Kysely, PostgresDialect, type PostgresPoolClient } from "kysely";
import pg from "pg";
import { badOptionError, HowdahError, errorMessage, howdahError, systemErrorCode } from "../../model/errors.ts";
import type { Tables } from "./tables.ts";

/**
 * The SQLSTATE codes that blame the server and not the statement: connection (08), resources (53), shutdown (57),
 * system error (58), read-only standby (25006), idle transaction ended (25P03), and deadlock or serialization
 * failure (40).
 */
const OUTAGE_SQLSTATES = /^(08|53|57|58|25006|25P03|40)/;
/** Failed authentication (28), an unknown database (3D) or schema (3F), and a missing privilege (42501). */
const MISCONFIGURATION_SQLSTATES = /^(28|3D|3F|42501)/;
/** Keeps a connection that was silently cut from holding its locks, and makes every commit durable. */
const SESSION_SETUP_SQL = `set idle_in_transaction_session_timeout = '10s';
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`;

export interface PostgresOptions {
  /** The `application_name`, which `pg_stat_activity` shows. */
  name?: string;
  connections?: number;
  /** The time limit for connecting, and for each statement. */
  timeoutMs?: number;
}

/** Removes the parts of a database's address that may hold a password, so that a message can show it. */
export const redactDatabaseUrl = (url: string): string => url.replace(/\/\/.*@/s, "//").replace(/\?.*/s, "");

/** Opens a pool that connects at its first query. Any outage becomes UNAVAILABLE, and `destroy` waits for no query. */
export function openPostgres(
  url: string,
  { name = "howdah", connections = 8, timeoutMs = 120_000 }: PostgresOptions = {},
): Kysely<Tables> {
  const redactedUrl = redactDatabaseUrl(url);
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number); // Times and sizes, which a double holds exactly.
  const pool = new pg.Pool({
    connectionString: url,
    application_name: name,
    max: connections,
    types,
    keepAlive: true,
    query_timeout: timeoutMs,
    connectionTimeoutMillis: Math.min(timeoutMs, 10_000),
  });
  const clients = new Set<pg.PoolClient>();
  const destroyConnection = (client: pg.PoolClient) =>
    (client as pg.PoolClient & { connection: pg.Connection }).connection.stream.destroy();
  pool.on("error", () => {}); // The next query on the connection reports the error.
  pool.on("remove", (client) => clients.delete(client));

  async function connect(): Promise<PostgresPoolClient> {
    const client = await pool
      .connect()
      .catch((error: unknown) => Promise.reject(translatePostgresError(error, redactedUrl)));
    let connectionError: HowdahError | undefined;
    const query = async (text: string, values: unknown[]) => {
      if (connectionError) throw connectionError;
      return client.query(text, values).catch((error: unknown) => {
        const translated = translatePostgresError(error, redactedUrl);
        if (translated instanceof HowdahError) {
          translated.internalFailure.isInDoubt = text === "commit";
          connectionError = translated;
        }
        throw translated;
      });
    };
    const release = () => {
      if (connectionError) destroyConnection(client);
      client.release(connectionError);
    };
    if (!clients.has(client)) {
      client.on("error", () => {}); // Without a listener, a lost connection would crash the process.
      clients.add(client);
      try {
        await query(SESSION_SETUP_SQL, []);
      } catch (error) {
        release();
        throw error;
      }
    }
    return { query, release } as unknown as PostgresPoolClient;
  }

  async function end(): Promise<void> {
    const ended = pool.end();
    for (const client of clients) destroyConnection(client);
    await ended;
  }

  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool: { connect, end } }) });
}

function translatePostgresError(error: unknown, redactedUrl: string): unknown {
  const state = error instanceof pg.DatabaseError ? (error.code ?? "") : null;
  const systemCode = state === null ? systemErrorCode(error) : undefined;
  const reason = (systemCode ?? errorMessage(error)).replace(/\.$/, "");
  // The driver's own errors about a password, the address or TLS have no SQLSTATE.
  const isRejectedByDriver = /^(SASL|Invalid URL|ERR_INVALID_URL|The server does not support SSL)/.test(reason);
  if (MISCONFIGURATION_SQLSTATES.test(state ?? "") || isRejectedByDriver)
    return badOptionError(
      `The database ${redactedUrl} cannot be used: ${reason}.`,
      "Check its address, the password, and that the role owns the database or a schema in it.",
    );
  if (state !== null && !OUTAGE_SQLSTATES.test(state)) return error;
  return howdahError(
    "UNAVAILABLE",
    `The database ${redactedUrl} is not available: ${reason}.`,
    "The tracker goes on by itself once it is back.",
  );
}
