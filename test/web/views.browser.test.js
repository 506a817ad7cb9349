// Every view, on one cluster that has a job of each kind and in each state.

import { once } from "node:events";
import { createServer } from "node:http";
import { typescriptJob } from "howdah";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import {
  card,
  coloursOfTimeline,
  linkFor,
  PHONE,
  rowsOf,
  shows,
  useBrowser,
  violationsOn,
} from "../support/browser.js";
import { gated, startCluster } from "../support/cluster.js";
import { defines, executable, sandbox } from "../support/sandbox.js";

const MARKUP = `<img src=x onerror="window.ran=1"></script><b>`;
const clicks = Array.from({ length: 30_000 }, (_, n) => `${n % 2 ? MARKUP : `page${n}`}\t${n}\n`).join("");

const POOL = {
  name: "batch",
  kind: "slurm",
  minWorkers: 0,
  maxWorkers: 20,
  workers: { queued: 4, starting: 0, active: 3, leaving: 0 },
  workerResources: { cpus: 8 },
  waitingFor: null,
  problem: "No such partition.",
  retryAt: null,
};

const open = useBrowser();
const cleanUps = [];
const jobs = {};
let cluster;

beforeAll(async () => {
  const box = sandbox(
    {
      "in/a": clicks,
      "in/b": clicks,
      markup: `${MARKUP}\n`,
      // The first attempt of the second map fails. The others outlast a reduce's start, so that it has to wait.
      "map.sh": executable(`#!/bin/sh
        echo "reporter:counter:Mine,$(cat "$WORK/markup"),7" >&2
        case $mapreduce_task_id/$mapreduce_task_attempt_id in *1/*_0) sleep 0.2; exit 3;; *1/*) sleep 1;; esac
        cat`),
      "steps.ts": `import { definePipeline } from "howdah";
        export default definePipeline((pipeline) => {
          const copy = pipeline.streaming("copy", ["-mapper", "cat", "-numReduceTasks", "0"]);
          const check = pipeline.streaming("check", ["-D", "mapreduce.map.maxattempts=1", "-mapper", "sh -c 'echo no good >&2; exit 9'"], { input: copy });
          return pipeline.streaming("last", ["-mapper", "cat"], { input: check });
        });`,
    },
    "work",
    (cleanUp) => cleanUps.push(cleanUp),
  );
  // This server sends one file slowly, and never finishes the other.
  const origin = createServer(({ url, method }, response) => {
    response.writeHead(200, { "content-length": 2000, etag: '"1"' });
    if (method === "HEAD") return void response.end();
    response.write(Buffer.alloc(1000));
    if (url === "/slow.bin") setTimeout(() => response.end(Buffer.alloc(1000)), 400);
  });
  await once(origin.listen(0, "127.0.0.1"), "listening");
  cleanUps.push(() => origin.close().closeAllConnections());
  const site = `http://127.0.0.1:${origin.address().port}`;
  const settings = { queues: { default: {}, lab: { weight: 2, maximum: { cpus: 1 } } } };
  cluster = await startCluster({
    box,
    settings,
    workers: 2,
    slots: 3,
    workerArgs: ["--rack", "east", "--cache-stall", "10m"],
  });

  const skewed = cluster.streaming(
    defines({ "mapreduce.job.name": MARKUP, "my.api.key": "hunter2-of-the-job" }),
    [
      "-files",
      `map.sh,${site}/slow.bin`,
      "-input",
      "in",
      "-output",
      "out",
      "-mapper",
      "map.sh",
      "-numReduceTasks",
      "3",
    ],
    ["-cmdenv", `WORK=${box.dir}`],
  );
  jobs.skewed = await cluster.run(skewed);
  jobs.pipeline = await cluster.run(
    typescriptJob(box.path("steps.ts"), {
      input: [box.path("markup")],
      output: box.path("steps"),
      name: "nightly",
    }),
  );
  jobs.failed = await cluster.run(cluster.script("cat markup >&2; exit 4", { name: "broken 100%" }));
  const submit = async (...args) => cluster.jobs.submit(await cluster.script(...args));
  jobs.running = await submit(`test $HOWDAH_TASK_INDEX = 1 || { ${gated(box)}; }`, {
    name: "Sweep",
    array: "1-4",
    queue: "lab",
  });
  jobs.waiting = await submit("true", { name: "on GPUs", gpus: 2 });
  jobs.downloading = await submit("true", { name: "scores", files: [`${site}/stuck.bin`] });
  await vi.waitUntil(() => box.has("started"), { timeout: 30_000 });
}, 120_000);

afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

const visit = async (path, options) => open(await linkFor(cluster, cluster.admin, path), options);
const tab = (page, name) => page.getByRole("navigation").getByRole("link", { name, exact: true }).click();

test("jobs are searched and filtered, and the address holds the result", async () => {
  const page = await visit("/");
  const listed = () => expect.poll(() => rowsOf(page, "Jobs"));
  await listed().toHaveLength(9);
  await shows(page.getByRole("row", { name: "Sweep" }), /Running\s+25% · about \d+ (s|min) left/);

  await page.keyboard.press("/");
  await page.keyboard.type("NIGHTLY c");
  await listed().toEqual(["nightly/check", "nightly/copy"]);
  await page.getByRole("button", { name: "Failed" }).click();
  await listed().toEqual(["nightly/check"]);
  await page.reload();
  await listed().toEqual(["nightly/check"]);

  await page.getByRole("searchbox").fill("no such name");
  await page.getByRole("link", { name: "Show all jobs" }).click();
  await page.getByRole("button", { name: "Active" }).click();
  await page.getByRole("combobox", { name: "Queue" }).selectOption("lab");
  await listed().toEqual(["Sweep"]);
  await page.getByRole("link", { name: "Sweep" }).click();
  await shows(page, "1 of 4 tasks done · 1 running · 2 waiting");
  await page.goBack();
  await listed().toEqual(["Sweep"]);
});

test("a job shows its phases, its hot key, its counters and its settings, with all of its own words as text", async () => {
  const page = await visit(`/jobs/${jobs.skewed.id}`);
  await shows(card(page, "What slowed it down"), `the key ${JSON.stringify(MARKUP)} is at least`);
  expect(await page.getByRole("heading", { level: 1 }).innerText()).toBe(MARKUP);
  await shows(page.getByRole("table", { name: "Hot keys" }), "≥ 30,000");
  expect(await coloursOfTimeline(page)).toEqual(
    expect.arrayContaining(["wait", "download", "map", "reduce", "failed"]),
  );

  await tab(page, "Attempts");
  await page.getByRole("button", { name: "Failed" }).click();
  await expect.poll(() => rowsOf(page, "Attempts")).toEqual(["Map 1"]);
  await page.getByRole("link", { name: "Map 1", exact: true }).click();
  await shows(card(page, "The chosen attempt"), /downloading \d.*map \d[^]*exited with code 3/);
  await tab(page, "Counters");
  await shows(card(page, "Mine"), `${MARKUP}\n14`);
  await tab(page, "Settings");
  await shows(card(page, "Environment"), /my_api_key\s+Hidden/);
  await shows(card(page, "Program"), /mapper.command\s+map.sh/);
  expect(await page.content()).not.toContain("hunter2");
  expect(await page.evaluate(() => window.ran ?? document.querySelector("img, b"))).toBeNull();
});

test("the timeline is worked by keyboard and by pointer, and its address is kept", async () => {
  const page = await visit(`/jobs/${jobs.skewed.id}`);
  const canvas = page.getByRole("application");
  const params = () => new URL(page.url()).searchParams;
  await canvas.press("ArrowRight");
  const first = params().get("attempt");
  await shows(card(page, "Timeline"), first);
  await canvas.press("ArrowDown");
  expect(params().get("attempt")).not.toBe(first);
  await canvas.press("Escape");

  await canvas.dragTo(canvas, { sourcePosition: { x: 400, y: 40 }, targetPosition: { x: 600, y: 40 } });
  await expect.poll(() => Number(params().get("to")) - Number(params().get("from"))).toBeGreaterThan(0);
  await page.reload();
  await page.getByRole("button", { name: "Whole job" }).click();
  expect([...params().keys()]).toEqual([]);
});

