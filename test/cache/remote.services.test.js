import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { archiveOf, FILE } from "../support/archives.js";
import { startCluster, textOf } from "../support/cluster.js";
import { startMinio } from "../support/minio.js";
import { sha256 } from "../support/origin.js";
import { treeOf } from "../support/processes.js";
import { remotePlace } from "../support/remote.js";
import { untilFileEnds } from "../support/servers.js";
import { randomFrom } from "../support/soak.js";

/** The number of jobs for each store. STORM=1000 makes a much longer run. */
const KILLS = Number(process.env.STORM ?? 24);
const USERS = 3;
const VERSIONS = 4;

const atEnd = untilFileEnds();
let minio;
beforeAll(async () => void (minio = await startMinio(atEnd)));

describe.for(["s3", "hdfs"])("from %s", (kind) => {
  test(
    "a kill closes its download, a storm of them leaves the cache whole, and each job sees the source as it is",
    { timeout: 120_000 + 2000 * KILLS },
    async () => {
      const cluster = await startCluster({ slots: 8, workerArgs: ["--cache-size", "4M"] });
      const { jobs, admin, box } = cluster;
      const data = randomBytes(800_000);
      const sources = Array.from({ length: VERSIONS }, (_, version) => [
        [`${version}.bin`, data],
        [`${version}.tar`, archiveOf("tar", [["inner", FILE, data.toString("latin1")]])],
      ]).flat();
      const place = await remotePlace(kind, minio, box, Object.fromEntries(sources));
      for (const [name, value] of Object.entries(place.env)) vi.stubEnv(name, value);
      onTestFinished(() => vi.unstubAllEnvs());
      const ships = (name) => ({ [name.endsWith("tar") ? "archives" : "files"]: [`${place.root}/${name}#data`] });
      const hashOf = async (name) => {
        const job = await cluster.run(
          cluster.script(`sha256sum < ${name.endsWith("tar") ? "data/inner" : "data"}`, ships(name)),
        );
        expect(job).toMatchObject({ state: "SUCCEEDED", failures: [] });
        return (await textOf(jobs.logs(job.id))).slice(0, 64);
      };
      const fetchers = () =>
        treeOf(cluster.workers.ada.child.pid).filter(({ command }) => command.includes("fetcher"));

      // The server sends nothing more, so only the kill can end the stream.
      place.onRead(() => ({ holdAfter: 70_000 }));
      const held = await jobs.submit(await cluster.script("true", ships("0.bin")));
      await expect.poll(() => place.streams.size).toBe(1);
      const killedAtMs = performance.now();
      await Promise.all([
        jobs.kill(held.id),
        vi.waitUntil(() => place.streams.size === 0, { interval: 2, timeout: 20_000 }),
      ]);
      console.log(`${kind}: the stream closed ${Math.round(performance.now() - killedAtMs)} ms after the kill`);

      place.onRead(() => ({ pauseMs: 40 }));
      const random = randomFrom();
      let kills = 0;
      const storm = async () => {
        while (kills < KILLS) {
          const [name] = sources[random(sources.length)];
          if (random(6) === 0) expect(await hashOf(name)).toBe(sha256(data));
          const { id } = await jobs.submit(
            await cluster.script("exec sleep 600", { ...ships(name), array: "1-2" }),
          );
          // Half of the jobs are killed at a random moment, and half only once their download is under way.
          if (random(2) === 0)
            await vi.waitUntil(() => place.streams.size > 0, { interval: 10, timeout: 2000 }).catch(() => {});
          await sleep(random(300));
          expect(await jobs.kill(id, { waitMs: 30_000 })).toBe("KILLED");
          kills++;
        }
      };
      await Promise.all(Array.from({ length: USERS }, storm));
      await expect
        .poll(async () =>
          (await admin.cache.list()).filter(({ state, holders }) => state !== "LOCALIZED" || holders.length > 0),
        )
        .toEqual([]);
      await expect.poll(() => [place.streams.size, fetchers()]).toEqual([0, []]);
      expect(await admin.cache.check()).toMatchObject([{ problems: [] }]);
      await expect
        .poll(async () => (await cluster.metrics())['cache_cancellations_total{worker="ada"}'])
        .toBeGreaterThan(0);
      expect((await cluster.metrics())['cache_failures_total{worker="ada"}']).toBe(0);

      let reads = 0;
      await hashOf("0.bin");
      place.onRead(() => ({ number: reads++ }));
      expect([await hashOf("0.bin"), reads]).toEqual([sha256(data), 0]);
      await place.write({ "0.bin": "changed" });
      expect(await hashOf("0.bin")).toBe(sha256("changed"));
    },
  );
});
