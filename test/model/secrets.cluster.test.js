// Secrets are planted in jobs that fail, and then searched for in all that Howdah prints, serves and stores.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { jobIdIn } from "../support/anywhere.js";
import { startCluster, stop } from "../support/cluster.js";
import { startOrigin } from "../support/origin.js";
import { executable, HOWDAH, sandbox } from "../support/sandbox.js";
import { PLANTED, secretsBelow, secretsIn, storedByRelease } from "../support/secrets.js";

const URL_WITH_PASSWORD = `postgres://u:${PLANTED}Url@db/sales`;
const STORED_KEY = `postgres://u:${PLANTED}Key@db/sales`;
const ENVIRONMENT = { DB_PASSWORD: `${PLANTED}Variable` };
const FILES = {
  in: "a\n",
  items: `postgres://u:${PLANTED}Item@db/a\n`,
  load: executable(`#!/bin/sh\ntest -e "$FIXED" && echo "$DB_PASSWORD $2" > "$FIXED"`),
  // The lines that a program prints are its own. These are marked, so that the search can pass over them.
  talk: executable(`#!/bin/sh
    echo "reporter:status:OWN using $2" >&2
    echo "OWN refused $2 and $DB_PASSWORD, with $(echo "$1" | sed 's/.*u://; s/@.*//')" >&2; exit 3`),
  "job.ts": `import { defineJob } from "howdah";
    export default defineJob({ map() { throw new Error("refused " + process.env.API_TOKEN); } });`,
};
const STREAMING = ["streaming", "-input", "in", "-output", "out", "-D", "mapreduce.map.maxattempts=1"];

