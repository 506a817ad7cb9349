// The fixed limits of a cluster, in docs/reference/limits.md.

import { afterAll, beforeAll, expect, test } from "vitest";
import { errorFromFailure } from "../../src/model/errors.ts";
import { KiB, MiB } from "../../src/model/limits.ts";
import { startCluster } from "../support/cluster.js";
import { testLimits, times } from "../support/limits.js";
import { sandbox } from "../support/sandbox.js";

let cluster;
const endings = [];
beforeAll(async () => {
  const settings = { limits: { specSize: "16M", requestsPerSecond: 10_000 } };
  cluster = await startCluster({ workers: 0, settings, box: sandbox({}, "work", (end) => endings.push(end)) });
});
afterAll(() => Promise.all(endings.map((end) => end())));

async function call(method, path, body, token) {
  const headers = body === undefined ? {} : { "content-type": "application/json" };
  const { json } = await cluster.http(method, `/api/v1${path}`, { body, headers, token });
  if (json.error) throw errorFromFailure(json.error);
  return json;
}

const request = (spec, more) => ({ spec: { kind: "command", command: ["true"], ...spec }, dryRun: true, ...more });
const submit = (spec, more) => call("POST", "/jobs", request(spec, more));
const names = (count) => times(count, (at) => `n${at}`);
const bucket = { kind: "s3", endpoint: "http://127.0.0.1:1", region: "r", pathStyle: true, keys: null };

async function withTokens(count) {
  const user = `has${count}`;
  await call("POST", "/users", { name: user });
  for (let held = 1; held < count; held++) await call("POST", "/tokens", { user });
}

testLimits([
  [
    "a submission",
    16 * MiB,
    "SPEC_TOO_LARGE",
    "16 MiB",
    (n) => call("POST", "/jobs", JSON.stringify(request()).padEnd(n)),
  ],
  [
    "another body",
    64 * KiB,
    "REQUEST_TOO_LARGE",
    "64 KiB",
    (n) => call("POST", "/users", '{"name":"ada"}'.padEnd(n)),
  ],
  // The request, its spec, the kind, the list and dryRun are five.
  [
    "values in a request",
    100_000,
    "REQUEST_TOO_LARGE",
    "100,000",
    (n) => submit({ command: times(n - 5, () => "a") }),
  ],
  [
    "shipped files",
    10_000,
    "BAD_REQUEST",
    "10000",
    (n) => submit({ files: names(n).map((name) => ({ name, source: "file:///a" })) }),
  ],
  [
    "stores",
    100,
    "BAD_REQUEST",
    "100",
    (n) => submit({ stores: Object.fromEntries(names(n).map((name) => [`s3://${name}`, bucket])) }),
  ],
  ["a job's name", 1000, "BAD_REQUEST", "1000", (n) => submit({ name: "x".repeat(n) })],
  ["a job's key", 256, "BAD_REQUEST", "256", (n) => submit({}, { key: "x".repeat(n) })],
  ["entries on a list", 1000, "BAD_REQUEST", "1000", (n) => submit({ acls: { view: names(n) } })],
  [
    "a user's groups",
    200,
    "BAD_REQUEST",
    "200",
    (n) => call("POST", "/users", { name: `in${n}`, groups: names(n) }),
  ],
  ["a user's tokens", 100, "CONFLICT", "100", withTokens],
  ["items on a page", 1000, "BAD_REQUEST", "1000", (n) => call("GET", `/jobs?limit=${n}`)],
  ["a search", 200, "BAD_REQUEST", "200", (n) => call("GET", `/jobs?search=${"x".repeat(n)}`)],
  [
    "attempts in an answer of a timeline",
    5000,
    "BAD_REQUEST",
    "5000",
    async (n) => call("GET", `/jobs/${(await submit({}, { dryRun: false })).job.id}/timeline?limit=${n}`),
  ],
]);

test("a token's 51st session ends its first", async () => {
  const begin = async () => (await call("POST", "/sessions")).token;
  const statusOf = async (token) => (await cluster.http("GET", "/api/v1/me", { token })).status;
  const first = await begin();
  const second = await begin();
  for (let held = 2; held < 50; held++) await begin();
  expect(await statusOf(first)).toBe(200);
  await begin();
  expect([await statusOf(first), await statusOf(second)]).toEqual([401, 200]);
});
