import { sql } from "kysely";
import { expect } from "vitest";
import { openSqlite } from "../../src/server/db/sqlite.ts";
import { sandbox } from "../support/sandbox.js";
import { testTrackerDatabase } from "../support/tracker-database-suite.js";

testTrackerDatabase(
  () => openSqlite.bind(null, sandbox().path("tracker.db")),
  async (db) => expect((await sql`pragma synchronous`.execute(db)).rows).toEqual([{ synchronous: 2 }]),
);
