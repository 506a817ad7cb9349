import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { connect } from "howdah";
import { sql } from "kysely";
import { beforeAll, describe, expect, test } from "vitest";
import { jobSerialOf } from "../../src/model/ids.ts";
import { readEnvFile } from "../../src/system/env-file.ts";
import { openPostgres } from "../../src/server/db/postgres.ts";
import { gated, logged, startCluster, stop, TestCluster, textOf } from "../support/cluster.js";
import { sha256 } from "../support/origin.js";
import { startPostgres } from "../support/postgres.js";
import { HOWDAH, IN_OUT } from "../support/sandbox.js";
import { secretsIn, storedByRelease } from "../support/secrets.js";
import { freePort, startRelay, untilFileEnds } from "../support/servers.js";
import { testTrackerDatabase } from "../support/tracker-database-suite.js";

const atEnd = untilFileEnds();
let postgres;
beforeAll(async () => void (postgres = await startPostgres(atEnd)));

describe("TrackerDatabase", () =>
  testTrackerDatabase(
    async () => {
      const { url, query } = await postgres.database();
      await query(`alter database ${url.split("/").at(-1)} set synchronous_commit = off`);
      return () => openPostgres(url);
    },
    async (db) =>
      expect((await sql`show synchronous_commit`.execute(db)).rows).toEqual([{ synchronous_commit: "on" }]),
  ));

const timesLogged = (run, message) => run.stderr.split(`"msg":"${message}"`).length - 1;

/** Two trackers with TLS, of which the first leads and reaches its database through a relay, and a worker. */
async function startPair() {
  const database = await postgres.database();
  const relay = await startRelay(postgres.port);
  const cluster = new TestCluster();
  const ports = [await freePort(), await freePort()];
  const urls = ports.map((port) => `https://127.0.0.1:${port}`);
  const start = (index, url = database.url) =>
    cluster.box.spawn(
      [
        ...HOWDAH,
        "tracker",
        "start",
        "--dir",
        ["tracker", "second"][index],
        "--keys",
        "keys",
        "--config",
        "settings.yaml",
        "--tls",
        "--listen",
        `127.0.0.1:${ports[index]}`,
        "--peer",
        urls[1 - index],
      ],
      { HOWDAH_DB: url },
    );
  cluster.spawnTracker = () => start(0, database.through(relay.port));
  await cluster.startTracker();
  const second = start(1);
  await Promise.all([logged(second, "standing by"), cluster.startWorker("ada")]);
  expect(cluster.url).toBe(urls.toSorted().join());
  return { cluster, database, relay, first: cluster.tracker, second, start, urls };
}

/** A command that has begun, with its client attached. `finish` lets it end, and checks that it ran once. */
async function beginWork(cluster) {
  const client = cluster.start(["exec", "--", "sh", "-c", gated(cluster.box, "echo done")]);
  await cluster.started();
  return async () => {
    cluster.box.write({ go: "" });
    expect(await client.done).toMatchObject({ code: 0, stdout: "done\n" });
    expect(await cluster.started()).toHaveLength(1);
  };
}

test("a standby takes over from a leader that is killed, with its running work, its staged files and its tokens", async () => {
  const { cluster, database, first, second, start, urls } = await startPair();
  const { box, jobs } = cluster;
  const finish = await beginWork(cluster);
  const [{ id: running }] = await jobs.list();
  const data = randomBytes(2_500_000);
  box.write({ data, in: "b\na\n" });
  const waiting = await jobs.submit(
    await cluster.script("sha256sum < data", { files: ["data"], after: [running] }),
  );
  await expect(connect({ url: urls[1], token: cluster.token, patienceMs: 0 }).jobs.list()).rejects.toThrow(
    "stands by",
  );

  const printed = await cluster.run(cluster.script("base64 data; echo note >&2"));

  await stop(first);
  const [{ left }] = await database.query(
    "select extract(epoch from expires_at - clock_timestamp()) as left from lease",
  );
  expect(Number(left)).toBeLessThanOrEqual(6);
  await logged(second, '"ready"');
  await finish();
  expect((await jobs.wait(waiting.id)).state).toBe("SUCCEEDED");
  expect(await textOf(jobs.logs(waiting.id))).toBe(`${sha256(data)}  -\n`);
  await expect.poll(() => box.list("ada/logs")).not.toContain(printed.id);
  const stdout = await textOf(jobs.logs(printed.id, { stream: "stdout" }));
  expect(sha256(Buffer.from(stdout, "base64"))).toBe(sha256(data));
  expect(await jobs.deleteLogs(printed.id)).toBe(stdout.length + "note\n".length);
  expect(await database.query(`select 1 from logs where job = ${jobSerialOf(printed.id)}`)).toEqual([]);
  expect(box.read("second/admin.env")).toBe(box.read("tracker/admin.env"));

  // Leadership also passes back from a tracker that is stopped cleanly.
  const third = start(0);
  await logged(third, "standing by");
  expect((await stop(second, "SIGTERM")).code).toBe(0);
  expect((await cluster.howdah("streaming", IN_OUT, "-mapper", "cat")).code).toBe(0);
  expect([box.read("out/part-00000"), timesLogged(third, "ready")]).toEqual(["a\t\nb\t\n", 1]);
});