const failingJobs = (origin) => [
  ["exec", "--", "./load", "--password", `${PLANTED}Option`, URL_WITH_PASSWORD],
  ["exec", "--name", `load ${URL_WITH_PASSWORD}`, "--", "./talk", "--password", `${PLANTED}Echoed`],
  ["exec", "--", `psql --password ${PLANTED}Program`],
  ["exec", "--key", URL_WITH_PASSWORD, "--each-line", "items", "--", "./talk"],
  ["exec", "--files", `${origin.replace("//", `//u:${PLANTED}Download@`)}gone?sig=${PLANTED}Query`, "--", "true"],
  [
    ...STREAMING,
    "-D",
    `db.password=${PLANTED}Property`,
    "-cmdenv",
    `DB_PASSWORD=${PLANTED}Cmdenv`,
    "-files",
    "talk",
    "-mapper",
    `talk --token ${PLANTED}Mapper`,
  ],
  ["run", "job.ts", "--input", "in", "--env", `API_TOKEN=${PLANTED}Thrown`],
];

const withoutOwnLines = (text) => text.replace(/^(reporter:status:)?OWN .*\n/gm, "");

/** Runs the jobs, and returns their ids and all that the commands printed about them. */
async function runFailingJobs(box, env) {
  const howdah = (...words) => box.spawn([...HOWDAH, ...words], { ...ENVIRONMENT, ...env }).done;
  const origin = await startOrigin({});
  const ids = [];
  let printed = "";
  for (const [command, ...words] of failingJobs(origin.url(""))) {
    const { code, stdout, stderr } = await howdah(command, "--report", `../report-${ids.length}.html`, ...words);
    expect([code === 0, stderr]).toEqual([false, expect.stringMatching(/job_\d+_\d+[^]*Error:/)]);
    ids.push(jobIdIn(stderr));
    printed += stdout + withoutOwnLines(stderr) + (await howdah("job", "show", ids.at(-1), "--json")).stdout;
  }
  printed += (await howdah("job", "list")).stdout;
  expect(printed).toContain("`./load --password [hidden] postgres://[hidden]@db/sales` exited");
  expect(printed).toContain("OWN refused [hidden] and [hidden]");
  return { ids, printed };
}

/** A rerun has the secrets themselves, from a shell that does not. */
async function checkRerun(box, env, id) {
  box.write({ fixed: "" });
  const { code, stderr } = await box.spawn([...HOWDAH, "job", "rerun", id], env).done;
  expect([code, box.read("fixed")], stderr).toEqual([0, `${PLANTED}Variable ${PLANTED}Option\n`]);
}

const isTestsOwn = (box) => (path) => ["items", "fixed"].map(box.path).includes(path);

test("a local job's secrets reach no message, report or stored file, and it can be rerun", async () => {
  const box = sandbox(FILES);
  const { ids, printed } = await runFailingJobs(box, { FIXED: box.path("fixed") });
  expect(secretsIn(printed)).toEqual([]);
  await checkRerun(box, {}, ids[0]);
  expect(secretsBelow(box.root, isTestsOwn(box))).toEqual([]);
});

test("a cluster's job's secrets reach no message, route, log or database, and it can be rerun", async () => {
  const box = sandbox(FILES);
  box.env.HOWDAH_LOG_LEVEL = "debug";
  const cluster = await startCluster({ box });
  const { ids, printed } = await runFailingJobs(box, { ...cluster.admin.env, FIXED: box.path("fixed") });
  expect(secretsIn(printed)).toEqual([]);
  await checkRerun(box, cluster.admin.env, ids[0]);

  const refused = await cluster.howdah("exec", "--queue", "none", "--name", URL_WITH_PASSWORD, "--", "true");
  expect([refused.code, secretsIn(refused.stderr)]).toEqual([1, []]);
  const routes = ids.flatMap((id) =>
    ["", "/attempts", "/events", "/settings", "/timeline", "/why"].map((route) => `/api/v1/jobs/${id}${route}`),
  );
  for (const route of [...routes, "/api/v1/jobs", "/api/v1/audit", "/api/v1/cache", "/ws/v1/cluster/apps"]) {
    const { status, text } = await cluster.http("GET", route);
    expect([route, status, secretsIn(text)]).toEqual([route, 200, []]);
  }

  const logs = [await stop(cluster.workers.ada), await stop(cluster.tracker)];
  expect(logs.flatMap(({ stderr }) => secretsIn(stderr))).toEqual([]);
  const isProgramsLog = (path) => /attempt_[^/]*\.stderr/.test(path);
  expect(secretsBelow(box.root, (path) => isTestsOwn(box)(path) || isProgramsLog(path))).toEqual([]);
});

test.for([
  ["exec", "--memory", URL_WITH_PASSWORD, "--", "true"],
  ["exec", `--pasword=${PLANTED}Typo`, "--", "true"],
  ["streaming", "-input", `s3://key:${PLANTED}Key@bucket/in`, "-output", "out", "-mapper", "cat"],
  ["streaming", "-input", "in", "-output", "out", "-mapper", `load --password ${PLANTED}Unclosed '`],
  ["fs", "-ls", `s3a://key:${PLANTED}Key@bucket/in`],
  ["tracker", "start", "--dir", "tracker", "--db", `mysql://u:${PLANTED}Database@[/db`],
])("the refusal of %s %s does not repeat a secret", async (words) => {
  const { code, stdout, stderr } = await sandbox({ in: "" }).howdah(words);
  expect([code === 0, secretsIn(stdout + stderr)], stderr).toEqual([false, []]);
});

test("a local record that release 0.1.0 stored stops being plain, and its job can be rerun", async () => {
  const { box } = storedByRelease();
  const { stdout } = await box.howdah("job", "list", "--json");
  expect([secretsIn(stdout), secretsBelow(box.path("home"))]).toEqual([[], []]);
  const [job] = JSON.parse(stdout);
  expect(job).toMatchObject({ name: "load [hidden]", failures: [{ failure: { exitCode: 3 } }] });
  expect((await box.howdah("job", "list", "--key", STORED_KEY)).stdout).toContain(job.id);
  expect((await box.howdah("job", "rerun", job.id)).stdout).toBe(`${PLANTED}Variable ${PLANTED}Option\n`);
});

test("the history that release 0.1.0 stored loses its secrets, and its job can be rerun", async () => {
  const cluster = storedByRelease();
  await cluster.startTracker();
  expect(secretsBelow(cluster.box.path("tracker"))).toEqual([]);
  const [{ id }] = await cluster.jobs.list({ key: STORED_KEY });
  expect(await cluster.jobs.list({ key: STORED_KEY.replace("Key", "Other") })).toEqual([]);
  expect(await cluster.json("job", "show", id)).toMatchObject({
    name: "load [hidden]",
    failures: [{ failure: { message: expect.stringContaining("--password [hidden]"), exitCode: 3 } }],
  });

  await cluster.restartTracker();
  expect(cluster.tracker.stderr).not.toContain("removing secrets");
  await cluster.startWorker("bo");
  expect((await cluster.howdah("job", "rerun", id)).stdout).toBe(`${PLANTED}Variable ${PLANTED}Option\n`);
});

test("without the key of its records, a local job is still listed, and nothing passes for its duplicate", async () => {
  const box = sandbox();
  const id = jobIdIn((await box.howdah("exec", "--key", "k", "--", "false")).stderr);
  rmSync(join(box.env.XDG_CONFIG_HOME, "howdah/records.key"));
  expect((await box.howdah("job", "list")).stdout).toContain(id);
  for (const words of [
    ["job", "rerun", id],
    ["exec", "--key", "k", "--", "true"],
  ])
    expect((await box.howdah(words)).stderr).toContain("records.key is missing or is another key");
});
