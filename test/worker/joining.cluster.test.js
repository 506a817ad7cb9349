import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { get } from "node:https";
import { createServer } from "node:net";
import { connect } from "howdah";
import { expect, test } from "vitest";
import { Vault } from "../../src/system/vault.ts";
import { codeOf, gated, startCluster, stop, TestCluster } from "../support/cluster.js";
import { IN_OUT, sandbox } from "../support/sandbox.js";

const refusedWith = (words) => ({ code: 1, stderr: expect.stringMatching(words) });

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("a token pins its tracker, so neither a client nor a worker will talk to another", async () => {
  const [ours, theirs] = await Promise.all([0, 1].map(() => startCluster({ workers: 0, trackerArgs: ["--tls"] })));
  expect(await codeOf(connect({ url: theirs.url, token: ours.token }).jobs.list())).toBe("UNTRUSTED");
  ours.box.write({ "mixed.env": `HOWDAH_TRACKER=${theirs.url}\nHOWDAH_TOKEN=${ours.workerToken}\n` });
  expect(await ours.spawnWorker("ada", ["--join", "mixed.env"]).done).toMatchObject(
    refusedWith("is not the tracker that issued this token"),
  );
  expect(await ours.box.howdah("login", "mixed.env")).toMatchObject(refusedWith(/\[UNTRUSTED\]/));
  expect(await theirs.admin.audit({ result: "UNAUTHENTICATED" })).toEqual([]); // No token was ever sent.
  expect(await codeOf(connect({ url: ours.url, token: ours.token.split(".")[0] }).jobs.list())).toBe("UNTRUSTED");
});

test.for([
  ["RSA", ["rsa:2048"]],
  ["EC", ["ec", "-pkeyopt", "ec_paramgen_curve:secp384r1"]],
])("the tracker takes a site's own %s authority, and any TLS client can check it", async ([, kind]) => {
  const box = sandbox({ in: "a\n" });
  const subject = ["-subj", "/O=Example Lab/CN=Example CA", "-addext", "basicConstraints=critical,CA:TRUE"];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", ...kind, "-nodes", "-keyout", "ca.key", "-out", "ca.pem", ...subject],
    { cwd: box.dir, stdio: "ignore" },
  );
  const cluster = await startCluster({ box, trackerArgs: ["--tls", "--ca-cert", "ca.pem", "--ca-key", "ca.key"] });
  const [response] = await once(
    get(`${cluster.url}/healthz`, { ca: box.read("ca.pem"), agent: false }),
    "response",
  );
  expect([response.resume().statusCode, box.list("tracker/keys")]).toEqual([200, ["secret"]]);
  expect(await cluster.admin.workers.list()).toMatchObject([
    { state: "ACTIVE", url: expect.stringMatching(/^https:/) },
  ]);
});

test("a worker's address is checked when it joins", async () => {
  const cluster = await startCluster({ workers: 0 });
  const port = await freePort();
  const closedPort = await freePort();
  await cluster.startWorker("ada", [
    "--advertise",
    "localhost",
    "--shuffle-port",
    String(port),
    "--rack",
    "/a/1",
    "--memory",
    "2G",
  ]);
  expect(await cluster.admin.workers.list()).toMatchObject([
    { url: `http://localhost:${port}`, rack: "/a/1", memoryBytes: 2 ** 31 },
  ]);

  const joining = (...args) => cluster.spawnWorker("bo", args).done;
  expect(await joining("--advertise", "localhost", "--shuffle-port", String(port))).toMatchObject(
    refusedWith("another program has that port"),
  );
  const ownPort = ["--shuffle-port", String(await freePort())];
  expect(await joining("--advertise", `127.0.0.1:${closedPort}`, ...ownPort)).toMatchObject(
    refusedWith(/cannot reach the worker bo .*ECONNREFUSED/),
  );
  expect(await joining("--advertise", `localhost:${port}`, ...ownPort)).toMatchObject(
    refusedWith("another program answers there"),
  );
  expect(await joining("--name", "ada")).toMatchObject(refusedWith("Another worker is named ada"));
  expect(await joining("--dir", "ada")).toMatchObject(refusedWith("in use by another worker"));
  expect(await cluster.workerStates()).toEqual({ ada: "ACTIVE" });
  expect(await cluster.admin.audit({ action: "worker.join", result: "JOIN_REFUSED" })).toHaveLength(3);
});

