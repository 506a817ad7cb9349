import { describe, expect, onTestFinished, test } from "vitest";
import { contentFromBytes } from "../../src/storage/file-content.ts";
import { cancelDelegationToken, renewDelegationToken } from "../../src/storage/hdfs/delegation-tokens.ts";
import { HdfsStore } from "../../src/storage/hdfs/hdfs-store.ts";
import {
  OVERWRITE,
  PARTIAL,
  rerunOf,
  runJob,
  startJob,
  testRecords,
  testRemoteReruns,
} from "../support/record-suite.js";
import {
  attemptOf,
  below,
  contentsOf,
  MARKED,
  NEW,
  OLD,
  readyJob,
  testRemoteCommits,
  testStore,
} from "../support/store-suite.js";
import { startHdfs } from "../support/webhdfs.js";

async function open(retryPolicy = {}, options = {}) {
  const hdfs = await startHdfs({ pageSize: 4, ...options });
  const access = { kind: "hdfs", nameNodes: hdfs.nameNodes.map(({ url }) => url), user: "alice", token: null };
  const store = new HdfsStore("hdfs://lake", access, retryPolicy);
  onTestFinished(() => store.close());
  const isChange = ({ op, role }) =>
    /RENAME|DELETE|MKDIRS|SETXATTR/.test(op) || (op === "CREATE" && role === "data");
  return {
    hdfs,
    access,
    store,
    top: "hdfs://lake",
    write: (files) => hdfs.write(files, "alice"),
    read: hdfs.read,
    keys: (prefix) => hdfs.keys(prefix).filter((name) => !name.endsWith("/")),
    leftovers: () => hdfs.keys("out/_temporary").filter((name) => name !== "out/_temporary/"),
    dieAfter(changes) {
      hdfs.meddle = (request) => {
        if (isChange(request)) changes--;
        if (changes < 0) throw new Error("dead");
      };
    },
    loseAnswers() {
      const seen = new Set();
      hdfs.meddle = (request) => ({
        isLost: isChange(request) && seen.size < seen.add(request.op + request.path).size,
      });
    },
    onRead: (plan) => (hdfs.meddle = ({ role }) => role === "data" && plan()),
  };
}

testStore(open);
testRemoteCommits(open);
testRecords(open);
testRemoteReruns(open);
describe("on an older release", () => testStore(() => open({}, { isOld: true })));

test("it follows the active NameNode, and waits while there is none or it is in safe mode", async () => {
  const retries = [];
  const { hdfs, store, access } = await open(
    { onRetry: (reason) => retries.push(reason) },
    { active: 1, files: { a: "1" } },
  );
  expect([(await store.stat("hdfs://lake/a")).size, retries]).toEqual([1, []]);

  Object.assign(hdfs, { active: null, isSecure: true });
  access.token = hdfs.issueToken("alice", "howdah");
  const putting = store.put("hdfs://lake/b", contentFromBytes("2"));
  await expect.poll(() => retries.join()).toContain("no NameNode is active");
  hdfs.nameNodes[1].close();
  Object.assign(hdfs, { active: 0, isInSafeMode: true });
  await expect.poll(() => retries.length).toBeGreaterThan(3);
  hdfs.isInSafeMode = false;
  await putting;
  expect(hdfs.keys()).toEqual(["a", "b"]);
});

test("an upload that breaks off is sent again whole", async () => {
  const { hdfs, store } = await open();
  const plans = [{ cutAfter: 1 }];
  hdfs.meddle = ({ role }) => role === "data" && plans.shift();
  await store.put("hdfs://lake/data", contentFromBytes("x".repeat(5_000_000)));
  expect([hdfs.keys(), hdfs.read("data").length, plans]).toEqual([["data"], 5_000_000, []]);
});

