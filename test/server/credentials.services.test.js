import { readdirSync, readFileSync } from "node:fs";
import { AssumeRoleCommand, STSClient } from "@aws-sdk/client-sts";
import { beforeAll, expect, test } from "vitest";
import { openSqlite } from "../../src/server/db/sqlite.ts";
import { jobIdIn } from "../support/anywhere.js";
import { gated, startCluster, stop, TestCluster } from "../support/cluster.js";
import { awsVariables, KEYS, startMinio } from "../support/minio.js";
import { remotePlace } from "../support/remote.js";
import { sh } from "../support/sandbox.js";
import { startProxy, untilFileEnds } from "../support/servers.js";

const atEnd = untilFileEnds();
let minio;
beforeAll(async () => void (minio = await startMinio(atEnd)));

const ROLE = "arn:aws:iam::123456789012:role/analysts";
const withEnv = (env) => ["env", ...Object.entries(env).flatMap((pair) => (pair[1] ? pair.join("=") : []))];
const writesOutput = (box) => sh(gated(box, 'echo done > "$HOWDAH_OUTPUT_DIR/result"'));

async function temporaryKeys(Policy) {
  const sts = new STSClient({ endpoint: minio.url, region: "us-east-1", credentials: { ...KEYS } });
  const { Credentials: keys } = await sts
    .send(new AssumeRoleCommand({ RoleArn: ROLE, RoleSessionName: "test", Policy }))
    .finally(() => sts.destroy());
  return { accessKeyId: keys.AccessKeyId, secretAccessKey: keys.SecretAccessKey, sessionToken: keys.SessionToken };
}

async function storedCredentials({ box }) {
  const db = openSqlite(box.path("tracker/state/tracker.db"));
  return (
    await db
      .selectFrom("credentials")
      .selectAll()
      .execute()
      .finally(() => db.destroy())
  ).length;
}

test("a job has its submitter's rights and never the worker's, and its keys are checked, encrypted, and deleted with it", async () => {
  const cluster = new TestCluster();
  const { box } = cluster;
  const bucket = await minio.bucket({ "mine/in": "a\n", "theirs/in": "secret\n" });
  await cluster.startTracker();
  await cluster.startWorker("ada", [], withEnv(minio.env));
  const Statement = [
    { Effect: "Allow", Action: ["s3:*"], Resource: [`arn:aws:s3:::${bucket.name}/mine/*`] },
    { Effect: "Allow", Action: ["s3:ListBucket"], Resource: [`arn:aws:s3:::${bucket.name}`] },
  ];
  const keys = await temporaryKeys(JSON.stringify({ Version: "2012-10-17", Statement }));
  const expiresAt = new Date(Date.now() + 3_600_000).toISOString();
  const as = (env) => ({
    env: { ...cluster.admin.env, ...awsVariables(minio.url, keys), AWS_CREDENTIAL_EXPIRATION: expiresAt, ...env },
  });
  const streaming = (inputs, mapper, user = as()) =>
    cluster.start(
      [
        "streaming",
        "-input",
        inputs.map((name) => `${bucket.root}/${name}`).join(),
        "-output",
        `${bucket.root}/mine/out`,
        "-mapper",
        mapper,
        "-reducer",
        "NONE",
      ],
      user,
    );

  expect((await streaming(["mine/in"], "cat", as({ AWS_SECRET_ACCESS_KEY: "wrong" })).done).stderr).toContain(
    "SignatureDoesNotMatch",
  );
  expect(
    (await streaming(["mine/in"], "cat", as({ AWS_CREDENTIAL_EXPIRATION: "2020-01-01T00:00:00Z" })).done).stderr,
  ).toContain("expired at 2020-01-01");
  expect(await cluster.jobs.list()).toEqual([]);
  const denied = await streaming(["mine/in", "theirs/in"], "cat").done;
  expect(denied.stderr).toContain(`Access to ${bucket.root}/theirs/in was refused for the key ${keys.accessKeyId}`);

  box.write({ "map.sh": gated(box, 'echo "$AWS_ACCESS_KEY_ID"') });
  const client = streaming(["mine/in"], `sh ${box.path("map.sh")}`);
  await cluster.started();
  const files = readdirSync(box.path("tracker/state")).filter((name) => name.startsWith("tracker.db"));
  const onDisk = files.map((name) => readFileSync(box.path(`tracker/state/${name}`), "latin1")).join();
  const shown = await Promise.all(
    ["", "/recipe"].map(
      async (route) => (await cluster.http("GET", `/api/v1/jobs/${jobIdIn(client.stderr)}${route}`)).text,
    ),
  );
  expect(await storedCredentials(cluster)).toBe(1);
  box.write({ go: "" });
  const { code, stderr } = await client.done;
  expect([code, stderr.split(`are temporary, and expire at ${expiresAt}`).length - 1]).toEqual([0, 1]);
  expect(await bucket.read("mine/out/part-00000")).toBe(`${keys.accessKeyId}\t\n`);
  for (const text of [onDisk, ...shown, stderr, cluster.tracker.stderr, cluster.workers.ada.stderr])
    expect(text).not.toContain(keys.secretAccessKey);
  await expect.poll(() => storedCredentials(cluster)).toBe(0);

  // A rerun takes its user's keys as they are now.
  await bucket.write({ "mine/out/part-00000": "" });
  expect((await cluster.start(["job", "rerun", jobIdIn(denied.stderr)], as(minio.env)).done).stderr).toContain(
    "already exists",
  );
});

