// The routes that the page is drawn from, without a browser.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { typescriptJob } from "howdah";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { startCluster } from "../support/cluster.js";
import { HOWDAH, PROJECT, sandbox } from "../support/sandbox.js";

let [cluster, ann, ben, cleanUp] = [];

beforeAll(async () => {
  const box = sandbox({ in: "a\n" }, "work", (atEnd) => (cleanUp = atEnd));
  cluster = await startCluster({ box, workerArgs: ["--shared-account"] });
  ann = await cluster.addUser("ann");
  ben = await cluster.addUser("ben");
});
afterAll(() => cleanUp());

const call = (method, path, { token } = cluster.admin, body) =>
  cluster.http(method, `/api/v1${path}`, { token, body });
const get = async (path, user) => (await call("GET", path, user)).json;
const linkOf = async (user) => ({ token: (await call("POST", "/sessions/links", user)).json.url.split("#")[1] });

test("a link opens one session and nothing else, and a session can neither outlast its token nor make another", async () => {
  const link = await linkOf(cluster.admin);
  expect((await call("GET", "/jobs", link)).status).toBe(401);
  const tries = await Promise.all([1, 2, 3].map(() => call("POST", "/sessions", link)));
  expect(tries.map(({ status }) => status).toSorted()).toEqual([200, 401, 401]);

  const session = tries.find(({ status }) => status === 200).json;
  const { id } = await cluster.run(cluster.script("true"));
  expect((await get("/me", session)).name).toBe("admin");
  for (const [method, path] of [
    ["POST", "/tokens"],
    ["POST", "/users"],
    ["POST", "/sessions"],
    ["POST", "/sessions/links"],
    ["POST", "/jobs"],
    ["GET", `/jobs/${id}/recipe`],
  ])
    expect((await call(method, path, session)).code, path).toBe("ACCESS_DENIED");
  await call("DELETE", "/sessions/current", session);
  expect((await call("GET", "/me", session)).status).toBe(401);

  const short = await cluster.admin.tokens.issue("ann");
  const unused = await linkOf(short);
  await cluster.admin.tokens.revoke(short.id);
  expect((await call("POST", "/sessions", unused)).status).toBe(401);
  expect((await call("POST", "/sessions", { token: cluster.workerToken })).code).toBe("ACCESS_DENIED");
  expect(JSON.stringify(await cluster.admin.audit()) + cluster.tracker.stderr).not.toMatch(/hw[ls]_[\w-]{9}/);
});