test("a leader that is paused inside an open transaction is replaced, and can then neither write nor launch", async () => {
  const { cluster, database, relay, first, second, urls } = await startPair();
  const { box, jobs, token } = cluster;
  const finish = await beginWork(cluster);
  relay.onSend = (bytes) => {
    if (!bytes.includes('insert into "attempts"')) return;
    first.child.kill("SIGSTOP");
    relay.onSend = () => {};
  };
  const { id } = await jobs.submit(await cluster.script("echo ran >> runs"));
  const openTransactions = async () =>
    (
      await database.query(
        "select 1 from pg_stat_activity where datname = current_database() and state = 'idle in transaction' and query like '%attempts%'",
      )
    ).length;
  await expect.poll(openTransactions).toBe(1);
  const stale = connect({ url: urls[0], token, patienceMs: 0 })
    .queues.stop("default")
    .then(
      () => "stopped",
      () => "refused",
    );

  await logged(second, '"ready"');
  expect((await jobs.wait(id)).state).toBe("SUCCEEDED");
  first.child.kill("SIGCONT");
  await logged(first, "standing by");
  await finish();
  expect([box.read("runs"), (await jobs.attempts(id)).length, await stale]).toEqual(["ran\n", 1, "refused"]);
  expect(
    await database.query("select epoch::int, (select count(*)::int from queues) as stopped from cluster"),
  ).toEqual([{ epoch: 2, stopped: 0 }]);
  expect(timesLogged(first, "ready")).toBe(1);
});

test("an outage of the database delays work and loses none, and a leader that alone is cut off lets its workers go", async () => {
  const { cluster, relay, first, second } = await startPair();
  const { box, jobs } = cluster;
  const finish = await beginWork(cluster);
  await postgres.stop();
  const submitting = cluster
    .script("echo ran >> runs")
    .then((spec) => connect({ url: cluster.url, token: cluster.token, patienceMs: 100_000 }).jobs.submit(spec));
  const finishing = finish();
  await logged(first, "no longer leads");
  relay.isDown = true;
  await postgres.start();
  await finishing;
  expect((await jobs.wait((await submitting).id)).state).toBe("SUCCEEDED");
  expect([box.read("runs"), (await jobs.list()).length, timesLogged(second, "ready")]).toEqual(["ran\n", 2, 1]);
});

test("the history that release 0.1.0 stored loses its secrets on PostgreSQL too", async () => {
  const cluster = storedByRelease();
  const { url } = await postgres.database();
  const secretsInDump = () => secretsIn(execFileSync(join(postgres.bin, "pg_dump"), [url], { encoding: "utf8" }));
  expect(await cluster.box.howdah("tracker", "copy", "--dir", "tracker", "--db", url)).toMatchObject({ code: 0 });
  expect(secretsInDump()).not.toEqual([]);
  cluster.trackerArgs = ["--db", url];
  await cluster.startTracker();
  expect([secretsInDump(), await cluster.jobs.list()]).toMatchObject([[], [{ name: "load [hidden]" }]]);
});

