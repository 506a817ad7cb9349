// Times the web page in Chromium, with 100,000 jobs in history and a job of 100,000 tasks: `node bench/page.js`.
// Both are copies of one real job's rows, made in the database while the tracker is down.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import Database from "libsql";
import { chromium } from "playwright-core";

const JOBS = 100_000;
const TASKS = 100_000;
const WORKERS = 25;
const SLOTS = 8;
const ROUNDS = 5;
const HOWDAH = fileURLToPath(new URL("../dist/bin/howdah.js", import.meta.url));

const folder = mkdtempSync(join(tmpdir(), "howdah-page-"));
const { HOWDAH_TRACKER: _tracker, HOWDAH_TOKEN: _token, ...inherited } = process.env;
const env = { ...inherited, XDG_CONFIG_HOME: folder };
const howdah = (...args) =>
  execFileSync(process.execPath, [HOWDAH, ...args], { env, cwd: folder, stdio: "pipe" }).toString();

async function withCluster(work) {
  const access = join(folder, "cluster/admin.env");
  rmSync(access, { force: true });
  const up = spawn(process.execPath, [HOWDAH, "up", "--dir", join(folder, "cluster"), "--listen", "127.0.0.1:0"], {
    env,
    stdio: "ignore",
  });
  const gone = once(up, "exit");
  try {
    while (!existsSync(access) && up.exitCode === null) await sleep(50);
    howdah("login", access);
    return await work();
  } finally {
    up.kill();
    await gone;
  }
}

/** Copies a job's row until there are JOBS jobs, and its first attempt's row until the job has TASKS attempts. */
function multiply(job) {
  const file = readdirSync(folder, { recursive: true }).find((name) => /\.(db|sqlite)$/.test(name));
  const db = new Database(join(folder, file));
  const copy = (table, from, to, changes, where) => {
    const columns = db.prepare(`select name from pragma_table_info('${table}')`).all();
    db.exec(`with recursive counted (n) as (select ${from} union all select n + 1 from counted where n < ${to})
      insert into ${table} select ${columns.map(({ name }) => changes[name] ?? name).join()} from counted, ${table} where ${where}`);
  };
  const stem = job.replace(/^job|\d+$/g, "");
  const jobChanges = {
    serial: "n",
    name: "'report ' || (n % 977) || ' of day ' || n",
    submission: "null",
    status: `replace(status, '${job}', printf('job${stem}%04d', n))`,
  };
  copy("jobs", 2, JOBS, jobChanges, "serial = 1");
  const lanes = WORKERS * SLOTS;
  const turnMs = 6000;
  const start = `started_at + 1000 + (n / ${lanes}) * ${turnMs} + (n % ${lanes}) * 5`;
  const attemptChanges = {
    number: "n",
    task: "n",
    id: `printf('attempt${stem}0001_m_%06d_0', n)`,
    worker: `'node-' || (n % ${WORKERS})`,
    started_at: start,
    finished_at: `${start} + 4000 + (n * 7919) % 2000`,
    standing: "case when n % 997 = 0 then 'failed' else 'won' end",
  };
  copy("attempts", 1, TASKS - 1, attemptChanges, "job = 1 and number = 0");
  db.exec(`update cluster set last_job = ${JOBS};
    update jobs set finished_at = (select max(finished_at) from attempts) where serial = 1`);
  db.close();
}

async function measure(job) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
  try {
    const page = await browser.newPage();
    const link = howdah("ui").trim();
    await page.goto(link);
    await page.getByText("Sign out").waitFor();
    const report = async (name, round) => {
      const times = [];
      for (let count = 0; count < ROUNDS; count++) times.push(await round());
      console.log(`${name}: ${Math.round(times.toSorted((a, b) => a - b)[ROUNDS >> 1])} ms`);
    };
    const opening = (path, text) => async () => {
      await page.goto(new URL(path, link).href, { waitUntil: "commit" });
      const isShown = (pattern) =>
        new RegExp(pattern).test(document.querySelector("main")?.textContent) && performance.now();
      return (await page.waitForFunction(isShown, text.source)).jsonValue();
    };
    const pressing = (key) => () =>
      page.locator("canvas").evaluate(async (canvas, pressed) => {
        const startMs = performance.now();
        canvas.dispatchEvent(new KeyboardEvent("keydown", { key: pressed, bubbles: true }));
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        return performance.now() - startMs;
      }, key);

    await report("Open the list", opening("/", /of day 100000/));
    await report("Open a search that finds one old job", opening("/?search=day+10001+231", /of day 10001/));
    await report("Open a search that finds nothing", opening("/?search=nowhere", /No job matches/));
    await report("Open the slowest attempts", opening(`/jobs/${job}?tab=attempts&order=slowest`, /of 100,000/));
    await report("Open the job, to its first attempts", opening(`/jobs/${job}`, /attempts on/));
    await report(
      "Open the job, to all of its attempts",
      opening(`/jobs/${job}`, /100,000 attempts on \d+ workers(?!,)/),
    );
    await report("Redraw the whole timeline", pressing("ArrowDown"));
    await report("Zoom in", pressing("+"));
  } finally {
    await browser.close();
  }
}

try {
  const job = await withCluster(() => {
    howdah("exec", "--name", "the large one", "--", "true");
    return JSON.parse(howdah("job", "list", "--json"))[0].id;
  });
  multiply(job);
  await withCluster(() => measure(job));
} finally {
  rmSync(folder, { recursive: true, force: true });
}