test("a tracking URL is still JSON for a program, and leads a browser to the page", async () => {
  const { id, trackingUrl } = await cluster.run(cluster.script("true"));
  const fetchAs = (options) => cluster.http("GET", new URL(trackingUrl).pathname, options);
  const headers = { accept: "text/html,*/*" };
  expect((await fetchAs({ headers })).json.id).toBe(id);
  expect((await fetchAs({ token: null })).code).toBe("UNAUTHENTICATED");
  expect((await fetchAs({ token: null, headers })).headers.location).toBe(`/jobs/${id}`);

  const page = await cluster.http("GET", `/jobs/${id}`, { token: null });
  expect(page.headers["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'sha256-[^ ]*';.*frame-ancestors 'none'/,
  );
  expect((await cluster.http("GET", "/", { headers: { "if-none-match": page.headers.etag } })).status).toBe(304);
});

test("`howdah up` prints a link that signs in", async () => {
  const up = sandbox().spawn([...HOWDAH, "up", "--dir", "all", "--listen", "127.0.0.1:0", "--workers", "1"]);
  await expect.poll(() => up.stderr).toMatch(/#hwl_\S+\n/);
  const [, url, token] = /(http:\S+)\/#(\S+)/.exec(up.stderr);
  expect((await cluster.http("POST", "/api/v1/sessions", { url, token })).status).toBe(200);
  up.child.kill("SIGTERM");
  await up.done;
});

test("a search takes each word as it is written, in any case", async () => {
  const ids = [];
  for (const [name, key] of [["Half 50% off", "Spring-Sale"], ["half 500 off"], ["a_b! Émile"], ["axb"]])
    ids.push((await ben.jobs.submit(await cluster.script("true", { name, gpus: 1 }), { key })).id);
  await ben.jobs.kill(ids[3], { waitMs: 30_000 });
  const found = async (filter, user = ben) => (await user.jobs.list(filter)).map(({ id }) => ids.indexOf(id));
  expect(await found({ search: "OFF half" })).toEqual([1, 0]);
  expect(await found({ search: "50%" })).toEqual([0]);
  expect(await found({ search: "a_b!" })).toEqual([2]);
  expect(await found({ search: "Émile" })).toEqual([2]);
  expect(await found({ search: "g-sal" })).toEqual([0]);
  expect(await found({ search: ids[1] })).toEqual([1]);
  expect(await found({ search: "half" }, ann)).toEqual([]);
  expect(await found({ active: true, before: ids[2], limit: 1 })).toEqual([1]);
  expect(await found({ active: false, kind: "command" })).toEqual([3]);
  expect(await found({ since: new Date(Date.now() + 60_000).toISOString() })).toEqual([]);
  expect((await call("GET", "/jobs?search=%00")).code).toBe("BAD_REQUEST");
  for (const id of ids) await ben.jobs.kill(id);
});

test("every route of a job checks its lists, and its environment is its owner's alone", async () => {
  const options = { environment: { PATH: process.env.PATH, COLOUR: "mauve" } };
  const own = await cluster.run(cluster.script("false", options), ann);
  const shared = await cluster.run(cluster.script("false", { ...options, view: ["ben"] }), ann);
  const routesOf = ({ id, failures }) => [
    `/attempts/${failures[0].attempt}`,
    ...["timeline", "partitions", "settings", "rights"].map((part) => `/jobs/${id}/${part}`),
  ];
  for (const path of routesOf(own)) expect((await call("GET", path, ben)).code, path).toBe("ACCESS_DENIED");
  for (const path of routesOf(shared)) expect((await call("GET", path, ben)).status, path).toBe(200);

  const variables = async (user) =>
    (await get(`/jobs/${shared.id}/settings`, user))
      .filter(({ group }) => group === "Environment")
      .map(({ name, value }) => [name, value]);
  expect(await variables(ann)).toEqual([
    ["COLOUR", null],
    ["PATH", process.env.PATH],
  ]);
  for (const other of [ben, cluster.admin]) {
    expect(await variables(other)).toEqual([]);
    expect(await get(`/jobs/${shared.id}/rights`, other)).toMatchObject({
      mayModify: other !== ben,
      mayRerun: false,
    });
    expect((await call("POST", `/jobs/${shared.id}/rerun`, other)).code).toBe("ACCESS_DENIED");
  }
});

test("following a timeline in small pages ends with every attempt as it ended", async () => {
  const script = "test $((HOWDAH_TASK_INDEX % 7)) != 0";
  const job = await cluster.jobs.submit(
    await cluster.script(script, { array: "1-40", retries: 1, output: "parts" }),
  );
  const rows = [];
  for (let [next, isLast] = [{}, false]; !isLast;) {
    const { finishedAt } = await cluster.jobs.get(job.id);
    const page = await get(`/jobs/${job.id}/timeline?${new URLSearchParams({ ...next, limit: 3 })}`);
    for (const row of page.rows) rows[row[0]] = row;
    next = page.next;
    isLast = finishedAt !== null && !page.hasMore;
  }
  const attempts = await cluster.jobs.attempts(job.id);
  expect(attempts.length).toBeGreaterThan(45);
  expect(rows.map(([, task, index, , worker, state, , , endMs]) => [task, index, worker, state, endMs])).toEqual(
    attempts.map(({ task, index, worker, state, finishedAt }) => [
      task,
      index,
      worker,
      state,
      Date.parse(finishedAt),
    ]),
  );
});

test("a pipeline is run again from its failed step, once for each request id", async () => {
  cluster.box.write({
    "steps.ts": `import { definePipeline } from "howdah";
      export default definePipeline((pipeline) => {
        const copy = pipeline.streaming("copy", ["-mapper", "cat", "-numReduceTasks", "0"]);
        pipeline.command("check", ["sh", "-c", "test -e ${cluster.box.path("fixed")}", copy]);
        return copy;
      });`,
  });
  const { path } = cluster.box;
  const first = await cluster.run(typescriptJob(path("steps.ts"), { input: [path("in")], output: path("copied") }));
  cluster.box.write({ fixed: "" });
  const rerun = (id) => call("POST", `/jobs/${id}/rerun?requestId=once`);
  const second = await cluster.jobs.wait((await rerun(first.id)).json.id);
  expect([first.state, second.state]).toEqual(["FAILED", "SUCCEEDED"]);
  expect(second.steps.map(({ job }, index) => job === first.steps[index].job)).toEqual([true, false]);
  expect((await rerun(first.id)).json.id).toBe(second.id);
  expect((await rerun(second.id)).json.error.message).toBe(`${second.id} succeeded.`);
});

test("a job that had a store's credentials shows none, and only the command can run it again", async () => {
  const keys = { accessKeyId: "the-id-of-the-key", secretAccessKey: "the-secret-of-the-key" };
  const stores = {
    "s3://bucket": { kind: "s3", endpoint: "http://127.0.0.1:9", region: "here", pathStyle: true, keys },
  };
  const { json } = await call("POST", "/jobs", ann, {
    spec: { ...(await cluster.script("true", { gpus: 1 })), stores },
  });
  const { id } = json.job;
  const { text } = await call("GET", `/jobs/${id}/settings`, ann);
  expect([text.includes("s3://bucket.region"), text.includes("of-the-key")]).toEqual([true, false]);
  await ann.jobs.kill(id, { waitMs: 30_000 });
  expect(await get(`/jobs/${id}/rights`, ann)).toMatchObject({
    mayRerun: false,
    rerunObstacle: expect.stringContaining("credentials"),
  });
  expect((await call("POST", `/jobs/${id}/rerun`, ann)).json.error.remedy).toBe(`Run \`howdah job rerun ${id}\`.`);
});

test("every metric, label and state that the dashboard and the alerts name is really served", async () => {
  await call("POST", "/jobs", ann, { spec: { kind: "command", command: ["true"], queue: "unknown" } });
  const { text } = await cluster.http("GET", "/metrics");
  const read = (name) => parse(readFileSync(join(PROJECT, "deploy/monitoring", name), "utf8"));
  const { panels, templating } = read("dashboard.json");
  const { groups } = read("alerts.yaml");
  const queries = [
    ...panels.flatMap(({ targets = [] }) => targets.map(({ expr, legendFormat = "" }) => [expr, legendFormat])),
    ...templating.list.filter(({ type }) => type === "query").map(({ query }) => [query, ""]),
    ...groups.flatMap(({ rules }) => rules.map(({ expr, annotations }) => [expr, annotations.summary])),
  ];
  expect(queries.length).toBeGreaterThan(30);
  for (const [query, wording] of queries) {
    const metrics = query.match(/\b(howdah|process)_\w+/g);
    // Prometheus adds the other two itself.
    const labels = [...`${query} ${wording}`.matchAll(/(?:by \(|\{\{ ?(?:\$labels\.)?)([\w, ]+)|(\w+)=~?"/g)]
      .flatMap(([, list, one]) => (list ?? one).match(/\w+/g))
      .filter((label) => label !== "job" && label !== "instance");
    const states = /state=~?"([^"]*)"/.exec(query)?.[1].split("|") ?? [];
    for (const metric of metrics) {
      const samples = text
        .split("\n")
        .filter((line) => line.split(/[{ ]/)[0] === metric)
        .join("\n");
      expect(samples, metric).not.toBe("");
      for (const part of [...labels.map((label) => `${label}="`), ...states.map((state) => `state="${state}"`)])
        expect(samples, query).toContain(part);
    }
  }
});