test("a job outlives its temporary keys through its user's role, across a restart of the tracker", async () => {
  // MinIO's keys last 15 minutes at least. The proxy claims that they last seconds, and refuses replaced keys.
  const [proxy, bucket, first] = await Promise.all([startProxy(minio.url), minio.bucket(), temporaryKeys()]);
  const issued = [first.sessionToken];
  const shorten = (xml) => {
    issued.push(/<SessionToken>(.*?)</.exec(xml)[1]);
    return xml.replace(/<Expiration>.*?</, `<Expiration>${new Date(Date.now() + 3000).toISOString()}<`);
  };
  proxy.meddle = ({ url, headers }) => {
    if (url === "/") return { rewrite: shorten };
    const isDead = cluster.box.has("started") && issued.slice(0, 3).includes(headers["x-amz-security-token"]);
    return isDead && { status: 400, body: "<Error><Code>ExpiredToken</Code></Error>" };
  };
  const cluster = new TestCluster({ settings: { s3: { endpoint: proxy.url, roles: { admin: ROLE } } } });
  await cluster.startTracker(withEnv(minio.env));
  await cluster.startWorker("ada");
  const client = cluster.start(["exec", "--output", `${bucket.root}/out`, ...writesOutput(cluster.box)], {
    env: { ...cluster.admin.env, ...awsVariables(proxy.url, first) },
  });
  await cluster.started();
  await expect.poll(() => issued.length).toBeGreaterThan(1);
  await stop(cluster.tracker);
  const before = issued.length;
  await cluster.startTracker(withEnv(minio.env));
  await expect.poll(() => issued.length).toBeGreaterThan(Math.max(before, 3));
  cluster.box.write({ go: "" });
  const { code, stderr } = await client.done;
  expect([code, stderr.includes("temporary")], stderr).toEqual([0, false]);
  expect(await bucket.read("out/result")).toBe("done\n");
});

test("a delegation token is renewed while any job uses it, across a restart, and cancelled after the last", async () => {
  const cluster = await startCluster({ settings: { hdfs: { cancelAfter: "1s" } } });
  const { box } = cluster;
  const { hdfs, env } = await remotePlace("hdfs", minio, box);
  hdfs.isSecure = true;
  const exec = (text, output, ...words) =>
    cluster.start(["exec", "--output", `hdfs://lake/${output}`, ...words], {
      env: { ...cluster.admin.env, ...env, HADOOP_TOKEN: text },
    });
  const text = hdfs.issueToken("alice", "howdah");
  const token = hdfs.tokens.get(text);
  const live = (ms) => (hdfs.tokenLifeMs = ms);
  live(120_000);
  const long = exec(text, "long", ...writesOutput(box));
  await cluster.started();
  expect((await exec(text, "short", ...sh('echo "$HADOOP_TOKEN"')).done).stdout).toBe(`${text}\n`);

  await stop(cluster.tracker);
  live(4000);
  const before = token.renewals;
  await cluster.startTracker();
  await expect.poll(() => token.renewals).toBeGreaterThan(before);
  const firstEndMs = token.expiresAtMs;
  await expect.poll(() => Date.now()).toBeGreaterThan(firstEndMs);
  live(60_000);
  await expect.poll(() => token.expiresAtMs - Date.now()).toBeGreaterThan(10_000);
  cluster.configure({ hdfs: { cancelAfter: "1h" } });
  await cluster.admin.reloadSettings();
  box.write({ go: "" });
  expect([(await long.done).code, hdfs.read("long/result"), token.isCancelled]).toEqual([0, "done\n", false]);

  // The tracker that would have cancelled the token is gone.
  await stop(cluster.tracker);
  cluster.configure({ hdfs: { cancelAfter: "100ms" } });
  await cluster.startTracker();
  await expect.poll(async () => [token.isCancelled, await storedCredentials(cluster)]).toEqual([true, 0]);
  expect((await exec(text, "late", "true").done).stderr).toContain("has expired or was cancelled");
  const foreign = await exec(hdfs.issueToken("alice", "yarn"), "foreign", "--detach", "true").done;
  expect([foreign.code, foreign.stderr]).toEqual([
    0,
    expect.stringMatching(/could not be renewed.*Its renewer must be howdah/),
  ]);
  expect(cluster.tracker.stderr + cluster.workers.ada.stderr).not.toContain(text);
});
