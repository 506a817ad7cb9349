import { execFileSync } from "node:child_process";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { migrate, readSchemaVersion } from "../../src/server/db/migrations.ts";
import { openSqlite } from "../../src/server/db/sqlite.ts";
import { PROJECT, sandbox } from "../support/sandbox.js";
import { testTrackerDatabase } from "../support/tracker-database-suite.js";

testTrackerDatabase(
  () => openSqlite.bind(null, sandbox().path("tracker.db")),
  async (db) => expect((await sql`pragma synchronous`.execute(db)).rows).toEqual([{ synchronous: 2 }]),
);

function open(path) {
  const db = openSqlite(path);
  onTestFinished(() => db.destroy());
  return db;
}

/** Lists the version, the columns of every table, and the indexes. */
async function schemaOf(db) {
  const { rows } = await sql`
    select object.name as object, columns.* from sqlite_master as object
    left join pragma_table_info(object.name) as columns order by object.name, columns.cid`.execute(db);
  return { version: await readSchemaVersion(db), rows };
}

test("a new database has the same schema as one from release 0.1.0, before and after migration", async () => {
  const box = sandbox();
  execFileSync("tar", ["-xzf", `${PROJECT}/test/fixtures/stored/schema-2.tar.gz`, "-C", box.path(".")]);
  const released = open(box.path("tracker/state/tracker.db"));
  const created = open(box.path("new.db"));
  await migrate(created, 2);
  expect(await schemaOf(created)).toEqual(await schemaOf(released));

  await migrate(released);
  const createdAtLatest = open(box.path("latest.db"));
  await migrate(createdAtLatest);
  expect(await schemaOf(createdAtLatest)).toEqual(await schemaOf(released));
});

test("a database from before the first release is refused, and left as it is", async () => {
  const db = open(sandbox().path("tracker.db"));
  await sql`create table schema_version as select 1 as version`.execute(db);
  await expect(migrate(db)).rejects.toThrow("has version 1, which is older than any release");
  expect(await readSchemaVersion(db)).toBe(1);
});
