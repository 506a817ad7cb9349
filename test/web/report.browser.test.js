import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { card, coloursOfTimeline, rowsOf, shows, useBrowser, violationsOn } from "../support/browser.js";
import { startCluster } from "../support/cluster.js";
import { defines, IN_OUT, sandbox, sh } from "../support/sandbox.js";

const MARKUP = "<!--<script></script><img src=x onerror=window.ran=1>";

const open = useBrowser();

/** Opens a report with no network. Any request but that for the file itself fails the test. */
async function openReport(box) {
  const page = await open(pathToFileURL(box.path("report.html")).href, { offline: true });
  page.on("request", (request) => expect.soft(request.url()).toContain("report.html"));
  return page;
}

test("a local streaming job's report is its whole page, in one file with no secret", async () => {
  const box = sandbox({
    "in/a": Array.from({ length: 30_000 }, (_, n) => `${n % 2 ? "hot" : n}\tsome value\n`).join(""),
  });
  const named = defines({ "mapreduce.job.name": MARKUP, "db.password": "hunter2-of-the-job" });
  const { code, stderr } = await box.streaming(
    named,
    IN_OUT,
    "-mapper",
    "cat",
    "-numReduceTasks",
    "4",
    "--report",
    "report.html",
  );
  expect([code, stderr]).toEqual([0, expect.stringContaining(`Report: ${box.path("report.html")}`)]);
  expect(box.read("report.html")).not.toContain("hunter2");

  const page = await openReport(box);
  await shows(page, `${MARKUP}\nSucceeded`);
  await shows(page.getByRole("table", { name: "Hot keys" }), /hot\s+\d\s+≥ 15,000/);
  expect(await coloursOfTimeline(page)).toEqual(expect.arrayContaining(["map", "reduce"]));
  expect(await violationsOn(page)).toEqual([]);
  await page.getByRole("link", { name: "Counters" }).click();
  await page.reload();
  await shows(page, /Map input records\s+30,000/);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
});

test("a local pipeline's report has each step's page, and a TypeScript job's hot key", async () => {
  const box = sandbox({
    in: Array.from({ length: 20_000 }, (_, n) => `${n % 2 ? 0 : n}\n`).join(""),
    "steps.ts": `import { defineJob, definePipeline } from "howdah";
      const count = defineJob({ map: (line, emit) => emit(["n", Number(line)], line.repeat(30)), reduce: (key, _, emit) => emit(key, 1) });
      export default definePipeline((pipeline) => pipeline.job("count", count, { reducers: 3 }));`,
  });
  const { code, stderr } = await box.howdah(
    "run",
    "steps.ts",
    "--input",
    "in",
    "--output",
    "out",
    "--report",
    "report.html",
  );
  expect(code, stderr).toBe(0);
  const page = await openReport(box);
  await card(page, "Steps").getByRole("link", { name: "count" }).click();
  await shows(page.getByRole("table", { name: "Hot keys" }), /\["n",0\]\s+\d\s+≥ 10,001/);
  await page.getByRole("link", { name: "The whole pipeline" }).click();
  await shows(page, "1 of 1 done");
});

test("a cluster's failed job has a report too, which needs no tracker", async () => {
  const cluster = await startCluster();
  const script = 'test $HOWDAH_TASK_INDEX != 2 || { echo "no such sample" >&2; exit 5; }';
  const { code } = await cluster.howdah("exec", "--array", "1-3", "--report", "report.html", sh(script));
  expect([code, cluster.box.read("report.html").includes(cluster.token)]).toEqual([5, false]);

  const page = await openReport(cluster.box);
  await shows(card(page, "Why it failed"), /In index 2[^]*no such sample[^]*howdah job replay attempt_/);
  await page.getByRole("link", { name: "Attempts" }).click();
  await expect.poll(() => rowsOf(page, "Attempts")).toEqual(["Index 1", "Index 2", "Index 3"]);
  await page.getByRole("link", { name: "Index 2" }).click();
  await shows(card(page, "The chosen attempt"), /ada[^]*no such sample/);
});

test("a report that could not be written is refused before the job runs, or fails the command after it", async () => {
  const box = sandbox({ "folder/file": "" });
  for (const [path, message] of [
    ["missing/report.html", "there is no folder missing"],
    ["folder", "which is a folder"],
    ["", "The report has no file name"],
  ]) {
    const { code, stderr } = await box.howdah("exec", "--report", path, sh("touch ran"));
    expect([code, stderr, box.has("ran")]).toEqual([1, expect.stringContaining(message), false]);
  }
  const { code, stderr } = await box.howdah("exec", "--report", "folder/report.html", sh("rm -r folder"));
  expect([code, stderr]).toEqual([1, expect.stringContaining("The report could not be written")]);
});