test("one command copies an SQLite tracker, whose work goes on, and a dump of the copy can be restored", async () => {
  const cluster = await startCluster();
  const database = await postgres.database();
  const restored = await postgres.database();
  const { box } = cluster;
  box.write({ data: "staged\n" });
  const alice = await cluster.addUser("alice");
  const ended = await cluster.run(cluster.script("echo result; exit 3"), cluster.admin, { key: "once" });
  const finish = await beginWork(cluster);
  const waiting = await cluster.jobs.submit(
    await cluster.script("cat data", { files: ["data"], after: [(await cluster.jobs.list())[0].id] }),
  );
  const copy = () => box.howdah("tracker", "copy", "--dir", "tracker", "--db", database.url);
  expect((await copy()).stderr).toContain("in use by another tracker");
  await stop(cluster.tracker, "SIGTERM");
  expect(await copy()).toMatchObject({ code: 0, stderr: expect.stringContaining("Copied 3 jobs.") });
  expect((await copy()).stderr).toContain("has a tracker's state already");

  execFileSync(join(postgres.bin, "pg_dump"), ["--format=custom", "--file", box.path("backup"), database.url]);
  execFileSync(join(postgres.bin, "pg_restore"), ["--no-owner", "--dbname", restored.url, box.path("backup")]);
  const before = readEnvFile(box.path("tracker/admin.env"));
  cluster.trackerArgs = ["--db", restored.url];
  await cluster.startTracker();
  expect({ url: cluster.url, token: cluster.token }).toEqual(before);
  await finish();
  expect(await cluster.jobs.get(ended.id)).toEqual(ended);
  expect(await textOf(cluster.jobs.logs(ended.id))).toBe("result\n");
  expect((await alice.users.me()).name).toBe("alice");
  await cluster.jobs.wait(waiting.id);
  expect(await textOf(cluster.jobs.logs(waiting.id))).toBe("staged\n");

  const startOther = (url) =>
    box.howdah("tracker", "start", "--dir", "other", "--listen", "127.0.0.1:0", "--db", url);
  expect((await startOther(restored.url)).stderr).toContain(
    "secret key is not the one that belongs with this database",
  );
  cpSync(box.path("tracker/keys/secret"), box.path("other/keys/secret"));
  await stop(cluster.tracker, "SIGTERM");
  expect((await startOther(restored.url)).stderr).toContain("certificate authority is not the one that belongs");
  const { code, stderr } = await startOther(`${restored.url.replace("@", ":hunter2@")}x`);
  expect([code, stderr.includes("hunter2")]).toEqual([1, false]);
  expect(stderr).toMatch(/cannot be used: database "\w+" does not exist/);
});

test.for(["tracker backup", "pg_dump"])("a database that is restored from %s repeats no command", async (tool) => {
  const database = await postgres.database();
  const restored = await postgres.database();
  const cluster = await startCluster({ trackerArgs: ["--db", database.url] });
  const { box } = cluster;
  const staged = randomBytes(2_500_000);
  box.write({ data: staged });
  const before = await cluster.run(cluster.script("wc -c < data", { files: ["data"] }));
  await cluster.admin.workers.drain("ada");
  const waiting = await cluster.jobs.submit(await cluster.script(`echo ran >> ${box.path("runs")}`));
  if (tool === "pg_dump") {
    execFileSync(join(postgres.bin, "pg_dump"), ["--format=custom", "--file", box.path("backup"), database.url]);
    execFileSync(join(postgres.bin, "pg_restore"), ["--no-owner", "--dbname", restored.url, box.path("backup")]);
  } else {
    const backUp = (...args) => box.howdah("tracker", "backup", "--dir", "tracker", "backup", ...args);
    box.write({ "other/secret": "another cluster's" });
    expect((await backUp("--db", database.url, "--keys", "other")).stderr).toContain("not the one that belongs");
    expect((await backUp("--db", restored.url)).stderr).toContain("has no tracker's state");
    expect(await backUp("--db", database.url)).toMatchObject({ code: 0 });
    expect(await box.howdah("tracker", "copy", "--dir", "backup", "--db", restored.url)).toMatchObject({ code: 0 });
  }
  await cluster.admin.workers.resume("ada");
  await cluster.jobs.wait(waiting.id);
  const lost = await cluster.run(cluster.script("true"));
  await Promise.all([stop(cluster.tracker), stop(cluster.workers.ada)]);

  rmSync(join(box.root, "state"), { recursive: true });
  cluster.trackerArgs = ["--db", restored.url];
  await cluster.startTracker();
  await cluster.startWorker("bo");
  expect((await cluster.jobs.wait(waiting.id)).failures).toMatchObject([{ failure: { code: "TRACKER_RESTORED" } }]);
  expect([box.read("runs"), await textOf(cluster.jobs.logs(before.id))]).toEqual(["ran\n", "2500000\n"]);
  expect((await cluster.run(cluster.script("true"))).id).not.toBe(lost.id);
  const [{ hash }] = await restored.query(
    "select encode(sha256(string_agg(bytes, '' order by piece)), 'hex') as hash from staged",
  );
  expect(hash).toBe(sha256(staged));
});

test("a submission whose commit loses its answer makes one job", async () => {
  const database = await postgres.database();
  const relay = await startRelay(postgres.port);
  const cluster = await startCluster({ trackerArgs: ["--db", database.through(relay.port)] });
  let stage = "waiting";
  relay.onSend = (bytes, client) => {
    if (stage === "waiting" && bytes.includes('insert into "jobs"')) stage = client;
    if (stage !== client || !bytes.includes("commit")) return;
    stage = "cut";
    client.write = () => client.destroy();
  };
  expect((await cluster.run(cluster.script("echo ran >> runs"))).state).toBe("SUCCEEDED");
  expect([stage, cluster.box.read("runs"), await database.query("select serial from jobs")]).toEqual([
    "cut",
    "ran\n",
    [{ serial: 1 }],
  ]);
});
