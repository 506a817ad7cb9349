// Twenty minutes of mixed jobs from several users, in rounds. After each round the cluster is left to forget its jobs,
// and whatever it still holds then is compared with what it held before. It needs Linux.

import { renameSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import { expect, test, vi } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { holdingsOf, memoryOf, PROBED, sizesIn, sum } from "../support/footprint.js";
import { mixedJobs } from "../support/mixed-jobs.js";
import { IS_SHORT, randomFrom } from "../support/soak.js";

const MiB = 2 ** 20;
const [ROUNDS, WARM_UP_ROUNDS, ROUND_MS] = IS_SHORT ? [3, 1, 5000] : [10, 3, 120_000];
/** The time between the starts of one user's workloads. */
const PACE_MS = IS_SHORT ? 0 : 2500;
const USERS = ["ann", "ben", "cat", "dan"];
const WORKERS = ["ada", "bo"];
const CACHE_BYTES = MiB;
/** How much memory may grow after the warm-up. In a short run V8 is still compiling. */
const MOST_GROWTH = {
  liveBytes: IS_SHORT ? 4 * MiB : 1.5 * MiB,
  nativeBytes: IS_SHORT ? 24 * MiB : 12 * MiB,
  residentBytes: 48 * MiB, // V8 grows and shrinks its young generation by 32 MiB as it sees fit.
  helpersResidentBytes: IS_SHORT ? 32 * MiB : 16 * MiB,
  helpersDescriptors: 0,
  databaseBytes: IS_SHORT ? MiB : MiB / 2,
};

const settingsFor = (time) => ({
  queues: { default: {}, night: { weight: 2 } },
  keep: { history: time, audit: time, logs: time, stagedFiles: time },
});

const isComplaint = (line) => /^[^{]|"level":"(warn|error)"/.test(line) && !line.includes("this worker is root");

function rowsIn(path) {
  const database = new Database(path);
  try {
    const tables = database.prepare("select name from sqlite_master where type = 'table'").all();
    return Object.fromEntries(
      tables.map(({ name }) => [name, database.prepare(`select count(*) as count from ${name}`).get().count]),
    );
  } finally {
    database.close();
  }
}

test("memory, descriptors, processes and disk stay flat through mixed jobs from several users", async () => {
  const cluster = new TestCluster({
    settings: settingsFor("1s"),
    workerArgs: ["--shared-account", "--cache-size", `${CACHE_BYTES / MiB}M`],
  });
  const { box } = cluster;
  vi.stubEnv("XDG_CACHE_HOME", box.env.XDG_CACHE_HOME);
  await cluster.startTracker(PROBED);
  await Promise.all(WORKERS.map((name) => cluster.startWorker(name, [], PROBED)));
  const services = { tracker: cluster.tracker, ...cluster.workers };
  const users = await Promise.all(USERS.map((name) => cluster.addUser(name)));
  const workloads = await mixedJobs(cluster);
  const names = Object.keys(workloads);
  const done = Object.fromEntries(names.map((name) => [name, 0]));
  const randoms = users.map((_, index) => randomFrom(Number(process.env.SEED ?? 1) + index));

  async function keepFor(time) {
    // The tracker watches the file, and would complain of one that is half written.
    box.write({ "next.yaml": JSON.stringify({ version: 1, ...settingsFor(time) }) });
    renameSync(box.path("next.yaml"), box.path("settings.yaml"));
    expect((await cluster.http("POST", "/api/v1/settings/reload")).status).toBeLessThan(300);
  }

  async function work() {
    const endMs = performance.now() + ROUND_MS;
    const due = [...names]; // Every workload runs at least once in each round.
    await Promise.all(
      users.map(async ({ token }, index) => {
        const user = cluster.as(token);
        const random = randoms[index];
        while (due.length > 0 || performance.now() < endMs) {
          const name = due.pop() ?? names[random(names.length)];
          await Promise.all([workloads[name](user, random), sleep(random(2 * PACE_MS))]);
          done[name]++;
        }
        user.close();
      }),
    );
  }

  /** The counts that must return to exactly their values from before the first job. */
  const remains = () => ({
    ...Object.fromEntries(
      Object.entries(services).map(([name, run]) => {
        const { processes, descriptors } = holdingsOf(run);
        // The cache keeps its entries, and each user keeps an empty folder for staged files.
        const files = Object.keys(sizesIn(box.path(name))).filter(
          (path) => !/^(cache\/entries\/|state\/staged\/\w+$)/.test(path),
        );
        return [name, { processes, descriptors, files: files.toSorted() }];
      }),
    ),
    rows: rowsIn(box.path("tracker/state/tracker.db")),
    temporary: box.leftovers(),
  });

  async function measure(name) {
    const sizes = sizesIn(box.path(name));
    return {
      ...holdingsOf(services[name]),
      ...(await memoryOf(services[name])),
      diskBytes: sum(Object.values(sizes)),
      databaseBytes: sizes["state/tracker.db"] ?? 0,
    };
  }

  for (const client of [cluster.admin, ...users]) client.close();
  // By the time that the users' own records have gone, so have their connections.
  await expect.poll(() => remains().rows.audit, { interval: 250 }).toBe(0);
  const fresh = remains();
  const rounds = [];
  while (rounds.length < ROUNDS) {
    await keepFor("40s");
    await work();
    await keepFor("1s");
    await expect.poll(remains, { interval: 250 }).toEqual(fresh);
    rounds.push(
      Object.fromEntries(await Promise.all(Object.keys(services).map(async (name) => [name, await measure(name)]))),
    );
  }

  const metrics = await cluster.metrics();
  console.log({ jobs: metrics.jobs_submitted_total, ...done });
  for (const name of Object.keys(services)) {
    const series = rounds.map((round) => round[name]);
    console.log(name);
    console.table(series);
    const before = series.slice(0, WARM_UP_ROUNDS);
    const after = series.slice(-2);
    for (const [figure, most] of Object.entries(MOST_GROWTH)) {
      const [start, end] = [before, after].map((part) => part.map((sample) => sample[figure]));
      expect.soft(Math.min(...end) - Math.max(...start), `growth of ${name}'s ${figure}`).toBeLessThanOrEqual(most);
    }
    // SQLite starts its journal again at 1,000 pages.
    for (const { diskBytes, databaseBytes } of series)
      expect
        .soft(diskBytes - databaseBytes, `${name}'s disk`)
        .toBeLessThan(name === "tracker" ? 5 * MiB : CACHE_BYTES);
    expect.soft(services[name].stderr.split("\n").filter(isComplaint)).toEqual([]);
  }
  expect(sum(WORKERS.map((name) => metrics[`cache_evictions_total{worker="${name}"}`]))).toBeGreaterThan(0);
  expect(await cluster.as(cluster.token).cache.check()).toMatchObject(WORKERS.map(() => ({ problems: [] })));
});
