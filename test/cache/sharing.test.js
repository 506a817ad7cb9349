import { utimesSync } from "node:fs";
import { expect, test } from "vitest";
import { isPublicFile } from "../../src/model/files/shipped-files.ts";
import { openCache } from "../support/cache.js";
import { startOrigin } from "../support/origin.js";

const LARGE = "x".repeat(300_000);
const longAgo = (day) => ({ "last-modified": new Date(Date.UTC(2020, 0, day)).toUTCString() });

test.for([
  ["a strong tag", () => undefined, 2],
  ["a time", (day) => longAgo(day), 2],
  ["a weak tag that never changes", () => ({ etag: 'W/"same"' }), 3],
  ["nothing", () => ({}), 3],
  ["a tag, but no-store", () => ({ etag: '"same"', "cache-control": "no-store" }), 3],
])("changed bytes are never served stale from a server that gives %s", async ([, headersOn, downloads]) => {
  const { use, entries } = await openCache();
  const origin = await startOrigin({});
  const found = [];
  for (const [day, body] of [
    [1, "one"],
    [1, "one"],
    [2, "two"],
  ]) {
    origin.files.data = { body, headers: headersOn(day) };
    found.push(await use({ files: [origin.url("data")] }));
  }
  expect([found, origin.gets().length]).toEqual([["one", "one", "two"], downloads]);
  await expect.poll(entries).toHaveLength(downloads === 2 ? 2 : 0);
});

const MODIFIED_MS = Date.UTC(2020, 0, 1);
const answeredAfter = (seconds) => ({
  "last-modified": new Date(MODIFIED_MS).toUTCString(),
  date: new Date(MODIFIED_MS + 1000 * seconds).toUTCString(),
});
const NGINX_TAG = `"${(MODIFIED_MS / 1000).toString(16)}-3"`;

test.for([
  ["a time as recent as its answer", answeredAfter(0), "two"],
  ["a time that another clock may have made", answeredAfter(5), "two"],
  ["a time in the future", answeredAfter(-3600), "two"],
  ["a time with no date beside it", { ...answeredAfter(3600), date: "" }, "two"],
  ["a tag that is made of a recent time", { ...answeredAfter(0), etag: NGINX_TAG }, "two"],
  ["a tag that is made of an old time", { ...answeredAfter(60), etag: NGINX_TAG }, "one"],
  ["any other tag", { ...answeredAfter(0), etag: '"one"' }, "one"],
])("a second job's copy, of a file that changed and kept %s", async ([, headers, expected]) => {
  const { use } = await openCache();
  const origin = await startOrigin({ data: { body: "one", headers } });
  await use({ files: [origin.url("data")] });
  origin.files.data.body = "two";
  expect(await use({ files: [origin.url("data")] })).toBe(expected);
});

test("an old copy that a proxy serves is not kept under a time that has become proof since", async () => {
  const data = { body: "old", headers: answeredAfter(0) };
  data.refuse = ({ method }) => void (data.headers = answeredAfter(method === "HEAD" ? 3600 : 0));
  const { use } = await openCache();
  const origin = await startOrigin({ data });
  await use({ files: [origin.url("data")] });
  origin.files.data = { body: "new", headers: answeredAfter(3600) };
  expect(await use({ files: [origin.url("data")] })).toBe("new");
});

test("a file or a folder that changed is fetched again, even with its size and time put back", async () => {
  const { box, use, cache } = await openCache();
  const found = [];
  for (const first of ["a", null, "b"]) {
    if (first) box.write({ large: first + LARGE, "folder/deep/file": first });
    if (first) for (const path of ["large", "folder/deep/file"]) utimesSync(box.path(path), 1e9, 1e9);
    found.push((await use({ files: [`file://${box.path("large")}`] }))[0]);
    found.push(
      await use({ files: ["folder"] }, { look: (path) => box.read(`${path.slice(box.dir.length)}/deep/file`) }),
    );
  }
  expect([found.join(""), cache.inspector.stats().totals]).toMatchObject(["aaaabb", { hits: 2, misses: 4 }]);
});

test("a source that changes between the look and the download is looked at again, but not once a task has had it", async () => {
  let version = 0;
  const origin = await startOrigin({});
  const publish = () =>
    (origin.files.data = {
      body: `version ${++version}`,
      refuse() {
        if (version === 1) publish();
      },
    });
  publish();
  const { job, cache } = await openCache();
  const { ask } = await job({ files: [origin.url("data")] });
  (await ask().lease).release();
  expect(origin.requests.map(({ method }) => method)).toEqual(["HEAD", "GET", "HEAD", "GET"]);

  await cache.inspector.prune();
  publish();
  await expect(ask().lease).rejects.toMatchObject({ failure: { code: "SOURCE_CHANGED" } });
});

test("each user has a copy of their own, and each new job must still be allowed to read the source", async () => {
  const logins = new Set(["alice:a", "bob:b"]);
  const { use, job, entries } = await openCache();
  const origin = await startOrigin({ data: { body: "secret", refuse: ({ login }) => !logins.has(login) && 403 } });
  const as = (user, login) => use({ files: [origin.url("data", login)] }, { user });
  const refusal = { failure: { code: "PERMISSION_DENIED" } };
  expect([
    await as("alice", "alice:a"),
    await as("alice", "alice:a"),
    await as("bob", "bob:b"),
    origin.gets().length,
  ]).toEqual(["secret", "secret", "secret", 2]);
  await expect(as("eve", "")).rejects.toMatchObject(refusal);
  logins.delete("alice:a");
  await expect(as("alice", "alice:a")).rejects.toMatchObject(refusal);

  const own = await job({ files: [`${origin.url("data", "bob:b")}#visibility=job`] }, { user: "bob" });
  (await own.ask().lease).release();
  expect(
    entries()
      .map(({ visibility, user }) => `${visibility} ${user}`)
      .toSorted(),
  ).toEqual(["job bob", "private alice", "private bob"]);
  own.end();
  await expect.poll(entries).toHaveLength(2);
});

test("what is below a public prefix is fetched once for everyone, and with nobody's credentials", async () => {
  const origin = await startOrigin({
    "pub/data": "open",
    "pub/locked": { body: "secret", refuse: ({ login }) => !login && 401 },
  });
  const { use, entries } = await openCache();
  const as = (user, path) =>
    use({ files: [origin.url(path, `${user}:password`)] }, { user, publicPrefixes: [origin.url("pub/")] });
  expect([await as("alice", "pub/data"), await as("bob", "pub/data"), origin.gets().length]).toEqual([
    "open",
    "open",
    1,
  ]);
  await expect(as("alice", "pub/locked")).rejects.toMatchObject({ failure: { code: "PERMISSION_DENIED" } });
  expect([entries(), origin.requests.filter(({ login }) => login)]).toMatchObject([
    [{ visibility: "public", user: null }],
    [],
  ]);
});

test.for([
  ["https://a.test/pub/x/y.tgz?v=1", true],
  ["https://a.test/public/x", false],
  ["https://a.test/pub/../private", false],
  ["https://a.test/pub/%2e%2e/private", false],
  ["https://a.test/pub/..%2fprivate", false],
  ["https://a.test/pub/..;/private", false],
  ["https://a.test/pub/%252e%252e/private", false],
  ["http://a.test/pub/x", false],
])("whether %s is below https://a.test/pub/", ([source, expected]) => {
  expect(isPublicFile({ source }, ["https://a.test/pub/"])).toBe(expected);
});