test.for([false, true])("it learns where blocks are (older release: %s)", async (isOld) => {
  const { store } = await open(
    {},
    { isOld, blockBytes: 4, files: { data: "123456" }, hostsOf: (_path, block) => [`node${block}`, "spare"] },
  );
  expect(await store.getBlockLocations(await store.stat("hdfs://lake/data"))).toEqual([
    { start: 0, length: 4, hosts: ["node0", "spare"] },
    { start: 4, length: 2, hosts: ["node1", "spare"] },
  ]);
});

test("a pending file that was swapped is not published", async () => {
  const place = await open();
  const { claim, winners } = await readyJob(place);
  place.write({ "out/_temporary/first/pending/a.0": "other" });
  await expect(claim.publish(winners, MARKED)).rejects.toThrow("is no longer the file of 5 bytes");
  expect(place.keys("out/part")).toEqual([]);
});

test("refusals name their cause, and never the token", async () => {
  const { hdfs, store, access } = await open({}, { files: { "closed/data": "1" } });
  const claim = store.claim("hdfs://lake/closed/out", "first");
  await expect(claim.acquire({ overwrite: false, protectedPaths: [] })).rejects.toThrow(
    /refused: Permission denied: user=alice, access=WRITE/,
  );
  hdfs.isSecure = true;
  await expect(store.stat("hdfs://lake/closed")).rejects.toThrow("hdfs://lake asks for Kerberos.");
  access.token = hdfs.issueToken("alice", "howdah");
  hdfs.tokens.get(access.token).isCancelled = true;
  const error = await attemptOf(claim, "a", { file: "1" }).catch((thrown) => thrown);
  expect(error.code).toBe("CREDENTIALS_EXPIRED");
  expect(JSON.stringify(error)).not.toContain(access.token);
});

test("with kerberos set, tokens are renewed and cancelled through curl, at the active NameNode", async () => {
  const { hdfs, access } = await open({}, { active: 1 });
  access.token = hdfs.issueToken("alice", "howdah");
  const token = hdfs.tokens.get(access.token);
  const terms = ["hdfs://lake", access, { renewer: "howdah", kerberos: true }];
  expect([await renewDelegationToken(...terms), token.renewals]).toEqual([token.expiresAtMs, 1]);
  await cancelDelegationToken(...terms);
  await expect(renewDelegationToken(...terms)).rejects.toMatchObject({ code: "CREDENTIALS_EXPIRED" });
});

test("a standby that is starting does not refuse a token for the active one", async () => {
  const { hdfs, store, access } = await open({}, { active: 1, isStarting: true, files: { a: "1" } });
  access.token = hdfs.issueToken("alice", "howdah");
  expect((await store.stat("hdfs://lake/a")).size).toBe(1);
});

test("a commit that wakes in the middle of replacing a file cannot take the new one away", async () => {
  const place = await open();
  place.write(below("out", OLD));
  const { claim, winners } = await readyJob(place, "first", { overwrite: true });
  const renames = [];
  place.hdfs.meddle = ({ op, path, query }) => {
    if (op === "RENAME" && query.destination.includes("replaced")) renames.push([path, query.destination]);
    // Just before the live commit lets go, a stale one makes all the same renames.
    if (op === "DELETE" && path.endsWith("pending"))
      for (const pair of renames) place.hdfs.space.rename("alice", ...pair);
  };
  await claim.publish(winners, MARKED);
  expect([renames.length, await contentsOf(place, "out")]).toEqual([4, NEW]);
});

test("without extended attributes jobs and reruns still commit, and only parts are replaced", async () => {
  const place = await open({ retryMs: 0 }, { hasAttributes: false });
  const first = await runJob(place, [{ one: "1" }], {}, PARTIAL);
  await runJob(place, [{ two: "2" }], rerunOf(first));
  expect(await contentsOf(place, "out")).toEqual({ one: "1", two: "2", _SUCCESS: "" });
  await expect(startJob(place, [], OVERWRITE)).rejects.toThrow("it holds one, which is not a part file");
});
