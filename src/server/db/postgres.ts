import { Kysely, PostgresDialect, type PostgresPoolClient } from "kysely";
import pg from "pg";
import { badOptionError, HowdahError, errorMessage, howdahError, systemErrorCode } from "../../model/errors.ts";
import type { Tables } from "./tables.ts";

/** The classes of SQLSTATE that say nothing against the statement: connection, resources, shutdown and read-only standby. */
const OUTAGE_SQLSTATES = /^(08|53|57|58|25006|25P03|40)/;
const MISCONFIGURATION_SQLSTATES = /^(28|3D|3F|42501)/;
/** So that a connection which was cut without a word does not keep its locks. */
const SESSION_SETUP_SQL = `set idle_in_transaction_session_timeout = '10s';
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'`;

export interface PostgresOptions {
  /** By which the server's lists of sessions show it. */
  name?: string;
  connections?: number;
  /** For connecting, and for each statement. */
  timeoutMs?: number;
}

/** For messages. It may have had a password. */
export const redactDatabaseUrl = (url: string): string => url.replace(/\/\/.*@/s, "//").replace(/\?.*/s, "");

/** Nothing is sent until the first query. Any outage is the error UNAVAILABLE, and destroying it waits for nothing. */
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
  // Whoever uses the connection next hears of it.
  pool.on("error", () => {}).on("remove", (client) => clients.delete(client));

  async function connect(): Promise<PostgresPoolClient> {
    const client = await pool
      .connect()
      .catch((error: unknown) => Promise.reject(translatePostgresError(error, redactedUrl)));
    let connectionError: HowdahError | undefined;
    const query = async (text: string, values: unknown[]) => {
      if (connectionError) throw connectionError;
      return client.query(text, values).catch((error: unknown) => {
        const translated = translatePostgresError(error, redactedUrl);
        if (translated instanceof HowdahError) (connectionError = translated).failure.isInDoubt = text === "commit";
        throw translated;
      });
    };
    const release = () => {
      if (connectionError) destroyConnection(client);
      client.release(connectionError);
    };
    if (!clients.has(client)) {
      clients.add(client.on("error", () => {}));
      await query(SESSION_SETUP_SQL, []).catch((error: unknown) => (release(), Promise.reject(error)));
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
  const reason = (state === null ? (systemErrorCode(error) ?? errorMessage(error)) : errorMessage(error)).replace(
    /\.$/,
    "",
  );
  if (
    MISCONFIGURATION_SQLSTATES.test(state ?? "") ||
    /^(SASL|Invalid URL|ERR_INVALID_URL|The server does not support SSL)/.test(reason)
  )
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
