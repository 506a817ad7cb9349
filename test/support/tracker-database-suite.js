// What `TrackerDatabase` must do on any database. `newDatabase()` resolves to a function that opens an empty one.

import { sql } from "kysely";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { loadAttemptsOfJobs } from "../../src/server/db/attempt-queries.ts";
import { listAudit } from "../../src/server/db/audit-queries.ts";
import { findOldestSerial, nextJobDeletion } from "../../src/server/db/job-queries.ts";
import { TrackerDatabase } from "../../src/server/db/tracker-database.ts";

const entry = (target) => ({ user_name: null, address: "", action: "test", target, result: "OK", detail: "" });
const targetsIn = async (database) =>
  (await listAudit(database.db, { limit: 100 })).map(({ target }) => target).toReversed();

export function testTrackerDatabase(newDatabase, checkFlushes) {
  async function opener() {
    const connect = await newDatabase();
    return async (mayLead) => {
      const db = connect();
      const database = await TrackerDatabase.open(db, pino({ level: "silent" }), mayLead).catch((error) =>
        db.destroy().then(() => Promise.reject(error)),
      );
      onTestFinished(() => database.close());
      return database;
    };
  }

  test("commits are flushed, and what follows from a change waits until the change is durable", async () => {
    const database = await (await opener())();
    await checkFlushes(database.db);
    const order = [];
    database.enqueueWrite(async () => order.push("written"));
    database.whenDurable(() => order.push("said"));
    expect(order).toEqual([]);
    await database.flush();
    expect(order).toEqual(["written", "said"]);
  });

  test("while writes fail, a refusable change leaves nothing, and a required change is kept until it is stored", async () => {
    const database = await (await opener())();
    let isBroken = true;
    let wasSaid = false;
    database.enqueueWrite(
      async () => isBroken && Promise.reject(Object.assign(new Error("full"), { code: "SQLITE_FULL" })),
    );
    database.audit(entry("decided"));
    database.whenDurable(() => (wasSaid = true));
    for (const target of ["with it", "after it"])
      await expect(database.tryWrite({ audit: entry(target) })).rejects.toMatchObject({
        code: "TRACKER_DISK_FULL",
      });
    expect([wasSaid, await targetsIn(database)]).toEqual([false, []]);

    isBroken = false;
    await expect.poll(() => wasSaid).toBe(true);
    await database.tryWrite({ audit: entry("later") });
    expect(await targetsIn(database)).toEqual(["decided", "later"]);
  });

  test("each start takes a new epoch, after which the earlier tracker can neither write nor act", async () => {
    const open = await opener();
    const earlier = await open();
    const later = await open();
    expect([earlier.cluster.epoch, later.cluster]).toEqual([
      1,
      { ...earlier.cluster, epoch: 2, term: expect.any(Number) },
    ]);
    expect(later.cluster.term).not.toBe(earlier.cluster.term);
    earlier.audit(entry("stale"));
    earlier.whenDurable(() => expect.unreachable("a deposed tracker acted"));
    await expect(earlier.leadershipLost.promise).rejects.toThrow("Another tracker has taken over");
    expect(await targetsIn(later)).toEqual([]);
  });

  test("the audit log is filtered and paged across any stretch of ids", async () => {
    const database = await (await opener())();
    const ids = [1, 2, 19_999, 20_000, 20_001, 40_001, 95_000];
    await database.db
      .insertInto("audit")
      .values(ids.map((id) => ({ ...entry(String(id % 2)), id, at: id })))
      .execute();
    const found = async (filter) => (await listAudit(database.db, { limit: 100, ...filter })).map(({ id }) => id);
    expect(await found({})).toEqual(ids.toReversed());
    expect(await found({ target: "1", before: 40_001, limit: 2 })).toEqual([20_001, 19_999]);
  });

  test("jobs with thousands of attempts are read whole, and deleted in several transactions", async () => {
    const database = await (await opener())();
    const { db } = database;
    const counts = [3, 6000, 0, 2000, 1];
    for (const [index, count] of counts.entries()) {
      const job = sql.lit(index + 1);
      await sql`insert into jobs (serial, nonce, name, kind, user_name, queue, submit_host, submit_address, submitted_at,
          first_epoch, output, view_acl, modify_acl, state, priority, finished_at, last_epoch, status, findings)
        values (${job}, '', '', '', '', '', '', '', 0, 1, '', '', '', '', '', ${job}, 1, '', '')`.execute(db);
      await sql`with recursive numbers (n) as (select 0 union all select n + 1 from numbers where n < ${sql.lit(count)})
        insert into attempts (job, number, id, kind, task, worker, standing, started_at, stdout_bytes, stderr_bytes, is_speculative)
        select ${job}, n, 'attempt_1_000' || ${job} || '_m_' || n, 'map', n, '', 'won', 0, 0, 0, 0
        from numbers where n < ${sql.lit(count)}`.execute(db);
    }
    const ids = async () => (await loadAttemptsOfJobs(db, [1, 2, 3, 4, 5])).map(({ id }) => id);
    const expected = counts.flatMap((count, index) =>
      Array.from({ length: count }, (_, n) => `attempt_1_000${index + 1}_m_${n}`),
    );
    expect(await ids()).toEqual(expected);
    let transactions = 0;
    for (let write = await nextJobDeletion(db, 5); write; write = await nextJobDeletion(db, 5)) {
      await database.tryWrite({ writes: [write] });
      transactions++;
    }
    expect([transactions, await ids(), await findOldestSerial(db)]).toEqual([2, expected.slice(-1), 5]);
  });

  test("a tracker that may not lead takes no epoch", async () => {
    const open = await opener();
    const leader = await open();
    await expect(open(sql`false`)).rejects.toThrow("Another tracker has taken over");
    await leader.confirmLeadership();
  });

  test("a database from a later release is refused, and left as it is", async () => {
    const open = await opener();
    const database = await open();
    const { length: version } = await database.db.selectFrom("schema_version").selectAll().execute();
    await database.db
      .insertInto("schema_version")
      .values({ version: version + 1 })
      .execute();
    await expect(open()).rejects.toThrow(
      `has version ${version + 1}, and this release knows only up to ${version}`,
    );
    await database.tryWrite({ audit: entry("still the only tracker") });
  });

  test("times, sizes and users' text come back as they went in", async () => {
    const database = await (await opener())();
    const targets = ["'); drop table audit; --", "象 🐘 \\ %_", "x".repeat(1000)];
    for (const target of [...targets, "zero\0 half\ud800"]) await database.tryWrite({ audit: entry(target) });
    expect(await targetsIn(database)).toEqual([...targets, "zero\ufffd half\ufffd"]);
    expect(await database.db.selectFrom("cluster").selectAll().execute()).toEqual([database.cluster]);
    expect(database.cluster.id).toBeGreaterThan(2 ** 40);
  });
}
