import { expect, test } from "vitest";
import { readEnvFile } from "../../src/system/env-file.ts";
import { confirm, rowsOf, shows, useBrowser } from "../support/browser.js";
import { gated, logged, stop, TestCluster } from "../support/cluster.js";
import { startPostgres } from "../support/postgres.js";
import { HOWDAH, IN_OUT } from "../support/sandbox.js";
import { freePort, untilFileEnds } from "../support/servers.js";

const open = useBrowser();
const atEnd = untilFileEnds();

test("on PostgreSQL, any tracker serves the page, which follows the leader through a take-over", async () => {
  const database = await (await startPostgres(atEnd)).database();
  const cluster = new TestCluster();
  const { box } = cluster;
  const urls = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const start = (index) => {
    const places = ["--dir", ["tracker", "second"][index], "--keys", "keys", "--config", "settings.yaml"];
    const addresses = ["--listen", new URL(urls[index]).host, "--peer", urls[1 - index]];
    return box.spawn([...HOWDAH, "tracker", "start", ...places, ...addresses], { HOWDAH_DB: database.url });
  };
  const first = start(0);
  await expect.poll(() => box.has("tracker/admin.env") || first.stderr).toBe(true);
  await Promise.all([logged(start(1), "standing by"), cluster.startWorker("ada")]);
  Object.assign(cluster, readEnvFile(box.path("tracker/admin.env")));
  const admin = cluster.as(cluster.token);
  cluster.admin = admin;
  box.write({ in: "hot\tvalue\n".repeat(1000) });
  const counted = await cluster.run(cluster.streaming(IN_OUT, "-mapper", "cat", "-numReduceTasks", "2"));
  const job = await admin.jobs.submit(await cluster.script(gated(box), { name: "Slow 50% Émile", graceMs: 0 }));
  await cluster.started();

  // The link names the leader. Opened at the other tracker, it works as well.
  const link = (await cluster.howdah("ui", counted.id)).stdout.trim();
  expect(new URL(link).origin).toBe(urls[0]);
  const fromStandby = await open(link.replace(urls[0], urls[1]), {}, urls);
  await shows(fromStandby, /\d attempts on 1 worker/);
  await shows(fromStandby.getByRole("table", { name: "Hot keys" }), /hot\s+\d\s+≥ 1,000/);

  const page = await open((await cluster.howdah("ui")).stdout.trim(), {}, urls);
  await page.getByRole("searchbox").fill("sLOW 50% Émile");
  await expect.poll(() => rowsOf(page, "Jobs")).toEqual([job.name]);
  await page.getByRole("link", { name: job.name }).click();
  await shows(page, "1 attempt on 1 worker");
  await stop(first, "SIGTERM");
  await expect.poll(() => admin.workers.list().then(([{ state }]) => state)).toBe("ACTIVE");
  await confirm(page, "Kill");
  await shows(page, "Killed by admin");
  await expect.poll(() => page.getByRole("alert").count()).toBe(0);
});
