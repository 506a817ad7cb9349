import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { S3Store } from "../../src/storage/s3/s3-store.ts";
import { KEYS, startMinio } from "../support/minio.js";
import { OVERWRITE, runJob, startJob, testRecords, testRemoteReruns } from "../support/record-suite.js";
import { startProxy, untilFileEnds } from "../support/servers.js";
import {
  attemptOf,
  below,
  contentsOf,
  MARKED,
  OLD,
  readyJob,
  testRemoteCommits,
  testStore,
} from "../support/store-suite.js";

const atEnd = untilFileEnds();
let minio;
beforeAll(async () => void (minio = await startMinio(atEnd)));

const NAMES = ["part-00000", "part-00001", "side/a", "empty", "extra"].map((name) => `out/${name}`);

async function open(retryPolicy = {}, keys = KEYS) {
  const [bucket, proxy] = await Promise.all([minio.bucket(), startProxy(minio.url)]);
  const store = new S3Store(
    bucket.root,
    { kind: "s3", endpoint: proxy.url, region: "us-east-1", pathStyle: true, keys },
    { deleteExpiryMs: 2000, ...retryPolicy },
  );
  onTestFinished(() => store.close());
  const isChange = ({ method }) => method !== "GET" && method !== "HEAD";
  return {
    ...bucket,
    proxy,
    store,
    top: bucket.root,
    keys: async (prefix) => (await bucket.keys(prefix)).filter((name) => !name.endsWith("/")),
    // The marker's upload may have been begun and not yet recorded. It has no part then, and so takes no room.
    leftovers: async () => [...(await bucket.keys("out/_temporary")), ...(await bucket.uploads(...NAMES))],
    dieAfter(changes) {
      proxy.meddle = (request) => (changes -= Number(isChange(request))) < 0 && { status: 503 };
    },
    loseAnswers() {
      const seen = new Set();
      proxy.meddle = (request) => ({
        isLost: isChange(request) && seen.size < seen.add(request.method + request.url).size,
      });
    },
    onRead: (plan) => (proxy.meddle = ({ method }) => method === "GET" && plan()),
  };
}

testStore(open);
testRemoteCommits(open, 4);
testRecords(open);
testRemoteReruns(open, 9);

test("a commit completes the winners' uploads, copies and sends no data, and aborts the losers'", async () => {
  const place = await open();
  const { claim, winners } = await readyJob(place);
  expect((await place.uploads(...NAMES)).length).toBe(6);
  const sent = [];
  place.proxy.meddle = ({ method, url, headers }) => {
    if (method === "PUT")
      sent.push(headers["x-amz-copy-source"] ?? url.replace(/^.*\/out\/(_temporary|_SUCCESS).*/, "$1"));
  };
  await claim.publish(winners, MARKED);
  expect(new Set(sent)).toEqual(new Set(["_temporary", "_SUCCESS"]));
  expect(await place.uploads(...NAMES, "out/_SUCCESS")).toEqual([]);
});

test("an attempt that dies in its first part has recorded its upload, which the abort finds", async () => {
  const place = await open({ retryMs: 0 });
  const claim = place.store.claim(`${place.top}/out`, "first");
  await claim.acquire({ overwrite: false, protectedPaths: [] });
  let isDead = false;
  place.proxy.meddle = ({ url }) => (isDead ||= url.includes("partNumber")) && { status: 500 };
  await expect(attemptOf(claim, "a", { "part-00000": "x" })).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
  expect(await place.uploads(...NAMES)).toEqual(["out/part-00000"]);
  place.proxy.meddle = () => {};
  await claim.discard();
  expect(await place.leftovers()).toEqual([]);
});

test("a listing of several pages is whole, and a busy server is waited for, longer each time", async () => {
  const retries = [];
  const place = await open({ onRetry: (reason) => retries.push(reason) });
  const names = Array.from({ length: 1010 }, (_, index) => `many/${1000 + index}`);
  for (let start = 0; start < names.length; start += 101)
    await place.write(Object.fromEntries(names.slice(start, start + 101).map((name) => [name, ""])));
  place.proxy.meddle = ({ url }) =>
    url.includes("continuation-token") &&
    retries.length < 3 && { status: 503, body: "<Error><Code>SlowDown</Code></Error>" };
  expect((await place.store.list(`${place.top}/many`)).map(({ name }) => `many/${name}`)).toEqual(names);
  expect(retries).toEqual(["SlowDown", "SlowDown", "SlowDown"]);
});

test("a part that is damaged on its way is refused by the server", async () => {
  const place = await open({ retryMs: 0 });
  const claim = place.store.claim(`${place.top}/out`, "first");
  await claim.acquire({ overwrite: false, protectedPaths: [] });
  place.proxy.meddle = (request) => {
    if (request.url.includes("partNumber")) request.pipe = (outgoing) => outgoing.end("damaged");
  };
  await expect(attemptOf(claim, "a", { "part-00000": "correct" })).rejects.toThrow(/Checksum|BadDigest/);
});

test.for([
  [{ ...KEYS, secretAccessKey: "wrong" }, "was refused for the key testuser (SignatureDoesNotMatch)"],
  [null, "was refused without keys (AccessDenied)"],
])("a refusal names its cause", async ([keys, message]) => {
  const { store, top } = await open({}, keys);
  await expect(store.stat(`${top}/in`)).rejects.toThrow(message);
});

test("no upload is completed that was begun before its key was deleted, which Amazon may drop", async () => {
  const place = await open();
  await place.write(below("out", OLD));
  const { claim, winners } = await readyJob(place, "first", { overwrite: true });
  await claim.publish(winners, MARKED);
  const steps = place.proxy.requests.flatMap(
    (request) =>
      /^(POST|DELETE) \S+\/out\/_SUCCESS\?(uploads|uploadId|X-Amz|x-id)/.exec(request)?.slice(1).join(" ") ?? [],
  );
  expect(steps.slice(1, 4)).toEqual(["DELETE X-Amz", "POST uploads", "POST uploadId"]);
  expect(await place.uploads("out/_SUCCESS")).toEqual([]);
});

test.for(["_SUCCESS", "extra"])(
  "a stale commit's delete of %s cannot remove a later file with the same bytes",
  async (name) => {
    const place = await open({ retryMs: 0 });
    await runJob(place, [{ extra: "same" }]);
    const { claim, again, winners } = await startJob(place, [{ result: "second" }], OVERWRITE);
    let delayed;
    place.proxy.meddle = ({ method, url, headers }) => {
      if (method !== "DELETE" || !url.includes(`/out/${name}?`)) return;
      delayed = { method, path: url, headers };
      return { status: 503 };
    };
    await expect(claim.publish(winners, MARKED)).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
    place.proxy.meddle = () => {};
    await again().publish(winners, MARKED);
    await runJob(place, [{ extra: "same" }], OVERWRITE);

    const [answer] = await once(httpRequest(minio.url, delayed).end(), "response");
    expect(await text(answer)).toContain("Request has expired");
    expect(await contentsOf(place, "out")).toEqual({ extra: "same", _SUCCESS: "" });
  },
);