test("map output needs that job's own token, and logs the tracker's", async () => {
  const cluster = await startCluster();
  const { box, jobs } = cluster;
  box.write({ in: "a secret line\n", "reduce.sh": gated(box) });
  const submit = async (output) =>
    (
      await jobs.submit(
        await cluster.streaming(
          "-input",
          "in",
          "-output",
          output,
          "-mapper",
          "cat",
          "-file",
          "reduce.sh",
          "-reducer",
          "sh reduce.sh",
        ),
      )
    ).id;
  const [job] = [await submit("one"), await submit("two")];
  await cluster.started(2);
  const vault = new Vault(box.read("tracker/keys/secret"));
  const tokenOf = (output) => vault.deriveToken("shuffle", box.list(`${output}/_temporary`)[0]);
  const [{ url }] = await cluster.admin.workers.list();
  const map = `${job.replace("job", "attempt")}_m_000000_0`;
  const fetchWith = (token) => cluster.http("POST", `/v1/jobs/${job}/partitions/0`, { url, token, body: [map] });

  expect((await fetchWith(tokenOf("one"))).text).toContain("a secret line");
  for (const token of [null, tokenOf("two"), cluster.token, cluster.workerToken])
    expect((await fetchWith(token)).status).toBe(401);
  expect(
    (await cluster.http("GET", `/v1/logs/${map}/stderr?offset=0&length=100`, { url, token: tokenOf("one") }))
      .status,
  ).toBe(401);
  await jobs.kill(job, { waitMs: 30_000 });
  expect(box.has("one")).toBe(false);
});

test("a second tracker on a folder is refused, and a tracker that cannot start says why", async () => {
  const cluster = await startCluster({ workers: 0 });
  const { box } = cluster;
  expect(await cluster.spawnTracker().done).toMatchObject(refusedWith("in use by another tracker"));
  expect((await cluster.metrics()).tracker_epoch).toBe(1);
  const start = (...args) => box.howdah("tracker", "start", "--dir", "other", "--listen", "127.0.0.1:0", ...args);
  expect(await start("--listen", new URL(cluster.url).host)).toMatchObject(
    refusedWith("another program has that port"),
  );
  expect(await start("--listen", "8470")).toMatchObject(refusedWith("Write HOST:PORT"));
  expect(await start("--config", "nosuch.yaml")).toMatchObject(refusedWith(/nosuch.yaml cannot be read/));
  expect(await start("--ca-cert", "settings.yaml", "--ca-key", "settings.yaml")).toMatchObject(
    refusedWith("must be a CA's certificate"),
  );
  box.write({ "other/state/tracker.db": "not a database, but long enough to be taken for one".repeat(100) });
  for (const suffix of ["-wal", "-shm"]) rmSync(box.path(`other/state/tracker.db${suffix}`), { force: true });
  expect(await start()).toMatchObject(refusedWith("restore the folder from a backup"));
  expect((await stop(cluster.tracker, "SIGTERM")).code).toBe(0);
});

test("a worker waits for its tracker, and a lost admin.env is made anew", async () => {
  const cluster = new TestCluster({ box: sandbox({ in: "a\n" }) });
  await cluster.startTracker();
  const workerEnv = readFileSync(cluster.box.path("tracker/worker.env"), "utf8");
  expect(workerEnv).toMatch(/^HOWDAH_TRACKER=http:\/\/127\.0\.0\.1:\d+\nHOWDAH_TOKEN=[\w.-]+\n$/);
  await stop(cluster.tracker);
  rmSync(cluster.box.path("tracker/admin.env"));
  const worker = cluster.spawnWorker("ada");
  await expect.poll(() => worker.stderr).toContain("no connection to the tracker");
  await cluster.startTracker();
  expect((await cluster.run(cluster.streaming(IN_OUT))).state).toBe("SUCCEEDED");
  expect(cluster.box.read("tracker/worker.env")).toBe(workerEnv);
});
