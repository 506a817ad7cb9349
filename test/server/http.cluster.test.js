import { expect, test } from "vitest";
import { startCluster } from "../support/cluster.js";

const JSON_TYPE = { "content-type": "application/json" };

test("the OpenAPI document describes every route, and all but the health checks need a token", async () => {
  const cluster = await startCluster({ workers: 0 });
  const { json: document } = await cluster.http("GET", "/api/v1/openapi.json");
  const routes = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { summary }]) => ({ method: method.toUpperCase(), path, summary })),
  );
  expect([document.openapi, routes.length, routes.filter(({ summary }) => !summary)]).toEqual(["3.1.0", 53, []]);

  const open = [];
  for (const { method, path } of routes) {
    const { status } = await cluster.http(method, path.replace(/\{\w+\}/g, "x"), { token: null });
    if (status !== 401) open.push(`${status} ${path}`);
  }
  expect(open).toEqual(["200 /healthz", "200 /readyz"]);

  // The least that a program needs to send, and an answer with just the fields that the document promises.
  const { json } = await cluster.http("POST", "/api/v1/jobs", {
    body: { spec: { kind: "command", command: ["true"] } },
  });
  const promised = document.paths["/api/v1/jobs/{job}"].get.responses[200].content["application/json"].schema;
  const { json: job } = await cluster.http("GET", new URL(json.job.trackingUrl).pathname);
  expect(Object.keys(job).toSorted()).toEqual(promised.required.toSorted());
});

test("other sites' pages, and names that were pointed at the tracker, are refused even with a token", async () => {
  const cluster = await startCluster({ workers: 0, settings: { hostNames: ["tracker.lab.test"] } });
  const { host } = new URL(cluster.url);
  const statusWith = async (headers) =>
    (await cluster.http("POST", "/api/v1/queues/default/start", { headers })).status;
  const foreign = [
    { host: "rebound.test:8470" },
    { host: "localhost.rebound.test" },
    { host: "rebound.test", origin: "http://rebound.test" },
    { origin: "http://other.test" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { "sec-fetch-site": "cross-site", "sec-fetch-mode": "no-cors" },
    { "sec-fetch-site": "same-site", "sec-fetch-mode": "cors" },
  ];
  for (const headers of foreign) expect(await statusWith(headers), JSON.stringify(headers)).toBe(403);
  for (const headers of [
    { host: "localhost:9" },
    { host: "[::1]:9" },
    { host: "Tracker.Lab.Test" },
    { origin: `http://${host}` },
  ]) {
    expect(await statusWith(headers), JSON.stringify(headers)).toBe(200);
  }
  const preflight = await cluster.http("OPTIONS", "/api/v1/jobs", {
    token: null,
    headers: { origin: "http://other.test" },
  });
  expect([
    preflight.status,
    Object.keys(preflight.headers).filter((name) => name.startsWith("access-control")),
  ]).toEqual([403, []]);
  expect((await cluster.http("GET", "/api/v1/me")).headers).toMatchObject({
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
  });
});

test("malformed and oversized requests get a refusal that says why, and the tracker goes on", async () => {
  const cluster = await startCluster({ workers: 0 });
  const spec = await cluster.script("true");
  const submit = (body, headers) => ["POST", "/api/v1/jobs", { body, headers }];
  const cases = [
    [submit("{", JSON_TYPE), "BAD_REQUEST", "JSON"],
    [submit("", JSON_TYPE), "BAD_REQUEST", "empty"],
    [submit("null", JSON_TYPE), "BAD_REQUEST", "spec"],
    [submit('{"__proto__": {"x": 1}}', JSON_TYPE), "BAD_REQUEST", "JSON"],
    // The body is refused before it is parsed, and commas in a string do not count as values.
    [submit("[".repeat(200_000), JSON_TYPE), "REQUEST_TOO_LARGE", "100,000 values"],
    [submit(JSON.stringify({ key: '\\",[{'.repeat(200_000) }), JSON_TYPE), "BAD_REQUEST", "spec"],
    [submit("[".repeat(200_000) + "]".repeat(200_000), JSON_TYPE), "REQUEST_TOO_LARGE", "100,000 values"],
    [submit(JSON.stringify({ spec }), { "content-type": "text/plain" }), "BAD_REQUEST", "Unsupported Media Type"],
    [submit({ spec, kee: "k" }), "BAD_REQUEST", '"kee"'],
    [submit({ spec, key: "a\0b" }), "BAD_REQUEST", "key: must be text"],
    [submit({ spec: { ...spec, command: [] } }), "BAD_REQUEST", "spec.command"],
    [submit({ spec: { ...spec, submitDirectory: "here" } }), "BAD_REQUEST", "must be an absolute path"],
    [
      submit({ spec: { ...spec, files: [{ source: "/etc/passwd", name: "p" }] } }),
      "BAD_REQUEST",
      "spec.files.0.staged",
    ],
    [
      submit({ spec: { ...spec, indexes: [{ first: 0, last: 2 ** 53 - 1, step: 1 }] } }),
      "TOO_MANY_TASKS",
      "200,000",
    ],
    [submit("{}", { ...JSON_TYPE, "content-length": 2 ** 40 }), "SPEC_TOO_LARGE", "16 MiB"],
    [["POST", "/api/v1/users", { body: { name: "x".repeat(70_000) } }], "REQUEST_TOO_LARGE", "64 KiB"],
    [["POST", "/api/v1/users", { body: { name: "../x" } }], "BAD_REQUEST", "name: must be"],
    [["GET", "/api/v1/jobs?limit=1001"], "BAD_REQUEST", "limit"],
    [["GET", "/api/v1/jobs/%zz"], "BAD_REQUEST", "url"],
    [["GET", "/api/v1/jobs/nonsense"], "BAD_REQUEST", "a job's id"],
    [["GET", "/api/v1/jobs/job_1_0001"], "NOT_FOUND", "no job"],
    [["GET", "/api/v2/jobs"], "NOT_FOUND", "no route"],
  ];
  for (const [call, code, words] of cases) {
    expect((await cluster.http(...call)).json?.error).toEqual({
      code,
      message: expect.stringContaining(words),
      remedy: expect.stringMatching(/./),
    });
  }
  await expect(cluster.jobs.submit({ ...spec, environment: { BULK: "x".repeat(20e6) } })).rejects.toMatchObject({
    code: "SPEC_TOO_LARGE",
  });
  expect([await cluster.jobs.list(), cluster.tracker.stderr.includes('"error"')]).toEqual([[], false]);
});

test("a caller who asks too often is refused, holds up nobody else, and does not flood the audit log", async () => {
  const cluster = await startCluster({ workers: 0, settings: { limits: { requestsPerSecond: 5 } } });
  const bob = await cluster.addUser("bob");
  const flood = (token, count) =>
    Promise.all(Array.from({ length: count }, () => cluster.http("GET", "/api/v1/queues", { token })));
  const refused = (await flood(bob.token, 100)).filter(({ status }) => status !== 200);
  expect(refused[0]).toMatchObject({ status: 429, code: "RATE_LIMITED", headers: { "retry-after": "1" } });
  expect(new Set((await flood("hwd_wrong", 400)).map(({ status }) => status))).toEqual(new Set([401, 429]));
  expect((await cluster.http("GET", "/api/v1/queues")).status).toBe(200);

  const audited = await cluster.admin.audit({ user: "bob", result: "RATE_LIMITED" });
  expect([audited.length > 0, audited.length < refused.length]).toEqual([true, true]);
  expect(await Promise.all(Array.from({ length: 10 }, () => bob.jobs.list()))).toHaveLength(10); // The client waits.
});