test("a failed job opens on its cause, a failed pipeline on its step's, and a waiting job on why it waits", async () => {
  const page = await visit(`/jobs/${jobs.failed.id}`);
  const first = page.getByRole("region").first();
  await shows(first, /^Why it failed[^]*exited with code 4/);
  await shows(first, MARKUP);
  await shows(first, `howdah job replay ${jobs.failed.failures[0].attempt}`);
  await page.getByRole("link", { name: "Whole log" }).click();
  await shows(page.getByRole("log"), MARKUP);

  await page.goto(jobs.pipeline.trackingUrl);
  await shows(first, /^Why the step check failed[^]*no good/);
  await shows(
    card(page, "Steps"),
    /copy\s+Succeeded[^]*check\s+needs copy\s+Failed[^]*last\s+needs check\s+Did not start/,
  );
  await page.goto(jobs.waiting.trackingUrl);
  await shows(first, /^Why it waits\s+Each task needs 1 CPU and 2 GPUs/);
  await page.goto(jobs.downloading.trackingUrl);
  await shows(card(page, "What holds it up"), "stuck.bin");
  await expect.poll(() => coloursOfTimeline(page)).toContain("download");
});

test("queues, workers, the cache and the audit log show what the cluster is doing", async () => {
  const page = await visit("/queues");
  await shows(card(page, "lab"), /Used\s+17%\s+Fair share\s+17%[^]*Who waits\s+Sweep\s+admin · 2 tasks to go/);
  await tab(page, "Workers");
  await shows(page, /Slots in use\s+2\s+of 6/);
  await shows(card(page, "Racks"), /east\s+2 workers · 33% busy/);
  await tab(page, "Cache");
  await shows(card(page, "Downloads in progress"), /stuck\.bin[^]*1 task of #9/);
  await shows(page.getByRole("table", { name: "Entries" }), /slow\.bin\s+Private to admin\s+Ready/);
  await shows(page, /Hit rate\s+\d+%/);
  await tab(page, "Audit");
  await page.getByRole("searchbox", { name: "Target" }).fill(jobs.skewed.id);
  await expect.poll(() => rowsOf(page, "Audit records")).toHaveLength(1);
  await shows(page.getByRole("table"), /job\.submit\s+OK[^]*<img src=x/);
});

test("every view passes axe, in light and dark, and fits a phone", async () => {
  const ofJob = (name, query = "") => `/jobs/${jobs[name].id}${query}`;
  const views = [
    ["/", "Sweep"],
    [ofJob("skewed", `?attempt=${jobs.skewed.failures[0].attempt}`), /Hot key[^]*Attempts that failed/],
    [ofJob("skewed", "?tab=attempts"), "Reduce 2"],
    [ofJob("skewed", "?tab=counters"), "Mine"],
    [ofJob("skewed", "?tab=settings"), "Hidden"],
    [ofJob("failed", "?tab=logs"), "onerror"],
    [ofJob("pipeline"), "Did not start"],
    [ofJob("waiting"), "2 GPUs"],
    ["/queues", "Who waits"],
    ["/workers", /batch[^]*Failing\s+No such partition[^]*4 queued, 3 active[^]*2 workers/],
    ["/cache", "Arrived"],
    ["/audit?action=job.submit", "Sweep"],
    ["/jobs/job_1_0001", "There is no such job"],
  ];
  const page = await visit("/", { reducedMotion: "reduce" });
  await shows(page, "Sign out");
  // Real pools need a cluster manager, so this one answer is made up.
  await page.route("**/api/v1/pools", (route) => route.fulfill({ json: [POOL] }));
  const check = async (path) => {
    await page.setViewportSize({ width: 1280, height: 900 });
    await page.emulateMedia({ colorScheme: "light" });
    await page.locator("[data-theme=light]").waitFor();
    expect(await violationsOn(page), path).toEqual([]);
    await page.setViewportSize(PHONE.viewport);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.locator("[data-theme=dark]").waitFor();
    expect(
      await violationsOn(page, ["color-contrast", "target-size", "scrollable-region-focusable"]),
      path,
    ).toEqual([]);
    await expect
      .poll(() => page.evaluate(() => document.documentElement.scrollWidth - innerWidth), { message: path })
      .toBe(0);
  };
  for (const [path, text] of views) {
    // As the Back button would, since loading axe again costs more than running it.
    await page.evaluate((to) => {
      history.pushState(null, "", to);
      dispatchEvent(new PopStateEvent("popstate"));
    }, path);
    await shows(page, text);
    await check(path);
  }
  await page.getByRole("button", { name: "Sign out" }).click();
  await shows(page, "Or use your token");
  await check("signing in");
}, 300_000);
