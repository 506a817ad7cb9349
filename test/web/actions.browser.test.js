// Signing in, changing things, and what happens when the tracker goes away.

import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { card, confirm, linkFor, rowsOf, shows, useBrowser, violationsOn } from "../support/browser.js";
import { startCluster, stop } from "../support/cluster.js";
import { sandbox } from "../support/sandbox.js";

const open = useBrowser();
let [cluster, ann, ben, cleanUp] = [];

beforeAll(async () => {
  const box = sandbox({}, "work", (atEnd) => (cleanUp = atEnd));
  cluster = await startCluster({ box, workerArgs: ["--shared-account"] });
  ann = await cluster.addUser("ann");
  ben = await cluster.addUser("ben");
});
afterAll(() => cleanUp());

const until = (file) => `until test -e ${file}; do sleep 0.05; done`;
const submit = async (user, script, options) => user.jobs.submit(await cluster.script(script, options));
const buttons = (page) =>
  page
    .getByRole("main")
    .getByRole("button", { name: /^(Kill|Rerun|Drain|Stop|Prune)$/ })
    .allInnerTexts();

test("the link of `howdah ui` signs one browser in, and leaves no secret in the address", async () => {
  const { stdout } = await cluster.start(["ui"], ann).done;
  const page = await open(stdout.trim());
  await shows(page, /ann\s+Sign out[^]*No jobs that you may see/);
  expect(page.url()).toBe(`${cluster.url}/`);
  await page.getByRole("button", { name: "Use the dark theme" }).click();
  await page.reload();
  await shows(page, "Sign out");
  expect(await page.locator("html").getAttribute("data-theme")).toBe("dark");

  await page.getByRole("button", { name: "Sign out" }).click();
  await shows(page, "Or use your token");
  await page.goto(stdout.trim());
  await shows(page.getByRole("alert"), "This link has been used, or has expired.");
});

test("a tracking URL asks for a token and then shows its job, until the token is revoked", async () => {
  const job = await cluster.run(cluster.script("true", { name: "hers" }), ann);
  const { id, token } = await cluster.admin.tokens.issue("ann");
  const page = await open(job.trackingUrl);
  const signIn = async (text) => {
    await page.getByLabel("Or use your token").fill(text);
    await page.keyboard.press("Enter");
  };
  await signIn("hwd_wrong");
  await shows(page.getByRole("alert"), "The token is not valid");
  await signIn(token);
  await shows(page, /hers\s+Succeeded/);
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain(token);
  await cluster.admin.tokens.revoke(id);
  await shows(page.getByRole("alert"), "The sign-in has ended.");
});

test("a user sees only the jobs, and is offered only the actions, that the lists allow", async () => {
  const hidden = await submit(ann, "true", { name: "secret plan", gpus: 1 });
  const shared = await submit(ann, "true", { name: "shared", gpus: 1, view: ["ben"] });
  const page = await open(await linkFor(cluster, ben));
  await expect.poll(() => rowsOf(page, "Jobs")).toEqual(["shared"]);
  expect(await page.getByRole("navigation").innerText()).not.toContain("Audit");
  for (const [path, text] of [
    [`/jobs/${hidden.id}`, "You may not see this job"],
    [`/jobs/${shared.id}`, "Each task needs"],
    ["/queues", /shared[^]*1 more job, not shown/],
    ["/workers", "On time"],
    ["/cache", "Nothing is cached"],
    ["/audit", "The audit log is for administrators"],
  ]) {
    await page.goto(cluster.url + path);
    await shows(page, text);
    expect([await buttons(page), (await page.content()).includes("secret plan")], path).toEqual([[], false]);
  }
  for (const { id } of [hidden, shared]) await ann.jobs.kill(id);
});

test("an owner changes a job's priority, kills it, and runs what is left of it again", async () => {
  const script = `test $HOWDAH_TASK_INDEX = 1 || ${until("again")}; echo $HOWDAH_TASK_INDEX >> ran`;
  const job = await submit(ann, script, { array: "1-2", graceMs: 0 });
  const page = await open(await linkFor(cluster, ann, `/jobs/${job.id}`));
  await shows(page, "1 of 2 tasks done · 1 running");
  await page.getByRole("link", { name: "Attempts" }).click();
  await expect.poll(() => rowsOf(page, "Attempts")).toEqual(["Index 1", "Index 2"]);
  await page.goBack();
  await page.getByRole("combobox", { name: "Priority" }).selectOption("HIGH");
  await expect.poll(async () => (await ann.jobs.get(job.id)).priority).toBe("HIGH");

  await page.getByRole("button", { name: "Kill", exact: true }).press("Enter");
  expect(await violationsOn(page)).toEqual([]);
  await page.keyboard.press("Escape");
  expect((await ann.jobs.get(job.id)).state).toBe("RUNNING");
  await confirm(page, "Kill");
  await shows(page, "Killed by ann");

  cluster.box.write({ again: "" });
  await confirm(page, "Rerun");
  await shows(page, /Done in[^]*1 of 1 task done/);
  expect([page.url().includes(job.id), cluster.box.read("ran")]).toEqual([false, "1\n2\n"]);

  const { rerunAs } = await ann.jobs.get(job.id);
  await page.getByRole("link", { name: job.id }).click();
  await shows(page, new RegExp(`Rerun as\\s*${rerunAs}`));
  expect(await page.getByRole("button", { name: "Rerun" }).count()).toBe(0);
});

test("an administrator drains a worker and stops a queue", async () => {
  const page = await open(await linkFor(cluster, cluster.admin, "/workers"));
  await confirm(page, "Drain");
  await expect.poll(() => cluster.workerStates()).toEqual({ ada: "DRAINED" });
  await confirm(page, "Resume");
  await shows(page.getByRole("table"), "Active");
  await page.getByRole("link", { name: "Queues" }).click();
  await confirm(page, "Stop");
  await shows(card(page, "default"), "Stopped");
  await confirm(page, "Start");
  await expect.poll(async () => (await cluster.admin.queues.list())[0].state).toBe("RUNNING");
});

test("a log follows its task, and the page comes back by itself after the tracker was killed", async () => {
  const script = `printf '\\033[31mfirst\\033[0m\\n' >&2; ${until("one")}; echo second >&2; ${until("two")}; echo third >&2`;
  const job = await submit(ann, script);
  const page = await open(await linkFor(cluster, ann, `/jobs/${job.id}?tab=logs`));
  await shows(page.getByRole("log"), /^first\n$/);
  cluster.box.write({ one: "" });
  await shows(page.getByRole("log"), /^first\nsecond\n$/);

  await stop(cluster.tracker);
  await shows(page.getByRole("banner"), "The tracker does not answer.");
  await shows(page.getByRole("log"), "second");
  await cluster.startTracker();
  await vi.waitUntil(async () => (await cluster.workerStates()).ada === "ACTIVE", { timeout: 30_000 });
  cluster.box.write({ two: "" });
  await shows(page.getByRole("log"), /^first\nsecond\nthird\n$/);
  await shows(page.locator(".title"), "Succeeded");
  await expect.poll(() => page.getByRole("alert").count()).toBe(0);
});
