import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { LINK_VERSION } from "../../src/protocol/worker-link.ts";
import { openSqlite } from "../../src/server/db/sqlite.ts";
import { logged, startCluster, stop, TestCluster } from "../support/cluster.js";
import { PROJECT } from "../support/sandbox.js";

const NEXT = LINK_VERSION + 1;
const mismatch = (worker, tracker) =>
  `The worker speaks version ${worker} of the link, and the tracker version ${tracker}.`;

/** Returns a wrapper that runs, in place of this release, a copy which speaks the next version of the link. */
function nextRelease(box) {
  for (const name of ["dist", "package.json"])
    cpSync(join(PROJECT, name), box.path(`next/${name}`), { recursive: true });
  symlinkSync(join(PROJECT, "node_modules"), box.path("next/node_modules"));
  for (const name of readdirSync(box.path("next/dist/lib"))) {
    const path = box.path(`next/dist/lib/${name}`);
    writeFileSync(path, readFileSync(path, "utf8").replace(/\bLINK_VERSION = \d+/, `LINK_VERSION = ${NEXT}`));
  }
  return ["sh", "-c", 'node=$1; shift 2; exec "$node" next/dist/bin/howdah.js "$@"', "sh"];
}

const refusalsBy = (cluster) => cluster.admin.audit({ action: "worker.join", result: "JOIN_REFUSED" });

test.for([
  { newer: "worker", said: mismatch(NEXT, LINK_VERSION) },
  { newer: "tracker", said: mismatch(LINK_VERSION, NEXT) },
])("when the $newer is newer, both sides name both versions", async ({ newer, said }) => {
  const cluster = new TestCluster();
  const wrappers = { [newer]: nextRelease(cluster.box) };
  await cluster.startTracker(wrappers.tracker);
  expect(await cluster.spawnWorker("ada", [], wrappers.worker).done).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`${said} [JOIN_REFUSED]\n  Run the same release of Howdah on both.`),
  });
  await logged(cluster.tracker, `"worker":"ada","reason":"${said}"`);
  await expect.poll(() => refusalsBy(cluster)).toMatchObject([{ target: "ada", detail: said }]);
  expect(await cluster.workerStates()).toEqual({});
});

test("a worker that an upgrade leaves behind says so, is recorded once, and rejoins if the upgrade is undone", async () => {
  const cluster = await startCluster();
  await stop(cluster.tracker);
  await cluster.startTracker(nextRelease(cluster.box));
  await logged(cluster.workers.ada, mismatch(LINK_VERSION, NEXT));
  await sleep(2000); // The worker tries again at least every 1.5 s.
  expect(await refusalsBy(cluster)).toMatchObject([{ target: "ada" }]);

  await cluster.restartTracker();
  expect((await cluster.run(cluster.script("true"))).state).toBe("SUCCEEDED");
});

test("logs that an earlier release left on a worker are said to wait for it, and are stored once it has rejoined", async () => {
  const cluster = await startCluster();
  const { box } = cluster;
  const { id } = await cluster.run(cluster.script("echo old"));
  const [attempt] = await cluster.jobs.attempts(id);
  await expect.poll(() => box.list("ada/logs")).toEqual([]);
  await stop(cluster.tracker);
  const database = openSqlite(box.path("tracker/state/tracker.db"));
  for (const table of ["logs", "log_totals"]) await database.deleteFrom(table).execute();
  await database.destroy();
  box.write({ [`ada/logs/${id}/stdout/${attempt.id}`]: "old\n" });
  const stdout = () => cluster.howdah("job", "logs", "--stdout", id);

  cluster.configure({ workerTimeout: "2s" });
  await cluster.startTracker(nextRelease(box));
  await logged(cluster.tracker, "a worker was refused");
  await expect.poll(() => cluster.workerStates()).toEqual({ ada: "LOST" });
  expect((await stdout()).stderr).toContain(`until the worker ada has rejoined. ${mismatch(LINK_VERSION, NEXT)}`);

  await stop(cluster.workers.ada);
  await cluster.restartTracker();
  await cluster.startWorker("ada");
  await stop(cluster.workers.ada, "SIGTERM");
  expect(await stdout()).toMatchObject({ code: 0, stdout: "old\n" });
});
