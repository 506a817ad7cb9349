import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { archiveOf, FILE } from "../support/archives.js";
import { startCluster } from "../support/cluster.js";
import { sha256, startOrigin } from "../support/origin.js";
import { treeOf } from "../support/processes.js";
import { IS_SHORT, randomFrom } from "../support/soak.js";

const KILLS = IS_SHORT ? 600 : 10_000;
const USERS = 5;
const IDLE_SECONDS = IS_SHORT ? 10 : 30;
const TICKS_PER_SECOND = 100;

/** Each file takes a few hundred milliseconds to arrive, and an archive is unpacked meanwhile. */
function sources() {
  return ["bin", "tar.gz", "zip", "tar"].map((kind) => {
    const pieces = Array.from({ length: 40 }, (_, index) => [
      `part/${10 + index}`,
      FILE,
      randomBytes(20_000).toString("latin1"),
    ]);
    const contents = Buffer.from(pieces.map(([, , text]) => text).join(""), "latin1");
    return {
      name: `data.${kind}`,
      isArchive: kind !== "bin",
      hash: sha256(contents),
      body: kind === "bin" ? contents : archiveOf(kind, pieces),
      pieceBytes: 40_000,
      pauseMs: 12,
    };
  });
}

const cpuTicksOf = (pid) =>
  readFileSync(`/proc/${pid}/stat`, "utf8")
    .split(") ")[1]
    .split(" ")
    .slice(11, 13)
    .reduce((sum, ticks) => sum + Number(ticks), 0);
const descriptorsOf = (pid) =>
  readdirSync(`/proc/${pid}/fd`)
    .map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`).replace(/:\[\d+\]/, ""))
    .toSorted();
const childrenOf = (pid) =>
  treeOf(pid)
    .slice(1)
    .map(({ command }) => command.split("/").at(-1))
    .toSorted();

test("a storm of kills in mid-download leaves a worker whole, idle and on time", async () => {
  const files = sources();
  const origin = await startOrigin(Object.fromEntries(files.map((file) => [file.name, file])));
  const cluster = await startCluster({ slots: 16, workerArgs: ["--cache-size", "6M"] });
  const { jobs, admin, box } = cluster;
  const { pid } = cluster.workers.ada.child;
  const before = {
    children: childrenOf(pid),
    sockets: descriptorsOf(pid).filter((kind) => kind === "socket").length,
  };
  const random = randomFrom();
  const tally = { killed: 0, killedWaiting: 0, survived: 0 };

  async function runOne() {
    const { name, isArchive, hash } = files[random(files.length)];
    // Few enough versions for jobs to meet on one, and far too many for the cache to hold.
    const shipped = {
      [isArchive ? "archives" : "files"]: [`${origin.url(name)}?v=${random(12)}#data`],
      array: `1-${1 + random(4)}`,
    };
    if (random(6) === 0) {
      const job = await cluster.run(
        cluster.script(`test "$(cat ${isArchive ? "data/part/*" : "data"} | sha256sum)" = "${hash}  -"`, shipped),
      );
      expect(job).toMatchObject({ state: "SUCCEEDED", failures: [] });
      return void (tally.survived += job.maps.tasks);
    }
    const { id } = await jobs.submit(await cluster.script("echo started >&2; exec sleep 600", shipped));
    await sleep(random(600));
    expect(await jobs.kill(id, { waitMs: 30_000 })).toBe("KILLED");
    const attempts = await jobs.attempts(id);
    expect(attempts.filter(({ state }) => state !== "KILLED")).toEqual([]);
    tally.killed += attempts.length;
    tally.killedWaiting += attempts.filter(({ stderrBytes }) => stderrBytes === 0).length;
  }
  await Promise.all(
    Array.from({ length: USERS }, async () => {
      while (tally.killedWaiting < KILLS) await runOne();
    }),
  );

  await expect
    .poll(async () =>
      (await admin.cache.list()).filter(({ state, holders }) => state !== "LOCALIZED" || holders.length > 0),
    )
    .toEqual([]);
  expect(await admin.cache.check()).toMatchObject([{ problems: [] }]);
  const [run, ...otherRuns] = box.list("ada/cache/runs");
  expect([box.list(`ada/cache/runs/${run}`), otherRuns, box.list("ada/work")]).toEqual([["lock"], [], []]);
  await expect
    .poll(() => ({
      children: childrenOf(pid),
      sockets: descriptorsOf(pid).filter((kind) => kind === "socket").length,
    }))
    .toEqual(before);
  expect(origin.sockets.size).toBe(0);

  await sleep(10_000); // V8 collects its garbage once more when it finds itself idle.
  const ticksBefore = cpuTicksOf(pid);
  await sleep(1000 * IDLE_SECONDS);
  const idleShare = (cpuTicksOf(pid) - ticksBefore) / TICKS_PER_SECOND / IDLE_SECONDS;
  const metrics = await cluster.metrics();
  const of = (name) => metrics[`${name}{worker="ada"}`];
  const figures = {
    ...tally,
    cancellations: of("cache_cancellations_total"),
    evictions: of("cache_evictions_total"),
    idleShare,
    latestHeartbeatSeconds: of("worker_heartbeat_late_seconds"),
  };
  console.log(figures);
  expect(Math.min(figures.cancellations, figures.evictions, figures.survived)).toBeGreaterThan(KILLS / 100);
  expect([of("cache_failures_total"), cluster.workers.ada.stderr.match(/"joined"/g).length]).toEqual([0, 1]);
  expect(figures.idleShare).toBeLessThan(0.01);
  expect(figures.latestHeartbeatSeconds).toBeLessThan(0.25);
});
